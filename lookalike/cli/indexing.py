"""The commands that build and look after an index."""

from __future__ import annotations

import time
from collections import Counter
from typing import Annotated

import typer

import lookalike
from indexer.choices import DETAILS, PRESETS, TIMEOUT_SECONDS
from lookalike.cli.declaring import Text, Texts, argument, choice, flag, option
from lookalike.cli.options import (
    IndexOption,
    JsonOption,
    ModelDirOption,
    ModelOption,
    WaitOption,
    WorkersOption,
)
from lookalike.cli.output import (
    megabytes,
    progress_display,
    say,
    say_failed,
    show,
    show_json,
    show_result,
    show_table,
)
from lookalike.output.text import counted

_MOST_LISTED = 20


def index(
    folders: Annotated[
        Texts, argument("SOURCE...", "Folders, files, archives or URLs. Default: all earlier ones.")
    ] = None,
    index: IndexOption = None,
    model: ModelOption = None,
    preset: Annotated[
        Text, choice(PRESETS, "For a new index: compact is faster, and takes 10 KB an image.")
    ] = None,
    detail: Annotated[
        Text,
        choice(DETAILS, "Tiles, which find small pictures: for no image, for scans or for all."),
    ] = None,
    model_dir: ModelDirOption = None,
    workers: WorkersOption = None,
    scheduler: Annotated[Text, option("ADDRESS", "Read the images on this Dask cluster.")] = None,
    timeout: Annotated[
        float, option("SECONDS", "Allowed for a file, plus 2 for each megabyte.", min=1, max=1e6)
    ] = TIMEOUT_SECONDS,
    retry_failed: Annotated[
        bool, flag("--retry-failed", "Try failed files again even if unchanged.")
    ] = False,
    repair: Annotated[
        bool, flag("--repair", "Read the images of damaged index files again.")
    ] = False,
    text: Annotated[
        bool | None, flag("--text/--no-text", "Allow search by words, with an 812 MB model.")
    ] = None,
    wait: WaitOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Create the index, or bring it up to date with its folders."""
    began = time.monotonic()
    with progress_display() as progress:
        report = lookalike.build(
            folders or [],
            index,
            model=model,
            model_dir=model_dir,
            workers=workers,
            timeout=timeout,
            retry_failed=retry_failed,
            repair=repair,
            text=text,
            preset=preset,
            scheduler=scheduler,
            detail=detail,
            wait=wait,
            progress=progress,
        )
    warn_of_problems(report)
    show_result(as_json, report, f"{summary(report)} Took {time.monotonic() - began:.1f} s.")


def summary(report: lookalike.BuildReport) -> str:
    counts = {name: getattr(report, name) for name in ("added", "updated", "moved", "removed")}
    counts |= {"unchanged": report.unchanged, "skipped": len(report.skipped)}
    counts["failed"] = len(report.failed)
    listed = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n or name == "added")
    retrained = " Its vocabulary was retrained." if report.retrained else ""
    return f"{listed}. The index holds {counted(report.images, 'image')}.{retrained}"


def warn_of_problems(report: lookalike.BuildReport) -> None:
    say_failed(report.failed[:_MOST_LISTED])
    reasons = Counter(problem.reason for problem in report.skipped)
    example = {problem.reason: problem.path for problem in reversed(report.skipped)}
    for reason, count in reasons.most_common(_MOST_LISTED):
        more = f" and {count - 1:,} more" if count > 1 else ""
        say(f"Skipped: {example[reason]}{more}: {reason}")
    if max(len(report.failed), len(reasons)) > _MOST_LISTED:
        say("'lookalike status --problems' lists them all.")
    for note in report.notes:
        say(note)


def status(
    index: IndexOption = None,
    problems: Annotated[bool, flag("--problems", "List every failed and skipped file.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Say what the index holds, and which files it could not take."""
    state = lookalike.status(index)
    if as_json:
        return show_json(state)
    each = (state.bytes - state.model_bytes - state.copy_bytes) / max(state.images, 1) / 1000
    parts = f" ({state.rows:,} with pages, tiles and frames)" * (state.rows > state.images)
    rows = [
        ("Index", state.path),
        ("Images", f"{state.images:,}{parts}"),
        ("Size", megabytes(state.bytes) + (f", {each:.1f} KB an image" if state.images else "")),
        *[("By key", f"{state.keyed:,}, whose copies take {megabytes(state.copy_bytes)}")]
        * bool(state.keyed),
        ("Model", f"{state.model}, {state.preset} preset"),
        (
            "Detail",
            f"{state.detail}, for new files"
            if any("--detail" in note for note in state.notes)
            else state.detail,
        ),
        ("Words", f"{state.words:,}" + (" (retraining is unfinished)" * state.retraining)),
        ("Segments", state.segments),
        ("Format", state.format_version),
        ("Text search", "on" if state.text_search else "off"),
        *(("Field", f"{name} ({kind})") for name, kind in state.fields.items()),
        *(("Detector", name) for name in state.detectors),
        *(("Folder", source) for source in state.sources),
    ]
    show_table(rows)
    for note in state.notes:
        show()
        show(note)
    for title, found in (("Failed", state.failed), ("Skipped", state.skipped)):
        if found:
            show()
            show(f"{title}: {counted(len(found), 'file')}")
            for problem in found if problems else found[:_MOST_LISTED]:
                show(f"  {problem.path}: {problem.reason}")
            if not problems and len(found) > _MOST_LISTED:
                show("  ... --problems lists them all")
    return None


def check(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """Verify every file of the index against its checksum."""
    with progress_display() as progress:
        report = lookalike.check(index, progress=progress)
    if as_json:
        show_json({"ok": report.ok, **vars(report)})
    elif report.ok:
        show(f"The index is intact: {counted(report.files, 'file')} checked.")
    for damage in report.damage:
        say(f"{damage.path} {damage.problem}.")
    for repair in dict.fromkeys(damage.repair for damage in report.damage):
        say(repair)
    if not report.ok:
        raise typer.Exit(1)


def compact(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """Merge the segments, and give back the space of removed images."""
    with progress_display() as progress:
        report = lookalike.compact(index, progress=progress)
    change = f"{counted(report.segments_before, 'segment')} became {report.segments}"
    show_result(as_json, report, f"{change}; {megabytes(report.bytes_freed)} freed.")


def remove(
    paths: Annotated[list[str], argument("PATH...", "Images, keys or folders.")],
    index: IndexOption = None,
    wait: WaitOption = 0,
    as_json: JsonOption = False,
) -> None:
    """Forget images. The files themselves are not touched."""
    removed = lookalike.remove(paths, index, wait=wait)
    show_result(as_json, {"removed": removed}, f"Forgot {counted(removed, 'image')}.")


def relocate(
    old: Annotated[str, typer.Argument(help="Where the folder was when it was indexed.")],
    new: Annotated[str, typer.Argument(help="Where it is now.")],
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Point the index at a folder that has moved, without reading its images."""
    moved = lookalike.relocate(old, new, index)
    show_result(as_json, {"moved": moved}, f"Relocated {counted(moved, 'image')}.")
