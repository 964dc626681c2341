"""What the local engines share: finding a model, its languages, keywords, and pieces of audio."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asrbench.adapters.base import Decoding
from asrbench.adapters.elastic import Elastic
from asrbench.adapters.keywords import spelt_for
from asrbench.adapters.local import CardOptions, LocalModel
from asrbench.adapters.pieces import in_windows, steps, windows, words_of
from asrbench.adapters.pocketsphinx import PocketSphinx
from asrbench.errors import InputError
from asrbench.transcript import Transcript, Word
from tests.engines.driving import load

seeded = settings(max_examples=40, derandomize=True, deadline=None)


class Carded(LocalModel):
    Options = CardOptions

    def load(self):
        self.locate(self.offline)
        self.languages = self.stated_languages()

    def offline(self, name):
        raise OSError("no network\nand much more")


@pytest.mark.parametrize(
    ("card", "languages"),
    [
        ("---\nlanguage: en\n---\n", ["en"]),
        ("---\r\nlanguage:\r\n- de\r\n- no\r\n---\r\n# Größe", ["de", "no"]),
        ("\ufeff---\nlanguage: en\n---\n", ["en"]),
        ("---\nlanguage: [en, multilingual]\n---\n", None),
        ("---\nlicense: mit\n---\n", None),
        ("---\nsome: [broken\n---\n", None),
        ("# No front matter", None),
    ],
)
def test_languages_come_from_the_model_card(tmp_path, card, languages):
    (tmp_path / "README.md").write_bytes(card.encode())
    assert load(Carded, tmp_path).languages == languages


def test_a_language_that_the_card_lacks_is_refused_unless_the_suite_knows_better(tmp_path):
    (tmp_path / "README.md").write_text("---\nlanguage: en\n---\n")
    with pytest.raises(InputError, match=r"language de-AT, only en\. .*options\.languages"):
        load(Carded, tmp_path).describe(Decoding(language="de-AT"))
    assert load(Carded, tmp_path, languages=["de"]).language(Decoding(language="de-AT")) == "de"


def test_a_missing_model_is_said_in_a_line():
    with pytest.raises(InputError, match=r"no folder or file \S*gone$"):
        load(Carded, "./gone")
    with pytest.raises(InputError, match=r"a/b could not be downloaded: no network$"):
        load(Carded, "a/b")


def test_keywords_take_the_vocabularys_case():
    assert spelt_for(["Ab a"], ["<unk>", "▁A", "B"]) == ["AB A"]
    assert spelt_for(["Ab"], ["▁a", "b"]) == ["ab"]
    assert spelt_for(["Ab"], ["▁A", "a", "b"]) == ["Ab"]
    with pytest.raises(InputError, match="no token for 4"):
        spelt_for(["a4"], ["a"])


@seeded
@given(st.integers(0, 20_000), st.floats(2, 30), st.integers(0, 9))
def test_windows_hold_every_sample_once_and_none_is_too_long_or_a_scrap(size, longest_s, seed):
    clip = np.random.default_rng(seed).normal(size=size).astype(np.float32)
    parts = list(windows(clip, 100, longest_s))
    assert np.array_equal(np.concatenate(parts), clip)
    assert max(map(len, parts)) <= longest_s * 100
    assert len(parts) == 1 or min(map(len, parts)) >= int(longest_s * 100) // 6


def test_a_window_ends_in_a_pause():
    clip = np.ones(5000, np.float32)
    clip[2400:2430] = 0
    assert 2400 < len(next(windows(clip, 100, 30))) < 2430


def test_windows_of_long_clips_never_widen_the_batch():
    sizes = []

    def transcribe(clips):
        sizes.append(len(clips))
        return [Transcript(f"{clip[0]:g}") for clip in clips]

    results = in_windows(transcribe, [np.ones(700), np.zeros(100)], 100, 3)
    assert [result.text for result in results] == ["1 1 1", "0"]
    assert sizes == [2, 2]


def test_tokens_join_into_words():
    tokens = [("a", 0, 1), (" ", 1, 2), ("b", 2, 3), ("c", 3, 4), (".", 7, 8), (" d", 8, 11)]
    assert words_of(tokens, 10) == [Word("a", 0, 1), Word("bc.", 2, 4), Word("d", 8, 10)]


@seeded
@given(st.lists(st.integers(0, 50)), st.integers(1, 40))
def test_steps_hold_the_stream_in_order(sizes, size):
    samples = np.arange(1, sum(sizes) + 1, dtype=np.float32)
    cut = list(steps(np.split(samples, np.cumsum(sizes, dtype=int)), size))
    assert [len(step) for step in cut] == [size] * -(-len(samples) // size)
    assert np.array_equal(np.trim_zeros(np.concatenate([[], *cut])), samples)


@pytest.mark.parametrize("kind", [PocketSphinx, Elastic])
def test_a_packaged_model_refuses_all_but_english(kind):
    pytest.importorskip(kind.requires[0])
    engine = kind(threads=1)
    engine.load()
    assert engine.describe(Decoding(language="en-GB"))["model"]
    with pytest.raises(InputError, match="does not know the language de, only en"):
        engine.describe(Decoding(language="de"))
