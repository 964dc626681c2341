"""A worker's entry script: `python -P boot.py SOCKET_FD ASRBENCH_FOLDER [IMPORT_PATH...]`.

It imports asrbench from the given folder alone, so that another interpreter needs no copy of it
and gains none of this one's other packages.
"""

import importlib.util
import sys


def boot(fd: str, package: str, *import_paths: str) -> None:
    sys.path[:0] = import_paths
    spec = importlib.util.spec_from_file_location(
        "asrbench", f"{package}/__init__.py", submodule_search_locations=[package]
    )
    assert spec and spec.loader
    module = sys.modules["asrbench"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    importlib.import_module("asrbench.runner.worker.serve").serve(int(fd))


if __name__ == "__main__":
    boot(*sys.argv[1:])
