"""Traces small enough to work out by hand. Times are microseconds."""

from dataclasses import dataclass, field

from unitrace.schema import Detail, Device, Header, SpanKind, TraceBuilder

US = 1_000
MS = 1_000_000
WORK = ("kernel", "copy", "fill", "collective_kernel")


@dataclass(eq=False)
class Span:
    kind: str
    name: str
    start: float
    end: float
    track: str
    device: int | None = None
    flags: int = 0
    cause: "Span | None" = None
    forward: "Span | None" = None
    detail: dict = field(default_factory=dict)


def span(kind, name, start, end, *, track=None, device=None, flags=0, cause=None, forward=None, **detail):
    """Device work goes on stream 7 of GPU 0, and the rest on thread main, unless told otherwise."""
    if kind in WORK:
        return Span(kind, name, start, end, track or "7", device or 0, flags, cause, forward, detail)
    return Span(kind, name, start, end, track or "main", device, flags, cause, forward, detail)


def op(name, start, end, **more):
    return span("operator", name, start, end, **more)


def step(start, end, name="step"):
    return span("step", name, start, end)


def launched(name, launch, work, *, kind="kernel", thread="main", flags=0, **more):
    """A launch and its device work, each given as (start, end)."""
    call = span("launch", "cudaLaunchKernel", *launch, track=thread, flags=flags)
    return [call, span(kind, name, *work, cause=call, **more)]


def flatten(items):
    for item in items:
        yield from [item] if isinstance(item, Span) else flatten(item)


def make_trace(*items, framework="pytorch", model=None, fill=None, **header):
    """Build a trace from spans and lists of them. `fill(builder)` may add other tables."""
    spans, builder, tracks = list(flatten(items)), TraceBuilder(), {}
    number = {each: index for index, each in enumerate(spans)}
    for key in sorted({(each.kind in WORK, each.track, each.device) for each in spans}, key=str):
        on_stream, name, device = key
        device = None if device is None else Device(type="GPU", number=device, model=model)
        tracks[key] = (builder.stream if on_stream else builder.thread)(name, device=device)
    builder.add_spans(
        track=[tracks[each.kind in WORK, each.track, each.device] for each in spans],
        start_ns=[round(each.start * US) for each in spans],
        duration_ns=[round(each.end * US) - round(each.start * US) for each in spans],
        name=builder.strings(each.name for each in spans),
        kind=[SpanKind[each.kind.upper()] for each in spans],
        flags=[each.flags for each in spans],
        detail=[builder.detail(Detail(**each.detail)) for each in spans],
        cause=[number.get(each.cause, -1) for each in spans],
        forward=[number.get(each.forward, -1) for each in spans],
    )
    if fill:
        fill(builder)
    return builder.build(Header(source_format="test", framework=framework, **header))
