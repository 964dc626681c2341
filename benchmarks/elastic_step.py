"""The streaming encoder step against torchaudio's Emformer.

Both encoders have the same width, depth, heads, chunk and contexts, and Emformer's feed-forward
layer is sized to give it no more parameters. Neither side includes a front end.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torchaudio.models import Emformer

from asrbench.adapters.elastic import find_checkpoint
from asrbench.elastic import checkpoint
from asrbench.elastic.model import Transducer
from asrbench.elastic.streaming import Stepper

WIDTHS_MS = (160, 320, 640, 1200)
ROUNDS, STEPS = 15, 20
TARGET = 2


def size(module: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def emformer_like(model: Transducer, frames: int) -> Emformer:
    c = model.config

    def build(wide: int) -> Emformer:
        contexts = {"left_context_length": c.left_frames, "right_context_length": c.right_frames}
        return Emformer(c.dim, c.heads, wide, c.layers, frames, **contexts).eval()

    spare = (size(model.blocks) - size(build(8))) // (c.layers * (2 * c.dim + 1))
    return build((8 + spare) // 16 * 16)


def race(*steps: Callable[[], object]) -> np.ndarray:
    """(steps, rounds) of median milliseconds, taking turns. A first round fills the caches."""
    times = np.zeros((len(steps), 1 + ROUNDS, STEPS))
    for turn in range(1 + ROUNDS):
        for step, taken in zip(steps, times[:, turn], strict=True):
            for call in range(STEPS):
                start = time.perf_counter()
                step()
                taken[call] = time.perf_counter() - start
    return 1000 * np.median(times[:, 1:], 2)


@torch.inference_mode()
def compare(model: Transducer, chunk_ms: int) -> bool:
    frames = chunk_ms // model.config.frame_ms
    x = torch.randn(frames + model.config.right_frames, model.config.dim)
    ours, emformer = Stepper(model), emformer_like(model, frames)
    batch, lengths, state = x[None], torch.tensor([len(x)]), None

    def emformer_step() -> None:
        nonlocal state
        state = emformer.infer(batch, lengths, state)[2]

    ours_ms, their_ms = np.median(race(lambda: ours.step(x, frames), emformer_step), 1)
    met = their_ms / ours_ms >= TARGET
    print(
        f"{chunk_ms:4} ms: ours {ours_ms:.2f} ms ({size(model.blocks) / 1e6:.2f}M parameters), "
        f"Emformer {their_ms:.2f} ms ({size(emformer) / 1e6:.2f}M): {their_ms / ours_ms:.2f}x, "
        f"target {TARGET}x {'met' if met else 'MISSED'}"
    )
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="elastic")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    model, _ = checkpoint.load(find_checkpoint(arguments.checkpoint, Path.cwd()))
    met = [compare(model, chunk_ms) for chunk_ms in WIDTHS_MS]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
