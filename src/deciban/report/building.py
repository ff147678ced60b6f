"""The report: what goes on the page."""

import os
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from markupsafe import Markup

from deciban.errors import DecibanError, DecibanTypeError
from deciban.estimators import Estimator
from deciban.evaluation import Evaluation, evaluate, metrics
from deciban.model.explanations import Explainer, Explanation, Strength
from deciban.model.explanations.ranking import strength
from deciban.model.explanations.value_counts import ColumnCounts
from deciban.model.explanations.wording import percent, shortened, signed, title
from deciban.progress import announce
from deciban.report import plots
from deciban.report.columns import draw_distribution, draw_evidence
from deciban.report.figures import inline_svg
from deciban.report.page import render, write_page
from deciban.report.palette import COLOURS
from deciban.report.profiles import Bars, Line, Profile, facets, profile, titles
from deciban.report.scoring import packed
from deciban.tables import Notes, Source, as_source
from deciban.tables.names import is_name

_MOST_CARDS = 20
_MOST_MISTAKES = 6
_MOST_CLASSES = 200
# Less evidence than this, in decibans, is not worth a mention.
_FAINT = 0.005
_SURE = 0.9


@dataclass(frozen=True)
class Card:
    title: str
    remark: str
    evidence: Markup
    distribution: Markup


def write_report(
    model: Estimator,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    form: bool = True,
) -> list[str]:
    """Write one self-contained page about a fitted model, and return the notes that arose.

    Given labelled rows, the page also shows how the model does on them. Without the `form`, the
    model's tables stay out of the page.
    """
    if not isinstance(model, Estimator):
        raise DecibanTypeError(
            f"A report needs a fitted model first, not a {type(model).__name__}."
        )
    model = model.snapshot()
    scorer = model.scorer_
    if len(scorer.classes) < 2:
        raise DecibanError(
            "The model has only one class, so there is nothing to report. Train it on two or more."
        )
    counted, ranked = ColumnCounts(model.model_), model.rank_columns()
    values = _about(model, ranked) | {"result": None, "packed": None, "no_form": None}
    notes: list[str] = []
    if X is not None:
        source = as_source(X)
        result = evaluate(model, source, y, sample_weight=sample_weight)
        roles = {"y": scorer.schema.target if y is None else y, "sample_weight": sample_weight}
        values |= _performance(result) | {"mistakes": _mistakes(model, source, roles, result)}
        notes += result.notes
    try:
        values["packed"] = packed(counted, scorer, model.costs, ranked) if form else None
    except DecibanError as reason:
        values["no_form"] = str(reason)
        notes.append(f"{reason} The form is left out.")
    helpers = {"percent": percent, "signed": signed, "shortened": shortened}
    write_page(path, render("report.html", cards=_cards(counted, ranked), **values, **helpers))
    return notes


def _about(model: Estimator, ranked: list[Strength]) -> dict[str, Any]:
    scorer, rows = model.scorer_, model.class_count_
    classes = sorted(zip(scorer.classes, rows.tolist(), strict=True), key=lambda found: -found[1])
    worthy = [marker for marker in model.strongest(most=6) if marker.decibans >= 0.05]
    markers = groupby(worthy, lambda marker: marker.label)
    useful = [found for found in ranked if found.decibans >= _FAINT]
    leading = [found for found in useful if found.decibans >= useful[0].decibans / 20]
    read = {name for form in scorer.forms for name in form.columns}
    return {
        "target": scorer.schema.target,
        "tuned": model.model_.recipe.tuning is not None,
        "n_rows": rows.sum(),
        "classes": classes,
        "most_classes": _MOST_CLASSES,
        "markers": {label: list(own) for label, own in markers},
        "kinds": model.kinds_,
        "ranked": ranked,
        "useful": useful,
        "leading": list(dict.fromkeys(name for found in leading for name in found.columns))[:3],
        "unused": [key[0] for key in scorer.by_columns if key[0] not in read],
        "ranking": inline_svg(
            lambda ax: plots.ranking(useful or ranked, ax=ax), "Columns by their evidence"
        ),
        "priors": model.priors,
        "costs": model.costs,
        "training_notes": model.notes_,
    }


def _cards(counted: ColumnCounts, ranked: list[Strength]) -> list[Card]:
    """Pictures of the strongest columns and pairs."""
    model, cards = counted.model, list[Card]()
    groups, classes = model.scorer().by_columns, model.counts.classes
    keys = [found.columns for found in ranked if groups[found.columns]][:_MOST_CARDS]
    found = [(strength(counted, own), key, own) for key in keys for own in facets(groups[key])]
    for decibans, key, facet in sorted(found, key=lambda x: -x[0])[:_MOST_CARDS]:
        announce("Drawing", len(cards) / min(len(found), _MOST_CARDS))
        if (shown := profile(counted, facet)) is None:
            continue
        name = title(sorted(titles(facet), key=lambda name: key.index(name) if name in key else -1))
        remarks = [
            "in combination" if len(key) > 1 else model.schema[key[0]].kind,
            f"{decibans:,.2f} decibans on average" if decibans >= _FAINT else "",
            "it corrects other columns" if decibans <= -_FAINT and model.recipe.tuning else "",
            _selection(shown, len(classes)),
        ]
        evidence = inline_svg(partial(draw_evidence, shown, classes), f"Evidence of {name}")
        rows = inline_svg(partial(draw_distribution, shown, classes), f"Training rows by {name}")
        cards.append(Card(name, " · ".join(filter(None, remarks)), evidence, rows))
    return cards


def _selection(shown: Profile, n_classes: int) -> str:
    """What a picture leaves out."""
    if isinstance(shown, Bars) and shown.are_words:
        return "the strongest, in a row of typical length"
    if isinstance(shown, Bars) and shown.n_items > len(shown.names):
        return f"the {len(shown.names)} strongest of {shown.n_items:,}"
    if isinstance(shown, Line) and n_classes > len(COLOURS):
        return f"the {len(COLOURS)} largest classes"
    return ""


def _performance(result: Evaluation) -> dict[str, Any]:
    found = result.predictions
    curve = metrics.coverage(found.probabilities, found.chosen, found.truth, found.weights)
    at = np.count_nonzero(curve.confidence >= _SURE) - 1
    bins = metrics.reliability(found.probabilities, found.truth, found.weights)
    confusion = partial(plots.confusion, result.confusion, result.classes)
    return {
        "result": result,
        "sure": (_SURE, curve.answered[at], curve.accuracy[at]) if at >= 0 else None,
        "overconfidence": float(np.average(bins.confidence - bins.accuracy, weights=bins.rows)),
        "most_confused": plots.MOST_CONFUSED,
        "confusion": inline_svg(confusion, "Confusion matrix"),
        "reliability": inline_svg(partial(plots.reliability, result), "Reliability diagram"),
        "coverage": inline_svg(partial(plots.coverage, result), "Accuracy against coverage"),
    }


def _mistakes(
    model: Estimator, source: Source, roles: dict[str, Any], result: Evaluation
) -> list[tuple[int, Explanation, Markup]]:
    """The most confident wrong answers, each with its row and weighed against the truth."""
    found, scorer = result.predictions, model.scorer_
    wrong = np.flatnonzero((found.chosen != found.truth) & (found.truth < len(scorer.classes)))
    # Probabilities near 1 round alike, so the truth's own probability breaks ties.
    keys = (
        found.probabilities[wrong, found.truth[wrong]],
        -found.probabilities[wrong, found.chosen[wrong]],
    )
    named = {key: value for key, value in roles.items() if is_name(value)}
    mistakes = []
    for i in wrong[np.lexsort(keys)[:_MOST_MISTAKES]].tolist():
        explainer = Explainer(scorer, model.costs, against=scorer.classes[found.truth[i]])
        row, notes = source.take([found.rows[i]]), Notes()
        (batch,) = model.over_batches(lambda batch: batch, row, notes, **named)
        (one,) = explainer.explanations(batch, notes)
        mistakes.append((int(found.rows[i]) + 1, one, Markup(one.to_html(most=6))))
    return mistakes
