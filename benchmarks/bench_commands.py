"""CPU time of the commands as a user runs them, on a small and a large simulated site.

python -m benchmarks.bench_commands [--scale 1]
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

SITES = {  # the shape, APs, phones, robots and seconds
    "small": ("L", 12, 1, 0, 120),
    "large": ("campus", 150, 8, 2, 1000),
}
SEED = 77
LIVE_RANGES = 20_000  # some minutes of a fast radio
PLAN_PIXELS_PER_AP = 30


def cpu_seconds(*arguments: object, status: int = 0, typed: str = "") -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "ftm_localization.cli.main", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, input=typed)
    if done.returncode != status:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def time_site(name: str, folder: Path, scale: float) -> None:
    shape, aps, phones, robots, duration_s = SITES[name]
    site = f"--shape {shape} --aps {aps} --phones {phones} --robots {robots} --seed {SEED}".split()
    ranges, survey, track = folder / "ranges.csv", folder / "aps.csv", folder / "track.csv"
    Image.new("L", (PLAN_PIXELS_PER_AP * aps,) * 2, "white").save(picture := folder / "plan.png")
    commands = {
        "simulate": [*site, "--duration", scale * duration_s, "-o", folder],
        "record --source stdin": ["-o", folder / "recorded.csv"],
        "plan": [picture, ranges, "-o", folder / "plan.html"],
        "locate --smooth": [ranges, "--map", survey, "-o", track],
        "locate": [ranges, "--map", survey, "-o", track],
        "evaluate": ["--track", track, "--true-track", folder / "truth.csv"],
        "report": [ranges, "--map", survey, "-o", folder / "report.html"],
    }
    for verb, arguments in commands.items():
        lines = ranges.read_text().splitlines(True)[: 1 + LIVE_RANGES] if "stdin" in verb else []
        seconds = cpu_seconds(*verb.split(), *arguments, typed="".join(lines))
        rows = (len(lines) or ranges.read_bytes().count(b"\n")) - 1
        print(f"| `ftm {verb}` | {aps} APs, {rows:,} ranges | {seconds:.2f} s |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the recordings' length")
    scale = parser.parse_args().scale
    print("| command | input (simulated) | CPU time |\n|---|---|---|")
    print(f"| `ftm --help` | | {min(cpu_seconds('--help') for _ in range(3)):.2f} s |")
    print(f"| a usage error | | {min(cpu_seconds('learn', status=2) for _ in range(3)):.2f} s |")
    for name in SITES:
        with tempfile.TemporaryDirectory() as folder:
            time_site(name, Path(folder), scale)


if __name__ == "__main__":
    main()
