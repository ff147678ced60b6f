"""Classes and users' words as a page shows them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import regex

from deciban.display.html import _environment
from deciban.display.wording import spelled
from deciban.model.explanations import Evidence, Explanation
from deciban.model.explanations.explanation import scaled
from deciban.report.palette import page_colours
from deciban.tables import printable

_SAYS_NOTHING = regex.compile(r"yes|no|true|false|.|[-+\d.]+", regex.IGNORECASE)
_BLANK = regex.compile(r"[\p{M}\p{Cf}\p{Cc}\p{Z}]+")


@dataclass(frozen=True)
class NamedClass:
    label: Any
    name: str
    colour: str | None


def named_classes(classes: Sequence[Any], target: str | None) -> list[NamedClass]:
    """A bare Yes or 1 says nothing, so such classes are named with the target.

    >>> [one.name for one in named_classes(["No", "Yes"], "Churn")]
    ['Churn: No', 'Churn: Yes']
    """
    is_bare = any(_SAYS_NOTHING.fullmatch(str(label)) for label in classes)
    prefix = f"{target or 'Class'}: " if is_bare else ""
    pairs = zip(classes, page_colours(len(classes)), strict=True)
    return [NamedClass(label, f"{prefix}{label}", colour) for label, colour in pairs]


def visible(text: object, most: int = 300) -> str:
    r"""Users' text on one line, whole unless it is very long. What has no glyph is named.

    >>> visible("\ufe0f")
    '(invisible U+FE0F)'
    """
    if _BLANK.fullmatch(text := str(text)):
        return f"(invisible {' '.join(f'U+{ord(point):04X}' for point in text[:5])})"
    line = printable(" ".join(text.splitlines()))
    return line if len(line) <= most else line[: most - 1] + "…"


def evidence_lines(found: Explanation, most: int) -> list[Evidence]:
    """`Explanation.steps`, without the items that say nothing."""
    return replace(found, evidence=tuple(x for x in found.evidence if x.decibans)).steps(most)


def findings(item: Evidence) -> list[tuple[str, str]]:
    """An item's column and value or, for a pair, each column beside its own value."""
    names = item.column.split(" × ")
    if isinstance(item.value, tuple) and len(item.value) == len(names):
        return list(zip(names, map(spelled, item.value), strict=True))
    blank = isinstance(item.value, str) and _BLANK.fullmatch(item.value)
    return [(item.column, item.value if blank else item.finding)]


_environment("deciban.report").globals.update(
    evidence_lines=evidence_lines, findings=findings, scaled=scaled
)
