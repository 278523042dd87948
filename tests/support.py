"""Helpers shared by the tests."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_python(code, cwd=ROOT, flags=(), **environment):
    return subprocess.run(
        [sys.executable, *flags, "-c", code],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


def peak_bytes(function):
    """The most memory that a call holds at once. All of pyml's buffers are NumPy arrays."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
