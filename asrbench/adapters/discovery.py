"""Finding an adapter by entry point, file path or import path."""

import importlib
import importlib.util
import sys
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from asrbench.adapters.base import Adapter
from asrbench.errors import InputError, MissingExtra, suggest

GROUP = "asrbench.adapters"


def installed() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def locate(spec: str, base_dir: Path) -> str:
    """Turn a suite's `adapter` into `file.py:Class` or `module:Class`, importing nothing."""
    place, _, name = spec.rpartition(":")
    if place.endswith(".py"):
        path = base_dir / Path(place).expanduser()
        if not path.is_file():
            raise InputError(f"there is no file {place}; paths are relative to the suite")
        return f"{path.resolve()}:{name}"
    if place and "/" not in place:
        return spec
    if place or spec.endswith(".py"):
        raise InputError(f"write a file's adapter as ./file.py:ClassName, not {spec}")
    for entry in entry_points(group=GROUP, name=spec):
        return f"{entry.module}:{entry.attr}"
    raise InputError(f"no adapter is called {spec}. {suggest(spec, installed())}")


def find(spec: str, base_dir: Path) -> type[Adapter]:
    """Import an adapter's class."""
    place, _, name = locate(spec, base_dir).rpartition(":")
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else _import(place, base_dir)
    except Exception as error:
        raise InputError(f"cannot import {spec}: {type(error).__name__}: {error}") from error
    found = getattr(module, name, None)
    if not (isinstance(found, type) and issubclass(found, Adapter)):
        raise InputError(f"{spec}: {name} is not a subclass of asrbench.Adapter in that module")
    if not (found.defines("transcribe") or found.defines("stream")):
        raise InputError(f"{spec}: define transcribe, stream or both")
    return found


def built_in(spec: str, base_dir: Path) -> type[Adapter] | None:
    """One of asrbench's own adapters, which are safe to import: they load no engine until asked."""
    return find(spec, base_dir) if locate(spec, base_dir).startswith(f"{__package__}.") else None


def require(adapter: type[Adapter]) -> None:
    """Refuse an adapter whose engine is not installed."""
    for module in adapter.requires:
        if module not in sys.modules and importlib.util.find_spec(module) is None:
            if adapter.extra:
                raise MissingExtra(module, adapter.extra)
            raise InputError(f"{adapter.__name__} needs {module}, which is not installed")


def _import(module: str, base_dir: Path) -> ModuleType:
    """Import from the environment, or failing that from beside the suite."""
    if str(base_dir) not in sys.path:
        sys.path.append(str(base_dir))
    return importlib.import_module(module)


def _import_file(path: Path) -> ModuleType:
    """Import a file that can import its neighbours, but hides no library with its own name."""
    name = f"asrbench_adapter_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Compiled afresh: cached bytecode can outlive an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    return module
