"""Read Chrome trace-event JSON in chunks, mending what profilers write wrongly. It knows no one format."""

from unitrace.adapters._json import _faults as faults
from unitrace.adapters._json._events import decode_events, decode_loosely
from unitrace.adapters._json._stream import EventStream
from unitrace.adapters._json._time import NO_TIME, exact_ns, nearest_ns

__all__ = ["NO_TIME", "EventStream", "decode_events", "decode_loosely", "exact_ns", "faults", "nearest_ns"]
