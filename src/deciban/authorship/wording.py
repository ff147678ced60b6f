"""The phrases that the terminal and the report share."""

from typing import Any

from deciban.authorship.verification import ErrorRates

_FEW_OUTSIDERS = 5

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


def rate(share: float | None) -> str:
    """
    >>> rate(0.117), rate(0.0), rate(None)
    ('12%', '<1%', 'not measured')
    """
    return "not measured" if share is None else "<1%" if share < 0.005 else f"{share:.0%}"


def reliability(rates: ErrorRates, *, has_background: bool) -> str:
    """How far an answer of "this author" or "none of these" can be trusted."""
    sentences = []
    if rates.false_acceptance is not None:
        sentences.append(
            f"False acceptance: {rate(rates.false_acceptance)} of outsiders' texts of this length "
            f"passed, in trials on {rates.outsiders:,} author{'s' * (rates.outsiders > 1)}"
            + (", who are too few to rely on." if rates.outsiders < _FEW_OUTSIDERS else ".")
        )
    elif rates.false_rejection is not None:
        sentences.append("False acceptance: not measured, since that takes a third author.")
    if rates.false_rejection is not None:
        sentences.append(
            f"False rejection: {rate(rates.false_rejection)} of true authors' texts were turned "
            f"away, in trials on {rates.works:,} works."
        )
    elif rates.false_acceptance is not None:
        sentences.append("False rejection: not measured, since that takes second works.")
    else:
        sentences.append("No error rates were measured for such a text.")
    if not has_background:
        sentences.append(
            "The probabilities suppose that a known author wrote the text, and an outsider can "
            "get over 99.9%. To test that, give other authors' works as a background."
        )
    return " ".join(sentences)


def feature(spelling: str, feature_set: str) -> str:
    """Trigrams begin and end with spaces, which have to be seen.

    >>> feature(" up", "cng"), feature("on the", "bigrams")
    ('␣up', 'on the')
    """
    return spelling.replace(" ", "␣") if feature_set in ("cng", "mfc") else spelling
