"""Word error rates on the held-out speakers, for choosing settings."""

from collections.abc import Sequence

from asrbench.data.clip import Clip
from asrbench.elastic.model import Model
from asrbench.elastic.recognizer import transcribe
from asrbench.elastic.training.corpus import samples_of
from asrbench.elastic.vocabulary import plain_words
from asrbench.scoring.errors import count_errors

#: The audio in a batch, padding included.
BATCH_S = 60


def held_out_wer(
    model: Model, clips: Sequence[Clip], references: Sequence[str]
) -> dict[str, float]:
    """Greedy WER in percent: offline, and at the narrowest trained width and twice that.

    Case and punctuation do not count.
    """
    config = model.config
    low, high = config.chunk_ms
    widths = [low, min(2 * low, high)] if config.full_context < 1 else []
    order = sorted(range(len(clips)), key=lambda n: -clips[n].duration_s)
    expected = [plain_words(references[n]) for n in order]
    texts: dict[int | None, list[str]] = {w: [] for w in (*widths, config.offline_chunk_ms)}
    while order:
        size = max(1, int(BATCH_S / clips[order[0]].duration_s))
        audio, order = [samples_of(clips[n]) for n in order[:size]], order[size:]
        for width, heard in texts.items():
            heard += [plain_words(said.text) for said in transcribe(model, audio, width)]
    rates = {}
    for width, heard in texts.items():
        counts = count_errors(expected, heard)
        rate = 100 * counts["errors"].sum() / max(1, counts["words"].sum())
        rates[f"{width} ms" if width else "full context"] = round(float(rate), 2)
    return rates
