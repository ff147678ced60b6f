"""Who wrote one text, how sure that is, on what evidence, and where it changes hands."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from deciban.authorship.calibration import NAMED, NOBODY, UNSURE, ErrorRates
from deciban.authorship.features import rates_of, shown
from deciban.authorship.learners import ScoredPassages
from deciban.authorship.passages import Passages, openings
from deciban.authorship.styles import Styles
from deciban.display.wording import counted, percent, signed
from deciban.forms.terms import DECIBANS
from deciban.kernels.arrays import Floats, Ints
from deciban.tables.output import Table

_MOST_WINDOW = 9
_FEW_OUTSIDERS = 5
_RANKED = 5
_NO_BACKGROUND = (
    "The probabilities suppose that a known author wrote the text. For a firmer answer, "
    "give other authors' works as a background."
)


@dataclass(frozen=True)
class Evidence:
    """A feature's weight for the best author against the next, and its uses per 1,000 words."""

    feature: str
    feature_set: str
    decibans: float
    rate: float
    rates: dict[Any, float]


@dataclass(frozen=True)
class Stretch:
    """Words `start` up to `end`, counting from 0. Only the verdict "named" has an author."""

    author: Any
    start: int
    end: int
    opening: str
    verdict: str

    @property
    def answer(self) -> str:
        return self.verdict if self.author is None else str(self.author)


@dataclass(frozen=True)
class Rolling:
    """Passage i runs from word `edges[i]` to `edges[i + 1]`.

    `probabilities` (passages, authors) are those of a window of `window` passages about each.
    What they leave of 1 is the background's.
    """

    authors: list[Any]
    edges: Ints
    window: int
    probabilities: Floats
    stretches: list[Stretch]

    @property
    def changes(self) -> int:
        return max(len(self.stretches) - 1, 0)

    def table(self) -> Table:
        rows = [
            [part.answer, f"{part.start + 1:,}", f"{part.end:,}", f"{part.opening}…"]
            for part in self.stretches
        ]
        headings = ["Author", "From word", "To", "Begins"]
        return Table("The text seems to change hands", headings, rows, right=(1, 2))


@dataclass(frozen=True)
class Attribution:
    """The `verdict` is "named", "unsure" or "none of these", and only the first has an `author`.

    `probabilities` ranks the candidates, supposing that one of them wrote the text. A name takes
    a `resemblance` of `bar`, and under `floor` the answer is none of these. The `nearest` author
    may be of the background. `reliability` puts the `error_rates` in words. `total` is the odds of
    `best` over `against` in decibans: the sum of `evidence` and `rest`.
    """

    author: Any
    verdict: str
    probabilities: dict[Any, float]
    words: int
    resemblance: float
    floor: float
    bar: float
    evidence: list[Evidence]
    rest: float
    total: float
    rolling: Rolling
    notes: list[str]
    nearest: Any
    #: The second candidate or, beside an only one, the nearest of the background.
    against: Any
    error_rates: ErrorRates
    reliability: str

    @property
    def best(self) -> Any:
        return next(iter(self.probabilities))

    @property
    def headline(self) -> str:
        """The answer in a word or two. With a single candidate, it is yes, no or unsure."""
        if len(self.probabilities) == 1 and self.verdict != UNSURE:
            return f"{'yes,' if self.verdict == NAMED else 'no, not'} by {self.best}"
        return self.verdict if self.author is None else str(self.author)

    @property
    def remarks(self) -> list[str]:
        """The grounds of the answer, and how often such an answer errs."""
        if not self.words:
            return []
        said = [
            f"Resemblance to {self.best} is {self.resemblance:.2f}, where true authors' texts "
            f"average 1. A name takes {self.bar:.2f}, and under {self.floor:.2f} is {NOBODY}."
        ]
        if self.nearest != self.best:
            said.append(f"It is nearer to {self.nearest}, of the background.")
        elif self.verdict == UNSURE and self.resemblance >= self.bar:
            said.append("That is enough, but the evidence does not rule the other authors out.")
        return [*said, self.reliability]

    def tables(self) -> list[Table]:
        tables = []
        if self.words and len(self.probabilities) > 1:
            ranked = [[str(who), percent(p)] for who, p in self.probabilities.items()]
            heading = "Probability" if self.verdict == NAMED else "If it were one of these"
            tables.append(Table("", ["Author", heading], ranked, most=_RANKED))
        if self.evidence:
            pair = self.best, self.against
            rows = [
                [shown(item.feature, item.feature_set), item.feature_set, signed(item.decibans)]
                + [f"{rate:.2f}" for rate in (item.rate, *(item.rates[who] for who in pair))]
                for item in self.evidence
            ]
            rows += [["All the rest", "", signed(self.rest)], ["Total", "", signed(self.total)]]
            title = f"Evidence for {self.best} against {self.against}, with uses per 1,000 words"
            headings = ["Feature", "Set", "Decibans", "This text", *map(str, pair)]
            tables.append(Table(title, headings, rows, right=range(2, 6)))
        return tables + [self.rolling.table()] * bool(self.rolling.changes)

    def to_dict(self) -> dict[str, Any]:
        """As plain lists and dicts, for JSON."""
        fields = asdict(self)
        rolling = fields["rolling"]
        by_author = zip(self.rolling.authors, self.rolling.probabilities.T.tolist(), strict=True)
        rolling.update(edges=self.rolling.edges.tolist(), probabilities=dict(by_author))
        del rolling["authors"]
        if len(self.probabilities) == 1:
            fields["verified"] = None if self.verdict == UNSURE else self.verdict == NAMED
        return {"best": self.best, **fields}


def summary(answers: Mapping[str, Attribution]) -> Table:
    """A line for each of several texts, over the error rates of the longest that has any."""
    rows = []
    for text, one in answers.items():
        is_candidate = len(one.probabilities) > 1 and one.nearest == one.best and one.words
        nearest = f"{one.nearest} {percent(one.probabilities[one.best])}"
        cells = [one.headline, nearest if is_candidate else str(one.nearest) if one.words else ""]
        measures = [f"{one.resemblance:.2f}", f"{one.bar:.2f}", str(one.rolling.changes)]
        rows.append([text, f"{one.words:,}", *cells, *measures])
    longest = max(answers.values(), key=lambda one: (one.error_rates != ErrorRates(), one.words))
    headings = ["Text", "Words", "Answer", "Nearest", "Resemblance", "Needed", "Changes of hand"]
    footer = f"At {longest.words:,} words: {longest.reliability}"
    return Table("", headings, rows, right=(1, 4, 5, 6), footer=footer)


def attribution(styles: Styles, text: str, top: int, notes: list[str]) -> Attribution:
    passages, found = styles.scored([text])
    verdicts, (caution,) = styles.verdicts(passages, found, 1)
    log_odds, log_probabilities = verdicts.log_odds[0], verdicts.log_probabilities[0]
    verdict, words = str(verdicts.answers[0]), int(passages.sizes.sum())
    ranked = np.argsort(-log_probabilities, kind="stable")
    best, rival = [*ranked, len(ranked) + log_odds[1:].argmax()][:2]
    total = float(DECIBANS * (log_odds[best] - log_odds[rival]))
    evidence = _evidence(styles, found, best, rival, top) if found.counts.nnz else []
    rolling = _rolled(styles, passages, found, text)
    # The trials were of ordinary unseen texts, and say nothing of one that needs a caution.
    rates = ErrorRates() if caution else styles.calibration.error_rates(words)
    notes += [caution] * bool(caution)
    if rolling.changes and verdict != NAMED:
        notes.append(
            "Either the text changes hands, or it is all by an outsider who writes now like one "
            "known author and now like another."
        )
    return Attribution(
        author=styles.classes[best] if verdict == NAMED else None,
        verdict=verdict,
        probabilities={styles.classes[i]: float(np.exp(log_probabilities[i])) for i in ranked},
        words=words,
        resemblance=float(verdicts.resemblances[0]),
        floor=float(verdicts.floors[0]),
        bar=float(verdicts.bars[0]),
        evidence=evidence,
        rest=total - sum(item.decibans for item in evidence),
        total=total,
        rolling=rolling,
        notes=notes,
        nearest=styles.authors[log_odds.argmax()],
        against=styles.authors[rival],
        error_rates=rates,
        reliability=_reliability(rates, has_background=bool(styles.background)),
    )


def _evidence(
    styles: Styles, found: ScoredPassages, best: int, rival: int, top: int
) -> list[Evidence]:
    words = found.sizes.sum(keepdims=True)
    shares = found.scorer.shares(rates_of(found.counts, found.sizes), found.sizes, best, rival)
    decibans: Floats = shares * styles.calibration.slope(words) * DECIBANS
    names = [(name, group) for group, some in styles.names.items() for name in some]
    strongest, evidence = np.argsort(-np.abs(decibans), kind="stable")[:top], []
    rates = 1000 * np.vstack([found.counts.sum(axis=0) / words, styles.rates])
    for i in sorted(strongest[decibans[strongest] != 0], key=lambda i: -decibans[i]):
        here, *known = rates[:, i].tolist()
        (name, group), by_author = names[i], dict(zip(styles.authors, known, strict=True))
        evidence.append(Evidence(name, group, float(decibans[i]), here, by_author))
    return evidence


def _reliability(rates: ErrorRates, *, has_background: bool) -> str:
    """How often a name is wrong, and how often it is withheld."""

    def rate(share: float) -> str:
        return "<1%" if share < 0.005 else f"{share:.0%}"

    accepted = "not measured, since that takes a third author."
    rejected = "not measured, since that takes second works."
    if rates.false_acceptance is not None:
        accepted = (
            f"{rate(rates.false_acceptance)} of outsiders' texts of this length got a name, in "
            f"trials on {counted(rates.outsiders, 'author')}"
        ) + (", who are too few to rely on." if rates.outsiders < _FEW_OUTSIDERS else ".")
    if rates.false_rejection is not None:
        rejected = f"{rate(rates.false_rejection)} of true authors' texts got no name"
        rejected += f", in trials on {rates.works:,} works."
    said = f"False acceptance: {accepted} False rejection: {rejected}"
    said = "No error rates are known for such a text." if rates == ErrorRates() else said
    return said if has_background else f"{said} {_NO_BACKGROUND}"


def _rolled(styles: Styles, passages: Passages, found: ScoredPassages, text: str) -> Rolling:
    sizes, n = passages.sizes, len(passages)
    edges = np.append(0, np.cumsum(sizes))
    if not n:
        return Rolling(styles.classes, edges, 1, np.zeros((0, len(styles.classes))), [])
    reach = min(n // 20, _MOST_WINDOW // 2)
    windows = sp.diags_array(
        [1.0] * (2 * reach + 1), offsets=range(-reach, reach + 1), shape=(n, n)
    )
    log_odds = styles.calibration.log_odds(*found.pooled(windows.tocsr()))
    probabilities = softmax(log_odds, axis=1)[:, : len(styles.classes)]

    # The background's hands count too, or a stranger's chapter would go to some candidate.
    hands = likeliest_hands(styles.calibration.log_odds(found.scores, sizes))
    # Each hand is judged on all its passages, as an outsider's luckiest stretch could pass alone.
    verdicts = styles.judged(passages, found, hands, len(styles.authors))[0]
    named = np.where(verdicts.answers == NAMED, verdicts.log_probabilities.argmax(axis=1), -1)
    authors = named[hands]
    # Neighbours without a name are one stretch, which is by none of these only if they all are.
    firsts = np.flatnonzero(np.diff(authors, prepend=-2))
    outside = np.logical_and.reduceat(verdicts.answers[hands] == NOBODY, firsts)
    answers = np.select([authors[firsts] >= 0, outside], [NAMED, NOBODY], UNSURE).tolist()
    names = [styles.classes[author] if author >= 0 else None for author in authors[firsts]]
    bounds = edges[np.append(firsts, n)].tolist()
    opening_words = openings(text, bounds[:-1], tokeniser=styles.method.tokeniser)
    stretches = list(map(Stretch, names, bounds, bounds[1:], opening_words, answers))
    return Rolling(styles.classes, edges, 2 * reach + 1, probabilities, stretches)


def likeliest_hands(log_probabilities: Floats) -> Ints:
    """The author of each passage, where a change of author has a price (Viterbi's algorithm).

    The price is the log of the number of possible changes, twice over because neighbouring
    passages err together.

    >>> likeliest_hands(np.log([[0.9, 0.1], [0.3, 0.7]] + [[0.9, 0.1]] + [[0.01, 0.99]] * 2))
    array([0, 0, 0, 1, 1])
    """
    n, n_authors = log_probabilities.shape
    price = 2 * np.log(n * (n_authors - 1))
    best, came_from = np.zeros(n_authors), []
    for row in log_probabilities:
        after_change = best.max() - price
        came_from.append(np.where(best >= after_change, np.arange(n_authors), best.argmax()))
        best = np.maximum(best, after_change) + row
    path = [best.argmax()]
    for sources in reversed(came_from[1:]):
        path.append(sources[path[-1]])
    return np.array(path[::-1])
