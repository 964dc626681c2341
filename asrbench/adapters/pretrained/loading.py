"""Loading a model as the family that its config names."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import torch
import transformers
from transformers.models.auto.processing_auto import PROCESSOR_MAPPING

from asrbench.adapters.pretrained import prompts
from asrbench.adapters.pretrained.cache_aware import CacheAware
from asrbench.adapters.pretrained.ctc import Ctc
from asrbench.adapters.pretrained.family import Family
from asrbench.adapters.pretrained.generative import Generative
from asrbench.adapters.pretrained.transducer import Tdt, Transducer
from asrbench.adapters.pretrained.whisper import Whisper
from asrbench.errors import InputError

if TYPE_CHECKING:
    from asrbench.adapters.transformers import Transformers

#: By the config's `model_type`.
FAMILIES: dict[str, type[Family]] = {
    "canary": prompts.Requested,
    "cohere_asr": prompts.Cohere,
    "granite_speech": prompts.Granite,
    "moonshine": prompts.Moonshine,
    "moonshine_streaming": prompts.Moonshine,
    "nemotron3_5_asr": CacheAware,
    "nemotron_asr_streaming": CacheAware,
    "parakeet_rnnt": Transducer,
    "parakeet_tdt": Tdt,
    "qwen3_asr": prompts.Qwen3,
    "voxtral": prompts.Voxtral,
    "whisper": Whisper,
}
#: Weights that only training uses.
OPTIONAL_WEIGHTS = ("masked_spec_embed", "num_batches_tracked")


def load(adapter: "Transformers", source: str) -> Family:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    settings = adapter.settings
    config = _config(source, settings)
    kind = _family(config, settings.model)
    if adapter.only not in (None, kind.name):
        raise InputError(
            f"{settings.model} is a {config.model_type} model, not {adapter.only}. "
            "Use `adapter: transformers`."
        )
    model, report = kind.auto_class.from_pretrained(
        source,
        revision=settings.revision,
        dtype=torch.float32 if settings.dtype == "int8" else getattr(torch, settings.dtype),
        output_loading_info=True,
    )
    _refuse_random_weights(settings.model, report["missing_keys"])
    family = kind(adapter, model.to(adapter.device).eval(), source)
    if settings.keywords and not family.takes_keywords:
        raise InputError(f"options.keywords: a {config.model_type} model cannot take them")
    if settings.word_times and not family.word_times:
        raise InputError(f"options.word_times: a {config.model_type} model gives none")
    if config.model_type not in FAMILIES and kind is not Ctc:
        family.notes.append(f"asrbench has no test of {config.model_type} models: read its text.")
    return family


def _config(source: str, settings: Any) -> Any:
    try:
        return transformers.AutoConfig.from_pretrained(
            source, revision=settings.revision, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"options.model: cannot load {settings.model}: {reason}") from None


def _family(config: Any, name: str) -> type[Family]:
    kind = type(config)
    if config.model_type in FAMILIES:
        return FAMILIES[config.model_type]
    if config.model_type in ("speech-encoder-decoder", "speech_to_text", "speecht5"):
        return Generative
    if kind in transformers.MODEL_FOR_CTC_MAPPING:
        return Ctc
    if hasattr(PROCESSOR_MAPPING.get(kind, None), "apply_transcription_request"):
        if kind in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING:
            return prompts.SpeechLlm
        if kind in transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING:
            return prompts.Requested
    raise InputError(
        f"{name} is a {config.model_type} model, which this adapter cannot ask for a transcript. "
        f"It takes CTC models, and {', '.join(FAMILIES)}."
    )


def _refuse_random_weights(name: str, missing: Collection[str]) -> None:
    """The library fills them in at random, as for a model that was only pre-trained."""
    if keys := sorted(key for key in missing if not key.endswith(OPTIONAL_WEIGHTS)):
        raise InputError(
            f"{name} lacks {len(keys)} of a recogniser's weights, such as {keys[0]}. "
            "Use a checkpoint that was trained to transcribe."
        )
