import os

import pytest
from hypothesis import settings
from support import PHOTO, TINY, run

from hand_grasp_gen import GraspGenerator, read_photo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    """Tests leave the user's cache alone, download nothing and log nowhere else."""
    cache = str(tmp_path_factory.mktemp("cache"))
    os.environ.update(XDG_CACHE_HOME=cache, HF_HUB_OFFLINE="1", ROS_LOG_DIR=cache)


@pytest.fixture(scope="session")
def generator():
    return GraspGenerator.load(device="cpu")


@pytest.fixture(scope="session")
def photo():
    return read_photo(PHOTO)


@pytest.fixture(scope="session")
def grasps3d(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grasps3d")
    run("synthesise", "--objects", 7, "--attempts", 12, "--workers", 1, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, grasps3d):
    folder = tmp_path_factory.mktemp("dataset")
    run("render", grasps3d, "--count", 40, "--size", 192, 144, "--true-shapes", "--workers", 1, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, dataset):
    folder = tmp_path_factory.mktemp("tiny_model")
    run("train", "--data", dataset, "--steps", 3, *TINY, "--out", folder)
    return folder


@pytest.fixture(scope="session")
def tiny_vae(tmp_path_factory):
    """Stable Diffusion's VAE in its real format, but small and untrained."""
    from diffusers import AutoencoderKL

    folder = tmp_path_factory.mktemp("vae")
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    AutoencoderKL(**blocks, block_out_channels=[8] * 4, norm_num_groups=4).save_pretrained(folder)
    return folder
