import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import REGION, ROOT, run, table_scene, write_seeded_model

from hand_grasp_gen import GraspGenerator, HandGraspError, Region, Request, Target
from hand_grasp_gen.benchmarks.plain_loop import plain_generator
from hand_grasp_gen.evaluation import sample_metrics
from hand_grasp_gen.models.config import ModelConfig
from hand_grasp_gen.models.decoder import read_at
from hand_grasp_gen.models.folder import load_model, save_model
from hand_grasp_gen.models.location import SHIPPED_MODEL
from hand_grasp_gen.models.network import GraspNetwork
from hand_grasp_gen.models.noise import draw_noise
from hand_grasp_gen.models.sampler import Sampler
from hand_grasp_gen.models.view import View


def farthest_match_px(some, others):
    """Near ties may swap places, so each hand is held against its nearest."""
    return abs(some.keypoints[:, None] - others.keypoints).max((2, 3)).min(1).max()


def test_grasps_are_ordered_seeded_and_in_their_region(generator, photo):
    grasps = generator.generate(photo, REGION, count=16, seed=3)
    assert grasps.keypoints.shape == (16, 21, 2)
    assert 1 >= grasps.scores[0] > grasps.scores[-1] >= 0
    assert (np.diff(grasps.scores) <= 0).all()
    assert (grasps.relative_depths[:, 0] == 0).all()
    np.testing.assert_array_equal(generator.generate(photo, REGION, seed=3).keypoints, grasps.keypoints)
    assert farthest_match_px(generator.generate(photo, REGION, seed=4), grasps) > 5
    errors = sample_metrics.region_errors(REGION.to_frame(grasps.keypoints))
    assert errors["centre_error"] < 0.25
    assert errors["angle_error_deg"] < 20


def test_a_grasp_does_not_depend_on_count_chunks_batch_or_thread(generator, photo):
    few = generator.generate(photo, REGION, count=5)
    assert farthest_match_px(few, generator.generate(photo, REGION, count=150)) < 0.01
    requests = [Request(photo, Target(300, 200), 7), Request(photo, REGION, 5), Request(photo[::-1], REGION, 5, seed=9)]
    batch = generator.generate_batch(requests)
    assert [len(grasps) for grasps in batch] == [7, 5, 5]
    assert farthest_match_px(few, batch[1]) < 0.01
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(lambda _: farthest_match_px(few, generator.generate(photo, REGION, 5)), range(8))) < 0.01


def test_mirroring_or_turning_the_image_moves_the_grasps_with_it(generator, photo):
    right, (height, width) = generator.generate(photo, REGION, 1).keypoints, photo.shape[:2]
    mirrored = Region(width - 1 - REGION.x, REGION.y, REGION.radius, np.pi - REGION.arm_angle)
    left = generator.generate(photo[:, ::-1], mirrored, 1, side="left").keypoints
    np.testing.assert_allclose(left * [-1, 1] + [width - 1, 0], right, atol=0.03 * REGION.radius)
    # The image's top is a hint, so a turn may move a grasp, though by far less than grasps differ anyway.
    turned = Region(width - 1 - REGION.x, height - 1 - REGION.y, REGION.radius, REGION.arm_angle + np.pi)
    upside_down = turned.to_frame(generator.generate(photo[::-1, ::-1], turned, 64).keypoints)
    level = REGION.to_frame(generator.generate(photo, REGION, 64).keypoints)
    assert 0 < np.linalg.norm(upside_down.mean(0) - level.mean(0), axis=1).mean() < sample_metrics.variety(level) / 3


def test_without_the_ramp_a_turn_moves_the_grasps_exactly_with_it(photo, tmp_path):
    model = write_seeded_model(ROOT / "test/data/v3/model_without_ramp", tmp_path)
    generator = GraspGenerator.load(model, backend="torch")
    level, (height, width) = generator.generate(photo, REGION, 1).keypoints, photo.shape[:2]
    turned = Region(width - 1 - REGION.x, height - 1 - REGION.y, REGION.radius, REGION.arm_angle + np.pi)
    upside_down = generator.generate(photo[::-1, ::-1], turned, 1).keypoints
    np.testing.assert_allclose([width - 1, height - 1] - upside_down, level, atol=0.03 * REGION.radius)


@given(st.floats(-7, 7), st.sampled_from(["left", "right"]))
def test_the_upright_ramp_is_the_crop_of_an_image_that_brightens_toward_its_top(arm_angle, side):
    view = View(ModelConfig(lead_radii=0), Region(128, 128, 128 / 3.6, arm_angle), side, (256, 256))
    image = np.broadcast_to((256 - np.arange(256)).clip(0, 255).astype(np.uint8)[:, None, None], (256, 256, 3)).copy()
    pixels = view.network_input(view.crop(image, 0)).astype(int)
    assert abs(pixels[..., 3] - pixels[..., 0]).max() <= 2


@pytest.mark.parametrize("side", [-1, 1])
def test_the_shipped_model_reaches_for_the_object_and_knows_when_there_is_none(generator, side):
    rgb, region = np.full((300, 300, 3), 200, np.uint8), Region(150, 150, 60, 0)
    bare = generator.generate(rgb, region, 32)
    cv2.circle(rgb, (115, 150 + 22 * side), 20, (200, 40, 40), -1, cv2.LINE_AA)
    grasps = generator.generate(rgb, region, 32)
    assert np.linalg.norm(grasps.keypoints[:, [4, 8, 12]].mean((0, 1)) - (115, 150 + 22 * side)) < 14
    assert bare.scores[0] < 0.1 < grasps.scores[0]


def test_the_score_picks_directions_whose_fingers_reach_the_object(generator):
    rgb = table_scene()[0]
    grasps = generator.generate(rgb, Target(160 + 32, 120, radius=36), count=8)
    assert np.cos([region.arm_angle for region in grasps.regions[:3]]).min() > -0.1  # No arm reaches over the block.
    assert abs(grasps.keypoints[:3, [4, 8, 12]] - (160, 120)).max() < 23  # The block ends at 20.


@pytest.mark.parametrize("backend", ["torch", "cuda-graph"])
def test_back_ends_agree(generator, photo, backend):
    if backend == "cuda-graph" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    other = GraspGenerator.load(device="cpu" if backend == "torch" else "gpu", backend=backend)
    tolerance_px = REGION.radius * (1e-4 if backend == "torch" else 0.01)
    for count in (1, 16, 70):
        assert (
            farthest_match_px(other.generate(photo, REGION, count), generator.generate(photo, REGION, count))
            < tolerance_px
        )


def test_half_precision_and_the_exported_file_agree_with_float32(photo, tmp_path):
    network = load_model(SHIPPED_MODEL)
    view = View(network.config, REGION, "right", (600, 400))
    pixels, noise = view.network_input(view.crop(photo, 128))[None], draw_noise(16, 0)[None]
    inputs, steps = (torch.from_numpy(pixels), torch.from_numpy(noise)), network.config.sampling_steps
    with torch.no_grad():
        exact = Sampler(network, steps)(*inputs)[0].numpy()
        half = Sampler(network.with_half_precision(), steps)(*inputs)[0].numpy()
    assert 0 < abs(half - exact)[..., :2].max() < 0.01
    run("export", "onnx", "--out", tmp_path)
    exported = onnxruntime.InferenceSession(tmp_path / "sampler.onnx").run(
        ["poses"], {"pixels": pixels, "noise": noise}
    )
    np.testing.assert_allclose(exported[0], exact, atol=1e-4)
    nodes = onnx.load(tmp_path / "sampler.onnx").graph.node
    assert [node.op_type for node in nodes if "pixels" in node.input] == ["Cast"]  # As TensorRT demands.


@pytest.mark.parametrize("prediction_type", ["epsilon", "v_prediction"])
def test_without_a_prior_the_sampler_is_diffusers_ddim(tmp_path, photo, prediction_type):
    torch.manual_seed(0)
    plain = {"gaussian_prior": False, "few_step": False, "learned_score": False, "beta_schedule": "linear"}
    config = ModelConfig(width=16, layers=1, image_size_px=32, prediction_type=prediction_type, **plain)
    network = GraspNetwork.untrained(config, torch.randn(100, 21, 3), pretrained_encoder=False)
    torch.nn.init.normal_(network.decoder.out.weight, std=0.05)
    save_model(network, tmp_path)
    ours = GraspGenerator.load(tmp_path, "cpu", backend="torch", steps=10).generate(photo, REGION)
    assert farthest_match_px(ours, plain_generator(tmp_path, "cpu", 10).generate(photo, REGION)) < 0.1
    assert (ours.scores == 1).all()
    assert np.argmin(np.square(ours.keypoints - ours.keypoints.mean(0)).sum((1, 2))) == 0


def test_two_steps_keep_the_variety_of_fifty(generator, photo):
    fast, slow = (
        REGION.to_frame(each.generate(photo, REGION, 64).keypoints)
        for each in (generator, plain_generator(SHIPPED_MODEL, "cpu", 50))
    )
    assert sample_metrics.variety(fast) == pytest.approx(sample_metrics.variety(slow), rel=0.2)
    assert sample_metrics.crooked(fast) < 0.12


def test_the_network_reads_the_view_where_a_joint_is():
    network, pose = load_model(SHIPPED_MODEL), np.array([-0.9, 0.4])
    rgb = cv2.circle(np.zeros((400, 600, 3), np.uint8), REGION.to_pixels(pose, "left").astype(int), 12, (255,) * 3, -1)
    crop = torch.from_numpy(View(network.config, REGION, "left", (600, 400)).crop(rgb, 0)).permute(2, 0, 1)
    positions = network.view_positions(torch.tensor(np.array([[[pose, pose + 0.1]]])))
    assert read_at(crop[None].float(), positions)[..., 0].tolist() == [[[pytest.approx(255), 0]]]


def test_the_prior_is_the_gaussian_posterior_mean():
    prior = load_model(SHIPPED_MODEL).prior.double()
    covariance, noisy = (prior.axes * prior.variances) @ prior.axes.T, torch.randn(63, dtype=torch.float64)
    expected = 0.6 * covariance @ torch.linalg.solve(0.36 * covariance + 0.64 * torch.eye(63), noisy)
    weights, hand = torch.tensor([[0.6], [0.8]], dtype=torch.float64), noisy.view(21, 3)
    torch.testing.assert_close(prior.linear_estimate(hand, *weights).flatten(), expected, atol=1e-5, rtol=0)
    torch.testing.assert_close(
        (0.6 * hand - 0.8 * prior.velocity(hand, 0 * hand, *weights)).flatten(), expected, atol=1e-5, rtol=0
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rgb": np.zeros((9, 9, 3))}, "uint8"),
        ({"rgb": np.zeros((3, 400, 600), np.uint8)}, "height, width, 3"),
        ({"rgb": np.zeros((0, 0, 3), np.uint8)}, "limits"),
        ({"count": 0}, "count"),
        ({"count": 10**9}, "100000"),
        ({"seed": -1}, "seed"),
        ({"side": "rihgt"}, "did you mean 'right'"),
        ({"region": (1, 2, 3, 4)}, "Region"),
        ({"depth": np.ones((400, 600))}, "intrinsics"),
    ],
)
def test_bad_arguments_name_their_cause(generator, photo, change, cause):
    with pytest.raises(HandGraspError, match=cause):
        generator.generate(**{"rgb": photo, "region": REGION} | change)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "two", 10**6])
def test_a_bad_thread_count_is_refused(threads):
    with pytest.raises(HandGraspError, match="threads"):
        GraspGenerator.load(threads=threads)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.safetensors").unlink(), "is not a model"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"\x10" * 100), "damaged"),
        (lambda folder: (folder / "config.json").write_text("{"), "not valid JSON"),
        (lambda folder: edit_config(folder, width=64), "do not fit"),
        (lambda folder: edit_config(folder, width=1024, layers=24), "too few"),
        (lambda folder: edit_config(folder, layers=10**9), "layers"),
        (lambda folder: edit_config(folder, format_version=99), "format_version 99"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage, cause):
    shutil.copytree(SHIPPED_MODEL, tmp_path, dirs_exist_ok=True)
    damage(tmp_path)
    with pytest.raises(HandGraspError, match=cause):
        GraspGenerator.load(tmp_path)


def test_a_damaged_or_unwritable_cache_costs_only_time(tiny_model, photo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    expected = GraspGenerator.load(tiny_model, "cpu").generate(photo, REGION)
    (graph,) = tmp_path.rglob("*.graph")
    graph.write_bytes(graph.read_bytes()[:-9] + b"\0\1\2\3\4\5\6\7\7")
    assert farthest_match_px(GraspGenerator.load(tiny_model, "cpu").generate(photo, REGION), expected) == 0
    monkeypatch.setenv("XDG_CACHE_HOME", str(graph))
    assert farthest_match_px(GraspGenerator.load(tiny_model, "cpu").generate(photo, REGION), expected) == 0
