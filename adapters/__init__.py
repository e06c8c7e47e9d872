"""Adapters turn one source format each into a `Trace`."""

from unitrace.adapters._base import Adapter, Source

__all__ = ["Adapter", "Source"]
