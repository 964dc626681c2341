"""One stream: words as they were spoken, against words as they were shown."""

from asrbench.report.charts import canvas
from asrbench.report.charts.canvas import Chart, Look, Looks, Panel
from asrbench.report.sections.build import grouped
from asrbench.results.records import Stream
from asrbench.results.report import Report
from asrbench.results.samples import Samples
from asrbench.scoring.timing import split_words, timeline

MOST_SYSTEMS = 3
#: The clip nearest to this many words is drawn, up to twice as many.
WORDS = 10


def one_stream(report: Report, samples: Samples, looks: Looks) -> Chart:
    """The same clip for a few systems, from the front first, each at its quickest chunk size."""
    rows = sorted(report.live_headline, key=lambda row: row.pareto != "yes")
    ranked = grouped((row for row in rows if row.clips), lambda row: row.system)
    leaders = [(name, own[0].chunk_ms) for name, own in ranked.items()][:MOST_SYSTEMS]
    streams: dict[str, dict[str, Stream]] = {}
    for stream in sorted(samples.streams, key=lambda stream: stream.clock != "paced"):
        whole = stream.measure == "streaming" and not stream.stopped and not stream.silence_s
        if whole and (stream.system, stream.chunk_ms) in leaders:
            streams.setdefault(stream.clips[0], {}).setdefault(stream.system, stream)
    if not streams:
        return Chart([], {})

    def unfit(clip: str) -> tuple:
        reference, own = samples.references[clip], streams[clip].values()
        distance = abs(len(reference.words or (reference.text or "").split()) - WORDS)
        paced = all(stream.clock == "paced" for stream in own)
        return not reference.words, -len(own), distance > WORDS / 3, not paced, distance, clip

    chosen = streams[min(streams, key=unfit)]
    panels = [_draw(chosen[name], samples, looks[name]) for name, _ in leaders if name in chosen]
    return Chart([panel for panel in panels if panel], {})


def _draw(stream: Stream, samples: Samples, look: Look) -> Panel | None:
    shown, reference = timeline(stream.emissions), samples.references[stream.clips[0]]
    spoken = split_words(reference.words or ())[: 2 * WORDS]
    if spoken:
        matched = dict(shown.spoken(reference.words or ()))
        words, seen = [word.word for word in spoken], [matched.get(word) for word in spoken]
    else:
        seen = list(shown.words[: 2 * WORDS])
        words = [word.word for word in shown.words[: 2 * WORDS]]
    if not words:
        return None
    plot = canvas.axes("Seconds from the clip's start", "", height=56 + 16 * len(words), left=82)
    for y, word in enumerate(spoken):
        plot.plot((word.start, word.end), (y, y), color="#aaaaaa", lw=7, solid_capstyle="butt")
    for y, appeared in enumerate(seen):
        if appeared:
            since = spoken[y].end if spoken else appeared.first
            plot.plot((since, appeared.lasting), (y, y), color=look.color, lw=0.8)
    for moment, face, size in (("first", "white", 8), ("lasting", look.color, 5)):
        marks = [(getattr(appeared, moment), y) for y, appeared in enumerate(seen) if appeared]
        plot.plot(
            [x for x, _ in marks], [y for _, y in marks], "o", c=look.color, mfc=face, ms=size
        )
    plot.set_yticks(range(len(words)), [canvas.short(word, 13) for word in words], size=9)
    plot.set_ylim(len(words) - 0.4, -0.6)
    plot.set_xlim(left=0)
    bars = "" if spoken else ", which has no word times to draw as bars"
    caption = f"{stream.system}, {stream.chunk_ms} ms chunks, {stream.clock}: {reference.id}{bars}"
    return canvas.panel(plot, caption)
