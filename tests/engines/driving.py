"""Load an adapter and give it clips, without a worker."""

from pathlib import Path

import soundfile

import asrbench
from asrbench.adapters.base import Decoding

DEMO = Path(asrbench.__file__).parent / "demo/audio"
#: Two clips of synthetic speech, and two short pieces of them for random models.
FIRST, SECOND = (soundfile.read(DEMO / f"demo-000{n}.flac", dtype="float32")[0] for n in (2, 8))
CLIPS = [FIRST[2400:12_000], SECOND[2400:15_000]]
TOKENS = 20


def write_tokenizer(path):
    import sentencepiece

    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["the rain in spain stays on the plain"] * 9),
            model_writer=file,
            model_type="bpe",
            vocab_size=TOKENS,
            minloglevel=2,
        )


def load(kind, model, **options):
    engine = kind({"model": str(model), **options}, threads=1)
    engine.load()
    return engine


def texts(engine, clips, **decoding):
    results = engine.transcribe(clips, Decoding(**decoding))
    return [getattr(result, "text", result) for result in results]


def stream(engine, clip, chunk_ms, **decoding):
    """The final text, and for each emission the milliseconds fed, the text and whether it ends."""
    size, fed, shown = engine.sample_rate * chunk_ms // 1000, [0], []

    def chunks():
        for start in range(0, len(clip), size):
            fed[0] = min(start + size, len(clip)) * 1000 // engine.sample_rate
            yield clip[start : start + size]

    def emit(text, heard_s=None, final=False):
        shown.append((fed[0], text, final))

    return engine.stream(chunks(), emit, Decoding(chunk_ms=chunk_ms, **decoding)), shown
