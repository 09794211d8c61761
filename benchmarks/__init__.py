"""Benchmarks and long runs. They share the tests' helpers in test/support."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "test"))
