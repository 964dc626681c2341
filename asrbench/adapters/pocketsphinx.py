"""PocketSphinx, with the US English model in its wheel or one of your own."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from asrbench.adapters.base import Adapter, Audio, Decoding, Emit
from asrbench.adapters.local import known_language
from asrbench.adapters.pcm import pcm16
from asrbench.transcript import Transcript, Word

#: Silence and noise, such as <sil> and [NOISE], and a pronunciation's number, as in the(2).
NOT_A_WORD = re.compile(r"^[<\[+].*|\(\d+\)$")
SEARCH_SETTINGS = ("beam", "wbeam", "pbeam", "lw", "wip", "fwdtree", "fwdflat", "bestpath")


class PocketSphinx(Adapter):
    word_times = True
    requires = ("pocketsphinx",)
    tested = "the library, with its own model"

    class Options(BaseModel):
        model_config = ConfigDict(extra="forbid")

        hmm: str | None = None
        lm: str | None = None
        jsgf: str | None = None
        dictionary: str | None = None
        #: Any other setting of the decoder, by its own name.
        config: dict[str, bool | int | float | str] = {}

    def load(self) -> None:
        from pocketsphinx import Decoder

        given = self.settings
        paths = {"hmm": given.hmm, "lm": given.lm, "jsgf": given.jsgf, "dict": given.dictionary}
        files = {key: str(self.base_dir / path) for key, path in paths.items() if path}
        self._decoder = Decoder(**{"loglevel": "ERROR", **files, **given.config})
        self._packaged = not {"hmm", "dict"} & {*files, *given.config}
        self._config = self._decoder.config
        self.sample_rate = int(self._config["samprate"])
        self.device, self.threads = "cpu", 1

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        transcripts = []
        for samples in audio:
            self._begin()
            try:
                self._decoder.process_raw(pcm16(samples), full_utt=True)
            finally:
                self._decoder.end_utt()
            transcripts.append(self._transcript())
        return transcripts

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> Transcript:
        self._begin()
        try:
            for chunk in chunks:
                self._decoder.process_raw(pcm16(chunk))
                emit(self._text())
        finally:
            self._decoder.end_utt()
        return self._transcript()

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        if self._packaged:
            known_language("PocketSphinx's own model", decoding, ["en"])
        settings = {name: self._config[name] for name in SEARCH_SETTINGS}
        settings |= {"model": Path(self._config["hmm"]).name, **self.settings.config}
        if decoding.chunk_ms:
            settings |= {
                "method": "incremental first pass; later passes revise the text at the end",
                "context_ms": "the whole utterance so far",
            }
        return settings

    def files(self) -> list[Path]:
        return [
            Path(self._config[key]) for key in ("hmm", "lm", "jsgf", "dict") if self._config[key]
        ]

    def _begin(self) -> None:
        # The front end adapts its mean and noise estimates, so the last clip would change this one.
        self._decoder.reinit_feat()
        self._decoder.start_utt()

    def _text(self) -> str:
        hypothesis = self._decoder.hyp()
        return hypothesis.hypstr if hypothesis else ""

    def _transcript(self) -> Transcript:
        rate = self._config["frate"]
        words = [
            Word(word, segment.start_frame / rate, (segment.end_frame + 1) / rate)
            for segment in self._decoder.seg() or ()
            if (word := NOT_A_WORD.sub("", segment.word))
        ]
        return Transcript(" ".join(word.word for word in words), words)
