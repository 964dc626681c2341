"""Every command in the manual is run on a small project or, where that cannot be, parsed."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import asrbench
from asrbench.cli import app
from asrbench.elastic.training.recipe import load_recipe
from asrbench.runner.job import DEMO_MANIFEST, Job
from asrbench.suite.reader import read_suite
from tests.docs.pages import PAGES, ROOT, blocks, commands
from tests.gate import projects

#: These need a corpus, hours, a vendor's key or a cluster. tests/cluster runs `--ray`.
ONLY_PARSED = re.compile(r"align data/|train |run suites/|--ray ")
SYSTEMS = {"fp32": {}, "int8": {"options": {"rtf": 0.02}}}
MEASURE = {"rtf": {"repeats": 1}, "streaming": {"chunk_ms": [500]}}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    suite = projects.write_suite(
        folder, SYSTEMS, measure=MEASURE, gate={"defaults": False, "metrics": ["rtf"]}
    )
    shutil.copy(folder / "clips.jsonl", folder / "calls.jsonl")
    projects.commit(folder)
    projects.git(folder, "update-ref", "refs/remotes/origin/main", "HEAD")
    asrbench.run(suite, folder / "DIR")
    for name in "monday", "friday", "nightly":
        shutil.copytree(folder / "DIR", folder / "reports" / name)
    for side in "ref", "hyp":
        (folder / f"test-clean.{side}.tsv").write_text(f"1-1\tthe {side}\n")
    clip = Job.read(ROOT / "suites/demo.yaml").datasets[0].clips[0]
    (folder / "an4").mkdir()
    audio = Path(shutil.copy(DEMO_MANIFEST.parent / clip.source.path, folder / "an4"))
    audio.with_suffix(".txt").write_text(clip.text)
    return folder


@pytest.fixture
def project(template, tmp_path, monkeypatch):
    folder = shutil.copytree(template, tmp_path / "project")
    shutil.copytree(ROOT / "suites", folder / "suites")
    (folder / "data").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    return folder


def parse(group, words):
    """The command's arguments, as its own parser takes them."""
    command = group.commands[words[0]]
    return command.make_context(words[0], words[1:]).params


def try_asrbench(words):
    line = shlex.join(words)
    arguments = parse(typer.main.get_command(app), words)
    if words[0] == "train":
        load_recipe(ROOT / arguments["recipe"])
    elif "suites/" in line and words[0] == "run":
        read_suite(ROOT / arguments["suite"])
    if ONLY_PARSED.search(line):
        return
    suite = Path("suite.yaml")
    small = suite.read_text()
    if words[0] == "init":
        suite.unlink()
    done = CliRunner().invoke(app, words)
    assert done.exit_code == 0, f"{line}\n{done.output}"
    if words[0] == "init":  # .ci/installed runs what it writes, which takes a minute
        Job.read(Path(arguments["out"]))
        suite.write_text(small)


def try_command(words):
    program = words[0]
    if "asrbench" in words[1:]:  # after a launcher
        at = words.index("asrbench")
        try_asrbench(words[at + 1 :])
        assert (ROOT / words[1]).is_file() or Path(sys.executable).with_name(program).exists()
    elif program == "asrbench":
        try_asrbench(words[1:])
    elif program == "make":
        subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True, capture_output=True)
    elif program == "python":
        command = [sys.executable, *words[1:], "--help"]
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert set(words[2].strip(".[]").split(",")) <= set(extras["optional-dependencies"])
    elif program == "ray":
        parse(pytest.importorskip("ray.scripts.scripts").cli, words[1:])
    else:
        assert program in (".", "export") or Path(sys.executable).with_name(program).exists()


# tests/plugins follows the tutorial.
@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page != "plugins"])
def test_the_commands_work(page, project):
    for line in commands(page):
        try_command(shlex.split(line, comments=True))


@pytest.mark.parametrize("page", ["reports", "elastic"])
def test_the_python_examples_work(page, project):
    samples = np.zeros(16_000, np.float32)
    (example,) = blocks(page, "python")
    example = example.replace("parakeet.safetensors", "elastic.safetensors")  # no download
    exec(example, {"samples": samples, "pieces": np.split(samples, 4)})


def test_commands_named_in_the_text_exist_with_their_options():
    group = typer.main.get_command(app)
    text = "\n".join(path.read_text() for path in PAGES.values())
    for name, rest in re.findall(r"`asrbench (\w+)([^`\n]*)`", text):
        known = {option for parameter in group.commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= known
    for path in re.findall(
        r"`(?:python |asrbench run )?((?:benchmarks|suites|scripts)/[\w.-]+)", text
    ):
        assert (ROOT / path).exists()


def test_score_prints_what_the_manual_shows(real_data, monkeypatch):
    typed, *shown = blocks("scoring", "console")[0].splitlines()
    monkeypatch.chdir(real_data / "scoring")
    printed = CliRunner().invoke(app, shlex.split(typed)[2:], env={"COLUMNS": "200"}).output
    assert printed.splitlines()[: len(shown)] == shown
