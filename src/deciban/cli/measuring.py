"""What the commands that measure a model share: their flags, and the evaluation itself."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from deciban.cli.options import Decisions, Files, Target, Training, Weight, named_target
from deciban.errors import DecibanError, DecibanWarning
from deciban.estimators import Estimator, load
from deciban.evaluation import evaluate
from deciban.evaluation.rows import labelled
from deciban.tables import Notes, Source, label_key

Positive = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class to find and to rank by.  [default: the rarer of two]"),
]
By = Annotated[
    str | None, Option(metavar="COL", help="Give the figures for each level or band of a column.")
]
Saved = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="Measure a saved model.", readable=False)
]
Folds = Annotated[int | None, Option(metavar="N", help="The number of folds.  [default: 5]")]
Group = Annotated[str | None, Option(metavar="COL", help="Rows that agree here belong together.")]
Time = Annotated[
    str | None,
    Option(metavar="COL", help="Dates or numbers. Test later rows, and measure each period."),
]


@dataclass(frozen=True)
class Measuring:
    """Which model to measure, and how to hold rows out."""

    target: Target = None
    model_path: Saved = None
    folds: Folds = None
    group: Group = None
    time: Time = None
    weight: Weight = None

    @cached_property
    def _saved(self) -> list[Estimator]:
        return [] if self.model_path is None else [load(self.model_path)]

    def read(self, data: str, files: Files, training: Training) -> Source:
        """DATA, with its related tables summarised as the saved model does."""
        is_split = self.folds is not None or self.group is not None
        if self.model_path and (is_split or replace(training, jobs=None) != Training()):
            raise DecibanError(
                "--model measures a saved model as it is, so nothing is split or trained. Drop "
                "--folds, --group and the flags of training, or drop --model to cross-validate."
            )
        return files.read(data, *self._saved)

    def evaluation(
        self,
        source: Source,
        training: Training,
        decisions: Decisions,
        positive: str | None = None,
        by: str | None = None,
        explain: int = 0,
        needs_classes: str | None = None,
    ) -> Any:
        """The result. A command that `needs_classes` gives its name."""
        if self.model_path is None:
            model, target = training.estimator(), named_target(self.target, source)
            has_classes = decisions.cost and model.target_kind() is None
            known = labelled(source, target, self.weight, Notes()).values if has_classes else []
            model.set_params(**decisions.parameters([label_key(label) for label in known]))
        else:
            model = self._saved[0].set_params(n_jobs=training.jobs)
            decisions.apply(model)
            target = named_target(self.target or model.model_.schema.target, source)
        if needs_classes and model.target_kind() is not None:
            raise DecibanError(
                f"deciban {needs_classes} is for a model of classes, and this one predicts "
                f"{model.predicts}. Measure it with deciban evaluate."
            )
        with warnings.catch_warnings(action="ignore", category=DecibanWarning):
            return evaluate(
                model,
                source,
                target,
                folds=self.folds,
                group=self.group,
                time=self.time,
                by=by,
                positive=positive,
                sample_weight=self.weight,
                seed=training.seed,
                explain=explain,
            )
