"""deciban bayes"""

import math
from collections.abc import Sequence
from dataclasses import asdict

from deciban.cli.command import option
from deciban.cli.options import Json, assignment
from deciban.cli.terminal import finite, say, say_json, say_tables
from deciban.errors import DecibanError
from deciban.reasoning import Hypotheses
from deciban.reasoning.hypotheses import Frequencies, natural_frequencies
from deciban.tables.output import Table

_HEADINGS = "Hypothesis", "Prior", "Likelihood", "Posterior", "Evidence (decibans)"


def bayes(
    prior: list[str] | None = option(
        "NAME=P", "A hypothesis and its probability.  [default: all equal]"
    ),
    odds: list[str] | None = option("NAME=N", "In place of --prior, a number in proportion to it."),
    likelihood: list[str] | None = option(
        "NAME=P",
        "How probable the evidence is under a hypothesis. For a second, independent "
        "observation, give every hypothesis another.",
    ),
    json: Json = False,
) -> None:
    """Apply Bayes' rule to priors and likelihoods. Write them as 0.25, 25% or 1/4.

    Example:
      deciban bayes --prior ill=0.008 --prior well=0.992 \\
                    --likelihood ill=0.98 --likelihood well=0.03
    """
    if prior and odds:
        raise DecibanError("--prior and --odds say the same. Use one of them for every hypothesis.")
    flag = "--odds" if odds else "--prior"
    priors, likelihoods = _numbers(odds or prior, flag), _numbers(likelihood, "--likelihood")
    if twice := next((name for name, values in priors.items() if len(values) > 1), None):
        raise DecibanError(f"{flag} gives {twice!r} two values. Keep one.")
    if not likelihoods or len(priors or likelihoods) < 2:
        raise DecibanError(
            "Bayes' rule weighs two or more hypotheses. Give each one a --likelihood NAME=P and, "
            "unless they are equally probable, a --prior NAME=P."
        )
    given = {name: p for name, (p,) in priors.items()}
    hypotheses = Hypotheses(odds=given) if odds else Hypotheses(given or list(likelihoods))
    for turn in range(max(map(len, likelihoods.values()))):
        hypotheses.update({name: ps[turn] for name, ps in likelihoods.items() if turn < len(ps)})
    joint = {name: math.prod(likelihoods[name]) for name in hypotheses}
    before, after = hypotheses.priors, hypotheses.posteriors
    rivalled = [name for name in hypotheses if any(p for x, p in before.items() if x != name)]
    decibans = {x: hypotheses.decibans(x) if x in rivalled else math.nan for x in hypotheses}
    are_densities = any(p > 1 for values in likelihoods.values() for p in values)
    frequencies = None if are_densities else natural_frequencies(before, joint)
    if json:
        found = {
            "priors": before,
            "likelihoods": finite(joint),
            "posteriors": after,
            "decibans": finite(decibans),
            "map": hypotheses.map,
            "maximum_likelihood": hypotheses.maximum_likelihood,
        }
        return say_json(found | {"frequencies": frequencies and asdict(frequencies)})
    evidence = {name: "" if math.isnan(x) else f"{x:+.2f}" for name, x in decibans.items()}
    rows = [[x, *(f"{p[x]:.6g}" for p in (before, joint, after)), evidence[x]] for x in hypotheses]
    say_tables([Table("", _HEADINGS, rows)])
    say("", f"Most probable (MAP): {_best(after)}")
    say(f"Maximum likelihood:  {_best(hypotheses.log_likelihoods)}", "")
    if frequencies:
        _say_frequencies(frequencies)
    elif are_densities:
        say("A likelihood above 1 is a density, so it cannot be told as a count of cases.")
    else:
        say("The evidence is too rare to be told as a count of cases.")


def _numbers(texts: Sequence[str] | None, flag: str) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for name, value in (assignment(text, flag, "NAME=P") for text in texts or ()):
        top, slash, bottom = value.strip().replace("%", "/100").partition("/")
        try:
            number = float(top) / float(bottom if slash else 1)
        except (ValueError, ZeroDivisionError):
            raise DecibanError(
                f"{flag} gives {name!r} the value {value!r}. Give a number, as 0.25, 25% or 1/4."
            ) from None
        found.setdefault(name.strip(), []).append(number)
    return found


def _best(scores: dict[str, float]) -> str:
    top = max(scores.values())
    tied = [name for name, score in scores.items() if math.isclose(score, top, rel_tol=1e-12)]
    return " and ".join(tied) + " (a tie)" * (len(tied) > 1)


def _about(n: float) -> str:
    return "none" if not n else "fewer than 1" if n < 0.5 else f"about {n:,.0f}"


def _say_frequencies(found: Frequencies) -> None:
    for position, (name, n) in enumerate(found.holds.items()):
        start = f"Of {found.cases:,} cases," if not position else "Of the same cases,"
        shown = _about(found.show[name])
        say(f"{start} {_about(n)} are {name}, and {shown} of those show the evidence.")
    parts = ", ".join(f"{_about(n)} {name}" for name, n in found.show.items())
    say(f"So {_about(sum(found.show.values()))} show the evidence: {parts}.")
