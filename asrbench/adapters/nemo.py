"""NeMo's CTC, transducer and TDT models, such as Parakeet."""

import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveFloat

from asrbench.adapters.base import Audio, Decoding, Emit
from asrbench.adapters.keywords import spelt_for
from asrbench.adapters.local import CardOptions, Keyword, LocalModel
from asrbench.adapters.nemo_stream import CacheAware
from asrbench.adapters.pieces import at_least, words_of
from asrbench.errors import InputError
from asrbench.stages import ADAPTER_STAGES
from asrbench.transcript import Transcript


class Nemo(LocalModel):
    """A NeMo model. A cache-aware one streams, at each look-ahead that it was trained for."""

    class Options(CardOptions):
        #: A .nemo file, or a name on the Hub.
        model: str = "nvidia/parakeet-tdt-0.6b-v3"
        dtype: Literal["float32", "float16", "bfloat16"] = "float32"
        #: Which head of a hybrid model decodes. The default is its transducer.
        decoder: Literal["rnnt", "ctc"] | None = None
        word_times: bool = False
        keywords: list[Keyword] = []
        keyword_weight: PositiveFloat = 1.0

    requires = ("nemo", "torch")
    preload = ("nemo.collections.asr.models",)
    extra = "nemo"
    stages = ADAPTER_STAGES
    beams = True
    batches = True
    tested = "the library, with tiny random models"

    def load(self) -> None:
        import torch
        from nemo.collections.asr.models import ASRModel
        from nemo.utils import logging

        logging.set_verbosity(logging.ERROR)
        if self.threads:
            torch.set_num_threads(self.threads)
        self.locate(lambda name: self.snapshot(name, "*.nemo"))
        self.path = self._archive()
        model = ASRModel.restore_from(str(self.path), map_location=torch.device(self.device))
        self._model = model = model.to(getattr(torch, self.settings.dtype)).eval()
        self._head = self._choose_head()
        self.sample_rate = model.sample_rate = model.cfg.preprocessor.sample_rate
        self.languages = self.stated_languages()
        self.word_times = self.settings.word_times
        self.beams = not (self.word_times and self._head == "ctc")
        self._live = CacheAware(model)
        self.streams = bool(self._live.contexts)
        self._keywords = self.settings.keywords
        if self._keywords and not hasattr(model, "tokenizer"):
            raise InputError("options.keywords: NeMo cannot boost with a model of characters")
        if self._keywords:
            self._keywords = spelt_for(self._keywords, model.tokenizer.vocab)
        self._prepared: Decoding | None = None
        self._searches: dict[tuple[int, bool], Any] = {}
        self.mark("features", model.preprocessor, "forward")
        self.mark("forward", model.encoder, "forward")
        self.mark("search", model, "_transcribe_output_processing")

    def _archive(self) -> Path:
        found = sorted(self.path.glob("*.nemo")) if self.path.is_dir() else [self.path]
        if len(found) > 1:
            raise InputError(f"options.model: name one of {', '.join(map(str, found))}")
        if not found or not tarfile.is_tarfile(found[0]):
            raise self.wrong_model("a NeMo model")
        return found[0]

    def _choose_head(self) -> str:
        from nemo.collections.asr import models

        model, name = self._model, self.settings.model
        kinds = {"rnnt": models.EncDecRNNTModel, "ctc": models.EncDecCTCModel}
        heads = [head for head, kind in kinds.items() if isinstance(model, kind)]
        if not heads or "Prompt" in type(model).__name__:
            raise InputError(
                f"options.model: {name} is an {type(model).__name__}, which this adapter does not "
                "run. For Canary or multilingual Nemotron, use the adapter transformers."
            )
        self._hybrid = hasattr(model, "ctc_decoding")
        head = self.settings.decoder or heads[0]
        if head not in heads and not self._hybrid:
            raise InputError(f"options.decoder: {name} has only a {heads[0]} decoder")
        return head

    def _strategy(self, decoding: Decoding) -> str:
        if decoding.beam_size == 1:
            return "greedy_batch"
        return "malsd_batch" if self._head == "rnnt" else "beam_batch"

    def _new_search(self, decoding: Decoding, timed: bool) -> None:
        from omegaconf import OmegaConf

        model, beam = self._model, decoding.beam_size
        shipped = model.cfg.aux_ctc if self._hybrid and self._head == "ctc" else model.cfg
        search: dict[str, Any] = (
            {"beam_size": beam, "return_best_hypothesis": True} if beam > 1 else {}
        )
        if self._keywords:
            search["boosting_tree"] = {"key_phrases_list": self._keywords}
            search["boosting_tree_alpha"] = self.settings.keyword_weight
        config = OmegaConf.merge(
            OmegaConf.to_container(shipped.decoding),
            {"strategy": self._strategy(decoding), "compute_timestamps": timed},
            {"beam" if beam > 1 else "greedy": search},
        )
        head = {"decoder_type": self._head} if self._hybrid else {}
        model.change_decoding_strategy(config, verbose=False, **head)

    def prepare(self, decoding: Decoding) -> None:
        """Choose the search and the attention context. Searches are kept, with CUDA graphs."""
        if decoding == self._prepared:
            return
        self._check(decoding)
        holder = "ctc_decoding" if self._hybrid and self._head == "ctc" else "decoding"
        key = decoding.beam_size, self.word_times and decoding.chunk_ms is None
        if key not in self._searches:
            self._new_search(decoding, timed=key[1])
            self._searches[key] = getattr(self._model, holder)
        setattr(self._model, holder, self._searches[key])
        if self.streams:
            self._live.choose(decoding.chunk_ms)
        self._prepared = decoding

    def _check(self, decoding: Decoding) -> None:
        self.language(decoding)
        if decoding.beam_size > 1 and not self.beams:
            raise InputError("NeMo's CTC beam search gives no times. Remove options.word_times.")
        if decoding.chunk_ms is None:
            return
        if decoding.beam_size > 1 or self.settings.dtype != "float32":
            raise InputError("NeMo's cache-aware streams are greedy, and in float32")
        if self._keywords and self._head == "ctc":
            raise InputError("options.keywords: NeMo's CTC streams cannot boost")

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        self.prepare(decoding)
        clips = [at_least(clip, self.sample_rate // 10) for clip in audio]
        found = self._model.transcribe(
            clips, batch_size=len(clips), return_hypotheses=self.word_times, verbose=False
        )
        with self.stage("postprocess"):
            return [self._transcript(*pair) for pair in zip(found, audio, strict=True)]

    def _transcript(self, hypothesis: Any, clip: Audio) -> Transcript:
        if not self.word_times:
            return Transcript(hypothesis.text.strip())
        frame_s = self._live.frame_ms / 1000
        words = (
            (f" {word['word']}", word["start_offset"] * frame_s, word["end_offset"] * frame_s)
            for word in hypothesis.timestamp["word"]
        )
        return Transcript(hypothesis.text.strip(), words_of(words, len(clip) / self.sample_rate))

    def stream(self, chunks: Iterator[Audio], emit: Emit, decoding: Decoding) -> str:
        self.prepare(decoding)
        text = ""
        for text in self._live.texts(chunks):
            emit(text)
        return text

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        self._check(decoding)
        settings = super().describe(decoding) | {
            "dtype": self.settings.dtype,
            "decoder": self._head,
            "strategy": self._strategy(decoding),
            "word_times": self.word_times,
            "long_form": "whole",
        }
        if self._keywords:
            settings["keyword_weight"] = self.settings.keyword_weight
        return settings | (self._live.describe(decoding.chunk_ms) if self.streams else {})
