"""Targets from a CSV file, as people and spreadsheets save it."""

import csv
import io
import math
import re
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_text
from hand_grasp_gen.geometry.skeleton import Side, checked_side
from hand_grasp_gen.geometry.targets import Target

_DELIMITERS = ",;\t|"
_MAX_TITLE_ROWS = 50
_BOX = ("left", "top", "right", "bottom")
_SIZED_BOX = {"left", "top", "width", "height"}
_SPELLINGS = {
    "image": "image file filename imagename imagefile imagepath path frame",
    "x": "x xpx cx xc centrex centerx xcentre xcenter",
    "y": "y ypx cy yc centrey centery ycentre ycenter",
    "radius": "radius radiuspx r",
    "degrees": "degrees armdegrees armangledeg armangledegrees angledeg angledegrees",
    "radians": "radians armanglerad armangleradians anglerad angleradians",
    "angle": "angle armangle",
    "side": "side hand",
    "left": "left x1 xmin bboxx bboxleft",
    "top": "top y1 ymin bboxy bboxtop",
    "right": "right x2 xmax",
    "bottom": "bottom y2 ymax",
    "width": "width w widthpx boxwidth bboxwidth bboxw",
    "height": "height h heightpx boxheight bboxheight bboxh",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
}
_COLUMN_OF = {spelling: column for column, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_EMPTY = ("", "-", "na", "n/a", "nan", "#n/a", "null", "none", "auto")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
# Numbers that would also be pixels of an image if their mark grouped thousands.
_GROUPED = re.compile(r"[+-]?([1-9]|[12]\d|3[01])[.,]\d{3}")
_SURELY_GROUPED = re.compile(r"\d{1,3}((?P<spaces>[\s'])\d{3}([.,]\d+)?|(?P<mark>[.,])\d{3}(?!(?P=mark))[.,]\d+)")


@dataclass(frozen=True, slots=True)
class NamedTarget:
    image: str
    target: Target
    side: Side | None
    id: int | str
    """The table's line, or the annotation's id."""
    image_size_px: tuple[int, int] | None = field(default=None, repr=False)
    """The width and height that its file states. It is no part of the checksum with which a job resumes."""

    def check_image_size(self, size_px: tuple[int, int]) -> None:
        if self.image_size_px not in (None, size_px):
            stated = " x ".join(map(str, self.image_size_px or ()))
            raise InputError(f"the target is for an image of {stated}, but this one is {size_px[0]} x {size_px[1]}")


def _columns(cells: list[str]) -> list[str | None]:
    return [_COLUMN_OF.get(re.sub(r"[^a-z0-9]", "", cell.lower())) for cell in cells]


def _is_header(cells: list[str]) -> bool:
    columns = set(_columns(cells))
    return "image" in columns and ({"x", "y"} <= columns or set(_BOX) <= columns or columns >= _SIZED_BOX)


def _rows(path: Path) -> tuple[str, list[tuple[int, list[str]]]]:
    """The delimiter that gives a header; and that header and the rows below it, with their line numbers."""
    text = read_text(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        try:
            header = next(
                (cells for _, cells in zip(range(_MAX_TITLE_ROWS), reader, strict=False) if _is_header(cells)), None
            )
            if header is not None:
                return delimiter, [(reader.line_num, list(map(str.strip, cells))) for cells in chain([header], reader)]
        except csv.Error as cause:
            raise InputError(f"{path}, line {reader.line_num}: {cause}") from cause
    raise InputError(f"{path} needs a header with image, and with x and y or with left, top, right and bottom")


def _number(text: str, column: str, decimal_marks: set[str]) -> float | None:
    """`decimal_marks` are those that the file's other numbers prove."""
    cleaned = text.lower().replace("\N{MINUS SIGN}", "-").removesuffix("°").removesuffix("px").strip()
    if cleaned in _EMPTY:
        return None
    if grouped := _SURELY_GROUPED.fullmatch(cleaned):
        return float(cleaned.replace(grouped["spaces"] or grouped["mark"], "").replace(",", "."))
    if not _NUMBER.fullmatch(cleaned):
        raise InputError(f"{column} is {text!r}, which is not a plain number")
    mark = "," if "," in cleaned else "."
    if _GROUPED.fullmatch(cleaned) and decimal_marks != {mark} and column not in ("degrees", "radians"):
        raise InputError(f"{column} is {text!r}, which may be a decimal or a thousand; save it without separators")
    return float(cleaned.replace(",", "."))


def _target(numbers: dict[str, float | None]) -> Target:
    degrees = numbers.get("degrees")
    angle = numbers.get("radians") if degrees is None else math.radians(degrees)
    width, height = numbers.get("width"), numbers.get("height")
    if (x := numbers.get("x")) is not None and (y := numbers.get("y")) is not None:
        return Target(x, y, numbers.get("radius") or None, angle, width, height)
    left, top, right, bottom = (numbers.get(name) for name in _BOX)
    if left is not None and top is not None and width is not None and height is not None:
        right, bottom = left + width, top + height
    if left is None or top is None or right is None or bottom is None:
        raise InputError("it needs x and y, or left, top, right and bottom")
    return Target.from_box(left, top, right, bottom, angle)


def _sizes_resolved(columns: list[str | None], header: list[str], path: Path) -> list[str | None]:
    """Width and height are a box's, unless the target is whole without them."""
    if not {"width", "height"} <= set(columns) or set(_BOX) <= set(columns) or "radius" in columns:
        # Tools put the box's size there as well as the image's, so nothing can be checked against it.
        return [None if column in ("width", "height") else column for column in columns]
    if "x" in columns and "c" not in header[columns.index("x")].lower():
        raise InputError(
            f"{path} has x, y, width and height, and x and y may be a box's corner or its centre; "
            "name them left and top, or centre_x and centre_y"
        )
    return columns


def read_region_table(path: Path) -> list[NamedTarget]:
    delimiter, ((_, header), *rows) = _rows(path)
    columns = _sizes_resolved(_columns(header), header, path)
    if "angle" in columns:
        raise InputError(
            f"{path}: the column {header[columns.index('angle')]!r} has no unit; name it degrees or radians"
        )
    if repeated := next((column for column in columns if column and columns.count(column) > 1), None):
        raise InputError(f"{path} has more than one column for {repeated}")
    numeric = [index for index, column in enumerate(columns) if column not in (None, "image", "side")]
    cells_with_numbers = (cells[index] for _, cells in rows for index in numeric if index < len(cells))
    proofs = (cell for cell in cells_with_numbers if _NUMBER.fullmatch(cell) and not _GROUPED.fullmatch(cell))
    decimal_marks = {mark for cell in proofs for mark in ".," if mark in cell} or ({"."} if delimiter == "," else set())
    targets = []
    for line, cells in rows:
        if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])) or _is_header(cells):
            continue
        try:
            if any(cells[len(header) :]):
                raise InputError("it has more cells than the header; put decimal commas in quotes")
            values = {column: cell for column, cell in zip(columns, cells, strict=False) if column}
            image, side = values.pop("image", "").replace("\\", "/"), values.pop("side", "").lower()
            numbers = {column: _number(cell, column, decimal_marks) for column, cell in values.items()}
            target = _target(numbers)
            if not image:
                raise InputError("it names no image")
            width, height = numbers.get("image_width"), numbers.get("image_height")
            size_px = (round(width), round(height)) if width and height else None
            side = {"r": "right", "l": "left"}.get(side, side)
            targets.append(NamedTarget(image, target, None if side in _EMPTY else checked_side(side), line, size_px))
        except InputError as cause:
            raise InputError(f"{path}, line {line}: {cause}") from cause
    return targets
