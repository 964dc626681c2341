import random
from pathlib import Path

import pytest
from num2words import num2words

from asrbench.scoring.errors import count_errors
from asrbench.scoring.spoken.numerals import numerals
from asrbench.scoring.spoken.written import reader
from tests.scoring.pairs import count, counts

#: Model-written rows of language, reference, hypothesis, errors and, if it is fixed, units.
CASES = [
    line.split("\t")
    for line in Path(__file__).with_name("spoken.tsv").read_text("utf-8").splitlines()
    if not line.startswith("#")
]
WORDS = "red house stood near river while children played under tall green trees".split()  # noqa: SIM905


@pytest.mark.parametrize("language", sorted({case[0] for case in CASES}))
def test_formatting_is_free_and_nothing_else_is(language):
    cases = [case[1:] for case in CASES if case[0] == language]
    refs, hyps = [case[0] for case in cases], [case[1] for case in cases]
    found, turned = counts(refs, hyps, language), counts(hyps, refs, language)
    columns = ["char_errors", "chars"] if language == "ko" else ["errors", "words"]
    for (ref, hyp, *expected), row in zip(cases, found[columns].to_numpy().tolist(), strict=True):
        assert (ref, hyp, row[: len(expected)]) == (ref, hyp, list(map(int, expected)))
    right = found["errors"] == 0
    assert right.equals(turned["errors"] == 0) and right.equals(found["char_errors"] == 0)
    silent = counts(refs, [""] * len(refs), language)
    assert silent["errors"].equals(found["words"]) and silent["words"].equals(found["words"])


def test_terminal_codes_and_invisible_characters_are_free():
    shown = "\x1b[38;5;196mgood\x1b[0m \x1b[1mmor\u200dning\x1b[m\u200f"
    assert count("good morning", shown)[["errors", "words"]].tolist() == [0, 2]
    assert count("लक्\u200dष्य यही", "लक्ष्य यही", "hi").errors == 0


def test_the_script_shows_the_language_where_none_is_given():
    row = count("涨了百分之三十", "涨了30%")
    assert (row.char_errors, row.chars) == (0, 7)


def test_korean_words_keep_their_own_count():
    row = count("나는 할 수 있다", "나는할수없다", "ko")
    assert row[["errors", "words", "char_errors", "chars"]].tolist() == [1, 4, 1, 6]


@pytest.mark.parametrize("language", ["en", "de", "fr", "es", "it", "pt", "nl", "ru", "pl", "ja"])
def test_any_number_equals_its_digits_and_a_wrong_digit_is_one_error(language):
    rng = random.Random(language)
    numbers = [str(rng.randrange(1, 10 ** rng.randint(1, 7))) for _ in range(30)]
    said = [f"qq {num2words(int(number), lang=language)} zz" for number in numbers]

    def changed(number):
        at = rng.randrange(len(number))
        digit = rng.choice([d for d in "123456789" if d != number[at]])
        return number[:at] + digit + number[at + 1 :]

    for errors, digits in enumerate([numbers, map(changed, numbers)]):
        written = [f"Qq {number}, zz." for number in digits]
        for sides in (said, written), (written, said):
            found = counts(*sides, language)
            assert found.loc[found["errors"] != errors, ["ref", "hyp"]].to_numpy().tolist() == []


def test_seeded_errors_in_right_transcripts_are_all_counted():
    """Each text has formatted phrases, and plain words of which some are then spoilt."""
    rng = random.Random(0)
    right = [case[1:3] for case in CASES if case[0] == "en" and case[3] == "0"]
    refs, hyps, seeded = [], [], []
    for _ in range(150):
        sides, errors = ([], []), 0
        for word in rng.sample(WORDS, 3):
            spoilt = rng.choice([word, word, "", "zebra", f"{word} zebra", f"{word}s"])
            errors += spoilt != word
            phrases = rng.sample(rng.choice(right), 2)
            for side, phrase, own in zip(sides, phrases, (word, spoilt), strict=True):
                side.append(f"{phrase} then {own} too")
        refs.append(" ".join(sides[0]))
        hyps.append(" ".join(sides[1]))
        seeded.append(errors)
    found = counts(refs, hyps)
    assert [
        (ref, hyp)
        for ref, hyp, a, b in zip(refs, hyps, found["errors"], seeded, strict=True)
        if a != b
    ] == []


def test_seeded_errors_in_real_sentences_are_all_counted(real_data):
    lines = (real_data / "scoring/test-other.ref.tsv").read_text().splitlines()
    refs = [text.split() for line in lines if len((text := line.partition("\t")[2]).split()) > 2]
    rng, hyps = random.Random(0), []
    for words in refs:
        at = rng.choice([n for n, word in enumerate(words) if word.lower() not in ("um", "uh")])
        other = rng.choice([w for w in rng.choice(refs) + WORDS if w != words[at]])
        change = rng.choice([[], [other], [words[at], other]])
        hyps.append(" ".join([*words[:at], *change, *words[at + 1 :]]).capitalize() + ".")
    found = counts(list(map(" ".join, refs)), hyps)
    assert found.loc[found["errors"] != 1, ["ref", "hyp"]].to_numpy().tolist() == []


def test_a_long_text_is_scored_as_its_sentences_are():
    pairs = [case[1:4] for case in CASES if case[0] == "en"]
    ref, hyp = (" and so we went on to ".join(pair[side] for pair in pairs) for side in (0, 1))
    assert count(ref, hyp).errors == sum(int(pair[2]) for pair in pairs)


@pytest.mark.parametrize(
    ("language", "word"), [("en", "often"), ("en", "tenant"), ("es", "tienen")]
)
def test_words_that_hold_a_number_are_not_numbers(language, word):
    assert not numerals(language)[word]


@pytest.mark.parametrize("language", ["en", "de", "fr", "zh", "ko", "xx"])
def test_any_text_keeps_its_words_and_is_never_scored_worse_than_plainly(language):
    pieces = """0 1 5 00 05 12 999 2024 . , : - / % $ € ¢ ° ' ( ) [ ] + & # @ m k h s th e pm mm oh
    one a half point million uhr vingt 十 万 点 分 삼 십 명 ² ½ ٣ ፫ \u0301""".split()  # noqa: SIM905
    if language == "en":  # or the references would be taken for another language
        pieces = [piece for piece in pieces if piece.isascii() or not piece.isalnum()]
    rng = random.Random(language)
    refs, hyps = (
        ["".join(rng.choices([*pieces, *" " * 25], k=rng.randint(0, 9))) for _ in range(300)]
        for _ in range(2)
    )
    normal = reader(language).normalize
    for text in refs:
        assert (
            reader(language).read(text, normal(text).split(), False).words == normal(text).split()
        )
    plain = count_errors([*map(normal, refs)], [*map(normal, hyps)])
    found = counts(refs, hyps, language)
    worse = found.loc[found["errors"] > plain["errors"], ["ref", "hyp", "edits"]]
    assert worse.to_numpy().tolist() == [] and found["words"].equals(plain["words"])
