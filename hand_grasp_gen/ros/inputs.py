"""A subscription that suits whichever publisher turns up, and can say why nothing arrives."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy, qos_policy_name_from_kind
from rclpy.qos_overriding_options import QoSOverridingOptions

from hand_grasp_gen.errors import InputError, unknown_name

_RELIABILITIES = ("auto", "reliable", "best_effort")
_OVERRIDABLE = [QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY, QoSPolicyKind.HISTORY]


class Input:
    """It starts reliable, so that no large frame is lost, and turns best-effort when a publisher offers only that."""

    def __init__(
        self,
        node: Node,
        kind: Any,
        name: str,
        receive: Callable[[Any], None],
        warn: Callable[[str], None],
        depth: int = 1,
    ) -> None:
        self._node, self.kind, self._name, self._receive, self._warn = node, kind, name, receive, warn
        self._depth, self.topic, self.message_count = depth, node.resolve_topic_name(name), 0
        self._latched: Any = None
        parameter = f"qos_overrides.{self.topic}.subscription.reliability"
        if not node.has_parameter(parameter):
            description = f"{', '.join(_RELIABILITIES)}. auto suits reliable and best-effort publishers."
            node.declare_parameter(parameter, "auto", ParameterDescriptor(description=description, read_only=True))
        self._choice = node.get_parameter(parameter).value
        if self._choice not in _RELIABILITIES:
            raise InputError(unknown_name(parameter, self._choice, _RELIABILITIES))
        self._subscribe(ReliabilityPolicy.BEST_EFFORT if self._choice == "best_effort" else ReliabilityPolicy.RELIABLE)

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self._subscription = self._node.create_subscription(
            self.kind,
            self._name,
            self._on_message,
            QoSProfile(depth=self._depth, reliability=reliability),
            event_callbacks=SubscriptionEventCallbacks(incompatible_qos=self._on_incompatible_qos),
            qos_overriding_options=QoSOverridingOptions(_OVERRIDABLE),
        )

    def _on_message(self, message: Any) -> None:
        self.message_count += 1
        self._receive(message)

    def _on_incompatible_qos(self, event: Any) -> None:
        if self._choice == "auto" and event.last_policy_kind == QoSPolicyKind.RELIABILITY:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(ReliabilityPolicy.BEST_EFFORT)
            self._node.get_logger().info(f"{self.topic} has a best-effort publisher, and is now read best-effort")
        else:
            policy = qos_policy_name_from_kind(event.last_policy_kind)
            self._warn(
                f"a publisher of {self.topic} cannot be heard: its {policy} does not meet this node's qos_overrides"
            )

    @property
    def publishers(self) -> list[Any]:
        return self._node.get_publishers_info_by_topic(self.topic)

    @property
    def publisher_count(self) -> int:
        return self._node.count_publishers(self.topic)

    def read_as(self, kind: Any) -> None:
        if kind is not self.kind:
            self._node.destroy_subscription(self._subscription)
            self.kind = kind
            self._subscribe(self._subscription.qos_profile.reliability)

    def fetch_latched(self) -> None:
        """Only a latched subscription gets what was sent before it began, and it hears no other kind of publisher."""
        latched = DurabilityPolicy.TRANSIENT_LOCAL
        if self._latched is None and any(each.qos_profile.durability == latched for each in self.publishers):
            self._latched = self._node.create_subscription(
                self.kind,
                self._name,
                self._on_message,
                QoSProfile(depth=1, durability=latched),
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )

    def why_silent(self) -> str:
        publishers = self.publishers
        text = f"nothing arrives on {self._name} ({self.topic}), which has {len(publishers)} publishers"
        own_type = self.kind.__name__
        if others := {each.topic_type for each in publishers if not each.topic_type.endswith(f"/{own_type}")}:
            remedy = "; set the parameter `compressed` to match" if self._name == "image" else ""
            return f"{text}; their type is {', '.join(sorted(others))}, but this node expects {own_type}{remedy}"
        return text

    def close(self) -> None:
        for subscription in filter(None, (self._subscription, self._latched)):
            self._node.destroy_subscription(subscription)
