"""Turn one chunk of events into columns. This is the hot path: it runs no Python for an ordinary event."""

import math
from dataclasses import dataclass
from decimal import Decimal
from itertools import starmap
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from unitrace.adapters._json import NO_TIME, decode_events, decode_loosely, exact_ns, nearest_ns
from unitrace.adapters.kineto._args import LAYOUTS, Int64, as_id, as_integer, members
from unitrace.adapters.kineto._columns import MISSING, Array, Table, ids_of, new_ids
from unitrace.adapters.kineto._groups import SPAN_GROUPS, Group, group_of
from unitrace.schema._attributes import AttributeBlock

_NO_ARGS = Raw(b"{}")
_WITH_ATTRIBUTES = (*SPAN_GROUPS, Group.INSTANTS)
_WITH_CATEGORY = (Group.SYNCS, Group.OVERHEAD, Group.OTHERS)  # their kind does not tell it
_WITH_TEXT = (Group.COUNTERS, Group.THREAD_NAMES)
_MAX_WHOLE_US = 1 << 52  # a double holds it exactly, and its nanoseconds fit 63 bits


class _Event(Struct, gc=False):
    """The fields are in the order in which Kineto writes them, which is the order in which msgspec looks."""

    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = ""
    tid: int | str = ""
    ts: Int64 | float = math.nan
    dur: float = math.nan
    args: Raw = _NO_ARGS
    id: Int64 = MISSING


class _Time(Struct, gc=False):
    ts: Raw = Raw(b"null")


@dataclass(frozen=True)
class Chunk:
    """The tables' `signature`, `facts` and `attributes` columns count from this chunk's own lists."""

    signatures: list[tuple[Any, ...]]
    facts: list[bytes]
    tables: dict[Group, Table]
    counts: Array
    """Events in each group."""
    attributes: AttributeBlock | None


def decode_chunk(array: bytes, *, keep_attributes: bool) -> Chunk:
    events = decode_events(array, _Event, _salvage)
    signature_ids, fact_ids, size = new_ids(), new_ids(), len(events)
    signature = ids_of(map(attrgetter("ph", "cat", "name", "pid", "tid"), events), signature_ids, size)
    groups = np.fromiter(starmap(group_of, signature_ids), np.uint8)[signature]
    counts = np.bincount(groups, minlength=len(Group))
    objects = np.fromiter(events, object, size)
    times = _Times(array)
    tables: dict[Group, Table] = {}
    attributes: list[bytes | Raw] = []
    for group in map(Group, np.flatnonzero(counts[: Group.REDUNDANT]).tolist()):
        rows = np.flatnonzero(groups == group)
        chosen: list[_Event] = objects[rows].tolist()
        args = list(map(attrgetter("args"), chosen))
        table = tables[group] = {"signature": signature[rows], "start": times.starts(chosen, rows)}
        if group in SPAN_GROUPS or group == Group.WINDOW:
            table["duration"] = nearest_ns(np.fromiter(map(attrgetter("dur"), chosen), np.float64, len(rows)))
        if group in LAYOUTS:
            table.update(LAYOUTS[group].decode(args, fact_ids))
        elif group == Group.FLOWS:
            table["id"] = np.fromiter(map(attrgetter("id"), chosen), np.int64, len(rows))
        elif group in _WITH_TEXT:
            table["facts"] = ids_of(map(bytes, args), fact_ids)
        if keep_attributes and group in _WITH_ATTRIBUTES:
            table["attributes"] = np.arange(len(attributes), len(attributes) + len(rows), dtype=np.int32)
            attributes += map(_with_category, chosen) if group in _WITH_CATEGORY else args
    block = AttributeBlock.pack(attributes) if attributes else None
    return Chunk(list(signature_ids), list(fact_ids), tables, counts, block)


class _Times:
    """Exact starts. Only fractions on a clock as large as Unix time need the chunk's text to be read again."""

    def __init__(self, array: bytes) -> None:
        self._array = array
        self._texts: Array | None = None

    def starts(self, events: list[_Event], rows: Array) -> Array:
        stated = list(map(attrgetter("ts"), events))
        doubles = np.fromiter(stated, np.float64, len(stated))
        starts = nearest_ns(doubles)
        large = np.flatnonzero((starts == NO_TIME) & ~np.isnan(doubles))
        if len(large):
            is_whole = np.fromiter(map(int.__instancecheck__, stated), bool, len(stated))[large]
            is_whole &= np.abs(doubles[large]) < _MAX_WHOLE_US
            starts[large[is_whole]] = doubles[large[is_whole]].astype(np.int64) * 1000
            if not is_whole.all():
                starts[large[~is_whole]] = _parse_ns(self._texts_of(rows[large[~is_whole]]))
        return starts

    def _texts_of(self, rows: Array) -> list[Raw]:
        if self._texts is None:
            times = decode_events(self._array, _Time, lambda _: _Time())
            self._texts = np.fromiter(map(attrgetter("ts"), times), object, len(times))
        texts: list[Raw] = self._texts[rows].tolist()
        return texts


def _parse_ns(texts: list[Raw]) -> Array:
    """Plain decimals are read at once, as pairs of integers: 12.05 as 12 and 105. Others are read one by one."""
    joined = b",".join(texts)
    if joined.translate(None, b"0123456789,") == b"." * len(texts):
        pairs = decode_loosely(b"[%b]" % joined.replace(b".", b",1"))
        if pairs and max(pairs[0::2]) < _MAX_WHOLE_US and max(pairs[1::2]) < 2000:
            whole, marked = np.array(pairs, np.int64).reshape(-1, 2).T
            result: Array = whole * 1000 + marked * np.where(marked < 100, 100, np.where(marked < 1000, 10, 1)) - 1000
            return result
    return np.array([exact_ns(decode_loosely(text)) for text in texts], np.int64)


def _salvage(entry: Raw) -> _Event:
    """An event with a field of an unexpected type. What cannot be understood counts as missing."""
    given = members(entry)
    value = {key: decode_loosely(text) for key, text in given.items() if key != "args"}
    duration_ns, flow = exact_ns(value.get("dur")), as_id(value.get("id"))
    return _Event(
        ph=phase if isinstance(phase := value.get("ph"), str) else "",
        cat=_as_text(value.get("cat")),
        name=_as_text(value.get("name")),
        pid=_as_text(value.get("pid")),
        tid=_as_text(value.get("tid")),
        ts=math.inf,  # has the time read from its text
        dur=math.nan if duration_ns == NO_TIME else duration_ns / 1000,
        args=given.get("args", _NO_ARGS),
        id=MISSING if flow is None else flow,
    )


def _as_text(value: object) -> str:
    if isinstance(value, Decimal) and (number := as_integer(value)) is not None:
        return str(number)
    return str(value) if isinstance(value, str | int | Decimal) else ""


def _with_category(event: _Event) -> bytes:
    return msgspec.json.encode({"cat": event.cat, **members(event.args)})
