"""A URDF file as a chain of joints. Its meshes are not read here."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import MAX_TEXT_BYTES, read_limited
from hand_grasp_gen.geometry.chain import Chain

MAX_JOINTS = 100
_MOVING_KINDS = ("revolute", "continuous", "prismatic")


@dataclass(frozen=True)
class Mimic:
    source: str
    multiplier: float
    offset: float


@dataclass(frozen=True, eq=False)
class Urdf:
    path: Path
    element: Element
    chain: Chain
    """It carries no spheres."""
    joint_names: tuple[str, ...]
    """Of the chain's joints: depth first, and siblings by name, as Pinocchio has them."""
    driver_names: tuple[str, ...]
    """Of the chain's angles: the joints that mimic none."""
    limits: np.ndarray
    """(2, J)."""
    links: dict[str, tuple[int, np.ndarray]]
    """For each link, the root first: the chain's link that carries it, and its pose with every joint at 0."""

    def joint_angles(self, angles: np.ndarray) -> np.ndarray:
        """(..., J) from the chain's (..., D) angles."""
        return (angles[..., self.chain.drivers] * self.chain.gains + self.chain.offsets).clip(*self.limits)


def numbers(element: Element | None, key: str, default: str | None = None, count: int = 1) -> np.ndarray:
    text = default if element is None else element.get(key, default)
    values = np.array((text or "").split(), float)
    if len(values) != count or not np.isfinite(values).all():
        raise ValueError(f"`{key}` must be {count} finite number{'s' * (count > 1)}, not {text!r}")
    return values


def origin_of(element: Element) -> np.ndarray:
    origin, pose = element.find("origin"), np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xyz", numbers(origin, "rpy", "0 0 0", 3)).as_matrix()
    pose[:3, 3] = numbers(origin, "xyz", "0 0 0", 3)
    return pose


def _end(joint: Element, end: str) -> str:
    if (element := joint.find(f"{end}[@link]")) is None:
        raise ValueError(f"the joint {joint.get('name')} names no {end} link")
    return element.attrib["link"]


def _depth_first(robot: Element) -> tuple[str, list[Element]]:
    """The root link, and all joints."""
    joints = sorted(robot.iterfind("joint"), key=lambda joint: joint.get("name", ""), reverse=True)
    names, children = {link.get("name", "") for link in robot.iterfind("link")}, [_end(j, "child") for j in joints]
    if len(joints) > 10 * MAX_JOINTS:
        raise ValueError(f"it has over {10 * MAX_JOINTS} joints")
    if len({joint.get("name") for joint in joints} - {None}) < len(joints):
        raise ValueError("each joint needs a name of its own")
    if unknown := {*children, *(_end(joint, "parent") for joint in joints)} - names:
        raise ValueError(f"a joint names the link {min(unknown)}, which does not exist")
    roots = sorted(names - set(children))
    if len(roots) != 1 or len(set(children)) < len(children):
        raise ValueError(f"its links must form one tree, but its roots are {roots} or a link has two parents")
    ordered, waiting = [], [joint for joint in joints if _end(joint, "parent") == roots[0]]
    while waiting:
        ordered.append(waiting.pop())
        waiting += [joint for joint in joints if _end(joint, "parent") == _end(ordered[-1], "child")]
    if len(ordered) < len(joints):
        raise ValueError("some of its links form a loop")
    return roots[0], ordered


def _limits(joint: Element) -> tuple[float, float]:
    if joint.get("type") == "continuous":
        return -np.pi, np.pi
    if (limit := joint.find("limit")) is None:
        raise ValueError(f"the joint {joint.get('name')} has no <limit>")
    lower, upper = (numbers(limit, key, "0").item() for key in ("lower", "upper"))
    if lower > upper:
        raise ValueError(f"the joint {joint.get('name')} has its lower limit above its upper one")
    return lower, upper


def mimics_of(robot: Element) -> dict[str, Mimic]:
    """Each one's source is a joint that mimics none."""
    moving = {joint.attrib["name"]: joint for joint in robot.iterfind("joint") if joint.get("type") != "fixed"}
    mimics = {}
    for name in moving:
        follows = Mimic(name, 1.0, 0.0)
        for _ in moving:
            if (mimic := moving[follows.source].find("mimic")) is None:
                break
            if (source := mimic.get("joint", "")) not in moving:
                raise ValueError(f"the joint {follows.source} mimics {source}, which is no moving joint")
            multiplier, offset = numbers(mimic, "multiplier", "1").item(), numbers(mimic, "offset", "0").item()
            follows = mimics[name] = Mimic(
                source, follows.multiplier * multiplier, follows.offset + follows.multiplier * offset
            )
        else:
            raise ValueError(f"the joint {name} mimics in a circle")
    return mimics


def _driver_limits(limits: np.ndarray, own: np.ndarray, follows: list[Mimic], drivers: list[int]) -> np.ndarray:
    """Narrowed, so that mimic joints stay within their limits too. Limits that would halve a range are placeholders."""
    narrowed = own.copy()
    for joint_limits, mimic, driver in zip(limits.T, follows, drivers, strict=True):
        if mimic.multiplier:
            allowed = np.sort((joint_limits - mimic.offset) / mimic.multiplier).clip(*narrowed[:, driver])
            if np.ptp(allowed) > np.ptp(own[:, driver]) / 2:
                narrowed[:, driver] = allowed
    return narrowed


def _parsed(path: Path, robot: Element, with_mimics: bool) -> Urdf:
    if robot.tag != "robot" or any("xacro" in element.tag for element in robot.iter()):
        raise ValueError("it is no plain URDF; a xacro file must be expanded first")
    root, joints = _depth_first(robot)
    links, moving, parents, pivots_m, axes = {root: (0, np.eye(4))}, [], [], [], []
    for joint in joints:
        link, parent_pose = links[_end(joint, "parent")]
        pose, kind = parent_pose @ origin_of(joint), joint.get("type")
        if kind in _MOVING_KINDS:
            if not (axis := numbers(joint.find("axis"), "xyz", "1 0 0", 3)).any():
                raise ValueError(f"the joint {joint.get('name')} has an axis of 0 0 0")
            moving.append(joint)
            parents.append(link)
            pivots_m.append(pose[:3, 3])
            axes.append(pose[:3, :3] @ axis / np.linalg.norm(axis))
            link = len(moving)
        elif kind != "fixed":
            raise ValueError(f"the joint {joint.get('name')} is {kind}, not fixed, {', '.join(_MOVING_KINDS)}")
        links[_end(joint, "child")] = link, pose
    if not 0 < len(moving) <= MAX_JOINTS:
        raise ValueError(f"it has {len(moving)} moving joints, and a hand has from 1 to {MAX_JOINTS}")
    names, mimics = tuple(joint.attrib["name"] for joint in moving), mimics_of(robot) if with_mimics else {}
    driver_names, limits = tuple(n for n in names if n not in mimics), np.array([*map(_limits, moving)]).T
    follows = [mimics.get(name, Mimic(name, 1, 0)) for name in names]
    drivers = [driver_names.index(mimic.source) for mimic in follows]
    lower, upper = _driver_limits(limits, limits[:, [*map(names.index, driver_names)]], follows, drivers)
    chain = Chain.of(
        parents=parents,
        pivots_m=pivots_m,
        axes=axes,
        slides=[joint.get("type") == "prismatic" for joint in moving],
        drivers=drivers,
        gains=[mimic.multiplier for mimic in follows],
        offsets=[mimic.offset for mimic in follows],
        lower=lower,
        upper=upper,
        links=[],
        centres_m=np.empty((0, 3)),
        radii_m=[],
        pairs=np.empty((0, 2)),
    )
    return Urdf(path, robot, chain, names, driver_names, limits, links)


def read_urdf(path: Path, with_mimics: bool = True) -> Urdf:
    content = read_limited(path, MAX_TEXT_BYTES)
    try:
        return _parsed(path.absolute(), ElementTree.fromstring(content), with_mimics)
    except (ValueError, LookupError, ElementTree.ParseError) as cause:
        raise InputError(f"cannot read the URDF {path}: {cause}") from cause


def carrying(chain: Chain, links: ArrayLike, centres_m: ArrayLike, radii_m: ArrayLike = 0.0) -> Chain:
    """The same joints with other spheres, or with points."""
    spheres = {"links": links, "centres_m": centres_m, "radii_m": np.broadcast_to(radii_m, np.shape(links))}
    return Chain.of(**chain._asdict() | spheres | {"pairs": np.empty((0, 2))})


def moved_by(chain: Chain) -> np.ndarray:
    """(J + 1, J): whether each link is moved by each joint."""
    moved = np.eye(len(chain.parents) + 1, len(chain.parents), -1, bool)
    for joint, parent in enumerate(chain.parents):
        moved[joint + 1] |= moved[parent]
    return moved


def in_base_m(chain: Chain, angles: np.ndarray) -> np.ndarray:
    """The (B, P, 3) centres in the base's frame."""
    return chain.posed_m(np.broadcast_to(np.eye(4), (len(angles), 4, 4)), angles)
