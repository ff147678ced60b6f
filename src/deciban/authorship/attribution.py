"""Who wrote one text, how sure that is, and on what evidence."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deciban.authorship.model import Model, cautions, judged, scored
from deciban.authorship.pooling import Scored
from deciban.authorship.rolling import Rolling, rolled
from deciban.kernels.arrays import Floats

_DECIBANS_PER_NAT = 10 / np.log(10)


@dataclass(frozen=True)
class Evidence:
    """A feature's weight for the best author against the next, and its uses per 1,000 words."""

    feature: str
    feature_set: str
    decibans: float
    rate: float
    rates: dict[Any, float]


@dataclass(frozen=True)
class Attribution:
    """`probabilities` ranks the authors, supposing that one of them wrote the text.

    `author` is the first of them, or None where `resemblance` is under `floor`. `total` is the odds
    of the first against the second in decibans: the sum of `evidence` and `rest`.
    """

    author: Any
    probabilities: dict[Any, float]
    words: int
    resemblance: float
    floor: float
    evidence: list[Evidence]
    rest: float
    total: float
    rolling: Rolling
    notes: list[str]

    @property
    def best(self) -> Any:
        return next(iter(self.probabilities))

    @property
    def against(self) -> Any:
        return list(self.probabilities)[1]

    def to_dict(self) -> dict[str, Any]:
        """As plain lists and dicts, for JSON."""
        fields = asdict(self)
        rolling = fields["rolling"]
        by_author = zip(self.rolling.authors, self.rolling.probabilities.T.tolist(), strict=True)
        rolling.update(edges=self.rolling.edges.tolist(), probabilities=dict(by_author))
        del rolling["authors"]
        return {"best": self.best, "against": self.against, **fields}


def attribution(model: Model, text: str, top: int, notes: list[str]) -> Attribution:
    passages, found = scored(model, [text])
    verdict = judged(model, passages, found, passages.owners, 1)
    log_probabilities = verdict.log_probabilities[0]
    ranked = np.argsort(-log_probabilities, kind="stable")
    best, rival = ranked[:2]
    total = float(_DECIBANS_PER_NAT * (log_probabilities[best] - log_probabilities[rival]))
    evidence = [] if verdict.blank[0] else _evidence(model, found, best, rival, top)
    rolling, notes = rolled(model, passages, found, text), notes + cautions(model, verdict, 0)
    if rolling.changes and verdict.outsiders[0]:
        notes.append(
            "Either the text changes hands, or it is all by an outsider who writes now like one "
            "known author and now like another."
        )
    return Attribution(
        author=None if verdict.outsiders[0] else model.classes[best],
        probabilities={model.classes[i]: float(np.exp(log_probabilities[i])) for i in ranked},
        words=int(verdict.sizes[0]),
        resemblance=float(verdict.resemblances[0]),
        floor=float(verdict.floors[0]),
        evidence=evidence,
        rest=total - sum(item.decibans for item in evidence),
        total=total,
        rolling=rolling,
        notes=notes,
    )


def _evidence(model: Model, found: Scored, best: int, rival: int, top: int) -> list[Evidence]:
    words, shares = found.sizes.sum(keepdims=True), found.shares(best, rival)
    decibans: Floats = shares * model.calibration.sharpness(words) * _DECIBANS_PER_NAT
    rates = found.counts.sum(axis=0) / words
    names = [(name, group) for group, some in model.names.items() for name in some]
    strongest = np.argsort(-np.abs(decibans), kind="stable")[:top]
    return [
        Evidence(
            names[i][0],
            names[i][1],
            float(decibans[i]),
            1000 * float(rates[i]),
            dict(zip(model.classes, (1000 * model.rates[:, i]).tolist(), strict=True)),
        )
        for i in sorted(strongest, key=lambda i: -decibans[i])
        if decibans[i]
    ]
