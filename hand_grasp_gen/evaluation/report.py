"""A report: a table for the terminal, `report.json`, and one HTML page that needs no other file."""

import base64
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from tabulate import tabulate

from hand_grasp_gen.datasets.skips import Skips
from hand_grasp_gen.evaluation.distribution import Reference
from hand_grasp_gen.evaluation.scores import Score
from hand_grasp_gen.files import write_bytes, write_json
from hand_grasp_gen.images.photos import encode_image

REPORT_FORMAT_VERSION = 1
REPORT_FILE, PAGE_FILE, STATISTICS_FOLDER = "report.json", "report.html", "statistics"


@dataclass
class Report:
    about: dict[str, Any]
    """What was scored, on what, and with which counts."""
    scores: dict[str, dict[str, Score]]
    """Column (`method`, `blind`, `swapped`, `real`) to metric to score."""
    reference: Reference | None
    skips: Skips
    picture_rows: list[tuple[str, np.ndarray]] = field(default_factory=list)

    def _rows(self) -> list[list[str]]:
        return [
            [name, *(str(column.get(name, "")) for column in self.scores.values())] for name in self.scores["method"]
        ]

    def _notes(self) -> list[str]:
        scores = self.scores["method"].items()
        notes = [f"{name}: {score.note}" for name, score in scores if score.note and score.value is not None]
        return [*notes, *self.skips.lines()]

    def text(self) -> str:
        table = tabulate(self._rows(), ["metric [95 % interval]", *self.scores], disable_numparse=True)
        return "\n".join([*(f"{name}: {value}" for name, value in self.about.items()), "", table, "", *self._notes()])

    def write(self, folder: Path) -> None:
        """`report.json` comes last, so that it marks a whole report."""
        if self.reference is not None:
            self.reference.save(folder / STATISTICS_FOLDER)
        template = jinja2.Template(Path(__file__).with_name("report.html.jinja").read_text("utf-8"), autoescape=True)
        pictures = [(name, base64.b64encode(encode_image(row, ".jpg")).decode()) for name, row in self.picture_rows]
        page = template.render(
            about=self.about, columns=self.scores, rows=self._rows(), notes=self._notes(), pictures=pictures
        )
        write_bytes(folder / PAGE_FILE, page.encode(errors="replace"))
        self.skips.write(folder)
        document = {
            "format_version": REPORT_FORMAT_VERSION,
            **self.about,
            "descriptor_versions": self.reference.descriptor_versions() if self.reference else {},
            "scores": {
                column: {name: asdict(s) for name, s in scores.items()} for column, scores in self.scores.items()
            },
            "skipped": asdict(self.skips),
        }
        write_json(folder / REPORT_FILE, document, indent=2)
