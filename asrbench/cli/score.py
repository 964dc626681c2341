"""`asrbench score`: error rates of existing transcripts."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pandas import DataFrame

    from asrbench.scoring.score import Score, Worst

_SHOWN_CHARS = 400
_BARS = "▁▂▃▄▅▆▇█"


def score(
    ref: Annotated[
        Path,
        typer.Argument(
            help="References: a file or a folder. TSV, CSV, Kaldi text, TRN, JSONL, SRT, WebVTT, "
            "STM, CTM or NLP."
        ),
    ],
    hyp: Annotated[Path, typer.Argument(help="Hypotheses, in any of the same formats.")],
    normalizer: Annotated[
        str, typer.Option(help="auto, english, basic, none, leaderboard or ./file.py:function.")
    ] = "auto",
    language: Annotated[str, typer.Option(help="For rows that name none.")] = "en",
    baseline: Annotated[
        Path | None, typer.Option(help="Another system's hypotheses, for a paired difference.")
    ] = None,
    speakers: Annotated[
        Path | None, typer.Option(help="Lines of `id speaker`, like Kaldi's utt2spk.")
    ] = None,
    speaker_pattern: Annotated[
        str | None, typer.Option(help="Finds the speaker in an id, such as '^[^-]+'.")
    ] = None,
    keywords: Annotated[
        Path | None, typer.Option(help="A phrase on each line, for recall and false alarms.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            help="tsv, csv, kaldi, trn, jsonl, lines, srt, vtt, stm, ctm or nlp. Default: detected."
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the errors along long recordings, as .svg or .png.")
    ] = None,
    top: Annotated[int, typer.Option(min=0, help="Worst clips and confusions to list.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Word and character error rates of existing transcripts."""
    import json
    from dataclasses import asdict

    from asrbench.collector import collector_paused
    from asrbench.data.text import phrases
    from asrbench.scoring import pairing
    from asrbench.scoring.score import Scoring

    if speakers and speaker_pattern:
        raise typer.BadParameter("give --speakers or --speaker-pattern, not both")
    if plot and plot.suffix.lower() not in (".svg", ".png"):
        raise typer.BadParameter("name a .svg or .png file", param_hint="--plot")
    paths = [path for path in (hyp, baseline) if path]
    with collector_paused():
        references, *heard = pairing.read_sides(ref, paths, format)
        if speakers:
            references = pairing.with_speakers_from_file(references, speakers)
        if speaker_pattern:
            references = pairing.with_speakers_from_ids(references, speaker_pattern)
        scoring = Scoring(references, normalizer, language, phrases(keywords) if keywords else ())
        counts = list(map(scoring.count, heard))
        result = scoring.score(heard[0], counts[0], counts[1] if baseline else None, top)
    if plot:
        from asrbench.report.charts.along import save

        save(plot, dict(zip(map(str, paths), counts, strict=True)), scoring.metric)
    systems = dict(zip(paths, heard, strict=True))
    for path, hypotheses in systems.items():
        for ids, what in (
            (references.keys() - hypotheses, "missing, and counted as deletions"),
            (hypotheses.keys() - references, "not in the references, and not scored"),
        ):
            if ids:
                count = (
                    f"{len(ids):,} ids such as {min(ids)!r} are"
                    if len(ids) > 1
                    else f"{min(ids)!r} is"
                )
                typer.echo(f"warning: {path}: {count} {what}", err=True)
    if as_json:
        typer.echo(json.dumps(asdict(result), indent=2))
    else:
        for line in _summary(result, bool(keywords), _along(counts[0], scoring.metric)):
            typer.echo(
                "".join(c if c >= " " and not "\x7f" <= c <= "\x9f" else "\ufffd" for c in line)
            )


def _summary(result: "Score", keywords: bool, along: Iterable[str]) -> Iterator[str]:
    r = result
    rates = {
        "wer": f"WER {_rate(r.wer, r.wer_interval)}  {r.errors:,} errors in {r.words:,} words: "
        f"{r.substitutions:,} substituted, {r.deletions:,} deleted, {r.insertions:,} inserted",
        "cer": f"CER {_rate(r.cer, r.cer_interval)}  {r.char_errors:,} errors in {r.chars:,} "
        f"characters: {r.char_substitutions:,} substituted, {r.char_deletions:,} deleted, "
        f"{r.char_insertions:,} inserted",
    }
    yield rates.pop(r.leading_metric)
    yield from rates.values()
    yield from _beyond_wer(r, keywords)
    setting = f"Utterances: {r.utterances:,}. Normalizer: {r.normalizer}."
    yield f"{setting} 95% intervals: {r.interval_basis}."
    if r.baseline:
        against = f"Against the baseline's {r.baseline.baseline_rate:.2f}%: "
        against += f"{r.baseline.difference:+.2f} points of {r.leading_metric.upper()}"
        if r.baseline.interval:
            low, high = r.baseline.interval
            verdict = "better" if high < 0 else "worse" if low > 0 else "no clear difference"
            against += f" [{low:+.2f}, {high:+.2f}], {verdict}"
            if people := r.baseline.few_speakers:
                against += f" for these {people} speakers" if people > 1 else " for this speaker"
        yield from ("", against)
    yield from along
    if r.worst:
        yield from ("", "Most errors")
        for clip in r.worst:
            yield f"  {clip.id}: {clip.errors:,} in {clip.total:,}"
            yield from (f"    {line}" for line in _marked(clip, r.leading_metric))
        yield from ("", "Commonest confusions")
        for found in r.confusions:
            said, heard = found.reference or "(nothing)", found.hypothesis or "(nothing)"
            yield f"  {found.count:>6,}  {said} -> {heard}"


def _beyond_wer(r: "Score", keywords: bool) -> Iterator[str]:
    if r.entities or keywords:
        found = (
            f"Entity recall {_rate(r.entity_recall, None)}  {r.entities_found:,} of {r.entities:,}"
        )
        yield found + f"; keyword false alarms: {r.keyword_false_alarms:,}" * keywords
    if r.numbers:
        yield f"Number recall {r.number_recall:.2f}%  {r.numbers_found:,} of {r.numbers:,}"
    if r.no_speech:
        yield (
            f"Hallucination rate {r.hallucination_rate:.2f}%  {r.invented:,} of {r.no_speech:,} "
            f"utterances with no speech; invented words: {r.invented_words:,}"
        )
    if r.repetitions or r.dropped_stretches:
        yield f"Runaway repetitions: {r.repetitions:,}. Dropped stretches: {r.dropped_stretches:,}."


def _along(counts: "DataFrame", metric: str) -> Iterator[str]:
    """A line of bars for each of the worst long recordings."""
    from asrbench.scoring.stretches import rates, worst

    if len(long := worst(counts, metric)):
        yield from ("", f"{metric.upper()} from start to end (--plot draws it)")
    for clip, stretches in zip(long["clip"], long["stretches"], strict=True):
        _, along = rates(stretches, metric)
        bars = "".join(_BARS[round(7 * rate / max(along.max(), 1))] for rate in along)
        yield f"  {bars}  {along.min():.0f}% to {along.max():.0f}%  {clip}"


def _rate(rate: float | None, interval: tuple[float, float] | None) -> str:
    if rate is None:
        return "undefined"
    return f"{rate:.2f}%" + (f" [{interval[0]:.2f}, {interval[1]:.2f}]" if interval else "")


def _marked(clip: "Worst", metric: str) -> Iterator[str]:
    """The two texts, with each run of words in error between asterisks."""
    from itertools import groupby

    from asrbench.scoring.errors import align_words

    texts = [clip.reference, clip.hypothesis]
    if metric == "wer":
        steps = align_words(*texts)
        runs = [(same, list(run)) for same, run in groupby(steps, lambda s: s[0] == "equal")]
        for side in (0, 1):
            pieces = [
                (same, " ".join(filter(None, (s[1:][side] for s in run)))) for same, run in runs
            ]
            texts[side] = " ".join(words if same else f"*{words or '*'}*" for same, words in pieces)
    for label, text in zip(("ref", "hyp"), texts, strict=True):
        yield f"{label}: {text[:_SHOWN_CHARS]}" + " ..." * (len(text) > _SHOWN_CHARS)
