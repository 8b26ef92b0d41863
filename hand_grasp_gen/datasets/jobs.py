"""The runner of resumable jobs: units of work, in parallel and with a progress bar."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any, TypeVar

import cv2
import threadpoolctl
from tqdm import tqdm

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


def _end_with_parent() -> None:
    """A killed job's lock is free at once, so its workers must not write on."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker(function: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent saves, and then ends its workers.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1)
    _worker_function.append(function)


def _run_in_worker(unit: object) -> Any:
    return _worker_function[0](unit)


def in_parallel(function: Callable[[Unit], Result], units: Sequence[Unit], workers: int) -> Iterator[Result]:
    """`map`, in order. The function, with whatever it holds, is sent to each process once."""
    if min(workers, len(units)) <= 1:
        yield from map(function, units)
        return
    # A fork would inherit the locks of OpenCV's and torch's threads.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (function,))
    try:
        ahead = workers * _UNITS_AHEAD_PER_WORKER
        for start in range(0, len(units), ahead):
            yield from pool.map(_run_in_worker, units[start : start + ahead])
    except BrokenExecutor as cause:
        raise HandGraspError("a worker process was killed, perhaps for lack of memory; try fewer --workers") from cause
    finally:
        pool.shutdown(cancel_futures=True)


def run_job(
    writer: ResumableWriter[UnitOutcome],
    function: Callable[[Unit], UnitOutcome],
    units: Sequence[Unit],
    workers: int,
    listing_skips: Skips | None = None,
) -> None:
    """`listing_skips` are those that were found while the units were listed."""
    done = writer.progress.units
    if listing_skips is not None and not done:
        writer.skips.merge(listing_skips)
    with writer:
        for outcome in tqdm(in_parallel(function, units[done:], workers), total=len(units), initial=done, disable=None):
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
