"""`generate_grasps`. Every call is answered, if only with BUSY."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeAlias

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.task import Future

from hand_grasp_gen.errors import HandGraspError, ImageError, InputError, RegionError
from hand_grasp_gen.ros.camera_feed import NoFrameError
from hand_grasp_gen.ros.goals import Goal, region_goal
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.off_executor import waking_future
from hand_grasp_gen.ros.outputs import Outputs, grasp_array
from hand_grasp_gen.ros.picker import Picker
from hand_grasp_gen.ros.sampling import Result
from hand_grasp_gen.ros.worker import MAX_WAITING_JOBS, Worker
from hand_grasp_gen_msgs.msg import PickArray
from hand_grasp_gen_msgs.srv import GenerateGrasps

Request: TypeAlias = GenerateGrasps.Request
Response: TypeAlias = GenerateGrasps.Response
# The middleware keeps 10 calls by default, and drops the rest without a word to their callers.
_UNREAD_CALLS = 1000
_ANSWERS_THAT_CLIENTS_KEEP = 10
# What a Python client needs to read one answer, on a busy machine. Many may share a thread.
_READING_S = 0.0005
_MAX_TURN_GAP_S, _MAX_TURN_WAIT_S, _QUIET_S = 0.025, 2.0, 0.2
ENDING = "the node is shutting down"


class NotActiveError(HandGraspError):
    """The node has no session."""


_CODES = {
    RegionError: Response.BAD_REGION,
    ImageError: Response.BAD_IMAGE,
    InputError: Response.BAD_REQUEST,
    NoFrameError: Response.NO_FRAME,
    NotActiveError: Response.NOT_ACTIVE,
    Exception: Response.FAILED,
}


class GraspService:
    def __init__(
        self,
        node: Node,
        worker: Worker,
        health: Health,
        outputs: Outputs,
        picker: Picker,
        result_for: Callable[[Request, Goal], Result],
    ) -> None:
        self._node, self._worker, self._health, self._outputs = node, worker, health, outputs
        self._picker, self._result_for, self._is_ending = picker, result_for, False
        self._sampling_count = self._unanswered_count = 0
        self._last_call_s = self._last_turn_s = 0.0
        node.create_service(
            GenerateGrasps,
            "generate_grasps",
            self._on_request,
            qos_profile=QoSProfile(depth=_UNREAD_CALLS),
            callback_group=ReentrantCallbackGroup(),
        )
        self._name = node.resolve_service_name("generate_grasps")

    def drain(self) -> None:
        """Answer the calls that wait and those on their way. Callers that never stop are left after a while."""
        self._is_ending = True
        while self._sampling_count:
            self._node.executor.spin_once(_QUIET_S)
        self._last_call_s = start_s = time.monotonic()
        while (self._unanswered_count or time.monotonic() - self._last_call_s < _QUIET_S) and (
            time.monotonic() - start_s < 2 * _MAX_TURN_WAIT_S
        ):
            self._node.executor.spin_once(_QUIET_S)

    async def _on_request(self, request: Request, _: Response) -> Response:
        """It awaits the worker, so the executor goes on storing frames meanwhile."""
        answer, self._last_call_s = waking_future(self._node), time.monotonic()
        self._unanswered_count += 1
        if self._is_ending:
            response = Response(code=Response.NOT_ACTIVE, message=ENDING)
        elif self._worker.submit(partial(self._answer, request, self._last_call_s, answer)):
            self._sampling_count += 1
            response = await answer
            self._sampling_count -= 1
        else:
            response = Response(code=Response.BUSY, message=f"{MAX_WAITING_JOBS} requests are already waiting")
        await self._turn()
        self._unanswered_count -= 1
        return response

    async def _turn(self) -> None:
        """Every client receives every client's answers and keeps ten, so a burst could push its own out."""
        if (client_count := self._node.count_clients(self._name)) <= _ANSWERS_THAT_CLIENTS_KEEP:
            return
        now_s = time.monotonic()
        turn_s = max(now_s, self._last_turn_s + min(client_count * _READING_S, _MAX_TURN_GAP_S))
        self._last_turn_s = min(turn_s, now_s + _MAX_TURN_WAIT_S)
        if now_s < turn_s == self._last_turn_s:
            threading.Timer(turn_s - now_s, (due := waking_future(self._node)).set_result, [None]).start()
            await due

    def _answer(self, request: Request, arrival_s: float, answer: Future) -> None:
        try:
            start_s, goal = time.monotonic(), region_goal(request.region)
            goal.arrival_s = arrival_s
            result = self._result_for(request, goal)
            grasps = grasp_array(result)
            self._health.count_result(time.monotonic() - start_s, result.grasps.notes)
        except Exception as error:
            code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
            answer.set_result(Response(code=code, message=self._health.explained(error)))
            self._health.failure_count += 1
            return

        def deliver(picks: PickArray) -> None:
            notes = dict.fromkeys([*result.grasps.notes, *picks.notes])
            answer.set_result(Response(message="; ".join(notes), result=grasps, picks=picks))

        self._picker.answer(result, deliver)
        with suppress(Exception):  # Only a shutdown can stop the pictures.
            self._outputs.show(result)
