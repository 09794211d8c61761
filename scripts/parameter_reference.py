"""Write docs/parameters.md from the declared settings: python -m scripts.parameter_reference"""

from __future__ import annotations

from pathlib import Path

from ftm_localization.cli.options import default_text
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.learning.paper.settings import PaperSettings
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.model.motion import OdometrySettings
from ftm_localization.ros.driver_settings import DriverSettings
from ftm_localization.ros.learner_settings import LearnerNodeSettings
from ftm_localization.ros.localizer_settings import LocalizerNodeSettings
from ftm_localization.settings import Setting, Settings
from ftm_localization.simulation.settings import SimulationSettings
from ftm_localization.sources.settings import (
    BridgeSettings,
    Esp32Settings,
    IwSettings,
    PaceSettings,
    RecordSettings,
    SourceSettings,
)
from ftm_localization.tracking.settings import TrackerSettings

PAGE = Path(__file__).parent.parent / "docs" / "parameters.md"
INTRODUCTION = """\
# Parameters

Each setting is a ROS parameter of the nodes named below it, and an option of the commands named
there: `solve_period` is `--solve-period`. The defaults need no tuning. A node reads them once, but
for [those that the localizer takes while it runs](nodes.md#lifecycle-and-parameters).

`python -m scripts.parameter_reference` writes this page from the declarations in the source.
"""
SECTIONS: dict[type[Settings], tuple[str, str]] = {
    DriverSettings: ("Driver node", "`ranging_driver`"),
    SourceSettings: ("Source", "`ranging_driver` and `ftm record`"),
    RecordSettings: ("Recording", "`ftm record`"),
    DeviceSettings: ("Device", "`ranging_driver`, and every command that reads a recording"),
    BridgeSettings: ("Phone bridge", "`ranging_driver`, `ftm record` and `ftm send`"),
    PaceSettings: ("Playing a recording", "`ranging_driver` and `ftm send`"),
    IwSettings: ("A radio through iw", "`ranging_driver` and `ftm record`"),
    Esp32Settings: ("ESP32", "`ranging_driver` and `ftm record`"),
    LearnerNodeSettings: ("Learner node", "`ap_learner`"),
    LearnerSettings: ("Learning", "`ap_learner`, `ftm learn` and `ftm replay`"),
    PaperSettings: ("The paper's method", "the same, where `method` is `paper`"),
    LocalizerNodeSettings: ("Localizer node", "`ekf_localizer`"),
    TrackerSettings: ("Tracking", "`ekf_localizer`, `ftm locate`, `ftm replay` and `ftm report`"),
    OdometrySettings: ("Odometry", "the nodes and commands that learn or track"),
    SimulationSettings: ("Simulation", "`ftm simulate`"),
}


def reference() -> str:
    lines = [INTRODUCTION]
    for kind, (title, users) in SECTIONS.items():
        lines += [f"## {title}\n", f"For {users}.\n", "| name | default | allowed | meaning |"]
        own = [setting for setting in kind.declared() if setting.name in kind.__annotations__]
        lines += ["|---|---|---|---|", *map(_row, own), ""]
    return "\n".join(lines)


def _row(setting: Setting) -> str:
    default = default_text(setting)
    cells = (
        f"`{setting.name}`",
        default if default == "none" else f"`{default}`",
        ", ".join(f"`{choice}`" for choice in setting.choices) or setting.bounds,
        setting.description.replace("|", r"\|"),
    )
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    PAGE.write_text(reference())
