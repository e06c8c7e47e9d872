"""Advice in each framework's own terms. It is data, chosen by the trace's header."""

import sys
from functools import cache
from importlib.resources import files
from typing import Any

from unitrace.schema import Trace

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@cache
def _topics() -> dict[str, Any]:
    return tomllib.loads((files(__name__) / "advice.toml").read_text(encoding="utf-8"))


def advice(topic: str, trace: Trace) -> str:
    wordings = _topics()[topic]
    return " ".join(wordings.get(trace.header.framework, wordings["any"]).split())
