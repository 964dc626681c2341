"""Plain calls of each local engine's library, which harness_engines.py times its adapter against.

Models are converted into data/ on first use. Run `nemo` with the interpreter that has NeMo.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

from asrbench.adapters.base import Decoding
from scripts import convert_whisper


def whisper(index):
    return lambda: {"model": str(convert_whisper.convert()[index])}


def parakeet(form, **options):
    def converted():
        from scripts import convert_parakeet

        return {"model": str(convert_parakeet.convert(form)), **options}

    return converted


def random_conformer():
    from tests.engines import speechbrain_models

    folder = convert_whisper.DATA / "speechbrain-random"
    if not folder.exists():
        speechbrain_models.write(folder, "ctc", layers=12, feed_forward=16_384)
    return {"model": str(folder)}


def pocketsphinx(adapter, audio):
    decoder = adapter._decoder
    decoder.reinit_feat()
    decoder.start_utt()
    decoder.process_raw((audio * 32768).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()
    return decoder.hyp().hypstr


def faster_whisper(adapter, audio):
    search = {"beam_size": 1, "temperature": 0.0, "condition_on_previous_text": False}
    short = len(audio) <= 30 * 16_000
    segments, _ = adapter._model.transcribe(audio, "en", without_timestamps=short, **search)
    return "".join(segment.text for segment in segments)


def whisper_cpp(adapter, audio):
    api, context = adapter._api, adapter._context
    search = api.whisper_full_default_params(api.WHISPER_SAMPLING_GREEDY)
    search.n_threads, search.language, search.print_progress = adapter.threads, "en", False
    search.temperature_inc, search.n_max_text_ctx = 0.0, 0
    search.no_timestamps = len(audio) <= 30 * 16_000
    api.whisper_full(context, search, audio, len(audio))
    segments = range(api.whisper_full_n_segments(context))
    return b"".join(api.whisper_full_get_segment_text(context, i) for i in segments).decode()


def onnx_asr(adapter, audio):
    from onnx_asr.adapters import TextResultsAsrAdapter

    return TextResultsAsrAdapter(adapter._model.asr, adapter._model.resampler).recognize(audio)


def sherpa_onnx(adapter, audio):
    recognizer = adapter.build(Decoding())
    stream = recognizer.create_stream()
    stream.accept_waveform(16_000, audio)
    recognizer.decode_stream(stream)
    return stream.result.text


def speechbrain(adapter, audio):
    import torch

    return adapter._model.transcribe_batch(torch.from_numpy(audio)[None], torch.ones(1))[0][0]


def nemo(adapter, audio):
    return adapter._model.transcribe([audio], verbose=False)[0].text


#: For each name: the adapter, its options, and a plain call of its library on the loaded model.
DIRECT = {
    "pocketsphinx": ("pocketsphinx", {}, pocketsphinx),
    "faster-whisper": ("faster-whisper", whisper(0), faster_whisper),
    "whisper-cpp": ("whisper-cpp", whisper(1), whisper_cpp),
    "onnx-asr": ("onnx-asr", parakeet("onnx"), onnx_asr),
    "sherpa-onnx": ("sherpa-onnx-offline", parakeet("onnx", family="nemo_ctc"), sherpa_onnx),
    "speechbrain": ("speechbrain", random_conformer, speechbrain),
    "nemo": ("nemo", parakeet("nemo"), nemo),
}
