"""Stored actions, or any policy, in the simulator and with the hand and objects of a data set."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from hand_grasp_gen.datasets.lerobot import StoredEpisodes
from hand_grasp_gen.datasets.resumable import job_record
from hand_grasp_gen.demonstrations.hands import Hand, hand_of
from hand_grasp_gen.demonstrations.simulator import ACTION, FPS, OBJECT, Simulator
from hand_grasp_gen.demonstrations.tasks import TEST, TRAIN, Tasks, scene_seed
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.robot.hand import RobotHand
from hand_grasp_gen.scene.mesh_files import mesh_files
from hand_grasp_gen.simulation.kinds import Outcome

_SAME_SCENE_M = 1e-3

Policy = Callable[[dict[str, np.ndarray]], np.ndarray]


class Playground:
    def __init__(self, folder: str | Path, **moved: str | Path) -> None:
        """If the data set's `urdf`, `retargeting` or `meshes` have moved, name their new places."""
        self._episodes = StoredEpisodes(folder)
        job = self._episodes.job
        inputs = {name: Path(job[name]) for name in ("urdf", "retargeting", "meshes") if job[name]}
        if unknown := moved.keys() - inputs.keys():
            raise InputError(f"{folder} was made without {min(unknown)}")
        inputs |= {name: Path(path) for name, path in moved.items()}
        for name, path in inputs.items():
            found = path.exists() and job_record({name: path}, Path(folder))["fingerprints"][name]
            if found != job["fingerprints"][name]:
                raise InputError(f"{path} is not what {folder} was made with; give its place as {name}=")
        robot = None
        if "urdf" in inputs:
            robot = RobotHand(inputs["urdf"], inputs["retargeting"], job["joint_order"], job["side"])
        self.hand: Hand = hand_of(robot, job["side"])
        meshes = mesh_files(inputs["meshes"]) if "meshes" in inputs else []
        self.tasks = Tasks(job["objects"], job["layouts"], meshes, job["mesh_scale"])

    def replay(self) -> Iterator[Outcome]:
        """Stage each episode's scene again, and command its stored actions."""
        for episode in self._episodes:
            facts = episode.facts
            simulator = Simulator(self.hand, self.tasks.task(facts["scene_seed"], facts["layout"], facts["split"]))
            staged, stored = simulator.observation[OBJECT], episode.columns[OBJECT][0]
            if abs(staged[:3] - stored[:3]).max() > _SAME_SCENE_M:
                raise InputError(f"this release stages episode {facts['episode_index']} otherwise than it was stored")
            for action in episode.columns[ACTION]:
                simulator.step(action)
            yield simulator.finish()

    def roll_out(
        self, new_policy: Callable[[], Policy], count: int, seed: int = 0, seconds: float = 5
    ) -> Iterator[Outcome]:
        """In new scenes, with the test split's objects if there are any. `new_policy` is called before each."""
        for number in range(count):
            policy, simulator = new_policy(), self.new_scene(number, seed)
            for _ in range(round(seconds * FPS)):
                simulator.step(policy(simulator.observation))
            yield simulator.finish()

    def new_scene(self, number: int, seed: int = 0) -> Simulator:
        layout, split = self.tasks.layouts[number % len(self.tasks.layouts)], TEST if self.tasks.can_split else TRAIN
        return Simulator(self.hand, self.tasks.task(scene_seed(seed, number, 0, 2), layout, split))
