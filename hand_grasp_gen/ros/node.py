"""The lifecycle node `grasp_generator`. Configuring loads the model, and activating subscribes."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from hand_grasp_gen.errors import HandGraspError, InputError
from hand_grasp_gen.grasping.request import whole_number
from hand_grasp_gen.messages.observations import Received, observation_of
from hand_grasp_gen.ros.camera_feed import Frame
from hand_grasp_gen.ros.goals import Goal
from hand_grasp_gen.ros.health import Health
from hand_grasp_gen.ros.loading import Loaded, warmed_up
from hand_grasp_gen.ros.off_executor import ControlServices
from hand_grasp_gen.ros.outputs import Outputs
from hand_grasp_gen.ros.parameters import Commit, Parameters
from hand_grasp_gen.ros.picker import Picker
from hand_grasp_gen.ros.process import spin
from hand_grasp_gen.ros.sampling import Result, sample
from hand_grasp_gen.ros.service import ENDING, GraspService, NotActiveError, Request
from hand_grasp_gen.ros.session import Session
from hand_grasp_gen.ros.settings import MAX_NODE_COUNT, NodeSettings
from hand_grasp_gen.ros.transforms import Transforms
from hand_grasp_gen.ros.worker import Worker


class GraspGeneratorNode(LifecycleNode):
    def __init__(self, **options: Any) -> None:
        super().__init__("grasp_generator", **options)
        self._loaded: Loaded | None = None
        self._session: Session | None = None
        self._start_error: Exception | None = None
        self._is_ending = False
        self._settings_source = Parameters(self, self._prepare_settings)
        self._health, self._transforms = Health(self), Transforms(self)
        self._outputs, self._worker = Outputs(self), Worker(self._serve_targets, "sampler")
        self._picker = Picker(self, self._health, self._transforms)
        self._control = ControlServices(self)
        self._service = GraspService(
            self, self._worker, self._health, self._outputs, self._picker, self._result_for_call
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
                self._health.count_failure(self._health.explained(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(lambda: self._use(warmed_up(self.settings)))

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._open_session)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        session, self._session = self._session, None
        return self._transition(session.close if session else lambda: None)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._loaded = None
        return self.on_deactivate(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.on_cleanup(state)

    def wind_down(self) -> None:
        """Finish the work in hand, and refuse every other call, so that no caller waits for ever."""
        self._is_ending = True
        self._control.drain()
        self._service.drain()

    def destroy_node(self) -> None:
        self._session = None
        self._worker.close()
        self._picker.close()
        super().destroy_node()

    def _use(self, loaded: Loaded) -> None:
        before, self._loaded, (generator, robot, _) = self._loaded, loaded, loaded
        if before is None or generator is not before.generator:
            self.get_logger().info(f"model {generator.model_id} runs on {generator.device} ({generator.backend_name})")
        if robot is not None and (before is None or robot is not before.robot):
            self.get_logger().info(f"picks are for the {robot.side} hand of {robot.urdf}")

    def _open_session(self) -> None:
        self._session = Session(self, self._settings_source, self._health, self._transforms, self._worker.wake)
        self.get_logger().info("ready")

    def _prepare_settings(self, new: NodeSettings) -> Commit:
        return (lambda: None) if self._loaded is None else partial(self._use, warmed_up(new, self._loaded))

    def _on_tick(self) -> None:
        session, loaded = self._session, self._loaded
        if session is not None:
            session.check_inputs()
        state = "active" if session else "inactive" if loaded else "unconfigured"
        frame_count = session.camera.image.message_count if session else 0
        self._health.publish(state, loaded.generator.device if loaded else "", frame_count)

    def _active(self) -> tuple[Session, Loaded]:
        session, loaded = self._session, self._loaded
        if self._is_ending:
            raise NotActiveError(ENDING)
        if session is None or loaded is None:
            raise NotActiveError("the node is not active; configure and activate it with `ros2 lifecycle set`")
        return session, loaded

    def _result_on(self, frame: Frame, goal: Goal, count: int, seed: int) -> Result:
        session, loaded = self._active()
        session.camera.check_fresh(frame)
        seen = session.camera.observe(frame)
        return sample(loaded, self._transforms.camera_from, frame.message.header, seen, goal, count, seed)

    def _serve_targets(self) -> None:
        if self._is_ending or (session := self._session) is None:
            return
        for goal, frame in session.work():
            try:
                start_s = time.monotonic()
                result = self._result_on(frame, goal, self.settings.count, self.settings.seed)
                if session is not self._active()[0]:
                    raise NotActiveError("the node was deactivated")
                self._outputs.publish(result)
                self._picker.follow(result, goal.has_stood, lambda: session is self._session and not self._is_ending)
                self._health.count_result(time.monotonic() - start_s, result.grasps.notes)
                self._outputs.show(result)
                session.settle(goal, None)
            except Exception as error:  # Whatever one frame does, the node lives on.
                if self._is_ending or not self.context.ok():
                    return
                session.settle(goal, error)

    def _result_for_call(self, request: Request, goal: Goal) -> Result:
        (session, loaded), settings = self._active(), self.settings
        count = whole_number(request.count or settings.count, "count", 1, MAX_NODE_COUNT)
        image, depth = (
            Received(each) if each.width or each.height or len(each.data) else None
            for each in (request.image, request.depth)
        )
        camera_info = request.camera_info if request.camera_info.width or any(request.camera_info.k) else None
        if image is not None:
            seen = observation_of(image, depth, camera_info, settings.sensor)
            return sample(loaded, self._transforms.camera_from, request.image.header, seen, goal, count, request.seed)
        if depth is not None or camera_info is not None:
            raise InputError("depth or camera_info was given without an image; give the image too, or none of them")
        return self._result_on(session.frame_for_call(goal), goal, count, request.seed)


def started_node() -> GraspGeneratorNode:
    node = GraspGeneratorNode()
    node.autostart()
    return node


def main(arguments: list[str]) -> None:
    spin(started_node, arguments, GraspGeneratorNode.wind_down)
