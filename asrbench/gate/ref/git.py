"""Reading a git repository, without changing it."""

import os
import re
import subprocess
from pathlib import Path

from asrbench.errors import InputError

#: A git hook sets these for the repository that called it.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


class Repository:
    def __init__(self, folder: Path) -> None:
        self.root = folder
        try:
            self.root = Path(self.git("rev-parse", "--show-toplevel").rstrip("\n")).resolve()
        except InputError as error:
            raise InputError(f"--against needs the suite in a git repository. {error}") from None

    def git(self, *arguments: str, index: Path | None = None) -> str:
        environment = {k: v for k, v in os.environ.items() if k not in _HOOK_VARIABLES}
        environment["GIT_OPTIONAL_LOCKS"] = "0"
        if index:
            environment["GIT_INDEX_FILE"] = str(index)
        try:
            done = subprocess.run(
                ["git", *arguments], cwd=self.root, env=environment, capture_output=True
            )
        except FileNotFoundError:
            raise InputError("git is not installed") from None
        if done.returncode:
            raise InputError(f"git failed: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)

    def entries(self, command: str, *arguments: str) -> list[str]:
        return self.git(command, "-z", *arguments).split("\0")[:-1]

    def commit(self, ref: str) -> str:
        try:
            found = self.git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except InputError:
            raise InputError(f"{self.root} has no commit {ref!r}. {self._fetch(ref)}") from None
        return found.strip()

    def _fetch(self, ref: str) -> str:
        if "~" in ref or "^" in ref:
            return "If this is a shallow clone, run: git fetch --unshallow"
        remotes = self.git("remote").split()
        remote, _, branch = ref.partition("/")
        if remote in remotes:
            return f"Fetch it: git fetch --depth=1 {remote} +{branch}:refs/remotes/{ref}"
        remote = remotes[0] if remotes and "origin" not in remotes else "origin"
        return f"Fetch it: git fetch --depth=1 {remote} {ref}, then use --against FETCH_HEAD"

    def export(self, commit: str, folder: Path) -> None:
        """Write a commit's files, and those of its submodules, into a folder.

        This goes through an index of its own, so that it applies filters such as LFS and leaves
        no trace in the repository, even if it is killed.
        """
        folder.mkdir(parents=True, exist_ok=True)
        index = folder / ".asrbench-index"
        settings = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
        self.git(*settings, "read-tree", commit, index=index)
        self.git(*settings, "checkout-index", "--all", f"--prefix={folder}/", index=index)
        index.unlink()
        for entry in self.entries("ls-tree", "-r", commit):
            about, name = entry.split("\t", 1)
            _, kind, pinned = about.split()
            if kind == "commit" and (self.root / name / ".git").exists():
                module = Repository(self.root / name)
                module.export(module.commit(pinned), folder / name)

    def tracked(self) -> list[str]:
        return self.entries("ls-files")

    def untracked(self) -> list[str]:
        """The files that are neither tracked nor ignored, outside any Python environment."""
        names = self.entries("ls-files", "--others", "--exclude-standard")
        found = (re.fullmatch(r"(.+/)(pyvenv\.cfg|conda-meta/history)", name) for name in names)
        environments = tuple(match[1] for match in found if match)
        return [name for name in names if not name.startswith(environments)]

    def ignored(self) -> list[str]:
        only = ("--others", "--ignored", "--exclude-standard")
        return self.entries("ls-files", *only, "--directory")
