"""Named expressions, sorted into subqueries so that each is worked out once for a row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

#: Starts every name of the query's own, which must differ from all of the table's.
OWN = "__deciban_"

#: The row of the user's table, in engines that score it in a correlated subquery.
ROW = f"{OWN}row"

_NAME = re.compile(rf"{OWN}\d+")


@dataclass(frozen=True)
class Stage:
    """One subquery: what it works out, and which values of the last one it keeps and drops."""

    added: dict[str, str]
    kept: list[str]
    dropped: list[str]

    @property
    def definitions(self) -> list[str]:
        return [f"{expression} AS {name}" for name, expression in self.added.items()]


class Stages:
    """Each expression goes into the first stage that comes after all the names which it uses."""

    def __init__(self) -> None:
        self._added: list[dict[str, str]] = []
        self._made: dict[str, int] = {}
        self._last_used: dict[str, int] = {}
        self._names: dict[str, str] = {}
        self._first = 0

    @property
    def width(self) -> int:
        """How many names have been given since the last `flush`."""
        return len(self._names)

    def let(self, expression: str) -> str:
        """The name under which later expressions can use this one."""
        if expression not in self._names:
            # A look-alike among users' words does no harm: it only keeps a value for longer.
            used = self._made.keys() & _NAME.findall(expression)
            stage = max([self._first, *(self._made[name] + 1 for name in used)])
            for name in used:
                self._last_used[name] = max(self._last_used[name], stage)
            if stage == len(self._added):
                self._added.append({})
            name = self._names[expression] = f"{OWN}{len(self._made)}"
            self._added[stage][name] = expression
            self._made[name] = self._last_used[name] = stage
        return self._names[expression]

    def flush(self) -> None:
        """Put what follows into new stages, since some engines limit a subquery's columns."""
        self._first, self._names = len(self._added), {}

    def leading_to(self, results: Sequence[str]) -> list[Stage]:
        """The stages in order, each dropping the values that no later one needs."""
        last_used = self._last_used | dict.fromkeys(results, len(self._added))
        stages, live = [], list[str]()
        for number, added in enumerate(self._added):
            kept = [name for name in live if last_used[name] > number]
            stages.append(Stage(added, kept, [name for name in live if last_used[name] <= number]))
            live = [*kept, *added]
        return stages


def joined(terms: Sequence[str], between: str = " + ", start: str = "(", most: int = 30) -> str:
    """Many terms in nested groups, since engines limit an expression's depth and arguments.

    >>> joined(list("abc"), most=2), joined(list("abc"), ", ", "max(", 2)
    ('((a + b) + c)', 'max(max(a, b), c)')
    """
    if len(terms) == 1:
        return terms[0]
    if len(terms) <= most:
        return f"{start}{between.join(terms)})"
    groups = [terms[at : at + most] for at in range(0, len(terms), most)]
    return joined([joined(group, between, start, most) for group in groups], between, start, most)


def nested(
    table: str, stages: Sequence[Stage], results: Sequence[str], except_: str
) -> tuple[str, Sequence[str], str]:
    """`select` for engines that can pass on all columns but some."""

    def star(dropped: Sequence[str]) -> str:
        return f"* {except_} ({', '.join(dropped)})" if dropped else "*"

    query = table
    for stage in stages:
        query = (
            "(SELECT "
            + ",\n  ".join([star(stage.dropped), *stage.definitions])
            + (f"\nFROM {query}) AS {OWN}stage")
        )
    return star([*stages[-1].kept, *stages[-1].added]), results, query


def chained(stages: Sequence[Stage], values: str) -> str:
    """The stages as a subquery on one ROW. An OFFSET stops the engine from merging them."""
    steps, source = [], ""
    for number, stage in enumerate(stages):
        columns = ",\n  ".join([*stage.kept, *stage.definitions])
        steps.append(f"{OWN}stage{number} AS (SELECT {columns}{source} LIMIT 1 OFFSET 0)")
        source = f"\nFROM {OWN}stage{number}"
    return "(WITH\n" + ",\n".join(steps) + f"\nSELECT {values}{source})"
