"""Writing the map file, with one line for each AP and each device."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
import yaml

from ftm_localization.formats.maps.multipath import layer_to_yaml
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.calibration import Device

FORMAT = 1
# YAML that is cut off between two lines is still YAML, so a written map announces its end.
LAST_LINE = "..."
FIRST_LINE = f"# An ftm_localization map. It is whole if it ends with the line {LAST_LINE}\n"
_NEVER_WRAP = 2**30


class _Quoted(str):
    """Text in quotes: unquoted, YAML 1.1 reads 10:20:30:40:50:11 as a number."""


class _Line(dict[str, Any]):
    """A mapping on one line."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    _Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)
_Dumper.add_representer(
    _Line, lambda dumper, line: dumper.represent_mapping("tag:yaml.org,2002:map", line, True)
)
for _kind in (np.float64, np.float32, np.int64, np.bool_):
    _Dumper.add_representer(_kind, lambda dumper, value: dumper.represent_data(value.item()))


def map_to_text(ap_map: ApMap) -> str:
    """Write every number in full, so that the map read back is the same map."""
    document = {
        "format": FORMAT,
        "frame_id": ap_map.frame_id,
        "map_id": _Quoted(ap_map.map_id),
        "revision": ap_map.revision,
        "stamp_s": ap_map.stamp_s,
        "warnings": [_Quoted(warning) for warning in ap_map.warnings],
        "access_points": [_ap_line(ap) for ap in ap_map.access_points],
        "devices": [_device_line(device) for device in ap_map.devices],
        "error_model": dataclasses.asdict(ap_map.error_model),
    }
    if ap_map.multipath is not None:
        document["multipath"] = layer_to_yaml(ap_map.multipath)
    text = yaml.dump(
        document,
        Dumper=_Dumper,
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=_NEVER_WRAP,
    )
    return f"{FIRST_LINE}{text}{LAST_LINE}\n"


def _ap_line(ap: AccessPoint) -> _Line:
    x, y = ap.position or (None, None)
    survey_z = [] if ap.survey_z is None else [ap.survey_z]
    line = _Line(bssid=_Quoted(ap.bssid), x=x, y=y, z=ap.z, status=ap.status.value)
    optional = {
        "name": _Quoted(ap.name) or None,
        "covariance": ap.covariance,
        "offset_m": ap.offset_m or None,
        "survey": ap.survey and [*ap.survey, *survey_z],
        "alternative": ap.alternative,
        "previous": ap.previous,
        "last_heard_s": ap.last_heard_s,
        "vanished": ap.vanished or None,
        "mobile": ap.mobile or None,
    }
    line.update({key: value for key, value in optional.items() if value is not None})
    return line


def _device_line(device: Device) -> _Line:
    return _Line(
        id=_Quoted(device.id),
        calibration=device.calibration.coefficients,
        interval_m=device.calibration.interval_m,
        offset_sigma_m=device.offset_sigma_m,
        noise_scale=device.noise_scale,
        height_m=None if math.isnan(device.height_m) else device.height_m,
        trusted=device.trusted,
    )
