"""Streaming a model that labels frames but needs the whole clip, by encoding a moving window."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.pretrained.family import Family
from asrbench.adapters.pretrained.words import Token, Words
from asrbench.transcript import Transcript

#: Takes the next frames of a clip, and the number of the first. It keeps its state between calls.
Search = Callable[[Any, int], list[Token]]


class Buffered(Family):
    """CTC models and transducers. Each frame is decoded once, when its right context has come."""

    word_times = True
    window_s = 300
    #: The samples in one of the encoder's frames.
    stride: int
    #: What makes the tokenizer spell tokens as they are.
    spelling: dict[str, bool] = {"group_tokens": False, "skip_special_tokens": True}

    def frames(self, window: Audio, decoding: Decoding) -> Any:
        """Encode a window, into one item for each frame."""
        raise NotImplementedError

    def search(self) -> Search:
        raise NotImplementedError

    def token(self, token_id: int, frame: int, frames: int = 1) -> Token:
        frame_s = self.stride / self.rate
        return Token(token_id, frame * frame_s, (frame + frames) * frame_s)

    def words(self) -> Words:
        return Words(self.tokenizer, **self.spelling)

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        self.language(decoding)
        left, right = self._context()
        search, words = self.search(), self.words()
        window = np.zeros(0, np.float32)
        first = done = 0  # the frame that the window starts at, and the next to decode
        rest = None  # the frames from there on, if all the audio so far has been encoded
        for chunk in chunks:
            window, rest = np.concatenate([window, chunk]), None
            ready = first + len(window) // self.stride - right - done
            if ready > 0:
                rest = self.frames(window, decoding)[done - first :]
                taken, rest = rest[:ready], rest[ready:]
                emit(words.add(search(taken, done)).transcript().text)
                done += len(taken)
                spent = max(done - left - first, 0)
                window, first = window[spent * self.stride :], first + spent
        if rest is None:
            rest = self.frames(window, decoding)[done - first :]
        return words.add(search(rest, done)).transcript()

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        settings = super().describe(decoding) | {"search": "greedy, no language model"}
        return settings | (self.describe_stream(decoding.chunk_ms) if decoding.chunk_ms else {})

    def describe_stream(self, chunk_ms: int) -> dict[str, Any]:
        frame_ms = 1000 * self.stride / self.rate
        left, right = (frames * frame_ms for frames in self._context())
        return {
            "method": f"not a streaming model: encodes each chunk again with {left:g} ms of audio "
            f"before it and {right:g} ms after it",
            "context_ms": left,
            "lookahead_ms": right,
            "effective_chunk_ms": max(chunk_ms, frame_ms),
        }

    def _context(self) -> list[int]:
        """The left and right context, in whole frames."""
        wanted = self.settings.left_context_ms, self.settings.right_context_ms
        return [round(ms * self.rate / 1000 / self.stride) for ms in wanted]
