"""`--against`, on real repositories."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import asrbench
from asrbench.gate.ref.checkout import Checkout, is_harness
from asrbench.gate.ref.git import Repository
from asrbench.gate.ref.pins import changed_pins
from tests.gate.projects import Outcome, commit, git, write_suite

RTF_ONLY = {"defaults": False, "metrics": ["rtf"]}
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
ENGINE = """
from fake import Fake
from speech import cost

class Engine(Fake):
    def load(self):
        super().load()
        weights = float((self.base_dir / self.options["weights"]).read_text())
        self.options["slow"] = cost.FACTOR * weights * self.options.get("slow", 1)
"""
#: The two ways in which build tools make an editable install.
PATH_FILE = "{src}\n"
FINDER = (
    "import sys, types, importlib.machinery as m; sys.meta_path.{place}types.SimpleNamespace("
    "find_spec=lambda name, *_, m=m: m.PathFinder.find_spec(name, ['{src}'] * (name == 'speech'))))"
)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def environment(folder, line=""):
    """A virtual environment with this one's libraries, and one more line in a .pth file."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    write(packages / "project.pth", f"{Path(numpy.__file__).parents[1]}\n{line}")
    return packages


class Project:
    def __init__(self, root, line=PATH_FILE, place="append("):
        self.root = root / "my project"
        self.packages = environment(
            self.root / ".venv", line.format(src=self.root / "src", place=place)
        )
        for name, text in {
            ".gitignore": ".venv/\n__pycache__/\n*.wav\n",
            "requirements.txt": "numpy==2.0\n",
            "src/speech/__init__.py": "",
            "src/speech/cost.py": "FACTOR = 1\n",
            "models/weights.txt": "1",
            "bench/engine.py": ENGINE,
        }.items():
            write(self.root / name, text)
        self.configure()
        commit(self.root)

    def configure(self, **options):
        system = {
            "adapter": "./engine.py:Engine",
            "python": "../.venv/bin/python",
            "options": {"weights": "../models/weights.txt", **options},
        }
        self.suite = write_suite(self.root / "bench", {"mine": system}, gate=RTF_ONLY)

    def gate(self, *arguments, ref="main"):
        out = self.root.parent / "out"
        shutil.rmtree(out, ignore_errors=True)
        return Outcome(self.suite, out, "--against", ref, *arguments)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize("install", ["path file", "finder", "copy"])
def test_each_side_has_its_own_code_weights_and_settings(tmp_path, install):
    project = Project(tmp_path, {"path file": PATH_FILE, "finder": FINDER, "copy": ""}[install])
    root = project.root
    write(root / "src/speech/cost.py", "FACTOR = 2.0\n")
    write(root / "models/weights.txt", "3")
    project.configure(slow=5)
    if install == "copy":
        shutil.copytree(root / "src/speech", project.packages / "speech")
        record = project.packages / "speech-1.dist-info/direct_url.json"
        write(record, f'{{"url": "{root.as_uri()}"}}')
        write(record.with_name("METADATA"), "Name: speech\nVersion: 1\n")

    def state():
        files = [p for p in root.rglob("*") if p.is_file() and "__pycache__" not in p.parts]
        return {path: path.read_bytes() for path in files if ".venv" not in path.parts}

    before = state()
    ran = project.gate()
    assert ran.code == 1, ran.text
    assert ran["rtf (0-3 s)"].candidate == pytest.approx(30 * ran["rtf (0-3 s)"].baseline)
    (sides,) = ran.result.sides
    assert sides.different == {
        "code": "speech.cost",
        "weights": "weights.txt",
        "settings": "slow none -> 5",
    }
    assert sides.shared == ["library versions", "interpreter"]
    assert state() == before


def test_every_system_that_the_ref_has_is_gated(tmp_path):
    root = tmp_path / "root"
    write_suite(root, {"a": {}, "b": {}, "gone": {}}, gate=RTF_ONLY)
    commit(root)
    suite = write_suite(root, {"a": {}, "b": {"options": {"slow": 2}}, "new": {}}, gate=RTF_ONLY)
    ran = Outcome(suite, tmp_path / "out", "--against", "HEAD")
    found = {(c.system, c.status) for c in ran.result.checks if c.status != "skipped"}
    assert (ran.code, found) == (1, {("a", "pass"), ("b", "regression")})
    assert [note.split()[-1] for note in ran.result.notes] == ["new.", "gone."]


def test_a_baseline_that_imports_the_working_tree_is_refused(tmp_path):
    ran = Project(tmp_path, FINDER, place="insert(0, ").gate()
    assert ran.code == 2
    assert "src/speech/cost.py from the working tree" in ran.text


def test_asrbench_itself_takes_only_its_adapters_from_the_ref(tmp_path):
    root = tmp_path / "clone"
    ignore = shutil.ignore_patterns("__pycache__", "demo", "checkpoints")
    shutil.copytree(Path(asrbench.__file__).parent, root / "asrbench", ignore=ignore)
    environment(tmp_path / "venv", f"{root}\n")
    system = {"adapter": "pocketsphinx", "python": str(tmp_path / "venv/bin/python")}
    suite = write_suite(root / "suites", {"mine": system}, gate=RTF_ONLY)
    source = (root / "suites/fake.py").read_text() + "PocketSphinx = Fake"
    write(root / "asrbench/adapters/pocketsphinx.py", source)
    timer = root / "asrbench/runner/worker/timer.py"
    todays_timer = timer.read_text()
    write(timer, "raise SystemExit('an old protocol')")
    hiding = root / "asrbench/stages/__init__.py"
    write(hiding, "raise SystemExit('a package that is now a module')")
    commit(root)
    shutil.rmtree(hiding.parent)
    write(timer, todays_timer)
    write(root / "asrbench/adapters/pocketsphinx.py", source.replace('"rtf", 0.05', '"rtf", 0.1'))
    ran = Outcome(suite, tmp_path / "out", "--against", "HEAD")
    assert ran.code == 1, ran.text
    assert ran["rtf (0-3 s)"].change == pytest.approx(100)
    assert ran.result.sides[0].different == {"code": "asrbench.adapters.pocketsphinx"}

    write(timer, todays_timer + "# not the timer of the asrbench that is running")
    ran = Outcome(suite, tmp_path / "other", "--against", "HEAD")
    assert (ran.code, f"pip install -e {root}" in ran.text) == (2, True)


def test_a_worker_imports_nothing_that_is_taken_from_the_ref():
    """An older commit may lack it, or have it with other names."""
    package = Path(asrbench.__file__).parent
    code = (
        "import sys, asrbench.runner.worker.host, asrbench.runner.worker.serve\n"
        "for name, m in sys.modules.items(): name.startswith('asrbench.') and print(m.__file__)"
    )
    files = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert len(files) > 10
    assert [file for file in files if not is_harness(Path(file).relative_to(package))] == []


@pytest.mark.parametrize(
    ("old", "code"),
    [
        ("from asrbench import Retired\n", 2),
        ("from fake import Fake\nclass Fake(Fake):\n def transcribe(self, audio): ...\n", 3),
    ],
)
def test_a_baseline_written_for_an_older_asrbench_is_called_that(tmp_path, old, code):
    root = tmp_path / "project"
    suite = write_suite(root, {"mine": {"adapter": "./mine.py:Fake"}}, gate=RTF_ONLY)
    write(root / "mine.py", old)
    commit(root)
    write(root / "mine.py", "from fake import Fake\n")
    ran = Outcome(suite, tmp_path / "out", "--against", "main")
    assert ran.code == code
    assert "Only the baseline failed. Its code is from main, but it runs in today's" in ran.text


def test_an_unfetched_ref_gets_the_command_that_fetches_it(project, tmp_path):
    git(project.root, "branch", "release")
    git(tmp_path, "clone", "-q", "--depth=1", project.root.as_uri(), "shallow")
    clone = tmp_path / "shallow"
    shutil.copytree(project.root / "bench", clone / "bench", dirs_exist_ok=True)
    ran = Outcome(clone / "bench/suite.yaml", tmp_path / "out", "--against", "origin/release")
    assert ran.code == 2
    git(clone, *ran.text.partition("Fetch it: git ")[2].split())
    assert Repository(clone).commit("origin/release") == git(clone, "rev-parse", "HEAD").strip()


def test_an_lfs_pointer_is_refused_on_either_side(project):
    weights = project.root / "models/weights.txt"
    write(weights, POINTER)
    ran = project.gate()
    assert (ran.code, "git lfs pull" in ran.text) == (2, True)
    commit(project.root)
    write(weights, "1")
    ran = project.gate()
    assert ran.code == 2
    assert "main:models/weights.txt is a Git LFS pointer" in ran.text


def test_changed_pins_need_a_second_interpreter(project, tmp_path):
    write(project.root / "requirements.txt", "numpy==2.1\n")
    ran = project.gate()
    assert ran.code == 2
    assert "numpy==2.0 -> numpy==2.1" in ran.text
    assert "--baseline-python" in ran.text
    environment(tmp_path / "old")
    ran = project.gate("--baseline-python", tmp_path / "old/bin/python")
    assert ran.code == 0, ran.text
    assert list(ran.result.sides[0].different) == ["interpreter"]


@pytest.mark.parametrize(
    ("name", "old", "same", "new"),
    [
        ("requirements-ci.txt", "a==1\nb==1", "\ufeffB == 1  # why\r\na==1\r\n", "a==1\nb==2"),
        (
            "pyproject.toml",
            '[project]\nversion = "1"\ndependencies = ["a==1"]',
            '[project]\nversion = "2"\ndependencies = ["a==1"]\n[tool.x]',
            '[project]\ndependencies = ["a==2"]',
        ),
        (
            "uv.lock",
            'package = [{name = "a", version = "1"}]',
            'package = [{name = "a", version = "1"}, {name = "me", source = {editable = "."}}]',
            'package = [{name = "a", version = "2"}]',
        ),
        (
            "environment.yml",
            "dependencies: [{pip: [a==1]}]",
            "name: x\ndependencies: [{pip: [a==1]}]",
            "dependencies: [{pip: [a==2]}]",
        ),
    ],
)
def test_only_a_change_of_pins_counts(tmp_path, name, old, same, new):
    for folder, text in ("old", old), ("same", same), ("new", new):
        write(tmp_path / folder / name, text)
    assert changed_pins(tmp_path / "old", tmp_path / "same", [name]) == []
    assert "==2" in changed_pins(tmp_path / "old", tmp_path / "new", [name])[0]


def test_a_checkout_has_submodules_shares_ignored_files_and_keeps_paths_right(tmp_path):
    root, library, outside = tmp_path / "root", tmp_path / "library", tmp_path / "outside.bin"
    for path in root / "suites/a", library / "code.py", outside, root / "big/model.bin":
        write(path, "old")
    write(root / ".gitignore", "big/")
    commit(library)
    commit(root)
    git(root, "submodule", "add", "-q", str(library), "library")
    commit(root)
    write(root / "library/code.py", "new")
    checkout = Checkout(Repository(root), "HEAD", tmp_path / "then")
    assert (checkout.root / "library/code.py").read_text() == "old"
    assert (checkout.root / "big/model.bin").resolve() == root / "big/model.bin"
    options = {"a": ["../../outside.bin", str(root / "suites/a")], "b": "org/model", "c": "/v1"}
    assert checkout.relocate(options, root / "suites") == options | {
        "a": [str(outside), str(checkout.root / "suites/a")]
    }
    loaded = [root / "library/code.py", checkout.root / "big/model.bin", checkout.root / "suites/a"]
    assert checkout.strays(loaded) == [root / "library/code.py"]


def test_what_was_never_added_to_git_is_shared_if_the_suite_names_it(tmp_path):
    write(tmp_path / "README", "")
    commit(tmp_path)
    for name in "model/weights", "new.py", "env/pyvenv.cfg", "env/lib/requirements.txt":
        write(tmp_path / name, "a==1")
    checkout = Checkout(Repository(tmp_path), "HEAD", tmp_path / ".git/then")
    checkout.share_untracked([tmp_path / "model"])
    assert sorted(path.name for path in checkout.root.iterdir()) == ["README", "model"]
    assert checkout.changed_pins == []
    loaded = [checkout.root / "model/weights", tmp_path / "env/lib/x.py", tmp_path / "new.py"]
    assert checkout.strays(loaded) == [tmp_path / "new.py"]


@pytest.mark.parametrize(("source", "stale"), [("old", False), ("new", True)])
def test_a_build_is_not_shared_once_its_sources_change(tmp_path, source, stale):
    root = tmp_path / "root"
    for name, text in {".gitignore": "*.so", "fast.c": "old", "fast.so": ""}.items():
        write(root / name, text)
    commit(root)
    write(root / "fast.c", source)
    checkout = Checkout(Repository(root), "HEAD", tmp_path / "then")
    assert checkout.stale_builds([checkout.root / "fast.so"]) == [root / "fast.so"] * stale
