import pytest

from tests.scoring.pairs import count
from tests.scoring.test_score_command import score


@pytest.mark.parametrize(
    ("language", "ref", "hyp", "errors", "words"),
    [
        ("en", "ah the white paper", "The whitepaper.", 0, 3),
        ("en", "it's jon's b b c e mail", "it is John's BBC email", 0, 5),
        ("en", "katherine is all right", "Kathryn is alright", 0, 3),
        ("en", "four one two", "413", 1, 1),
        ("en", "hmm", "yes", 0, 0),
        ("en", "ignore_time_segment_in_scoring", "so", 0, 0),
        ("de", "zehntausend Haus Türen schön", "10 000 Haustüren schon", 1, 4),
        ("de", "die Haus Tür", "die Haustür", 0, 2),
    ],
)
def test_its_rules(language, ref, hyp, errors, words):
    assert count(ref, hyp, language, "leaderboard")[["errors", "words"]].tolist() == [errors, words]


@pytest.mark.parametrize(("split", "wer"), [("test-clean", 3.14), ("test-other", 9.08)])
def test_it_gives_the_leaderboards_figures(real_data, split, wer):
    files = (real_data / "scoring" / f"{split}.{side}.tsv" for side in ("ref", "hyp"))
    assert score(*files, "--normalizer", "leaderboard")["wer"] == pytest.approx(wer, abs=0.005)
