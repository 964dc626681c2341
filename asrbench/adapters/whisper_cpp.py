"""Whisper on whisper.cpp, through the bindings of pywhispercpp."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asrbench.adapters.base import Audio, Decoding
from asrbench.adapters.keywords import whisper_prompt
from asrbench.adapters.local import Keyword, LocalModel, ModelOptions
from asrbench.adapters.pieces import at_least, words_of
from asrbench.errors import AsrbenchError, InputError
from asrbench.transcript import Transcript

_REPOSITORY = "ggerganov/whisper.cpp"
_WINDOW_S = 30
_WIDEST_BEAM = 8
_LOG_ERROR = 4
#: The values of ggml's `ggml_ftype`.
_TYPES = {0: "float32", 1: "float16", 2: "q4_0", 3: "q4_1", 7: "q8_0", 8: "q5_0", 9: "q5_1"}
_TYPES |= {10 + i: f"q{2 + i}_k" for i in range(5)}
# The tokens of a multilingual vocabulary that name no language.
_OTHER_TOKENS = 51_766


class WhisperCpp(LocalModel):
    """Whisper on whisper.cpp. It calls the C API, as `pywhispercpp.Model` hides failures."""

    class Options(ModelOptions):
        #: A ggml file, a size such as "small" or "small-q8_0", or OWNER/NAME/FILE on the Hub.
        model: str = "tiny"
        word_times: bool = False
        keywords: list[Keyword] = []

    requires = ("pywhispercpp",)
    extra = "whisper-cpp"
    beams = True
    tested = "the library, with whisper-tiny converted"

    @classmethod
    def gpu_problem(cls) -> str | None:
        import _pywhispercpp as api

        built = "CUDA" in api.whisper_print_system_info()
        return None if built else "pywhispercpp was built without CUDA. Build it with GGML_CUDA=1"

    def load(self) -> None:
        import _pywhispercpp as api

        self.locate(self._download)
        if not _is_ggml(self.path):
            raise self.wrong_model("a ggml model", "Name a file such as ggml-tiny.bin.")
        kind, _, index = self.device.partition(":")
        place = api.whisper_context_default_params()
        place.use_gpu, place.gpu_device = kind != "cpu", int(index or 0)
        self._api = api
        # A failure gives a null context, which the bindings do not show, and a line in the log.
        log: list[tuple[int, str]] = []
        api.whisper_log_set(lambda level, text: log.append((level, text.strip())))
        try:
            self._context = api.whisper_init_from_file_with_params(str(self.path), place)
        finally:
            api.whisper_log_set(None)
        if errors := [text for level, text in log if level == _LOG_ERROR]:
            raise InputError(f"options.model: cannot load {self.settings.model}: {errors[0]}")
        self.threads = self.threads or min(4, os.cpu_count() or 1)
        self.word_times = self.settings.word_times
        count = max(api.whisper_n_vocab(self._context) - _OTHER_TOKENS, 1)
        self.languages = [api.whisper_lang_str(i) for i in range(count)]
        self._prompt: list[int] = []
        if self.settings.keywords:
            prompt = whisper_prompt(self.settings.keywords, lambda text: len(self._tokens(text)))
            self._prompt = self._tokens(prompt)

    def _download(self, name: str) -> str:
        from huggingface_hub import hf_hub_download

        *repository, file = name.split("/", 2)
        if len(repository) == 1:
            raise ValueError(
                "write OWNER/NAME/FILE of a ggml file, or use the adapter transformers"
            )
        place = ("/".join(repository), file) if repository else (_REPOSITORY, f"ggml-{file}.bin")
        return hf_hub_download(*place, revision=self.settings.revision)

    def _tokens(self, text: str) -> list[int]:
        """Tokens by longest match, as in `whisper_tokenize`, whose binding returns none."""
        api, context = self._api, self._context
        ids = range(api.whisper_token_eot(context))
        vocabulary = {api.whisper_token_to_bytes(context, i): i for i in ids}
        tokens, rest = [], text.encode()
        while rest:
            length = max(n for n in range(1, 64) if rest[:n] in vocabulary)
            tokens.append(vocabulary[rest[:length]])
            rest = rest[length:]
        return tokens

    def transcribe(self, audio: Sequence[Audio], decoding: Decoding) -> list[Transcript]:
        return [self._transcribe(clip, decoding) for clip in audio]

    def _transcribe(self, clip: Audio, decoding: Decoding) -> Transcript:
        api, context = self._api, self._context
        duration_s = len(clip) / self.sample_rate
        search = self._search(decoding)
        # Without timestamps it would cut a long clip every 30 s, in the middle of a word.
        search.no_timestamps = duration_s <= _WINDOW_S and not self.word_times
        # Given no samples, it would decode the last clip again.
        clip = at_least(clip, 1)
        if status := api.whisper_full(context, search, clip, len(clip)):
            raise AsrbenchError(f"whisper.cpp failed with status {status}")
        segments = range(api.whisper_full_n_segments(context))
        texts = [api.whisper_full_get_segment_text(context, i) for i in segments]
        text = b"".join(texts).decode(errors="replace").strip()
        if not self.word_times:
            return Transcript(text)
        timed = (
            (
                word.decode(errors="replace"),
                api.whisper_full_get_segment_t0(context, i) / 100,
                api.whisper_full_get_segment_t1(context, i) / 100,
            )
            for i, word in enumerate(texts)
        )
        return Transcript(text, words_of(timed, duration_s))

    def _search(self, decoding: Decoding) -> Any:
        api, beam = self._api, decoding.beam_size
        if beam > _WIDEST_BEAM:
            raise InputError(f"whisper.cpp takes a beam of {_WIDEST_BEAM} at most, not {beam}")
        search = api.whisper_full_default_params(
            api.WHISPER_SAMPLING_BEAM_SEARCH if beam > 1 else api.WHISPER_SAMPLING_GREEDY
        )
        search.n_threads, search.language = self.threads, self.language(decoding)
        search.greedy, search.beam_search = {"best_of": 1}, {"beam_size": beam, "patience": -1.0}
        search.temperature_inc, search.print_progress = 0.0, False
        # Room for the keywords alone, so that no window is conditioned on the one before.
        search.n_max_text_ctx = len(self._prompt) + 1 if self._prompt else 0
        if self._prompt:
            search.set_prompt_tokens(self._prompt)
            search.carry_initial_prompt = True
        if self.word_times:
            search.token_timestamps, search.split_on_word, search.max_len = True, True, 1
        return search

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        self._search(decoding)
        kind = self._api.whisper_model_ftype(self._context)
        return super().describe(decoding) | {
            "dtype": _TYPES.get(kind, f"ggml type {kind}"),
            "word_times": self.word_times,
            "temperature_fallback": False,
            "condition_on_previous_text": False,
            "long_form": "sequential windows with timestamps, past 30 s",
            "build": self._api.whisper_print_system_info().strip(" |"),
        }

    def close(self) -> None:
        self._api.whisper_free(self._context)


def _is_ggml(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"lmgg"
