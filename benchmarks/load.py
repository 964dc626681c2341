"""How late the client sends with 200 paced streams against an echo server on the same machine.

Usage: python benchmarks/load.py [STREAMS...]

The server speaks vosk-server's protocol, and answers every 200 ms chunk at once with new text.
"""

import asyncio
import json
import logging
import socket
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

from websockets.asyncio.server import ServerConnection, serve

import asrbench
from asrbench.results.capacity_records import Level

TARGET_STREAMS = 200
TARGET_MS = 5


async def echo(connection: ServerConnection) -> None:
    frames = 0
    async for message in connection:
        if isinstance(message, bytes):
            frames += 1
            await connection.send(f'{{"partial": "frame {frames}"}}')
        elif "eof" in message:
            return await connection.send(f'{{"text": "frame {frames}"}}')
    return None


def run_server(listener: socket.socket) -> None:
    async def forever() -> None:
        quiet = logging.Logger("echo", logging.CRITICAL)  # A ping is no WebSocket handshake.
        async with serve(echo, sock=listener, compression=None, logger=quiet) as server:
            await server.serve_forever()

    asyncio.run(forever())


def main(streams: list[int]) -> bool:
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as tmp:
        server = Process(target=run_server, args=(listener,), daemon=True)
        server.start()
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
        suite = {
            "warmup": 1,
            "datasets": [{"name": "demo", "path": "asrbench:demo"}],
            "systems": [{"name": "echo", "adapter": "vosk", "options": {"base_url": url}}],
            "measure": {"load": {"streams": streams, "duration_s": 15, "chunk_ms": 200}},
        }
        Path(tmp, "suite.yaml").write_text(json.dumps(suite))
        results = asrbench.run(Path(tmp, "suite.yaml"), Path(tmp, "out"))
        server.kill()
    met = True
    for row, level in zip(results.report.load, results.samples.log.all(Level), strict=True):
        late = row.send_lateness_ms
        print(
            f"{row.level:g} streams ({row.achieved:.0f} playing, {row.errors} errors): "
            f"send lateness {late.median:.2f} ms, p95 {late.p95:.2f} ms over {late.n} chunks; "
            f"p95 delay {row.delay_ms.p95:.1f} ms; client CPU {level.client_cpu:.0%}"
            + ("; the client was the bottleneck" if row.client_limited else "")
        )
        if row.level == TARGET_STREAMS:
            met = late.p95 < TARGET_MS and not row.errors
            print(f"target, a p95 under {TARGET_MS} ms: {'met' if met else 'MISSED'}")
    return met


if __name__ == "__main__":
    sys.exit(0 if main([int(count) for count in sys.argv[1:]] or [TARGET_STREAMS]) else 1)
