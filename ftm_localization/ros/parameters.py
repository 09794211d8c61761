"""Settings as ROS parameters."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ftm_localization.errors import FtmError
from ftm_localization.settings import Setting, Settings

Kind = TypeVar("Kind", bound=Settings)
# A letter or two wrong.
MISSPELLING_SIMILARITY = 0.8


def read_settings(node: Node, kind: type[Kind], changeable: Collection[str] = ()) -> Kind:
    """Declare a parameter for each setting, read-only unless named, and check the values given."""
    return kind(**{s.name: read_parameter(node, s, s.name in changeable) for s in kind.declared()})


def change_while_running(
    node: Node, settings: list[Settings], names: Collection[str], apply: Callable[..., None]
) -> None:
    """When some of these parameters are set, check them all and pass on the changed settings."""

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        given = {p.name: p.value for p in parameters if p.name in names}
        try:
            settings[:] = [
                replace(old, **{name: given[name] for name in given if hasattr(old, name)})
                for old in settings
            ]
        except FtmError as error:
            return SetParametersResult(successful=False, reason=str(error))
        apply(*settings)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)


def warn_of_unknown_parameters(node: Node) -> None:
    """ROS passes over a parameter that a node does not declare, without a word."""
    declared, others = list(node.get_parameters_by_prefix("")), []
    for name in sorted(node._parameter_overrides.keys() - declared):
        if meant := difflib.get_close_matches(name, declared, 1, MISSPELLING_SIMILARITY):
            node.get_logger().warning(f"there is no parameter {name}: is {meant[0]} meant?")
        else:
            others.append(name)
    if others:
        node.get_logger().warning(f"these parameters are unknown, and ignored: {', '.join(others)}")


def read_parameter(node: Node, setting: Setting, changeable: bool = False) -> Any:
    is_list = isinstance(setting.default, tuple)
    if not node.has_parameter(setting.name):
        default = list(setting.default) if is_list else setting.default
        node.declare_parameter(setting.name, default, _descriptor(setting, changeable))
    value = node.get_parameter(setting.name).value
    if value is None:  # how ROS reads an empty list
        return setting.default
    if is_list and isinstance(value, str):
        return (value,)
    if isinstance(setting.default, str) and type(value) is int:  # a device named 7
        return str(value)
    return value


def _descriptor(setting: Setting, changeable: bool) -> ParameterDescriptor:
    # The setting checks the type: ROS would refuse 2 for 2.0, with a traceback.
    return ParameterDescriptor(
        description=setting.description,
        additional_constraints=", ".join(setting.choices) or setting.bounds,
        read_only=not changeable,
        dynamic_typing=True,
    )
