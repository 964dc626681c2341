"""Small audio files and manifests for the data tests."""

import json

import av
import numpy as np
import pytest
import soundfile

from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.errors import InputError


def tone(seconds=1.0, rate=16_000, hz=440):
    return (0.5 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype("f4")


def sweep(seconds, rate):
    """No two stretches of it are alike, so a wrong offset shows."""
    t = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * (100 * t + 20 * t**2))).astype("f4")


def write_audio(path, samples=None, rate=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tone(rate=rate) if samples is None else samples, rate, **options)
    return path


def encode(path, samples, rate, codec, **options):
    planes = np.ascontiguousarray(np.atleast_2d(samples.T))
    layout = "mono" if len(planes) == 1 else "stereo"
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def jsonl(path, *records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def load(path, verify=False, seed=0, **spec):
    spec = DatasetSpec(name="set", path=path.name, **spec)
    return load_dataset(spec, path.parent, verify=verify, seed=seed)


def problems(path, **spec):
    with pytest.raises(InputError) as caught:
        load(path, **spec)
    return [problem.replace(f"{path.parent}/", "") for problem in caught.value.problems]


def summary(dataset):
    return [(clip.id, clip.duration_s, clip.text) for clip in dataset.clips]
