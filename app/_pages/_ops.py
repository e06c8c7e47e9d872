"""The operator table."""

from collections.abc import Sequence

from unitrace._pages._common import TOP, Scale, coverage, family_label, first, left_out, times
from unitrace._render._document import Column, Document, Grid, Paragraph
from unitrace.core import _words as words
from unitrace.core._ops import AnnotationRow, OpRow, OpTable
from unitrace.core._options import Grouping

_UNCLASSIFIED_SHOWN = 5
_FUSED_SHOWN = 4
_PLURALS = {Grouping.FAMILY: "families", Grouping.PHASE: "phases", Grouping.ANNOTATION: "annotations"}


def page(table: OpTable, top: int | None = None) -> Document:
    noun = _PLURALS.get(table.by, "operators")
    if not table.rows:
        return [Paragraph(f"There are no {noun} in this window.")]
    rows = first(table.rows, TOP if top is None else top)
    blocks: Document = [_annotations(table, rows) if table.by == Grouping.ANNOTATION else _operators(table, rows, noun)]
    if table.unclassified and table.by != Grouping.ANNOTATION:
        names = [words.shorten(name, 40) for name in table.unclassified[:_UNCLASSIFIED_SHOWN]]
        more = len(table.unclassified) - len(names)
        names += [f"{more} more"] * (more > 0)
        blocks.append(Paragraph(f"No rule knows the family of {words.listing(names)}. --rules FILE adds your own."))
    return blocks


def _operators(table: OpTable, rows: Sequence[OpRow], noun: str) -> Grid:
    on_device = any(row.device_ns for row in table.rows)
    scale = Scale.of((ns for row in rows for ns in (row.self_ns, row.device_ns)), table.per_steps)

    def main_ns(row: OpRow) -> int:
        return row.device_ns or 0 if on_device else row.self_ns

    total, named = sum(map(main_ns, table.rows)), table.by == Grouping.NAME
    columns = [Column("operator" if named else table.by.value, "name"), *[Column("family", "label")] * named]
    columns += [
        Column("calls"),
        Column(f"host {scale.unit}"),
        *[Column(f"device {scale.unit}")] * on_device,
        Column("share"),
    ]
    cells = [
        [
            _name(row) if named else family_label(row.name),
            *[family_label(row.family)] * named,
            times(row.count, table.per_steps),
            ("~" if row.estimated_ns else "") + scale(row.self_ns),
            *[scale(row.device_ns)] * on_device,
            words.percent(main_ns(row), total),
        ]
        for row in rows
    ]
    side = "device" if on_device else "host"
    notes = [
        left_out(len(rows), len(table.rows), noun, f"{words.percent(sum(map(main_ns, rows)), total)} of {side} time"),
        "Host time leaves out the calls inside an operator.",
        "Share is of device time." * on_device,
        "~ marks an estimate." * any(row.estimated_ns for row in rows),
    ]
    return Grid(columns, cells, f"{noun.capitalize()} {coverage(table)}", " ".join(filter(None, notes)))


def _name(row: OpRow) -> str:
    if not row.fused:
        return row.name
    held = [*row.fused[:_FUSED_SHOWN], *["…"] * (len(row.fused) > _FUSED_SHOWN)]
    return f"{row.name} (fuses {', '.join(held)})"


def _annotations(table: OpTable, rows: Sequence[OpRow]) -> Grid:
    labels = [row for row in rows if isinstance(row, AnnotationRow)]
    on_device = any(row.device_ns for row in labels)
    scale = Scale.of((row.total_ns for row in labels), table.per_steps)
    columns = [Column("annotation", "label"), Column("calls"), Column(f"lasts {scale.unit}")]
    columns += [Column(f"operators {scale.unit}"), *[Column(f"device {scale.unit}")] * on_device]
    cells = [
        [row.name, times(row.count, table.per_steps), scale(row.total_ns), scale(row.self_ns)]
        + [scale(row.device_ns)] * on_device
        for row in labels
    ]
    note = f"{left_out(len(rows), len(table.rows), 'annotations')} --during NAME analyses one alone."
    return Grid(columns, cells, f"Annotations {coverage(table)}", note.strip())
