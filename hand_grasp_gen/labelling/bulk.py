"""Grasps for many pictures, in batches, into a data set."""

import hashlib
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hand_grasp_gen.datasets.cluster import Cluster
from hand_grasp_gen.datasets.jobs import Threads, in_parallel, run_stages
from hand_grasp_gen.datasets.pick_records import Question
from hand_grasp_gen.datasets.records import Hand, Picture, hands_of, observation_fields
from hand_grasp_gen.datasets.writer import DatasetWriter, Outcome, store_exact_depth, store_images
from hand_grasp_gen.errors import InputError
from hand_grasp_gen.geometry.skeleton import ADULT_LENGTH_M, Side
from hand_grasp_gen.geometry.targets import Target
from hand_grasp_gen.grasping.generator import GraspGenerator
from hand_grasp_gen.grasping.request import Request
from hand_grasp_gen.grasping.targeting import targets_in
from hand_grasp_gen.labelling.captures import UNUSABLE_IMAGE, UNUSABLE_TARGET, Capture, SkippedError
from hand_grasp_gen.labelling.region_table import NamedTarget
from hand_grasp_gen.models.devices import usable_cores
from hand_grasp_gen.robot.reach import Reach
from hand_grasp_gen.scene.observation import Observation

if TYPE_CHECKING:
    from hand_grasp_gen.robot.hand import RobotHand

_MAX_BATCH_REQUESTS, _MAX_BATCH_HANDS, _MAX_BATCH_BYTES = 32, 4096, 2**25
_MAX_SAMPLING_THREADS = 8

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BulkSettings:
    count: int = 16
    seed: int = 0
    side: Side = "right"
    """For targets that name none."""
    min_score: float = 0.0
    fit: bool = True
    hand_length_m: float = ADULT_LENGTH_M
    robot: "RobotHand | None" = None
    reach: Reach | None = None

    def request(self, seen: Observation, target: Target, seed: int, side: Side | None = None) -> Request:
        return Request(
            seen,
            target,
            self.count,
            seed,
            side or self.side,
            min_score=self.min_score,
            fit=self.fit,
            hand_length_m=self.hand_length_m,
            robot=self.robot,
            reach=self.reach,
        )

    @property
    def requests_per_batch(self) -> int:
        return min(_MAX_BATCH_REQUESTS, -(-_MAX_BATCH_HANDS // self.count))


def sample_seed(job_seed: int, name: str, target: NamedTarget) -> int:
    """It depends on nothing but the sample, and is small enough for JavaScript's and spreadsheets' numbers."""
    identity = f"{job_seed} {name} {target.target}".encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2s(identity, digest_size=6).digest())


@dataclass
class _Pending:
    capture: Capture
    observation: Observation | None = None
    requests: list[tuple[NamedTarget, Request]] = field(default_factory=list)
    outcome: Outcome = field(default_factory=Outcome)


_Answer = tuple[list[Hand], tuple[str, ...]]
"""A request's hands, and its notes."""


@dataclass
class _Answerer:
    """The part of the job that runs on threads, or on a cluster. There it loads the model anew."""

    generator: GraspGenerator | None
    load_generator: Callable[[], GraspGenerator]
    model_id: str

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"generator": None}

    def __call__(self, part: list[tuple[NamedTarget, Request]]) -> list[_Answer]:
        self.generator = self.generator or self.load_generator()
        if self.generator.model_id != self.model_id:
            raise InputError("a machine of the cluster has another --model at that path; copy the same to each")
        results = self.generator.generate_batch([request for _, request in part]) if part else []
        return [
            (
                hands_of(grasps, seed=asked.seed, model=self.model_id, target=target.id, question=Question.of(asked)),
                grasps.notes,
            )
            for (target, asked), grasps in zip(part, results, strict=True)
        ]


class _NoteLog:
    """Logs a note when it first comes, and its count at the end. Notes that differ only in numbers are one."""

    def __init__(self) -> None:
        self._counts, self._firsts = Counter[str](), dict[str, str]()

    def add(self, name: str, notes: Iterable[str]) -> None:
        for note in notes:
            self._counts[kind := re.sub(r"\d[\d.e+-]*", "", note)] += 1
            if kind not in self._firsts:
                self._firsts[kind] = note
                _log.warning("note on image %s: %s", name, note)

    def summarise(self) -> None:
        for kind, count in self._counts.items():
            if count > 1:
                _log.warning("noted %d times: %s", count, self._firsts[kind])


def _pending(capture: Capture, settings: BulkSettings) -> _Pending:
    pending = _Pending(capture)
    try:
        pending.observation = seen = capture.read()
    except InputError as error:
        reason, count = (error.reason, error.count) if isinstance(error, SkippedError) else (UNUSABLE_IMAGE, 1)
        is_named = capture.original is not None or not capture.name
        pending.outcome.skips.add(reason, error if is_named else f"frame {capture.name}: {error}", count)
        return pending
    targets = capture.targets
    if not targets and seen.depth_m is not None:
        targets = [NamedTarget("", found, None, number) for number, found in enumerate(targets_in(seen))]
    if not targets:
        reason = "no target given, and no depth to find one" if seen.depth_m is None else "no object found"
        pending.outcome.skips.add(reason, capture.name)
    for target in targets:
        seed = sample_seed(settings.seed, capture.name, target)
        try:
            target.check_image_size(seen.size_px)
            pending.requests.append((target, settings.request(seen, target.target, seed, target.side)))
        except InputError as error:
            pending.outcome.skips.add(UNUSABLE_TARGET, f"{capture.name}: {error}")
    return pending


def _finished(pending: _Pending, answers: Iterator[_Answer], folder: Path, number: int, note_log: _NoteLog) -> Outcome:
    """Takes the capture's own `answers`, which come next."""
    hands, notes, outcome, capture = [], dict[str, None](), pending.outcome, pending.capture
    for (_, request), (own_hands, own_notes) in zip(pending.requests, answers, strict=False):
        hands += own_hands
        notes |= dict.fromkeys(own_notes)
        if len(own_hands) < request.count:
            outcome.skips.add("grasp below --min-score", capture.name, request.count - len(own_hands))
    note_log.add(capture.name, notes)
    if hands and (seen := pending.observation):
        name = f"{number // 1000:04d}/{number:07d}"
        files = store_images(folder, name, seen.rgb, pending.requests[0][1].fitted_mask, original=capture.original)
        if seen.depth_m is not None:
            files["depth"] = store_exact_depth(folder, f"depth/{name}", seen.depth_m)
        outcome.pictures.append(Picture(**files | observation_fields(seen, notes), source=capture.name, hands=hands))
    return outcome


def _batches(captures: Iterable[Capture], settings: BulkSettings) -> Iterator[list[_Pending]]:
    batch: list[_Pending] = []
    for capture in captures:
        batch.append(_pending(capture, settings))
        request_count = sum(len(pending.requests) for pending in batch)
        held_bytes = sum(pending.observation.rgb.nbytes for pending in batch if pending.observation)
        if max(request_count, len(batch)) >= settings.requests_per_batch or held_bytes >= _MAX_BATCH_BYTES:
            yield batch
            batch = []
    yield batch


def generate_in_bulk(
    generator: GraspGenerator,
    captures: Iterable[Capture],
    settings: BulkSettings,
    writer: DatasetWriter,
    load_generator: Callable[[], GraspGenerator],
    cluster: Cluster | None = None,
) -> None:
    """Batches are answered on other threads, or on the cluster, while this thread reads the next and writes the last.

    On a CPU, it is fastest with a generator that was loaded with `threads=1`.
    """
    threads = Threads(min(usable_cores(), _MAX_SAMPLING_THREADS) if generator.backend_name == "onnx" else 1)
    answerer, note_log = _Answerer(generator, load_generator, generator.model_id), _NoteLog()
    waiting = deque[tuple[list[_Pending], int]]()

    def parts(remaining: Iterable[Capture]) -> Iterator[list[tuple[NamedTarget, Request]]]:
        for batch in _batches(remaining, settings):
            requests = [request for pending in batch for request in pending.requests]
            # One image may have thousands of targets, and the crops of a call are all in memory at once.
            count = max(1, -(-len(requests) // settings.requests_per_batch))
            waiting.append((batch, count))
            for part in range(count):
                yield requests[part * len(requests) // count : (part + 1) * len(requests) // count]

    def outcomes(remaining: Iterable[Capture]) -> Generator[Outcome, None, None]:
        with closing(in_parallel(answerer, parts(remaining), cluster or threads)) as answered:
            for first in answered:
                batch, count = waiting.popleft()
                answers = chain(first, chain.from_iterable(islice(answered, count - 1)))
                while batch:  # Emptied, so that its images are gone before the next are read.
                    yield _finished(batch.pop(0), answers, writer.folder, writer.progress.units, note_log)

    run_stages(writer, outcomes, captures)
    note_log.summarise()
