"""A result for RViz: the best hand as a solid, and the next few as faint skeletons. A robot's best pick is shown
with its links' shapes. Flawed hands are grey."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from hand_grasp_gen.geometry.skeleton import HAND
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.robot.picks import Picks

_SHOWN_HANDS = 8
_LINE_M, _FAINT = 0.003, 0.35
_ROBOT_RGB, _FLAWED_ROBOT_RGB = (70, 150, 230), (150, 150, 150)


def _marker(points_m: np.ndarray, corners: np.ndarray, rgb: tuple[int, ...], opacity: float, **fields: Any) -> Marker:
    points, (r, g, b) = [Point(x=x, y=y, z=z) for x, y, z in points_m.tolist()], (value / 255 for value in rgb)
    marker = Marker(color=ColorRGBA(r=r, g=g, b=b, a=opacity), **fields)
    marker.points.extend(map(points.__getitem__, corners.ravel().tolist()))  # The setter would check each one.
    return marker


def hand_markers(header: Any, grasps: Grasps) -> MarkerArray:
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    if grasps.metric is None or not len(grasps):
        return MarkerArray(markers=markers)
    from hand_grasp_gen.rendering.skin import COARSE_M, colour_of, skin_of

    for rank, joints_m in enumerate(grasps.metric.joints_m[:_SHOWN_HANDS]):
        rgb, fields = colour_of(grasps.metric, rank), {"header": header, "id": rank}
        if rank:
            marker = _marker(joints_m, np.array(HAND.bones), rgb, _FAINT, ns="others", type=Marker.LINE_LIST, **fields)
            marker.scale.x = _LINE_M
        else:
            skin = skin_of(joints_m, grasps.side, COARSE_M)
            marker = _marker(skin.vertices_m, skin.faces, rgb, 1.0, ns="best", type=Marker.TRIANGLE_LIST, **fields)
            marker.scale.x = marker.scale.y = marker.scale.z = 1.0
        markers.append(marker)
    return MarkerArray(markers=markers)


def robot_markers(header: Any, robot: RobotHand, picks: Picks | None) -> MarkerArray:
    """The hand on the object, the open hand faint at the start of its approach, and an arrow between them."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    if not picks:
        return MarkerArray(markers=markers)
    rgb, pose, start = (
        _FLAWED_ROBOT_RGB if picks.flaws[0] else _ROBOT_RGB,
        picks.base_poses[0],
        picks.base_poses[0].copy(),
    )
    start[:3, 3] -= picks.approach_m[0]
    shapes = {"grasp": robot.mesh(pose, picks.joint_angles[0]), "pre_grasp": robot.mesh(start, picks.open_angles[0])}
    for (name, shape), opacity in zip(shapes.items(), (1.0, _FAINT), strict=True):
        markers.append(solid := _marker(*shape, rgb, opacity, header=header, ns=name, type=Marker.TRIANGLE_LIST))
        solid.scale.x = solid.scale.y = solid.scale.z = 1.0
    ends_m = np.array([start[:3, 3], pose[:3, 3]])
    markers.append(arrow := _marker(ends_m, np.arange(2), rgb, 1.0, header=header, ns="approach", type=Marker.ARROW))
    arrow.scale.x, arrow.scale.y = 2 * _LINE_M, 5 * _LINE_M
    return MarkerArray(markers=markers)
