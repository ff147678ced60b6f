"""The phrases that the terminal and the report share."""

from typing import Any

NOBODY = "none of these"


def name(author: Any) -> str:
    return NOBODY if author is None else str(author)


def percent(probability: float) -> str:
    """No corpus has enough works to vouch for more digits than these.

    >>> percent(0.5), percent(0.99999), percent(1e-9)
    ('50.0%', '>99.9%', '<0.1%')
    """
    if probability > 0.999:
        return ">99.9%"
    return "<0.1%" if probability < 0.001 else f"{probability:.1%}"


def feature(spelling: str, feature_set: str) -> str:
    """Trigrams begin and end with spaces, which have to be seen.

    >>> feature(" up", "cng"), feature("on the", "bigrams")
    ('␣up', 'on the')
    """
    return spelling.replace(" ", "␣") if feature_set == "cng" else spelling
