"""Settings as ROS parameters."""

from __future__ import annotations

import difflib
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from ftm_localization.settings import Setting, Settings

Kind = TypeVar("Kind", bound=Settings)
# A letter or two wrong. Names further off are meant for other nodes that share the file.
MISSPELLING_SIMILARITY = 0.8


def read_settings(node: Node, kind: type[Kind]) -> Kind:
    """Declare a read-only parameter for each setting, and check the values given."""
    return kind(**{setting.name: _value(node, setting) for setting in kind.declared()})


def warn_of_misspellings(node: Node) -> None:
    """ROS passes over a parameter that a node does not declare, without a word."""
    declared = list(node.get_parameters_by_prefix(""))
    for name in node._parameter_overrides.keys() - declared:
        for meant in difflib.get_close_matches(name, declared, 1, MISSPELLING_SIMILARITY):
            node.get_logger().warning(f"there is no parameter {name}: is {meant} meant?")


def _value(node: Node, setting: Setting) -> Any:
    is_list = isinstance(setting.default, tuple)
    if not node.has_parameter(setting.name):
        default = list(setting.default) if is_list else setting.default
        node.declare_parameter(setting.name, default, _descriptor(setting))
    value = node.get_parameter(setting.name).value
    if value is None:  # how ROS reads an empty list
        return setting.default
    if is_list and isinstance(value, str):
        return (value,)
    if isinstance(setting.default, str) and type(value) is int:  # a device named 7
        return str(value)
    return value


def _descriptor(setting: Setting) -> ParameterDescriptor:
    # The setting checks the type: ROS would refuse 2 for 2.0, with a traceback.
    return ParameterDescriptor(
        description=setting.description,
        additional_constraints=", ".join(setting.choices) or setting.bounds,
        read_only=True,
        dynamic_typing=True,
    )
