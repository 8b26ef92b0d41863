"""The runner of resumable jobs: units of work, in parallel and with a progress bar."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence, Sized
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import cv2
import threadpoolctl
from tqdm import tqdm

from hand_grasp_gen.datasets.cluster import Cluster, Inputs, on_cluster
from hand_grasp_gen.datasets.resumable import ResumableWriter, UnitOutcome
from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.datasets.writer import DatasetWriter
from hand_grasp_gen.errors import HandGraspError
from hand_grasp_gen.images.drawing import contact_sheet, grasp_tile
from hand_grasp_gen.images.photos import write_image

CONTACT_SHEET_FILE = "contact_sheet.jpg"
_UNITS_AHEAD_PER_WORKER = 32

Unit = TypeVar("Unit")
Result = TypeVar("Result")
_worker_function: list[Callable[[Any], Any]] = []


@dataclass(frozen=True)
class Threads:
    """For a function that spends its time outside Python. They work while the caller reads and writes."""

    count: int


Workers = int | Threads | Cluster
"""A number stands for so many processes."""


def use_one_thread() -> None:
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1)


def _end_with_parent() -> None:
    """A killed job's lock is free at once, so its workers must not write on."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(function: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent saves, and then ends its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    use_one_thread()
    _worker_function.append(function)


def _run_in_worker(unit: object) -> Any:
    return _worker_function[0](unit)


def _in_order(
    pool: Executor, function: Callable[[Unit], Result], units: Iterable[Unit], ahead: int
) -> Generator[Result, None, None]:
    running = deque[Future[Result]]()
    try:
        for unit in units:
            running.append(pool.submit(function, unit))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenExecutor as cause:
        raise HandGraspError("a worker process was killed, perhaps for lack of memory; try fewer --workers") from cause
    finally:
        pool.shutdown(cancel_futures=True)


def in_parallel(
    function: Callable[[Unit], Result], units: Iterable[Unit], workers: Workers, inputs: Inputs | None = None
) -> Generator[Result, None, None]:
    """`map`, in order, and only a few units ahead. The function, with whatever it holds, goes to each process once."""
    if isinstance(workers, Cluster):
        yield from on_cluster(function, units, workers, inputs or Inputs())
    elif isinstance(workers, Threads):
        yield from _in_order(ThreadPoolExecutor(workers.count), function, units, workers.count)
    elif workers <= 1 or (isinstance(units, Sized) and len(units) <= 1):
        yield from map(function, units)
    else:
        # A fork would inherit the locks of OpenCV's and torch's threads.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (function,))
        yield from _in_order(pool, _run_in_worker, units, workers * _UNITS_AHEAD_PER_WORKER)


def run_job(
    writer: ResumableWriter[UnitOutcome],
    function: Callable[[Unit], UnitOutcome],
    units: Iterable[Unit],
    workers: Workers,
    listing_skips: Skips | None = None,
) -> None:
    """`listing_skips` are those that were found while the units were listed."""
    if listing_skips is not None and not writer.progress.units:
        writer.skips.merge(listing_skips)
    inputs = Inputs(writer.inputs, writer.folder.resolve())
    run_stages(writer, lambda remaining: in_parallel(function, remaining, workers, inputs), units)


def run_stages(
    writer: ResumableWriter[UnitOutcome],
    outcomes_of: Callable[[Iterable[Unit]], Generator[UnitOutcome, None, None]],
    units: Iterable[Unit],
) -> None:
    """For a job that also works before and after its `in_parallel`. It gives one outcome for each unit, in order."""
    done, total = writer.progress.units, len(units) if isinstance(units, Sized) else None
    remaining = units[done:] if isinstance(units, Sequence) else islice(units, done, None)
    with writer, closing(outcomes_of(remaining)) as outcomes:
        for outcome in tqdm(outcomes, total=total, initial=done, disable=None):
            writer.add(outcome)
    if isinstance(writer, DatasetWriter):
        write_contact_sheet(writer)


def write_contact_sheet(writer: DatasetWriter) -> None:
    """The first hand of pictures from all over a data set, to check the labels by eye."""
    tiles = []
    for picture in writer.examples:
        hand = picture.hands[0]
        label = hand.side if hand.score is None else f"{hand.side} {hand.score:.2f}"
        tiles.append(grasp_tile(picture.read_rgb(), hand.as_region(), hand.filled_keypoints_px[None], label))
    if tiles:
        write_image(writer.folder / CONTACT_SHEET_FILE, contact_sheet(tiles))
