"""Slow work that must not hold up the executor, and rclpy's own services that can ask for such work."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters, SetParametersAtomically
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node
from rclpy.task import Future


def waking_future(node: Node) -> Future:
    """A callback may await it, and any thread may finish it."""
    future = Future(executor=node.executor)
    future.add_done_callback(lambda _: None)  # Scheduling this is what wakes the executor.
    return future


class ControlServices:
    """Changes of state and of parameters take turns. Those that may load a model run on a thread of their own."""

    def __init__(self, node: Node) -> None:
        self._node, self._is_busy = node, False
        turns = MutuallyExclusiveCallbackGroup()
        handlers = {ChangeState: self._change_state, SetParameters: self._apart, SetParametersAtomically: self._apart}
        for service in node.services:
            if service.srv_type in handlers:
                service.callback, service.callback_group = partial(handlers[service.srv_type], service.callback), turns
                turns.add_entity(service)

    def drain(self) -> None:
        while self._is_busy:
            self._node.executor.spin_once()

    async def _apart(self, handle: Callable[..., Any], request: Any, response: Any) -> Any:
        done = waking_future(self._node)

        def run() -> None:
            try:
                done.set_result(handle(request, response))
            except Exception as error:
                done.set_exception(error)

        self._is_busy = True
        threading.Thread(target=run, name="loader", daemon=True).start()
        try:
            return await done
        finally:
            self._is_busy = False

    async def _change_state(self, handle: Callable[..., Any], request: Any, response: Any) -> Any:
        label, number = request.transition.label, request.transition.id
        try:
            if label == "configure" or (not label and number == Transition.TRANSITION_CONFIGURE):
                return await self._apart(handle, request, response)
            return handle(request, response)
        except RuntimeError:  # rclpy raises its RCLError through the executor, which would end the process.
            self._node.get_logger().warning(f"the transition {label or number} is not possible in the present state")
            return ChangeState.Response(success=False)
