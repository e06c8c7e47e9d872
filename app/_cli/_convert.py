"""`unitrace convert`."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated

import typer

from unitrace._cli._analysing import Selecting
from unitrace._cli._command import UNUSABLE
from unitrace._cli._output import warn, write
from unitrace._cli._reading import Reading, TraceArgument
from unitrace._render._safety import printable

if TYPE_CHECKING:
    from unitrace._input import Input

_SOURCE_SUFFIXES = {".gz", ".zst", ".bz2", ".xz", ".json", ".pb", ".xplane", ".trace", ".pt", ".unitrace"}


def convert(
    trace: TraceArgument,
    selecting: Selecting,
    reading: Reading,
    out: Annotated[
        str, typer.Option("-o", "--output", metavar="OUT", help="The file to write; a directory for several traces.")
    ],
) -> None:
    """Convert a trace, or each trace of a directory, to a small file that loads fast."""
    from unitrace.schema import UnreadableTrace
    from unitrace.schema._atomic import refuse_overwriting

    found = reading.find(trace)
    targets = _targets(found.inputs, out, ".unitrace")
    sources = {input.path for input in found.inputs if input.path}
    for target in filter(Path.exists, targets):
        refuse_overwriting(target, sources)
    warn(notice.message for notice in found.notices)
    failed = 0
    for input, target in zip(found.inputs, targets, strict=True):
        try:
            whole = reading.read(input, keep_attributes=True)
        except UnreadableTrace as error:
            if len(targets) == 1:
                raise
            failed += 1
            warn([f"left out {error}"])
            continue
        part = selecting.analyze(whole).excerpt
        if target != Path(out):
            _make_folder(target.parent)
        part.save(target)
        warn(f"{input.label}: " * (len(targets) > 1) + notice.message for notice in whole.warnings)
        write(printable(f"Wrote {target}"), sys.stderr)
    if failed == len(targets) or (failed and reading.strict):
        raise typer.Exit(UNUSABLE)


def _targets(inputs: Sequence["Input"], out: str, suffix: str) -> list[Path]:
    """Where each input goes. In a directory, files keep their names, with their folders' where two would clash."""
    if len(inputs) == 1 and not out.endswith(("/", os.sep)) and not Path(out).is_dir():
        return [Path(out)]
    paths = [PurePath(input.label) for input in inputs]
    counts = Counter(map(_stem, paths))
    stems = [_stem(path) if counts[_stem(path)] == 1 else f"{path.parent.name}-{path.name}" for path in paths]
    counts = Counter(stems)
    return [
        Path(out, f"{stem}-{index}{suffix}" if counts[stem] > 1 else stem + suffix) for index, stem in enumerate(stems)
    ]


def _stem(path: PurePath) -> str:
    while path.suffix.lower() in _SOURCE_SUFFIXES:
        path = path.with_suffix("")
    return path.name


def _make_folder(folder: Path) -> None:
    from unitrace.schema import UsageError

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{folder}: the directory cannot be made ({error.strerror}). Choose another name.") from error
