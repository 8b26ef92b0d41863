"""The node, through topics and the service."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

from hand_grasp_gen.benchmarks.context import HD, REGION, UHD, VGA, Context, textured_image
from hand_grasp_gen.benchmarks.ros import measurements
from hand_grasp_gen.benchmarks.tables import Row
from hand_grasp_gen.benchmarks.timing import timed

_SOAK_S = 600


def _parameters(context: Context) -> dict[str, str]:
    return {"model": str(context.model), "device": context.device}


def delays(context: Context) -> list[Row]:
    images = {"VGA": textured_image(VGA), "720p": textured_image(HD), "4K": textured_image(UHD)}
    times_ms = measurements.delays_ms(images, vars(REGION), _parameters(context), 3 * context.seconds)
    generate_ms = 1000 * timed(partial(context.generator.generate, images["720p"], REGION), context.seconds)[1]
    rows: list[Row] = [
        {"case": case, "ms": time_ms} for case, time_ms in {"generate in Python": generate_ms, **times_ms}.items()
    ]
    for row, name in product(rows, images):
        if row["case"] == f"image to grasps, {name}":
            row["x (echo + generate)"] = row["ms"] / (times_ms[f"echo node, {name}"] + generate_ms)
    return rows


def transport(context: Context) -> list[Row]:
    rows: list[Row] = []
    for with_profile, reliable in product((False, True), repeat=2):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            measure = fresh.submit(
                measurements.delivered_share, textured_image(HD), reliable, with_profile, 3 * context.seconds
            )
            share, delay_ms = measure.result()
        labels = {
            "transport": "our profile" if with_profile else "defaults",
            "QoS": "reliable" if reliable else "best-effort",
        }
        rows.append(labels | {"720p frames that arrive (%)": 100 * share, "ms": delay_ms})
    return rows


def soak(context: Context) -> list[Row]:
    return measurements.soak(textured_image(HD), vars(REGION), _parameters(context), _SOAK_S * context.seconds)
