"""The shell steps of the documented workflows, on a shallow clone."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.gate.projects import commit, git

PAGE = (Path(__file__).parents[2] / "docs" / "gate-ci.md").read_text()
GITHUB, GITLAB = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.S))
SCRIPTS = {
    "github": [step["run"] for step in GITHUB["jobs"]["gate"]["steps"] if "run" in step],
    "gitlab": GITLAB["speech-gate"]["script"],
}
#: It exits as told, provided that the ref after --against has been fetched.
STAND_INS = 'pip() { :; }; asrbench() { git cat-file -e "$4" && return "$GATE"; }'


@pytest.mark.parametrize(
    ("service", "gate", "job"),
    [("github", 0, 0), ("github", 1, 1), ("github", 3, 3), ("github", 4, 0), ("gitlab", 4, 4)],
)
def test_a_workflow_fetches_the_base_and_tolerates_only_exit_4(tmp_path, service, gate, job):
    origin = tmp_path / "origin"
    origin.mkdir()
    for version in "12":
        (origin / "code").write_text(version)
        commit(origin)
    base = git(origin, "rev-parse", "HEAD~").strip()
    git(tmp_path, "clone", "-q", "--depth=1", origin.as_uri(), "clone")
    variables = {"BASE": base, "CI_MERGE_REQUEST_DIFF_BASE_SHA": base, "GATE": str(gate)}
    script = "\n".join([STAND_INS, *SCRIPTS[service]])
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path / "clone", env=os.environ | variables
    )
    assert ran.returncode == job
    assert GITLAB["speech-gate"]["allow_failure"] == {"exit_codes": [4]}
