"""Record a block of code with its framework's own profiler."""

from unitrace._capture._functions import capture, profile, warmup
from unitrace._capture._run import Run

__all__ = ["Run", "capture", "profile", "warmup"]
