"""The example hand, variants of it, and its kinematics and shapes by MuJoCo, which shares no code with ours."""

import copy
from xml.etree import ElementTree

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation
from support import ROOT

from hand_grasp_gen import RobotHand

URDF, RETARGETING = (ROOT / "docs/examples" / f"small_hand.{suffix}" for suffix in ("urdf", "yml"))
FLAGS = ("--urdf", URDF, "--retargeting", RETARGETING)
FINGERS = ("thumb", "index", "middle", "ring", "little")


def _mirror(robot):
    for origin in robot.iter("origin"):
        for key, signs in (("xyz", [1, -1, 1]), ("rpy", [-1, 1, -1])):
            origin.set(key, " ".join(map(str, np.array(origin.get(key, "0 0 0").split(), float) * signs)))


def _couple(robot):
    for part in [part for part in robot if part.get("name").startswith("ring")]:
        text = ElementTree.tostring(copy.deepcopy(part), "unicode").replace('"ring', '"little')
        robot.append(ElementTree.fromstring(text.replace("0 -0.025 0.088", "0 -0.05 0.08")))
    for finger in FINGERS:
        joint = robot.find(f"joint[@name='{finger}_end']")
        ElementTree.SubElement(joint, "mimic", joint=f"{finger}_base", multiplier="0.7", offset="0.4")


def _drop_ring(robot):
    robot[:] = [part for part in robot if not part.get("name").startswith("ring")]


def _free_spread(robot):
    joint = robot.find("joint[@name='thumb_spread']")
    joint.set("type", "continuous")
    joint.remove(joint.find("limit"))


def _slide(robot):
    joint = robot.find("joint[@name='thumb_spread']")
    joint.set("type", "prismatic")
    joint.find("axis").set("xyz", "0 1 0")
    joint.find("limit").attrib |= {"lower": "-0.02", "upper": "0.02", "effort": "20"}


def _add_wrist(robot):
    joint = robot.find("joint[@name='wrist']")
    joint.set("type", "revolute")
    joint.find("parent").set("link", "forearm")
    joint.find("child").set("link", "palm")
    ElementTree.SubElement(joint, "limit", lower="-0.5", upper="0.5", effort="5", velocity="1")


VARIANTS = {
    "plain": (lambda robot: None, 4),
    "mirrored": (_mirror, 4),
    "five_coupled": (_couple, 5),
    "three": (_drop_ring, 3),
    "continuous": (_free_spread, 4),
    "sliding": (_slide, 4),
    "wrist": (_add_wrist, 4),
}


def variant(folder, name):
    """Its retargeting file names only the fingertips, and no file's name tells its side."""
    tree, (change, fingers) = ElementTree.parse(URDF), VARIANTS[name]
    change(tree.getroot())
    tree.write(folder / "hand.urdf")
    tips, indices = [f"{finger}_tip" for finger in FINGERS[:fingers]], [4, 8, 12, 16, 20][:fingers]
    settings = f"retargeting: {{type: position, target_link_names: {tips}, target_link_human_indices: {indices}}}"
    (folder / "hand.yml").write_text(settings)
    return RobotHand(folder / "hand.urdf", folder / "hand.yml")


class Twin:
    """The hand, and boxes that are given by their corners."""

    def __init__(self, hand, boxes_m=()):
        spec = mujoco.MjSpec.from_file(str(hand.urdf))
        spec.compiler.fusestatic, spec.compiler.boundmass, spec.compiler.boundinertia = False, 1e-3, 1e-6
        spec.worldbody.first_body().add_freejoint()
        for low_m, high_m in np.array(boxes_m, float):
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=(low_m + high_m) / 2, size=(high_m - low_m) / 2)
        self.model, self.names = spec.compile(), hand.joint_names
        self.data = mujoco.MjData(self.model)

    def put(self, pose, angles):
        self.data.qpos[:7] = *pose[:3, 3], *np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)
        for name, angle in zip(self.names, angles, strict=True):
            joint = self.model.joint(name)
            assert not joint.limited or joint.range[0] - 1e-9 <= angle <= joint.range[1] + 1e-9
            self.data.joint(name).qpos = angle
        mujoco.mj_fwdPosition(self.model, self.data)
        return self

    def tips_m(self):
        return np.array([self.data.body(f"{finger}_tip").xpos for finger in FINGERS[:3]])

    def overlap_m(self):
        return -self.data.contact.dist.min(initial=0)
