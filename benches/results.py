"""One measured figure, with what it is compared to and the target that it should meet."""

from dataclasses import dataclass
from typing import Literal

COLUMNS = ["work", "tfidf", "against", "theirs", "result", "target"]


@dataclass(frozen=True)
class Result:
    """`at_least` and `at_most` bound the `outcome`, whose meaning `compare` sets:

    "gain": theirs / ours, for a time or a size that should be a fraction of a peer's
    "ratio": ours / theirs, for a rate, or a cost that should stay near a baseline
    "difference": ours - theirs
    "value": ours

    `unit` is "s", "B", "" for a score, or any other word. A `headline` is the README chart's label.
    Results with a `column` make a grid instead, in which those of the same `work` share a row.
    """

    work: str
    ours: float
    unit: str = "s"
    against: str = ""
    theirs: float | None = None
    compare: Literal["gain", "ratio", "difference", "value"] = "gain"
    at_least: float | None = None
    at_most: float | None = None
    headline: str = ""
    column: str = ""

    @property
    def outcome(self) -> float:
        if self.theirs is None or self.compare == "value":
            return self.ours
        if self.compare == "difference":
            return self.ours - self.theirs
        return self.theirs / self.ours if self.compare == "gain" else self.ours / self.theirs

    @property
    def missed(self) -> bool:
        too_low = self.at_least is not None and self.outcome < self.at_least
        return too_low or (self.at_most is not None and self.outcome > self.at_most)

    def cells(self) -> list[str]:
        """The text under each of `COLUMNS`."""
        bounds = [("≥", self.at_least), ("≤", self.at_most)]
        target = ", ".join(f"{sign} {self._like_outcome(x)}" for sign, x in bounds if x is not None)
        outcome = "" if self._is_plain else self._like_outcome(self.outcome)
        if outcome and self.compare == "gain":
            outcome += " as fast" if self.unit == "s" else " as small"
        return [
            self.work,
            quantity(self.ours, self.unit),
            self.against,
            "" if self.theirs is None else quantity(self.theirs, self.unit),
            outcome,
            f"{target}: missed" if self.missed else target,
        ]

    @property
    def _is_plain(self) -> bool:
        return self.theirs is None or self.compare == "value"

    def _like_outcome(self, value: float) -> str:
        if self._is_plain:
            return quantity(value, self.unit)
        if self.compare == "difference":
            return ("+" if value >= 0 else "") + quantity(value, self.unit)
        return f"{number(value)}×"


def table(results: list[Result]) -> list[list[str]]:
    """A header and rows."""
    if not any(result.column for result in results):
        return [COLUMNS, *(result.cells() for result in results)]
    rows: dict[str, list[str]] = {}
    for result in results:
        rows.setdefault(result.work, [result.work]).append(quantity(result.ours, result.unit))
    return [["work", *dict.fromkeys(result.column for result in results)], *rows.values()]


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 4):.3g}"


def quantity(value: float, unit: str) -> str:
    scales = {
        "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
        "B": [(1e6, "MB"), (1e3, "kB"), (1, "B")],
    }.get(unit, [(1, unit)])
    scale, name = next((step for step in scales if abs(value) >= step[0]), scales[-1])
    return f"{number(value / scale)} {name}".strip()
