"""One figure of a report."""

from dataclasses import dataclass

import numpy as np

_Z_95 = 1.96


@dataclass(frozen=True)
class Score:
    value: float | None
    """None if the metric lacks its inputs; the note then says which."""
    interval: tuple[float, float] | None = None
    """95 %."""
    note: str | None = None

    @classmethod
    def missing(cls, what: str) -> "Score":
        return cls(None, note=f"needs {what}")

    @classmethod
    def with_error(cls, value: float, error: float, note: str | None = None, highest: float = np.inf) -> "Score":
        """`error` is the standard error. The interval stays between 0 and `highest`."""
        return cls(value, (max(value - _Z_95 * error, min(value, 0)), min(value + _Z_95 * error, highest)), note)

    @classmethod
    def mean_of(cls, values: list[float], is_share: bool) -> "Score":
        if len(values) == 1:
            return cls(values[0])
        error = float(np.std(values, ddof=1)) / len(values) ** 0.5
        return cls.with_error(float(np.mean(values)), error, highest=1.0 if is_share else np.inf)

    def __str__(self) -> str:
        if self.value is None:
            return self.note or ""
        return f"{self.value:.4g}" + (f" [{self.interval[0]:.3g}, {self.interval[1]:.3g}]" if self.interval else "")
