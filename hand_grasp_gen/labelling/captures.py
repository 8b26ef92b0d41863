"""What a bulk job walks through: moments of a folder, a video or a bag, each read only when it is needed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.camera import Camera
from hand_grasp_gen.images.frames import Video
from hand_grasp_gen.labelling.region_table import NamedTarget
from hand_grasp_gen.scene.observation import Observation

UNUSABLE_IMAGE, UNUSABLE_TARGET = "unusable image", "unusable target"

Read = Callable[[], Observation]


class SkippedError(InputError):
    """A capture that is left out, with the reason that it is counted under."""

    def __init__(self, reason: str, message: str, count: int = 1) -> None:
        super().__init__(message)
        self.reason, self.count = reason, count


@dataclass(frozen=True)
class Capture:
    name: str
    """The image's name or the frame's number. With the job's seed, it decides each target's seed."""
    targets: list[NamedTarget]
    """If there are none, the objects are found."""
    read: Read
    """Valid until the next capture is taken."""
    original: Path | None = None
    """The file that holds exactly this picture."""

    @classmethod
    def skipped(cls, reason: str, message: str, count: int = 1) -> "Capture":
        return cls("", [], partial(_raise, SkippedError(reason, message, count)))


def _raise(error: InputError) -> Observation:
    raise error


@dataclass(frozen=True)
class Targets:
    """The same targets for every image, or each image's own. With neither, every object is one."""

    shared: list[NamedTarget]
    by_image: dict[str, list[NamedTarget]] | None = None

    def numbered(self, frames: Iterable[tuple[int, Read]]) -> Iterator[Capture]:
        """Captures of a video's or a bag's frames. Rows for frames that never come are reported at the end."""
        by_number: dict[int, list[NamedTarget]] = defaultdict(list)
        for name, targets in (self.by_image or {}).items():
            if not name.removesuffix(".0").isdecimal():
                raise InputError(f"for a video or a bag, regions name frames by their number from 0, not as {name!r}")
            by_number[int(name.removesuffix(".0"))] += targets
        for number, read in frames:
            if (targets := by_number.pop(number, self.shared)) or self.by_image is None:
                yield Capture(str(number), targets, read)
        yield from (Capture.skipped(UNUSABLE_IMAGE, f"there is no frame {number}") for number in by_number)


def video_captures(path: Path, targets: Targets, camera: Camera | None) -> Iterator[Capture]:
    video = Video(path)  # Opened at once, so that a bad file is refused before the job starts.

    def read() -> Observation:
        return Observation(video.rgb(), camera, stamp_ns=video.stamp_ns(), source="files")

    def captures() -> Iterator[Capture]:
        yield from targets.numbered((number, read) for number in video)
        yield from (Capture.skipped("damaged frame", f"frame {number}") for number in video.damaged_numbers)
        if (absent := video.frame_count - video.seen_count) > 0:
            yield Capture.skipped(
                "missing frame",
                f"{path.name} claims {video.frame_count} frames and holds {video.seen_count}: it is damaged, cut off "
                "or trimmed, or its sound runs longer",
                absent,
            )

    return captures()
