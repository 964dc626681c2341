import random
import unicodedata

import pytest

from asrbench.errors import InputError
from asrbench.scoring import english
from asrbench.scoring.normalize import choose, leading_metric, normalize

TOKENS = """the dog colour archaeology flyer it he ca do qq one two twenty hundred million oh
point and a half double triple per cent percent dollars cents pounds minus plus first 1 1s 0 42
3.5 1,000 $5 $0.07 ¢7 £ % 5% . .. , - ' 's 't n't 'd don't he's he'd been got gone won't y'all
mr. St Dr um uh hmm um's [noise] ( ) (aside) < > 2nd 1960s x2 .5 café œuf ½ " dog. dog.. dog,
Dog! dog's dogs' 'dog' per-cent twenty-one _ İ 中 \u0301""".split()  # noqa: SIM905


def random_texts(count):
    rng = random.Random(0)
    weights = [8 if token in ("the", "dog", "ca", "dog.") else 1 for token in TOKENS]
    return [
        "".join(
            token + rng.choice([" "] * 12 + ["", "  ", "\n"])
            for token in rng.choices(TOKENS, weights, k=rng.randint(0, 7))
        ).rstrip(rng.choice(["", " "]))
        for _ in range(count)
    ]


def whole(text):
    tidy = " ".join(unicodedata.normalize("NFC", text).split())
    return " ".join(english.library()(tidy).split())


@pytest.mark.parametrize("pool", [False, True])
def test_the_short_cut_equals_the_library_on_whole_texts(monkeypatch, pool):
    monkeypatch.setattr("asrbench.scoring.cores.PIECE", 100 if pool else 10**9)
    texts = random_texts(300 if pool else 8000)
    assert normalize(texts, "english", "en") == list(map(whole, texts))


def test_the_short_cut_equals_the_library_on_real_transcripts(real_data):
    texts = (real_data / "scoring/test-other.hyp.tsv").read_text().splitlines()
    texts = [line.partition("\t")[2] for line in texts]
    assert normalize(texts, "english", "en") == list(map(whole, texts))


def test_the_rules_are_openais():
    theirs = pytest.importorskip("transformers.models.whisper.english_normalizer")
    assert english.library().replacers == theirs.EnglishTextNormalizer({}).replacers


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("forty two", "42"),
        ("five hundred dollars", "$500"),
        ("mister grey's colour", "Mr. Gray's color."),
        ("i don't", "I don’t"),
    ],
)
def test_english_forms_are_equal(said, written):
    first, second = normalize([said, written], "english", "en-GB")
    assert first == second != ""


def test_a_cause_is_not_a_because():
    assert normalize(["the cause"], "english", "en") == ["the cause"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("hi", "मुझे हिंदी पसंद है।", "मुझे हिंदी पसंद है"),
        ("ta", "தமிழ் ஒரு மொழி.", "தமிழ் ஒரு மொழி"),
        ("de", "Um zehn: Dr. Müller grüßt, one two", "um zehn dr müller grüßt one two"),
        ("tr", "İSTANBUL'DA IŞIK", "istanbul da ışık"),
        ("de", "Sil\u00adben [Lärm im Saal]", "silben"),
    ],
)
def test_other_languages_keep_their_words(language, text, expected):
    assert normalize([text], "basic", language) == [expected]


@pytest.mark.parametrize("name", ["english", "basic", "none"])
def test_composed_and_decomposed_accents_are_equal(name):
    forms = [unicodedata.normalize(form, "élève") for form in ("NFC", "NFD")]
    assert len(set(normalize(forms, name, "fr"))) == 1


def resolve(name, language, references=()):
    return choose(name, language, references, auto_version=1).name


def test_the_first_auto_does_not_apply_english_to_references_that_plainly_are_not():
    german = "für über größer können müssen während später natürlich zurück fünf und so weiter"
    assert resolve("auto", "en", ["मुझे हिंदी पसंद है"]) == resolve("auto", "en", [german]) == "basic"
    assert resolve("auto", "en", ["a café", "it’s naïve"]) == "english"
    assert resolve("english", "en", [german]) == "english"
    with pytest.raises(InputError, match="Choose from"):
        resolve("whisper", "en")


@pytest.mark.parametrize(
    ("text", "metric"),
    [
        ("今天用 python 写", "cer"),
        ("สวัสดี", "cer"),
        ("안녕 하세요", "cer"),
        ("the word 中 is short", "wer"),
    ],
)
def test_cer_leads_for_scripts_without_spaces(text, metric):
    assert leading_metric([text]) == metric
