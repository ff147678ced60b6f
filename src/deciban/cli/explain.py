"""deciban explain"""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path

from deciban.cli.command import Flags, option
from deciban.cli.options import Decisions, Json, Query
from deciban.cli.terminal import draw, note, say, say_json, say_tables
from deciban.display.pictures import AGAINST, FOR
from deciban.display.wording import counted, shortened, signed
from deciban.errors import DecibanError
from deciban.estimators import Estimator
from deciban.estimators.explaining import renumbered
from deciban.model.explanations import Explainer, Explanation
from deciban.model.explanations.explanation import PRIOR, bar, scaled
from deciban.progress import showing_progress
from deciban.tables import Batch, Notes, Source
from deciban.tables.output import Table, printable, table_writer

_ROWS_SHOWN = 5
_ITEMS_SHOWN = 12
_CHARACTERS_SHOWN = 600
_MARKERS_SHOWN = 8
_CLASSES_SHOWN = 10


class Question(Flags):
    """What to explain."""

    row: list[int] | None = option("N", "A row to show, from 1.  [default: 1 to 5]", min=1)
    label: str | None = option("CLASS", "The class to explain.  [default: the prediction]")
    against: str | None = option("CLASS", "The class to beat.  [default: the runner-up]")
    top: int | None = option("N", "List the N strongest items, and sum the rest.", min=1)


def explain(
    query: Query,
    question: Question,
    decisions: Decisions,
    output: Path | None = option("FILE", "Write every row to a .csv, .jsonl or .parquet."),
    json: Json = False,
) -> None:
    """Show the evidence behind predictions. Without DATA, show what the model relies on.

    Examples:
      deciban explain tickets.deciban new.csv --row 3 --against sales
      deciban explain tickets.deciban --text "I was charged twice"
      deciban explain tickets.deciban
    """
    query.check(output)
    if output is not None and (json or question.row):
        raise DecibanError("-o writes every row, as a table. Drop it, or drop --row and --json.")
    model, notes = query.model, Notes()
    decisions.apply(model)
    if query.data is None and query.text is None:
        if output is not None or question.row or question.against:
            raise DecibanError("-o, --row and --against need rows. Give a DATA file or --text.")
        return _say_model(model, question, json)
    explainer, source = model.explainer(question.label, question.against), query.rows()
    if output is not None:
        tabled = partial(explainer.table, notes=notes, most=question.top)
        parts = model._over_batches(lambda batch: (batch.n_rows, tabled(batch)), source, notes)
        with table_writer(output, None) as writer, showing_progress():
            writer.write(explainer.table(Batch(0, {}), notes))
            for table in renumbered(parts, first=1):
                writer.write(table)
        note(f"Wrote the explanations to {output}.")
    else:
        found = list(_chosen(model, explainer, source, question.row, notes))
        if json:
            say_json([{"row": row, **one.to_json(question.top)} for row, one in found])
        else:
            for row, one in found:
                _say_explanation(f"Row {row:,}: " * (query.text is None), one, question.top)
            say(explainer.legend)
    note(*notes.messages())


def _chosen(
    model: Estimator, explainer: Explainer, source: Source, rows: list[int] | None, notes: Notes
) -> Iterator[tuple[int, Explanation]]:
    """The rows asked for, with their explanations. Reading stops after the last of them."""
    wanted, done = sorted(set(rows or range(1, _ROWS_SHOWN + 1))), 0
    for batch in model.set_params(n_jobs=1)._over_batches(lambda batch: batch, source, notes):
        here = [row for row in wanted if done < row <= done + batch.n_rows]
        picked = batch.take([row - done - 1 for row in here] or slice(0))
        yield from zip(here, explainer.explanations(picked, notes), strict=True)
        done += batch.n_rows
        if done > wanted[-1]:
            break
    if done > wanted[-1] and not rows:
        notes.add("There are more rows. Choose some with --row N, or write all with -o FILE.")
    if not done or (rows and done < wanted[-1]):
        raise DecibanError(
            f"There is no row {wanted[-1 if rows else 0]:,}: {source.name} has "
            f"{counted(done, 'row')}. Check the file, and --row."
        )


def _say_explanation(heading: str, found: Explanation, most: int | None) -> None:
    import rich.table
    from rich.text import Text

    draw(Text(heading + printable(found.headline), "bold"))
    if found.remark:
        draw(Text(printable(found.remark)))
    for column, pieces in found.texts.items():
        text = Text(f"  {printable(column)}: ")
        for (piece, _), tint in zip(pieces, scaled([x for _, x in pieces]), strict=True):
            # Weight and underlining say the same as the colours, for those who cannot see them.
            style = (FOR if tint > 0 else f"underline {AGAINST}") + " bold" * (abs(tint) > 0.5)
            text.append(printable(piece), style if abs(tint) > 0.1 else None)
        if (more := len(text) - _CHARACTERS_SHOWN) > 100:  # A mail would fill many screens.
            text = text[:_CHARACTERS_SHOWN].append(f"... and {more:,} more characters")
        draw(text)
    table = rich.table.Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
    lines = found.steps(most or _ITEMS_SHOWN)
    table.add_column(overflow="fold")
    table.add_column(overflow="fold")
    table.add_column(justify="right", no_wrap=True)
    table.add_column(no_wrap=True)
    for line, length in zip(lines, found.lengths(lines), strict=True):
        colour = "dim" if line.column == PRIOR else FOR if length > 0 else AGAINST
        column, finding = shortened(line.column, 60), shortened(line.finding, 40)
        table.add_row(column, finding, found.signed(line.decibans), Text(bar(length), colour))
    table.add_row("total", "", found.signed(found.total), style="bold")
    draw(table)
    say()


def _say_model(model: Estimator, question: Question, json: bool) -> None:
    columns = model.rank_columns()
    markers = model.strongest(question.label, most=question.top or _MARKERS_SHOWN)
    if json:
        ranked = [{"column": one.column, "decibans": one.decibans} for one in columns]
        return say_json({"columns": ranked, "strongest": [asdict(marker) for marker in markers]})
    bars = [bar(max(x, 0)).partition("│")[2] for x in scaled([one.decibans for one in columns])]
    rows = [[x.column, signed(x.decibans), drawn] for x, drawn in zip(columns, bars, strict=True)]
    title = f"Mean evidence for a row's own {model.noun} against another"
    most, remedy = question.top or 2 * _ITEMS_SHOWN, ", which --top N lists"
    tables = [Table(title, ["Column", "Decibans", ""], rows, [1], most, remedy=remedy)]
    by_class = [(label, list(own)) for label, own in groupby(markers, lambda x: x.label)]
    headings = ["Column", "Word or level", "Decibans", f"In this {model.noun}", "In all"]
    for label, own in by_class[:_CLASSES_SHOWN]:
        rows = [
            [x.column, x.value, signed(x.decibans), f"{x.count:,.0f}", f"{x.total:,.0f}"]
            for x in own
        ]
        tables.append(Table(f"Strongest for {label}, against the rest", headings, rows, [2, 3, 4]))
    say_tables(tables)
    if rest := by_class[_CLASSES_SHOWN:]:
        say("", f"For the other {counted(len(rest), model.noun)}, add --label CLASS or --json.")
