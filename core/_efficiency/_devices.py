"""What an accelerator can do at best."""

import re
import sys
from importlib.resources import files

from unitrace.core._efficiency._precision import PRECISIONS
from unitrace.core._results import Result
from unitrace.schema import Device

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Peak(Result):
    """The two limits of the roofline."""

    name: str | None
    tflops: dict[str, float]
    """By precision."""
    gbps: float | None
    source: str


def peak_of(device: Device | None, tflops: float | None = None, gbps: float | None = None) -> Peak | None:
    """The packaged table's figures for a device, with the user's in their place where given."""
    listed = _listed(device) if device else None
    if tflops is None and gbps is None:
        return listed
    partly = listed is not None and None in (tflops, gbps)
    return Peak(
        name=listed.name if listed else None,
        tflops=dict.fromkeys(PRECISIONS, tflops) if tflops else listed.tflops if listed else {},
        gbps=gbps or (listed.gbps if listed else None),
        source=f"your figure and {listed.source}" if listed and partly else "your figures",
    )


def _listed(device: Device) -> Peak | None:
    if not device.model or "MIG" in device.model:  # a slice of a GPU has only part of its units
        return None
    for entry in tomllib.loads(files(__package__).joinpath("devices.toml").read_text(encoding="utf-8"))["devices"]:
        fits = (device.memory_bytes or 0) <= entry.get("max_gb", float("inf")) * 1e9
        if fits and re.search(entry["model"], device.model, re.IGNORECASE):
            return Peak(name=entry["name"], tflops=entry["tflops"], gbps=entry["gbps"], source=entry["source"])
    return None
