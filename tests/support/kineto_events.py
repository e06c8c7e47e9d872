"""Write small Kineto traces by hand, and read them back."""

import io
import json

from unitrace.adapters import Source
from unitrace.adapters.kineto import ADAPTER
from unitrace.schema import TraceBuilder


def span(cat, name, ts, dur, args=None, *, pid=10, tid=10):
    return {"ph": "X", "cat": cat, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args or {}}


def op(name, ts, dur, args=None, **where):
    return span("cpu_op", name, ts, dur, args, **where)


def call(name, ts, correlation, dur=2, **where):
    return span("cuda_runtime", name, ts, dur, {"correlation": correlation}, **where)


def work(name, ts, dur, correlation, args=None, *, cat="kernel", stream=7):
    return span(cat, name, ts, dur, {"correlation": correlation, **(args or {})}, pid=0, tid=stream)


def read_text(text, *, most_bytes=1 << 30, **options):
    """`most_bytes` shortens each read, and so the chunks."""
    file = io.BytesIO(text)
    source = Source(name="trace.json", read=lambda size: file.read(min(size, most_bytes)), **options)
    return ADAPTER.read(source, TraceBuilder())


def read(*events, **top):
    return read_text(json.dumps({"traceEvents": events, **top}).encode())


def names(trace):
    return [trace._data.strings[name] for name in trace._data.spans.name]


def column(trace, name):
    """A column's value for each span's name."""
    return dict(zip(names(trace), getattr(trace._data.spans, name).tolist(), strict=True))


def links(trace, name):
    return {span: names(trace)[row] for span, row in column(trace, name).items() if row >= 0}


def details(trace):
    return {name: trace._data.details[number] for name, number in column(trace, "detail").items()}


def warnings(trace):
    return {notice.code: notice.count for notice in trace.warnings}
