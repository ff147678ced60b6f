"""deciban bayes"""

import math
from dataclasses import asdict

from deciban.cli.command import Many, option
from deciban.cli.options import Json, number_lists, numbers
from deciban.cli.terminal import finite, say, say_json, say_tables
from deciban.errors import DecibanError
from deciban.reasoning import Hypotheses
from deciban.reasoning.hypotheses import Frequencies, natural_frequencies
from deciban.tables.output import Table

_HEADINGS = "Hypothesis", "Prior", "Likelihood", "Posterior", "Evidence (decibans)"


def bayes(
    prior: Many = option("NAME=P", "A hypothesis and its probability.  [default: all equal]"),
    odds: Many = option("NAME=N", "In place of --prior, a number in proportion to it."),
    likelihood: Many = option("NAME=P", "How probable the evidence is under a hypothesis."),
    json: Json = False,
) -> None:
    """Apply Bayes' rule to priors and likelihoods. Write them as 0.25, 25% or 1/4.

    For a second, independent observation, give every hypothesis another --likelihood.

    Example:
      deciban bayes --prior ill=0.008 --prior well=0.992 \\
                    --likelihood ill=0.98 --likelihood well=0.03
    """
    if prior and odds:
        raise DecibanError("--prior and --odds say the same. Use one of them for every hypothesis.")
    priors = numbers(odds or prior, "--odds" if odds else "--prior", "NAME=P")
    likelihoods = number_lists(likelihood, "--likelihood", "NAME=P")
    if not likelihoods or len(priors or likelihoods) < 2:
        raise DecibanError(
            "Bayes' rule weighs two or more hypotheses. Give each one a --likelihood NAME=P and, "
            "unless they are equally probable, a --prior NAME=P."
        )
    hypotheses = Hypotheses(odds=priors) if odds else Hypotheses(priors or list(likelihoods))
    for turn in range(max(map(len, likelihoods.values()))):
        hypotheses.update({name: ps[turn] for name, ps in likelihoods.items() if turn < len(ps)})
    joint = {name: math.prod(likelihoods[name]) for name in hypotheses}
    before, after = hypotheses.priors, hypotheses.posteriors
    rivalled = [name for name in hypotheses if any(p for x, p in before.items() if x != name)]
    decibans = {x: hypotheses.decibans(x) if x in rivalled else math.nan for x in hypotheses}
    are_densities = any(p > 1 for values in likelihoods.values() for p in values)
    frequencies = None if are_densities else natural_frequencies(before, joint)
    if json:
        found = {"priors": before, "likelihoods": joint, "posteriors": after, "decibans": decibans}
        best = {"map": hypotheses.map, "maximum_likelihood": hypotheses.maximum_likelihood}
        figures = {name: finite(values) for name, values in found.items()}
        return say_json(figures | best | {"frequencies": frequencies and asdict(frequencies)})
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
