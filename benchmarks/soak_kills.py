"""Kill the learner with SIGKILL again and again, and check what it leaves on disk."""

from __future__ import annotations

import argparse
import random
import signal
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from support.node_rigs import Learner, Player, is_alive, kill, record
from support.ros import Graph

from ftm_localization.errors import FtmError
from ftm_localization.formats.maps.map_store import SavedMap, read_saved
from ftm_localization.formats.messages import scan_to_message
from ftm_localization.learning import learner as learning
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.scan import Scan
from ftm_localization.ros.factory import make
from ftm_localization.simulation.agent import robot

SAVE_PERIOD_S = 0.8
LONGEST_LIFE_S = 1.5
SCANS_PER_S = 50
ORPHAN_S = 10.0  # a solver that is only starting needs a moment to notice


@dataclass
class Figures:
    kills: int = 0
    in_mid_write: int = 0
    unloadable: list[str] = field(default_factory=list)
    evidence_shrank: int = 0
    orphans: int = 0
    longest_loss_s: float = 0.0  # from sending the first scan that was lost to the kill
    ranges_held: int = 0


def soak(folder: Path, kills: int) -> Figures:
    """Every other kill comes at a random moment, and the rest as soon as a write has begun."""
    rng, figures = random.Random(0), Figures()
    scans = record(robot(scan_period_s=1.0), duration_s=200 * kills).scans
    with Graph(folder) as graph:
        learner = Learner(graph, save_period=SAVE_PERIOD_S)
        for number in range(kills):
            player = Player(graph)
            player.greet(replace(scans[0], device=f"hello{number}", ranges=scans[0].ranges[:0]))
            life_s = rng.uniform(0.0, LONGEST_LIFE_S)
            sent_s = _stream(player, scans, life_s, learner.path.parent if number % 2 else None)
            learner.process.popen.send_signal(signal.SIGSTOP)  # it dies as it is at this instant
            killed_s, solvers = time.monotonic(), learner.solvers()
            kill(learner.process)
            graph.node.destroy_publisher(player.publisher)
            figures.kills += 1
            figures.in_mid_write += any(learner.path.parent.rglob("*.tmp"))
            try:
                for kept in learner.path.parent.glob("*.history/*.yaml"):
                    _restored(read_saved(kept))
                held, newest_s = (
                    _restored(read_saved(learner.path)) if learner.path.exists() else (0, 0)
                )
            except FtmError as error:
                figures.unloadable.append(str(error))
                break
            lost = [at_s for stamp_s, at_s in sent_s.items() if stamp_s > newest_s + 0.5]
            figures.longest_loss_s = max(figures.longest_loss_s, killed_s - min([killed_s, *lost]))
            figures.evidence_shrank += held < figures.ranges_held
            figures.ranges_held = held
            learner.start()
            try:
                graph.until(lambda solvers=solvers: not any(map(is_alive, solvers)), ORPHAN_S)
            except TimeoutError:
                figures.orphans += 1
    return figures


def _stream(
    player: Player, scans: list[Scan], life_s: float, watched: Path | None
) -> dict[float, float]:
    """Send scans until it is time to kill, and give when each stamp was sent."""
    sent_s: dict[float, float] = {}
    start_s = time.monotonic()
    while (age_s := time.monotonic() - start_s) < (2 * LONGEST_LIFE_S if watched else life_s):
        if watched and any(watched.glob(".*.tmp")):
            break
        if len(sent_s) < age_s * SCANS_PER_S:
            scan = scans.pop(0)
            player.publisher.publish(scan_to_message(scan, make))
            sent_s[scan.stamp_s] = time.monotonic()
        time.sleep(0.0005)
    return sent_s


def _restored(saved: SavedMap) -> tuple[int, float]:
    """How many ranges a learner that resumes holds, and the time of the newest."""
    learner = learning.Learner(LearnerSettings())
    learner.restore(saved.map, saved.evidence)
    stamps_s = learner.snapshot(final=True).evidence.keyframes["stamp_s"]
    return learner.evidence_size, float(stamps_s.max(initial=0.0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    with tempfile.TemporaryDirectory() as folder:
        figures = soak(Path(folder), parser.parse_args().kills)
    print(
        f"{figures.kills} kills, {figures.in_mid_write} of them in mid-write: "
        f"{len(figures.unloadable)} files failed to load, {figures.orphans} solvers lived on, "
        f"the evidence shrank {figures.evidence_shrank} times and ended at {figures.ranges_held} "
        f"ranges, and at most {figures.longest_loss_s:.2f} s of scans were lost "
        f"(save_period {SAVE_PERIOD_S} s)",
        *figures.unloadable,
        sep="\n",
    )
    faults = figures.unloadable or figures.orphans or figures.evidence_shrank
    sys.exit(bool(faults or figures.longest_loss_s > SAVE_PERIOD_S))


if __name__ == "__main__":
    main()
