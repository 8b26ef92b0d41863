"""A robot hand's URDF, as MuJoCo takes it."""

from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import trimesh

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import MAX_TEXT_BYTES, read_limited
from hand_grasp_gen.robot.shapes import mesh_vertices_m
from hand_grasp_gen.robot.urdf import Mimic, mimics_of
from hand_grasp_gen.simulation.world import STEP_S

_MIN_MASS_KG, _MIN_INERTIA_KG_M2 = 1e-3, 1e-6


def _hulls(robot: ElementTree.Element, urdf: Path) -> dict[str, bytes]:
    """Point each mesh at an STL of its convex hull: MuJoCo reads few formats, and only collides the hull."""
    assets = {}
    for number, mesh in enumerate(robot.iterfind("link/collision/geometry/mesh")):
        vertices_m = mesh_vertices_m(mesh, urdf)
        mesh.attrib = {"filename": f"hull{number}.stl"}
        assets[mesh.attrib["filename"]] = trimesh.exchange.stl.export_stl(trimesh.convex.convex_hull(vertices_m))
    return assets


def _parsed(urdf: Path, content: bytes) -> tuple[mujoco.MjSpec, dict[str, Mimic]]:
    robot = ElementTree.fromstring(content)
    if robot.tag != "robot" or robot.find("link/collision") is None:
        raise ValueError("it has no link with a <collision> shape")
    mimics = mimics_of(robot)
    for element in list(robot.iter()):
        element[:] = [child for child in element if child.tag not in ("visual", "mimic", "mujoco")]
        for key in ("name", "link"):
            if element.tag != "joint" and element.get(key) == "world":  # MuJoCo would take it for its own world.
                element.set(key, "world_link")
    assets = _hulls(robot, urdf)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"), assets=assets)
    spec.assets = assets
    spec.compiler.fusestatic, spec.compiler.balanceinertia = False, True
    spec.compiler.boundmass, spec.compiler.boundinertia = _MIN_MASS_KG, _MIN_INERTIA_KG_M2
    for name, follows in mimics.items():
        coupling = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=name, name2=follows.source)
        coupling.data[:5], coupling.solref = [follows.offset, follows.multiplier, 0, 0, 0], [2 * STEP_S, 1]
        coupling.solimp[:2] = 0.99, 0.999
    return spec, mimics


def _excuse_built_in_overlaps(spec: mujoco.MjSpec, mimics: dict[str, Mimic]) -> None:
    """Links that overlap in nearly every posture, such as the two sides of a knuckle, would only jam the hand."""
    model = spec.compile()
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    overlapping: list[set[tuple[int, int]]] = []
    for _ in range(12):
        data.qpos[:] = rng.uniform(*model.jnt_range.T)
        for name, follows in mimics.items():
            data.joint(name).qpos = follows.offset + follows.multiplier * data.joint(follows.source).qpos
        mujoco.mj_fwdPosition(model, data)
        overlapping.append({(min(pair), max(pair)) for pair in model.geom_bodyid[data.contact.geom].tolist()})
    for pair in sorted(set.union(*overlapping)):
        if np.mean([pair in pairs for pairs in overlapping]) > 0.8:
            spec.add_exclude(bodyname1=model.body(pair[0]).name, bodyname2=model.body(pair[1]).name)


def read_hand(urdf: Path) -> tuple[mujoco.MjSpec, dict[str, Mimic]]:
    """The hand, and its mimic joints by name."""
    content = read_limited(urdf, MAX_TEXT_BYTES)
    try:
        spec, mimics = _parsed(urdf, content)
        _excuse_built_in_overlaps(spec, mimics)
    except Exception as cause:  # It comes from the XML parser, MuJoCo or one of trimesh's loaders.
        raise InputError(f"cannot simulate the hand {urdf}: {' '.join(str(cause).split())}") from cause
    return spec, mimics
