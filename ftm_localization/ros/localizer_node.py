"""`ekf_localizer`: scans and a map in, poses and transforms out."""

from __future__ import annotations

from dataclasses import replace

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_srvs.srv import Empty

from ftm_localization.errors import FtmError
from ftm_localization.model.ap_map import ApMap
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan
from ftm_localization.ros.amcl import INITIAL_POSE_TOPIC, BesideAmcl
from ftm_localization.ros.data_clock import DataClock
from ftm_localization.ros.device_output import DeviceOutput, ros_name
from ftm_localization.ros.following import Following
from ftm_localization.ros.health import Health
from ftm_localization.ros.health_log import HealthLog
from ftm_localization.ros.localizer_settings import LocalizerNodeSettings
from ftm_localization.ros.map_broadcast import MapFollower
from ftm_localization.ros.parameters import read_settings
from ftm_localization.ros.pose_messages import estimate_from_message
from ftm_localization.ros.runtime import FtmNode, run
from ftm_localization.ros.rviz_output import RvizOutput
from ftm_localization.ros.scan_health import ScanLog, ranges_health
from ftm_localization.ros.tf_output import TfOutput
from ftm_localization.ros.topics import SCAN_TOPIC, ScanSubscription
from ftm_localization.tracking.settings import TrackerSettings

UPKEEP_PERIOD_S = 1.0
# Between scans, map -> odom is sent again this often within its tolerance, but at most at 50 Hz.
REPEATS_PER_TOLERANCE = 3
MIN_REPEAT_PERIOD_S = 0.02


class LocalizerNode(FtmNode):
    def __init__(self) -> None:
        super().__init__("ekf_localizer")
        self._settings = settings = read_settings(self, LocalizerNodeSettings)
        frame_id = settings.global_frame_id
        self._following = Following(settings, read_settings(self, TrackerSettings))
        self._health_log = HealthLog(self)
        self._time = DataClock(self)
        self._log = ScanLog([self.resolve_topic_name(SCAN_TOPIC)])
        self._output = DeviceOutput(self, "ftm", frame_id)
        self._device_outputs: dict[str, DeviceOutput] = {}
        self._tf = TfOutput(self, frame_id) if settings.tf_broadcast else None
        self._rviz = RvizOutput(self, frame_id)
        self._amcl = BesideAmcl(self, frame_id, self._trusted_pose)
        self._maps = MapFollower(self, settings.map, frame_id, self._set_map)
        if settings.use_odometry:
            period_s = settings.transform_tolerance / REPEATS_PER_TOLERANCE
            self._repeat = self.every(max(period_s, MIN_REPEAT_PERIOD_S), self._send_map_to_odom)
        self.every(UPKEEP_PERIOD_S, self._upkeep)
        self.create_subscription(PoseWithCovarianceStamped, INITIAL_POSE_TOPIC, self._set_pose, 1)
        self.create_service(Empty, "reinitialize_global_localization", self._reinitialize)
        self._send_states(self._maps.map)
        ScanSubscription(self, SCAN_TOPIC, self._track, settings.best_effort)

    def diagnose(self) -> list[Health]:
        screens = (tracker.screen for tracker in self._following.trackers.by_device.values())
        report = (
            self._following.health(self._time.now_s()),
            self._maps.health(),
            self._log.health(),
            ranges_health(screens, self._maps.map),
            self._time.health(),
            self._tf.health() if self._tf else None,
            self._amcl.health(),
        )
        return self._health_log.logged([health for health in report if health])

    def close(self) -> None:
        """A robot must not go on by a latched `ok`."""
        for device, output in self._outputs():
            output.send_state(device, TrackingState.LOST, self._maps.map)

    def _track(self, scan: Scan) -> None:
        self._log.add(scan)
        if not self._following.admits(scan):
            return
        timely = self._time.observe(scan.stamp_s)
        pose = self._following.update(scan)
        if pose is None:
            return
        if self._settings.use_odometry:
            self._send_map_to_odom()
            self._repeat.reset()
        elif self._tf and timely:
            self._tf.send(self._frame_of(pose.device), (pose.x, pose.y, pose.yaw), pose.stamp_s)
        if pose.device == self._following.primary:
            self._output.send_pose(pose, self._maps.map)
            self._rviz.extend_path(pose)
            self._draw_devices()
        if not self._following.single:
            self._output_of(pose.device).send_pose(pose, self._maps.map)

    def _send_map_to_odom(self) -> None:
        tracker, now_s = self._following.tracker, self._time.now_s()
        if self._tf and tracker and tracker.map_to_odom and now_s > 0:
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
            output.send_state(device, self._following.state(device, now_s), ap_map)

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
        self._following.reinitialize()
        self._send_states(self._maps.map)
        return response

    def _present_poses(self) -> dict[str, Pose]:
        now_s = self._time.now_s()
        return {
            device: replace(pose, state=self._following.state(device, now_s))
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
        if self._tf:
            self._tf.look_for_rivals()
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
            output.send_state(device, TrackingState.LOST, self._maps.map)
            output.close()
            if self._tf:
                self._tf.forget(self._frame_of(device))


def main() -> None:
    run(LocalizerNode)
