"""The commands that unitrace is measured against. Each peer gets its own environment in build/peers."""

import subprocess
import sys
from dataclasses import dataclass

from inputs import ROOT


@dataclass(frozen=True)
class Peer:
    name: str
    requirement: str | None
    code: str

    def command(self, path):
        return [self._python(), "-c", self.code, path.resolve()]

    def _python(self):
        if self.requirement is None:
            return sys.executable
        folder = ROOT / "build" / "peers" / self.name.split()[0].lower()
        python = folder / "bin" / "python"
        if not (ready := folder / "ready").exists():
            print(f"Installing {self.requirement}", file=sys.stderr)
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", self.requirement], check=True)
            ready.touch()
        return python


HTA = Peer(
    "HTA 0.5.0",
    "HolisticTraceAnalysis==0.5.0",
    """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_files={0: sys.argv[1]})
print(analysis.get_temporal_breakdown(visualize=False))
print(analysis.get_idle_time_breakdown(ranks=[0], visualize=False)[0])
""",
)
XPROF = Peer(
    "XProf 2.24.4",
    "xprof==2.24.4",
    """
import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
for tool in ("overview_page", "framework_op_stats"):
    data, _ = xspace_to_tool_data([sys.argv[1]], tool, {"use_saved_result": False})
    assert data, tool
""",
)
JSON_LOAD = Peer(
    "json.load",
    None,
    """
import gzip, json, sys
json.load((gzip.open if sys.argv[1].endswith(".gz") else open)(sys.argv[1]))
""",
)
BY_FRAMEWORK = {"pytorch": HTA, "tensorflow": XPROF, "jax": XPROF, "mxnet": JSON_LOAD}
