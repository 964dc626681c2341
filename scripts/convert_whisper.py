"""Convert a Whisper model for faster-whisper and for whisper.cpp, so both run the same weights.

    python scripts/convert_whisper.py [openai/whisper-tiny]

It writes data/whisper-tiny-ct2 and data/ggml-whisper-tiny.bin, unless they are there.
"""

import re
import struct
import sys
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

DATA = Path(__file__).resolve().parents[1] / "data"

#: From transformers' names for the weights to OpenAI's, which ggml files keep. Order matters.
RENAMES = {
    r"\.layers\.": ".blocks.",
    r"self_attn_layer_norm": "attn_ln",
    r"encoder_attn_layer_norm": "cross_attn_ln",
    r"final_layer_norm": "mlp_ln",
    r"self_attn": "attn",
    r"encoder_attn": "cross_attn",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "out",
    r"fc1": "mlp.0",
    r"fc2": "mlp.2",
    r"^encoder\.layer_norm": "encoder.ln_post",
    r"^decoder\.layer_norm": "decoder.ln",
    r"embed_positions\.weight": "positional_embedding",
    r"embed_tokens": "token_embedding",
}


def to_ctranslate2(name: str, folder: Path) -> Path:
    from ctranslate2.converters import TransformersConverter

    files = ["tokenizer.json", "preprocessor_config.json"]
    partial = TransformersConverter(name, copy_files=files).convert(f"{folder}.part", force=True)
    return Path(partial).rename(folder)


def to_ggml(name: str, path: Path) -> Path:
    """Write a float16 ggml file: sizes, mel filters, the vocabulary, then the weights."""
    from transformers import WhisperModel, WhisperProcessor
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    model, processor = WhisperModel.from_pretrained(name), WhisperProcessor.from_pretrained(name)
    c, tokenizer = model.config, processor.tokenizer
    filters = processor.feature_extractor.mel_filters.T
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    tokens = tokenizer.convert_ids_to_tokens(list(range(tokenizer.eos_token_id)))
    partial = path.with_suffix(".part")
    with partial.open("wb") as file:
        file.write(b"lmgg")
        _ints(file, c.vocab_size)
        _ints(file, c.max_source_positions, c.d_model, c.encoder_attention_heads, c.encoder_layers)
        _ints(file, c.max_target_positions, c.d_model, c.decoder_attention_heads, c.decoder_layers)
        _ints(file, c.num_mel_bins, 1, *filters.shape)
        file.write(filters.astype("<f4").tobytes())
        _ints(file, len(tokens))
        for token in tokens:
            _ints(file, len(token))
            file.write(bytes(byte_of[letter] for letter in token))
        for key, weights in model.state_dict().items():
            _tensor(file, key, weights.float().numpy())
    return partial.rename(path)


def _tensor(file: BinaryIO, name: str, weights: np.ndarray[Any, Any]) -> None:
    for theirs, ours in RENAMES.items():
        name = re.sub(theirs, ours, name)
    half = weights.ndim > 1 and "positional" not in name
    if "conv" in name and weights.ndim == 1:
        weights = weights[:, None]
    _ints(file, weights.ndim, len(name), half, *reversed(weights.shape))
    file.write(name.encode() + weights.astype("<f2" if half else "<f4").tobytes())


def _ints(file: BinaryIO, *values: int) -> None:
    file.write(struct.pack(f"<{len(values)}i", *values))


def convert(name: str = "openai/whisper-tiny", folder: Path = DATA) -> tuple[Path, Path]:
    """The CTranslate2 folder and the ggml file of a model, converted if they are missing."""
    folder.mkdir(parents=True, exist_ok=True)
    ct2, ggml = folder / f"{Path(name).name}-ct2", folder / f"ggml-{Path(name).name}.bin"
    return (
        ct2 if ct2.exists() else to_ctranslate2(name, ct2),
        ggml if ggml.exists() else to_ggml(name, ggml),
    )


if __name__ == "__main__":
    print(*convert(*sys.argv[1:2]), sep="\n")
