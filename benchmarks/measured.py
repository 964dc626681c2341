"""What the benchmarks share: the cost of a command, and a figure beside its verdict."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    #: Of the largest of the command's processes.
    peak_bytes: int
    output: str
    #: Unix time.
    began: float


def python(*arguments: object, fine: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        began, start = time.time(), time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode not in fine:
            sys.exit(f"{' '.join(command)} exited with {process.returncode}:\n{output.read()}")
        unit = 1 if sys.platform == "darwin" else 1024
        return Cost(seconds, used.ru_maxrss * unit, output.read(), began)


def asrbench(*arguments: object, fine: tuple[int, ...] = (0,)) -> Cost:
    return python("-m", "asrbench", *arguments, fine=fine)


def show(label: str, figure: str, met: bool) -> bool:
    print(f"{'met   ' if met else 'MISSED'} {label}: {figure}", flush=True)
    return met
