"""A result for RViz: the best hand as a solid, and the next few as faint skeletons. Flawed hands are grey."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from hand_grasp_gen.geometry.skeleton import HAND
from hand_grasp_gen.grasping.grasps import Grasps

_SHOWN_HANDS = 8
_LINE_M, _FAINT = 0.003, 0.35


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
