"""Grasps for many pictures, in batches, into a data set."""

import hashlib
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from tqdm import tqdm

from hand_grasp_gen.datasets.jobs import write_contact_sheet
from hand_grasp_gen.datasets.records import Picture, camera_fields, hands_of
from hand_grasp_gen.datasets.writer import DatasetWriter, Outcome, store_images
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import Side
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.grasps import Grasps
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.labelling.captures import Capture, Exposure
from hand_grasp_gen.labelling.region_table import NamedTarget
from hand_grasp_gen.models.devices import usable_cores

_MAX_BATCH_REQUESTS, _MAX_BATCH_HANDS, _MAX_BATCH_BYTES = 32, 4096, 2**25
_MAX_SAMPLING_THREADS = 8


@dataclass(frozen=True)
class BulkSettings:
    count: int = 16
    seed: int = 0
    side: Side = "right"
    """For targets that name none."""
    min_score: float = 0.0


def sample_seed(job_seed: int, name: str, target: NamedTarget) -> int:
    """It depends on nothing but the sample, and is small enough for JavaScript's and spreadsheets' numbers."""
    identity = f"{job_seed} {name} {target.target}".encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2s(identity, digest_size=6).digest())


@dataclass
class _Pending:
    capture: Capture
    exposure: Exposure | None = None
    requests: list[tuple[NamedTarget, Request]] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)


def _pending(capture: Capture, settings: BulkSettings) -> _Pending:
    try:
        pending = _Pending(capture, shot := capture.read())
    except InputError as error:
        return _Pending(capture, outcome=Outcome.skipped("unusable image", error))
    for target in capture.targets:
        seed, side = sample_seed(settings.seed, capture.name, target), target.side or settings.side
        try:
            request = Request(shot.rgb, target.target, settings.count, seed, side, shot.camera, shot.depth_m)
            pending.requests.append((target, request))
        except InputError as error:
            pending.outcome.skips.add("unusable target", f"{capture.name}: {error}")
    return pending


def _finished(
    pending: _Pending, results: list[Grasps], model_id: str, min_score: float, writer: DatasetWriter
) -> Outcome:
    hands, outcome, name = [], pending.outcome, pending.capture.name
    for (target, request), grasps in zip(pending.requests, results, strict=True):
        kept = grasps[grasps.scores >= min_score] if min_score else grasps
        hands += hands_of(kept, seed=request.seed, model=model_id, target=target.id)
        if len(kept) < len(grasps):
            outcome.skips.add("grasp below --min-score", name, len(grasps) - len(kept))
    if hands and (shot := pending.exposure):
        number = writer.progress.units
        files = store_images(writer.folder, f"{number // 1000:04d}/{number:07d}", shot.rgb, original=shot.original)
        fields: dict[str, Any] = files | camera_fields(shot.camera) | pending.capture.fields
        outcome.pictures.append(Picture(**fields, source=name, hands=hands))
    return outcome


def _batches(captures: Iterable[Capture], settings: BulkSettings) -> Iterator[list[_Pending]]:
    batch: list[_Pending] = []
    for capture in captures:
        batch.append(_pending(capture, settings))
        request_count = sum(len(pending.requests) for pending in batch)
        held_bytes = sum(pending.exposure.rgb.nbytes for pending in batch if pending.exposure)
        is_full = max(request_count, len(batch)) >= _MAX_BATCH_REQUESTS or held_bytes >= _MAX_BATCH_BYTES
        if is_full or request_count * settings.count >= _MAX_BATCH_HANDS:
            yield batch
            batch = []
    yield batch


def generate_in_bulk(
    generator: GraspGenerator, captures: Iterable[Capture], settings: BulkSettings, writer: DatasetWriter
) -> None:
    """Batches are sampled on other threads while this one reads the next and writes the last.

    On a CPU, it is fastest with a generator that was loaded with `threads=1`.
    """
    thread_count = min(usable_cores(), _MAX_SAMPLING_THREADS) if generator.backend_name == "onnx" else 1
    running: deque[tuple[list[_Pending], Future[list[Grasps]]]] = deque()

    def write_oldest() -> None:
        batch, sampled = running.popleft()
        results = iter(sampled.result())
        for pending in batch:
            own = list(islice(results, len(pending.requests)))
            writer.add(_finished(pending, own, generator.model_id, settings.min_score, writer))

    done, total = writer.progress.units, len(captures) if isinstance(captures, Sized) else None
    remaining = tqdm(islice(captures, done, None), total=total, initial=done, unit="image", disable=None)
    with writer, ThreadPoolExecutor(thread_count) as pool:
        for batch in _batches(remaining, settings):
            requests = [request for pending in batch for _, request in pending.requests]
            running.append((batch, pool.submit(generator.generate_batch, requests)))
            if len(running) > thread_count:
                write_oldest()
        while running:
            write_oldest()
    write_contact_sheet(writer)
