"""deciban serve, feedback and label: the commands that run a server, or read what it kept."""

import os
import sys
import threading
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from deciban.cli.command import REQUIRED, option, switch, typed
from deciban.cli.options import DataPath, Files, ModelPath, TableOutput, Training, stem
from deciban.cli.terminal import note, quietly, say, write_rows
from deciban.display.wording import counted
from deciban.errors import DecibanError, listing, require
from deciban.estimators import load
from deciban.progress import showing_progress
from deciban.store.archive import SUFFIX
from deciban.tables import as_source
from deciban.tables.atomic import check_output
from deciban.tables.output import output_format

# A request waits this long for Python's lock, many times over, while a fit is under way.
_SWITCH_SECONDS = 0.0005
# Of the flags for reading, those that say how cells are written. A query may change between runs.
_KEPT_FILE_FLAGS = {"encoding", "sheet", "no_header", "delimiter", "decimal", "day_first"}

Port = Annotated[int, option("N", "0 takes any free port.", min=0, max=65535)]
Host = Annotated[str, option("ADDRESS", "Any but a loopback address needs a token.")]
TokenFile = Annotated[
    Path | None, option("FILE", "The token that callers need.  [default: $DECIBAN_TOKEN]")
]


def _token(file: Path | None) -> str | None:
    token = os.environ.get("DECIBAN_TOKEN") if file is None else file.read_text("utf-8-sig")
    if token is not None and not token.strip():
        raise DecibanError(f"{file or 'DECIBAN_TOKEN'} is empty. Put a long random token in it.")
    return token and token.strip()


def serve(
    model_path: ModelPath,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    learn: bool = switch("Take feedback at /learn and /forget."),
    new_classes: bool = switch("Let an unknown label become a class."),
    save_every: float = option("SECONDS", "How often feedback is written to MODEL.", 60, min=0),
    keep_days: float = option("DAYS", "How long rows of feedback are kept.", 365, min=0),
    min_confidence: float = option("P", "Answer null below this probability.", 0, min=0, max=1),
    min_familiarity: float = option("F", "Answer null for a less familiar row.", 0, min=0, max=1),
    cut: str | None = option("CLASS=P", "Answer CLASS from this probability on."),
    token_file: TokenFile = None,
) -> None:
    """Answer over HTTP, with a page to try a row, and learn from feedback.

    Example:
      deciban serve tickets.deciban --learn
    """
    if new_classes and not learn:
        raise DecibanError("Only a server that learns can add classes. Add --learn.")
    for module in ("starlette", "uvicorn", "prometheus_client"):
        require(module, "serve")
    from deciban.serve import web
    from deciban.serve.answers import Policy, collect_warnings
    from deciban.serve.routes import model_application
    from deciban.serve.served import Served, Settings

    token = _token(token_file)
    policy = Policy(min_confidence=min_confidence, min_familiarity=min_familiarity, cut=cut)
    settings = Settings(policy, learn, new_classes, save_every, keep_days, token is not None)
    listener, url = web.listen(host, port, token)
    collect_warnings()
    with listener, showing_progress(False):
        served = Served(model_path, settings, note)
        with served.watched():
            note(f"Serving {model_path} at {url}. Ctrl-C stops it.")
            web.run(model_application(served), listener, token)


def feedback(model_path: ModelPath, output: TableOutput = None) -> None:
    """Write the feedback that a server has kept, as a table to train on.

    Example:
      deciban feedback tickets.deciban -o feedback.csv
    """
    from deciban.serve.feedback import feedback_rows
    from deciban.serve.storage import Journal, journal_path

    model, path = load(model_path), journal_path(model_path)
    if not path.exists():
        raise DecibanError(f"There is no journal {path}. Only deciban serve --learn makes one.")
    check_output(output, model_path, path)
    with closing(Journal(path)) as journal:
        rows = feedback_rows(model, journal)
    if not rows:
        raise DecibanError(f"{path} holds no feedback. Send some to /learn.")
    write_rows(as_source(rows).to_arrow(), output, "row")


def label(
    data: DataPath,
    training: Training,
    files: Files,
    target: str = option("COL", "The labels' column, which may be new.", REQUIRED),
    output: Path | None = option("FILE", "The labelled table.  [default: DATA-labelled.csv]"),
    browser: bool = switch("Open the page, from a terminal.", True, name="--browser/--no-browser"),
    reset_settings: bool = switch("Drop the flags that are kept from earlier runs."),
    host: Host = "127.0.0.1",
    port: Port = 0,
    token_file: TokenFile = None,
) -> None:
    """Label rows in the browser, while a model learns, suggests and picks the next.

    DATA is never changed. The labelled table may be .csv, .jsonl or .parquet, and the model and
    the saved work go beside it. The same command takes up the work where it stopped.

    Example:
      deciban label pile.csv --target team --meaning
    """
    for module in ("starlette", "uvicorn"):
        require(module, "serve")
    from deciban.serve import web
    from deciban.serve.label.background import Background
    from deciban.serve.label.labels import Dataset, LabelFile, Labels
    from deciban.serve.label.learner import ActiveLearner
    from deciban.serve.label.routes import label_application

    table_path, model_path, store_path = _outputs(data, output, training.descriptions)
    described: dict[str, str | None] = {}
    if store_path.exists() and not reset_settings:
        with closing(LabelFile(store_path)) as file:
            kept = file.recalled("settings")
        if kept is None and model_path.exists():
            kept, described = _recovered(model_path)
        _resume(kept or {}, training, files)
    estimator, token = training.estimator(), _token(token_file)
    if not hasattr(estimator, "next_to_label"):
        raise DecibanError("deciban label gives each row one class. Drop --target-kind.")
    listener, url = web.listen(host, port, token)
    # Each of hundreds of fits would repeat its warnings.
    with listener, quietly(), estimator._refitting() as estimator:
        dataset = Dataset(files.read(data), target, estimator.columns)
        learner = ActiveLearner(dataset, estimator)
        with closing(LabelFile(store_path)) as file:
            labels = Labels(file, dataset, estimator.get_params().get("descriptions") or described)
            file.keep("settings", _given(training, files))
            notes = dataset.notes.messages()
            if not dataset.had_target:
                notes.append(
                    f"{dataset.name} has no column {target!r}, so the labelled table gets one. "
                    f"The model learns from {listing([c.name for c in dataset.schema.used])}."
                )
            if labels.n_strays:
                notes.append(
                    f"Left out the labels of {counted(labels.n_strays, 'row')} that {dataset.name} "
                    f"no longer has, or has changed. They stay in {store_path}."
                )
            background = Background(labels, learner, table_path, model_path, note)
            background.take_in_edits()
            application = label_application(background, notes)
            done = f"{len(labels.work.labels):,} of {counted(dataset.n_rows, 'row')}"
            note(*notes, f"Label at {url}. So far {done} are labelled. Ctrl-C stops it.")
            if browser and sys.stdout.isatty():
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            sys.setswitchinterval(_SWITCH_SECONDS)
            with showing_progress(False), background.running():
                web.run(application, listener, token)
            say(background.save())


def _given(training: Training, files: Files) -> dict[str, Any]:
    """The flags that are kept with the work. Descriptions are kept as the classes' own."""
    kept = (_KEPT_FILE_FLAGS | vars(training).keys()) - {"descriptions", "jobs"}
    return {name: x for name, x in (training.given() | files.given()).items() if name in kept}


def _recovered(model_path: Path) -> tuple[dict[str, Any], dict[str, str | None]]:
    """The first release kept no flags, but its model has the encoder and the descriptions."""
    parameters = load(model_path).get_params()
    meaning, described = parameters.get("meaning"), parameters.get("descriptions") or {}
    return {"meaning" if meaning is True else "encoder": meaning} if meaning else {}, described


def _resume(kept: dict[str, Any], training: Training, files: Files) -> None:
    """Take up the flags of earlier runs, but for those that are given now."""
    kept = {name: value for name, value in kept.items() if name not in _given(training, files)}
    if flags := " ".join(map(typed, kept)):
        note(f"Kept from the last run: {flags}. To go on without, add --reset-settings.")
    for name, value in kept.items():
        setattr(files if name in _KEPT_FILE_FLAGS else training, name, value)


def _outputs(data: str, output: Path | None, descriptions: str | None) -> tuple[Path, Path, Path]:
    """The table, the model and the saved work. Only the last gives leave to replace the others."""
    if output is None:
        suffix = Path(data.removesuffix(".gz")).suffix
        suffix = suffix if suffix in (".parquet", ".jsonl", ".tsv") else ".csv"
        output = Path(f"{stem(data)}-labelled{suffix}")
    output_format(output)
    bare = output.with_name(Path(output.name.removesuffix(".gz")).stem or "labelled")
    model, store = Path(f"{bare}{SUFFIX}"), Path(f"{bare}.sqlite")
    if str(output) == "-" or output == store:
        raise DecibanError("-o takes the name of a table, such as labelled.csv.")
    inputs = Path(data).resolve()
    if output.resolve().is_relative_to(inputs) or output.resolve().match(str(inputs)):
        raise DecibanError(f"{output} is DATA, or would be read as part of it. Give another -o.")
    check_output(model, data, descriptions)
    for path in (output, model) if not store.exists() else ():
        check_output(path, data, descriptions)
        if path.exists():
            raise DecibanError(f"{path} would be replaced. Move it, or give another -o.")
    return output, model, store
