"""ONNX models whose right answers are known: each hears a tone as a token.

They have the inputs, outputs and metadata of real exports, so the real libraries run them.
"""

import base64
import json

import numpy as np
import onnx
from onnx import numpy_helper

RATE = 16_000
PITCHES = {"ONE": 300, "TWO": 1100, "THR": 2600, "EE": 5500}
#: TOO sounds like TWO, and is a little less likely.
TOKENS = ["<blk>", "▁ONE", "▁TWO", "▁THR", "EE", "▁TOO"]
TONE_S = 0.2
STEP_MS = 320

# A token's score is the loudest mel bin in its quarter of the spectrum.
HEARING = {
    "quarters": np.array([0, 0, 4, 20]),
    "last": np.array([3]),
    "bands": np.eye(4, 6, 1, np.float32) + np.eye(6, dtype=np.float32)[5] * [[0], [1], [0], [0]],
    "bias": np.array([2, 0, 0, 0, 0, -0.5]),
    **{name: np.array([n]) for name, n in {"zero": 0, "one": 1, "three": 3, "four": 4}.items()},
}
HEAR = """
    kept = Slice(x, zero, stop, one, four)
    split = Reshape(kept, quarters)
    loudest = ReduceMax<keepdims=0>(split, last)
    scores = MatMul(loudest, bands)
    encoder_out = Add(scores, bias)
"""
COUNT = "more = Add(x_lens, three) encoder_out_lens = Div(more, four)"


def speech(seconds, **starts):
    """Silence with tones in it, such as `speech(2, ONE=0.5)`."""
    clip = np.zeros(round(seconds * RATE), np.float32)
    time = np.arange(round(TONE_S * RATE)) / RATE
    ramp = np.minimum(np.minimum(time, TONE_S - time) / 0.01, 1)
    for token, start in starts.items():
        at = round(start * RATE)
        clip[at : at + len(time)] = 0.3 * ramp * np.sin(2 * np.pi * PITCHES[token] * time)
    return clip


def save(path, graph, constants=(), **metadata):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> g {graph}')
    used = {name for node in model.graph.node for name in node.input}
    for name, value in dict(constants).items():
        if name in used:
            value = value.astype(np.float32) if value.dtype.kind == "f" else value
            model.graph.initializer.append(numpy_helper.from_array(value, name))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def write_tokens(path, tokens):
    path.write_text("".join(f"{token} {i}\n" for i, token in enumerate(tokens)), "utf-8")


def transducer(folder, streaming=False):
    if streaming:
        save(
            folder / "encoder.onnx",
            f"""(float[N,39,80] x, float[1,N,1] h, float[1,N,1] c)
            => (float[N,8,6] encoder_out, float[1,N,1] h2, float[1,N,1] c2)
            {{ {HEAR} h2 = Identity(h) c2 = Identity(c) }}""",
            HEARING | {"stop": np.array([32])},
            **dict.fromkeys(["num_encoder_layers", "rnn_hidden_size", "d_model"], 1),
            model_type="lstm",
            T=39,
            decode_chunk_len=STEP_MS // 10,
        )
    else:
        save(
            folder / "encoder.onnx",
            f"""(float[N,T,80] x, int64[N] x_lens)
            => (float[N,U,6] encoder_out, int64[N] encoder_out_lens) {{ {HEAR} {COUNT} }}""",
            HEARING | {"stop": np.array([2**31])},
        )
    # A sound is not written twice running.
    repeats = -100 * np.diag([0.0, 1, 1, 1, 1, 1])
    repeats[2, 5] = repeats[5, 2] = -100
    save(
        folder / "decoder.onnx",
        """(int64[N,2] y) => (float[N,6] decoder_out)
        { token = Gather<axis=1>(y, second) decoder_out = Gather(repeats, token) }""",
        {"second": np.array(1), "repeats": repeats},
        vocab_size=6,
        context_size=2,
    )
    save(
        folder / "joiner.onnx",
        """(float[N,6] encoder_out, float[N,6] decoder_out) => (float[N,6] logit)
        { logit = Add(encoder_out, decoder_out) }""",
    )
    letters = list("▁EHNORTW")
    write_tokens(folder / "tokens.txt", TOKENS + letters)
    pieces = [f"{token}\t-1\n" for token in TOKENS[1:]] + [f"{letter}\t-9\n" for letter in letters]
    (folder / "bpe.vocab").write_text("".join(pieces), "utf-8")
    return folder


def nemo_ctc(folder):
    save(
        folder / "model.int8.onnx",
        f"""(float[N,80,T] audio_signal, int64[N] length) => (float[N,U,6] encoder_out)
        {{ x = Transpose<perm=[0,2,1]>(audio_signal) {HEAR} }}""",
        HEARING | {"stop": np.array([2**31]), "bias": np.array([-3, 0, 0, 0, 0, -0.5])},
        model_type="EncDecCTCModelBPE",
        vocab_size=6,
        subsampling_factor=4,
        normalize_type="",
    )
    write_tokens(folder / "tokens.txt", TOKENS)
    return folder


#: A Whisper that says one word for each window, in the language of its prompt.
SPECIAL = ["endoftext", "startoftranscript", "en", "no", "transcribe", "translate", "notimestamps"]
WORDS = [" yes", " ja"]
ID = {name: i for i, name in enumerate(WORDS + SPECIAL)}
REPLIES = np.zeros((len(ID), len(ID)))
REPLIES[ID["en"], 0] = REPLIES[ID["no"], 1] = 1
REPLIES[:2, ID["endoftext"]] = 5
REPLY = "each = Gather(replies, input_ids) logits = CumSum(each, axis)"
REPLYING = {"replies": REPLIES, "axis": np.array(1)}


def optimum_whisper(folder):
    save(
        folder / "onnx/encoder_model.onnx",
        """(float[N,80,T] input_features) => (float[N,80,T] last_hidden_state)
        { last_hidden_state = Identity(input_features) }""",
    )
    save(
        folder / "onnx/decoder_model_merged.onnx",
        f"""(int64[N,L] input_ids, float[N,80,T] encoder_hidden_states) => (float[N,L,9] logits)
        {{ {REPLY} }}""",
        REPLYING,
    )
    files = {
        "config": {"model_type": "whisper"},
        "vocab": {word.replace(" ", "Ġ"): ID[word] for word in WORDS},
        "added_tokens": {f"<|{name}|>": ID[name] for name in SPECIAL},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def sherpa_whisper(folder):
    sot, eot = ID["startoftranscript"], ID["endoftext"]
    save(
        folder / "tiny.v9-encoder.onnx",
        """(float[N,80,T] mel) => (float[N,80,T] k, float[N,80,T] v)
        { k = Identity(mel) v = Identity(mel) }""",
        n_mels=80,
        n_text_layer=1,
        n_text_ctx=448,
        n_text_state=1,
        n_vocab=9,
        sot=sot,
        eot=eot,
        blank_id=0,
        no_speech=eot,
        is_multilingual=1,
        **{name: ID[name] for name in ("translate", "transcribe")},
        model_type="whisper-tiny",
        no_timestamps=ID["notimestamps"],
        sot_sequence=f"{sot},{ID['en']},{ID['transcribe']}",
        all_language_tokens=f"{ID['en']},{ID['no']}",
        all_language_codes="en,no",
    )
    save(
        folder / "tiny.v9-decoder.onnx",
        f"""(int64[N,L] input_ids, float[1,N,448,1] a, float[1,N,448,1] b, float[N,80,T] k,
        float[N,80,T] v, int64[1] offset)
        => (float[N,L,9] logits, float[1,N,448,1] a2, float[1,N,448,1] b2)
        {{ {REPLY} a2 = Identity(a) b2 = Identity(b) }}""",
        REPLYING,
    )
    encoded = [base64.b64encode(word.encode()).decode() for word in WORDS]
    write_tokens(folder / "tiny.v9-tokens.txt", encoded)
    return folder
