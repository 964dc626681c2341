"""What every family of model shares: its parts, its languages and its window."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import transformers

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.pieces import at_least, in_windows, long_form
from asrbench.transcript import Transcript

if TYPE_CHECKING:
    from asrbench.adapters.transformers import Transformers

#: A shorter clip would be less than some front ends' first window.
SHORTEST_S = 0.1

Key = tuple[tuple[int, int], ...]


def _key(audio: list[Audio]) -> Key:
    """Where these clips lie in memory, which is the same each time that a batch is cut."""
    return tuple((clip.ctypes.data, len(clip)) for clip in audio)


class Family:
    """Models that are called alike. A subclass defines `features`, `decode` and `stream`."""

    name: str
    auto_class: Any
    beams = False
    word_times = False
    takes_keywords = False
    #: Longer audio is cut into pieces.
    window_s: float = 30

    def __init__(self, adapter: "Transformers", model: Any, source: str) -> None:
        self.adapter, self.settings, self.model = adapter, adapter.settings, model
        self.processor = self.load_processor(source)
        self.tokenizer = self.processor.tokenizer
        self.extractor = getattr(self.processor, "audio_processor", None) or (
            self.processor.feature_extractor
        )
        self.rate: int = self.extractor.sampling_rate
        self.encoder = model.get_encoder("audio")
        if self.encoder in (model, model.base_model):
            self.encoder = model.get_encoder()
        self.notes: list[str] = []
        self._ahead: dict[Key, Any] = {}
        self.set_up()
        self.window_s = self.settings.window_s or self.window_s

    def load_processor(self, source: str) -> Any:
        return transformers.AutoProcessor.from_pretrained(source, revision=self.settings.revision)

    def set_up(self) -> None:
        """Finish loading."""

    def languages(self) -> Collection[str] | None:
        """The model's own codes, if it is told the language."""
        return None

    def language(self, decoding: Decoding) -> str:
        """Get ready for a call's language, and return the model's code for it."""
        return self.adapter.language(decoding)

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        return in_windows(lambda some: self.decode(some, decoding), audio, self.rate, self.cut_s)

    @property
    def cut_s(self) -> float | None:
        """The length that `transcribe` cuts clips to, if it does."""
        return self.window_s

    def begin_batch(
        self, audio: Sequence[Audio], decoding: Decoding
    ) -> Callable[[], list[Transcript]]:
        """Compute the features that `transcribe` will ask for, and return that call."""
        ahead = {}

        def compute(pieces: list[Audio]) -> list[Transcript]:
            for places in self.groups(pieces):
                clips = [pieces[place] for place in places]
                ahead[_key(clips)] = self.features(clips, decoding)
            return [Transcript("")] * len(pieces)

        def finish() -> list[Transcript]:
            self._ahead = ahead
            try:
                return self.transcribe(audio, decoding)
            finally:
                self._ahead = {}

        in_windows(compute, audio, self.rate, self.cut_s)
        return finish

    def groups(self, audio: list[Audio]) -> list[list[int]]:
        """The places of the clips that `decode` takes together."""
        return [[*range(len(audio))]]

    def features(self, audio: list[Audio], decoding: Decoding) -> Any:
        """The model's inputs, on the host. It may run beside `decode`, so it changes nothing."""
        raise NotImplementedError

    def placed_features(self, audio: list[Audio], decoding: Decoding) -> Any:
        with self.adapter.stage("features"):
            found = self._ahead.pop(_key(audio), None) if self._ahead else None
            return self.placed(self.features(audio, decoding) if found is None else found)

    def decode(self, audio: list[Audio], decoding: Decoding) -> list[Transcript]:
        """Decode one batch of clips that fit the window."""
        raise NotImplementedError

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        raise NotImplementedError

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return {"family": self.name, "long_form": long_form(self.window_s)}

    def padded(self, audio: Sequence[Audio]) -> list[Audio]:
        return [at_least(clip, round(SHORTEST_S * self.rate)) for clip in audio]

    def placed(self, inputs: Any) -> Any:
        """Inputs on the model's device, the floats among them in its type."""
        return inputs.to(self.model.device, dtype=self.model.dtype)

    def mark_encoder(self) -> None:
        """Mark the encoder's time as `forward`, for models whose `generate` calls it."""
        marks = ExitStack()

        def enter(*_: Any) -> None:  # A hook's result would replace the encoder's input.
            marks.enter_context(self.adapter.stage("forward"))

        self.encoder.register_forward_pre_hook(enter)
        self.encoder.register_forward_hook(lambda *_: marks.close(), always_call=True)
