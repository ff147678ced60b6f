"""A model's classes and columns, as `train` and `inspect` print them."""

from collections import Counter

from deciban.cli.terminal import count, say, say_table
from deciban.estimators import Estimator
from deciban.model.summary import ColumnSummary


def headline(model: Estimator) -> str:
    target = model.model_.schema.target
    return (
        f"{'tuned' if model.model_.recipe.tuning else 'textbook'} model"
        f"{f' of {target!r}' if target else ''}: {count(model.class_count_.sum(), 'row')}, "
        f"{count(len(model.classes_), 'class')}"
    )


def say_classes(model: Estimator, most: int | None) -> None:
    classes = list(zip(model.classes_.tolist(), model.class_count_.tolist(), strict=True))
    total = sum(rows for _, rows in classes) or 1
    classes.sort(key=lambda found: -found[1])
    rows = [(str(label), f"{rows:,.12g}", f"{rows / total:.1%}") for label, rows in classes]
    say_table(["Class", "Rows", "Share"], rows, [1, 2], most)


def say_columns(columns: list[ColumnSummary], most: int | None) -> None:
    rows = [
        (c.name, c.kind + " (declared)" * c.declared, ", ".join(c.families), c.learned)
        for c in columns[:most]
    ]
    say_table(["Column", "Kind", "Family", "Learned"], rows)
    if rest := Counter(column.kind for column in columns[len(rows) :]):
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in rest.most_common())
        say(f"  and {rest.total():,} more ({kinds}), which deciban inspect lists")
