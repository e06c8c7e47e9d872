"""The adapter of docs/adapters.md, as a package of its own that unitrace finds through its entry point."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text(encoding="utf-8")
ADAPTER, ITS_TEST = re.findall(r"```python\n(.*?)```", PAGE, re.S)
GROUP, ENTRY = re.search(r'```toml\n\[project\.entry-points\."(.*)"\]\n(.*)\n```', PAGE).groups()
STEP = "step,step,{0},5000\nload,read,{0},3000\nop,matmul,{1},1500\n"
SAMPLE = "ticklog 1\n" + "".join(STEP.format(start, start + 3000) for start in (0, 5000, 10000, 15000))


@pytest.fixture
def outside(tmp_path):
    """Options for a process in which the package is installed, laid out as pip would leave it."""
    record = tmp_path / "site" / "ticklog-1.0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: ticklog\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(f"[{GROUP}]\n{ENTRY.replace(chr(34), '')}\n")
    (record.parent / "ticklog.py").write_text(ADAPTER)
    (tmp_path / "run.ticks").write_text(SAMPLE)
    return {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(record.parent)}}


@pytest.mark.parametrize("flags", [[], ["--from", "ticklog"], ["--from", "tick"]])
def test_the_command_reads_its_format(command, outside, flags):
    done = command("summary", "run.ticks", "--format", "json", *flags, **outside)
    assert done.returncode == 0, done.stderr
    (summary,) = json.loads(done.stdout)["traces"]
    assert (summary["framework"], summary["steps"]["count"], summary["window_ns"]) == ("tick", 4, 20_000_000)
    assert (summary["breakdown_ns"]["input"], summary["breakdown_ns"]["compute"]) == (12_000_000, 6_000_000)
    assert summary["findings"][0]["id"] == "input_bound"


def test_without_the_package_the_format_is_unknown(command, outside):
    assert command("summary", "run.ticks", cwd=outside["cwd"]).returncode == 2


def test_its_own_test_passes(outside):
    code = f"{ITS_TEST}\ntest_the_adapter_conforms()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **outside)
    assert done.returncode == 0, done.stderr
