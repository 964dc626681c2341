"""`asrbench align`: add word times to an English dataset."""

import os
from pathlib import Path
from typing import Annotated

import typer

from asrbench.errors import AsrbenchError, InputError


def align(
    dataset: Annotated[Path, typer.Argument(help="A manifest or a folder, as in a suite.")],
    out: Annotated[Path, typer.Option(help="The JSON Lines manifest to write.")],
    format: Annotated[str | None, typer.Option(help="Default: told from the path.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="ROLE=NAME", help="Such as text=Said; repeatable.")
    ] = None,
    audio_root: Annotated[str | None, typer.Option(help="Where audio paths start.")] = None,
    channel: Annotated[str | None, typer.Option(help="From 0, or mean.")] = None,
    limit: Annotated[int | None, typer.Option(help="Align a sample of this many clips.")] = None,
    allow_commands: Annotated[
        bool, typer.Option("--allow-commands", help="Run the shell commands in the manifest.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="Default: one for each core.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output file.")] = False,
) -> None:
    """Add word times to an English dataset, so that word delay can be measured on it."""
    from dataclasses import replace

    from pydantic import ValidationError
    from rich.console import Console
    from rich.progress import track

    from asrbench.align.clips import align_clips
    from asrbench.data.dataset import load_dataset
    from asrbench.data.derived import materialise
    from asrbench.data.manifest import write_manifest
    from asrbench.data.spec import DatasetSpec

    try:
        spec = DatasetSpec.model_validate(
            {
                "name": dataset.absolute().name or "dataset",
                "path": str(dataset),
                "format": format,
                "columns": dict(pair.partition("=")[::2] for pair in column or ()),
                "audio_root": audio_root,
                "channel": int(channel) if channel and channel.isdecimal() else channel,
                "limit": limit,
                "allow_commands": allow_commands,
            }
        )
    except ValidationError as error:
        raise InputError(*(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
    if out.is_file() and out.stat().st_size and not force:
        raise InputError(f"{out} exists. Choose another --out, or add --force to replace it")
    loaded = load_dataset(spec, Path.cwd(), verify=True)
    if all(clip.text is None for clip in loaded.clips):
        raise InputError(f"{dataset}: has no transcripts to align", *loaded.warnings[:-1])
    _check_writable(out)
    for warning in loaded.warnings:
        typer.echo(f"warning: {warning}", err=True)

    # A manifest can point only at files, so audio from commands or Parquet is saved beside it.
    saved = out.with_name(f"{out.stem}.audio")
    clips = [replace(clip, source=materialise(clip.source, saved)) for clip in loaded.clips]
    console = Console(stderr=True)
    work = align_clips(clips, jobs or os.cpu_count() or 1)
    quiet = not console.is_terminal
    outcomes = list(
        track(work, "Aligning", len(clips), console=console, transient=True, disable=quiet)
    )
    failed = [outcome for outcome in outcomes if outcome.failure]
    for clip, failure in failed:
        typer.echo(f"failed: {clip.id}: {failure}")
    if len(failed) == len(clips):
        raise AsrbenchError("no clip could be aligned, so nothing was written")
    write_manifest((outcome.clip for outcome in outcomes), out)
    kept = f" The other {len(failed):,} are in it unchanged." if failed else ""
    typer.echo(
        f"Wrote {out}, with machine alignments for {len(clips) - len(failed):,} of "
        f"{len(clips):,} clips.{kept}"
    )


def _check_writable(out: Path) -> None:
    """Fail before the work rather than after it."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        is_new = not out.exists()
        out.open("a").close()
        if is_new:
            out.unlink()
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}") from None
