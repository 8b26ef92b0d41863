"""f-FID: the Fréchet distance between Gaussians that are fitted to the descriptors of two sets of poses."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_arrays, refuse_existing, write_arrays
from hand_grasp_gen.geometry.descriptors import Descriptor, checked_poses, describe, descriptor_name, find_descriptor
from hand_grasp_gen.geometry.skeleton import HAND, Skeleton

STATISTICS_FORMAT_VERSION = 1
_CHUNK = 512  # Descriptors of this many poses stay in the processor's cache.
_NEARLY_EQUAL = 1e-5
_ONE_THREAD_TERMS = 230_000  # OpenBLAS starts no threads for a product with fewer.


class RankWarning(UserWarning):
    """Fewer poses than features: the score is finite, but strongly biased upward."""


# NumPy's small steps cost less than torch's, but its threads would fight with those of the descriptors. So all
# that runs in parallel goes through torch.
def _product(*matrices: np.ndarray) -> Tensor:
    if max(max(matrix.shape) for matrix in matrices) ** 3 <= _ONE_THREAD_TERMS:
        return torch.from_numpy(reduce(np.matmul, matrices))
    return reduce(torch.mm, map(torch.from_numpy, matrices))


def _add_products(products: np.ndarray, rows: np.ndarray) -> None:
    """`rows.T @ rows`. NumPy works out only half of it, and keeps to one thread for a block of few features."""
    block = _ONE_THREAD_TERMS // max(products.size, 1)
    if block < len(products):
        products += _product(rows.T, rows).numpy()
        return
    for start in range(0, len(rows), block):
        products += (part := rows[start : start + block]).T @ part


class Gaussian:
    """A mean and a covariance (divided by N) in float64. The covariance is held as it is, or as a factor, or both."""

    def __init__(
        self, count: int, mean: np.ndarray, covariance: np.ndarray | None = None, factor: np.ndarray | None = None
    ) -> None:
        self.count, self.mean, self._covariance, self._factor = count, mean, covariance, factor

    @classmethod
    def fit(cls, feature_chunks: Iterable[np.ndarray]) -> "Gaussian":
        """From (n, features) chunks, in memory that does not grow with their number."""
        count, pending = 0, []
        with np.errstate(all="ignore"):
            for chunk in feature_chunks:
                if not count:  # Sums about one of the rows lose no digits to a large offset.
                    origin = chunk[0]
                    total, products = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
                pending.append(rows := chunk - origin)
                count, total = count + len(rows), total + np.einsum("ij->j", rows)
                while count > len(origin) and pending:
                    _add_products(products, pending.pop())
        if count < 2:
            raise InputError(f"a covariance needs at least 2 poses, not {count}")
        if not math.isfinite(total.sum() + products.trace()):
            raise InputError("the descriptor gave values that are not finite")
        shift = total / count
        if pending:  # With no more rows than features, the rows are the smaller description.
            return cls(count, origin + shift, factor=(np.concatenate(pending) - shift).T / count**0.5)
        return cls(count, origin + shift, covariance=products / count - shift[:, None] * shift)

    @property
    def factor(self) -> np.ndarray:
        """F, with F @ F.T the covariance. Directions without variance are left out."""
        if self._factor is None:
            values, vectors = (part.numpy() for part in torch.linalg.eigh(torch.from_numpy(self._covariance)))
            kept = values > values[-1] * 1e-15
            self._factor = vectors[:, kept] * np.sqrt(values[kept])
        return self._factor

    @cached_property
    def trace(self) -> float:
        return float(np.square(self.factor).sum() if self._covariance is None else self._covariance.trace())

    def distance(self, other: "Gaussian") -> float:
        """One `eigvalsh` replaces the matrix root, and this Gaussian's factor is kept for the next call."""
        if other._covariance is None:
            cross = _product(self.factor.T, other.factor)
            product = cross @ cross.T if len(cross) <= cross.shape[1] else cross.T @ cross
        else:
            product = _product(self.factor.T, other._covariance, self.factor)
        eigenvalues = torch.linalg.eigvalsh(product).numpy()[-(min(self.count, other.count) - 1) :]
        spread = self.trace + other.trace - 2 * float(np.sqrt(np.maximum(eigenvalues, 0)).sum())
        if spread < _NEARLY_EQUAL * self.trace:  # Squaring lost the digits that matter here.
            roots = torch.linalg.svdvals(_product(self.factor.T, other.factor))
            spread = self.trace + other.trace - 2 * float(roots.sum())
            spread *= spread > 1e-12 * self.trace
        offset = self.mean - other.mean
        return float(offset @ offset) + abs(spread)


@dataclass(frozen=True)
class PoseStatistics:
    """The statistics of a reference set, to save and to score other sets against."""

    gaussian: Gaussian
    descriptor: Descriptor
    skeleton: Skeleton
    dimensions: int
    frame: str
    """Names the coordinates. Units decide the score, so sets in different frames are never compared."""

    @classmethod
    def of(
        cls,
        poses: np.ndarray,
        descriptor: str | Descriptor = "denset",
        skeleton: Skeleton = HAND,
        frame: str = "as_given",
    ) -> "PoseStatistics":
        if len(poses) < 2:
            raise InputError(f"f-FID needs at least 2 poses in each set, not {len(poses)}")
        poses = checked_poses(poses.detach().cpu().numpy() if isinstance(poses, Tensor) else poses, skeleton)
        function = find_descriptor(descriptor)
        chunks = (describe(poses[start : start + _CHUNK], function, skeleton) for start in range(0, len(poses), _CHUNK))
        return cls(Gaussian.fit(chunks), function, skeleton, poses.shape[2], frame)

    def f_fid(self, poses: np.ndarray, frame: str = "as_given") -> float:
        other = self.of(poses, self.descriptor, self.skeleton, frame)
        if (other.frame, other.dimensions) != (self.frame, self.dimensions):
            raise InputError(
                f"the reference is {self.dimensions}D in the frame {self.frame}, "
                f"but these poses are {other.dimensions}D in the frame {other.frame}"
            )
        if warning := rank_warning(self.gaussian, other.gaussian.count):
            warnings.warn(warning, RankWarning, stacklevel=2)
        return self.gaussian.distance(other.gaussian)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        if not overwrite:
            refuse_existing(Path(path), remedy="choose another name, or pass overwrite=True")
        gaussian = self.gaussian
        numbers = {"count": gaussian.count, "mean": gaussian.mean, "factor": gaussian.factor}
        labels = {"dimensions": self.dimensions, "frame": self.frame, **_labels(self.descriptor, self.skeleton)}
        write_arrays(Path(path), numbers | labels)

    @classmethod
    def load(
        cls, path: str | Path, descriptor: str | Descriptor = "denset", skeleton: Skeleton = HAND
    ) -> "PoseStatistics":
        """The caller names the descriptor and the file must agree: a file never chooses the code that runs."""
        arrays, function = read_arrays(Path(path)), find_descriptor(descriptor)
        try:
            for name, expected in _labels(function, skeleton).items():
                if str(arrays[name]) != expected:
                    raise InputError(f"{path} was made with the {name} {arrays[name]}, not {expected}")
            mean, factor = (arrays[name].astype(float) for name in ("mean", "factor"))
            count, dimensions, frame = int(arrays["count"]), int(arrays["dimensions"]), str(arrays["frame"])
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as cause:
            raise InputError(f"{path} holds no reference statistics ({cause})") from cause
        feature_count = describe(np.ones((1, skeleton.joint_count, dimensions)), function, skeleton).shape[1]
        fits = mean.shape == (feature_count,) and factor.ndim == 2 and len(factor) == feature_count
        if not (fits and count > 1 and np.isfinite(mean).all() and np.isfinite(factor).all()):
            raise InputError(f"the statistics in {path} are damaged, or the descriptor has changed")
        return cls(Gaussian(count, mean, factor=factor), function, skeleton, dimensions, frame)


def _labels(descriptor: Descriptor, skeleton: Skeleton) -> dict[str, str]:
    return {
        "format_version": str(STATISTICS_FORMAT_VERSION),
        "descriptor": descriptor_name(descriptor),
        "descriptor_version": descriptor_version(descriptor),
        "skeleton": f"{skeleton.root} {skeleton.bones} {skeleton.phalanges}",
    }


def descriptor_version(descriptor: Descriptor) -> str:
    return str(getattr(descriptor, "version", 1))


def rank_warning(reference: Gaussian, count: int) -> str | None:
    if min(reference.count, count) > len(reference.mean):
        return None
    return (
        f"{reference.count} reference and {count} scored poses do not give {len(reference.mean)} features "
        "a covariance of full rank, so the score is biased upward"
    )


def f_fid(
    real_poses: np.ndarray,
    generated_poses: np.ndarray,
    descriptor: str | Descriptor = "denset",
    skeleton: Skeleton = HAND,
) -> float:
    """The f-FID of two sets of (N, joints, 2 or 3) poses, on the coordinates as given."""
    return PoseStatistics.of(real_poses, descriptor, skeleton).f_fid(generated_poses)
