"""The node's delay, the transport's losses, and a long run under abuse. `benchmark` prints them."""

import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
import rclpy
from sensor_msgs.msg import Image

from hand_grasp_gen.benchmarks.ros.client import executable_command, node_process, spin_until
from hand_grasp_gen.benchmarks.ros.probe import Probe
from hand_grasp_gen.memory import resident_mb
from hand_grasp_gen.ros.outputs import image_message
from hand_grasp_gen.ros.process import PROFILE_VARIABLES, start_ros
from hand_grasp_gen_msgs.msg import TargetRegion
from hand_grasp_gen_msgs.srv import GenerateGrasps

_numbers = count()
_ECHO_COMMAND = [sys.executable, "-P", "-m", f"{__package__}.echo"]
_SLOWEST_RESULT_S = 3.0
_SOAK_CLIENTS, _BAD_FRAME_PERIOD_S, _RESTART_PERIOD_S = 4, 0.7, 45.0
# Naming any transport keeps `start_ros` from applying our profile.
_DEFAULT_TRANSPORT = {"FASTDDS_BUILTIN_TRANSPORTS": "DEFAULT"}


@contextmanager
def _probed(executable: str, parameters: dict[str, Any], reliable: bool = True) -> Iterator[tuple[Probe, int]]:
    namespace = f"/benchmark_{os.getpid()}_{next(_numbers)}"
    command = _ECHO_COMMAND if executable == "echo" else executable_command(executable)
    with node_process(command, namespace, parameters, subprocess.DEVNULL) as process:
        start_ros()
        try:
            probe = Probe(namespace, reliable)
            probe.wait_for_node(has_service=executable != "echo")
            yield probe, process.pid
            probe.destroy_node()
        finally:
            rclpy.try_shutdown()


def _call_ms(probe: Probe, request: GenerateGrasps.Request, duration_s: float) -> float:
    times_ms, end_s = [], time.monotonic() + duration_s
    while time.monotonic() < end_s:
        start_s = time.perf_counter()
        if (response := probe.call(request)).code:
            raise RuntimeError(response.message)
        times_ms.append(1000 * (time.perf_counter() - start_s))
    return float(np.median(times_ms))


def delays_ms(
    images: dict[str, np.ndarray], region: dict[str, float], parameters: dict[str, Any], duration_s: float
) -> dict[str, float]:
    """Median delays, for each image at 30 Hz."""
    delays, target = {}, TargetRegion(**region)
    first_name, first_rgb = next(iter(images.items()))
    with _probed("echo", {}) as (probe, _):
        for name, rgb in images.items():
            probe.stream(rgb, duration_s)
            delays[f"echo node, {name}"] = float(np.median(probe.delays_ms))
    parameters, start_s = parameters | {"continuous": True, "max_frame_age_s": 0}, time.perf_counter()
    with _probed("grasp_generator", parameters) as (probe, _):
        probe.call(GenerateGrasps.Request(region=target, image=image_message(probe.header(), first_rgb)))
        delays["from the node's start to its first answer"] = 1000 * (time.perf_counter() - start_s)
        for name, rgb in images.items():
            probe.targets.publish(target)
            probe.stream(rgb, duration_s)
            delays[f"image to grasps, {name}"] = float(np.median(probe.delays_ms))
            probe.targets.publish(TargetRegion(clear=True))
            request = GenerateGrasps.Request(region=target, image=image_message(probe.header(), rgb))
            delays[f"service with its own image, {name}"] = _call_ms(probe, request, duration_s / 3)
        for grasps in (1, 16, 1024):
            request = GenerateGrasps.Request(region=target, count=grasps)
            delays[f"service on the newest frame, {grasps} grasps"] = _call_ms(probe, request, duration_s / 3)
    for grasps in (1, 1024):
        with _probed("grasp_generator", parameters | {"count": grasps}) as (probe, _):
            probe.targets.publish(target)
            probe.stream(first_rgb, max(duration_s, _SLOWEST_RESULT_S))
            delays[f"image to {grasps} grasps, {first_name}"] = float(np.median(probe.delays_ms))
    return delays


def delivered_share(rgb: np.ndarray, reliable: bool, with_profile: bool, duration_s: float) -> tuple[float, float]:
    """The share of frames that reach an echo node, and their median delay. Fast DDS reads its profile once for each
    process, so call this in a fresh one."""
    for name in (*PROFILE_VARIABLES, *_DEFAULT_TRANSPORT):
        os.environ.pop(name, None)
    os.environ.update({} if with_profile else _DEFAULT_TRANSPORT)
    with _probed("echo", {"reliable": reliable}, reliable) as (probe, _):
        sent = probe.stream(rgb, duration_s)
        return len(probe.delays_ms) / sent, float(np.median(probe.delays_ms or [0]))


def soak(
    rgb: np.ndarray, region: dict[str, float], parameters: dict[str, Any], duration_s: float
) -> list[dict[str, Any]]:
    """30 Hz with bad frames, four clients and camera restarts. One row for each tenth of the time."""
    rows, tally, request = [], Counter[str](), GenerateGrasps.Request(region=TargetRegion(**region))
    with _probed("grasp_generator", parameters | {"continuous": True}) as (probe, process_id):
        clients = [probe.create_client(GenerateGrasps, "generate_grasps") for _ in range(_SOAK_CLIENTS)]
        spin_until(probe, lambda: all(client.service_is_ready() for client in clients), "the service")

        def call_from_all() -> None:
            for client in clients:
                tally["calls"] += 1
                client.call_async(request).add_done_callback(
                    lambda done: tally.update([f"answers with code {done.result().code}"])
                )

        def publish_bad_frame() -> None:
            tally["bad frames"] += 1
            encoding = ("foo", "rgb8")[tally["bad frames"] % 2]
            probe.images.publish(Image(header=probe.header(), width=64, height=48, step=192, encoding=encoding))

        def restart_camera() -> None:
            tally["camera restarts"] += 1
            probe.destroy_publisher(probe.images)
            probe.start_camera()

        actions = {
            0.5: call_from_all,
            _BAD_FRAME_PERIOD_S: publish_bad_frame,
            min(_RESTART_PERIOD_S, duration_s / 3): restart_camera,
        }
        timers = [probe.create_timer(period_s, action) for period_s, action in actions.items()]
        probe.targets.publish(request.region)
        for tenth in range(1, 11):
            tally["frames"] += probe.stream(rgb, duration_s / 10)
            tally["results"] += len(probe.delays_ms)
            rows.append({"s": tenth * duration_s / 10, "node MB": resident_mb(process_id), **tally})
        for timer in timers:
            timer.cancel()
        spin_until(
            probe, lambda: sum(n for name, n in tally.items() if "code" in name) == tally["calls"], "every answer", 20
        )
        rows[-1] |= tally
    return rows
