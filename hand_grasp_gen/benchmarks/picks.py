"""The time of a robot's picks, beside that of hands alone and of dex-retargeting."""

import contextlib
import importlib.util
import io
from collections.abc import Callable
from pathlib import Path

import numpy as np

from hand_grasp_gen.benchmarks.context import REGION, Context, comparison
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.benchmarks.timing import side_by_side
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.simulation.scenes import staged_scene

# Its optimiser is made for tracking and stays near its start, so a new pose takes several calls.
_DEX_CALLS_PER_POSE = 4


def _dex_retargeting(urdf: Path, settings: Path, hands_m: np.ndarray) -> Callable[[], None]:
    from dex_retargeting.retargeting_config import RetargetingConfig

    own = {"urdf_path": str(urdf.resolve()), "add_dummy_free_joint": True, "low_pass_alpha": 1}
    retargeting = RetargetingConfig.load_from_file(settings, own).build()

    def retarget_all() -> None:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints when it stops early.
            for joints_m in hands_m - hands_m[:, :1]:
                retargeting.reset()
                for _ in range(_DEX_CALLS_PER_POSE):
                    retargeting.retarget(joints_m[retargeting.optimizer.target_link_human_indices])

    return retarget_all


def picks(context: Context) -> list[Row]:
    folder = context.needed_data("a folder with one hand's .urdf and .yml")
    urdfs, settings = sorted(folder.glob("*.urdf")), sorted(folder.glob("*.yml"))
    if len(urdfs) != 1 or len(settings) != 1:
        raise InputError(f"{folder} must hold one .urdf and one .yml")
    robot, generate, scene = RobotHand(urdfs[0], settings[0]), context.generator.generate, staged_scene(0, "crowded")
    rgb, click = scene.observation.rgb, Target(*scene.click_px)
    # As arrays, so that the scene is worked out in each call.
    frame = {"camera": scene.observation.camera, "depth": scene.depth_m, "side": robot.side}
    hands_m = generate(rgb, click, **frame).metric.joints_m  # type: ignore[arg-type,union-attr]
    calls: dict[str, Callable[[], object]] = {
        "16 hands for a region": lambda: generate(rgb, REGION),
        "16 fitted hands for a click": lambda: generate(rgb, click, **frame),  # type: ignore[arg-type]
        "16 picks for a click": lambda: generate(rgb, click, robot=robot, **frame),  # type: ignore[arg-type]
        "16 goal poses": lambda: list(map(robot.retarget, hands_m)),
    }
    if importlib.util.find_spec("dex_retargeting"):
        calls["16 goal poses by dex-retargeting"] = _dex_retargeting(urdfs[0], settings[0], hands_m)
    return comparison(side_by_side(calls, 3 * context.seconds))
