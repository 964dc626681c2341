"""Convert Parakeet CTC from transformers' format, so that other runtimes run the same weights.

    python scripts/convert_parakeet.py onnx    # data/parakeet-ctc-0.6b-onnx
    python scripts/convert_parakeet.py nemo    # data/parakeet-ctc-0.6b.nemo, in NeMo's environment

The ONNX folder serves both onnx-asr and sherpa-onnx. Either result takes 2.4 GB.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCTC, AutoTokenizer

MODEL = "nvidia/parakeet-ctc-0.6b"
DATA = Path(__file__).resolve().parents[1] / "data"

#: From transformers' names for the weights to NeMo's.
RENAMES = {
    r"subsampling\.layers": "pre_encode.conv",
    r"subsampling\.linear": "pre_encode.out",
    r"conv\.norm": "conv.batch_norm",
    r"relative_k_proj": "linear_pos",
    r"([qkv])_proj": r"linear_\1",
    r"o_proj": "linear_out",
    r"bias_([uv])": r"pos_bias_\1",
    r"ctc_head": "decoder.decoder_layers.0",
}


class Exported(torch.nn.Module):
    """The model with the inputs and output of NeMo's ONNX export."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: torch.Tensor, length: torch.Tensor) -> torch.Tensor:
        mask = torch.arange(features.shape[2])[None] < length[:, None]
        return self.model(features.transpose(1, 2), attention_mask=mask).logits.log_softmax(-1)


def to_onnx(model: Any, tokens: list[str], folder: Path) -> None:
    import onnx

    sizes = model.config.encoder_config
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        torch.onnx.export(
            Exported(model).eval(),
            (torch.randn(2, sizes.num_mel_bins, 64), torch.tensor([64, 40])),
            f"{scratch}/model.onnx",
            input_names=["audio_signal", "length"],
            output_names=["logprobs"],
            dynamic_axes={"audio_signal": [0, 2], "length": [0], "logprobs": [0, 1]},
            dynamo=False,
        )
        graph = onnx.load(f"{scratch}/model.onnx")
    metadata = {
        "model_type": "EncDecCTCModelBPE",
        "vocab_size": str(len(tokens) + 1),
        "subsampling_factor": str(sizes.subsampling_factor),
        "normalize_type": "per_feature",
    }
    onnx.helper.set_model_props(graph, metadata)
    onnx.save(graph, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    lines = "".join(f"{token} {i}\n" for i, token in enumerate([*tokens, "<blk>"]))
    for name in "tokens.txt", "vocab.txt":
        (folder / name).write_text(lines, "utf-8")
    (folder / "config.json").write_text(json.dumps({"model_type": "nemo-conformer-ctc"}))


def to_nemo(model: Any, tokens: list[str], path: Path) -> None:
    from nemo.collections.asr.models import EncDecCTCModelBPE
    from omegaconf import OmegaConf
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    sizes, modules = model.config.encoder_config, "nemo.collections.asr.modules"
    pieces = [
        {"piece": token, "score": -i, "type": "UNKNOWN" if token == "<unk>" else "NORMAL"}
        for i, token in enumerate(tokens)
    ]
    config = {
        "preprocessor": {
            "_target_": f"{modules}.AudioToMelSpectrogramPreprocessor",
            "sample_rate": 16_000,
            "window_size": 0.025,
            "window_stride": 0.01,
            "n_fft": 512,
            "features": sizes.num_mel_bins,
            "normalize": "per_feature",
        },
        "encoder": {
            "_target_": f"{modules}.ConformerEncoder",
            "feat_in": sizes.num_mel_bins,
            "n_layers": sizes.num_hidden_layers,
            "d_model": sizes.hidden_size,
            "n_heads": sizes.num_attention_heads,
            "conv_kernel_size": sizes.conv_kernel_size,
            "subsampling": "dw_striding",
            "subsampling_factor": sizes.subsampling_factor,
            "subsampling_conv_channels": sizes.subsampling_conv_channels,
            "xscaling": sizes.scale_input,
        },
        "decoder": {
            "_target_": f"{modules}.ConvASRDecoder",
            "feat_in": sizes.hidden_size,
            "num_classes": -1,
            "vocabulary": [],
        },
    }
    with tempfile.TemporaryDirectory() as scratch:
        tokenizer = ModelProto(pieces=pieces, trainer_spec={"model_type": "BPE"})
        Path(scratch, "tokenizer.model").write_bytes(tokenizer.SerializeToString())
        Path(scratch, "vocab.txt").touch()
        config["tokenizer"] = {"dir": scratch, "type": "bpe"}
        nemo = EncDecCTCModelBPE(OmegaConf.create(config))
        weights = nemo.preprocessor.state_dict(prefix="preprocessor.")
        for name, value in model.state_dict().items():
            for theirs, ours in RENAMES.items():
                name = re.sub(theirs, ours, name)
            weights[name] = value
        nemo.load_state_dict(weights, assign=True)
        nemo.save_to(str(path))


def convert(form: str) -> Path:
    """The converted model, `onnx` or `nemo`. It is converted if it is missing."""
    path = DATA / (Path(MODEL).name + {"onnx": "-onnx", "nemo": ".nemo"}[form])
    if not path.exists():
        model = AutoModelForCTC.from_pretrained(MODEL, attn_implementation="eager").float()
        ids = list(range(model.config.vocab_size - 1))
        tokens = AutoTokenizer.from_pretrained(MODEL).convert_ids_to_tokens(ids)
        DATA.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=DATA) as scratch:
            (to_onnx if form == "onnx" else to_nemo)(model, tokens, Path(scratch, path.name))
            Path(scratch, path.name).rename(path)
    return path


if __name__ == "__main__":
    print(convert(sys.argv[1]))
