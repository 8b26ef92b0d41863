"""Pose descriptors: batched, differentiable functions that serve as both losses and f-FID features."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor

from hand_grasp_gen.errors import InputError, unknown_name
from hand_grasp_gen.geometry.skeleton import HAND, Bone, Skeleton

Descriptor = Callable[[Tensor, Skeleton], Tensor]
"""(N, joints, 2 or 3) poses and their skeleton to (N, features). A `version` attribute, if any, is recorded."""

# Eigenvalue gaps below this share of the spectrum stop steepening the eigenvectors' gradients.
_GAP_SOFTENING = 3e-4
_SIGN_FADE = 0.01


@cache
def _indices(bones: tuple[Bone, ...]) -> np.ndarray:
    return np.array(bones, np.int64).reshape(-1, 2).T.copy()


@cache
def _meeting(measured: tuple[Bone, ...], pairs: tuple[tuple[Bone, ...], ...]) -> np.ndarray:
    """The inner ones and then the outer ones of the phalanges that meet, as places in `measured`."""
    return np.array([measured.index(bone) for bones in pairs for bone in bones], np.int64)


def _vectors(poses: Tensor, bones: Sequence[Bone]) -> Tensor:
    """(bones, D, N). With the poses last, picking joints copies whole rows, which is several times faster."""
    joints = poses.permute(1, 2, 0).contiguous()
    starts, ends = torch.from_numpy(_indices(tuple(bones))).to(poses.device)
    return joints.index_select(0, ends).sub_(joints.index_select(0, starts))


def _lengths(vectors: Tensor) -> Tensor:
    """(bones, D, N) to (N, bones). The floor keeps the gradient finite at a length of zero."""
    first, *others = vectors.unbind(1)
    squares = first * first
    for other in others:
        squares.addcmul_(other, other)
    return (squares.clamp(min=torch.finfo(squares.dtype).tiny).sqrt() if squares.requires_grad else squares.sqrt_()).T


def identity(poses: Tensor, skeleton: Skeleton = HAND) -> Tensor:
    """The coordinates as they are."""
    return poses.flatten(1)


def denset(poses: Tensor, skeleton: Skeleton = HAND) -> Tensor:
    """The distance of every pair of joints i < j."""
    return _lengths(_vectors(poses, skeleton.all_pairs))


def geometric(poses: Tensor, skeleton: Skeleton = HAND) -> Tensor:
    """Distances to the root, phalanx lengths, and the unsigned sines between neighbouring phalanges."""
    pairs = torch.from_numpy(_meeting(skeleton.spokes_and_phalanges, skeleton.phalanx_pairs)).to(poses.device)
    vectors = _vectors(poses, skeleton.spokes_and_phalanges)
    lengths = _lengths(vectors).T
    inner, outer = vectors.index_select(0, pairs).tensor_split(2)
    inner_lengths, outer_lengths = lengths.index_select(0, pairs).tensor_split(2)
    if poses.shape[-1] == 2:
        (inner_x, inner_y), (outer_x, outer_y) = inner.unbind(1), outer.unbind(1)
        crosses = (inner_x * outer_y).addcmul_(inner_y, outer_x, value=-1).abs_()
    else:
        crosses = _lengths(torch.linalg.cross(inner, outer, dim=1)).T
    return torch.cat([lengths, crosses / (inner_lengths * outer_lengths).clamp_(min=1e-12)]).T


def spectral(poses: Tensor, skeleton: Skeleton = HAND) -> Tensor:
    """The rising eigenvalues, then each eigenvector, of the bones' Laplacian weighted by length."""
    lengths = _lengths(_vectors(poses, skeleton.bones)).double()
    incidence = _vectors(torch.eye(skeleton.joint_count).to(lengths)[..., None], skeleton.bones)[:, 0]
    laplacian = incidence.T @ (lengths[..., None] * incidence)
    values, vectors = torch.linalg.eigh(laplacian.detach())
    if laplacian.requires_grad:
        # First-order perturbation, with the 1 / gap of `eigh`'s own gradient made finite at equal eigenvalues.
        change = vectors.mT @ (laplacian - laplacian.detach()) @ vectors
        gaps = values[:, None] - values[..., None]
        softness = _GAP_SOFTENING * values.mean(1)[:, None, None] + 1e-9
        values = values + change.diagonal(dim1=1, dim2=2)
        vectors = vectors + vectors @ (change * gaps / (gaps**2 + softness**2))
    # A fixed direction decides each sign. Any such rule flips somewhere, so near its flip a vector fades through zero.
    direction = torch.nn.functional.normalize(torch.arange(skeleton.joint_count).to(vectors).sqrt(), dim=0)
    vectors = vectors * (direction @ vectors / _SIGN_FADE).clamp(-1, 1)[:, None]
    return torch.cat([values, vectors.mT.flatten(1)], dim=1).to(poses.dtype)


DESCRIPTORS: dict[str, Descriptor] = {
    "denset": denset,
    "geometric": geometric,
    "spectral": spectral,
    "identity": identity,
}


def find_descriptor(name: str | Descriptor) -> Descriptor:
    """A built-in name, `package.module:function` for one of the user's, or the function itself."""
    if callable(name):
        return name
    if name.lower() in DESCRIPTORS:
        return DESCRIPTORS[name.lower()]
    if ":" not in name:
        raise InputError(unknown_name("descriptor", name, [*DESCRIPTORS, "package.module:function"]))
    try:
        function: Descriptor = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as cause:
        raise InputError(f"cannot import the descriptor {name}: {cause}; is it installed or on PYTHONPATH?") from cause
    if not callable(function):
        raise InputError(f"the descriptor {name} is not a function")
    return function


def descriptor_name(descriptor: Descriptor) -> str:
    name = getattr(descriptor, "__qualname__", type(descriptor).__name__)
    return name if descriptor in DESCRIPTORS.values() else f"{descriptor.__module__}:{name}"


def checked_poses(poses: Any, skeleton: Skeleton) -> Any:
    """A tensor as it is; anything else as an array. Raises unless the shape suits the skeleton."""
    array = poses if isinstance(poses, Tensor) else np.asarray(poses)
    if array.ndim != 3 or array.shape[1] != skeleton.joint_count or array.shape[2] not in (2, 3):
        raise InputError(f"poses must have the shape (N, {skeleton.joint_count}, 2 or 3), not {tuple(array.shape)}")
    return array


@overload
def describe(poses: Tensor, descriptor: str | Descriptor = ..., skeleton: Skeleton = ...) -> Tensor: ...
@overload
def describe(poses: np.ndarray, descriptor: str | Descriptor = ..., skeleton: Skeleton = ...) -> np.ndarray: ...
def describe(
    poses: Tensor | np.ndarray, descriptor: str | Descriptor = "denset", skeleton: Skeleton = HAND
) -> Tensor | np.ndarray:
    """(N, joints, 2 or 3) poses to (N, features): a differentiable tensor from a tensor, else a float64 array."""
    function, array = find_descriptor(descriptor), checked_poses(poses, skeleton)
    if not isinstance(array, Tensor):
        if not np.isfinite(array).all():
            raise InputError("some poses are not finite")
        # Inference mode makes each small step cheaper, but a user's function may keep tensors for a later loss.
        with torch.inference_mode() if function in DESCRIPTORS.values() else torch.no_grad():
            features = _features(torch.from_numpy(np.array(array, np.float64)), function, skeleton)
        return features.double().numpy()
    return _features(array if array.is_floating_point() else array.double(), function, skeleton)


def _features(poses: Tensor, function: Descriptor, skeleton: Skeleton) -> Tensor:
    features = function(poses, skeleton)
    if not isinstance(features, Tensor) or features.ndim != 2 or features.shape[0] != poses.shape[0]:
        raise InputError(f"the descriptor {descriptor_name(function)} must return a tensor of the shape (N, features)")
    return features
