"""The paper's experiment, and the counterparts of its figures 4 to 8.

FTM_CASES=FOLDER python -m benchmarks.bench_paper [-o out/paper]
"""

from __future__ import annotations

import argparse
import csv
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from benchmarks import cases
from ftm_localization.evaluation import ap_errors, positions_at, summary, track_errors
from ftm_localization.learning.evidence import Evidence
from ftm_localization.learning.intake import DeviceIntake
from ftm_localization.learning.paper.method import learn_paper
from ftm_localization.learning.paper.objective import Objective, Parameters
from ftm_localization.learning.paper.settings import PaperSettings
from ftm_localization.learning.paper.steps import Steps
from ftm_localization.learning.window_store import WindowStore
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.arrays import Floats
from ftm_localization.model.calibration import Calibration, Device
from ftm_localization.model.pose import PoseSeries
from ftm_localization.model.scan import Scan

STEP_S = 0.5
AS_PUBLISHED = PaperSettings(paper_starts=1, paper_windows=1)
SCENARIOS = ("true APs and calibration", "learned", "anchors alone")


@dataclass(frozen=True, eq=False)
class Snapshot:
    iteration: int
    ap_map: ApMap
    costs: Floats  # of each device


@dataclass(frozen=True, eq=False)
class Experiment:
    evidence: Evidence
    anchors: ApMap
    truth: ApMap  # with the benchmark calibrations
    true_tracks: dict[str, PoseSeries]
    learned: ApMap
    history: list[Snapshot]
    seconds: float

    def scenarios(self) -> dict[str, ApMap]:
        maps = self.truth, self.learned, replace(self.anchors, devices=self.truth.devices)
        return dict(zip(SCENARIOS, maps))

    def ap_error_m(self, ap_map: ApMap) -> Floats:
        return np.array([*ap_errors(ap_map, self.truth).values()])

    def pose_error_m(self, ap_map: ApMap) -> Floats:
        return track_errors(self.tracks(ap_map), self.true_tracks)

    def tracks(self, ap_map: ApMap) -> dict[str, PoseSeries]:
        """What the paper's EKF makes of each whole walk, on the APs that this map has."""
        evidence = self.evidence
        known = np.array([bssid in ap_map.by_bssid for bssid in evidence.bssids])
        steps = Steps.of(evidence.select(ranges=known[evidence.ranges["ap"]]))
        places = np.zeros((len(known), 2))
        places[known] = [ap_map.by_bssid[b].position for b in np.array(evidence.bssids)[known]]
        curves = [ap_map.by_device[name].calibration.coefficients for name in evidence.devices]
        parameters = Parameters(torch.tensor(places[None]), torch.tensor(np.array([curves])))
        objective = Objective(steps, np.full(len(known), np.nan), AS_PUBLISHED)
        walks = steps.all_windows((steps.run_end - steps.run_begin).max())
        windows = objective.windows(parameters, walks, AS_PUBLISHED.paper_nearest_aps)
        position = objective.positions(windows).numpy()[walks >= 0]
        pose = np.column_stack([position, np.full(len(position), np.nan)])
        return {
            name: PoseSeries(steps.stamp_s[steps.device == k], pose[steps.device == k])
            for k, name in enumerate(evidence.devices)
        }

    def range_error_m(self, ap_map: ApMap) -> Floats:
        """Of every range under this map's calibrations, or raw where it has none."""
        keyframes, errors = self.evidence.keyframes, []
        places = np.array([self.truth.by_bssid[bssid].position for bssid in self.evidence.bssids])
        for index, name in enumerate(self.evidence.devices):
            own = self.evidence.select(keyframes["device"] == index)
            stamp_s = own.keyframes["stamp_s"][own.ranges["keyframe"]]
            apart = positions_at(self.true_tracks[name], stamp_s) - places[own.ranges["ap"]]
            curve = ap_map.by_device.get(name, Device(name)).calibration
            errors.append(np.abs(curve.true_range(own.ranges["range_m"]) - np.hypot(*apart.T)))
        return np.concatenate(errors)


def evidence_of(scans: list[Scan], period_s: float) -> Evidence:
    store = WindowStore(ranges_per_ap=len(scans))
    intakes = {device: DeviceIntake(store, period_s) for device in {scan.device for scan in scans}}
    for scan in scans:
        intakes[scan.device].add(scan)
    for device in sorted(intakes):
        intakes[device].flush()
    return store.evidence()


def run_experiment(case: cases.Case) -> Experiment:
    evidence = evidence_of(case.scans(), STEP_S)
    anchors, truth = case.anchors, case.truth
    with (case.folder / "calibration.csv").open() as file:
        curves = {
            row["device"]: [float(row[name]) for name in ("c0", "c1", "c2")]
            for row in csv.DictReader(file)
        }
    centre = np.mean([ap.position for ap in anchors.access_points], axis=0)
    history = []

    def observe(iteration: int, parameters: Parameters, costs: torch.Tensor) -> None:
        places = (parameters.ap[0].detach().numpy() + centre).tolist()
        aps = [
            anchors.by_bssid.get(bssid, AccessPoint(bssid, position=tuple(place)))
            for bssid, place in zip(evidence.bssids, places)
        ]
        devices = _devices(dict(zip(evidence.devices, parameters.coefficients[0].tolist())))
        history.append(Snapshot(iteration, ApMap(tuple(aps), devices), costs[0].numpy()))

    torch.set_num_threads(1)
    began_s = time.process_time()
    learned = learn_paper(evidence, anchors, AS_PUBLISHED, observer=observe)
    seconds = time.process_time() - began_s
    truth = replace(truth, devices=_devices(curves))
    return Experiment(evidence, anchors, truth, case.true_tracks, learned, history, seconds)


def _devices(curves: dict[str, list[float]]) -> tuple[Device, ...]:
    return tuple(Device(name, Calibration(tuple(curve))) for name, curve in curves.items())


def main() -> None:
    from benchmarks.paper_figures import draw_figures

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/paper"))
    output = parser.parse_args().output
    case = next((case for case in cases.available() if case.name == "paper_site"), None)
    if case is None:
        print("The paper's experiment is skipped: it needs the recording paper_site.")
        return
    experiment = run_experiment(case)
    print("| the paper's experiment (simulated) | result |\n|---|---|")
    print(f"| mean AP error | {experiment.ap_error_m(experiment.learned).mean():.2f} m |")
    for name, ap_map in experiment.scenarios().items():
        print(f"| pose error, {name} | {summary(experiment.pose_error_m(ap_map))} |")
    print(f"| {AS_PUBLISHED.paper_iterations} iterations, CPU | {experiment.seconds:.1f} s |")
    draw_figures(experiment, output)
    print(f"\nFigures 4 to 8 are in {output}.")


if __name__ == "__main__":
    main()
