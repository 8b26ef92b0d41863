"""The lifecycle node `grasp_generator`. Configuring loads the model, and activating subscribes."""

import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.task import Future

from hand_grasp_gen.errors import HandGraspError, ImageError, InputError, RegionError
from hand_grasp_gen.geometry.camera import camera_matrix_of
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.request import whole_number
from hand_grasp_gen.messages.conversions import target_of
from hand_grasp_gen.ros.camera_feed import NoFrameError
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.outputs import Outputs, grasp_array
from hand_grasp_gen.ros.parameters import Commit, Parameters
from hand_grasp_gen.ros.process import spin
from hand_grasp_gen.ros.sampling import Goal, Result, Shot, sample
from hand_grasp_gen.ros.session import Session
from hand_grasp_gen.ros.settings import MAX_NODE_COUNT, NodeSettings
from hand_grasp_gen.ros.transforms import Transforms
from hand_grasp_gen.ros.worker import MAX_WAITING_JOBS, Worker
from hand_grasp_gen_msgs.srv import GenerateGrasps

Response = GenerateGrasps.Response


class NotActiveError(HandGraspError):
    def __init__(self) -> None:
        super().__init__("the node is not active; configure and activate it with `ros2 lifecycle set`")


_CODES = {
    RegionError: Response.BAD_REGION,
    ImageError: Response.BAD_IMAGE,
    InputError: Response.BAD_REQUEST,
    NoFrameError: Response.NO_FRAME,
    NotActiveError: Response.NOT_ACTIVE,
    Exception: Response.FAILED,
}


def _warmed_up_generator(settings: NodeSettings) -> GraspGenerator:
    """Both shapes of request have run once, so the first real one is as fast as the fifth."""
    generator = GraspGenerator.load(settings.model, settings.device)
    rgb, depth_m = np.zeros((240, 320, 3), np.uint8), np.ones((240, 320), np.float32)
    for target in (Target(160, 120), Target(160, 120, 50, 0)):
        generator.generate(rgb, target, settings.count, camera=camera_matrix_of(300, 300, 160, 120), depth=depth_m)
    return generator


class GraspGeneratorNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("grasp_generator", **options)
        self._generator: GraspGenerator | None = None
        self._session: Session | None = None
        self._start_error: Exception | None = None
        self._settings_source = Parameters(self, self._prepare_settings)
        self._health, self._outputs, self._transforms = Health(self), Outputs(self), Transforms(self)
        self._worker = Worker(self._sample_for_topic)
        self.create_service(
            GenerateGrasps, "generate_grasps", self._on_request, callback_group=ReentrantCallbackGroup()
        )
        # On the steady clock, so that the node still speaks while simulated time stands still.
        self.create_timer(1.0, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    @property
    def settings(self) -> NodeSettings:
        return self._settings_source.settings

    def autostart(self) -> None:
        """Raises what stopped a transition, so that the process can end with it."""
        for trigger in (self.trigger_configure, self.trigger_activate) * self.settings.autostart:
            if trigger() != TransitionCallbackReturn.SUCCESS:
                raise self._start_error or HandGraspError("the node could not start")

    def _transition(self, action: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            action()
        except Exception as error:  # rclpy would swallow it without a word.
            self._start_error = error
            if self.executor is not None:
                self.get_logger().error(self._explained(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(lambda: self._use(_warmed_up_generator(self.settings)))

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._open_session)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        session, self._session = self._session, None
        return self._transition(session.close if session else lambda: None)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._generator = None
        return self.on_deactivate(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self._session = None
        self._worker.close()
        super().destroy_node()

    def _use(self, generator: GraspGenerator) -> None:
        self._generator = generator
        self.get_logger().info(f"model {generator.model_id} runs on {generator.device} ({generator.backend_name})")

    def _open_session(self) -> None:
        self._session = Session(self, self._settings_source, self._health, self._transforms, self._worker.wake)
        self.get_logger().info("ready")

    def _prepare_settings(self, new: NodeSettings) -> Commit:
        old, generator = self.settings, None
        if self._generator is not None and (new.model, new.device) != (old.model, old.device):
            generator = _warmed_up_generator(new)

        def commit() -> None:
            if generator is not None:
                self._use(generator)
            if self._session is not None and new.compressed != old.compressed:
                self._session.resubscribe_to_image()

        return commit

    def _on_tick(self) -> None:
        session, generator = self._session, self._generator
        if session is not None:
            session.check_inputs()
        state = "active" if session else "inactive" if generator else "unconfigured"
        self._health.publish(state, generator.device if generator else "", session.frame_count if session else 0)

    def _explained(self, error: Exception) -> str:
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            return "out of memory while sampling; lower `count`, or use a smaller image"
        if not isinstance(error, HandGraspError):
            self.get_logger().error("".join(traceback.format_exception(error)), throttle_duration_sec=5.0)
        return str(error) or type(error).__name__

    def _sampled(self, shot: Shot, goal: Goal, count: int, seed: int) -> Result:
        if (generator := self._generator) is None:
            raise NotActiveError
        result = sample(generator, shot, goal, count, seed, self.settings)
        for note in result.notes:
            self._health.warn(note)
        return result

    def _sample_for_topic(self) -> None:
        session = self._session
        if session is None or (goal := session.next_work()) is None:
            return
        try:
            start_s = time.monotonic()
            result = self._sampled(session.newest_shot(goal), goal, self.settings.count, self.settings.seed)
            session.settle(goal, None)
            if session is self._session:
                self._outputs.publish(result)
                self._health.count_result(time.monotonic() - start_s)
                self._outputs.show(result)
        except Exception as error:  # Whatever one frame does, the node lives on.
            session.settle(goal, error)
            if self.context.ok():
                self._health.count_failure(f"no grasps: {self._explained(error)}")

    async def _on_request(self, request: GenerateGrasps.Request, _: GenerateGrasps.Response) -> GenerateGrasps.Response:
        """It awaits the worker, so the executor goes on storing frames meanwhile."""
        answer = Future(executor=self.executor)
        answer.add_done_callback(lambda _: None)  # Scheduling this is what wakes the executor.
        if not self._worker.submit(partial(self._answer, request, answer)):
            return Response(code=Response.BUSY, message=f"{MAX_WAITING_JOBS} requests are already waiting")
        return await answer

    def _answer(self, request: GenerateGrasps.Request, answer: Future) -> None:
        try:
            start_s = time.monotonic()
            count = whole_number(request.count or self.settings.count, "count", 1, MAX_NODE_COUNT)
            goal = Goal(*target_of(request.region))
            result = self._sampled(self._shot_of(request), goal, count, request.seed)
            response = Response(message="; ".join(result.notes), result=grasp_array(result))
            self._health.count_result(time.monotonic() - start_s)
        except Exception as error:  # Every call gets an answer.
            code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
            answer.set_result(Response(code=code, message=self._explained(error)))
            self._health.failure_count += 1
            return
        answer.set_result(response)
        with suppress(Exception):  # The caller has its answer; only a shutdown can stop the pictures.
            self._outputs.show(result)

    def _shot_of(self, request: GenerateGrasps.Request) -> Shot:
        if (session := self._session) is None:
            raise NotActiveError
        image, depth = (
            each if each.width or each.height or len(each.data) else None for each in (request.image, request.depth)
        )
        camera_info = request.camera_info if request.camera_info.width or any(request.camera_info.k) else None
        if image is not None:
            return Shot(image, depth, camera_info)
        if depth is not None or camera_info is not None:
            raise InputError("depth or camera_info was given without an image; give the image too, or none of them")
        return session.newest_shot()


def started_node() -> GraspGeneratorNode:
    node = GraspGeneratorNode()
    node.autostart()
    return node


def main(arguments: list[str]) -> None:
    spin(started_node, arguments)
