"""The entries of a data set: a picture and the hands on it. docs/data.md describes every field."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hand_grasp_gen.datasets.pick_records import Pose, Question, StoredPick, stored_picks
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import Camera, camera_matrix_of, relative_depths
from hand_grasp_gen.geometry.plausibility import check_joint_order, check_metric_hands
from hand_grasp_gen.geometry.region import Region
from hand_grasp_gen.geometry.skeleton import HAND, JOINT_COUNT, Side
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.placing import DistanceSource, Flaw, MetricHands
from hand_grasp_gen.images.photos import read_depth, read_mask, read_photo
from hand_grasp_gen.scene.observation import Observation

_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
CHECKED_HANDS = 500
_MIN_HAND_SIZE_PX = 2.0


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _split(value: object) -> object:
    return _SPLIT_SPELLINGS.get(str(_lower(value)), _lower(value))


def _whole_id(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def id_text(value: object) -> str:
    """Tools write the same id as 7, 7.0 and "7"."""
    return str(_whole_id(value))


def _triples(values: Any) -> Any:
    """Keypoints as COCO's flat list; nested rows, and pairs without visibility, mean the same."""
    if isinstance(values, list) and len(values) == 3 * JOINT_COUNT:
        return values
    try:
        array = np.asarray(values, float)
    except (TypeError, OverflowError) as cause:
        raise ValueError("they must be numbers") from cause
    if array.size not in (2 * JOINT_COUNT, 3 * JOINT_COUNT):
        raise ValueError(f"a hand has {3 * JOINT_COUNT} numbers (x, y, v for {JOINT_COUNT} joints), not {array.size}")
    rows = array.reshape(JOINT_COUNT, -1)
    return np.column_stack([rows, np.full(JOINT_COUNT, 2)])[:, :3].ravel().tolist()


Id = Annotated[int | str | None, BeforeValidator(_whole_id)]
_PER_JOINT = Field(min_length=JOINT_COUNT, max_length=JOINT_COUNT)
_ANGLE_COUNT = JOINT_COUNT - 1
_Angles = Annotated[list[float], Field(min_length=_ANGLE_COUNT, max_length=_ANGLE_COUNT)]
_Joints = Annotated[list[tuple[float, float, float]], _PER_JOINT]


@dataclass(frozen=True)
class _Metric:
    """Marks the field of `Hand` that stores an array of `MetricHands`. Every stored form follows these marks."""

    array: str
    unknown: Any
    """What an exported array holds for a hand without it."""
    empty: str | None = None
    """The word that is stored for an empty text, since readers take a blank field for a missing one."""

    def stored(self, values: np.ndarray) -> list[Any]:
        if values.dtype.kind == "f":
            return values.astype(float).round(6).tolist()
        return (values if self.empty is None else np.where(values == "", self.empty, values)).tolist()

    def restored(self, value: Any) -> Any:
        return "" if value == self.empty else value


class _Posture(_Metric):
    """The same for an array of `Postures`. Only hands that are poses of the kinematic hand have these."""


def _nans(*shape: int) -> np.ndarray:
    return np.full(shape, np.nan, np.float32)


class _Record(BaseModel):
    model_config = ConfigDict(
        coerce_numbers_to_str=True, ser_json_inf_nan="constants", validate_by_name=True, serialize_by_alias=True
    )


class Hand(_Record):
    id: Id = None
    keypoints: Annotated[list[float], BeforeValidator(_triples)] | None = None
    side: Annotated[Side, BeforeValidator(_lower)] = "right"
    region: tuple[float, float, float, float] | None = None
    split: Annotated[str | None, BeforeValidator(_split)] = None
    sequence: str | None = None
    object: str | None = None
    group: str | None = None
    joints_camera: Annotated[_Joints | None, _Metric("joints_m", _nans(JOINT_COUNT, 3))] = None
    relative_depths: Annotated[list[float], _PER_JOINT] | None = None
    score: float | None = None
    seed: int | None = None
    model: str | None = None
    target: Id = None
    distance_source: Annotated[DistanceSource | None, _Metric("distance_sources", ""), Field(alias="scale_source")] = (
        None
    )
    through_table: Annotated[bool | None, _Metric("through_table", False)] = None
    fit_flaw: Annotated[Flaw | Literal["none"] | None, _Metric("flaws", "not_fitted", empty="none")] = None
    wrist_pose: Annotated[Pose | None, _Posture("wrist_poses", _nans(4, 4))] = None
    hand_angles: Annotated[_Angles | None, _Posture("angles", _nans(_ANGLE_COUNT))] = None
    hand_length_m: Annotated[float | None, _Posture("lengths_m", _nans())] = None
    question: Question | None = None
    pick: StoredPick | None = None

    def metric_row(self) -> dict[str, np.ndarray]:
        """The metric fields under their stored names, as one row of exported arrays."""
        row = {}
        for name, mark in _METRIC_FIELDS.items():
            value, dtype = getattr(self, name), getattr(mark.unknown, "dtype", None)
            row[Hand.model_fields[name].alias or name] = np.array(mark.unknown if value is None else value, dtype)
        return row

    def as_metric(self) -> MetricHands | None:
        """As the metric part of one grasp. A data set's own 3D labels were measured."""
        if self.joints_camera is None:
            return None
        values = {"distance_sources": "depth", "through_table": False}
        for name, mark in _METRIC_FIELDS.items():
            if not isinstance(mark, _Posture) and (value := getattr(self, name)) is not None:
                values[mark.array] = mark.restored(value)
        arrays: dict[str, Any] = {array: np.array([value]) for array, value in values.items()}
        return MetricHands(**arrays)

    @property
    def keypoints_px(self) -> np.ndarray:
        return np.reshape(self.keypoints or [], (JOINT_COUNT, 3))[:, :2]

    @property
    def labelled(self) -> np.ndarray:
        return np.array((self.keypoints or [0.0] * 3 * JOINT_COUNT)[2::3]) > 0

    @property
    def filled_keypoints_px(self) -> np.ndarray:
        """With each unlabelled joint moved onto the one before it, or the wrist onto the first that is labelled."""
        points, labelled = self.keypoints_px, self.labelled
        if not labelled.all():
            points[0] = points[labelled.argmax()]
            for parent, joint in HAND.bones:
                points[joint] = points[joint if labelled[joint] else parent]
        return points

    def flaw(self, needs_every_joint: bool = True) -> str | None:
        """Why this hand cannot be trained on or scored, if so."""
        if self.keypoints is None:
            return "no keypoints"
        labelled = self.labelled
        points = self.keypoints_px[labelled]
        if not len(points) or not np.isfinite(points).all() or np.ptp(points, axis=0).max() < _MIN_HAND_SIZE_PX:
            return "placeholder pose"
        return "unlabelled joints" if needs_every_joint and not labelled.all() else None

    def as_region(self) -> Region:
        return Region(*self.region) if self.region else Region.from_keypoints(self.filled_keypoints_px)


_METRIC_FIELDS = {
    name: mark for name, field in Hand.model_fields.items() for mark in field.metadata if isinstance(mark, _Metric)
}


class Picture(_Record):
    """In memory its paths can be opened as they are; in a file they are relative to that file's folder."""

    id: Id = None
    file_name: str
    width: int = 0
    height: int = 0
    mask: str | None = None
    depth: str | None = None
    intrinsics: tuple[float, float, float, float] | None = None
    distortion: list[float] | None = None
    fisheye: bool | None = None
    source: str | None = None
    stamp_ns: int | None = None
    frame_id: str | None = None
    hand_removal: str | None = None
    notes: list[str] | None = None
    hands: list[Hand] = []

    @property
    def camera(self) -> Camera | None:
        if self.intrinsics is None:
            return None
        return Camera(camera_matrix_of(*self.intrinsics), self.distortion or (), bool(self.fisheye))

    def rebased(self, folder: Path) -> "Picture":
        """With its paths taken from `folder`. Windows tools write backslashes."""
        names = {field: getattr(self, field) for field in ("file_name", "mask", "depth")}
        return self.model_copy(update={f: str(folder / name.replace("\\", "/")) for f, name in names.items() if name})

    def read_rgb(self) -> np.ndarray:
        return self._sized(read_photo(Path(self.file_name)), self.file_name)

    def read_mask(self) -> np.ndarray | None:
        return self._sized(read_mask(Path(self.mask)), self.mask) if self.mask else None

    def read_depth_m(self) -> np.ndarray | None:
        return self._sized(read_depth(Path(self.depth)), self.depth) if self.depth else None

    def _sized(self, image: np.ndarray, path: str) -> np.ndarray:
        height, width = image.shape[:2]
        if self.width and (width, height) != (self.width, self.height):
            raise InputError(f"{path} is {width} x {height}, but its labels are for {self.width} x {self.height}")
        return image

    def depths_in_radii(self, hand: Hand, radius_px: float) -> np.ndarray:
        """A hand's relative depths for a region of that radius; NaN without 3D labels."""
        if hand.relative_depths:
            return np.array(hand.relative_depths) * hand.as_region().radius / radius_px
        if hand.joints_camera is None or not all(joint[2] > 0 for joint in hand.joints_camera):
            return np.full(JOINT_COUNT, np.nan)
        joints_m = np.array(hand.joints_camera)
        if self.intrinsics:
            return relative_depths(joints_m, radius_px, camera_matrix_of(*self.intrinsics))
        focal_px = hand.keypoints_px.std(0).sum() / (joints_m[:, :2] / joints_m[:, 2:]).std(0).sum()
        return relative_depths(joints_m, radius_px, camera_matrix_of(focal_px, focal_px, 0, 0))


def check_hands(hands: list[Hand], source: object) -> None:
    """Raise if these fully labelled hands are in another joint order or unit."""
    check_joint_order(np.reshape([hand.keypoints_px for hand in hands], (-1, JOINT_COUNT, 2)), source)
    if joints_m := [hand.joints_camera for hand in hands if hand.joints_camera]:
        check_metric_hands(np.array(joints_m), f"joints_camera in {source}")


def camera_fields(camera: Camera | None) -> dict[str, Any]:
    """A camera as the fields of a `Picture`."""
    if camera is None:
        return {}
    distortion = list(camera.distortion) if camera.is_fisheye or any(camera.distortion) else None
    intrinsics = tuple(camera.matrix.flat[[0, 4, 2, 5]].tolist())
    return {"intrinsics": intrinsics, "distortion": distortion, "fisheye": camera.is_fisheye or None}


def observation_fields(seen: Observation, notes: Iterable[str]) -> dict[str, Any]:
    """All but the files of an observation, and the notes of its results, as the fields of a `Picture`."""
    moment = {"stamp_ns": seen.stamp_ns, "frame_id": seen.frame_id, "notes": list(notes) or None}
    return {"width": seen.size_px[0], "height": seen.size_px[1]} | camera_fields(seen.camera) | moment


def coco_keypoints(keypoints_px: np.ndarray) -> list[Any]:
    """(..., 21, 2) pixels as COCO's lists of x, y, 2."""
    triples = np.concatenate([keypoints_px.astype(float).round(4), np.full((*keypoints_px.shape[:-1], 1), 2)], axis=-1)
    return triples.reshape(*keypoints_px.shape[:-2], 3 * JOINT_COUNT).tolist()


def hands_of(grasps: Grasps, **shared_fields: Any) -> list[Hand]:
    """Generated grasps as records."""
    columns: dict[str, list[Any]] = {
        "keypoints": coco_keypoints(grasps.keypoints),
        "score": grasps.scores.round(6).tolist(),
        "region": [(region.x, region.y, region.radius, region.arm_angle) for region in grasps.regions],
    }
    if grasps.relative_depths is not None:
        columns["relative_depths"] = grasps.relative_depths.round(5).tolist()
    if (metric := grasps.metric) is not None and len(grasps):
        is_posed = metric.flaws is not None and (metric.distance_sources == "depth").all()
        postures = grasps.postures() if is_posed else None
        for name, mark in _METRIC_FIELDS.items():
            holder = postures if isinstance(mark, _Posture) else metric
            if holder is not None and (values := getattr(holder, mark.array)) is not None:
                columns[name] = mark.stored(values)
    if grasps.robot is not None:
        columns["pick"] = stored_picks(grasps.robot)
    rows = zip(*columns.values(), strict=True)
    return [Hand(side=grasps.side, **shared_fields, **dict(zip(columns, row, strict=True))) for row in rows]
