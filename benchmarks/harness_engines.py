"""The adapters that benchmarks/harness.py measures."""

import time

import numpy as np

from asrbench import Adapter
from asrbench.adapters.ctc import Ctc
from asrbench.adapters.pocketsphinx import PocketSphinx
from asrbench.adapters.whisper import Whisper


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


# Each of these takes the adapter's way at beam 1, and calls the library itself at "beam" 2.


class DirectSphinx(PocketSphinx):
    def transcribe(self, audio, decoding):
        if decoding.beam_size == 1:
            return super().transcribe(audio, decoding)
        self._decoder.reinit_feat()
        self._decoder.start_utt()
        self._decoder.process_raw((audio[0] * 32768).astype("<i2").tobytes(), full_utt=True)
        self._decoder.end_utt()
        return [self._decoder.hyp().hypstr]


class DirectWhisper(Whisper):
    def transcribe(self, audio, decoding):
        if decoding.beam_size == 1:
            return super().transcribe(audio, decoding)
        inputs = self.processor(audio[0], sampling_rate=16_000, return_tensors="pt")
        tokens = self.model.generate(**inputs, language="en", task="transcribe")
        return [self.processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()]


class DirectCtc(Ctc):
    def transcribe(self, audio, decoding):
        import torch

        if decoding.beam_size == 1:
            return super().transcribe(audio, decoding)
        inputs = self.processor(audio[0], sampling_rate=16_000, return_tensors="pt")
        with torch.inference_mode():
            return self.processor.batch_decode(self.model(**inputs).logits.argmax(-1))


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
