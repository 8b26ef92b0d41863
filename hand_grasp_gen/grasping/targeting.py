"""The stage that finds what to grasp, when nobody says."""

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.scene.observation import Observation


def targets_in(seen: Observation) -> list[Target]:
    if seen.depth_m is None:
        raise InputError("; ".join(["objects are found only with depth, so say where to grasp", *seen.notes]))
    # Only depth needs the compiled kernels, and Numba takes a while to import.
    from hand_grasp_gen.scene.objects import find_objects
    from hand_grasp_gen.scene.scene import scene_of

    return [Target(x, y) for x, y in find_objects(scene_of(seen))]
