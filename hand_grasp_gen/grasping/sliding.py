"""Depth without the fit: each hand slides along its pixels' rays until its fingertips meet the object.

Its size changes with its distance, and nothing keeps it out of the scene.
"""

from dataclasses import replace

import numpy as np

from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.finding import NOTES, Finding, cue_of, find, finding_of
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.placing import MetricHands, distance_factors
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.scene.scene import Scene


def _slid(hands: MetricHands, finding: Finding) -> MetricHands:
    if not len(finding.surface_m):
        return hands
    joints_m = hands.joints_m * distance_factors(hands.joints_m, finding.surface_m)[:, None, None]
    return MetricHands(joints_m, np.full(len(joints_m), "depth"), finding.through_table(joints_m))


def slid(grasps: Grasps, request: Request) -> Grasps:
    assert grasps.metric is not None
    finding = finding_of(request)
    grasps = replace(grasps, metric=_slid(grasps.metric, finding), site=finding.site)
    return grasps.noting(NOTES["no_depth"]) if finding.flaw == "no_depth" else grasps


def slid_in_regions(hands: MetricHands, regions: tuple[Region, ...], scene: Scene) -> MetricHands:
    """For grasps whose target is no longer known: each looks for an object anywhere in its own circle."""
    result = hands[np.arange(len(regions))]
    for region in set(regions):
        rows = np.flatnonzero([other == region for other in regions])
        own = _slid(hands[rows], find(scene, cue_of(Target(region.x, region.y, region.radius), region)))
        result.joints_m[rows], result.distance_sources[rows] = own.joints_m, own.distance_sources
        result.through_table[rows] = own.through_table
    return result
