"""`NodeSettings` as ROS parameters, with their descriptions and ranges."""

from collections.abc import Callable

from pydantic import BeforeValidator
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from hand_grasp_gen.errors import HandGraspError, InputError
from hand_grasp_gen.files import validated
from hand_grasp_gen.ros.settings import NodeSettings

Commit = Callable[[], None]


class Parameters:
    """`prepare` may refuse new settings by raising; what it returns is called once they are accepted."""

    def __init__(self, node: Node, prepare: Callable[[NodeSettings], Commit]) -> None:
        try:
            values = {
                name: node.declare_parameter(name, *_declaration(name)).value for name in NodeSettings.model_fields
            }
        except ParameterException as cause:
            raise InputError(str(cause)) from cause
        self.settings, self._prepare = validated(NodeSettings, values, "parameter"), prepare
        self._accepted: tuple[NodeSettings, Commit] | None = None
        node.add_on_set_parameters_callback(self._check)
        node.add_post_set_parameters_callback(self._apply)

    def _check(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {each.name: each.value for each in parameters if each.name in NodeSettings.model_fields}
        self._accepted = None
        try:
            if changes:
                settings = validated(NodeSettings, self.settings.model_dump() | changes, "parameter")
                self._accepted = settings, self._prepare(settings)
        except HandGraspError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply(self, parameters: list[Parameter]) -> None:
        if self._accepted is not None:
            (self.settings, commit), self._accepted = self._accepted, None
            commit()


def _declaration(name: str) -> tuple[object, ParameterDescriptor]:
    field, schema = NodeSettings.model_fields[name], NodeSettings.model_json_schema()["properties"][name]
    # People write `min_score:=1`, which ROS types as an integer. `Words` are text or a list.
    is_loose = field.annotation is float or any(isinstance(each, BeforeValidator) for each in field.metadata)
    descriptor = ParameterDescriptor(description=field.description, dynamic_typing=is_loose)
    descriptor.read_only = name == "autostart"
    if field.annotation is int:
        descriptor.integer_range = [IntegerRange(from_value=schema["minimum"], to_value=schema["maximum"])]
    elif field.annotation is float:
        limits = FloatingPointRange(from_value=float(schema["minimum"]), to_value=float(schema["maximum"]))
        descriptor.floating_point_range = [limits]
    return field.default, descriptor
