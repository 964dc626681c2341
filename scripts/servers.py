"""Run a command while two third-party speech servers serve whisper-tiny on loopback.

    python scripts/servers.py asrbench run suites/servers.yaml

They are `transformers serve` on port 18000 and `wyoming-faster-whisper` on port 18300, from the
`dev` extra. The model is converted for CTranslate2 into data/whisper-tiny-ct2 on first use.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

MODEL = "openai/whisper-tiny"
CONVERTED = Path(__file__).resolve().parents[1] / "data" / "whisper-tiny-ct2"
HOST = "127.0.0.1"
START_TIMEOUT_S = 600

# Without the first, the `transformers` command looks for a newer release of itself.
ENVIRONMENT = {
    **os.environ,
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
}


def convert(folder: Path) -> Path:
    """Convert the model for CTranslate2, unless the folder is there."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            partial = Path(scratch, "model")
            command = ["ct2-transformers-converter", "--model", MODEL, "--output_dir", str(partial)]
            files = ["--copy_files", "tokenizer.json", "preprocessor_config.json"]
            subprocess.run([*command, *files], env=ENVIRONMENT, check=True)
            partial.rename(folder)
    return folder


def transformers_serve(port: int, threads: int) -> AbstractContextManager[None]:
    options = f"--host {HOST} --port {port} --device cpu --dtype float32"
    return _serving(["transformers", "serve", MODEL, *options.split()], port, threads)


def wyoming_faster_whisper(model: Path, port: int, threads: int) -> AbstractContextManager[None]:
    options = (
        f"--uri tcp://{HOST}:{port} --stt-library faster-whisper --local-files-only --device cpu "
        f"--language en --compute-type int8 --beam-size 1 --cpu-threads {threads}"
    )
    paths = ["--model", str(model), "--data-dir", str(model.parent)]
    command = [sys.executable, "-m", "wyoming_faster_whisper", *paths, *options.split()]
    return _serving(command, port, threads)


@contextmanager
def _serving(command: list[str], port: int, threads: int) -> Iterator[None]:
    if _listening(port):
        raise RuntimeError(f"something else is listening on port {port}")
    with tempfile.TemporaryFile("w+") as output:
        server = subprocess.Popen(
            command,
            env={**ENVIRONMENT, "OMP_NUM_THREADS": str(threads)},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not _listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    output.seek(0)
                    raise RuntimeError(f"{' '.join(command)} did not start:\n{output.read()}")
                time.sleep(0.1)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def main(command: list[str]) -> int:
    if not command or command[0].startswith("-"):
        print(__doc__)
        return 2
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with (
        transformers_serve(18000, threads=2),
        wyoming_faster_whisper(convert(CONVERTED), 18300, threads=2),
    ):
        # Ctrl-C reaches the command too, which may have a partial report to write.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.run(command, env=ENVIRONMENT, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
