import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import REGION, TINY, all_hands, refusal, run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from hand_grasp_gen import GraspGenerator, HandGraspError, Region
from hand_grasp_gen.datasets.dataset import Dataset
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.folder import load_model
from hand_grasp_gen.models.mobilenet import MobileNetEncoder
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.view import View
from hand_grasp_gen.training.cpu_precision import SlowOperationsInFloat32
from hand_grasp_gen.training.examples import shown
from hand_grasp_gen.training.few_step import energy_scores
from hand_grasp_gen.training.layout import layout_of
from hand_grasp_gen.training.losses import Objective
from hand_grasp_gen.training.optimiser import orthogonalised
from hand_grasp_gen.training.presets import PAPER_PRESETS
from hand_grasp_gen.training.run_folder import stored_settings
from hand_grasp_gen.training.settings import TrainingSettings
from hand_grasp_gen.training.sources import open_sources
from hand_grasp_gen.training.state import TrainingState
from hand_grasp_gen.training.stream import ItemStream, typical_poses
from hand_grasp_gen.training.validation import Validation

PAPER_TINY = (*TINY, "--unet-width", 4, "--sampling-steps", 3)


def log_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def assert_same_state(first, second, atol=0.0):
    ours, theirs = (load_file(folder / "checkpoint.safetensors") for folder in (first, second))
    torch.testing.assert_close(ours, theirs, atol=atol, rtol=0)


def edited(dataset, folder, change):
    shutil.copytree(dataset, folder)
    document = json.loads((folder / "annotations.json").read_text())
    for number, annotation in enumerate(document["annotations"]):
        change(number, annotation)
    (folder / "annotations.json").write_text(json.dumps(document))
    return folder


def test_a_run_is_a_model_with_logs_and_pictures(tiny_model, photo):
    assert GraspGenerator.load(tiny_model, backend="torch").generate(photo, REGION, 2).keypoints.shape == (2, 21, 2)
    assert (tiny_model / "samples" / "step_0000003.jpg").is_file()
    (event,) = EventAccumulator(str(tiny_model / "tensorboard")).Reload().Scalars("energy")
    assert (event.step, event.value) == (3, pytest.approx(log_of(tiny_model)[0]["energy"]))


def test_training_lowers_the_surface_and_score_losses(dataset, tmp_path):
    flags = ("--steps", 60, "--checkpoint-every", 20, "--warmup-steps", 5, "--learning-rate", 0.01)
    run("train", "--data", dataset, *TINY, *flags, "--out", tmp_path)
    first, _, last = log_of(tmp_path)
    assert last["surface_loss"] < 0.8 * first["surface_loss"]
    assert last["score_loss"] < first["score_loss"]


def test_training_lowers_the_diffusion_loss(dataset, tmp_path):
    """Without the prior, which is already as good as so short a run gets. Both networks are given the same noise."""
    flags = ("--no-few-step", "--no-gaussian-prior", "--steps", 60, "--warmup-steps", 5, "--learning-rate", 0.01)
    run("train", "--data", dataset, *TINY, *flags, "--out", tmp_path)
    settings = stored_settings(tmp_path)
    source = open_sources(settings, tmp_path).training
    poses = typical_poses(source, settings.seed)
    stream = ItemStream(source, poses, settings.seed + 1, 4, may_miss=False)
    batch = stream.collate([stream[index] for index in range(64)])
    untrained = GraspNetwork.untrained(settings.model, torch.from_numpy(poses), pretrained_encoder=False).eval()
    before, after = (Objective(network, settings)(batch)["diffusion"] for network in (untrained, load_model(tmp_path)))
    assert after < 0.9 * before


def test_the_learning_rate_warms_up_holds_and_falls():
    settings = TrainingSettings(steps=8, warmup_steps=4, decay_share=0.25, learning_rate=1, optimiser="adamw")
    state, rates = TrainingState(GraspNetwork(ModelConfig(width=16, layers=1)), settings), []
    for _ in range(settings.steps):
        state.advance()
        rates.append([group["lr"] for group in state.optimisers[0].param_groups])
    expected = np.outer([0.25, 0.5, 0.75, 1, 1, 1, 1, 0.5], [1, settings.backbone_rate_share])
    np.testing.assert_allclose(rates, expected)


def unchanged_by_another_step(run_folder):
    before = load_file(run_folder / "checkpoint.safetensors")
    run("train", "--resume", "--steps", int(before["step"]) + 1, "--out", run_folder)
    after = load_file(run_folder / "checkpoint.safetensors")
    return {name for name in before if name.startswith("network/encoder") and before[name].equal(after[name])}


def test_without_pretrained_weights_the_whole_encoder_trains(tiny_model, tmp_path):
    assert unchanged_by_another_step(shutil.copytree(tiny_model, tmp_path / "run")) == set()


@pytest.mark.parametrize("flag", ["--pretrained", "--no-pretrained"])
def test_a_run_that_began_with_frozen_filters_keeps_them(dataset, tmp_path, monkeypatch, flag):
    def frozen_start(network, settings):
        network.freeze_pretrained_filters()
        return TrainingState(network, settings)

    with monkeypatch.context() as patch:
        patch.setattr(MobileNetEncoder, "load_pretrained", lambda _: None)
        if flag == "--no-pretrained":
            patch.setattr("hand_grasp_gen.training.loop.TrainingState", frozen_start)
        run("train", "--data", dataset, *TINY, flag, "--steps", 1, "--out", tmp_path)
    frozen = unchanged_by_another_step(tmp_path)
    assert {"network/encoder.stem.conv.weight", "network/encoder.stem.bn.running_mean"} <= frozen


def test_the_logs_energy_is_in_radii_whatever_the_view(dataset, monkeypatch):
    """A sampler that misses by 10 pixels has an energy of 10 pixels."""
    settings = TrainingSettings(data=dataset, model=PAPER_PRESETS["posenet"]["model"])
    source = open_sources(settings, dataset).validation
    validation, data = Validation(source), Dataset(dataset)
    missed = torch.tensor(validation._truth + np.array([10 / (192 / 2), 0])).float()[:, None].expand(-1, 8, -1, -1)
    batches = iter(missed.split(16))
    monkeypatch.setattr("hand_grasp_gen.training.validation.Sampler", lambda *_: lambda *_: (next(batches),))
    radii_px = [Region.from_keypoints(data.sample(row)[1].keypoints_px).radius for row in data.rows("val")]
    energy = validation.run(GraspNetwork(settings.model))[0]["energy"]
    assert energy == pytest.approx(np.mean(np.divide(10, radii_px)), rel=0.2)


def test_3d_grasps_that_render_holds_out_are_not_trained_on(grasps3d, dataset, tmp_path):
    source = open_sources(TrainingSettings(data=grasps3d), tmp_path).training
    trained = set(source._studio.grasps.sequence[source._rows])
    assert {hand.split for hand in all_hands(dataset) if hand.sequence in trained} == {"train"}
    assert "test" in {hand.split for hand in all_hands(dataset)}


def test_bfloat16_on_a_cpu_gives_nearly_the_same_losses(dataset, tmp_path):
    for precision in ("no", "bf16"):  # A process can set its precision only once.
        flags = ("--data", dataset, *TINY, "--steps", 1, "--mixed-precision", precision, "--out", tmp_path / precision)
        subprocess.run([sys.executable, "-m", "hand_grasp_gen", "train", *map(str, flags)], check=True)
    (exact,), (mixed,) = log_of(tmp_path / "no"), log_of(tmp_path / "bf16")
    assert mixed["surface_loss"] != exact["surface_loss"]
    for name in ("surface_loss", "diffusion_loss", "few_step_loss", "score_loss"):
        assert mixed[name] == pytest.approx(exact[name], rel=0.05)


def test_only_attention_and_strided_depthwise_convolutions_stay_in_float32():
    maps = torch.ones(1, 4, 8, 8, dtype=torch.bfloat16)
    with torch.autocast("cpu"), SlowOperationsInFloat32():
        assert torch.nn.functional.scaled_dot_product_attention(maps, maps, maps).dtype == torch.float32
        assert torch.nn.functional.conv2d(maps, maps, stride=2).dtype == torch.bfloat16
        for stride, groups in product((1, 2), (1, 4)):
            output = torch.nn.Conv2d(4, 4, 3, stride, groups=groups)(maps)
            assert output.dtype == (torch.float32 if (stride, groups) == (2, 4) else torch.bfloat16)


def test_twenty_steps_equal_seven_and_then_thirteen(dataset, tmp_path, capsys):
    flags = ("--data", dataset, *TINY, "--checkpoint-every", 7, "--seed", 5)
    run("train", *flags, "--steps", 20, "--out", tmp_path / "straight")
    run("train", *flags, "--steps", 7, "--out", tmp_path / "resumed")
    assert "--resume" in refusal(capsys, "train", *flags, "--out", tmp_path / "resumed")
    assert "another seed" in refusal(capsys, "train", "--resume", "--seed", 6, "--out", tmp_path / "resumed")
    run("train", "--resume", "--steps", 20, "--out", tmp_path / "resumed")
    assert_same_state(tmp_path / "straight", tmp_path / "resumed")
    assert log_of(tmp_path / "straight") == log_of(tmp_path / "resumed")


def test_a_resume_takes_the_same_data_from_anywhere_and_no_other(dataset, tiny_model, tmp_path, monkeypatch, capsys):
    shutil.copytree(dataset, tmp_path / "project/data")
    monkeypatch.chdir(tmp_path / "project")
    run("train", "--data", "data", *TINY, "--steps", 1, "--out", "run")
    project = (tmp_path / "project").rename(tmp_path / os.fsdecode(b"caf\xe9"))
    monkeypatch.chdir(tmp_path)
    other = edited(dataset, tmp_path / "data", lambda _, annotation: annotation.update(side="left"))
    words = ("train", "--resume", "--out", project / "run")
    assert "files of its data" in refusal(capsys, *words, "--data", other)
    run(*words, "--steps", 2)
    run(*words, "--steps", 3, "--data", dataset)
    assert_same_state(tiny_model, (project / "run").rename(tmp_path / "run"))


KILLED_WHILE_SAVING = """
import os, signal, sys
from hand_grasp_gen.cli.main import main
replace = os.replace
def dying(partial, path):
    if str(path).endswith("checkpoint.safetensors") and os.path.exists(path):
        os.truncate(partial, 100)
        os.kill(os.getpid(), signal.SIGKILL)
    replace(partial, path)
os.replace = dying
main(sys.argv[1:])
"""
TELLING_STEPS = """
import sys
from hand_grasp_gen.cli.main import main
from hand_grasp_gen.training.state import TrainingState
advance = TrainingState.advance
TrainingState.advance = lambda state: (advance(state), print(state.step, flush=True))
sys.exit(main(sys.argv[1:]))
"""
# The group's default patience is cut to a second, and the first process takes longer than that to prepare its data.
SLOW_FIRST_PROCESS = """
import datetime, os, sys, time
import torch.distributed as distributed
from hand_grasp_gen.cli.main import main
from hand_grasp_gen.training import loop
open_sources, start = loop.open_sources, distributed.init_process_group
def impatient(**options):
    start(**options)
    if "timeout" not in options:
        distributed.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=1))
distributed.init_process_group = impatient
loop.open_sources = lambda *arguments: time.sleep(3 * (os.environ["RANK"] == "0")) or open_sources(*arguments)
sys.exit(main(sys.argv[1:]))
"""


def test_a_kill_in_a_save_a_ctrl_c_and_a_sigterm_to_the_group_lose_nothing(dataset, tmp_path, capsys):
    flags = [str(word) for word in ("train", "--data", dataset, *TINY, "--checkpoint-every", 2, "--decay-share", 0)]
    out = tmp_path / "killed"
    assert (
        subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *flags, "--out", out]).returncode == -signal.SIGKILL
    )
    step = int(load_file(out / "checkpoint.safetensors")["step"])
    assert step == 2
    resume = ["train", "--resume", "--checkpoint-every", "9999", "--workers", "1", "--out", out]
    for number in (signal.SIGINT, signal.SIGTERM):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", TELLING_STEPS, *resume], process_group=0, **pipes) as process:
            try:
                assert int(process.stdout.readline()) == step + 1
                assert "another job is writing" in refusal(capsys, *resume)
                os.killpg(process.pid, number)
                told, said = process.communicate(timeout=200)
            finally:
                process.kill()
        assert process.returncode == 128 + number, said
        assert said.endswith("--resume continues the job\n")
        step += 1 + len(told.split())
        assert load_file(out / "checkpoint.safetensors")["step"] == log_of(out)[-1]["step"] == step
    run("train", "--resume", "--steps", step + 1, "--workers", 0, "--out", out)
    run(*flags, "--steps", step + 1, "--checkpoint-every", 9999, "--out", tmp_path / "straight")
    assert_same_state(tmp_path / "straight", out)
    assert not list(out.glob(".partial*"))


def test_two_processes_get_what_one_gets_though_the_first_is_slow(dataset, tmp_path):
    # The U-Net has no batch norm, whose statistics would be each process's own.
    flags = ("train", "--data", dataset, "--preset", "posenet", *PAPER_TINY, "--steps", 4, "--device", "cpu")
    flags += ("--descriptor", "geometric", "--learning-rate", 1e-3)
    run(*flags, "--out", tmp_path / "one")
    launch = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        29517,
    )
    (tmp_path / "slow.py").write_text(SLOW_FIRST_PROCESS)
    command = [sys.executable, *map(str, (*launch, tmp_path / "slow.py", *flags, "--out", tmp_path / "two"))]
    subprocess.run(command, check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, timeout=200)
    assert_same_state(tmp_path / "one", tmp_path / "two", atol=2e-4)
    assert log_of(tmp_path / "two")[0] == pytest.approx(log_of(tmp_path / "one")[0], rel=1e-4)


@pytest.mark.parametrize(
    ("preset", "descriptor"),
    list(
        zip(
            PAPER_PRESETS,
            ["identity", "denset", "geometric", "spectral", "my_descriptors:fingertip_spread"],
            strict=True,
        )
    ),
)
def test_each_preset_of_the_paper_trains_and_generates(dataset, tiny_vae, photo, tmp_path, preset, descriptor):
    flags = ("--preset", preset, "--descriptor", descriptor, "--vae", tiny_vae, "--steps", 2, "--learning-rate", 0.01)
    run("train", "--data", dataset, *PAPER_TINY, *flags, "--out", tmp_path)
    assert 0 < log_of(tmp_path)[0]["descriptor_loss"] < np.inf
    generator = GraspGenerator.load(tmp_path)
    here, there = (generator.generate(photo, region, 2).keypoints for region in (REGION, Region(90, 300, 50, 2)))
    assert np.isfinite(here).all()
    assert abs(here - there).max() > 0


def test_2d_labels_train_a_model_that_refuses_metres(dataset, photo, tmp_path):
    flat = edited(dataset, tmp_path / "flat", lambda _, annotation: annotation.pop("joints_camera"))
    run("train", "--data", flat, *TINY, "--steps", 2, "--out", tmp_path / "model")
    grasps = GraspGenerator.load(tmp_path / "model", backend="torch").generate(photo, REGION)
    assert np.isfinite(grasps.keypoints).all()
    with pytest.raises(HandGraspError, match="without 3D labels"):
        grasps.joints_3d(np.diag([500.0, 500, 1]))


def test_fine_tuning_by_a_yaml_file_starts_from_the_shipped_model(dataset, generator, photo, tmp_path):
    settings = f"Data: {os.path.relpath(dataset, tmp_path)}\r\n"
    settings += "init: shipped\r\nlearning-rate: 1e-7\r\nsteps: 99\r\nbatch_size: 8\r\n"
    (tmp_path / "run.yaml").write_text(settings, "utf-8-sig")
    run("train", "--config", tmp_path / "run.yaml", "--steps", 1, "--out", tmp_path / "tuned")
    assert log_of(tmp_path / "tuned")[0]["step"] == 1
    tuned = GraspGenerator.load(tmp_path / "tuned", backend="torch").generate(photo, REGION, 1)
    assert abs(tuned.keypoints - generator.generate(photo, REGION, 1).keypoints).mean() < 0.1 * REGION.radius


def test_without_data_it_makes_its_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run("train", "--steps", 1, *TINY)
    assert list(tmp_path.glob("runs/model/synthetic/*/grasps.npz"))
    assert GraspGenerator.load(tmp_path / "runs/model", backend="torch").config.predicts_depth
    assert "synthesises 9 objects" in refusal(capsys, "train", "--resume", "--steps", 101)
    run("train", "--resume", "--steps", 2)


def test_placeholders_are_left_out_and_counted(dataset, tmp_path):
    def spoil(number, annotation):
        if number < 3:
            annotation["keypoints"] = [[0] * 63, [-1, -1, 2] * 21, [float("nan"), 1, 2] * 21][number]

    spoiled = Dataset(edited(dataset, tmp_path / "spoiled", spoil))
    assert (spoiled.skips.counts, len(spoiled.rows("all"))) == ({"placeholder pose": 3}, 37)


MANO_ORDER = np.argsort([0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20])


def test_undeclared_mano_order_or_millimetres_are_refused(dataset, grasps3d, tmp_path, capsys):
    def reorder(_, annotation):
        annotation["keypoints"] = np.reshape(annotation["keypoints"], (21, 3))[MANO_ORDER].ravel().tolist()

    def to_millimetres(_, annotation):
        annotation["joints_camera"] = (1000 * np.array(annotation["joints_camera"])).tolist()

    out = (*TINY, "--steps", 1, "--out", tmp_path / "model")
    assert "metres" in refusal(capsys, "train", "--data", edited(dataset, tmp_path / "mm", to_millimetres), *out)
    assert "order mano" in refusal(capsys, "train", "--data", edited(dataset, tmp_path / "mano", reorder), *TINY, *out)
    arrays = dict(np.load(grasps3d / "grasps.npz"))
    for joints, cause in (
        (arrays["joints"] * 1000, "must be metres"),
        (arrays["joints"][:, MANO_ORDER], "bone lengths"),
    ):
        np.savez(tmp_path / "grasps.npz", **arrays | {"joints": joints})
        assert cause in refusal(capsys, "train", "--data", tmp_path, *out)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stepz: 3", "stepz"),
        ("learning_rate: 0,001", "learning_rate"),
        ("- 1", "names and values"),
        ("a: [", "not valid YAML"),
        ("preset: posnet", "posenet"),
    ],
)
def test_a_bad_settings_file_names_the_cause(tmp_path, capsys, text, cause):
    (tmp_path / "run.yaml").write_text(text)
    assert cause in refusal(capsys, "train", "--config", tmp_path / "run.yaml", "--out", tmp_path / "model")


def test_the_encoder_takes_weights_under_timms_names(tmp_path, monkeypatch):
    source, target = (MobileNetEncoder(ModelConfig(sees_upright=sees)).eval() for sees in (False, True))
    renames = {"stem.conv": "conv_stem", "stem.bn": "bn1", ".0.bn": ".0.bn1", ".1.bn": ".1.bn1"}
    weights = source.state_dict()
    for ours, theirs in renames.items():
        weights = {name.replace(ours, theirs): tensor for name, tensor in weights.items()}
    save_file(weights, tmp_path / "timm.safetensors")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: tmp_path / "timm.safetensors")
    target.load_pretrained()
    pixels = torch.rand(1, 4, 64, 64)  # Until it is trained, the upright ramp changes nothing.
    torch.testing.assert_close(target.backbone(pixels), source.backbone(pixels), atol=0, rtol=0)


@pytest.mark.parametrize(("side", "mirror"), [("right", 1), ("left", -1)])
def test_the_layout_is_in_the_views_frame(side, mirror):
    """Seen from afar, with 10 cm to a radius and the arm pointing down: the image's y is the view's x."""
    view = View(ModelConfig(), Region(0, 0, 100, np.pi / 2), side, (640, 480))
    corners_m = np.array(list(product((-0.02, 0.02), (-0.05, 0.05), (-0.08, 0.08))))
    wrist_m, up = np.array([0, 0.1, 100]), np.array([0.6, 0, -0.8])
    layout = layout_of(view, np.diag([1e5, 1e5, 1]), wrist_m, corners_m + np.array([0.03, -0.07, 100]), up)
    expected = [0, -0.6 * mirror, -0.8, -0.7, -0.3 * mirror, 0.5, 0, 0, 0.2, 0, 0.8, np.log(0.1)]
    np.testing.assert_allclose(layout, expected, atol=2e-3)


def test_training_shows_level_cameras_and_rolled_ones():
    view, rng = View(ModelConfig(image_size_px=32), Region(0, 0, 9, 1), "left", (64, 64)), np.random.default_rng(0)
    rgb = rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
    level, seen = view.network_input(rgb), np.array([shown(view, rgb, rng) for _ in range(300)])
    agreements = np.corrcoef(level[..., 3].ravel(), seen[..., 3].reshape(300, -1))[0, 1:]
    assert (seen[..., :3] == rgb).all()
    assert 0.35 < (agreements > 0.999).mean() < 0.6
    assert 0.15 < (agreements < 0).mean() < 0.35


def test_muon_flattens_singular_values_and_the_energy_loss_is_least_at_the_true_spread():
    torch.manual_seed(0)
    matrix = torch.randn(96, 32)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(values, torch.eye(32), atol=0.35, rtol=0)
    samples, truth = torch.randn(20_000, 4, 3), torch.randn(20_000, 1, 3)
    losses = [energy_scores(samples * spread, truth).mean() for spread in (0.6, 1, 1.5)]
    assert np.argmin(losses) == 1


def test_true_shapes_shows_each_object_unstretched_and_is_only_for_3d_grasps(grasps3d, dataset, tmp_path, capsys):
    def size_spread(true_shapes):
        source = open_sources(TrainingSettings(data=grasps3d, true_shapes=true_shapes), tmp_path)[0]
        scenes = [source._set_up(0, np.random.default_rng(seed), may_miss=False)[0] for seed in range(8)]
        return np.ptp([np.linalg.det(scene.target[0].world_from_mesh) for scene in scenes])

    assert size_spread(True) < 1e-5 < 0.1 < size_spread(False)
    assert "true_shapes is for 3D" in refusal(capsys, "train", "--data", dataset, "--true-shapes", "--out", tmp_path)
