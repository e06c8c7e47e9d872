"""`unitrace compare`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from unitrace._cli._analysing import Analysing
from unitrace._cli._command import FAULT
from unitrace._cli._output import Format, Output, write
from unitrace._cli._reading import Reading
from unitrace._cli._tables import Calibrate
from unitrace._render._safety import printable

if TYPE_CHECKING:
    from unitrace._input import Input, Inputs
    from unitrace.schema import Trace


def compare(
    base: Annotated[str, typer.Argument(metavar="BASE", help="A trace, or a directory of repeated runs.")],
    others: Annotated[list[str], typer.Argument(metavar="OTHER", help="What to compare with it, likewise.")],
    output: Output,
    analysing: Analysing,
    reading: Reading,
    fail_over: Annotated[
        str | None, typer.Option(metavar="N%", help="Exit 1 if a step is surely slower by more than this, such as 5%.")
    ] = None,
    calibrate: Calibrate = None,
) -> None:
    """Say what changed between runs, of one framework or several, and whether the change is real."""
    from unitrace._comparison import compare_traces, parse_limit
    from unitrace._input._find import label_of

    limit = parse_limit(fail_over)
    sides = [(label_of(path), _traces(reading, reading.find(path, every_capture=True))) for path in (base, *others)]
    result = compare_traces(sides, analysing.options(), limit, reading.one(calibrate) if calibrate else None)
    output.show(result)
    if output.format in (Format.JSON, Format.CSV):  # a log should say why the job failed
        for outcome in result.outcomes:
            if outcome.gate:
                write(printable(outcome.gate), sys.stderr)
    if result.failed:
        raise typer.Exit(FAULT)


def _traces(reading: Reading, found: "Inputs") -> Iterator["Trace"]:
    from unitrace._input._read import add_notices

    def read(input: "Input") -> "Trace":
        trace = reading.read(input)
        add_notices(trace, found.notices)
        return trace

    return map(read, found.inputs)
