"""Our beam search against torchaudio's RNNTBeamSearch, on the same weights and encoder output.

Both get the same blank penalty. Torchaudio's runs twice, ranking by its default length-normalised
score and by the plain one, and is credited with the better time and the better error count.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torchaudio.models import RNNTBeamSearch

from asrbench.adapters.elastic import find_checkpoint
from asrbench.data.dataset import load_dataset
from asrbench.data.spec import DatasetSpec
from asrbench.elastic import checkpoint
from asrbench.elastic.model import Transducer
from asrbench.elastic.recognizer import encode
from asrbench.elastic.search import advance
from asrbench.elastic.training.corpus import samples_of, words_of
from asrbench.elastic.vocabulary import BLANK
from asrbench.scoring.errors import count_errors

BEAM, CHUNK_MS, TARGET = 5, 320, 5


class AsRnnt(torch.nn.Module):
    """Our predictor and joint behind torchaudio's interface, whose blank is the last token."""

    def __init__(self, model: Transducer) -> None:
        super().__init__()
        self.model, self.blank = model, len(model.vocabulary) - 1
        self.weight, self.bias = model.output.weight.roll(-1, 0), model.output.bias.roll(-1)
        self.bias[self.blank] -= model.config.blank_penalty

    def transcribe(self, encoded: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.to_joint(encoded), length

    def predict(self, tokens: Tensor, lengths: Tensor, state: list | None) -> tuple:
        if state is None:
            context = torch.full((1, self.model.config.predictor_context), BLANK)
        else:
            context = torch.cat([state[0][0][:, 1:], tokens + 1], 1)
        return self.model.predict(context)[:, None], lengths, [[context]]

    def join(self, frame: Tensor, _: Tensor, predicted: Tensor, lengths: Tensor) -> tuple:
        hidden = torch.relu(frame + predicted)[:, None]
        return torch.nn.functional.linear(hidden, self.weight, self.bias), None, lengths


def ours(model: Transducer, encoded: Tensor) -> str:
    beam = model.new_beam(BEAM)
    advance(model, [beam], [encoded])
    return beam.text()


def theirs(search: RNNTBeamSearch, encoded: Tensor) -> str:
    tokens = search(encoded, torch.tensor(len(encoded)), BEAM)[0][0][1:]
    return search.model.model.vocabulary.spell(token + 1 for token in tokens).strip()


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="data/an4/etc/an4_test.fileids")
    parser.add_argument("--checkpoint", default="elastic")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model, _ = checkpoint.load(find_checkpoint(arguments.checkpoint, Path.cwd()))
    clips = load_dataset(DatasetSpec(name="test", path=arguments.dataset), Path.cwd()).clips
    rnnt = AsRnnt(model)
    searches: dict[str, Callable[[Tensor], str]] = {
        "ours": partial(ours, model),
        "torchaudio, normalised": partial(theirs, RNNTBeamSearch(rnnt, rnnt.blank)),
        "torchaudio, plain": partial(
            theirs, RNNTBeamSearch(rnnt, rnnt.blank, hypo_sort_key=lambda h: h[3])
        ),
    }
    seconds = dict.fromkeys(searches, 0.0)
    texts: dict[str, list[str]] = {name: [] for name in searches}
    for clip in clips:
        (encoded,) = encode(model, [samples_of(clip)], CHUNK_MS)
        for name, search in searches.items():
            start = time.perf_counter()
            texts[name].append(search(encoded))
            seconds[name] += time.perf_counter() - start
    errors = {}
    for name in searches:
        counts = count_errors([" ".join(words_of(clip)) for clip in clips], texts[name])
        counts = counts.sum(numeric_only=True)
        errors[name] = counts["errors"]
        print(
            f"{name}: {seconds[name]:.2f} s, {counts['errors']} errors in {counts['words']} words"
        )
    our_seconds, our_errors = seconds.pop("ours"), errors.pop("ours")
    ratio = min(seconds.values()) / our_seconds
    fast, accurate = ratio >= TARGET, our_errors <= min(errors.values())
    print(f"{ratio:.1f}x as fast, target {TARGET}x {'met' if fast else 'MISSED'}")
    print(f"no worse WER: {'met' if accurate else 'MISSED'}")
    raise SystemExit(not (fast and accurate))


if __name__ == "__main__":
    main()
