"""The definitions of the breakdown, applied one tick at a time, for traces with one launching thread."""

from collections import Counter

from by_hand import US, WORK

from unitrace.schema import SpanFlag, SpanKind

TICK = 100  # microseconds; every time in a trace is a multiple
LONG_GAP = 1000
LABELS = ("annotation", "step")
ENCLOSING = {"input": "input", "compile": "startup", "collective": "communication", "sync": "sync"}


def is_open(span, time):
    return span.start <= time < span.end


def stack(spans, track, time):
    """The open spans that the innermost one lies in, outermost first."""
    telling = [s for s in spans if s.track == track and s.kind not in (*LABELS, *WORK)]
    telling.sort(key=lambda s: (s.start, -s.end, SpanKind[s.kind.upper()], s.name))
    chain = [index for index, s in enumerate(telling) if is_open(s, time)][-1:]
    for index in reversed(range(chain[0] if chain else 0)):
        if telling[index].end >= telling[chain[0]].end:
            chain.insert(0, index)
    return [telling[index] for index in chain]


def gap(spans, time, first, last):
    spans = [s for s in spans if s.kind not in (*LABELS, *WORK)]
    start = max([s.end for s in spans if s.end <= time], default=first)
    end = min([s.start for s in spans if s.start > time], default=last)
    return "python" if end - start < LONG_GAP else "untraced"


def with_device(spans, time, first, last):
    running = {s.kind for s in spans if s.kind in WORK and is_open(s, time)}
    for kinds, category in (({"kernel"}, "compute"), ({"collective_kernel"}, "communication"), (set(WORK), "memory")):
        if running & kinds:
            return category
    host = stack(spans, "main", time)
    kinds = [s.kind for s in host]
    if "operator" not in kinds and any(s.kind == "collective" and is_open(s, time) for s in spans):
        return "communication"
    upcoming = min((s for s in spans if s.kind in WORK and s.start > time), key=lambda s: s.start, default=None)
    if upcoming and upcoming.cause.end <= time:
        return "queued"
    if not host:
        return gap([s for s in spans if s.track == "main"], time, first, last)
    for kind, category in (("compile", "startup"), ("input", "input"), ("sync", "sync")):
        if kind in kinds or (kind == "sync" and any(s.flags & SpanFlag.BLOCKING for s in host)):
            return category
    if "operator" in kinds:
        outer = host[kinds.index("operator")]
        if not any(s.kind == "launch" and outer in stack(spans, "main", s.start) for s in spans):
            return "host_compute"
    return "python" if kinds[-1] == "frame" else "dispatch"


def state(host):
    enclosing = [ENCLOSING[s.kind] for s in host if s.kind in ENCLOSING]
    if enclosing or not host:
        return enclosing[0] if enclosing else None
    return {"operator": "compute", "frame": "python"}.get(host[-1].kind, "dispatch")


def without_device(spans, time, first, last):
    anywhere = {state(stack(spans, track, time)) for track in {s.track for s in spans}}
    main = {state(stack(spans, "main", time))}
    for category, states in (
        ("compute", anywhere),
        ("startup", anywhere),
        ("input", anywhere),
        ("dispatch", main),
        ("communication", anywhere),
        ("sync", main),
        ("python", main),
    ):
        if category in states:
            return category
    return gap(spans, time, first, last)


def breakdown_ns(spans):
    first, last = min(s.start for s in spans), max(s.end for s in spans)
    judge = with_device if any(s.kind in WORK for s in spans) else without_device
    ticks = Counter(judge(spans, time, first, last) for time in range(first, last, TICK))
    return {category: count * TICK * US for category, count in ticks.items()}
