"""Learning and tracking without ROS. These names are the package's public Python interface."""

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.maps.map_file import read_map, write_map
from ftm_localization.formats.recording import read_recording
from ftm_localization.formats.settings import DeviceSettings
from ftm_localization.formats.tables.track import write_track
from ftm_localization.learning.learner import Learner
from ftm_localization.learning.settings import LearnerSettings
from ftm_localization.learning.solve import solve
from ftm_localization.model.advice import advice
from ftm_localization.model.ap_map import AccessPoint, ApMap, ApStatus, anchor
from ftm_localization.model.bssid import bssid_number
from ftm_localization.model.pose import Pose, TrackingState
from ftm_localization.model.scan import Scan, blank_ranges
from ftm_localization.pipeline import learn, locate, replay
from ftm_localization.tracking.fleet import Trackers
from ftm_localization.tracking.settings import TrackerSettings

__all__ = [
    "AccessPoint",
    "ApMap",
    "ApStatus",
    "DeviceSettings",
    "FtmError",
    "InputError",
    "Learner",
    "LearnerSettings",
    "Pose",
    "Scan",
    "TrackerSettings",
    "Trackers",
    "TrackingState",
    "advice",
    "anchor",
    "blank_ranges",
    "bssid_number",
    "learn",
    "locate",
    "read_map",
    "read_recording",
    "replay",
    "solve",
    "write_map",
    "write_track",
]
