"""One row's explanation, and how it prints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from deciban.display.html import notebook
from deciban.display.pictures import AGAINST, FOR, NEUTRAL, Bar, Bars, Shaded
from deciban.display.wording import (
    amount,
    odds,
    percent,
    pushed,
    shortened,
    signed,
    spelled,
    visible,
)

#: What stands in place of a column's name, in the items that belong to none.
PRIOR, ADJUSTMENT, OTHERS, MISSING = "(prior)", "(adjustment)", "(others)", "(missing)"

_MOST_PRINTED = 12
_HALF_BAR = 12

#: A text in pieces, each with its share of the evidence.
Shading = Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Evidence:
    """What one cell, pair of cells or word says. A `note` tells why it is special or silent."""

    column: str
    value: Any
    decibans: float
    note: str = ""

    @property
    def finding(self) -> str:
        """The value and the note, to be read."""
        if self.value is None:
            return self.note
        return spelled(self.value) + (f" ({self.note})" if self.note else "")

    @property
    def caption(self) -> str:
        """The column and the finding or, for a pair, each column beside its own value."""
        if self.column in (PRIOR, OTHERS):
            return "Starting point" if self.column == PRIOR else self.note
        names = self.column.split(" × ")
        if isinstance(self.value, tuple) and len(self.value) == len(names):
            return ", ".join(f"{a}: {spelled(b)}" for a, b in zip(names, self.value, strict=True))
        return f"{self.column}: {visible(self.finding)}"

    def to_json(self, unit: str = "decibans") -> dict[str, Any]:
        figure = _json_number(self.decibans)
        return {"column": self.column, "value": self.value, unit: figure, "note": self.note}


@dataclass(frozen=True, repr=False)
class Explanation:
    """The odds of `label` against `against`, in decibans: prior + Σ evidence = total.

    The evidence comes strongest first. `probability` is the label's, among all the classes.
    Where costs made the less probable class the answer, `costs` has the mean cost of answering
    with each of the two.
    """

    #: What its figures are called, and how one is written.
    unit: ClassVar[str] = "decibans"
    signed = staticmethod(signed)

    label: Any
    against: Any
    prior: float
    evidence: tuple[Evidence, ...]
    total: float
    probability: float
    texts: Mapping[str, Shading] = field(default_factory=dict)
    costs: tuple[float, float] | None = None

    @property
    def headline(self) -> str:
        return (
            f"{self.label} ({percent(self.probability)}) against {self.against}: "
            f"{signed(self.total)} decibans, odds of {odds(self.total)}"
        )

    @property
    def remark(self) -> str:
        """Why the answer goes against the odds, if it does."""
        if self.costs is None:
            return ""
        return (
            f"{self.against} is more probable, but the costs decided: answering {self.label} "
            f"costs {self.costs[0]:,.3g} on average, and {self.against} {self.costs[1]:,.3g}."
        )

    def steps(self, most: int | None = _MOST_PRINTED) -> list[Evidence]:
        """`lines` for people: tuning's constant joins the prior, and silent gaps share a line."""
        constant = sum(item.decibans for item in self.evidence if item.column == ADJUSTMENT)
        note = f"with {self.signed(constant)} from tuning" if abs(constant) >= 0.05 else ""
        items, gaps = [], []
        for item in self.evidence:
            if item.note == "missing" and not item.decibans:
                gaps += [] if " × " in item.column else [item.column]
            elif item.column != ADJUSTMENT:
                items.append(item)
        return [
            Evidence(PRIOR, None, self.prior + constant, note),
            *replace(self, evidence=tuple(items)).lines(most)[1:],
            *([Evidence(MISSING, None, 0.0, ", ".join(gaps))] if gaps else []),
        ]

    def telling(self) -> Self:
        """The explanation without the items that say nothing."""
        return replace(self, evidence=tuple(x for x in self.evidence if x.decibans))

    def reasons(self, most: int, sign: int = 1) -> list[Evidence]:
        """The strongest items for the label or, with a `sign` of -1, against it."""
        own = [x for x in self.evidence if sign * x.decibans > 1e-9 and x.column != ADJUSTMENT]
        return own[:most]

    def lines(self, most: int | None = _MOST_PRINTED) -> list[Evidence]:
        """The prior, then the strongest items, then the rest as one. They add up to the total."""
        is_whole = most is None or len(self.evidence) == most + 1
        shown = self.evidence if is_whole else self.evidence[:most]
        lines = [Evidence(PRIOR, None, self.prior), *shown]
        if rest := self.evidence[len(shown) :]:
            decibans = sum(item.decibans for item in rest)
            lines.append(Evidence(OTHERS, None, decibans, f"{len(rest):,} more"))
        return lines

    def to_json(self, most: int | None = None) -> dict[str, Any]:
        """Plain values, where infinite evidence is a string."""
        return {
            "label": self.label,
            "against": self.against,
            "probability": self.probability,
            "prior": _json_number(self.prior),
            "evidence": [item.to_json(self.unit) for item in self.lines(most)[1:]],
            "total": _json_number(self.total),
        }

    def lengths(self, lines: Sequence[Evidence]) -> list[float]:
        """The lengths of the bars for `steps`, from -1 to 1."""
        return scaled([line.decibans for line in lines])

    def __repr__(self) -> str:
        lines = self.steps()
        lengths = self.lengths(lines)
        names = [(shortened(line.column, 28), shortened(line.finding, 34)) for line in lines]
        first, second = (max(map(len, texts)) for texts in zip(*names, strict=True))
        printed = [
            f"  {column:{first}}  {finding:{second}} {self.signed(line.decibans):>7}  {bar(length)}"
            for (column, finding), line, length in zip(names, lines, lengths, strict=True)
        ]
        heads = [shortened(line, 200) for line in (self.headline, self.remark) if line]
        return "\n".join([*heads, *map(str.rstrip, printed)])

    def bars(self, most: int | None, colours: tuple[str, str] = (FOR, AGAINST)) -> Bars:
        """The `steps` and the total, in the colours of the label and of its rival."""
        lines, bars = self.telling().steps(most), []
        for line, length in zip(lines, self.lengths(lines), strict=True):
            colour = NEUTRAL if line.column == PRIOR else colours[length < 0]
            bars.append(Bar(line.caption, length, self.signed(line.decibans), colour))
        bars.append(Bar("Total", math.nan, self.signed(self.total)))
        return Bars("The evidence", bars, reach=(-1, 1))

    def shaded(
        self, colours: tuple[str, str] = (FOR, AGAINST), most: int | None = None
    ) -> list[Shaded]:
        """Its texts, up to `most` pieces of each, with each word tinted by its evidence."""
        found = []
        for column, pieces in self.texts.items():
            each = zip(pieces, scaled([x for _, x in pieces]), strict=True)
            tinted = [(piece, self.signed(x), tint) for (piece, x), tint in each]
            rest = [(" …", "", 0.0)] * (len(tinted[:most]) < len(tinted))
            found.append(Shaded(column, tinted[:most] + rest, colours))
        return found

    def _repr_html_(self) -> str:
        return notebook(self.headline, self.remark, *self.shaded(), self.bars(_MOST_PRINTED))


class AmountExplanation(Explanation):
    """prior + Σ evidence = the row's prediction, in the target's own units and not in decibans.

    The prior is the answer before any evidence, near the middle of the amounts.
    """

    unit = "effect"
    signed = staticmethod(pushed)  # type: ignore[assignment]

    @property
    def headline(self) -> str:
        return (
            f"{self.label}: {amount(self.total)}, which is a starting point of "
            f"{amount(self.prior)} and {pushed(self.total - self.prior)} from this row"
        )

    def lengths(self, lines: Sequence[Evidence]) -> list[float]:
        """The starting point is no move, and has no bar. The unit may be of any size."""
        return scaled([0.0, *(line.decibans for line in lines[1:])], least=1e-300)

    def to_json(self, most: int | None = None) -> dict[str, Any]:
        found = super().to_json(most)
        return {key: found[key] for key in ("prior", "evidence", "total")}


def _json_number(decibans: float) -> float | str:
    return decibans if math.isfinite(decibans) else str(decibans)


def scaled(decibans: Sequence[float], least: float = 1.0) -> list[float]:
    """Amounts of evidence as lengths or tints, from -1 to 1. A full one takes `least` or more."""
    longest = max([abs(x) for x in decibans if math.isfinite(x)] + [least])
    return [0.0 if math.isnan(x) else max(-1.0, min(x / longest, 1.0)) for x in decibans]


def bar(length: float) -> str:
    """
    >>> bar(-0.25).strip(), bar(0.5).strip()
    ('███│', '│██████')
    """
    blocks = "█" * round(abs(length) * _HALF_BAR)
    return f"{blocks if length < 0 else '':>{_HALF_BAR}}│{blocks if length > 0 else ''}"
