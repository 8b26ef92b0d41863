"""Taking the hand out of a picture without leaving its outline for a model to read the pose from.

The patch that is replaced is a lollipop around a loosely drawn region. The model is told that region anyway.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from hand_grasp_gen.geometry.region import Region

_DISC_RADII, _ARM_HALF_WIDTH_RADII, _ARM_FLARE = 1.35, 0.6, 0.3
_GROWTH = 1.15
_MAX_LEFT_OVER_SHARE = 0.002
_FILL_RADIUS_PX = 12
_MIN_MATCHES, _MAX_COLOUR_ERROR = 12, 12.0


def patch_around(shape: tuple[int, ...], region: Region, hand_mask: np.ndarray | None = None) -> np.ndarray:
    """A uint8 mask of a disc and a widening arm. It grows in coarse steps until it covers `hand_mask`, if given."""
    reach = 2 * max(shape[:2]) / region.radius
    for growth in _GROWTH ** np.arange(8):
        patch, near, far = np.zeros(shape[:2], np.uint8), _ARM_HALF_WIDTH_RADII * growth, reach * _ARM_FLARE * growth
        cv2.circle(patch, (round(region.x), round(region.y)), round(region.radius * _DISC_RADII * growth), 255, -1)
        arm = region.to_pixels(np.array([[0, near], [reach, near + far], [reach, -near - far], [0, -near]]))
        cv2.fillConvexPoly(patch, arm.round().astype(np.int32), 255)
        if hand_mask is None or (hand_mask & (patch == 0)).sum() <= _MAX_LEFT_OVER_SHARE * hand_mask.sum():
            return patch
    return np.maximum(patch, 255 * hand_mask.astype(np.uint8)) if hand_mask is not None else patch


def filled(rgb: np.ndarray, patch: np.ndarray, region: Region) -> np.ndarray:
    """The patch, inpainted from its surroundings alone. That is smooth, so it is done at a small size."""
    scale = min(1.0, _FILL_RADIUS_PX / region.radius)
    size_px = [max(2, round(side * scale)) for side in rgb.shape[1::-1]]
    blanked = np.where(patch[..., None], 0, rgb).astype(np.uint8)
    small, small_patch = (cv2.resize(each, size_px, interpolation=cv2.INTER_AREA) for each in (blanked, patch))
    smooth = cv2.inpaint(small, (small_patch > 0).astype(np.uint8), 3, cv2.INPAINT_TELEA)
    return np.where(patch[..., None], cv2.resize(smooth, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC), rgb)


def _homographies(rgb: np.ndarray, earlier_rgb: np.ndarray, masks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """From the earlier frame to this one, by the features under each mask in turn."""
    finder = cv2.ORB.create(1500)
    earlier_points, earlier_features = finder.detectAndCompute(earlier_rgb, None)
    for mask in masks if earlier_features is not None else []:
        points, features = finder.detectAndCompute(rgb, mask.astype(np.uint8))
        matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
        if features is not None and len(matches := matcher.match(earlier_features, features)) >= _MIN_MATCHES:
            pairs = np.array([(earlier_points[match.queryIdx].pt, points[match.trainIdx].pt) for match in matches])
            homography, _ = cv2.findHomography(pairs[:, 0], pairs[:, 1], cv2.RANSAC, 3.0)
            if homography is not None:
                yield homography


def pasted(
    rgb: np.ndarray, patch: np.ndarray, object_mask: np.ndarray, earlier_rgb: np.ndarray, earlier_hand_mask: np.ndarray
) -> np.ndarray | None:
    """The patch, taken from a frame before the hand came, so that the object stays whole.

    None unless that frame can be aligned so that it shows the object as this one does.
    """
    size_px, inside = rgb.shape[1::-1], patch > 0
    usable = np.where(earlier_hand_mask, 0, 255).astype(np.uint8)
    for homography in _homographies(rgb, earlier_rgb, [object_mask, ~inside]) if object_mask.any() else []:
        aligned = cv2.warpPerspective(earlier_rgb, homography, size_px, borderMode=cv2.BORDER_REPLICATE)
        is_clear = cv2.warpPerspective(usable, homography, size_px, borderValue=255)[inside].min() == 255
        error = cv2.absdiff(cv2.blur(aligned, (5, 5)), cv2.blur(rgb, (5, 5)))[object_mask].mean()
        if is_clear and error < _MAX_COLOUR_ERROR:
            return np.where(inside[..., None], aligned, rgb)
    return None
