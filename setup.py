"""Installs with pip and with colcon."""

import re
from glob import glob
from pathlib import Path

from setuptools import find_packages, setup

NAME = "hand_grasp_gen"
EXTRAS = {
    "render": [],  # Released commands name these two. All that they were needed for is always installed.
    "retarget": [],
    "simulate": ["mujoco>=4.2"],
    "ray": ["ray>=2.61"],
    "demonstrate": ["mujoco>=4.2", "pyarrow>=15", "av>=14"],
    "bags": ["rosbags>=0.11"],
    # The releases of dex-retargeting below 0.5 are for NumPy 1, and pip picks by the NumPy that it must keep.
    # It imports six without declaring it.
    "benchmark": ["torchmetrics>=1.3", "dex-retargeting>=0.4.6; python_version < '3.13'", "six"],
    "inception": ["torch-fidelity>=0.3"],
}
DEVELOPMENT = [
    "hypothesis",
    "import-linter",
    "mypy",
    "pycocotools",
    "pytest>=7.4,<8.4",
    "ruff",
    "catkin-pkg",
    "setuptools>=70.1",
]
STUBS = ["types-PyYAML", "types-tabulate", "types-tqdm"]

setup(
    name=NAME,
    version=re.findall(r'__version__ = "(.+)"', Path(NAME, "__init__.py").read_text("utf-8"))[0],
    description="Human grasps as 21 keypoints, sampled from a camera image by a diffusion model",
    license="Apache-2.0 AND CC-BY-NC-4.0",
    python_requires=">=3.11",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "models/shipped/*", "evaluation/*.jinja", "messages/msg/*.msg", "ros/*.xml"]},
    install_requires=[
        "accelerate>=1.0",
        "diffusers>=0.31",
        "filelock>=3.13",
        "huggingface-hub>=0.24",
        "jinja2>=3.1",
        "numba>=0.59",
        "numpy>=1.26",
        "onnx>=1.16",
        "onnxruntime>=1.18",
        "opencv-python-headless>=4.6",
        "pillow>=11",
        "pillow-heif>=0.21",
        "platformdirs>=3",
        "pydantic>=2.11",
        "pyyaml>=6",
        "safetensors>=0.4",
        "scipy>=1.11",
        "tabulate>=0.9",
        "tensorboard>=2.16",
        "threadpoolctl>=3",
        "torch>=2.5",
        "tqdm>=4.66",
        "trimesh>=4.6",
    ],
    extras_require={
        **EXTRAS,
        "test": ["pytest"],  # Tells colcon which runner to use.
        "dev": [*(package for name in EXTRAS if name != "inception" for package in EXTRAS[name]), *DEVELOPMENT, *STUBS],
    },
    entry_points={"console_scripts": [f"hand-grasp-gen = {NAME}.cli.main:main"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml", "resource/coffee.jpg", *glob("resource/table*")]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
        # For `ros2 run`. As entry points, pip would put names such as `train` on the PATH.
        (f"lib/{NAME}", glob("scripts/lib/*")),
    ],
    zip_safe=False,
)
