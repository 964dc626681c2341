"""Tiny random NeMo models."""

import torch
from nemo.collections.asr import models
from omegaconf import OmegaConf

from tests.engines.driving import TOKENS, write_tokenizer

MODULES = "nemo.collections.asr.modules"
CONTEXTS = [[12, 3], [12, 1], [12, 0]]
CACHE_AWARE = {
    "att_context_style": "chunked_limited",
    "att_context_size": CONTEXTS,
    "conv_context_size": "causal",
    "causal_downsampling": True,
    "conv_norm_type": "layer_norm",
}


def write(folder, kind, normalize="per_feature"):
    """Write a `ctc` or `tdt` model, or a cache-aware `hybrid` one."""
    folder.mkdir(parents=True)
    write_tokenizer(folder / "tokenizer.model")
    (folder / "vocab.txt").touch()
    ctc = {"_target_": f"{MODULES}.ConvASRDecoder", "feat_in": 16, "num_classes": -1}
    ctc["vocabulary"] = []
    config = {
        "sample_rate": 16_000,
        "tokenizer": {"dir": str(folder), "type": "bpe"},
        "preprocessor": {
            "_target_": f"{MODULES}.AudioToMelSpectrogramPreprocessor",
            "sample_rate": 16_000,
            "features": 16,
            "n_fft": 512,
            "normalize": normalize,
            "window_size": 0.025,
            "window_stride": 0.01,
        },
        "encoder": {
            "_target_": f"{MODULES}.ConformerEncoder",
            "feat_in": 16,
            "n_layers": 2,
            "d_model": 16,
            "n_heads": 2,
            "conv_kernel_size": 5,
            "subsampling": "dw_striding",
            "subsampling_factor": 8,
            "dropout": 0.5,
            **(CACHE_AWARE if kind == "hybrid" else {}),
        },
        "decoder": ctc,
    }
    if kind != "ctc":
        config |= {
            "model_defaults": {"enc_hidden": 16, "pred_hidden": 16},
            "decoder": {
                "_target_": f"{MODULES}.RNNTDecoder",
                "prednet": {"pred_hidden": 16, "pred_rnn_layers": 1},
            },
            "joint": {
                "_target_": f"{MODULES}.RNNTJoint",
                "jointnet": {"joint_hidden": 16, "activation": "relu"},
            },
            "decoding": {"strategy": "greedy_batch", "greedy": {"max_symbols": 2}},
        }
    if kind == "tdt":
        config["joint"]["num_extra_outputs"] = 2
        config["decoding"] |= {"model_type": "tdt", "durations": [1, 2]}
        config["loss"] = {"loss_name": "tdt_pytorch", "tdt_pytorch_kwargs": {"durations": [1, 2]}}
    if kind == "hybrid":
        config["aux_ctc"] = {"ctc_loss_weight": 0.3, "decoder": ctc}
    classes = {
        "ctc": models.EncDecCTCModelBPE,
        "tdt": models.EncDecRNNTBPEModel,
        "hybrid": models.EncDecHybridRNNTCTCBPEModel,
    }
    torch.manual_seed(0)
    model = classes[kind](OmegaConf.create(config))
    if kind != "ctc":  # Otherwise its biases, and not the audio, would choose the tokens.
        model.joint.enc.weight.data *= 10
        model.joint.joint_net[-1].bias.data[TOKENS] += 1
    if kind == "hybrid":
        model.ctc_decoder.decoder_layers[0].weight.data.neg_()  # so that it writes something
    model.save_to(str(folder / "model.nemo"))
    return folder / "model.nemo"
