"""The parent's handle on one worker process."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import psutil

import asrbench
from asrbench.adapters.remote.secrets import redact, remember_keys
from asrbench.errors import InputError
from asrbench.runner.cgroups import memory_limit
from asrbench.runner.deadline import Deadline, OutOfTime
from asrbench.suite.model import System

PACKAGE_DIR = Path(asrbench.__file__).parent
BOOT = Path(__file__).parent / "worker" / "boot.py"
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
CLOSE_TIMEOUT_S, FORK_TIMEOUT_S = 5, 60

#: Once its input closes, which happens however the parent ends, this kills every process that
#: has the worker's tag in its environment and, unless it was sent a line, the worker's group.
#: It leaves the parent's tree, since Ray kills the children of a process that it loses.
REAPER = """exec 3<&0; {
    read _ <&3 || kill -s KILL -- "-$0"
    for _ in 1 2 3; do
        tagged=$(grep -ls "$1" /proc/[0-9]*/environ | cut -d / -f 3)
        [ "$tagged" ] || break
        kill -s KILL $tagged
    done
} &"""

#: Where running out of memory would kill the whole run, a worker is killed first, once less
#: than this share is free. That is looked at this often.
MIN_FREE_SHARE, MEMORY_POLL_S = 0.04, 0.02


@dataclass(frozen=True)
class Launch:
    """How to start one system's workers."""

    system: System
    base_dir: Path
    #: Folders that go first on the worker's import path.
    import_paths: tuple[Path, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    #: The copy of asrbench that the worker imports.
    package_dir: Path = PACKAGE_DIR

    @property
    def python(self) -> str:
        stated = self.system.python
        if stated is None:
            return sys.executable
        # Not resolved: a virtual environment's interpreter is a link out of it.
        return str(self.base_dir / Path(stated).expanduser()) if "/" in stated else stated


class Printed(dict[str, str]):
    """The end of what each system's workers printed."""

    def add(self, system: str, text: str) -> None:
        if text:
            self[system] = (self.get(system, "") + text)[-1_000_000:]


class WorkerError(Exception):
    """A request that a worker could not answer. `after_s` and `limited` are those of a `Retry`."""

    def __init__(
        self, cause: Any, message: str, after_s: float | None = None, limited: bool = True
    ) -> None:
        super().__init__(message)
        self.cause, self.after_s, self.limited = cause, after_s, limited
        self.retries = 0


class Worker:
    """A process, and any that it starts, in a group that can be suspended and killed as one.

    It is a fork of `template` if one is given, and otherwise a new interpreter.
    """

    def __init__(
        self, launch: Launch, number: int, deadline: Deadline, template: "Worker | None" = None
    ) -> None:
        self.number, self.deadline = number, deadline
        remember_keys(launch.system.options)
        #: The configurations that it has been warmed up for.
        self.warm: set[object] = set()
        self._oom_kills = _oom_kills()
        limit = memory_limit()
        self._memory_limit = limit if limit and limit.kills_all else None
        # Inherited even by a child that leaves the group.
        tag = f"ASRBENCH_WORKER_{uuid.uuid4().hex}"
        #: The code that it has loaded since it was ready or since this was emptied, with hashes.
        self.imported: dict[str, str] = {}
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        ours, theirs = socket.socketpair()
        self._busy = False
        self._forking = threading.Lock()
        try:
            with theirs:
                files = theirs.fileno(), self._output.fileno()
                self._process = (
                    template.fork(tag, *files) if template else _interpreter(launch, tag, *files)
                )
        except BaseException:
            ours.close()
            self._output.close()
            raise
        self.pid = self._process.pid
        self._connection = Connection(ours.detach())
        self._reaper = subprocess.Popen(
            ["/bin/sh", "-c", REAPER, str(self.pid), tag],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # its end tells that the killing is done
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._reaper.wait()
        with suppress(OSError):  # if memory runs out, the kernel takes a worker and not the run
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")
        if template:
            with suppress(EOFError, OSError):  # its first request reports a dead worker
                self._connection.recv()  # it now has a group of its own

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def children(self) -> list[psutil.Process]:
        """Every live process below it."""
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.pid).children(recursive=True) if self.alive else []
        return []

    def ask(self, operation: str, timeout_s: float = 60, /, **arguments: Any) -> Any:
        self.send(operation, **arguments)
        return self.receive(timeout_s)

    def send(self, operation: str, /, **arguments: Any) -> None:
        self._busy = True
        with suppress(OSError):  # `receive` reports a dead worker
            self._connection.send((operation, arguments))

    def receive(self, timeout_s: float) -> Any:
        wait_s = self.deadline.capped(timeout_s)
        try:
            if not self._answers_within(wait_s):
                self.kill()
                if wait_s < timeout_s:
                    raise OutOfTime
                raise WorkerError("timeout", f"no answer in {timeout_s:.3g} s, the timeout")
            reply = self._connection.recv()
        except (EOFError, OSError):
            raise self.death() from None
        self._busy = False
        self.imported |= reply.pop("imported", {})
        if "value" not in reply:
            raise WorkerError(**reply)
        return reply["value"]

    def suspend(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def kill(self) -> None:
        family = self.children()
        self._signal(signal.SIGKILL)
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()

    def close(self) -> str:
        """End the worker, and return the end of what it printed."""
        try:
            if self.alive and not self._busy:
                self.resume()
                with suppress(WorkerError, OutOfTime):
                    self.ask("close", CLOSE_TIMEOUT_S)
        finally:
            self.kill()
            self._reaper.communicate(b"\n")
            self._connection.close()
        with self._output:
            return self._printed(100_000)

    def death(self) -> WorkerError:
        """Say why the worker is gone."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(CLOSE_TIMEOUT_S)
        self.kill()
        status = self._process.wait()
        if status == -signal.SIGKILL and _oom_kills() > self._oom_kills:
            return WorkerError("out of memory", "the system ran out of memory and killed it")
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        last = self._printed(2000).strip().rpartition("\n")[2]
        return WorkerError("crash", f"the worker died ({how})" + (f": {last}" if last else ""))

    def fork(self, tag: str, *files: int) -> "Fork":
        """Have a template fork a worker that has these files as its socket and its output."""
        with self._forking, socket.socket(fileno=os.dup(self._connection.fileno())) as ours:
            self.send("fork", tag=tag)
            with suppress(OSError):
                socket.send_fds(ours, [b"f"], files)
            return Fork(self.receive(FORK_TIMEOUT_S), self)

    def reap(self, pid: int) -> int:
        """The exit status of one of a template's forks, which has ended."""
        with self._forking:
            try:
                return self.ask("reap", pid=pid)
            except WorkerError:  # the template was killed, and nobody else knows
                return -signal.SIGKILL

    def _answers_within(self, timeout_s: float) -> bool:
        if not (limit := self._memory_limit):
            return self._connection.poll(timeout_s)
        deadline = time.monotonic() + timeout_s
        while not self._connection.poll(MEMORY_POLL_S):
            if limit.free_bytes() < MIN_FREE_SHARE * limit.bytes:
                self.kill()
                raise WorkerError("out of memory", "it was stopped at the container's memory limit")
            if time.monotonic() > deadline:
                return False
        return True

    def _printed(self, limit: int) -> str:
        fd = self._output.fileno()
        start = max(os.fstat(fd).st_size - limit, 0)
        text = os.pread(fd, limit, start).decode(errors="replace")
        # A cut line could hold part of a secret, which would not be recognised.
        return redact(text.partition("\n")[2] if start else text)

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)


class Fork:
    """A template's child, with the methods of `subprocess.Popen` that a `Worker` uses."""

    def __init__(self, pid: int, template: Worker) -> None:
        self.pid, self._template = pid, template
        self._pidfd = os.pidfd_open(pid)  # type: ignore[attr-defined,unused-ignore]
        self._status: int | None = None

    def poll(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)
        return None

    def wait(self, timeout: float | None = None) -> int:
        if self._status is None:
            if not wait([self._pidfd], timeout):
                raise subprocess.TimeoutExpired("worker", timeout or 0)
            self._status = self._template.reap(self.pid)
            os.close(self._pidfd)
        return self._status


def _interpreter(launch: Launch, tag: str, connection: int, output: int) -> subprocess.Popen[bytes]:
    threads = launch.system.threads
    limits = dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}
    arguments = [connection, launch.package_dir, *launch.import_paths]
    try:
        return subprocess.Popen(
            [launch.python, "-P", "-u", BOOT, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=[connection],
            env={**os.environ, **limits, **launch.environment, tag: "1"},
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(
            f"system {launch.system.name}: cannot run {launch.python}: {error.strerror}"
        ) from None


def _oom_kills() -> int:
    with suppress(OSError):
        for line in Path("/proc/vmstat").read_text().splitlines():
            if line.startswith("oom_kill "):
                return int(line.split()[1])
    return 0
