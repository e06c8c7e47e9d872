"""The report on one trace."""

from collections.abc import Iterator, Sequence
from typing import Any

from unitrace._analysis import Analysis
from unitrace._pages import _summary as layout
from unitrace._render._document import Commands, Grid, Items, Paragraph
from unitrace._report._charts import steps_chart, timeline_chart
from unitrace._report._parts import Fold, Opening, Page, Part, Report, Section, Tabs, Warnings
from unitrace._results import Summary
from unitrace._shown import Shown
from unitrace.core import _words as words

MOST_ROWS = 500
MOST_BARS = 20_000
"""Of all the timelines in a report."""
_MOST_SITES = 20
_MOST_MODULES = 1_500
_MOST_GROUPS = 12


def trace_report(analysis: Analysis) -> Report:
    summary = analysis.summary
    return Report(
        title=layout.describe_run(summary).removesuffix("."),
        subtitle=summary.source,
        opening=opening(summary),
        sections=sections(analysis, MOST_BARS),
    )


def opening(summary: Summary) -> list[Part]:
    """The verdict, the findings and the warnings."""
    sentences = [f"{layout.describe_pace(summary)} {summary.verdict}", layout.describe_steps(summary)]
    return [Opening(sentences, list(_figures(summary))), *findings(summary), *warnings(summary)]


def findings(summary: Summary) -> list[Part]:
    found = layout.findings_list(summary, summary.findings, 0)
    return [Page([found], "summary")] if found else []


def warnings(result: Any, known: Sequence[Any] = ()) -> list[Part]:
    """Those of a result's warnings that the reader has not seen yet."""
    messages = [each.message for each in result.warnings if each not in known]
    return [Warnings(messages)] if messages else []


def sections(analysis: Analysis, most_bars: int) -> list[Section]:
    """Everything after the opening. It holds on to no part of the trace."""
    summary, view = analysis.summary, analysis._study.view

    def shown(result: Shown, command: str, top: int = MOST_ROWS, **how: bool) -> list[Part]:
        return [Page(result._page(top), command, **how), *warnings(result, summary.warnings)]

    operators = [
        (f"By {label}", shown(analysis.ops_by(by), f"ops --by {by}", is_flat=True))
        for label, by in (("operator", "name"), ("family", "family"), ("phase", "phase"), ("annotation", "annotation"))
    ]
    timeline, groups = timeline_chart(view, most_bars), analysis.groups
    found = {
        "Where the time goes": _breakdown(summary),
        "Steps": _steps(analysis),
        "A typical step" if len(view.steps) else "Timeline": [timeline] if timeline else [],
        "Idle time": shown(analysis.idle, "idle", _MOST_SITES, has_causes=True),
        "Modules": shown(analysis.modules, "modules", _MOST_MODULES),
        "Operators": [Tabs(operators)],
        "Groups": shown(groups, "groups", _MOST_GROUPS, is_flat=True) if groups.rows or groups.fused else [],
    }
    return [Section(title, parts) for title, parts in found.items() if parts]


def _figures(summary: Summary) -> Iterator[tuple[str, str]]:
    kinds, whole = summary.steps.kinds, summary.window_ns
    if summary.per_steps and kinds:
        step = f"{words.shorten(kinds[0].name, 24)} step" if len(kinds) > 1 else "step"
        yield words.duration(kinds[0].median_ns), f"median {step}" if kinds[0].count > 1 else f"the one {step}"
    else:
        yield words.duration(whole), "selected" if summary.window == "selection" else "whole trace"
    for device in summary.devices:
        if device.name == summary.device:
            yield words.percent(device.busy_ns, whole), f"{device.name} working"
            yield words.percent(device.idle_ns, whole), f"{device.name} waiting"
    if summary.mode == "host":
        yield words.percent(summary.breakdown_ns["compute"], whole), "operators running"
    if summary.per_steps:
        yield f"{summary.per_steps:,} of {summary.steps.count:,}", "steps analysed"


def _breakdown(summary: Summary) -> list[Part]:
    """What the summary's page has from its table on."""
    blocks = [block for block in summary._page(0) if not isinstance(block, Commands | Items)]
    first = next((place for place, block in enumerate(blocks) if isinstance(block, Grid)), None)
    return [] if first is None else [Page(blocks[first:], "summary", has_causes=True)]


def _steps(analysis: Analysis) -> list[Part]:
    if (chart := steps_chart(analysis._study.view)) is None:
        return [Page(analysis.steps._page(), "steps")]
    if analysis.summary.steps.count > MOST_ROWS:
        return [chart, Page([Paragraph("`unitrace steps` lists each step.")], "steps")]
    return [chart, Fold("Each step in figures", [Page(analysis.steps._page(0), "steps", is_flat=True)])]
