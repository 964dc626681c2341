"""The adapted model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from asrbench.elastic.beam import Beam
from asrbench.elastic.config import ParakeetConfig, Precision
from asrbench.elastic.context import Context, Layers
from asrbench.elastic.model import Model
from asrbench.elastic.parakeet import search
from asrbench.elastic.parakeet.base import Base, locate
from asrbench.elastic.parakeet.decoder import Decoder
from asrbench.elastic.parakeet.features import ParakeetFrontEnd
from asrbench.elastic.parakeet.layer import Layer
from asrbench.elastic.parakeet.products import resolve


class Parakeet(Model):
    """A pretrained Parakeet with our updates, which alone make up its `state_dict`.

    Given such a dict as `learnt`, it is for recognition; without, it is for training. An empty
    one gives the pretrained model, which takes whole clips, one at a time. It stays on the device,
    and in the type, of `like`.
    """

    config: ParakeetConfig
    front_end: ParakeetFrontEnd

    def __init__(
        self,
        config: ParakeetConfig,
        like: Tensor,
        precision: Precision = "auto",
        learnt: Mapping[str, Tensor] | None = None,
    ) -> None:
        super().__init__()
        folder = locate(config)
        if not Path(config.base).is_absolute():
            # Updates fit one set of weights, so a branch's name gives way to its commit.
            config = config.model_copy(update={"revision": folder.name})
        self.config, self.precision = config, resolve(precision, like.device)
        self.base = base = Base(folder, like)
        self.shape, self.vocabulary = base.shape, base.vocabulary

        def part(prefix: str) -> dict[str, Tensor] | None:
            if learnt is None:
                return None
            named = (name for name in learnt if name.startswith(prefix))
            return {name.removeprefix(prefix): learnt[name].to(like) for name in named}

        self.front_end = ParakeetFrontEnd(config, base, self.precision)
        self.front_end.causal = learnt != {}
        if learnt:
            self.front_end.load_state_dict(part("front_end.") or {})
        self.blocks = nn.ModuleList(
            Layer(base, n, config, self.precision, part(f"blocks.{n}.updates."))
            for n in range(base.shape.layers)
        )
        self.decoder = Decoder(base, self.precision, trains=learnt is None)

    def layers(self, updated: bool = True, outputs: list[Tensor] | None = None) -> Layers:
        """Without `updated` they are the pretrained ones. Each adds its output to `outputs`."""

        def run(x: Tensor, context: Context) -> Tensor:
            for block in self.blocks:
                x = block.forward(x, context, updated)
                if outputs is not None:
                    outputs.append(x)
            return x

        return run

    def describe(self) -> dict[str, Any]:
        return {
            "dtype": self.precision,
            "max_tokens_per_frame": self.decoder.max_symbols,
            "base": self.config.base,
            "base_revision": self.config.revision,
        }

    def files(self) -> list[Path]:
        return self.base.files

    def new_beam(self, size: int) -> Beam:
        start = search.Place(self.decoder.start)
        return search.DurationBeam(self.vocabulary, self.config.frame_ms, size, start)

    def advance(self, beams: Sequence[Beam], encoded: Sequence[Tensor]) -> None:
        search.advance(self.decoder, beams, encoded, self.config.blank_penalty)
