"""Benchmarks and long runs. They use the modules in test/support too."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "test"))
