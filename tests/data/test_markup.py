import random
import re
import shutil
import subprocess

import pytest
from rapidfuzz.distance import Levenshtein

from asrbench.data.markup import has_markup, plain
from asrbench.scoring.markup import choose
from asrbench.scoring.normalize import normalize
from asrbench.scoring.pairing import read_sides
from tests.data.files import write
from tests.scoring.test_score_command import score

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
WORDS = [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]


def counts(reference, hypothesis, normalizer=list):
    """(errors, words)"""
    text, excused = choose(reference, hypothesis, normalizer)
    said, heard = (side.split() for side in normalizer([text, hypothesis]))
    return Levenshtein.distance(said, heard), len(said) + len(excused)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("the { colour / color } red", "the color red", (0, 3)),
        ("go (uh) left", "go uh left", (0, 3)),
        ("go (uh) left", "go left", (0, 3)),
        ("go (uh) left", "go um left", (1, 3)),
        ("a { b / @ } c", "a c", (0, 2)),
        ("a { b / @ } c", "a x c", (1, 2)),
        ("a { b c / d } e", "a b e", (1, 4)),
        ("a {b/{c/(d)}} e", "a e", (0, 3)),
        ("a { b / } and/or", "a or", (2, 3)),
        ("(a)", "", (0, 1)),
        ("{ @ }", "a", (1, 0)),
    ],
)
def test_counts_are_sclites(reference, hypothesis, expected):
    assert counts(reference, hypothesis) == expected


def test_choices_are_normalised_in_their_context():
    def english(texts):
        return normalize(texts, "english", "en")

    assert counts("It is { twenty / thirty } five (uh) now", "it is 35 now.", english) == (0, 5)
    assert choose("今天 { 很好 / 不错 }", "今天不错", list).text == "今天 不错"


def test_score_counts_markup_under_the_default_normaliser(tmp_path):
    ref = write(
        tmp_path / "r.trn", "The { hue / shade } (well) is { twenty / thirty } five (S_1)\n"
    )
    hyp = write(tmp_path / "h.trn", "the shade is thirty five (s_1)\n")
    said = write(tmp_path / "said.trn", "The shade well is thirty five (s_1)\n")
    marked, same = score(ref, hyp), score(said, said)
    assert (marked["errors"], marked["words"]) == (0, same["words"])


def test_plain_text_and_faults():
    assert plain("a { b c / d } (uh) { @ / e }") == "a b c uh"
    assert not has_markup("and/or me@home (two words) f(x)")
    for text in ("a { b", "a } b", "{" + " (a)" * 9 + " }"):
        with pytest.raises(ValueError, match="alternation"):
            has_markup(text)


def drawn(draw, length):
    """A reference with markup, and a reading of it with errors."""
    reference, said = [], []
    for _ in range(length):
        kind, word = draw.random(), draw.choice(WORDS)
        if kind < 0.15:
            reference.append(f"({word})")
            said += [word] * draw.randrange(2)
        elif kind < 0.3:
            choices = [[word], draw.sample(WORDS, draw.randrange(4))]
            reference.append("{ " + " / ".join(" ".join(c) or "@" for c in choices) + " }")
            said += draw.choice(choices)
        else:
            reference.append(word)
            said.append(word)
    slips = (draw.choices([[w], [], ["x"], [w, "y"]], [85, 5, 5, 5])[0] for w in said)
    return " ".join(reference), [word for words in slips for word in words]


def sclite(reference, hypothesis):
    """(correct, substituted, deleted, inserted) for each utterance, in order."""
    sides = ["-r", reference, reference.suffix[1:], "-h", hypothesis, hypothesis.suffix[1:]]
    command = ["sctk", "sclite", *sides, "-i", "spu_id", "-D", "-o", "pra", "stdout"]
    found = re.findall(r"#I\) (\d+) (\d+) (\d+) (\d+)", subprocess.check_output(command, text=True))
    return [tuple(map(int, scores)) for scores in found]


def ours(reference, hypothesis):
    said, heard = read_sides(reference, [hypothesis])
    return [counts(utterance.text, heard[name].text) for name, utterance in said.items()]


@needs_sclite
def test_random_trn_files_count_as_in_sclite(tmp_path):
    draw = random.Random(0)
    pairs = [drawn(draw, draw.randrange(1, 25)) for _ in range(300)]
    ref = "".join(f"{said} (S_{n:03})\n" for n, (said, _) in enumerate(pairs))
    hyp = "".join(f"{' '.join(heard)} (s_{n:03})\n" for n, (_, heard) in enumerate(pairs))
    files = write(tmp_path / "r.trn", ";; a note\n" + ref), write(tmp_path / "h.trn", hyp)
    assert ours(*files) == [(s + d + i, c + s + d) for c, s, d, i in sclite(*files)]


@needs_sclite
def test_random_stm_and_ctm_files_count_as_in_sclite(tmp_path):
    draw, stm, ctm = random.Random(0), [";; a note"], []
    for track in ("a A", "a B", "b A"):
        for start in range(0, 500, 10):
            said, heard = drawn(draw, draw.randrange(8))
            said = "IGNORE_TIME_SEGMENT_IN_SCORING" if draw.random() < 0.15 else said
            stm.append(f"{track} s {start + 1} {start + 9} <o,f0> {said}")
            times = sorted(draw.sample(range(90), len(heard)))
            ctm += [
                f"{track} {start + 0.6 + at / 10:.2f} 0.06 {word} 0.9"
                for at, word in zip(times, heard, strict=True)
            ]
    files = [write(tmp_path / n, "\n".join(t) + "\n") for n, t in (("r.stm", stm), ("h.ctm", ctm))]
    assert ours(*files) == [(s + d + i, c + s + d) for c, s, d, i in sclite(*files)]
