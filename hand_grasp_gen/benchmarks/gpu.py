"""Everything that runs on a GPU, checked and timed. On the CPU the same steps run at a small size."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from hand_grasp_gen.benchmarks.context import Context
from hand_grasp_gen.benchmarks.gpu_jobs import Jobs
from hand_grasp_gen.benchmarks.gpu_sampling import Finding, Sampling
from hand_grasp_gen.benchmarks.tables import FAILED, Row
from hand_grasp_gen.models.devices import resolve_device, usable_cores

_CORES_PER_JOB = 4


def _row(part: str, check: Callable[[], Finding]) -> Row:
    start_s = time.perf_counter()
    try:
        result, details = check()
    except Exception as error:  # Whatever one part does, the others are still reported.
        result, details = FAILED, f"{type(error).__name__}: {' '.join(str(error).split())}"
    return {"part": part, "result": result, "details": details, "s": round(time.perf_counter() - start_s, 1)}


def sampling_checks(context: Context) -> list[Row]:
    sampling = Sampling(context, resolve_device(context.device))
    parts = {
        "load": sampling.load,
        "16 grasps": sampling.delay,
        "throughput": sampling.throughput,
        "a point": sampling.point_delay,
        "against eager float32": sampling.against_eager,
        "changing counts and sizes": sampling.changing_shapes,
        "two threads": sampling.two_threads,
    }
    return [_row(*part) for part in parts.items()]


def job_checks(context: Context) -> list[Row]:
    jobs = Jobs(context, resolve_device(context.device))
    rows = [_row("a data set", jobs.make_data)]
    parts = {
        "training and a resume, float32": partial(jobs.training, "no"),
        "training and a resume, bf16": partial(jobs.training, "bf16"),
        "a model of the paper": jobs.paper_model,
        "bulk job and evaluate": jobs.bulk_and_evaluate,
    }
    with ThreadPoolExecutor(max(1, usable_cores() // _CORES_PER_JOB)) as pool:
        return [*rows, *pool.map(_row, parts, parts.values())]


def all_checks(context: Context) -> list[Row]:
    return [*sampling_checks(context), *job_checks(context)]
