"""On a real GPU."""

import pytest
import torch

from asrbench.elastic.recognizer import Stream, transcribe
from tests.elastic.models import VARIANTS, noise, tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("beam_size", [1, 4])
def test_a_gpu_gives_the_cpus_transcripts(variant, beam_size):
    model = tiny_model(**VARIANTS[variant])
    clips = [noise(length, length) for length in (30_001, 0, 700, 12_345)]
    expected = transcribe(model, clips, 320, beam_size)
    assert transcribe(model.cuda(), clips, 320, beam_size) == expected
    stream = Stream(model, 320, beam_size)
    stream.feed(clips[0])
    assert stream.finish() == expected[0]
