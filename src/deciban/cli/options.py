"""The arguments and flags that several commands share."""

import glob
import os
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

from deciban import estimators
from deciban.cli.command import Flags, Many, argument, option, switch, typed
from deciban.cli.terminal import note
from deciban.counts import Tally
from deciban.display.wording import counted
from deciban.errors import DecibanError, listing, suggestion
from deciban.estimators import Estimator, NaiveBayes, load
from deciban.model.decisions import check_decisions
from deciban.tables import Source, as_source, label_key, read
from deciban.tables.atomic import check_output
from deciban.tables.names import locate
from deciban.tables.related_schema import Related
from deciban.tables.sources.database import is_database, without_password
from deciban.tables.values import as_text

_DATA = "A file, a folder, a pattern, a database, or - for standard input."
_EVENTS = "A file of events, or a table or query of DATA's database. NAME= may be left out."
_FEW = "With few labels"
_of_few, _of_related = partial(option, heading=_FEW), partial(option, heading="Related tables")
_JOINING = "on", "event_time", "until"
_ESTIMATORS: dict[str, type[Estimator]] = {
    **dict.fromkeys(["class", "classes"], estimators.TunedNaiveBayes),
    **dict.fromkeys(["tags", "tag"], estimators.NaiveBayesTagger),
    **dict.fromkeys(["amount", "amounts", "number"], estimators.NaiveBayesRegressor),
    **dict.fromkeys(["grade", "grades"], estimators.NaiveBayesRegressor),
}

ModelPath = Annotated[Path, argument("MODEL", "A model file.")]
DataPath = Annotated[str, argument("DATA", _DATA)]
OptionalData = Annotated[str | None, argument("DATA", _DATA)]
Target = Annotated[str | None, option("COL", "The labels' column, or each of the tags'.")]
Weight = Annotated[str | None, option("COL", "A column of row weights.")]
Jobs = Annotated[int | None, option("N", "Threads.  [default: every core, up to 8]", heading="")]
Json = Annotated[bool, switch("Print JSON, at full precision.", heading="")]
Prefix = Annotated[str, option("TEXT", "Put this before each output column's name.")]
Keep = Annotated[Many, option("COL", "Copy a column through.")]
TableOutput = Annotated[Path | None, option("FILE", "A .csv, .jsonl or .parquet file to write.")]


def _assigned(texts: Many, flag: str, shape: str) -> dict[str, list[str]]:
    """The values of each name in NAME=VALUE flags. A name may itself hold an equals sign."""
    found: dict[str, list[str]] = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        if not (name and value):
            raise DecibanError(f"{flag} {text!r} is not of the form {shape}. Write it that way.")
        found.setdefault(name, []).append(value)
    return found


def assignments(texts: Many, flag: str, shape: str) -> dict[str, str]:
    """The one value of each name."""
    found = _assigned(texts, flag, shape)
    if twice := [name for name, values in found.items() if len(set(values)) > 1]:
        raise DecibanError(f"{flag} gives {twice[0]!r} two values. Keep one.")
    return {name: values[0] for name, values in found.items()}


def numbers(texts: Many, flag: str, shape: str) -> dict[str, float]:
    return {name: _number(x, flag, name) for name, x in assignments(texts, flag, shape).items()}


def number_lists(texts: Many, flag: str, shape: str) -> dict[str, list[float]]:
    found = _assigned(texts, flag, shape)
    return {name: [_number(x, flag, name) for x in values] for name, values in found.items()}


def _number(value: str, flag: str, name: str) -> float:
    top, slash, bottom = value.strip().replace("%", "/100").partition("/")
    try:
        return float(top) / float(bottom if slash else 1)
    except (ValueError, ZeroDivisionError):
        remedy = "Give a number, as 0.25, 25% or 1/4."
        raise DecibanError(f"{flag} gives {name!r} the value {value!r}. {remedy}") from None


def kept_columns(source: Source, keep: Many) -> list[str]:
    """The columns of --keep, as the source spells them."""
    return list(dict.fromkeys(source.names[locate(source, name)] for name in keep or ()))


def named_target(target: str | None, source: Source) -> str:
    if target is None:
        raise DecibanError(
            f"Name the column to predict with --target. {source.name} has "
            f"{listing(source.names, most=25)}."
        )
    return target


class Files(Flags):
    """How to read DATA."""

    encoding: str = option("NAME", "The data's encoding.", "utf-8")
    sheet: str | None = option("NAME", "The sheet of a workbook.")
    no_header: bool = switch("The first row is data; columns are named 0, 1, ...")
    delimiter: str | None = option("CHAR", "What separates cells.")
    decimal: str | None = option("CHAR", "The decimal mark: . or ,")
    day_first: bool | None = switch(
        "How to read 01/02/2024.", None, name="--day-first/--month-first"
    )
    query: str | None = option("SQL", "The rows of a database.")
    table: str | None = option("NAME", "The table of a database.")
    related: Many = _of_related("NAME=EVENTS", _EVENTS)
    on: Many = _of_related("COL", "The key, or COL=ITS_NAME_IN_EVENTS: of all, or of each table.")
    event_time: Many = _of_related("COL", "The events' dates or numbers.")
    until: Many = _of_related("COL", "The cut-off: a column of DATA, or a value.")

    def read(self, path: str, *models: Estimator) -> Source:
        """DATA. Models know how their related tables are joined, and what those are called."""
        saved = {r.name: r for model in models for r in model.model_.schema.related}
        source = self._open(path, sheet=self.sheet, query=self.query, table=self.table)
        given = self._events()
        if len(given) == len(saved) == 1:
            given = dict(zip(saved, given.values(), strict=True))
        elif not given and is_database(path):
            given = {name: name for name in saved if name not in source.names}
        if models and (unknown := given.keys() - saved):
            raise DecibanError(
                f"The model was trained without a related table {min(unknown)!r}. "
                + (f"Write NAME=EVENTS, for {listing(saved)}." if saved else "Drop --related.")
            )
        related = {}
        for at, (name, events) in enumerate(given.items()):
            on, time, until = (self._nth(flag, at, len(given)) for flag in _JOINING)
            key: Any = on and (tuple(on.split("=", 1)) if "=" in on else on)
            if old := saved.get(name):
                key, time = key or old.on, time or old.time
                until = until or (old.until if old.until in source.names else None)
            if not key:
                raise DecibanError(f"Name the column that joins {name} to DATA, with --on.")
            related[name] = Related(self._open_events(name, events, path), key, time, until)
        if not related:
            if any(getattr(self, flag) for flag in _JOINING):
                raise DecibanError("--on, --event-time and --until need a table. Add --related.")
            return source
        from deciban.tables.related import summarised

        source = read(source, related=related)
        return summarised(source, tuple(saved.values())) if saved else source

    @property
    def inputs(self) -> list[str]:
        """What is read beside DATA."""
        return list(self._events().values())

    def _events(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for text in self.related or ():
            named = not os.path.exists(text) and re.fullmatch(r"(?s)(\w+)=(.+)", text)  # noqa: PTH110
            name, events = named.groups() if named else (stem(text), text)
            if found.setdefault(name, events) != events:
                raise DecibanError(f"Two related tables are called {name!r}. Write NAME=EVENTS.")
        return found

    def _nth(self, flag: str, at: int, n_tables: int) -> str | None:
        """What a flag says of one related table. An empty value says nothing."""
        values: list[str] = getattr(self, flag) or [""]
        if len(values) not in (1, n_tables):
            raise DecibanError(
                f"{typed(flag)} is given {len(values)} times, for "
                f"{counted(n_tables, 'related table')}. Give it once, or once for each."
            )
        return values[at % len(values)] or None

    def _open_events(self, name: str, events: str, data: str) -> Source:
        if is_database(events):
            return self._open(events, table=None if name == stem(events) else name)
        if is_database(data) and re.match(r"(?i)\s*(select|with)\s", events):
            return self._open(data, query=events)
        if is_database(data) and (events.isidentifier() or not glob.glob(events)):  # noqa: PTH207
            return self._open(data, table=events)
        return self._open(events)

    def _open(self, path: str, **part: Any) -> Source:
        part |= {"delimiter": self.delimiter, "decimal": self.decimal, "day_first": self.day_first}
        return read(path, encoding=self.encoding, header=not self.no_header, **part)


def stem(data: str) -> str:
    """A name after DATA, for a file or a table."""
    if "://" in data:
        data = without_password(data).partition("?")[0].rpartition("@")[2]
    name = Path(Path(data).resolve().name.removesuffix(".gz")).stem
    return re.sub(r"[*?\[\]:]", "", name).strip("-_. ") or "data"


class Decisions(Flags):
    """Priors and costs."""

    prior: Many = option("CLASS=P", "A class's prior, given for every class; or 'uniform'.")
    cost: Many = option("TRUE:PREDICTED=COST", "The cost of one mistake; others cost 1.")

    def set_on(self, model: Estimator, keys: list[str]) -> None:
        """Set those that were given, on an estimator whose classes have these keys."""
        if self.prior == ["uniform"]:
            model.set_params(priors="uniform")
        elif self.prior:
            model.set_params(priors=numbers(self.prior, "--prior", "CLASS=P"))
        if costs := numbers(self.cost, "--cost", "TRUE:PREDICTED=COST"):
            model.set_params(costs={_pair(pair, keys): cost for pair, cost in costs.items()})

    def apply(self, model: Estimator) -> None:
        """Set these on a fitted model, in place of its own."""
        self.set_on(model, model.model_.counts.keys)
        check_decisions(model.priors, model.costs, model.model_.counts.classes)


def _pair(text: str, keys: list[str]) -> tuple[str, str]:
    """TRUE:PREDICTED as two labels, which may themselves hold colons."""
    splits = [(text[:at], text[at + 1 :]) for at, mark in enumerate(text) if mark in ":,"]
    if not splits:
        raise DecibanError(f"--cost names {text!r}. Write two classes, as TRUE:PREDICTED=COST.")
    return max(splits, key=lambda pair: sum(label_key(label) in keys for label in pair))


class Inputs(Flags):
    """The model and its rows."""

    model_path: ModelPath
    data: DataPath
    jobs: Jobs = None
    files: Files

    @cached_property
    def model(self) -> Estimator:
        return load(self.model_path).set_params(n_jobs=self.jobs)

    def rows(self) -> Source:
        return self.files.read(self.data, self.model)

    def check(self, output: Path | None) -> None:
        check_output(output, self.data, self.model_path, *self.files.inputs)


class Query(Inputs):
    """The rows to classify: DATA, or one text."""

    data: OptionalData = None  # type: ignore[assignment]
    text: str | None = option("TEXT", "One text to classify, in place of DATA.")
    text_column: str | None = option("COL", "The column for --text, if there are several.")

    def rows(self) -> Source:
        if (self.data is None) == (self.text is None):
            raise DecibanError("Give either a DATA file or --text, but not both.")
        if self.text is None:
            return super().rows()
        schema, held = self.model.model_.schema, self.model.model_.counts.statistics
        if not (texts := [column.name for column in schema.used if column.stored == "text"]):
            raise DecibanError("The model has no text column for --text. Give a DATA file.")
        if self.text_column not in (None, *texts):
            raise DecibanError(f"The text columns are {listing(texts)}. Give one of them.")
        tallies = [(m.columns[0], x) for m, x in reversed(held.items()) if isinstance(x, Tally)]
        size = {name: tally.totals.sum() for name, tally in tallies}
        chosen = self.text_column or max(texts, key=lambda name: size.get(name, 0))
        if len(texts) > 1 and self.text_column is None:
            note(f"The text was taken as column {chosen!r}. Choose another with --text-column.")
        return as_source({name: [None] for name in schema.input_names} | {chosen: [self.text]})


class Training(Flags):
    """Which model to train."""

    target_kind: str | None = option("KIND", "class, tags, amount or grade.  [default: class]")
    order: str | None = option("A,B,C", "The names of the grades, lowest first.")
    separator: str | None = option("TEXT", "What stands between tags.  [default: | ; or ,]")
    plain: bool = switch("Train the textbook model.")
    column: Many = option("NAME=KIND", "Declare a column's kind or family.")
    alpha: float | None = option("A", "Smoothing, with --plain.  [default: 1]")
    ngrams: int | None = option("N", "The longest run of words.  [default: 2; 1 with --plain]")
    pairs: int | None = option("N", "The most pairs of columns to use; 0 for none.")
    no_characters: bool = switch("Count only words, and no runs of characters.")
    no_word_weights: bool = switch("Fit no weight for each word: use only its counts.")
    monotone: Many = option("COL=CLASS", "More of COL never counts against CLASS.")
    special_code: Many = option("COL=X", "In a monotone COL, X is a code and no amount.")
    keep_rows: bool = switch("Hold a sample of the rows, to refit as more are learned.")
    half_life: float | None = option("ROWS", "A row counts half after so many more.")
    meaning: bool = switch("Read texts with a sentence encoder, downloaded once.", heading=_FEW)
    encoder: str | None = _of_few("NAME", "--meaning, with this model of the hub or folder.")
    descriptions: str | None = _of_few("FILE", "A table of classes, and a text to describe each.")
    unlabelled: bool = switch("Use the unlabelled rows too.", heading=_FEW)
    seed: int = option("S", "The seed of all that is random.", 0)
    jobs: Jobs = None

    def estimator(self, **others: Any) -> Estimator:
        """The unfitted model that the flags ask for. `others` are further parameters of it."""
        model, order = self._default(), self.order or ""
        codes = number_lists(self.special_code, "--special-code", "COL=X")
        renamed: dict[str, tuple[str, Any]] = {
            "order": ("order", order.split("," if "," in order else "<") if order else None),
            "column": ("columns", assignments(self.column, "--column", "NAME=KIND_OR_FAMILY")),
            "no_characters": ("characters", False),
            "no_word_weights": ("word_weights", False),
            "monotone": ("monotone", assignments(self.monotone, "--monotone", "COL=CLASS")),
            "special_code": ("special_codes", codes),
            "encoder": ("meaning", self.encoder or self.meaning),
            "descriptions": ("descriptions", self.descriptions and _described(self.descriptions)),
            "jobs": ("n_jobs", self.jobs),
        }
        known = model.get_params()
        for flag, value in (self.given() | others).items():
            name, value = renamed.get(flag, (flag, value))
            if value is not None and flag not in ("target_kind", "plain", "seed"):
                if name not in known:
                    raise DecibanError(self._misfit(typed(flag), model))
                model.set_params(**{name: value})
        return model.set_params(random_state=self.seed) if "random_state" in known else model

    def _default(self) -> Estimator:
        """The estimator for the kind of target."""
        implied = "grade" if self.order else "tags" if self.separator else "class"
        if (kind := _ESTIMATORS.get((named := self.target_kind or implied).lower())) is None:
            choices = ["class", "tags", "amount", "grade"]
            raise DecibanError(f"--target-kind {named!r} is unknown. {suggestion(named, choices)}")
        if self.plain and kind is not estimators.TunedNaiveBayes:
            raise DecibanError(f"A model of {kind.predicts} has no use for --plain. Drop it.")
        return NaiveBayes() if self.plain else kind()

    def _misfit(self, flag: str, model: Estimator) -> str:
        if self.plain:
            return f"{flag} is for the tuned model. Drop it, or --plain."
        if flag == "--alpha":
            return "The tuned model chooses its own smoothing. Drop --alpha, or add --plain."
        return f"A model of {model.predicts} has no use for {flag}. Drop it."


def _described(path: str) -> dict[str, str | None]:
    """Each class's text, from a table of a column of classes and maybe one of descriptions."""
    table = read(path).to_arrow()
    if table.num_columns > 2 or not table.num_rows:
        raise DecibanError(
            f"--descriptions takes a table with a header, and a row for each class: its name, and "
            f"maybe a text that describes it. {path!r} has {table.num_rows:,} rows of "
            f"{listing(table.column_names)}."
        )
    classes, *texts = (as_text(column.combine_chunks()).to_pylist() for column in table.columns)
    found: dict[str, str | None] = {}
    for label, text in zip(classes, texts[0] if texts else [None] * len(classes), strict=True):
        if not (label := (label or "").strip()):
            if text and text.strip():
                raise DecibanError(f"A description in {path!r} has no class. Give it one.")
        elif found.setdefault(label, text) != text:
            raise DecibanError(f"{path!r} describes {label!r} twice. Join the texts in one row.")
    return found
