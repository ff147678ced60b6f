"""Who wrote one text, how sure that is, and on what evidence."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from deciban.authorship import wording
from deciban.authorship.model import Model, cautions, judged, scored
from deciban.authorship.pooling import Scored
from deciban.authorship.rolling import Rolling, rolled
from deciban.authorship.verification import UNMEASURED, ErrorRates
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
    """`probabilities` ranks the candidates, supposing that one of them wrote the text.

    `author` is the first of them, or None where `resemblance` is under `floor` or a background
    author is the `nearest`. `reliability` puts the `error_rates` of that decision in words. `total`
    is the odds of `best` over `against` in decibans: the sum of `evidence` and `rest`.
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
    nearest: Any = None
    nearest_other: Any = None
    error_rates: ErrorRates = UNMEASURED
    reliability: str = ""

    @property
    def best(self) -> Any:
        return next(iter(self.probabilities))

    @property
    def against(self) -> Any:
        """The second candidate or, beside an only one, the nearest of the background."""
        return [*self.probabilities, self.nearest_other][1]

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
    log_odds, log_probabilities = verdict.log_odds[0], verdict.log_probabilities[0]
    ranked = np.argsort(-log_probabilities, kind="stable")
    other = next(i for i in np.argsort(-log_odds, kind="stable") if i != ranked[0])
    best, rival = [*ranked, other][:2]
    total = float(_DECIBANS_PER_NAT * (log_odds[best] - log_odds[rival]))
    evidence = [] if verdict.blank[0] else _evidence(model, found, best, rival, top)
    rolling = rolled(model, passages, found, text)
    (source,) = model.fingerprints.sources(passages, 1)
    notes = notes + cautions(model, verdict, 0, source)
    # The trials were of unseen texts in the known language, and say nothing of any other.
    is_usual = source is None and not verdict.blank[0] and not verdict.foreign[0]
    rates = model.floors.rates(model.calibration, int(verdict.sizes[0]) * is_usual)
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
        nearest_other=model.authors[other],
        nearest=model.authors[log_odds.argmax()],
        error_rates=rates,
        reliability=wording.reliability(rates, has_background=bool(model.background)),
    )


def _evidence(model: Model, found: Scored, best: int, rival: int, top: int) -> list[Evidence]:
    words, shares = found.sizes.sum(keepdims=True), found.shares(best, rival)
    decibans: Floats = shares * model.calibration.slope(words) * _DECIBANS_PER_NAT
    rates = found.counts.sum(axis=0) / words
    names = [(name, group) for group, some in model.names.items() for name in some]
    strongest = np.argsort(-np.abs(decibans), kind="stable")[:top]
    return [
        Evidence(
            names[i][0],
            names[i][1],
            float(decibans[i]),
            1000 * float(rates[i]),
            dict(zip(model.authors, (1000 * model.rates[:, i]).tolist(), strict=True)),
        )
        for i in sorted(strongest, key=lambda i: -decibans[i])
        if decibans[i]
    ]
