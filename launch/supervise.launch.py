"""Ends the launch when a node refuses its input, or when a replay is over.

Humble's XML cannot say that. A node that crashes later ends nothing: the others can do without it.
"""

from pathlib import Path

from launch.actions import OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited

from ftm_localization.errors import BAD_INPUT
from launch import LaunchContext, LaunchDescription

NODES = ("ranging_driver", "ap_learner", "ekf_localizer")


def check_params_file(context: LaunchContext) -> None:
    """launch_ros would go on without it."""
    path = context.launch_configurations["params_file"]
    if not Path(path).is_file():
        raise RuntimeError(f"params_file {path} does not exist")


def on_exit(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    executable = Path(event.cmd[0]).name
    if executable not in NODES or context.is_shutdown:
        return None
    if event.returncode == BAD_INPUT:
        # Only an exception gives `ros2 launch` a failing status.
        raise RuntimeError(f"{executable} refused its input: see its error above")
    if event.returncode == 0 and executable == "ranging_driver":
        return Shutdown(reason="ranging_driver has finished")
    return None


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            OpaqueFunction(function=check_params_file),
            RegisterEventHandler(OnProcessExit(on_exit=on_exit)),
        ]
    )
