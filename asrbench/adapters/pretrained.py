"""What the adapters for transformers' models share."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from asrbench.adapters.base import Adapter, Decoding
from asrbench.errors import InputError
from asrbench.stages import ADAPTER_STAGES


class PretrainedOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    #: A name on the Hugging Face Hub, or a folder.
    model: str
    revision: str | None = None
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"


class Pretrained(Adapter):
    stages = ADAPTER_STAGES
    batches = True
    requires = ("torch", "transformers")

    def load_pretrained(self, model_class: Any) -> None:
        """Set `processor`, `model` and `sample_rate`."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        if self.threads:
            torch.set_num_threads(self.threads)
        name, revision = self.settings.model, self.settings.revision
        folder = self.base_dir / Path(name).expanduser()
        self._folder = folder if folder.is_dir() else None
        if not self._folder and name.startswith((".", "/", "~")):
            raise InputError(f"options.model: there is no folder {name}")
        source = self._folder or name
        self.processor = transformers.AutoProcessor.from_pretrained(source, revision=revision)
        dtype = getattr(torch, self.settings.dtype)
        model = model_class.from_pretrained(source, revision=revision, dtype=dtype)
        self.model = model.to(self.device).eval()
        self.sample_rate = self.processor.feature_extractor.sampling_rate

    def describe(self, decoding: Decoding) -> dict[str, Any]:
        return {
            "model": self.settings.model,
            "revision": self._revision(),
            "dtype": str(self.model.dtype).removeprefix("torch."),
        }

    def files(self) -> list[Path]:
        """A model from the Hub is pinned by its revision instead."""
        return [self._folder] if self._folder else []

    def _revision(self) -> str | None:
        from huggingface_hub import try_to_load_from_cache

        if self._folder:
            return None
        name, revision = self.settings.model, self.settings.revision
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        return Path(config).parent.name if isinstance(config, str) else None
