"""A descriptor in a package of your own. As `my_descriptors:fingertip_spread` it is both a loss and an f-FID."""

from torch import Tensor

from hand_grasp_gen import Skeleton


def fingertip_spread(poses: Tensor, skeleton: Skeleton) -> Tensor:
    """How far each end of the skeleton is from the centre of all ends: (N, joints, 2 or 3) to (N, ends)."""
    parents = {parent for parent, _ in skeleton.bones}
    ends = poses[:, [child for _, child in skeleton.bones if child not in parents]]
    return (ends - ends.mean(1, keepdim=True)).norm(dim=-1)
