"""Counting what a long job leaves out."""

from dataclasses import dataclass, field


@dataclass
class Skips:
    """For each reason, a count and one example."""

    counts: dict[str, int] = field(default_factory=dict)
    examples: dict[str, str] = field(default_factory=dict)

    def add(self, reason: str, example: object, count: int = 1) -> None:
        self.counts[reason] = self.counts.get(reason, 0) + count
        self.examples.setdefault(reason, str(example))

    def merge(self, other: "Skips") -> None:
        for reason, count in other.counts.items():
            self.add(reason, other.examples[reason], count)

    def lines(self) -> list[str]:
        return [f"skipped {count}: {reason} (such as {self.examples[reason]})" for reason, count in self.counts.items()]

    def explain(self, headline: str) -> str:
        return "; ".join([headline, *self.lines()])
