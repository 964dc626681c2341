import functools

import pytest
import soundfile

from asrbench.adapters.transformers import Transformers
from asrbench.runner.job import DEMO_MANIFEST


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a family's tiny model."""
    pytest.importorskip("transformers")
    from tests.pretrained import tiny

    @functools.cache
    def folder_of(name):
        if name == "voxtral":
            pytest.importorskip("mistral_common")
        folder = tmp_path_factory.mktemp(name)
        tiny.save(name, folder)
        return str(folder)

    return folder_of


@pytest.fixture(scope="session")
def loaded(saved):
    def load(name, **options):
        adapter = Transformers({"model": saved(name), **options}, threads=1)
        adapter.load()
        return adapter

    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    yield load
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def clips():
    """Two clips of synthetic speech, of different lengths."""
    files = sorted((DEMO_MANIFEST.parent / "audio").iterdir())
    return [
        soundfile.read(file, dtype="float32")[0][2000:end]
        for file, end in zip(files, (26_500, 15_000), strict=False)
    ]
