"""A project as it was at a git ref, in a scratch folder."""

import filecmp
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from asrbench.errors import InputError
from asrbench.gate.ref.git import Repository
from asrbench.gate.ref.pins import changed_pins

#: When the project is asrbench itself, these are under test. The rest of it is the harness.
_UNDER_TEST = ("adapters", "elastic")
_HARNESS_AMONG_ADAPTERS = (
    "__init__.py",
    "base.py",
    "discovery.py",
    "sources.py",
    "remote/__init__.py",
    "remote/secrets.py",
    "remote/secret_signs.py",
)
_NATIVE = (".c", ".cc", ".cpp", ".h", ".hpp", ".cu", ".pyx", ".rs", ".go")
_COMPILED = (".so", ".dylib")


class Checkout:
    def __init__(self, repository: Repository, ref: str, folder: Path) -> None:
        self.ref, self.tree, self.root = ref, repository.root, folder.resolve()
        self.commit = repository.commit(ref)
        try:
            repository.export(self.commit, self.root)
        except InputError as error:
            if "lfs" not in str(error).lower():
                raise
            raise InputError(str(error), f"Fetch its weights: {self.lfs_fix}") from None
        self._untracked = {self.tree / name for name in repository.untracked()}
        new = (path.relative_to(self.tree).as_posix() for path in self._untracked)
        #: The working tree's files that git does not ignore.
        self.files = [*repository.tracked(), *new]
        self._versioned = {self.tree / name for name in self.files}
        old = [path for path in self.root.rglob("*") if path.is_file()]
        names = {*self.files, *(path.relative_to(self.root).as_posix() for path in old)}
        self.changed_pins = changed_pins(self.root, self.tree, names)
        #: Sources of compiled code that differ. Nothing rebuilds them for the baseline.
        self.changed_native = [name for name in sorted(names) if self._native_differs(name)]
        self.pointers = [path for path in old if is_lfs_pointer(path)]
        self._use_todays_harness()
        for name in repository.ignored():
            if "__pycache__" not in name and not name.endswith(".pyc"):
                self._share(Path(name))

    @property
    def lfs_fix(self) -> str:
        return f"git lfs install && git lfs pull && git lfs fetch origin {self.commit}"

    def twin(self, path: Path) -> Path:
        """The checkout's counterpart of a path in the working tree."""
        return self.root / path.relative_to(self.tree)

    @property
    def unfetched(self) -> list[Path]:
        """The ref's LFS pointers whose counterparts in the working tree are real files."""
        twins = ((path, self.tree / path.relative_to(self.root)) for path in self.pointers)
        return [path for path, today in twins if today.is_file() and not is_lfs_pointer(today)]

    def shorten(self, message: str) -> str:
        """Name the checkout's files as git does, since its folder will soon be gone."""
        return message.replace(f"{self.root}/", f"{self.ref}:")

    def relocate(self, value: Any, base_dir: Path) -> Any:
        """A setting of the ref's suite, with its paths made right for the checkout.

        `base_dir` is the suite's folder in the working tree. A path that leaves the repository
        keeps its meaning, and an absolute one into the repository moves into the checkout.
        """
        if isinstance(value, dict):
            return {key: self.relocate(item, base_dir) for key, item in value.items()}
        if isinstance(value, list):
            return [self.relocate(item, base_dir) for item in value]
        if not isinstance(value, str) or {"..", "/"}.isdisjoint(Path(value).parts):
            return value
        path = Path(os.path.normpath(base_dir / value))
        if not path.is_relative_to(self.tree):
            path = path.resolve()
        if not path.is_relative_to(self.tree):
            return str(path) if not Path(value).is_absolute() and path.exists() else value
        return str(self.twin(path)) if Path(value).is_absolute() else value

    def share_untracked(self, named: Iterable[Path]) -> None:
        """Share files that the ref's suite names, and that have never been added to git."""
        for path in (Path(os.path.normpath(path)) for path in named):
            inside = {file for file in self._untracked if file.is_relative_to(path)}
            if inside and path.is_relative_to(self.tree) and not self.twin(path).exists():
                self._share(path.relative_to(self.tree))
                self._versioned -= inside

    def strays(self, loaded: Iterable[Path]) -> list[Path]:
        """Those of a baseline's files that are really the working tree's own."""
        real = (path.resolve() for path in loaded)
        return [path for path in real if not self._versioned.isdisjoint((path, *path.parents))]

    def stale_builds(self, loaded: Iterable[Path]) -> list[Path]:
        """Those of a baseline's files that may have been compiled from the candidate's sources."""
        built = (path for path in loaded if path.suffix in _COMPILED or not path.suffix)
        linked = (path for path in built if path.is_relative_to(self.root) and path.is_file())
        real = (path.resolve() for path in linked if self.changed_native)
        return [path for path in real if path.is_relative_to(self.tree)]

    def _native_differs(self, name: str) -> bool:
        then, now = self.root / name, self.tree / name
        if then.suffix not in _NATIVE:
            return False
        return not (then.is_file() and now.is_file() and filecmp.cmp(then, now, shallow=False))

    def _share(self, name: Path) -> None:
        """Git has no other version of an ignored file, such as a download or a build."""
        link = self.root / name
        inside = link.parent.resolve().is_relative_to(self.root)
        if inside and not os.path.lexists(link):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(self.tree / name)

    def _use_todays_harness(self) -> None:
        """One timer must measure both sides, and speak the protocol of this process."""
        for marker in (name for name in self.files if name.endswith("asrbench/adapters/base.py")):
            package = (self.tree / marker).parents[1]
            own = (path for path in self._versioned if path.is_relative_to(package))
            for path in own:
                if (
                    path.suffix == ".py"
                    and path.is_file()
                    and is_harness(path.relative_to(package))
                ):
                    twin = self.twin(path)
                    twin.parent.mkdir(parents=True, exist_ok=True)
                    twin.unlink(missing_ok=True)
                    shutil.copyfile(path, twin)
                    # A package that has since become this module would hide it.
                    (twin.with_suffix("") / "__init__.py").unlink(missing_ok=True)


def is_harness(name: Path) -> bool:
    """Whether this file of asrbench does the measuring, and so must be the same for both sides."""
    part, *rest = name.parts
    return part not in _UNDER_TEST or "/".join(rest) in _HARNESS_AMONG_ADAPTERS


def is_lfs_pointer(path: Path) -> bool:
    return (
        path.is_file()
        and path.stat().st_size < 1024
        and path.read_bytes().startswith(b"version https://git-lfs")
    )
