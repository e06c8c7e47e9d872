import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import Phase, settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, phases=set(Phase) - {Phase.explain})
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def corpus():
    """The folder of real traces. Tests that ask for it run only where UNITRACE_CORPUS names one."""
    if not os.environ.get("UNITRACE_CORPUS"):
        pytest.skip("UNITRACE_CORPUS is not set")
    return Path(os.environ["UNITRACE_CORPUS"]).resolve()


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="session")
def command():
    """Run `unitrace` in a process of its own."""

    def run(*arguments, **options):
        options = {"capture_output": True, "text": True, "timeout": 300, **options}
        return subprocess.run([sys.executable, "-m", "unitrace", *map(str, arguments)], **options)

    return run
