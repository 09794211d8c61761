"""`ekf_localizer`: scans and a map in, poses and transforms out."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_srvs.srv import Empty

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.ros.amcl import INITIAL_POSE_TOPIC, AmclInterface, read_initial_pose
from ftm_localization.ros.data_clock import DataClock
from ftm_localization.ros.device_output import DeviceOutput, ros_name
from ftm_localization.ros.following import Following
from ftm_localization.ros.health import Health, Level
from ftm_localization.ros.health_log import HealthLog
from ftm_localization.ros.lifecycle import ManagedNode
from ftm_localization.ros.localizer_settings import CHANGEABLE, LocalizerNodeSettings
from ftm_localization.ros.map_broadcast import MapFollower
from ftm_localization.ros.parameters import change_while_running, read_settings
from ftm_localization.ros.pose_file import SAVE_PERIOD_S, PoseFile
from ftm_localization.ros.pose_messages import estimate_from_message
from ftm_localization.ros.runtime import run
from ftm_localization.ros.rviz_output import RvizOutput
from ftm_localization.ros.scan_health import ScanLog, ranges_health
from ftm_localization.ros.tf_output import TfOutput
from ftm_localization.ros.topics import SCAN_TOPIC, ScanSubscription
from ftm_localization.tracking.belief import UNKNOWN_YAW_RAD2
from ftm_localization.tracking.resume import SavedPose
from ftm_localization.tracking.settings import TrackerSettings
from ftm_localization.tracking.status import Cause

UPKEEP_PERIOD_S = 1.0
# Between scans, map -> odom is sent again this often within its tolerance, but at most at 50 Hz.
REPEATS_PER_TOLERANCE = 3
MIN_REPEAT_PERIOD_S = 0.02
INACTIVE = "The node is not active: it waits for its lifecycle manager."
STOPPED = "The localizer has stopped."


class LocalizerNode(ManagedNode):
    """It tracks while it is configured, and publishes poses and transforms while it is active."""

    def __init__(self) -> None:
        super().__init__("ekf_localizer")
        changeable = {*CHANGEABLE, *(setting.name for setting in TrackerSettings.declared())}
        self._settings = settings = read_settings(self, LocalizerNodeSettings, changeable)
        tracking = read_settings(self, TrackerSettings, changeable)
        frame_id = settings.global_frame_id
        self._initial_pose = read_initial_pose(self)
        self._following = Following(settings, tracking)
        self._pose_file = self._make_pose_file()
        self._saved = self._pose_file.read() if self._pose_file else None
        self._health_log = HealthLog(self)
        self._time = DataClock(self)
        self._log = ScanLog([self.resolve_topic_name(SCAN_TOPIC)])
        self._output = DeviceOutput(self, "ftm", frame_id)
        self._device_outputs: dict[str, DeviceOutput] = {}
        self._tf = TfOutput(
            self, frame_id, settings.odom_frame_id if settings.use_odometry else None
        )
        self._rviz = RvizOutput(self, frame_id)
        self._amcl = AmclInterface(self, frame_id, self._trusted_pose)
        self._maps = MapFollower(self, settings.map, frame_id, self._set_map)
        self._repeat = self.every(UPKEEP_PERIOD_S, self._send_map_to_odom)
        self.every(SAVE_PERIOD_S, self._save_pose)
        self.every(UPKEEP_PERIOD_S, self._upkeep)
        self.create_subscription(PoseWithCovarianceStamped, INITIAL_POSE_TOPIC, self._set_pose, 1)
        self.create_service(Empty, "reinitialize_global_localization", self._reinitialize)
        self.create_service(Empty, "request_nomotion_update", self._search_again)
        change_while_running(self, [settings, tracking], changeable, self._apply)
        self.start(settings.autostart, settings.bond_heartbeat_period)
        self._send_states(self._maps.map)
        ScanSubscription(self, SCAN_TOPIC, self._track, settings.best_effort)

    def diagnose(self) -> list[Health]:
        screens = (tracker.screen for tracker in self._following.trackers.by_device.values())
        report = (
            self._following.health(self._time.now_s())
            if self.active
            else Health("tracking", Level.WARN, INACTIVE),
            self._maps.health(),
            self._log.health(),
            ranges_health(screens, self._maps.map),
            self._time.health(),
            self._tf.health(),
            self._pose_file.health() if self._pose_file else None,
            self._amcl.health(),
        )
        return self._health_log.logged([health for health in report if health])

    def close(self) -> None:
        """A robot must not go on by a latched `ok`."""
        for device, output in self._outputs():
            output.send_state(device, TrackingState.LOST, STOPPED, self._maps.map)
        super().close()
        if self._pose_file:
            try:
                self._pose_file.close(self._pose_to_save())
            except FtmError as error:
                self.report_fault(error)

    def stage_changed(self, was_configured: bool) -> None:
        if was_configured and not self.configured:
            self._saved = self._tracked_pose()
            self._following.reinitialize()
        elif self.configured and not was_configured:
            if self._settings.set_initial_pose:
                self._following.set_pose(self._initial_pose)
            elif self._saved:
                self._following.resume(self._saved)
        self._apply(self._settings, self._following.trackers.settings)
        self._send_states(self._maps.map)

    def _apply(self, settings: LocalizerNodeSettings, tracking: TrackerSettings) -> None:
        self._settings = settings
        self._following.trackers.set_settings(tracking)
        self._tf.enabled = self.active and settings.tf_broadcast
        self._amcl.stand_in(self.active and settings.publish_amcl_pose)
        period_s = max(settings.transform_tolerance / REPEATS_PER_TOLERANCE, MIN_REPEAT_PERIOD_S)
        self._repeat.timer_period_ns = round(1e9 * period_s)

    def _make_pose_file(self) -> PoseFile | None:
        """A replay must not overwrite the pose of the real robot."""
        settings, replay = self._settings, self.get_parameter("use_sim_time").value
        if not (settings.use_odometry and settings.resume) or (replay and not settings.pose_file):
            return None
        return PoseFile(self, Path(settings.pose_file or self.default_file(".pose.json")))

    def _tracked_pose(self) -> SavedPose | None:
        tracker = self._following.tracker
        return tracker.saved_pose() if tracker else self._saved

    def _pose_to_save(self) -> SavedPose | None:
        return self._tracked_pose() if self.configured else self._saved

    def _save_pose(self) -> None:
        if self._pose_file:
            self._pose_file.keep(self._pose_to_save())

    def _track(self, scan: Scan) -> None:
        self._log.add(scan)
        if not (self.configured and self._following.admits(scan)):
            return
        timely = self._time.observe(scan.stamp_s)
        pose = self._following.update(scan)
        if pose is None or not self.active:
            return
        if self._settings.use_odometry:
            self._send_map_to_odom()
            self._repeat.reset()
        elif timely:
            self._tf.send(self._frame_of(pose.device), (pose.x, pose.y, pose.yaw), pose.stamp_s)
        if pose.device == self._following.primary:
            self._output.send_pose(pose, self._maps.map)
            if pose.covariance[2, 2] < UNKNOWN_YAW_RAD2 or not self._settings.use_odometry:
                self._amcl.send(pose)
            self._rviz.extend_path(pose)
            self._draw_devices()
        if not self._following.single:
            self._output_of(pose.device).send_pose(pose, self._maps.map)

    def _send_map_to_odom(self) -> None:
        tracker, now_s = self._following.tracker, self._time.now_s()
        if tracker and tracker.map_to_odom and now_s > 0:
            stamp_s = now_s + self._settings.transform_tolerance
            self._tf.send(self._settings.odom_frame_id, tracker.map_to_odom, stamp_s)

    def _frame_of(self, device: str) -> str:
        settings = self._settings
        taken = (settings.global_frame_id, settings.odom_frame_id)
        return settings.base_frame_id or ros_name(device, taken)

    def _output_of(self, device: str) -> DeviceOutput:
        if device not in self._device_outputs:
            prefix = f"ftm/devices/{self._frame_of(device)}"
            self._device_outputs[device] = DeviceOutput(self, prefix, self._maps.map.frame_id)
        return self._device_outputs[device]

    def _outputs(self) -> list[tuple[str, DeviceOutput]]:
        return [(self._following.primary or "", self._output), *self._device_outputs.items()]

    def _send_states(self, ap_map: ApMap) -> None:
        now_s = self._time.now_s()
        for device, output in self._outputs():
            output.send_state(device, *self._status(device or self._following.shown, now_s), ap_map)

    def _status(self, device: str, now_s: float) -> tuple[TrackingState, str]:
        if not self.active:
            return TrackingState.INITIALIZING, INACTIVE
        return self._following.status(device, now_s)

    def _set_map(self, ap_map: ApMap) -> None:
        if self._following.set_map(ap_map):
            self._rviz.clear_path()
            self._send_states(ap_map)

    def _set_pose(self, message: PoseWithCovarianceStamped) -> None:
        """The stamp is ignored: rviz sends zero, or a time slightly ahead, and means now."""
        if self._amcl.is_own_seed(message):
            return
        try:
            self._following.set_pose(estimate_from_message(message, self._settings.global_frame_id))
        except FtmError as error:
            raise FtmError(f"initialpose is refused: {error}") from None

    def _reinitialize(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        self._saved = None
        self._following.reinitialize()
        self._send_states(self._maps.map)
        return response

    def _search_again(self, _: Empty.Request, response: Empty.Response) -> Empty.Response:
        for tracker in self._following.trackers.by_device.values():
            tracker.search_again()
        return response

    def _present_poses(self) -> dict[str, Pose]:
        now_s = self._time.now_s()
        return {
            device: replace(pose, state=self._status(device, now_s)[0])
            for device, pose in self._following.poses.items()
        }

    def _trusted_pose(self) -> Pose | None:
        pose = self._present_poses().get(self._following.primary or "")
        return pose if pose and pose.state is TrackingState.OK else None

    def _upkeep(self) -> None:
        self._maps.reconsider()
        self._lapse()
        self._send_states(self._maps.map)
        self._amcl.compare()
        self._tf.look_at_tree()
        self._rviz.draw_map_and_path(self._maps.map)
        self._draw_devices()

    def _draw_devices(self) -> None:
        if self._rviz.devices_due:
            poses = self._present_poses().values()
            self._rviz.draw_devices(poses, self._maps.map, self._following.tracker)

    def _lapse(self) -> None:
        primary = self._following.primary
        self._following.lapse(self._time.now_s())
        if primary is not None and self._following.primary != primary:
            self._rviz.clear_path()
        for device in self._device_outputs.keys() - self._following.trackers.by_device.keys():
            output = self._device_outputs.pop(device)
            output.send_state(device, TrackingState.LOST, Cause.NO_SCANS.value, self._maps.map)
            output.close()
            self._tf.forget(self._frame_of(device))


def main() -> None:
    run(LocalizerNode)
