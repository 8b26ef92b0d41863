"""Train a small ACT policy on the states of a data set, and try it on new objects. It needs LeRobot."""

import argparse
import time
from collections import Counter, deque
from pathlib import Path

import numpy as np
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from torch import Tensor

from hand_grasp_gen.demonstrations.playing import Playground, Policy
from hand_grasp_gen.demonstrations.simulator import ACTION, OBJECT, STATE

STRIDE, CHUNK, EXECUTED = 6, 6, 24  # It predicts every sixth action, which is far cheaper, and joins them by lines.
BATCH, RATE, STATE_NOISE = 128, 2e-3, 0.15


def around_object(rows: Tensor, objects: Tensor) -> Tensor:
    """Where on the table the object stands makes no difference, so the policy need not learn that."""
    return torch.cat([rows[..., :2] - objects[..., :2], rows[..., 2:]], -1)


class Scale:
    def __init__(self, rows: Tensor) -> None:
        self.mean, self.std = rows.mean(0), rows.std(0).clamp_min(0.01)
        self.std[3:] = self.std[3:].clamp_min(self.std[3:].median())  # What barely varies is mostly noise.

    def __call__(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) / self.std


class Learner:
    def __init__(self, folder: Path) -> None:
        data = LeRobotDataset("local/demonstrations", root=folder)
        count = int(data.meta.info.splits["train"].split(":")[1])
        table = data.hf_dataset.with_format("arrow")[: data.meta.episodes[count - 1]["dataset_to_index"]]
        states, objects, actions = (torch.tensor(np.stack(table[key].to_numpy())) for key in (STATE, OBJECT, ACTION))
        last = torch.tensor(data.meta.episodes[:]["dataset_to_index"])[table["episode_index"].to_pylist()] - 1
        ahead = torch.minimum(torch.arange(len(last))[:, None] + STRIDE * torch.arange(1, CHUNK + 1) - 1, last[:, None])
        self.size = actions.shape[1]
        self.rows = self.inputs(states, objects) | {ACTION: around_object(actions[ahead], objects[:, None])}
        self.scales = {key: Scale(rows.flatten(0, -2)) for key, rows in self.rows.items()}
        kinds = {STATE: FeatureType.STATE, OBJECT: FeatureType.ENV, ACTION: FeatureType.ACTION}
        features = {key: PolicyFeature(kind, self.rows[key].shape[-1:]) for key, kind in kinds.items()}
        size = {"dim_model": 64, "dim_feedforward": 256, "n_heads": 4, "n_encoder_layers": 2, "pre_norm": True}
        chunks = {"chunk_size": CHUNK, "n_action_steps": CHUNK, "output_features": {ACTION: features.pop(ACTION)}}
        self.act = ACTPolicy(
            ACTConfig(input_features=features, use_vae=False, dropout=0, device="cpu", **size, **chunks)
        )

    def inputs(self, states: Tensor, objects: Tensor) -> dict[str, Tensor]:
        """Without the keypoints, which follow from the rest."""
        return {STATE: around_object(states[:, : self.size], objects), OBJECT: around_object(objects, objects)}

    def train(self, steps: int) -> None:
        optimiser = torch.optim.AdamW(self.act.parameters(), RATE, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, steps, pct_start=0.05)
        for step in range(steps):
            chosen = torch.randint(len(self.rows[ACTION]), (BATCH,))
            batch = {key: self.scales[key](rows[chosen]) for key, rows in self.rows.items()}
            batch[STATE] += STATE_NOISE * torch.randn_like(batch[STATE])  # Teaches it to come back from its own errors.
            loss, _ = self.act(batch | {"action_is_pad": torch.zeros(BATCH, CHUNK, dtype=torch.bool)})
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            if step % 500 == 0:
                print(f"step {step}: loss {loss.item():.3f}", flush=True)

    def new_policy(self) -> Policy:
        """A function from each observation of one episode to its action."""
        queue = deque()

        def policy(observation: dict[str, np.ndarray]) -> np.ndarray:
            if len(queue) < 2:
                states, objects = (torch.tensor(observation[key])[None] for key in (STATE, OBJECT))
                batch = {key: self.scales[key](rows) for key, rows in self.inputs(states, objects).items()}
                chunk = self.act.predict_action_chunk(batch)[0] * self.scales[ACTION].std + self.scales[ACTION].mean
                knots = [queue.pop() if queue else states[0, : self.size], *around_object(chunk, -objects)]
                for row in range(EXECUTED + 1):
                    queue.append(knots[row // STRIDE].lerp(knots[row // STRIDE + 1], row % STRIDE / STRIDE))
            queue.popleft()
            return queue[0].numpy()

        return policy


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what `demonstrate` wrote")
    parser.add_argument("--steps", type=int, default=4000)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    learner, start_s = Learner(arguments.folder), time.process_time()
    learner.train(arguments.steps)
    print(f"trained for {time.process_time() - start_s:.0f} s of CPU time")
    print(dict(Counter(map(str, Playground(arguments.folder).roll_out(learner.new_policy, count=100)))))
