"""A model's classes and columns, as `train` and `inspect` print them."""

from collections import Counter

from deciban.cli.terminal import count, say, say_table
from deciban.estimators import Estimator, NaiveBayesRegressor
from deciban.evaluation.metrics import wilson_interval
from deciban.families.registry import FAMILIES
from deciban.model.summary import ColumnSummary
from deciban.tables import KINDS


def headline(model: Estimator) -> str:
    target = model.model_.schema.target
    return (
        f"{'tuned' if model.model_.recipe.tuning else 'textbook'} model"
        f"{f' of {target!r}' if target else ''}: {count(model.model_.n_rows, 'row')}, "
        f"{count(len(model.classes_), model.noun)}"
    )


def say_held_out(model: Estimator, when: str = "") -> bool:
    """How well tuning predicted the rows that it held out. False if it held none out."""
    tuning = model.model_.recipe.tuning
    found = tuning.held_out if tuning else None
    if found is None or model.target_kind() is not None:
        return False
    unless = ", before priors and costs" * (model.priors is not None or model.costs is not None)
    say(f"Estimated{when} from {count(found.rows, 'held-out row')}{unless}:")
    rows = [
        ["Accuracy", f"{found.accuracy:.1%}", f"{found.prior_accuracy:.1%}"],
        ["Log loss (lower is better)", f"{found.log_loss:.3f}", f"{found.prior_log_loss:.3f}"],
    ]
    say_table(["Measure", "Model", "Prior alone"], rows, [1, 2])
    low, high = wilson_interval(found.accuracy, found.rows)
    say(f"The accuracy's 95% interval is {low:.1%} to {high:.1%}.")
    return True


def say_classes(model: Estimator, most: int | None) -> None:
    classes = list(zip(model.model_.shown.values(), model.class_count_.tolist(), strict=True))
    total = model.model_.n_rows or 1
    if isinstance(model, NaiveBayesRegressor):
        most = None  # The steps are few, and are read in their order.
    else:
        classes.sort(key=lambda found: -found[1])
    rows = [(str(label), f"{rows:,.12g}", f"{rows / total:.1%}") for label, rows in classes]
    say_table([model.noun.title(), "Rows", "Share"], rows, [1, 2], most)


def say_columns(columns: list[ColumnSummary], most: int | None) -> None:
    rows = [
        [
            c.name,
            c.kind + " (declared)" * c.declared,
            # The views of tuning have names too, but only families are the user's to choose.
            ", ".join(name for name in c.families if name in FAMILIES),
            "" if KINDS[c.kind].binary else c.learned,
        ]
        for c in columns[:most]
    ]
    headings = ["Column", "Kind", "Family", "Learned"]
    filled = [at for at in range(len(headings)) if at < 2 or any(row[at] for row in rows)]
    say_table([headings[at] for at in filled], [[row[at] for at in filled] for row in rows])
    if rest := Counter(column.kind for column in columns[len(rows) :]):
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in rest.most_common())
        say(f"  and {rest.total():,} more ({kinds}), which deciban inspect lists")
