"""Word error rates on the held-out speakers, for choosing settings."""

from collections.abc import Sequence

from asrbench.data.clip import Clip
from asrbench.elastic.model import Transducer
from asrbench.elastic.recognizer import transcribe
from asrbench.elastic.training.corpus import samples_of, words_of
from asrbench.scoring.errors import count_errors

BATCH = 32


def held_out_wer(model: Transducer, clips: Sequence[Clip]) -> dict[str, float]:
    """Greedy WER in percent: offline, and at the narrowest trained width and twice that."""
    config = model.config
    low, high = config.chunk_ms
    widths = [low, min(2 * low, high)] if config.full_context < 1 else []
    clips = sorted(clips, key=lambda clip: clip.duration_s)
    texts: dict[int | None, list[str]] = {w: [] for w in (*widths, config.offline_chunk_ms)}
    for first in range(0, len(clips), BATCH):
        audio = [samples_of(clip) for clip in clips[first : first + BATCH]]
        for width, heard in texts.items():
            heard += [transcript.text for transcript in transcribe(model, audio, width)]
    references = [" ".join(words_of(clip)) for clip in clips]
    rates = {}
    for width, heard in texts.items():
        counts = count_errors(references, heard)
        rate = 100 * counts["errors"].sum() / counts["words"].sum()
        rates[f"{width} ms" if width else "full context"] = round(float(rate), 2)
    return rates
