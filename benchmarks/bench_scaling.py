"""How the commands' CPU time grows with a long, thin site, where mirror images abound.

python -m benchmarks.bench_scaling [--aps 80]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks.bench_commands import SEED, cpu_seconds

RUNS = (("corridor", "learn"), ("L", "learn"), ("L", "replay"))
WALK_S_PER_AP, APS_PER_ANCHOR = 25, 8


def seconds(shape: str, verb: str, aps: int) -> float:
    site = f"--shape {shape} --aps {aps} --anchors {max(4, aps // APS_PER_ANCHOR)} --seed {SEED}"
    walk = f"--phones 1 --robots 0 --duration {WALK_S_PER_AP * aps}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cpu_seconds("simulate", *site.split(), *walk.split(), "-o", folder)
        inputs = [folder / "ranges.csv", "--anchors", folder / "anchors.csv"]
        return cpu_seconds(verb, *inputs, "-o", folder / "map.yaml")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aps", type=int, default=80)
    aps = parser.parse_args().aps
    print(f"| command | site (simulated) | {aps // 10} APs | {aps} APs | times as long |")
    print("|---|---|---|---|---|")
    for shape, verb in RUNS:
        small_s, large_s = (seconds(shape, verb, count) for count in (aps // 10, aps))
        print(
            f"| `ftm {verb}` | {shape} | {small_s:.1f} s | {large_s:.1f} s "
            f"| {large_s / small_s:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
