"""What the two in-process sherpa-onnx adapters share: a model's files and its recognisers."""

import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from asrbench.adapters.base import Decoding
from asrbench.adapters.keywords import spelt_for
from asrbench.adapters.local import CardOptions, Keyword, LocalModel
from asrbench.errors import InputError, suggest

#: The metadata by which an export says that it streams.
_STREAMING = {"decode_chunk_len", "chunk_shift", "right_context", "state_dim", "decoder_num_blocks"}
#: Arguments that follow from the suite, and where it sets them.
_OURS = {
    "num_threads": "threads",
    "provider": "device",
    "decoding_method": "beam_size",
    "max_active_paths": "beam_size",
    "hotwords": "options.keywords",
    "hotwords_file": "options.keywords",
}


class SherpaOptions(CardOptions):
    #: NAME of the library's `from_NAME`.
    family: str = "transducer"
    #: The files to take, such as "int8" for encoder.int8.onnx.
    quantization: str | None = None
    keywords: list[Keyword] = []
    #: More arguments of `from_NAME`. Files are relative to the model's folder.
    params: dict[str, bool | int | float | str] = {}


class SherpaModel(LocalModel):
    """A model for sherpa-onnx. The library exits on a bad setting, so each is checked here."""

    requires = ("sherpa_onnx",)
    extra = "sherpa-onnx"
    tested = "the library, with small made-up models"
    #: The library's class.
    recognizer: ClassVar[str]

    @classmethod
    def gpu_problem(cls) -> str | None:
        import sherpa_onnx

        built = "cuda" in sherpa_onnx.__version__
        return None if built else "sherpa-onnx is a build for the CPU. Install its CUDA build"

    def load(self) -> None:
        self.locate(lambda name: self.snapshot(name, "*.onnx*", "*.weights", "*.txt", "*.vocab"))
        if not any(self.path.glob("*.onnx")):
            raise self.wrong_model("a sherpa-onnx model")
        self._make = self._constructor()
        self._takes = inspect.signature(self._make).parameters
        self._files = {
            name: self._file(name) for name, p in self._takes.items() if p.default is p.empty
        }
        self.metadata = _metadata(next(f for f in self._files.values() if f.suffix == ".onnx"))
        streams = bool(_STREAMING & set(self.metadata))
        if streams != self.defines("stream"):
            kind, other = ("streams", "streaming") if streams else ("does not stream", "offline")
            raise InputError(
                f"options.model: {self.settings.model} {kind}. Use the adapter sherpa-onnx-{other}."
            )
        self.is_nemo = self.metadata.get("model_type", "").startswith("EncDec")
        self.beams = "max_active_paths" in self._takes and not (streams and self.is_nemo)
        self.threads = self.threads or min(4, os.cpu_count() or 1)
        self.languages = self.stated_languages()
        self._scratch = tempfile.TemporaryDirectory()
        self.arguments = self._given() | self._boosting()
        if "sample_rate" in self._takes:
            default = self._takes["sample_rate"].default
            self.sample_rate = int(self.arguments.get("sample_rate", default))
        self._built: dict[tuple[Any, ...], Any] = {}
        self._used = False

    def _constructor(self) -> Callable[..., Any]:
        import sherpa_onnx

        library = getattr(sherpa_onnx, self.recognizer)
        families = [name.removeprefix("from_") for name in dir(library) if name.startswith("from_")]
        if (family := self.settings.family) not in families:
            raise InputError(f"options.family: there is no {family}. {suggest(family, families)}")
        return getattr(library, f"from_{family}")

    def _file(self, argument: str) -> Path:
        """The file for a constructor's argument: the one in `params`, or the only one that fits."""
        if argument in self.settings.params:
            found = [self.path / str(self.settings.params[argument])]
        elif argument == "tokens":
            found = sorted(self.path.glob("*tokens.txt"))
        else:
            part = "" if argument in ("model", "paraformer") else argument
            named = [file for file in self.path.glob("*.onnx") if part in file.name]
            found = [file for file in named if _quantization(file) == self.settings.quantization]
            if not found and argument == "decoder":  # A transducer's is often left as it was.
                found = named
        if len(found) == 1 and found[0].exists():
            return found[0]
        if not any(self.path.glob("*tokens*")):
            raise self.wrong_model("a sherpa-onnx model")
        there = ", ".join(sorted(file.name for file in self.path.glob("*.onnx")))
        raise InputError(
            f"options.model: {'several files fit' if found[1:] else 'no file fits'} the {argument} "
            f"of a {self.settings.family} model, among {there}. Set options.family, "
            f"options.quantization or options.params.{argument}."
        )

    def _given(self) -> dict[str, Any]:
        params = self.settings.params
        for name in params:
            if name in _OURS:
                raise InputError(f"options.params.{name}: set `{_OURS[name]}` instead")
            if name not in self._takes:
                raise InputError(f"options.params.{name}: {suggest(name, list(self._takes))}")
        kind, _, index = self.device.partition(":")
        if int(index or 0) and "device" not in self._takes:
            raise InputError("this model takes the first GPU. Choose it with CUDA_VISIBLE_DEVICES.")
        implied: dict[str, Any] = {"num_threads": self.threads, "provider": kind}
        implied["device"] = int(index or 0)
        if "feat_dim" in self.metadata:
            implied["feature_dim"] = int(self.metadata["feat_dim"])
        if self.is_nemo and not self.defines("stream"):
            implied["model_type"] = "nemo_transducer"
        taken = {name: value for name, value in implied.items() if name in self._takes}
        return taken | params | {name: str(file) for name, file in self._files.items()}

    def _boosting(self) -> dict[str, Any]:
        keywords = self.settings.keywords
        if not keywords:
            return {}
        if "hotwords" in self._takes:
            return {"hotwords": ",".join(keywords)}
        if not self.beams:
            raise InputError("options.keywords: sherpa-onnx cannot boost with this kind of model")
        tokens = [
            line.split(" ")[0] for line in self._files["tokens"].read_text("utf-8").split("\n")
        ]
        file = Path(self._scratch.name, "keywords.txt")
        file.write_text("\n".join(spelt_for(keywords, tokens)), "utf-8")
        if not any(token.startswith("▁") for token in tokens):
            return {"hotwords_file": str(file)}
        pieces = self.path / str(self.settings.params.get("bpe_vocab", "bpe.vocab"))
        if not pieces.is_file():
            raise InputError(
                f"options.keywords need {pieces}, which sherpa-onnx's export_bpe_vocab.py writes"
            )
        self._files["bpe_vocab"] = pieces
        unit = self.settings.params.get("modeling_unit", "bpe")
        return {"hotwords_file": str(file), "bpe_vocab": str(pieces), "modeling_unit": unit}

    def call_arguments(self, decoding: Decoding) -> dict[str, Any]:
        """The constructor's arguments that depend on a call."""
        if self.beams and decoding.beam_size > 1:
            width = decoding.beam_size
            return {"decoding_method": "modified_beam_search", "max_active_paths": width}
        return {}

    def build(self, decoding: Decoding) -> Any:
        """The recogniser for such a call. The library fixes its beam and language for good."""
        arguments = self.call_arguments(decoding)
        key = tuple(arguments.items())
        if key not in self._built:
            if not self._used:  # What `load` built would only add to the memory measured.
                self._built.clear()
            every = self.arguments | arguments
            if "max_active_paths" not in arguments:
                every.pop("hotwords_file", None)
            self._built[key] = self._make(**every)
        return self._built[key]

    def recognizer_for(self, decoding: Decoding) -> Any:
        self._check(decoding)
        recognizer = self.build(decoding)
        self._used = True
        return recognizer

    def prepare(self, decoding: Decoding) -> None:
        self.recognizer_for(decoding)

    def _check(self, decoding: Decoding) -> None:
        self.language(decoding)
        if "hotwords_file" in self.arguments and decoding.beam_size == 1:
            raise InputError("options.keywords act only in a beam search. Set `beam_size: 4`.")

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        self._check(decoding)
        return super().describe(decoding) | {
            "family": self.settings.family,
            "dtype": _quantization(next(f for f in self._files.values() if f.suffix == ".onnx"))
            or "as exported",
            "decoding_method": "greedy_search",
            **self.call_arguments(decoding),
            **self.settings.params,
        }

    def files(self) -> list[Path]:
        """A graph's large weights lie beside it, under the same stem."""
        stems = [file.with_suffix("") for file in self._files.values()]
        beside = (part for stem in stems for part in stem.parent.glob(f"{stem.name}.*"))
        weights = [part for part in beside if part.suffix in (".weights", ".data")]
        return sorted({*self._files.values(), *weights})

    def close(self) -> None:
        self._scratch.cleanup()


def _quantization(file: Path) -> str | None:
    """`int8` for encoder.int8.onnx, and None for tiny.en-encoder.onnx."""
    tag = Path(file.stem).suffix.removeprefix(".")
    return tag if tag.isalnum() else None


def _metadata(path: Path) -> dict[str, str]:
    """An ONNX file's `metadata_props`. It seeks past the weights, which `onnx.load` would read."""
    found = {}
    with path.open("rb") as file:
        while tag := _varint(file):
            size = _varint(file)
            if tag == 14 << 3 | 2:
                end = file.tell() + size
                entry = {}
                while file.tell() < end and (part := _varint(file) >> 3):
                    entry[part] = file.read(_varint(file)).decode(errors="replace")
                found[entry.get(1, "")] = entry.get(2, "")
            elif tag & 7 == 2:
                file.seek(size, os.SEEK_CUR)
            elif tag & 7:
                break
        if tag or file.tell() != path.stat().st_size or not file.tell():
            raise InputError(f"options.model: {path} is no whole ONNX file. Download it again.")
    return found


def _varint(file: BinaryIO) -> int:
    value = shift = 0
    while byte := file.read(1):
        value |= (byte[0] & 127) << shift
        shift += 7
        if byte[0] < 128:
            break
    return value
