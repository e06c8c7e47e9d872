"""Find steps in a trace that has no marks, from the repetition in the main thread's outermost calls.

Identical layers with nothing around them look like steps, and so do the passes of gradient accumulation.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from unitrace.core._arrays import Array, combine, expand, follow, max_by, median, nearest, occurrence, outermost
from unitrace.core._host import Host
from unitrace.core._intervals import Intervals
from unitrace.core._spans import Phase, SpanIndex
from unitrace.schema import SpanFlag, SpanKind

ALIKE_STEPS = 0.8
"""The share of later steps that must be like the typical one..."""
ALIKE_NAMES = 0.8
"""...which they are when they have this share of their calls in common."""
LOOP_SHARE = 0.5
"""The share of the time of all model work and waits that the loop must hold."""
PAUSE_SHARE = 0.1
"""If steps end in a pause longer than this share of them, the last one lacks it."""

MODEL_FAMILIES = ("matmul", "convolution", "attention", "embedding", "recurrent", "loss", "compiled")

_COUNTS_TRIED = 12  # of names, and again of pairs; anchors that repeat equally often give much the same cut
_ANCHORS_PER_COUNT = 3
_STEPS_SAMPLED = 100


@dataclass(frozen=True, eq=False)
class _Calls:
    """The main thread's outermost calls, in time order."""

    row: Array
    name: Array
    """Numbered from 0, in order of first appearance."""
    is_model: Array
    is_heavy: Array
    """Model work that is known to run the model's own operators, unlike a function whose content is unknown."""
    is_input: Array
    is_wait: Array
    is_update: Array
    weight_ns: Array
    """Running total, from 0, of the time of model work and waits."""
    signature: Array
    """Running total, from 0, of a hash of each name of model work, so equal differences mean equal work."""
    module: Array

    def __len__(self) -> int:
        return len(self.row)


def infer_steps(spans: SpanIndex, host: Host) -> tuple[Intervals, bool]:
    """The steps' host intervals, and whether the last lacks a pause that the others end in."""
    calls = _list_calls(spans, host)
    loops = [edges for anchors in _anchors(calls) if (edges := _cut(calls, anchors)) is not None]
    if not loops:
        return Intervals.of(), False
    even = [edges for edges in loops if _does_same_work(calls, edges)]
    edges = max(even, key=len) if even else min(loops, key=len)
    return _place(spans, host, calls, edges)


def _list_calls(spans: SpanIndex, host: Host) -> _Calls:
    is_top = (host.top_call == np.arange(spans.count)) & (spans.track == host.main)
    rows = np.flatnonzero(is_top & ~host.within(SpanKind.COMPILE, SpanKind.PROFILER))
    heavy = np.zeros(spans.count + 1, bool)
    model_work = (spans.is_operator | spans.is_work) & spans.of_family(*MODEL_FAMILIES) & ~spans.in_pipeline
    heavy[nearest(is_top, spans.up)[model_work]] = True
    kind, phase = spans.kind[rows], spans.phase[rows]
    is_input, is_wait = kind == SpanKind.INPUT, kind == SpanKind.SYNC
    is_heavy = (heavy[rows] | (phase == Phase.BACKWARD) | (kind == SpanKind.GROUP)) & ~is_input & ~is_wait
    is_function = (kind == SpanKind.CALL) & ~spans.of_family("bookkeeping")[rows] | spans.flagged(SpanFlag.GRAPH)[rows]
    is_model = is_heavy | is_function
    _, first, name = np.unique(spans.op_name[rows], return_index=True, return_inverse=True)
    name = np.argsort(np.argsort(first))[name]
    hashes = np.random.default_rng(0).integers(1, 1 << 63, len(first), np.uint64)
    return _Calls(
        row=rows,
        name=name,
        is_model=is_model,
        is_heavy=is_heavy,
        is_input=is_input,
        is_wait=is_wait,
        is_update=phase == Phase.OPTIMIZER,
        weight_ns=np.append(0, np.cumsum(spans.duration[rows] * (is_model | is_wait))),
        signature=np.append(np.uint64(0), np.cumsum(hashes[name] * is_model)),
        module=outermost(spans.kind == SpanKind.MODULE, host.up)[rows],
    )


def _anchors(calls: _Calls) -> Iterator[Array]:
    """Where each of a fixed number of repeating names, and pairs of adjacent names, occurs."""
    pairs = combine(np.append(-1, calls.name)[:-1], calls.name)[0]
    for key in (calls.name, pairs):
        counts = np.bincount(key)
        weight = np.bincount(key, np.diff(calls.weight_ns))
        repeating = np.flatnonzero(counts > 1)
        repeating = repeating[np.argsort(-weight[repeating], kind="stable")]
        rarest = np.unique(counts[repeating])[:_COUNTS_TRIED]
        for count in np.union1d(rarest, counts[repeating[:_ANCHORS_PER_COUNT]]):
            for anchor in repeating[counts[repeating] == count][:_ANCHORS_PER_COUNT]:
                yield np.flatnonzero(key == anchor)


def _matched(names: Array, typical: Array) -> int:
    """How many of `names` there are up to the last that continues a step like `typical`. Foreign ones are skipped."""
    allowed = np.bincount(typical, minlength=int(names.max(initial=0)) + 1)[names]
    surplus = np.flatnonzero((allowed > 0) & (occurrence(names) >= allowed))
    known = np.flatnonzero(allowed[: surplus[0] if len(surplus) else None] > 0)
    return int(known[-1]) + 1 if len(known) else 0


def _typical(edges: Array) -> slice:
    """The calls of a later step of middling length."""
    first = int(len(edges) > 2)
    lengths = np.diff(edges)[first:]
    row = first + int(np.argpartition(lengths, (len(lengths) - 1) // 2)[(len(lengths) - 1) // 2])
    return slice(int(edges[row]), int(edges[row + 1]))


def _cut(calls: _Calls, anchors: Array) -> Array | None:
    """The call at which each step begins, and the one after the last step; None if the cut is not valid."""
    if not _are_alike(calls, anchors[1:] if len(anchors) > 2 else anchors):
        return None
    edges = _align(calls, anchors)
    if len(edges) < 3 or not _are_alike(calls, edges[1:]):
        return None
    held = np.diff(calls.weight_ns[edges])
    substance = np.diff(np.append(0, np.cumsum(calls.is_model | calls.is_wait))[edges])
    if held.sum() <= LOOP_SHARE * calls.weight_ns[-1] or np.mean(substance > 0) < 1:
        return None
    loop, step = slice(edges[0], edges[-1]), _typical(edges)
    outside = calls.is_heavy[: edges[0]].any() or calls.is_heavy[edges[-1] :].any()
    bare = not (calls.is_input[step].any() or calls.is_update[step].any() or calls.is_wait[step].any())
    modules = calls.module[loop][calls.is_model[loop]]
    in_one_module = len(modules) > 0 and modules[0] >= 0 and modules[0] == modules[-1]
    return None if (outside and bare) or in_one_module else edges  # then they are the layers of one pass


def _are_alike(calls: _Calls, edges: Array) -> bool:
    typical = calls.name[_typical(edges)]
    wanted = np.bincount(typical)
    sample = np.unique(np.linspace(0, len(edges) - 2, _STEPS_SAMPLED).astype(np.int64))
    lengths = np.diff(edges)[sample]
    step, offset = expand(lengths)
    names = calls.name[edges[sample][step] + offset]
    pair, example = combine(step, names)
    allowed = follow(wanted, np.where(names[example] < len(wanted), names[example], -1), 0)
    shared = np.bincount(step[example], np.minimum(np.bincount(pair), allowed), minlength=len(sample))
    return bool(np.mean(shared >= ALIKE_NAMES * np.maximum(lengths, len(typical))) >= ALIKE_STEPS)


def _align(calls: _Calls, anchors: Array) -> Array:
    """Turn the cut so that steps begin at the loop's input call, else just after the call that the loop is left with."""
    step = _typical(anchors)
    typical, tail = calls.name[step], calls.name[anchors[-1] :]
    if calls.is_input[step].any():
        pivot, earlier, after = typical[np.argmax(calls.is_input[step])], 0, 0
    else:
        last = _matched(tail, typical) - 1
        pivot, earlier, after = tail[last], int(np.count_nonzero(tail[:last] == tail[last])), 1
    places = np.flatnonzero(calls.name == pivot)
    found = follow(places, np.where((at := np.searchsorted(places, anchors) + earlier) < len(places), at, -1))
    limit = np.append(anchors[1:], len(calls))
    inner = np.unique(np.where((found >= 0) & (found < limit), found + after, limit))
    if len(inner) < 2:
        return inner
    step = _typical(inner)
    typical, needed = calls.name[step], np.count_nonzero(calls.is_model[step] | calls.is_wait[step]) / 2
    # The calls before the first edge and after the last are steps too, if they do enough of a step's work.
    before = inner[0]
    edges = inner.tolist()
    for _ in range(2):  # an anchor late in the step leaves up to two steps before the first edge
        first = before - _matched(calls.name[:before][::-1], typical)
        if (
            np.count_nonzero(
                (calls.is_model | calls.is_wait)[first:before] & np.isin(calls.name[first:before], typical)
            )
            <= needed
        ):
            break
        edges.insert(0, before := first)
    stop = inner[-1] + _matched(calls.name[inner[-1] :], typical)
    if np.count_nonzero((calls.is_model | calls.is_wait)[inner[-1] : stop]) > needed:
        edges.append(stop)
    edges[0] = _with_setup(calls, edges[0], edges[1], typical)
    return np.array(edges)


def _with_setup(calls: _Calls, first: int, second: int, typical: Array) -> int:
    """Where the first step begins, taking in one-time calls before it of the sorts that it makes itself."""
    own = calls.name[first:second]
    if np.isin(own, typical).all():
        return first
    foreign = np.flatnonzero(~np.isin(calls.name[:first], own) | calls.is_model[:first])
    return int(foreign[-1]) + 1 if len(foreign) else 0


def _does_same_work(calls: _Calls, edges: Array) -> bool:
    """Whether all steps do the same model work. The first may do more."""
    work = np.diff(calls.signature[edges])
    amounts = np.diff(np.append(0, np.cumsum(calls.is_model))[edges[:3]])
    return bool(np.all(work[1:] == work[1]) and amounts[0] >= amounts[1])


def _place(spans: SpanIndex, host: Host, calls: _Calls, edges: Array) -> tuple[Intervals, bool]:
    """Turn call numbers into times. The last step lasts until the operators that it set off have ended."""
    start = spans.start[calls.row[edges[:-1]]]
    horizon = spans.start[calls.row[edges[-1]]] if edges[-1] < len(calls) else spans.extent[1] + 1
    steps = Intervals(start, np.append(start[1:], horizon))
    running = host.telling & ((spans.track != host.main) & spans.is_operator | (spans.kind == SpanKind.LAUNCH))
    running[calls.row] = True
    host_done, all_done = (
        max_by(steps.find(spans.asked_at[rows]) + 1, spans.end[rows], len(steps) + 1)[1:]
        for rows in (running, running | spans.is_work)
    )
    pause, length = (steps.end - all_done)[:-1], steps.length[:-1]
    lacks_pause = median(pause[1:] if len(pause) > 1 else pause) > PAUSE_SHARE * median(length[-_STEPS_SAMPLED:])
    return Intervals(start, np.append(start[1:], max(host_done[-1], start[-1]))), lacks_pause
