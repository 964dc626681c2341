"""Standard sets by name, against loopback stand-ins for OpenSLR and the Hub."""

import hashlib
import io
import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import soundfile
import yaml

from asrbench import InputError
from asrbench.data import named
from asrbench.data.dataset import load_dataset
from asrbench.data.named import librispeech
from asrbench.data.spec import DatasetSpec
from asrbench.suite.model import Suite

OLD, NEW, COPY = "a" * 40, "b" * 40, "c" * 40
BOARD = "hf-audio/open-asr-leaderboard"
ARCHIVE = "/resources/12/test-clean.tar.gz"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, path = self.server, unquote(urlsplit(self.path).path)
        site.asked.append((self.command, path, self.headers["Range"]))
        if path not in site.pages:
            code = "RevisionNotFound" if "/revision/" in path else "RepoNotFound"
            return self.answer(404, b"", {"X-Error-Code": code})
        body = site.pages[path]
        if body is None:
            return self.answer(403, b"", {"X-Error-Code": "GatedRepo"})
        headers = {"ETag": f'"{hashlib.sha256(body).hexdigest()}"'}
        if "/resolve/" in path:
            headers["X-Repo-Commit"] = path.split("/")[5]
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and site.ranges else 0
        return self.answer(206 if start else 200, body[start:], headers)

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.cut_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    constants = pytest.importorskip("huggingface_hub.constants")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.pages, server.asked, server.cut_at, server.ranges = {}, [], None, True
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("ASRBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("ASRBENCH_OPENSLR", url)
    template = url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def audio(kind):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).normal(0, 0.1, 8000), 16_000, format=kind)
    return file.getvalue()


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as members:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            members.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def shard(*texts):
    arrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    sound = {"bytes": audio("wav"), "path": "x.wav"}
    rows = [{"audio": sound, "dataset": "d", "text": text, "id": text} for text in texts]
    parquet.write_table(arrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def publish(site, repository, commit, files, splits=(), branch=None):
    configs = [
        {
            "config_name": config,
            "data_files": [{"split": s, "path": f"{config}/{s}-*"} for s in own],
        }
        for config, own in dict(splits).items()
    ]
    siblings = []
    for name, content in files.items():
        site.pages[f"/datasets/{repository}/resolve/{commit}/{name}"] = content
        lfs = {"sha256": hashlib.sha256(content).hexdigest(), "size": 1, "pointerSize": 1}
        siblings.append({"rfilename": name} | ({} if name.endswith(".tsv") else {"lfs": lfs}))
    info = {"id": repository, "sha": commit, "siblings": siblings, "cardData": {"configs": configs}}
    for tail in f"/revision/{commit}", f"/revision/{branch}" if branch else "":
        site.pages[f"/api/datasets/{repository}{tail}"] = json.dumps(info).encode()


def spec(path):
    return DatasetSpec(name="set", path=path)


def clips(path):
    loaded = load_dataset(named.fetched(spec(path)), Path.cwd())
    return [(clip.id, clip.text, clip.language) for clip in loaded.clips]


@pytest.fixture
def openslr(site, monkeypatch):
    chapter = "LibriSpeech/test-clean/61/70968/61-70968"
    files = {f"{chapter}-0000.flac": audio("flac"), f"{chapter}.trans.txt": b"61-70968-0000 HE\n"}
    site.pages[ARCHIVE] = packed = archive(files)
    monkeypatch.setitem(librispeech.SHA256, "test-clean", hashlib.sha256(packed).hexdigest())
    return site


def test_librispeech_is_announced_then_downloaded_once(openslr):
    path = "librispeech:test-clean"
    assert "test-clean.tar.gz from http://127.0.0.1" in named.pending(spec(path))
    assert not openslr.asked
    with ThreadPoolExecutor(3) as runs:
        assert list(runs.map(clips, [path] * 3)) == [[("61-70968-0000", "HE", "en")]] * 3
    assert len(openslr.asked) == 1 and named.pending(spec(path)) is None


@pytest.mark.parametrize("ranges", [True, False])
def test_an_interrupted_download_is_not_used_and_goes_on(openslr, ranges):
    openslr.cut_at, openslr.ranges = 5000, ranges
    with pytest.raises(InputError, match="dataset set: cannot download"):
        clips("librispeech:test-clean")
    assert named.pending(spec("librispeech:test-clean"))
    openslr.cut_at = None
    assert len(clips("librispeech:test-clean")) == 1
    assert openslr.asked[-1][2] == "bytes=5000-"


def test_a_wrong_checksum_is_refused_and_the_next_try_is_clean(openslr):
    right, openslr.pages[ARCHIVE] = openslr.pages[ARCHIVE], b"<html>Sign in</html>"
    with pytest.raises(InputError, match="has the SHA-256"):
        clips("librispeech:test-clean")
    openslr.pages[ARCHIVE] = right
    assert len(clips("librispeech:test-clean")) == 1


def test_fleurs_keeps_quotes_and_repeated_sentences(site):
    table = (
        '7\t11.wav\t"Grüß dich.\t"grüß dich\tg r |\t8000\tMALE\n'
        "7\t12.wav\tJa.\tja\tj a |\t8000\tFEMALE\n"
    )
    files = {
        "data/de_de/test.tsv": table.encode(),
        "data/de_de/audio/test.tar.gz": archive({f"test/{n}.wav": audio("wav") for n in (11, 12)}),
    }
    publish(site, "google/fleurs", OLD, files)
    assert clips("fleurs:de_de") == [("11", '"grüß dich', "de-DE"), ("12", "ja", "de-DE")]
    with pytest.raises(InputError, match=r"FLEURS has no de_at\. Did you mean de_de"):
        clips("fleurs:de_at")


def test_only_the_named_split_is_downloaded_at_its_first_revision(site, tmp_path):
    splits = {"librispeech": ["test.clean", "test.other"]}
    first, second = (f"librispeech/test.clean-0000{n}-of-00002.parquet" for n in (0, 1))
    other = {"librispeech/test.other-00000-of-00001.parquet": shard("other")}
    publish(site, BOARD, OLD, {first: shard("a"), second: shard("b"), **other}, splits)
    page = f"/datasets/{BOARD}/resolve/{OLD}/{second}"
    right, site.pages[page] = site.pages[page], b"damaged"
    with pytest.raises(InputError, match="has the SHA-256"):
        clips("leaderboard:librispeech_clean")
    site.pages[page] = right
    publish(site, BOARD, NEW, {first: shard("new")}, splits)
    assert clips("leaderboard:librispeech_clean") == [("a", "a", "en"), ("b", "b", "en")]
    fetched = [path.partition(f"{OLD}/")[2] for how, path, _ in site.asked if how == "GET"]
    assert list(filter(None, fetched)) == [first, second, second]
    (record,) = tmp_path.glob("cache/*/source.json")
    assert json.loads(record.read_text())["revision"] == OLD
    site.asked.clear()
    assert len(clips(f"hf:{BOARD}/librispeech/test.clean")) == 2 and not site.asked
    assert clips(f"leaderboard:librispeech_clean@{NEW}") == [("new", "new", "en")]


def test_a_set_in_another_form_is_read_from_the_hubs_parquet_copy(site):
    publish(site, "a/b", OLD, {"de/test-1.tar": b"tar"}, {"de": ["test"]})
    with pytest.raises(InputError, match=r"no Parquet files for de/test\.$"):
        clips("hf:a/b/de/test")
    files = {"de/test/0000.parquet": shard("x"), "de/train/0000.parquet": shard("y")}
    publish(site, "a/b", COPY, files, branch="refs/convert/parquet")
    assert clips("hf:a/b/de/test") == [("x", "x", "en")]
    with pytest.raises(InputError, match="Did you mean de/test"):
        clips("hf:a/b/de/tst")


def test_a_gated_or_missing_set_says_what_to_do(site):
    site.pages["/api/datasets/a/gated"] = None
    with pytest.raises(InputError, match="a/gated is gated"):
        clips("hf:a/gated/c/test")
    with pytest.raises(InputError, match="no dataset a/missing"):
        clips("hf:a/missing/c/test")


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("librispeech:test_clean", "Did you mean test-clean"),
        ("leaderboard:amy", "Did you mean ami"),
        ("fleurs:german", "as in fleurs:de_de"),
        ("hf:owner/name", "write hf:OWNER/NAME/CONFIG/SPLIT"),
    ],
)
def test_a_bad_name_is_caught_with_no_download(path, said, site):
    with pytest.raises(InputError, match=said):
        named.pending(spec(path))
    assert not site.asked


def test_the_leaderboard_suite_names_sets_that_exist(site):
    file = Path(__file__).parents[2] / "suites/leaderboard.yaml"
    suite = Suite.model_validate(yaml.safe_load(file.read_text()))
    assert suite.normalizer == "leaderboard"
    assert [BOARD in named.pending(dataset) for dataset in suite.datasets] == [True] * 7
