"""Values of every kind, for the law that a value gives the same evidence however it arrives."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

import pyarrow as pa

from deciban import NaiveBayes
from deciban.tables import KINDS

TOKYO = dt.timezone(dt.timedelta(hours=9))


@dataclass(frozen=True)
class Example:
    """Typed values in a column "x": some that point to the class "a", and some to "b"."""

    kind: str
    name: str
    a: list
    b: list
    #: The Arrow type, where the values do not settle it.
    type: pa.DataType | None = None
    #: How a file of text writes a value.
    write: Callable[[object], str] = str
    #: Whether that text is refused, rather than read.
    text_is_refused: bool = False

    @property
    def training(self):
        return self.a * 4 + self.b * 4

    @property
    def labels(self):
        return ["a"] * 4 * len(self.a) + ["b"] * 4 * len(self.b)

    @property
    def queries(self):
        return [*self.a, *self.b, None]

    def texts(self, values):
        return [None if value is None else self.write(value) for value in values]

    def table(self, values):
        return pa.table({"x": pa.array(values, self.type)})

    def fit(self, X=None, estimator=NaiveBayes):
        X = self.table(self.training) if X is None else X
        return estimator(columns={"x": self.kind}).fit(X, self.labels)


def _moments(zone=None):
    first = dt.datetime(2024, 1, 31, 9, 30, tzinfo=zone)
    days = [first + dt.timedelta(days=n) for n in (0, 20, 45, 70)]
    return days[:2], days[2:]


_DAYS = [[moment.date() for moment in side] for side in _moments()]
_SPANS = [[dt.timedelta(hours=n) for n in side] for side in ((0.5, 9), (20, 30))]
_TIMES = [dt.time(0, 5), dt.time(23, 30, 15)], [dt.time(9, 30), dt.time(12, 0)]
_PRICES = [Decimal("0.10"), Decimal("1.50")], [Decimal("2.00"), Decimal("3.25")]
_UUIDS = [UUID(int=0x9E3779B97F4A7C15 * 0xFEDCBA9876543210 // n) for n in (1, 2, 3)]

EXAMPLES = [
    Example("number", "floats", [-1.5, 0.25], [1.75, 3.0]),
    Example("number", "integers", [1, 4], [6, 9]),
    Example("number", "decimals", *_PRICES),
    Example("number", "durations", *_SPANS, text_is_refused=True),
    Example("boolean", "flags", [True], [False]),
    Example("boolean", "letters", [True], [False], write=lambda flag: "ft"[flag]),
    Example("date", "days", *_DAYS),
    Example("date", "timestamps", *_moments()),
    Example("date", "zoned", *_moments(TOKYO), write=dt.datetime.isoformat),
    Example("time", "clock", *_TIMES),
    Example("time", "halves", *_TIMES, write=lambda time: f"{time:%I:%M:%S %p}".lstrip("0")),
    Example(
        "address", "urls", ["a.example/big_offer", "/offer12/é"], ["ann@news.example", "/%20news"]
    ),
    Example("category", "words", ["red", "żółty"], ["New York", "o'clock"]),
    Example("category", "integers", [1, 12345678901234567], [-3, 12345678901234568]),
    Example("category", "floats", [0.1, 2.0], [1e-7, 2.5]),
    Example("category", "decimals", *_PRICES),
    Example("category", "codes", [7, 10], [42, 100], write="{:03}".format),
    Example("category", "flags", [True], [False]),
    Example("category", "letters", [True], [False], write=lambda flag: "ft"[flag]),
    Example("category", "days", *_DAYS),
    Example("category", "timestamps", *_moments(), write=dt.datetime.isoformat),
    Example("category", "zoned", *_moments(TOKYO)),
    Example("category", "durations", *_SPANS),
    Example("category", "uuids", _UUIDS[:2], _UUIDS[2:], pa.uuid()),
    Example("text", "sentences", ["Cheap pills, now", "café offer"], ["See you at 9", "the plan"]),
    Example("vector", "counts", [[2, 0, 1], [3, 1, 0]], [[0, 2, 2], [0, 1, 4]]),
    Example("embedding", "floats", [[0.5, -1.0], [0.25, -0.5]], [[-0.5, 0.0], [0.25, 0.5]]),
]

#: The kinds that lack an example, and so are not held to the law.
UNTESTED = {name for name, kind in KINDS.items() if kind.stored != "nothing"} - {
    example.kind for example in EXAMPLES
}
