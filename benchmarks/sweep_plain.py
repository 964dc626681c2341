"""The full sweep as a plain script: one model and one measurement after another, in one process.

Usage: python benchmarks/sweep_plain.py MANIFEST OUT.json [MODEL...] [MEASUREMENT...]

Each measurement warms up, repeats a fixed number of times, and paces every stream. The settings
are asrbench's defaults. Of asrbench it uses only the elastic model. Imports and loading are
charged to a model's first measurement, as they are for asrbench.
"""

import json
import sys
import time
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path
from statistics import median

import jiwer
import psutil
import soundfile
import torch
from whisper_normalizer.english import EnglishTextNormalizer

from asrbench.elastic import checkpoint, recognizer

WARMUP = REPEATS = 3
RATE, BATCH_CLIP_S = 16_000, 10
EDGES, BATCHES, CHUNKS_MS, BEAMS = (3, 10, 30), (1, 2, 4, 8, 16), (200, 500, 1000), (1, 2, 5)
normalize = EnglishTextNormalizer()


class Elastic:
    def __init__(self) -> None:
        folder = Path(checkpoint.__file__).with_name("checkpoints")
        self.model = checkpoint.load(folder / "elastic.safetensors")[0]

    def transcribe(self, audio: list, beam: int = 1) -> list[str]:
        found = recognizer.transcribe(self.model, audio, self.model.config.offline_chunk_ms, beam)
        return [transcript.text for transcript in found]

    def listener(self, audio, chunk_ms: int):
        stream = recognizer.Stream(self.model, chunk_ms)
        return lambda start, end: stream.feed(audio[start:end])


class Whisper:
    def __init__(self) -> None:
        import transformers

        transformers.logging.set_verbosity_error()
        name = "openai/whisper-tiny"
        self.processor = transformers.AutoProcessor.from_pretrained(name)
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(name).eval()

    def transcribe(self, audio: list, beam: int = 1) -> list[str]:
        long = max(map(len, audio)) > 30 * RATE
        whole = {"truncation": False, "padding": "longest"} if long else {}
        inputs = self.processor(
            audio, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True, **whole
        )
        tokens = self.model.generate(
            **inputs, language="en", task="transcribe", num_beams=beam, return_timestamps=long
        )
        return [t.strip() for t in self.processor.batch_decode(tokens, skip_special_tokens=True)]

    def listener(self, audio, chunk_ms: int):
        return lambda start, end: self.transcribe([audio[:end]])[0]


def read(clip: dict):
    return soundfile.read(clip["audio_filepath"], dtype="float32")[0]


def timed(model, clips: list[dict], beam: int = 1) -> tuple[float, list[str]]:
    start = time.perf_counter()
    texts = model.transcribe([read(clip) for clip in clips], beam)
    return time.perf_counter() - start, texts


def one_by_one(model, clips: list[dict], beam: int, repeats: int) -> tuple[list, float]:
    for _ in range(WARMUP):
        timed(model, clips[:1], beam)
    calls = [(clip, *timed(model, [clip], beam)) for _ in range(repeats) for clip in clips]
    heard = [normalize(texts[0]) for _, _, texts in calls[: len(clips)]]
    wer = 100 * jiwer.wer([normalize(clip["text"]) for clip in clips], heard)
    return [(clip["duration"], seconds / clip["duration"]) for clip, seconds, _ in calls], wer


def bands(model, clips: list[dict]) -> dict:
    factors, wer = one_by_one(model, clips, 1, REPEATS)
    by_band = defaultdict(list)
    for duration, factor in factors:
        by_band[(0, *EDGES)[bisect_left(EDGES, duration)]].append(factor)
    return {"wer": wer, "rtf": {low: median(own) for low, own in by_band.items()}}


def buckets(clips: list[dict]) -> dict[int, list[list[dict]]]:
    sizes = [size for size in BATCHES if size <= len(clips)]
    nearest = sorted(clips, key=lambda clip: abs(clip["duration"] - BATCH_CLIP_S))[: sizes[-1]]
    nearest.sort(key=lambda clip: clip["duration"])
    return {n: [nearest[at : at + n] for at in range(0, len(nearest), n)] for n in sizes}


def batch(model, clips: list[dict]) -> dict:
    curve = {}
    for size, batches in buckets(clips).items():
        for _ in range(WARMUP):
            timed(model, batches[0])
        audio_s = sum(clip["duration"] for own in batches for clip in own)
        passes = [sum(timed(model, own)[0] for own in batches) for _ in range(REPEATS)]
        curve[size] = audio_s / median(passes)
    return curve


def memory(model, clips: list[dict]) -> dict:
    peaks = {}
    for size, batches in buckets(clips).items():
        Path("/proc/self/clear_refs").write_text("5")  # the host's `reset_peak_memory_stats`
        timed(model, batches[-1])
        status = Path("/proc/self/status").read_text()
        peaks[size] = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    return peaks


def play(model, clip: dict, chunk_ms: int) -> list[float]:
    """Milliseconds from a chunk's end to its text, for each chunk that brings a new token."""
    audio, step = read(clip), chunk_ms * RATE // 1000
    hear, shown, delays = model.listener(audio, chunk_ms), "", []
    zero = time.perf_counter()
    for start in range(0, len(audio), step):
        end = min(start + step, len(audio))
        due = zero + end / RATE
        time.sleep(max(due - time.perf_counter(), 0))
        text = hear(start, end)
        if not shown.startswith(text):
            delays.append(1000 * (time.perf_counter() - due))
        shown = text
    return delays


def streaming(model, clips: list[dict]) -> dict:
    delays = {}
    for chunk_ms in CHUNKS_MS:
        hear, step = model.listener(read(clips[0]), chunk_ms), chunk_ms * RATE // 1000
        for n in range(WARMUP):
            hear(n * step, (n + 1) * step)
        delays[chunk_ms] = {clip["id"]: play(model, clip, chunk_ms) for clip in clips}
    return delays


def beams(model, clips: list[dict]) -> dict:
    table = {}
    for beam in BEAMS:
        factors, wer = one_by_one(model, clips, beam, 1)
        table[beam] = {"rtf": median(factor for _, factor in factors), "wer": wer}
    return table


def main(manifest: str, out: str, *only: str) -> None:
    clips = [json.loads(line) for line in Path(manifest).read_text().splitlines()]
    results: dict = {"seconds": defaultdict(float)}
    models = {"elastic": Elastic, "whisper-tiny": Whisper}
    steps = [bands, batch, memory, streaming, beams]
    start = psutil.Process().create_time()
    for name in [name for name in models if name in only] or models:
        model, results[name] = models[name](), {}
        for measurement in [step for step in steps if step.__name__ in only] or steps:
            with torch.inference_mode():
                results[name][measurement.__name__] = measurement(model, clips)
            results["seconds"][measurement.__name__] += time.time() - start
            start = time.time()
            Path(out).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
