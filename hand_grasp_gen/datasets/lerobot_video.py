"""An episode's frames as a video, in memory."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

import av
import numpy as np

from hand_grasp_gen.datasets.lerobot_statistics import Statistics, statistics_of

CODEC: Final = "h264"
PIXEL_FORMAT = "yuv420p"
# Training seeks to single frames, so key frames are close. With one thread the bytes are the same every time.
_OPTIONS = {"crf": "23", "g": "10", "bf": "0", "preset": "veryfast", "threads": "1"}
_SAMPLE_STRIDE = 8


@dataclass(frozen=True, eq=False)
class Video:
    mp4: bytes
    shape: tuple[int, ...]
    """Of a frame."""
    statistics: Statistics
    """Of each channel from 0 to 1, with the shape (3, 1, 1)."""


def encoded(frames: Iterable[np.ndarray], fps: int) -> Video:
    content = io.BytesIO()
    samples: list[np.ndarray] = []
    with av.open(content, "w", "mp4") as container:
        stream = container.add_stream(CODEC, fps, _OPTIONS)
        for rgb in frames:
            if not samples:
                codec = stream.codec_context
                codec.height, codec.width, codec.pix_fmt = *rgb.shape[:2], PIXEL_FORMAT
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
            samples.append(rgb[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE].reshape(-1, 3, 1, 1) / 255)
        container.mux(stream.encode())
    return Video(content.getvalue(), rgb.shape, statistics_of(np.concatenate(samples)) | {"count": [len(samples)]})
