"""Read an XPlane profile into a trace."""

from collections.abc import Sequence

import numpy as np

from unitrace.adapters._base import Source
from unitrace.adapters.xplane._container import is_xplane
from unitrace.adapters.xplane._context import preparations, settle
from unitrace.adapters.xplane._device import device_meaning
from unitrace.adapters.xplane._header import FORMAT, FRAMEWORKS, header_of
from unitrace.adapters.xplane._host import host_meaning
from unitrace.adapters.xplane._links import link
from unitrace.adapters.xplane._meaning import Meaning, Trait
from unitrace.adapters.xplane._memory import add_allocations
from unitrace.adapters.xplane._operations import operation_of
from unitrace.adapters.xplane._planes import Line, Role
from unitrace.adapters.xplane._recording import Recording, read_recording
from unitrace.adapters.xplane._scopes import Scopes
from unitrace.adapters.xplane._timeline import Timeline
from unitrace.schema import Header, SpanKind, Trace, TraceBuilder
from unitrace.schema._tables import Array

PREPARATION = "graph optimization (inferred)"


class XPlaneAdapter:
    """Reads the *.xplane.pb files of TensorFlow and JAX."""

    name = FORMAT
    frameworks = FRAMEWORKS

    def detect(self, head: bytes) -> bool:
        return is_xplane(head)

    def read(self, source: Source, builder: TraceBuilder) -> Trace:
        return builder.build(_fill(source, builder))  # the working columns are freed before the builder sorts


def _fill(source: Source, builder: TraceBuilder) -> Header:
    recording = read_recording(source, builder)
    meanings = _meanings(recording)
    timeline = Timeline(recording.events, recording.lines, meanings)
    link(timeline)
    settle(timeline)
    tracks = np.array([_track(builder, line) for line in recording.lines], np.int32)
    _add_events(builder, timeline, meanings, tracks)
    add_allocations(builder, timeline, recording.types, meanings, tracks)
    return header_of(source, recording, timeline, builder)


def _meanings(recording: Recording) -> list[Meaning]:
    operations = [operation_of(event, recording.contents.programs) for event in recording.types]
    scopes = Scopes((each.path, "" if each.is_xla else each.op_type) for each in operations)
    return [
        (host_meaning if event.role == Role.THREAD else device_meaning)(event, operation, scopes)
        for event, operation in zip(recording.types, operations, strict=True)
    ]


def _track(builder: TraceBuilder, line: Line) -> int:
    return builder.thread(line.name) if line.device is None else builder.stream(line.name, device=line.device)


def _add_events(builder: TraceBuilder, timeline: Timeline, meanings: Sequence[Meaning], tracks: Array) -> None:
    events, instant = timeline.events, timeline.has(Trait.INSTANT)
    names = builder.strings(meaning.name for meaning in meanings)
    details = np.array([builder.detail(meaning.detail) for meaning in meanings], np.int32)
    rows = np.flatnonzero(~instant)
    span_of = np.append(np.cumsum(~instant, dtype=np.int32) - 1, np.int32(-1))
    types, kinds = events.type[rows], timeline.kind[rows]
    builder.add_spans(
        track=tracks[events.line[rows]],
        start_ns=events.start_ns[rows],
        duration_ns=events.duration_ns[rows],
        name=names[types],
        kind=kinds,
        flags=timeline.flags[rows],
        detail=np.where((kinds == SpanKind.OTHER) | (kinds == SpanKind.WRAPPER), 0, details[types]),
        cause=span_of[timeline.cause[rows]],
        attributes=events.attributes[rows],
    )
    rows = np.flatnonzero(instant)
    builder.add_instants(
        track=tracks[events.line[rows]],
        time_ns=events.start_ns[rows],
        name=names[events.type[rows]],
        attributes=events.attributes[rows],
    )
    rows, duration_ns = preparations(timeline)
    if len(rows):
        builder.add_spans(
            track=tracks[events.line[rows]],
            start_ns=events.start_ns[rows],
            duration_ns=duration_ns,
            name=builder.string(PREPARATION),
            kind=SpanKind.COMPILE,
        )
