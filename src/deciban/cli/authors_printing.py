"""Attributions and evaluations as tables for a terminal."""

from deciban.authorship import Attribution, Evaluation, Grid, wording
from deciban.authorship.wording import name, percent
from deciban.cli.terminal import count, say, say_table

_RANKED = 5
_MOST_WORKS = 30
_BARS = "▁▂▃▄▅▆▇█"


def say_attributions(answers: dict[str, Attribution], *, in_full: bool) -> None:
    if in_full:
        for number, (text, answer) in enumerate(answers.items()):
            if number:
                say()
            _say_attribution(text, answer)
        return
    rows = [
        [
            text,
            f"{answer.words:,}",
            name(answer.author),
            *(f"{who} {percent(p)}" for who, p in list(answer.probabilities.items())[:2]),
            str(answer.rolling.changes),
        ]
        for text, answer in answers.items()
    ]
    say_table(["Text", "Words", "Author", "Nearest", "Next", "Changes of hand"], rows, (1, 5))
    say()
    say("For the evidence, add --top 10 or --report FILE.html.")


def _say_attribution(text: str, answer: Attribution) -> None:
    best, rival = answer.best, answer.against
    say(f"{text} ({count(answer.words, 'word')}): {name(answer.author)}")
    if not answer.words:
        return
    say(
        f"Resemblance to {best} is {answer.resemblance:.2f}, where their own works average 1 and "
        f"under {answer.floor:.2f} is {wording.NOBODY}."
    )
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
