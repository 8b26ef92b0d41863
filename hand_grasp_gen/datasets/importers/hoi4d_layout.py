"""Where HOI4D keeps things, in its merged tree and in its three separate ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_json
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.images.frames import Video
from hand_grasp_gen.images.photos import read_photo

FRAME_COUNT = 300
CONTACT_ACTIONS = ("grasp", "carry")
_SEQUENCE_PATTERN = "ZY*/H*/C*/N*/S*/s*/T*"
_HAND_FOLDERS = ("handpose/refinehandpose_{}", "Hand_pose/handpose_{}_hand", "refinehandpose_{}", "handpose_{}_hand")
_LABEL_COLOURS = {1: (128, 0, 0), 2: (0, 128, 0), 3: (128, 128, 0), 4: (0, 0, 128), 5: (128, 0, 128), 6: (0, 128, 128)}
_RIGHT_HAND_LABEL = 2
_LEFT_HAND_LABELS = {"C8": 6, "C17": 6, "C20": 3}


def sequence_names(root: Path) -> list[str]:
    trees = (root, root / "HOI4D_annotations", root / "HOI4D_release")
    names = sorted({path.relative_to(tree).as_posix() for tree in trees for path in tree.glob(_SEQUENCE_PATTERN)})
    if not names:
        raise InputError(f"{root} holds no HOI4D sequence: expected {_SEQUENCE_PATTERN}, there or in HOI4D_release")
    return names


@dataclass(frozen=True)
class Hoi4dSequence:
    root: Path
    name: str

    def _find(self, tree: str, *names: str) -> Path | None:
        paths = (self.root / top / self.name / name for name in names for top in (tree, "."))
        return next((path for path in paths if path.exists()), None)

    def contact_frames(self) -> list[int]:
        """The frames of Grasp and Carry. Times are shares of the clip, whose stated length varies."""
        if (path := self._find("HOI4D_annotations", "action/color.json")) is None:
            raise InputError(f"{self.name} has no action/color.json")
        document, frames = read_json(path), set[int]()
        try:
            duration_s = float(document["info"].get("duration") or document["info"]["Duration"])
            is_usual = "events" in document
            for event in document["events"] if is_usual else document["markResult"]["marks"]:
                if re.sub(r"[\s-]", "", event["event"].lower()) in CONTACT_ACTIONS:
                    keys = ("startTime", "endTime") if is_usual else ("hdTimeStart", "hdTimeEnd")
                    first, last = (
                        min(FRAME_COUNT - 1, int(float(event[key]) * FRAME_COUNT / duration_s)) for key in keys
                    )
                    frames.update(range(max(first, 0), last + 1))
        except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as cause:
            raise InputError(f"{path} is not a list of HOI4D actions ({cause!r})") from cause
        return sorted(frames)

    def hand_folder(self, side: Side) -> Path | None:
        folders = (self.root / layout.format(side) / self.name for layout in _HAND_FOLDERS)
        return next((folder for folder in folders if folder.is_dir()), None)

    def ready_made(self, frame: int) -> tuple[Path, Path] | None:
        """Affordance Diffusion's hand-free crop and its box, if they are there."""
        top, name = self.root / "HOI4D_glide", f"{self.name.replace('/', '_')}_frame{frame:04d}"
        paths = top / "glide_obj" / f"{name}.png", top / "hoi_box" / f"{name}.json"
        return paths if all(path.is_file() for path in paths) else None

    def masks(self, frame: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Where the hands are, and where the object is."""
        path = self._find("HOI4D_annotations", f"2Dseg/shift_mask/{frame:05d}.png", f"2Dseg/mask/{frame:05d}.png")
        if path is None:
            return None
        colours, hands = read_photo(path), (_RIGHT_HAND_LABEL, _LEFT_HAND_LABELS.get(self.name.split("/")[2]))
        # Some files hold the labels themselves, which read as greys.
        codes = [code for label in hands if label for code in (_LABEL_COLOURS[label], (label,) * 3)]
        is_hand = np.any([cv2.inRange(colours, code, code) for code in codes], axis=0)
        return is_hand, (cv2.inRange(colours, (0, 0, 0), (0, 0, 0)) == 0) & ~is_hand

    def pictures(self, frames: list[int]) -> Iterator[tuple[int, np.ndarray | InputError]]:
        """Each of the rising `frames`, or why it cannot be had. A video is decoded in one pass."""
        video, numbers = None, iter(list[int]())
        for frame in frames:
            try:
                # Affordance Diffusion's decoder counts from 1.
                if path := self._find(
                    "HOI4D_release", f"align_rgb/{frame:05d}.jpg", f"align_frames/{frame + 1:04d}.png"
                ):
                    yield frame, read_photo(path)
                    continue
                if video is None:
                    video = Video(
                        self._find("HOI4D_release", "align_rgb/image.mp4") or Path(self.name, "align_rgb/image.mp4")
                    )
                    numbers = iter(video)
                if frame not in numbers:
                    raise InputError(f"the video of {self.name} ends before frame {frame}")
                yield frame, video.rgb()
            except InputError as error:
                yield frame, error
