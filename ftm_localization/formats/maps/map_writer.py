"""Writing the map file, with one line for each AP and each device."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np
import yaml

from ftm_localization.formats.maps.fields import AP_FIELDS, DEVICE_FIELDS
from ftm_localization.formats.maps.multipath import layer_to_yaml
from ftm_localization.model.ap_map import AccessPoint, ApMap
from ftm_localization.model.calibration import Device

FORMAT = 3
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
    if ap.survey:
        line["survey"] = [*ap.survey, *survey_z]
    return _Line(line | _other_than_default(ap))


def _device_line(device: Device) -> _Line:
    return _Line(
        id=_Quoted(device.id),
        calibration=device.calibration.coefficients,
        interval_m=device.calibration.interval_m,
        **{field.name: _written(getattr(device, field.name)) for field in DEVICE_FIELDS},
    )


def _other_than_default(ap: AccessPoint) -> dict[str, Any]:
    values = ((field, getattr(ap, field.name)) for field in AP_FIELDS)
    return {field.name: _written(value) for field, value in values if value != field.default}


def _written(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return None
    return _Quoted(value) if isinstance(value, str) else value
