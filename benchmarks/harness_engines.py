"""Is each local adapter within 3% of its library's time, with the same transcripts?

Run on a quiet machine: python benchmarks/harness_engines.py [NAME...] [--data PATH] [--clips N]

Both ways share one loaded model, and take each clip in turn, in alternating order. The classes
here are the adapters that benchmarks/harness.py measures.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from asrbench import Adapter, Decoding
from asrbench.adapters.discovery import find, require
from asrbench.data.audio import decode, resample
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.errors import MissingExtra

TOLERANCE = 0.03


def spend(ms: float) -> None:
    """Spin, since a sleep overshoots."""
    end = time.perf_counter() + ms / 1000
    while time.perf_counter() < end:
        pass


class Known(Adapter):
    stages = ("features", "forward", "search")
    cold = True

    def transcribe(self, audio, decoding):
        spend(500 * self.cold)
        self.cold = False
        for stage, ms in zip(self.stages, (20, 50, 30), strict=True):
            with self.stage(stage):
                spend(ms)
        return [""]

    def stream(self, chunks, emit, decoding):
        text = ""
        for _ in chunks:
            spend(40)
            emit(text := text + " word")
        return text


class Empty(Adapter):
    def transcribe(self, audio, decoding):
        return [""]


class Marks(Adapter):
    stages = ("features", "forward", "search", "postprocess")

    def transcribe(self, audio, decoding):
        for stage in self.stages:
            with self.stage(stage):
                pass
        return [""]


class Torch(Adapter):
    """About 10 ms of small layers, whose threads meet often."""

    def load(self):
        import torch

        layer = torch.nn.TransformerEncoderLayer(192, 4, 768, batch_first=True)
        self.model = torch.nn.TransformerEncoder(layer, 8).eval().requires_grad_(False)
        self.frames = torch.randn(1, 120, 192)

    def transcribe(self, audio, decoding):
        self.model(self.frames)
        return [""]


class Onnx(Adapter):
    """ONNX Runtime with its defaults, under which idle threads spin."""

    def load(self):
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper

        weights = numpy_helper.from_array(np.eye(512, dtype=np.float32), "w")
        nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(8)]
        x, y = (
            helper.make_tensor_value_info(n, TensorProto.FLOAT, [256, 512]) for n in ("x0", "x8")
        )
        graph = helper.make_graph(nodes, "chain", [x], [y], [weights])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        self.session = onnxruntime.InferenceSession(model.SerializeToString())

    def transcribe(self, audio, decoding):
        self.session.run(None, {"x0": np.ones((256, 512), np.float32)})
        return [""]


def whisper(adapter, audio):
    long = len(audio) > 30 * 16_000
    whole = {"truncation": False, "padding": "longest"} if long else {}
    inputs = adapter.processor(audio, sampling_rate=16_000, return_tensors="pt", **whole)
    ids = adapter.model.generate(**inputs, language="en", task="transcribe", return_timestamps=long)
    return adapter.processor.batch_decode(ids, skip_special_tokens=True)[0]


def wav2vec2(adapter, audio):
    import torch

    inputs = adapter.processor.feature_extractor(audio, sampling_rate=16_000, return_tensors="pt")
    with torch.inference_mode():
        ids = adapter.model(**inputs).logits.argmax(-1)
    return adapter.processor.tokenizer.batch_decode(ids)[0]


def parakeet_ctc(adapter, audio):
    inputs = adapter.processor.feature_extractor(audio, sampling_rate=16_000, return_tensors="pt")
    ids = adapter.model.generate(**inputs)
    return adapter.processor.tokenizer.batch_decode(ids, skip_special_tokens=True)[0]


def parakeet_tdt(adapter, audio):
    found = adapter.model.generate(**adapter.processor(audio, sampling_rate=16_000))
    return adapter.processor.batch_decode(found.sequences, skip_special_tokens=True)[0]


#: For each name: the adapter, its options, and a plain call of its library on the loaded model.
DIRECT = {
    "whisper": ("whisper", {}, whisper),
    "wav2vec2": ("ctc", {}, wav2vec2),
    "parakeet-ctc": ("transformers", {"model": "nvidia/parakeet-ctc-0.6b"}, parakeet_ctc),
    "parakeet-tdt": ("transformers", {"model": "nvidia/parakeet-tdt-0.6b-v3"}, parakeet_tdt),
}


def compare(adapter, direct, clips, repeats):
    """The ratio of each pair of times, and the pairs of transcripts that differ."""

    def ours(audio):
        (found,) = adapter.transcribe([audio], Decoding())
        return getattr(found, "text", found)

    ways = [ours, lambda audio: direct(adapter, audio)]
    adapter.prepare(Decoding())
    for way in ways:
        way(clips[0])
    ratios, unlike = [], set()
    for repeat in range(repeats):
        for turn, audio in enumerate(clips, repeat):
            seconds, texts = [0.0, 0.0], ["", ""]
            for side in turn % 2, 1 - turn % 2:
                start = time.perf_counter()
                text = ways[side](audio)
                seconds[side], texts[side] = time.perf_counter() - start, " ".join(text.split())
            ratios.append(seconds[0] / seconds[1])
            unlike |= {tuple(texts)} if texts[0] != texts[1] else set()
    return ratios, unlike


def main(arguments=None) -> bool:
    import direct_engines
    from measured import show

    known = DIRECT | direct_engines.DIRECT
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--data", default="asrbench:demo", help="a dataset of English speech")
    parser.add_argument("--clips", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--threads", type=int)
    asked = parser.parse_args(arguments)
    if unknown := set(asked.names) - set(known):
        parser.error(f"no {', '.join(unknown)} among {', '.join(known)}")
    spec = DatasetSpec(name="data", path=asked.data, limit=asked.clips)
    sounds = [decode(clip.source) for clip in load_dataset(spec, Path.cwd()).clips]
    met = []
    for name in asked.names or known:
        entry, options, direct = known[name]
        kind = find(entry, Path.cwd())
        try:
            require(kind)
        except MissingExtra as error:
            print(f"not measured: {name}: {error}")
            met.append(name not in asked.names)
            continue
        adapter = kind(options() if callable(options) else options, "cpu", asked.threads)
        adapter.load()
        clips = [resample(samples, rate, adapter.sample_rate) for samples, rate in sounds]
        ratios, unlike = compare(adapter, direct, clips, asked.repeats)
        adapter.close()
        del adapter
        figure = f"{median(ratios) - 1:+.1%} (median of {len(ratios)} pairs), "
        figure += f"{len(unlike)} of {len(clips)} transcripts differ"
        close = median(ratios) < 1 + TOLERANCE and not unlike
        met.append(show(f"{name} against its library", figure, close))
        for ours, theirs in unlike:
            print(f"  adapter: {ours}\n  library: {theirs}")
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
