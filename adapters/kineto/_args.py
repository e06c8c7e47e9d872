"""The arguments that each group of events needs, decoded to columns.

An `int` field becomes a column. The other fields are *facts*: their text is interned, and is read once for each
distinct value.
"""

from collections import defaultdict, deque
from decimal import Decimal
from functools import partial
from hashlib import blake2b
from itertools import repeat
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Raw, Struct

from unitrace.adapters._json import decode_events, decode_loosely
from unitrace.adapters.kineto._columns import MISSING, Table, ids_of
from unitrace.adapters.kineto._groups import Group

INT64_MAX = (1 << 63) - 1
Int64 = Annotated[int, Meta(ge=-INT64_MAX, le=INT64_MAX)]
NO_FACTS = b"{}"

_ID_COLUMNS = frozenset({"correlation", "recorded", "sequence", "address"})
_HASH_BYTES = 7
_OBJECT = msgspec.json.Decoder(dict[str, Raw])
_ENCODER = msgspec.json.Encoder()


class Layout:
    """Which arguments to take. `cues` are texts without which no event has any of the facts."""

    def __init__(self, columns: dict[str, str], facts: tuple[str, ...] = (), cues: tuple[bytes, ...] = ()) -> None:
        self._columns, self._cues = columns, cues
        self._facts = {f"fact{number}": key for number, key in enumerate(facts)}
        numbers: list[Any] = [(name, Int64, 0 if name == "bytes" else MISSING) for name in columns]
        texts: list[Any] = [(name, Raw, UNSET) for name in self._facts]
        self._plain = msgspec.defstruct("Args", numbers, rename=columns, gc=False)
        self._full = msgspec.defstruct("Args", numbers + texts, rename=columns | self._facts, gc=False)

    def decode(self, args: list[Raw], fact_ids: defaultdict[bytes, int]) -> Table:
        array = b"[%b]" % b",".join(args)
        has_facts = any(cue in array for cue in self._cues)
        layout = self._full if has_facts else self._plain
        rows = decode_events(array, layout, partial(self._salvage, layout))
        table: Table = {name: np.fromiter(map(attrgetter(name), rows), np.int64, len(rows)) for name in self._columns}
        if has_facts:
            for name in self._columns:
                deque(map(setattr, rows, repeat(name), repeat(UNSET)), maxlen=0)
            table["facts"] = ids_of(map(_ENCODER.encode, rows), fact_ids, len(rows))
        elif self._facts:
            table["facts"] = np.full(len(rows), fact_ids[NO_FACTS], np.int32)
        return table

    def _salvage(self, layout: type[Struct], args: Raw) -> Struct:
        given = members(args)
        values: dict[str, Any] = {name: given[key] for name, key in self._facts.items() if key in given}
        for name, key in self._columns.items():
            value = decode_loosely(given[key]) if key in given else None
            number = as_id(value) if name in _ID_COLUMNS else as_integer(value)
            if number is not None:
                values[name] = number
        return layout(**{name: value for name, value in values.items() if name in layout.__struct_fields__})


def members(json: bytes | Raw) -> dict[str, Raw]:
    """The members of a JSON object. Any other value has none."""
    try:
        return _OBJECT.decode(json)
    except msgspec.ValidationError:
        return {}


def as_integer(value: object) -> int | None:
    """A whole number that fits 64 bits, however it was written."""
    if isinstance(value, str) and value.isascii() and value.removeprefix("-").isdigit():
        value = Decimal(value)
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return None
    return int(value) if -INT64_MAX <= value <= INT64_MAX and value == int(value) else None


def as_id(value: object) -> int | None:
    """Ids are only compared, so one that is no small number is replaced by its hash."""
    if (number := as_integer(value)) is not None or isinstance(value, bool) or not isinstance(value, int | str):
        return number
    return int.from_bytes(blake2b(str(value).encode(), digest_size=_HASH_BYTES).digest(), "big")


_COLLECTIVE_FACTS = (
    *("Collective name", "In msg nelems", "Out msg nelems", "dtype"),
    *("Group size", "Process Group Name", "Process Group ID"),
)
_OPERATOR_FACTS = (
    *("Input Dims", "Input dims", "Input type", "Concrete Inputs"),
    *("Call stack", "Module Hierarchy", "flops", "Flops"),
)
LAYOUTS = {
    Group.OPERATORS: Layout(
        {"tie": "External id", "sequence": "Sequence number", "forward_thread": "Fwd thread id"},
        _OPERATOR_FACTS + _COLLECTIVE_FACTS,
        (b'"Input ', b'"Call stack"', b'"Module Hierarchy"', b'lops"', b'"Collective name"'),
    ),
    Group.FRAMES: Layout({"tie": "Python id"}),
    Group.CALLS: Layout({"correlation": "correlation"}),
    Group.WORK: Layout({"correlation": "correlation"}, ("bytes", "size", "direction", *_COLLECTIVE_FACTS), (b"{",)),
    Group.SYNCS: Layout(
        {"correlation": "correlation", "stream": "wait_on_stream", "recorded": "wait_on_cuda_event_record_corr_id"}
    ),
    Group.MEMORY: Layout(
        {
            "reserved": "Total Reserved",
            "total": "Total Allocated",
            "bytes": "Bytes",
            "address": "Addr",
            "device": "Device Id",
            "device_type": "Device Type",
            "tie": "Ev Idx",
        }
    ),
}
