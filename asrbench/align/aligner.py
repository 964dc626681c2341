"""Forced alignment of English speech with PocketSphinx."""

import math
import re

import numpy as np
from pocketsphinx import Decoder, Segment

from asrbench.align.pronounce import pronunciations
from asrbench.data.audio import resample
from asrbench.errors import AsrbenchError
from asrbench.transcript import Word

RATE = 16_000
FRAME_S = 0.01
MAX_CLIP_S = 600
# So wide a beam forces nearly any text onto any audio, and the score must tell which fit.
_BEAM = 1e-120
_WORST_SCORE = -0.004
# A longer word has been stretched over some other sound.
_LONGEST_WORD_S = 2.5
_ANNOTATION = re.compile(r"<[^>]*>|\[[^\]]*\]|\{[^}]*\}")


class AlignmentFailed(AsrbenchError):
    """A clip has no trustworthy alignment. The message says why."""


class Aligner:
    def __init__(self) -> None:
        self._decoder = Decoder(
            lm=None, bestpath=False, beam=_BEAM, pbeam=_BEAM, wbeam=_BEAM, loglevel="FATAL"
        )
        self._entries: dict[str, str | None] = {}

    def align(self, samples: np.ndarray, rate: int, text: str) -> tuple[Word, ...]:
        """The times of each word of `text`, as it is spelt there."""
        if len(samples) > MAX_CLIP_S * rate:
            raise AlignmentFailed(f"longer than {MAX_CLIP_S} s: cut it into segments")
        spoken = [
            (token, entry)
            for token in _ANNOTATION.sub(" ", text).split()
            if (entry := self._entry(token))
        ]
        if not spoken:
            return ()
        if not samples.any():
            raise AlignmentFailed("the audio is silent")
        if not sounds_like_speech(samples, rate):
            raise AlignmentFailed("the audio is a tone or steady noise, and not speech")
        decoder = self._decoder
        decoder.set_align_text(" ".join(entry for _, entry in spoken))
        decoder.reinit_feat()  # or the noise estimate of one clip shifts the next
        decoder.start_utt()
        decoder.process_raw(_pcm(samples, rate), full_utt=True)
        decoder.end_utt()
        found = [segment for segment in decoder.seg() or () if segment.word.startswith("_")]
        if len(found) != len(spoken) or not _fits(found, [token for token, _ in spoken]):
            raise AlignmentFailed("the transcript does not fit the audio")
        end_s = len(samples) / rate
        return tuple(
            Word(
                token,
                round(s.start_frame * FRAME_S, 2),
                min(round((s.end_frame + 1) * FRAME_S, 2), end_s),
            )
            for (token, _), s in zip(spoken, found, strict=True)
        )

    def _entry(self, token: str) -> str | None:
        """The name of a token's own dictionary entry, or None if nothing in it is spoken."""
        if token not in self._entries:
            readings = pronunciations(token, self._decoder.lookup_word)
            if not readings and any(map(str.isalnum, token)):
                raise AlignmentFailed(f"{token!r} is not written in the Latin alphabet")
            name = f"_{len(self._entries)}"
            for number, phones in enumerate(readings, 1):
                self._decoder.add_word(name if number == 1 else f"{name}({number})", phones, False)
            self._entries[token] = name if readings else None
        return self._entries[token]


def sounds_like_speech(samples: np.ndarray, rate: int) -> bool:
    """False for tones and for steady noise, which a short text can be forced onto.

    Speech has sounds that are spread over many pitches, and its level rises and falls.
    """
    size = max(round(0.032 * rate), 2)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    level = frames.std(axis=1)
    if not len(frames) or level.max() < 1e-4:
        return False
    loud = frames[level > level.max() / 10]
    power = np.abs(np.fft.rfft((loud - loud.mean(axis=1, keepdims=True)) * np.hanning(size))) ** 2
    strongest = np.sort(power, axis=1)[:, -8:].sum(axis=1)
    is_tone = np.mean(strongest > 0.995 * power.sum(axis=1)) > 0.7
    low, high = np.quantile(level, [0.05, 0.95])
    return not is_tone and bool(high > 2 * low)


def _fits(segments: list[Segment], tokens: list[str]) -> bool:
    drawn_out = any(
        token.isalpha() and (s.end_frame - s.start_frame) * FRAME_S > _LONGEST_WORD_S
        for s, token in zip(segments, tokens, strict=True)
    )
    return not drawn_out and _score_per_frame(segments) >= _WORST_SCORE


def _score_per_frame(segments: list[Segment]) -> float:
    """How far the words' sounds fall short of the best-fitting sounds, as a log likelihood."""
    frames = sum(segment.end_frame + 1 - segment.start_frame for segment in segments)
    return sum(math.log(max(segment.ascore, 1e-300)) for segment in segments) / frames


def _pcm(samples: np.ndarray, rate: int) -> bytes:
    scaled = resample(samples, rate, RATE) * 32768
    return np.clip(np.rint(scaled), -32768, 32767).astype(np.int16).tobytes()
