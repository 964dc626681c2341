"""Tiny random SpeechBrain models, laid out as those on the Hub are."""

import torch
from hyperpyyaml import load_hyperpyyaml

from tests.engines.driving import CLIPS, TOKENS, write_tokenizer

SHARED = f"""
tokens: {TOKENS}
tokenizer: !new:sentencepiece.SentencePieceProcessor
compute_features: !new:speechbrain.lobes.features.Fbank {{n_mels: 16, n_fft: 512, win_length: 32}}
normalize: !new:speechbrain.nnet.normalization.LayerNorm {{input_size: 16}}
CNN: !new:speechbrain.lobes.models.convolution.ConvolutionFrontEnd
  input_shape: [1, 10, 16]
  num_blocks: 2
  num_layers_per_block: 1
  out_channels: [4, 4]
  kernel_sizes: [3, 3]
  strides: [2, 2]
  residuals: [false, false]
Transformer: !new:speechbrain.lobes.models.transformer.TransformerASR.TransformerASR
  input_size: 16
  tgt_vocab: !ref <tokens>
  d_model: 16
  nhead: 2
  num_encoder_layers: !ref <layers>
  num_decoder_layers: 1
  d_ffn: !ref <feed_forward>
  kernel_size: 5
  encoder_module: conformer
  attention_type: RelPosMHAXL
  normalize_before: true
  causal: false
enc: !new:speechbrain.lobes.models.transformer.TransformerASR.EncoderWrapper [!ref <Transformer>]
proj_enc: !new:speechbrain.nnet.linear.Linear {{input_size: 16, n_neurons: 16}}
out: !new:speechbrain.nnet.linear.Linear {{input_size: 16, n_neurons: !ref <tokens> }}
emb: !new:speechbrain.nnet.embedding.Embedding {{num_embeddings: !ref <tokens>, embedding_dim: 16}}
dec: !new:speechbrain.nnet.RNN.GRU {{input_size: 16, hidden_size: 16}}
front: !new:speechbrain.nnet.containers.LengthsCapableSequential
  [!ref <compute_features>, !ref <normalize>, !ref <CNN>]
searcher: !new:speechbrain.decoders.transducer.TransducerBeamSearcher
  decode_network_lst: [!ref <emb>, !ref <dec>]
  tjoint: !new:speechbrain.nnet.transducer.transducer_joint.Transducer_joint {{joint: sum}}
  classifier_network: [!ref <out>]
  blank_id: 0
  beam_size: 1
  nbest: 1
model: !new:torch.nn.ModuleList
  - [!ref <front>, !ref <enc>, !ref <proj_enc>, !ref <out>, !ref <emb>, !ref <dec>]
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
  loadables: {{model: !ref <model>, tokenizer: !ref <tokenizer> }}
"""
ENCODER = """
encoder: !new:speechbrain.nnet.containers.LengthsCapableSequential
  [!ref <front>, !ref <enc>, !ref <{}>]
"""
KINDS = {
    "ctc": ENCODER.format("out")
    + """
decoding_function: !name:speechbrain.decoders.ctc_greedy_decode {blank_id: 0}
modules: {encoder: !ref <encoder> }
""",
    "attention": ENCODER.format("proj_enc")
    + """
decoder: !new:speechbrain.decoders.S2STransformerBeamSearcher
  modules: [!ref <Transformer>, !ref <out>]
  bos_index: 1
  eos_index: 2
  min_decode_ratio: 0.3
  max_decode_ratio: 0.5
  beam_size: 3
modules: {encoder: !ref <encoder>, decoder: !ref <decoder>, model: !ref <model> }
""",
    "transducer": ENCODER.format("proj_enc")
    + """
transducer_beam_search: true
modules: {encoder: !ref <encoder>, decoder: !ref <searcher>, model: !ref <model> }
""",
    "streaming": """
fea_streaming_extractor: !new:speechbrain.lobes.features.StreamingFeatureWrapper
  module: !ref <front>
  properties: !apply:speechbrain.utils.filter_analysis.stack_filter_properties
    - [!ref <compute_features>, !ref <CNN>]
make_decoder_streaming_context:
  !name:speechbrain.decoders.transducer.TransducerGreedySearcherStreamingContext
decoding_function:
  !name:speechbrain.decoders.transducer.TransducerBeamSearcher.transducer_greedy_decode_streaming
  - !ref <searcher>
make_tokenizer_streaming_context:
  !name:speechbrain.tokenizers.SentencePiece.SentencePieceDecoderStreamingContext
tokenizer_decode_streaming:
  !name:speechbrain.tokenizers.SentencePiece.spm_decode_preserve_leading_space
modules: {enc: !ref <enc>, proj_enc: !ref <proj_enc>, model: !ref <model> }
""",
}


def write(folder, kind, layers=1, feed_forward=16):
    folder.mkdir(parents=True)
    shared = f"layers: {layers}\nfeed_forward: {feed_forward}{SHARED}"
    (folder / "hyperparams.yaml").write_text(shared + KINDS[kind])
    torch.manual_seed(0)
    parts = load_hyperpyyaml(shared)
    # Centre the encoder's output, so that the audio and not a bias chooses the tokens.
    parts["model"].eval()
    heard = parts["enc"](parts["front"](torch.tensor(CLIPS[0])[None]))[0].detach()
    project = parts["proj_enc"].w
    project.weight.data /= heard.std(0).mean()
    project.bias.data = -project.weight.data @ heard.mean(0)
    out = parts["out"].w
    out.weight.data *= 5
    if kind in ("transducer", "streaming"):
        # A beam search ends only if the blank is in the beam, so only one token may lead it.
        out.weight.data[0], out.weight.data[4] = 0, -out.weight.data[3]
        out.bias.data[:] = -30
        out.bias.data[0], out.bias.data[3:5] = 0.3, 0
    torch.save(parts["model"].state_dict(), folder / "model.ckpt")
    write_tokenizer(folder / "tokenizer.ckpt")
    return folder
