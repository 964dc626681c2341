"""Finding the folders of a working tree that an interpreter takes the project's code from."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from asrbench.errors import InputError

_PROBE = """
import importlib.metadata, importlib.util, json, sys
names = json.load(sys.stdin)
specs = {name: importlib.util.find_spec(name) for name in names if name != "__main__"}
origins = {name: spec.origin for name, spec in specs.items() if spec and spec.has_location}
records = (found.read_text("direct_url.json") for found in importlib.metadata.distributions())
urls = [json.loads(record)["url"] for record in records if record]
print("\\n" + json.dumps([sys.path, origins, urls]))
"""


def import_roots(python: str, tree: Path, files: Iterable[str]) -> list[Path]:
    """The folders, relative to `tree`, that hold code which is installed or on the path.

    That covers PYTHONPATH, both kinds of editable install, and a copy made by `pip install .`.
    """
    tops = _top_level(map(Path, files))
    search_path, origins, urls = _probe(python, sorted({name for name, _ in tops}))
    installed = [Path(url2pathname(urlparse(u).path)).resolve() for u in urls if u[:5] == "file:"]
    roots = [Path(entry).resolve() for entry in search_path if entry]
    for name, folder in sorted(tops):
        if name in origins:
            origin, root = Path(origins[name]).resolve(), tree / folder
            in_place = origin in (root / name / "__init__.py", root / f"{name}.py")
            copied = "site-packages" in origin.parts and {root, root.parent} & {*installed}
            if in_place or (copied and (root in installed or root.name == "src")):
                roots.append(root)
    ours = {folder for _, top in tops for folder in (top, *top.parents)}
    inside = (root.relative_to(tree) for root in roots if root.is_relative_to(tree))
    return [root for root in dict.fromkeys(inside) if root in ours]


def _top_level(files: Iterable[Path]) -> set[tuple[str, Path]]:
    """Each top-level module or package, and the folder that it is in."""
    modules = [file for file in files if file.suffix == ".py"]
    packages = {file.parent for file in modules if file.name == "__init__.py"} - {Path()}
    tops = {path for path in (*modules, *packages) if path.parent not in packages}
    return {(top.stem, top.parent) for top in tops if top.stem.isidentifier()}


def _probe(python: str, names: list[str]) -> tuple[list[str], dict[str, str], list[str]]:
    try:
        done = subprocess.run(
            [python, "-P", "-c", _PROBE], input=json.dumps(names), capture_output=True, text=True
        )
    except OSError as error:
        raise InputError(f"cannot run {python}: {error.strerror}") from None
    if done.returncode:
        raise InputError(
            f"cannot use {python} (it must be Python 3.11 or later): {done.stderr.strip()}"
        )
    return json.loads(done.stdout.splitlines()[-1])
