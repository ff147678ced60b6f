"""Named expressions, sorted into subqueries so that each is worked out once for a row."""

import re
from collections.abc import Sequence

#: Starts every name of the query's own, which must differ from all of the table's.
OWN = "__dcb_"

#: The row of the user's table, in engines that score it in a correlated subquery.
ROW = f"{OWN}row"

_NAME = re.compile(rf"{OWN}\d+")


class Stages:
    """Each expression goes into the first stage that comes after all the names which it uses."""

    def __init__(self) -> None:
        self._added: list[list[str]] = []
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
                self._added.append([])
            name = self._names[expression] = f"{OWN}{len(self._made)}"
            self._added[stage].append(f"{expression} AS {name}")
            self._made[name], self._last_used[name] = stage, stage + 1
        return self._names[expression]

    def flush(self) -> None:
        """Put what follows into new stages, since some engines limit a subquery's columns."""
        self._first, self._names = len(self._added), {}

    def nested(self, table: str, results: Sequence[str], except_: str) -> tuple[str, str]:
        """For engines that can pass on all columns but some: the table's own, and the subquery."""
        last_used = self._last_used | dict.fromkeys(results, len(self._added))

        def star(stage: int) -> str:
            dropped = ", ".join(name for name, last in last_used.items() if last == stage)
            return f"* {except_} ({dropped})" if dropped else "*"

        for stage, added in enumerate(self._added):
            columns = ",\n  ".join([star(stage), *added])
            table = f"(SELECT {columns}\nFROM {table}) AS {OWN}stage"
        return star(len(self._added)), table

    def chained(self, results: Sequence[str], values: str) -> str:
        """A subquery on one ROW. An OFFSET stops the engine from merging the stages."""
        last_used = self._last_used | dict.fromkeys(results, len(self._added))
        steps, source = [], ""
        for stage, added in enumerate(self._added):
            kept = [name for name, made in self._made.items() if made < stage < last_used[name]]
            columns = ",\n  ".join([*kept, *added])
            steps.append(f"{OWN}stage{stage} AS (SELECT {columns}{source} LIMIT 1 OFFSET 0)")
            source = f"\nFROM {OWN}stage{stage}"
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
