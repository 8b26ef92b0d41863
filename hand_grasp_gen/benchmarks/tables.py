"""Results as rows: printed as Markdown, and stored as that and as JSON."""

from pathlib import Path
from typing import Any

from tabulate import tabulate

from hand_grasp_gen.files import atomic_path, write_bytes, write_json

Row = dict[str, Any]
FAILED = "FAILED"
"""As a row's `result`, it makes the command fail."""


def markdown(rows: list[Row]) -> str:
    return tabulate(rows, "keys", "github", floatfmt=".4g", missingval="-")


def result_files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.json", folder / f"{name}.md"


def publish(folder: Path, name: str, rows: list[Row], notes: list[str]) -> str:
    json_path, text_path = result_files(folder, name)
    text = "\n\n".join([markdown(rows), *notes])
    with atomic_path(text_path) as partial:  # A full disk leaves neither file: one would block the next attempt.
        write_bytes(partial, f"{text}\n".encode())
        write_json(json_path, {"format_version": 1, "notes": notes, "rows": rows}, indent=2)
    return text


def vanilla_notes(network: str | None) -> list[str]:
    return [f"Vanilla-B and Vanilla-C are on {network} features." if network else "Vanilla-B and -C need --vanilla."]
