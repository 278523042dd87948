"""Helpers shared by the tests."""

import gc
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


def retained_bytes(call, n_calls):
    """Memory still held after calling repeatedly, beyond what the first calls cached."""
    tracemalloc.start()
    try:
        held = []
        for count in 3, n_calls:
            for _ in range(count):
                call()
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
        return held[1] - held[0]
    finally:
        tracemalloc.stop()
