"""What the tests share besides fixtures."""

import json
import shutil
import zlib
from pathlib import Path

import cv2
import numpy as np
from safetensors.numpy import save_file

from hand_grasp_gen import Region
from hand_grasp_gen.cli.main import main
from hand_grasp_gen.datasets.dataset import read_pictures
from hand_grasp_gen.hand.model import LOWER_LIMITS, UPPER_LIMITS, chain_of, flat_hand_m

ROOT = Path(__file__).parents[1]
PHOTO = ROOT / "resource" / "coffee.jpg"
REGION = Region(385, 125, 175, np.radians(-30))
REGION_FLAGS = ("--region", 385, 125, 175, -30)
TINY = ("--width", 16, "--layers", 1, "--heads", 2, "--image-size-px", 32, "--batch-size", 4, "--no-pretrained")


def run(*words):
    assert main([str(word) for word in words]) == 0


def refusal(capsys, *words):
    """The one line with which a command fails."""
    capsys.readouterr()
    try:
        status = main([str(word) for word in words])
    except SystemExit as stop:
        status = stop.code
    lines = [line for line in capsys.readouterr().err.splitlines() if line and "%|" not in line]
    assert status != 0
    assert len(lines) == 1, lines
    assert lines[0].startswith("error: ")
    return lines[0]


def random_hands_m(count, seed=0, distance_m=0.6):
    """Bent right hands, turned at random, in front of a camera."""
    rng = np.random.default_rng(seed)
    flats = flat_hand_m() * rng.normal(1, 0.02, (count, 21, 3))
    angles = rng.uniform([-0.1, 0, 0.1, 0.1], [0.1, 0.7, 0.9, 0.6], (count, 5, 4)).reshape(count, 1, 20)
    chains = (chain_of(flat, "right", LOWER_LIMITS, UPPER_LIMITS) for flat in flats)
    hands = np.array([chain.posed_m(np.eye(4)[None], own)[0, :21] for chain, own in zip(chains, angles, strict=True)])
    turns = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    turns *= np.linalg.det(turns)[:, None, None]
    return (hands - hands.mean(1, keepdims=True)) @ turns + [0, 0, distance_m]


def random_hands_px(count, seed=0, centre_px=(80, 60), pixels_per_m=300):
    return random_hands_m(count, seed)[..., :2] * pixels_per_m + centre_px


def flat_keypoints(hand_px):
    return np.column_stack([hand_px, np.full(21, 2)]).ravel().tolist()


def write_video(path, frames_rgb):
    video = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*"mp4v" if path.suffix == ".mp4" else "MJPG"), 10, frames_rgb[0].shape[1::-1]
    )
    for rgb in frames_rgb:
        video.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
    video.release()


def all_hands(folder):
    return [hand for picture in read_pictures(folder) for hand in picture.hands]


def skip_counts(folder):
    return json.loads((folder / "annotations.json").read_text())["info"]["skipped"]["counts"]


def table_scene(size_px=(320, 240), focal_px=300):
    """A camera that looks down on a block 8 cm wide and 10 cm high, on a table 0.7 m away."""
    width, height = size_px
    matrix = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1.0]])
    rgb, depth_m = np.full((height, width, 3), (200, 190, 170), np.uint8), np.full((height, width), 0.7, np.float32)
    block = np.s_[height // 2 - 20 : height // 2 + 20, width // 2 - 20 : width // 2 + 20]
    rgb[block], depth_m[block] = (190, 40, 30), 0.6
    return rgb, depth_m, matrix, Region(width / 2 + 18, height / 2, 36, 0)


def write_seeded_model(stored, folder):
    """A model from a stored configuration and its tensors' names and shapes. Real weights would take megabytes."""
    weights = {}
    for name, shape in json.loads((stored / "shapes.json").read_text()).items():
        values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
        is_positive = len(shape) == 1 and not name.endswith(("bias", "running_mean"))
        values = np.exp(0.1 * values) if is_positive else values / np.sqrt(np.prod(shape[1:] or 100))
        weights[name] = np.linspace(0.999, 0.001, 1000) if name == "alphas_cumprod" else values
    save_file({name: np.array(values, np.float32) for name, values in weights.items()}, folder / "model.safetensors")
    shutil.copy(stored / "config.json", folder)
    return folder
