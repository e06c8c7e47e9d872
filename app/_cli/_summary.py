"""`unitrace summary`."""

from typing import TYPE_CHECKING, Any

from unitrace._cli._analysing import Analysing
from unitrace._cli._output import Output
from unitrace._cli._reading import Reading, TraceArguments
from unitrace._render._document import Document, Paragraph

if TYPE_CHECKING:
    from unitrace._results import Summary


def summary(traces: TraceArguments, output: Output, analysing: Analysing, reading: Reading) -> None:
    """Say where a step's time goes, and what to change."""
    from unitrace._input._read import add_notices

    summaries: list[Summary] = []
    for found in map(reading.find, traces):
        for input in found.inputs:
            trace = reading.read(input)
            add_notices(trace, found.notices)
            summaries.append(analysing.analyze(trace).summary)
    many = len(summaries) > 1

    def page() -> Document:
        return [
            block for each in summaries for block in [*[Paragraph(f"== {each.source}")] * many, *each._page(output.top)]
        ]

    output.emit(
        page=page,
        data=lambda: {"traces": [each.model_dump() for each in summaries]},
        rows=lambda: map(csv_row, summaries),
        warnings=[f"{each.source}: " * many + warning.message for each in summaries for warning in each.warnings],
    )


def csv_row(summary: "Summary") -> dict[str, Any]:
    """A summary's figures, flat enough for a spreadsheet."""
    kept = {"source", "framework", "rank", "window", "window_ns", "per_steps", "device", "event_counts", "breakdown_ns"}
    device = next((device for device in summary.devices if device.name == summary.device), None)
    return {
        **summary.model_dump(include=kept),
        "busy_ns": device and device.busy_ns,
        "idle_ns": device and device.idle_ns,
        "steps": summary.steps.model_dump(exclude={"kinds"}),
        "findings": " ".join(finding.id for finding in summary.findings),
        "warnings": " ".join(warning.code for warning in summary.warnings),
    }
