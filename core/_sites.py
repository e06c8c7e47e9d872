"""Where in the user's program each stretch of idle time arises."""

from functools import cached_property

import numpy as np

from unitrace.core import _words as words
from unitrace.core._arrays import Array, combine, follow, nearest, outermost
from unitrace.core._categories import Category
from unitrace.core._spans import FRAMES, SpanIndex
from unitrace.core._study import Study
from unitrace.core._timeline import open_spans
from unitrace.schema import SpanFlag, SpanKind


class Sites:
    """Names sites, as ids in `SpanIndex.names`."""

    def __init__(self, study: Study) -> None:
        self._study, self._spans, self._host = study, study.spans, study.host

    def of(self, segments: Array) -> Array:
        """The site of each of some idle segments of the timeline."""
        spans, timeline = self._spans, self._study.timeline
        span, category = timeline.span[segments], timeline.category[segments]
        site = follow(self._of_span, span, 0)
        # With no user frame, Python's library frames say less than the calls on either side do.
        gaps = (span < 0) | timeline.stalled[segments] & (category == Category.PYTHON) & (follow(self._user, span) <= 0)
        start = timeline.edges[segments[gaps]]
        long = timeline.stalled[segments[gaps]]
        label = self._annotation_at(start)
        before, after = (np.where(long, names, 0) for names in self._neighbours(start))
        number, example = combine(before, after, label, long)
        texts = [self._gap_site(*(int(column[row]) for column in (before, after, label, long))) for row in example]
        site[gaps] = np.array([spans.names.id(text) for text in texts], np.int32)[number]
        return site

    def _gap_site(self, before: int, after: int, label: int, long: int) -> str:
        names = self._spans.names
        where = f" in {words.shorten(names[label])}" if label else ""
        if not long:
            return f"between operators{where}"
        sides = [
            f"{side} {words.shorten(names[name])}" for side, name in (("after", before), ("before", after)) if name
        ]
        return (", ".join(sides) or "outside any operator") + (f",{where}" if where else "")

    @cached_property
    def _user(self) -> Array:
        """The innermost user frame of each span, or the line that the source gives it; else 0."""
        spans = self._spans
        line = spans.by_detail(slice(None), lambda detail: spans.names.id(detail.site or ""), np.int32)
        own = np.where((spans.kind == SpanKind.FRAME) & ~spans.flagged(SpanFlag.LIBRARY), spans.name, line)
        return follow(own, nearest(own > 0, self._up), 0)

    @cached_property
    def _up(self) -> Array:
        spans = self._spans
        return np.where(spans.on_stream | (self._host.up < 0), spans.cause, self._host.up)

    @cached_property
    def _of_span(self) -> Array:
        """The innermost user frame; else the loader, compiler or outermost operator; else the nearest label."""
        spans = self._spans
        named = spans.of_kind(SpanKind.ANNOTATION, SpanKind.MODULE)
        label = nearest(named | (spans.kind == SpanKind.CALL), spans.parent)
        site = np.where(spans.of_kind(*FRAMES) & (label >= 0), label, np.arange(spans.count))
        launch = np.where(spans.is_work & (spans.cause >= 0), spans.cause, -1)
        enclosing = outermost(spans.of_kind(SpanKind.INPUT, SpanKind.COMPILE), spans.within)
        for better in (launch, spans.top_operator, enclosing):
            site = np.where(better >= 0, better, site)
        name = _call_name(spans, site)
        return np.where((self._user > 0) & (spans.kind != SpanKind.PROFILER), self._user, name)

    def _annotation_at(self, times: Array) -> Array:
        """The name of the main thread's innermost annotation at each time, or 0."""
        spans = self._spans
        labels = (spans.kind == SpanKind.ANNOTATION) & (spans.track == self._host.main)
        labels[labels] = ~spans.by_name(spans.name[labels], spans.rules.is_step_mark, bool)
        rows = np.flatnonzero(labels)
        label = follow(rows, np.searchsorted(spans.start[rows], times, side="right") - 1)
        above = follow(nearest(labels, spans.parent), spans.parent)
        for _ in range(_LABEL_LEVELS):
            ended = np.flatnonzero((label >= 0) & (follow(spans.end, label) <= times))
            label[ended] = above[label[ended]]
        return np.where(follow(spans.end, label) > times, follow(spans.name, label, 0), 0)

    def _neighbours(self, times: Array) -> tuple[Array, Array]:
        """The names of the outermost calls that end last before, and start first after, each time."""
        spans, host = self._spans, self._host
        outer = (host.top_call == np.arange(spans.count)) | (host.top_call < 0) & spans.of_kind(*_BARE_CALLS)
        launching = np.unique(spans.track[spans.kind == SpanKind.LAUNCH])
        outer &= host.telling & np.isin(spans.track, [host.main, *launching])
        intervals, rows = open_spans(spans.start, spans.end, np.flatnonzero(outer))
        names = _call_name(spans, rows)
        after = np.searchsorted(intervals.start, times, side="right")
        return follow(names, after - 1, 0), follow(names, np.where(after < len(rows), after, -1), 0)


_LABEL_LEVELS = 16  # how far to climb from the last annotation that began to one that is still open
_BARE_CALLS = (SpanKind.LAUNCH, SpanKind.COMPILE)


def _call_name(spans: SpanIndex, rows: Array) -> Array:
    return np.where(spans.kind[rows] == SpanKind.OPERATOR, spans.op_name[rows], spans.name[rows])
