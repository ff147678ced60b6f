"""Predictions and explanations for the rows of a request, each read by itself."""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta, Struct

from deciban.errors import DecibanError, DecibanWarning, listing, suggestion
from deciban.estimators import Estimator
from deciban.model.answers import OF_CLASSES
from deciban.tables import Notes, Schema
from deciban.tables.names import Finder
from deciban.tables.reading import row_batch
from deciban.tables.related import summarised_row

MOST_ROWS, MOST_EXPLAINED = 10_000, 1000
#: An explanation takes some hundreds of bytes of memory for each byte of text.
MOST_EXPLAINED_BYTES = 1 << 20
_MOST_ANSWER_BYTES = 64 << 20
#: A longer text is scored as a batch, which takes less memory and lets other threads run.
_LONG_TEXT = 20_000

Value: TypeAlias = str | int | float | bool
#: A list is a vector, or the events of a related table.
Row: TypeAlias = dict[str, Value | list[str | float | dict[str, Value | None] | None] | None]
Record: TypeAlias = dict[str, Any]
Share = Annotated[float, Meta(ge=0, le=1)]
#: In JSON, 3.0 is as much a whole number as 3.
Top = Annotated[float, Meta(ge=1, le=100_000, multiple_of=1)]

encoded = msgspec.json.Encoder(enc_hook=lambda x: x.item() if hasattr(x, "item") else str(x)).encode

_NOTES: ContextVar[Notes | None] = ContextVar("notes", default=None)
_ADVICE_OF_FLAGS = re.compile(r"(?<=\. )[A-Z](?:(?!\. ).)* \(?--(?!new-classes)[a-z].*")
_PLAIN_CELLS = "Send a number without quotes, and a date as 2024-06-30."


class TooLargeError(DecibanError):
    """A request, or its answer, is past a limit."""


class Policy(Struct, kw_only=True, forbid_unknown_fields=True):
    """How probabilities become an answer. The operator gives one, and a request may amend it."""

    min_confidence: Share | None = None
    min_familiarity: Share | None = None
    #: CLASS=P: that class is the answer from this probability on, and never below it.
    cut: str | dict[str, Share] | None = None
    coverage: Annotated[float, Meta(gt=0, lt=1)] | None = None
    top: Top | None = None

    def under(self, defaults: "Policy") -> "Policy":
        own = {name: getattr(self, name) for name in Policy.__struct_fields__}
        return msgspec.structs.replace(defaults, **{k: v for k, v in own.items() if v is not None})


class Query(Policy, kw_only=True):
    """Rows to predict. Without `monitor`, they are left out of the recent figures."""

    rows: Annotated[list[Row], Meta(max_length=MOST_ROWS)]
    monitor: bool = True


class Question(Struct, forbid_unknown_fields=True):
    """Rows to explain: by default all the evidence for each prediction against its runner-up."""

    rows: Annotated[list[Row], Meta(max_length=MOST_EXPLAINED)]
    label: Value | None = None
    against: Value | None = None
    top: Top | None = None


def collect_warnings() -> None:
    """From now on, a warning about a row joins that row's notes."""
    show = warnings.showwarning

    def collect(message: Any, category: type[Warning], *more: Any, **named: Any) -> None:
        if not issubclass(category, DecibanWarning):
            show(message, category, *more, **named)
        elif notes := _NOTES.get():
            notes.add(str(message))

    warnings.simplefilter("always", DecibanWarning)
    warnings.showwarning = collect


@contextmanager
def noting() -> Iterator[Notes]:
    """The notes on one row. Its error gives a remedy that suits JSON, and not a file."""
    previous = _NOTES.set(notes := Notes())
    try:
        yield notes
    except DecibanError as error:
        raise DecibanError(_ADVICE_OF_FLAGS.sub(_PLAIN_CELLS, str(error))) from None
    finally:
        _NOTES.reset(previous)


def input_names(schema: Schema) -> Sequence[str]:
    """The keys that the model reads in a row."""
    return schema.input_names if schema.spread else [column.name for column in schema.used]


def completed(row: Row, schema: Schema) -> tuple[Row, tuple[str, ...]]:
    """The row with every column, and those that it lacked."""
    if nested := schema.related and tuple(one for one in schema.related if one.name in row):
        row = summarised_row(row, nested)
    names = input_names(schema)
    if all(map(row.__contains__, names)):
        return row, ()
    given = Finder(list(row), "the row")
    absent = tuple(name for name in names if given.find(name) is None)
    return row | dict.fromkeys(absent), absent


def _refuse_misspelling(row: Row, absent: Sequence[str], schema: Schema) -> None:
    """A key that the model does not know is harmless, unless the row also lacks a column."""
    others = [x for one in schema.related for x in (one.name, one.until, *one.on)]
    names = [*schema.input_names, *filter(None, [schema.target, schema.weight, *others])]
    known = Finder(names, "the model")
    for key in (key for key in row if known.find(key) is None):
        raise DecibanError(
            f"The model has no column {key!r}, and the row lacks {listing(absent)}. "
            + suggestion(key, [*absent, *(one.name for one in schema.related)])
        )


def _for_each(
    model: Estimator,
    rows: Iterable[Row],
    answer: Callable[[Row, Sequence[str], Notes], Record],
    failed: Record,
) -> Iterator[Record]:
    """Each row's answer with its notes, or else `failed` with its error."""
    schema = model.model_.schema
    for given in rows:
        try:
            with noting() as notes:
                row, absent = completed(given, schema)
                if absent:
                    _refuse_misspelling(given, absent, schema)
                    notes.add(f"The row has no {listing(absent)}, which counted as unknown.")
                record = answer(row, absent, notes)
            yield record | {"notes": notes.messages()}
        except DecibanError as error:
            yield failed | {"error": str(error), "notes": []}


def predictions(model: Estimator, rows: Iterable[Row], policy: Policy) -> Iterator[Record]:
    fitted, short = model.model_, Notes()
    given = {name: getattr(policy, name) for name in OF_CLASSES}
    answers = model.answers(**{name: None if x == 0 else x for name, x in given.items()})
    sets = model._sets(policy.coverage, short) if policy.coverage else None

    def answer(row: Row, absent: Sequence[str], notes: Notes) -> Record:
        scorer = answers.scorer.unknown(absent) if absent else answers.scorer
        is_long = any(type(cell) is str and len(cell) > _LONG_TEXT for cell in row.values())
        if batch := row_batch(row, fitted.schema) if is_long or policy.min_familiarity else None:
            (p,) = scorer.probabilities(batch, notes)
        else:
            p = np.array([*scorer.probabilities_one(fitted.read_row(row)).values()])
        record = answers.record(p, batch)
        if sets:
            (record["set"],) = sets(p[None])
            notes.absorb(short)
        if policy.top and "probabilities" in record:
            ranked = sorted(record["probabilities"].items(), key=lambda pair: -pair[1])
            record["probabilities"] = dict(ranked[: int(policy.top)])
        return record

    return _for_each(model, rows, answer, {"prediction": None})


def explanations(model: Estimator, question: Question) -> Iterator[Record]:
    explainer = model.explainer(question.label, question.against)
    top = int(question.top) if question.top else None

    def answer(row: Row, absent: Sequence[str], notes: Notes) -> Record:
        batch = row_batch(row, model.model_.schema)
        (why,) = (explainer.unknown(absent) if absent else explainer).explanations(batch, notes)
        return {**why.to_json(top), "texts": why.texts}

    records = _for_each(model, question.rows, answer, {})
    return ({"row": number} | record for number, record in enumerate(records, 1))


def packed(records: Iterable[Record]) -> list[msgspec.Raw]:
    """Records as JSON, which takes a tenth of their memory, up to the limit of an answer."""
    found, size = [], 0
    for record in records:
        found.append(msgspec.Raw(encoded(record)))
        if (size := size + len(found[-1])) > _MOST_ANSWER_BYTES:
            raise TooLargeError(f"The answer is over {_MOST_ANSWER_BYTES >> 20} MB without `top`.")
    return found


def trial(model: Estimator, policy: Policy) -> Record:
    """The answer for a row of no consequence, which fails if the model cannot answer."""
    schema = model.model_.schema
    texts = {column.name: "A trial" for column in schema.used if column.stored == "text"}
    (record,) = predictions(model, [dict.fromkeys(input_names(schema)) | texts], policy)
    if "error" in record:
        raise DecibanError(record["error"])
    return record
