"""Tiny models with random weights, saved as the real ones of each family are."""

import base64
import json
from string import ascii_lowercase

import torch
import transformers as hf
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

PIECES = ["▁", *ascii_lowercase, *(f"▁{letter}" for letter in ascii_lowercase)]
SMALL = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
CONFORMER = SMALL | {"subsampling_conv_channels": 4, "num_mel_bins": 80}
LLM = SMALL | {"num_key_value_heads": 2, "head_dim": 8, "vocab_size": 64}
ENDS = {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}


def tokenizer(*special, kind=hf.TokenizersBackend, **more):
    names = ["<pad>", "<unk>", "<s>", "</s>", *PIECES, *special]
    core = Tokenizer(models.Unigram([(name, -1.0) for name in names], unk_id=1))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    core.add_special_tokens(list(special))
    named = {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}
    return kind(tokenizer_object=core, **named, **more)


def lively(kind, config, seed=0):
    """Weights large enough for the text to depend on the audio and on the prompt."""
    torch.manual_seed(seed)
    model = kind(config).eval().requires_grad_(False)
    for weight in model.parameters():
        if weight.ndim > 1:
            weight.normal_(0, 1.5 / weight[0].numel() ** 0.5)
    return model


def transducer(kind, config, processor, extractor, encoder=(), **more):
    words = tokenizer("<blank>", kind=hf.ParakeetTokenizer)
    blank = len(words) - 1
    sizes = {"vocab_size": len(words), "decoder_hidden_size": 16, "num_decoder_layers": 1}
    ids = {"blank_token_id": blank, "pad_token_id": 0, "max_symbols_per_step": 3}
    model = lively(kind, config(encoder_config=CONFORMER | dict(encoder), **sizes, **ids, **more))
    model.joint.head.bias[:4] = -100
    model.joint.head.bias[blank] = 2
    model.generation_config.decoder_start_token_id = blank
    if hasattr(model.config, "durations"):
        model.joint.head.bias[len(words)] = -1
        model.generation_config.suppress_tokens = list(range(len(words), len(words) + 5))
    return model, processor(extractor(), words)


def parakeet_tdt():
    parts = hf.ParakeetProcessor, hf.ParakeetFeatureExtractor
    return transducer(hf.ParakeetForTDT, hf.ParakeetTDTConfig, *parts)


def parakeet_rnnt():
    parts = hf.ParakeetProcessor, hf.ParakeetFeatureExtractor
    return transducer(hf.ParakeetForRNNT, hf.ParakeetRNNTConfig, *parts)


def nemotron():
    parts = hf.NemotronAsrStreamingProcessor, hf.NemotronAsrStreamingFeatureExtractor
    return transducer(hf.NemotronAsrStreamingForRNNT, hf.NemotronAsrStreamingConfig, *parts)


def nemotron_multilingual():
    parts = hf.Nemotron3_5AsrProcessor, hf.NemotronAsrStreamingFeatureExtractor
    model, processor = transducer(
        hf.Nemotron3_5AsrForRNNT, hf.Nemotron3_5AsrConfig, *parts, prompt_intermediate_size=16
    )
    next(model.prompt_projector.parameters()).normal_(0, 0.4)
    return model, processor


def parakeet_ctc():
    words = tokenizer(kind=hf.ParakeetTokenizer)
    config = hf.ParakeetCTCConfig(encoder_config=CONFORMER, vocab_size=len(words), pad_token_id=0)
    model = lively(hf.ParakeetForCTC, config)
    model.ctc_head.bias[0] = 2
    return model, hf.ParakeetProcessor(hf.ParakeetFeatureExtractor(), words)


def mms(folder):
    """Each language has its own vocabulary, output layer and adapter layers."""
    alphabets = {"eng": "abcdefgh", "rus": "абвгдежзик"}
    vocabulary = {
        code: {sign: n for n, sign in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *letters])}
        for code, letters in alphabets.items()
    }
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    for code in "rus", "eng":
        config = hf.Wav2Vec2Config(
            **SMALL,
            vocab_size=len(vocabulary[code]),
            conv_dim=[8] * 7,
            num_conv_pos_embedding_groups=2,
            feat_extract_norm="layer",
            do_stable_layer_norm=True,
            adapter_attn_dim=4,
        )
        model = lively(hf.Wav2Vec2ForCTC, config)
        model.lm_head.bias[1:4] = -100
        save_file(dict(model._get_adapters()), folder / f"adapter.{code}.safetensors")
    words = hf.Wav2Vec2CTCTokenizer(folder / "vocab.json", target_lang="eng")
    return model, hf.Wav2Vec2Processor(
        hf.Wav2Vec2FeatureExtractor(return_attention_mask=True), words
    )


def moonshine():
    words = tokenizer()
    sizes = {
        f"{side}_num_{part}": count
        for side in ("encoder", "decoder")
        for part, count in (("hidden_layers", 1), ("attention_heads", 2))
    }
    config = hf.MoonshineConfig(
        vocab_size=len(words),
        hidden_size=32,
        intermediate_size=32,
        decoder_start_token_id=2,
        tie_word_embeddings=False,
        **sizes,
        **ENDS,
    )
    extractor = hf.Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)
    model = lively(hf.MoonshineForConditionalGeneration, config)
    return model, hf.Wav2Vec2Processor(extractor, words)


def moonshine_streaming():
    words = tokenizer()
    config = hf.MoonshineStreamingConfig(
        encoder_config=SMALL | {"num_key_value_heads": 2, "sliding_windows": [[16, 4]]},
        vocab_size=len(words),
        decoder_start_token_id=2,
        **SMALL | ENDS | {"hidden_size": 32, "num_key_value_heads": 2},
    )
    extractor = hf.Wav2Vec2FeatureExtractor(do_normalize=False, return_attention_mask=True)
    model = lively(hf.MoonshineStreamingForConditionalGeneration, config, seed=1)
    return model, hf.MoonshineStreamingProcessor(extractor, words)


def wav2vec2_bert(folder):
    signs = ["<pad>", "<s>", "</s>", "<unk>", "|", *"abc"]
    (folder / "vocab.json").write_text(json.dumps({sign: n for n, sign in enumerate(signs)}))
    model = lively(
        hf.Wav2Vec2BertForCTC, hf.Wav2Vec2BertConfig(**SMALL, vocab_size=8, add_adapter=True)
    )
    model.lm_head.bias[1:4] = -100
    words = hf.Wav2Vec2CTCTokenizer(folder / "vocab.json")
    return model, hf.Wav2Vec2BertProcessor(hf.SeamlessM4TFeatureExtractor(), words)


def canary():
    words = tokenizer("<|en|>", "<|de|>")
    size = {"vocab_size": len(words)}
    config = hf.CanaryConfig(
        encoder_config=CONFORMER,
        decoder_config=LLM | ENDS | size,
        decoder_start_token_id=2,
        tie_word_embeddings=False,
        **size,
        **ENDS,
    )
    asked = "messages[0].content[1]"
    template = f"<s><|{{{{ {asked}.source_language }}}}|><|{{{{ {asked}.target_language }}}}|>"
    processor = hf.CanaryProcessor(hf.ParakeetFeatureExtractor(), words, template)
    return lively(hf.CanaryForConditionalGeneration, config, seed=1), processor


def cohere():
    words = tokenizer("<|en|>", "<|de|>")
    config = hf.CohereAsrConfig(
        encoder_config=CONFORMER, vocab_size=len(words), decoder_start_token_id=4, **SMALL, **ENDS
    )
    processor = hf.CohereAsrProcessor(hf.CohereAsrFeatureExtractor(feature_size=80), words)
    return lively(hf.CohereAsrForConditionalGeneration, config), processor


def qwen3():
    marks = {"audio_token": "<a>", "audio_bos_token": "<b>", "audio_eos_token": "<e>"}
    words = tokenizer(*marks.values(), extra_special_tokens=marks)
    encoder = {"encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 32}
    config = hf.Qwen3ASRConfig(
        audio_config=encoder | {"d_model": 16, "output_dim": 16, "downsample_hidden_size": 4},
        text_config=LLM | {"vocab_size": len(words)},
        audio_token_id=words.audio_token_id,
        pad_token_id=0,
        eos_token_id=3,
        tie_word_embeddings=False,
    )
    template = (
        "{% for m in messages %}{% for c in m.content %}"
        "{{ c.text if c.type == 'text' else '<b><a><e>' }}{% endfor %}{% endfor %}"
    )
    processor = hf.Qwen3ASRProcessor(hf.Qwen3ASRFeatureExtractor(), words, template)
    return lively(hf.Qwen3ASRForConditionalGeneration, config), processor


def granite():
    words = tokenizer("<|audio|>", chat_template="<s>{{ messages[0].content }}")
    config = hf.GraniteSpeechConfig(
        text_config=LLM | ENDS | {"model_type": "granite", "vocab_size": len(words)},
        encoder_config={"num_layers": 1, "hidden_dim": 16, "num_heads": 2},
        projector_config=SMALL
        | {"model_type": "blip_2_qformer", "encoder_hidden_size": 16, "vocab_size": 8},
        audio_token_index=len(words) - 1,
        has_lora_adapter=False,
        tie_word_embeddings=False,
    )
    processor = hf.GraniteSpeechProcessor(hf.GraniteSpeechFeatureExtractor(), words)
    return lively(hf.GraniteSpeechForConditionalGeneration, config), processor


def voxtral(folder):
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    special = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    special += [f"<{n}>" for n in range(len(special), 40)]
    special[24:26], special[34] = ["[AUDIO]", "[BEGIN_AUDIO]"], "[TRANSCRIBE]"
    spectrogram = {"num_mel_bins": 128, "hop_length": 160, "window_size": 400}
    tekken = {
        "config": {
            "pattern": ".",
            "default_vocab_size": 296,
            "default_num_special_tokens": 40,
            "version": "v7",
        },
        "vocab": [
            {"rank": n, "token_bytes": base64.b64encode(bytes([n])).decode(), "token_str": None}
            for n in range(256)
        ],
        "special_tokens": [
            {"rank": n, "token_str": name, "is_control": True} for n, name in enumerate(special)
        ],
        "audio": {
            "sampling_rate": 16_000,
            "frame_rate": 12.5,
            "audio_encoding_config": spectrogram,
            "chunk_length_s": 30.0,
        },
    }
    (folder / "tekken.json").write_text(json.dumps(tekken))
    config = hf.VoxtralConfig(
        audio_config=SMALL | {"intermediate_size": 64},
        text_config=LLM | {"vocab_size": 296},
        audio_token_id=24,
    )
    model = lively(hf.VoxtralForConditionalGeneration, config)
    model.generation_config.pad_token_id = 11
    return model, hf.WhisperFeatureExtractor(128)


def save(name, folder):
    build = globals()[name]
    for part in build(folder) if build in (mms, voxtral, wav2vec2_bert) else build():
        part.save_pretrained(folder)
