"""Named expressions, sorted into subqueries so that each is worked out once for a row."""

import re
from collections.abc import Sequence
from typing import NamedTuple

#: Starts every name of the query's own, which must differ from all of the table's.
OWN = "__dcb_"

#: The row of the user's table, in engines that score it in a correlated subquery.
ROW = f"{OWN}row"

_NAME = re.compile(rf"{OWN}\d+")


class Stage(NamedTuple):
    """One subquery: what it works out, and which values of the last one it keeps and drops."""

    definitions: list[str]
    kept: list[str]
    dropped: list[str]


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
        if expression in self._made:
            return expression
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

    def _leading_to(self, results: Sequence[str]) -> tuple[list[Stage], list[str]]:
        """The stages, each dropping what no later one needs, and the names left at the end."""
        last_used = self._last_used | dict.fromkeys(results, len(self._added))
        stages, live = [], list[str]()
        for number, added in enumerate(self._added):
            kept = [name for name in live if last_used[name] > number]
            dropped = [name for name in live if last_used[name] <= number]
            stages.append(Stage([f"{x} AS {name}" for name, x in added.items()], kept, dropped))
            live = [*kept, *added]
        return stages, live

    def nested(self, table: str, results: Sequence[str], except_: str) -> tuple[str, str]:
        """For engines that can pass on all columns but some: the table's own, and the subquery."""
        stages, left = self._leading_to(results)
        for stage in stages:
            star = f"* {except_} ({', '.join(stage.dropped)})" if stage.dropped else "*"
            columns = ",\n  ".join([star, *stage.definitions])
            table = f"(SELECT {columns}\nFROM {table}) AS {OWN}stage"
        return f"* {except_} ({', '.join(left)})", table

    def chained(self, results: Sequence[str], values: str) -> str:
        """A subquery on one ROW. An OFFSET stops the engine from merging the stages."""
        steps, source = [], ""
        for number, stage in enumerate(self._leading_to(results)[0]):
            columns = ",\n  ".join([*stage.kept, *stage.definitions])
            steps.append(f"{OWN}stage{number} AS (SELECT {columns}{source} LIMIT 1 OFFSET 0)")
            source = f"\nFROM {OWN}stage{number}"
        return "(WITH\n" + ",\n".join(steps) + f"\nSELECT {values}{source})"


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
