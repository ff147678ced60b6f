"""deciban label, with a simulated labeller: python benchmarks/label_page.py DATA [PART ...]

The labeller gives each row its published label. `waiting` needs Chromium.
"""

import argparse
import re
import shutil
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from accuracy_protocol import data_sets
from few_labels import intents

from deciban import DecibanWarning, TunedNaiveBayes
from deciban.serve.label.labels import Dataset, Work
from deciban.serve.label.learner import RANDOM_EVERY, Accuracy, ActiveLearner
from deciban.tables import as_source

N_ROWS, N_TIMED, SECONDS_A_ROW = 10_000, 150, 0.6
N_RUNS, ROWS_A_ROUND, N_LABELS, N_SIMULATED = 10, 50, 400, 3000
SIMULATED = ["banking77", "germeval2018", "telco_churn"]
QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
# From the key to the first frame that has the next row, and to the one that confirms the label.
STOPWATCH = """
window.waits = { heading: [], said: [] };
let pressed;
addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
for (const [id, own] of Object.entries(waits)) {
  const node = document.getElementById(id);
  let last = node.textContent;
  new MutationObserver(() => {
    const stop = () => own.push(performance.now() - pressed);
    if (node.textContent !== last) requestAnimationFrame(stop);
    last = node.textContent;
  }).observe(node, { childList: true });
}
"""


def banking(folder: Path) -> pd.DataFrame:
    parts = intents(folder, "banking77")
    rows = pd.concat([parts["train"], parts["test"]])
    return rows.sample(N_ROWS, random_state=0).reset_index(drop=True)


def timed_labels(url: str, truth: pd.Series) -> dict[str, list[float]]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page()
        page.set_default_timeout(600_000)
        page.goto(url)
        page.wait_for_selector("#reasons")
        page.evaluate(STOPWATCH)
        for done in range(N_TIMED):
            row = int(re.sub(r"\D", "", page.text_content("#heading"))) - 1
            page.fill("#find", truth[row])
            time.sleep(SECONDS_A_ROW)
            page.keyboard.press("Enter")
            page.wait_for_function("(n) => waits.said.length > n", arg=done, polling=50)
        return page.evaluate("waits")


def waiting(folder: Path, options: list[str]) -> None:
    rows = banking(folder)
    for n_known in (0, 5000):
        known = rows.assign(label=rows["label"].where(rows.index < n_known))
        with TemporaryDirectory() as work:
            known.to_csv(Path(work, "pile.csv"), index=False)
            rows["label"].drop_duplicates().to_csv(Path(work, "classes.csv"), index=False)
            command = [sys.executable, "-m", "deciban", "label", "pile.csv", "--target", "label"]
            command += ["--descriptions", "classes.csv", "--no-browser", *options]
            with subprocess.Popen(command, cwd=work, stderr=subprocess.PIPE, text=True) as server:
                try:
                    found = (re.search(r"http://[\d.]+:\d+", line) for line in server.stderr)
                    waits = timed_labels(next(filter(None, found))[0], rows["label"])
                finally:
                    server.kill()
        shown, saved = (np.percentile(own, [50, 95, 100]).round() for own in waits.values())
        line = f"median, 95th percentile and longest: next row {shown} ms, confirmed {saved} ms"
        if not options:
            labelled = rows[: n_known + N_TIMED]
            for _ in ("to warm up", "timed"):
                started = time.perf_counter()
                TunedNaiveBayes().fit(labelled, "label").next_to_label(rows[len(labelled) :], 1)
            line += f"; fitting and choosing take {1000 * (time.perf_counter() - started):.0f} ms"
        print(f"From {n_known} labels: {line}", flush=True)


def simulated(rows: pd.DataFrame, target: str, run: int) -> tuple[float, Accuracy]:
    """The accuracy on the rows that are left after labelling, and the page's estimate of it."""
    truth = rows[target].astype(str).to_numpy()
    # The random order follows from the cells, so each run has a column of its own.
    source = as_source(rows.drop(columns=target).assign(run=run))
    dataset, labels = Dataset(source, target, {"run": "ignore"}), {}
    learner = ActiveLearner(dataset, TunedNaiveBayes(columns={"run": "ignore"}, n_jobs=1))
    work, n_random = Work(labels), ROWS_A_ROUND // RANDOM_EVERY
    labels |= {row: truth[row] for row in learner.unseen(work, n_random)}
    while len(labels) < N_LABELS:
        pool = learner.unseen(work, len(rows))
        if learner.can_fit(work):
            pool = learner.choose(learner.fit(work), pool, ROWS_A_ROUND - n_random)
        labels |= {row: truth[row] for row in pool[: ROWS_A_ROUND - n_random]}
        labels |= {row: truth[row] for row in learner.unseen(work, n_random)}
    rest = learner.unseen(work, len(rows))
    answers = learner.fit(work).predict(dataset.source(rest, {}))
    return float(np.mean(answers.astype(str) == truth[rest])), learner.accuracy(work)


def estimate(folder: Path, options: list[str]) -> None:
    for data in (
        one for suite in ("text", "tables") for one in data_sets(folder, suite, SIMULATED)
    ):
        found = []
        for run in range(N_RUNS):
            rows = data.rows.assign(label=data.labels)
            real, said = simulated(rows.sample(N_SIMULATED, random_state=run), "label", run)
            error, width = said.share - real, said.high - said.low
            found.append((real, error, abs(error), width, said.low <= real <= said.high))
        real, bias, error, width, held = np.mean(found, axis=0)
        print(
            f"{data.name}: truth {real:.1%}, bias {bias:+.1%}, mean error {error:.1%}; intervals "
            f"of {width:.1%} held it in {held * N_RUNS:.0f} of {N_RUNS} runs",
            flush=True,
        )


PARTS = {part.__name__: part for part in (waiting, estimate)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}. By default, all.")
    parser.add_argument("--meaning", action="store_true", help="Time the page with --meaning.")
    parser.add_argument("--runs", type=int, default=N_RUNS, help="Simulations of each data set.")
    parser.add_argument("--timed", type=int, default=N_TIMED, help="Rows to label in the browser.")
    given = parser.parse_args()
    N_RUNS, N_TIMED = given.runs, given.timed
    warnings.simplefilter("ignore", DecibanWarning)
    for part in given.parts or PARTS:
        PARTS[part](given.data, ["--meaning"] * given.meaning)
