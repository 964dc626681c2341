"""A recipe's datasets, decoded once into a flat file of samples and spelled as tokens."""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from asrbench.atomic import write_atomically
from asrbench.data.audio import decode, resample
from asrbench.data.clip import Clip
from asrbench.data.derived import materialise
from asrbench.elastic.config import RATE
from asrbench.elastic.vocabulary import BLANK, WORD_START, Vocabulary
from asrbench.errors import InputError

FULL_SCALE = 32768


@dataclass(frozen=True)
class Utterance:
    #: Its place in the file of samples.
    offset: int
    length: int
    speaker: str
    #: The tokens of each word.
    words: Sequence[Sequence[int]]
    #: The first and last sample of each word, where known.
    spans: Sequence[tuple[int, int]] | None


def words_of(clip: Clip) -> list[str]:
    return (clip.text or "").lower().split()


def is_timed(clip: Clip) -> bool:
    """Whether the clip has a time for each word of its text."""
    return len(clip.words or ()) == len(words_of(clip))


def samples_of(clip: Clip) -> NDArray[np.float32]:
    if clip.source.is_plain:
        return resample(*decode(clip.source), RATE)
    with TemporaryDirectory() as scratch:
        return resample(*decode(materialise(clip.source, Path(scratch))), RATE)


def store_audio(clips: Iterable[Clip], path: Path, index: Path) -> None:
    """Write 16-bit samples to `path`, and then the clips' lengths to `index`."""
    lengths = []
    with path.open("wb") as file:
        for clip in clips:
            samples = (samples_of(clip) * FULL_SCALE).round().clip(-FULL_SCALE, FULL_SCALE - 1)
            file.write(samples.astype(np.int16).tobytes())
            lengths.append(len(samples))
    write_atomically(index, json.dumps(lengths))


def stored_lengths(index: Path) -> list[int]:
    return json.loads(index.read_bytes())


def learn_units(
    clips: Sequence[Clip], subwords: int | None
) -> tuple[Vocabulary, dict[str, list[int]]]:
    """Return the vocabulary, and the tokens of each word in the clips."""
    words = sorted({word for clip in clips for word in words_of(clip)})
    if subwords is None:
        tokens = {word: [token] for token, word in enumerate(words, BLANK + 1)}
        return Vocabulary([WORD_START + word for word in words]), tokens

    import sentencepiece

    written = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(" ".join(words_of(clip)) for clip in clips),
            model_writer=written,
            model_type="bpe",
            vocab_size=subwords,
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            unk_id=BLANK,  # Every character is covered, so this token is free to be the blank.
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    except RuntimeError as error:
        raise InputError(f"subwords: cannot learn {subwords} units: {error}") from error
    units = sentencepiece.SentencePieceProcessor(model_proto=written.getvalue())
    pieces = [units.id_to_piece(token) for token in range(BLANK + 1, len(units))]
    return Vocabulary(pieces), dict(zip(words, units.encode(words), strict=True))


def index_audio(
    clips: Sequence[Clip], index: Path, tokens: dict[str, list[int]]
) -> list[Utterance]:
    """The clips that `store_audio` stored."""
    lengths = stored_lengths(index)
    utterances = []
    for clip, length, end in zip(clips, lengths, accumulate(lengths), strict=True):
        spans = [
            (min(round(word.start * RATE), length), min(round(word.end * RATE), length))
            for word in clip.words or ()
        ]
        words = [tokens[word] for word in words_of(clip)]
        speaker = clip.columns.get("speaker", clip.id)
        utterances.append(
            Utterance(end - length, length, speaker, words, spans if is_timed(clip) else None)
        )
    return utterances
