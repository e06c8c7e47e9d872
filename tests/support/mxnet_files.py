"""Small MXNet profiles, written as the profiler writes them."""

import json

EPOCH_US = 1_700_000_000_000_000
WORKER, CALLER = 2**64 - 1, 2**64 - 2
DEVICES = ("cpu/0", "gpu/0", "cpu pinned/")
HEADER, FOOTER = '{\n    "traceEvents": [\n', '\n    ],\n    "displayTimeUnit": "ms"\n}\n'


def record(ph, name, time_us, cat, pid=77, tid=CALLER, **more):
    return {"name": name, "cat": cat, "ph": ph, "ts": EPOCH_US + time_us, "pid": pid, "tid": tid, **more}


def pair(name, start_us, end_us, cat, phases="be", **where):
    return [record(ph, name, time_us, cat, **where) for ph, time_us in zip(phases, (start_us, end_us), strict=True)]


def operator(name, start_us, end_us, cat="operator", pid=0, tid=WORKER):
    """An execution and its duplicate."""
    return pair(name, start_us, end_us, cat, "BE", pid=pid, tid=tid) + pair(name, start_us, end_us, cat, tid=tid)


def api(name, start_us, end_us):
    return pair(name, start_us, end_us, "MXNET_C_API")


def counter(name, time_us, value, cat):
    return [record("C", name, time_us, cat, args={name: value})]


def body(*groups):
    return ",\n".join(json.dumps(each, indent=4) for group in groups for each in group)


def profile(*groups):
    names = [{"ph": "M", "args": {"name": n}, "pid": pid, "name": "process_name"} for pid, n in enumerate(DEVICES)]
    return (HEADER + body(names, *groups) + FOOTER).encode()


def dots(count):
    """A profile that is known by its number of operators."""
    return profile(*(operator("dot", 10 * index, 10 * index + 7) for index in range(count)))
