"""Attributions and evaluations as tables for a terminal."""

from collections.abc import Callable

from deciban.authorship import Attribution, Evaluation, Exploration, Grid, wording
from deciban.authorship.exploring.exploration import DISTANCES
from deciban.authorship.verification import UNMEASURED
from deciban.authorship.wording import name, percent
from deciban.cli.terminal import count, say, say_table

_RANKED = 5
_MOST_WORKS = 30
_BARS = "▁▂▃▄▅▆▇█"


def say_attributions(answers: dict[str, Attribution], *, in_full: bool) -> None:
    if in_full:
        _say_each(answers, lambda answer: name(answer.author))
        return

    def cells(answer: Attribution) -> list[str]:
        ranked = [f"{who} {percent(p)}" for who, p in answer.probabilities.items()]
        return [name(answer.author), *[*ranked, ""][:2], str(answer.rolling.changes)]

    _say_lines(answers, ["Author", "Nearest", "Next", "Changes of hand"], cells, right=[5])


def say_verifications(answers: dict[str, Attribution], *, in_full: bool) -> None:
    def verdict(answer: Attribution) -> str:
        return f"no, not by {answer.best}" if answer.author is None else f"yes, by {answer.best}"

    def cells(answer: Attribution) -> list[str]:
        measures = f"{answer.resemblance:.2f}", f"{answer.floor:.2f}"
        return [verdict(answer), str(answer.nearest), *measures]

    if in_full:
        _say_each(answers, verdict)
    else:
        _say_lines(answers, ["Answer", "Nearest", "Resemblance", "Floor"], cells, right=[4, 5])


def _say_lines(
    answers: dict[str, Attribution],
    headings: list[str],
    cells: Callable[[Attribution], list[str]],
    right: list[int],
) -> None:
    rows = [
        [
            *(text, f"{answer.words:,}", *cells(answer)),
            wording.rate(answer.error_rates.false_acceptance),
            wording.rate(answer.error_rates.false_rejection),
        ]
        for text, answer in answers.items()
    ]
    headings = ["Text", "Words", *headings, "False acceptance", "False rejection"]
    say_table(headings, rows, (1, *right, 6, 7))
    say()
    longest = max(
        answers.values(), key=lambda answer: (answer.error_rates != UNMEASURED, answer.words)
    )
    say(f"At {count(longest.words, 'word')}: {longest.reliability}")
    say("For the evidence, add --top 10 or --report FILE.html.")


def _say_each(answers: dict[str, Attribution], verdict: Callable[[Attribution], str]) -> None:
    for number, (text, answer) in enumerate(answers.items()):
        if number:
            say()
        say(f"{text} ({count(answer.words, 'word')}): {verdict(answer)}")
        if answer.words:
            _say_grounds(answer)


def _say_grounds(answer: Attribution) -> None:
    best, rival = answer.best, answer.against
    say(
        f"Resemblance to {best} is {answer.resemblance:.2f}, where true authors' texts average 1 "
        f"and under {answer.floor:.2f} is {wording.NOBODY}."
    )
    if answer.nearest != best:
        say(f"It is nearer to {answer.nearest}, of the background, which rules {best} out.")
    say(answer.reliability)
    if len(answer.probabilities) > 1:
        say()
        ranked = list(answer.probabilities.items())[:_RANKED]
        heading = "Probability" if answer.author is not None else "If it were one of these"
        say_table(["Author", heading], [[str(who), percent(p)] for who, p in ranked], (1,))
    if answer.evidence:
        say()
        say(f"Evidence for {best} against {rival}, with uses per 1,000 words:")
        rows = [
            [
                wording.feature(item.feature, item.feature_set),
                item.feature_set,
                f"{item.decibans:+.1f}",
                *(f"{rate:.2f}" for rate in (item.rate, item.rates[best], item.rates[rival])),
            ]
            for item in answer.evidence
        ]
        rows += [["All the rest", "", f"{answer.rest:+.1f}"], ["Total", "", f"{answer.total:+.1f}"]]
        headings = ["Feature", "Set", "Decibans", "This text", str(best), str(rival)]
        say_table(headings, rows, range(2, 6))
    if answer.rolling.changes:
        say()
        say("The text seems to change hands:")
        rows = [
            [f"{part.start + 1:,}", f"{part.end:,}", name(part.author), part.opening]
            for part in answer.rolling.stretches
        ]
        say_table(["From word", "To", "Author", "Begins"], rows, (0, 1))


def say_evaluation(found: Evaluation) -> None:
    n = len(found.works)
    say(f"Held out {count(n, 'work')}, whole, in {found.folds} folds.")
    say()
    scores = [
        ["Works right", f"{found.works_right:,} of {n:,}"],
        [f"Works wrongly called {wording.NOBODY}", f"{n - found.works_accepted:,}"],
        [f"Passages right, of {found.passages:,}", f"{found.accuracy:.1%}"],
        ["The same, with authors counting equally", f"{found.balanced_accuracy:.1%}"],
        ["Log loss of passages", f"{found.log_loss:.3f}"],
        ["Calibration error of passages", f"{found.calibration_error:.3f}"],
    ]
    say_table(["Measure", "Value"], scores, (1,))
    works = found.works
    say()
    if n > _MOST_WORKS:
        say(f"The {_MOST_WORKS} hardest works; --json has them all:")
        works = sorted(works, key=lambda work: work.passages_right / work.passages)
    rows = [
        [
            work.work,
            str(work.author),
            f"{work.predicted}" + f" ({wording.NOBODY})" * (not work.accepted),
            percent(work.probability),
            f"{work.passages_right:,} of {work.passages:,}",
        ]
        for work in works[:_MOST_WORKS]
    ]
    say_table(["Work", "Author", "Predicted", "Probability", "Passages right"], rows, (3, 4))


def say_exploration(found: Exploration, *, with_hint: bool) -> None:
    say(f"The nearest by {DISTANCES[found.distance]}, on {len(found.features):,} features:")
    rows = [
        [text, *(f"{other} {gap:.3f}" for other, gap in found.nearest(text, 2).items())]
        for text in found.names
    ]
    say_table(["Text", "Nearest", "Next"], rows)
    if with_hint:
        say()
        say("For the trees, PCA and tables, add --report FILE.html or -o FOLDER.")


def say_grid(found: Grid) -> None:
    held_out = f"{count(found.works, 'work')} held out whole, in {found.folds} folds"
    say(f"Percent right of {count(found.passages, 'passage')}, from {held_out}:")
    _say_cells(found, [list(map(_with_bar, row)) for row in found.accuracy])
    say()
    say(f"Works right, of {found.works:,}:")
    _say_cells(found, [[f"{n:,}" for n in row] for row in found.works_right])


def _with_bar(share: float) -> str:
    return f"{100 * share:.1f} {_BARS[min(int(share * len(_BARS)), len(_BARS) - 1)]}"


def _say_cells(found: Grid, cells: list[list[str]]) -> None:
    rows = [[features, *row] for features, row in zip(found.features, cells, strict=True)]
    say_table(["Features", *found.learners], rows, range(1, len(found.learners) + 1))
