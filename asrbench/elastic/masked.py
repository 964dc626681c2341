"""The encoder's view of whole utterances at once, cut into chunks by masks.

A mask that simply reached past each chunk would add a chunk of look-ahead with every layer, since
the frames that it reached have seen all of their own chunk. So, as in Emformer, each chunk gets
private copies of the input frames that follow it. They go through every layer as part of that
chunk, no other chunk sees them, and they are dropped at the top.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from asrbench.elastic.config import Chunking
from asrbench.elastic.context import Positions, Prefix, Relative, Shape


def chunk_ends(config: Chunking, frames: int, chunk_ms: int | None) -> list[int]:
    if chunk_ms is None:
        return [frames]
    count = (frames + config.right_frames) * config.frame_ms // chunk_ms
    ends = {config.chunk_end(chunk, chunk_ms) for chunk in range(1, count + 1)}
    return sorted((ends | {frames}) - {0})


class Masked:
    """A `Context` over each utterance's real frames, followed by all its chunks' copies."""

    def __init__(
        self, config: Chunking, shape: Shape, x: Tensor, lengths: Tensor, chunk_ms: int | None
    ) -> None:
        self.batch, frames, self.dim = x.shape
        self.heads, self.frames = shape.heads, frames
        self.norm: tuple[Any, ...] = ((self.dim,),)
        right, device = config.right_frames, x.device
        edges = torch.tensor([0, *chunk_ends(config, frames, chunk_ms)])
        real = torch.arange(frames)
        time = torch.cat([real, (edges[1:, None] + torch.arange(right)).flatten()])
        owners = torch.arange(len(edges) - 1).repeat_interleave(right)
        chunk = torch.cat([torch.bucketize(real, edges[1:], right=True), owners])
        time, chunk, start, end = torch.stack([time, chunk, edges[chunk], edges[chunk + 1]]).to(
            device, non_blocking=True
        )
        #: The input frame at each place of the extended sequence.
        self.source = time.clamp(max=frames - 1)
        valid = time < lengths[:, None]

        is_real = torch.arange(len(time), device=device) < frames
        left = is_real & (time < start[:, None]) & (time >= start[:, None] - config.left_frames)
        visible = left | (chunk == chunk[:, None])
        # Padding may attend to padding, so that no row is empty.
        visible = visible & (valid[:, None, :] | ~valid[:, :, None])
        widest = int(edges.diff().max()) + right - 1
        back = min(frames + right, widest + config.left_frames)
        mask = torch.where(visible[:, None], 0.0, -torch.inf).to(x.dtype)
        self.positions = Positions(time[:, None] - time, widest, back, shape.heads, mask)

        half = shape.kernel // 2
        wanted = time[:, None] + torch.arange(-half, half + 1, device=device)
        beyond = wanted - end[:, None]
        place = torch.where(beyond < 0, wanted, frames + chunk[:, None] * right + beyond)
        readable = (beyond < right) & (wanted >= (0 if config.boundary_aware else start[:, None]))
        #: For each place and tap, the place that it reads. One past the last stands for zero.
        self.reads = torch.where(readable, place, len(time)).flatten()
        self.valid = valid[:, :, None]
        last = torch.minimum(end + right, lengths[:, None]) - 1
        self.future = (last - time).clamp(0, half).flatten()

    def extend(self, x: Tensor) -> Tensor:
        """The input's (batch, frames, dim) as the matrix of real frames and copies."""
        return x.index_select(1, self.source).view(-1, self.dim)

    def attend(
        self,
        layer: int,
        qkv: Tensor,
        relative: Relative | None = None,
        prefix: Prefix | None = None,
    ) -> Tensor:
        query, key, value = self._split(qkv.view(self.batch, -1, 3 * self.dim))
        bias = self.positions.bias(query, relative)
        if prefix:
            _, keys, values = self._split(prefix.rows.expand(self.batch, -1, -1))
            key, value = torch.cat((keys, key), 2), torch.cat((values, value), 2)
            bias = prefix.before(bias)
        mixed = F.scaled_dot_product_attention(query, key, value, bias)
        return mixed.transpose(1, 2).reshape(-1, self.dim)

    def _split(self, rows: Tensor) -> Tensor:
        """(batch, rows, 3 * dim) to (3, batch, heads, rows, size)."""
        return rows.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def windows(self, layer: int, x: Tensor) -> Tensor:
        rows = F.pad(x.view(self.batch, -1, self.dim) * self.valid, (0, 0, 0, 1))
        return rows.index_select(1, self.reads).view(len(x), -1, self.dim)
