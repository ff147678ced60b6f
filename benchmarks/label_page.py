"""deciban label, with a simulated labeller: python benchmarks/label_page.py DATA [PART ...]

The labeller gives each row of BANKING77 its published label. `waiting` needs Chromium.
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
from few_labels import intents

from deciban import DecibanWarning, TunedNaiveBayes
from deciban.serve.label.dataset import Dataset
from deciban.serve.label.labels import Snapshot
from deciban.serve.label.learner import RANDOM_EVERY, ActiveLearner
from deciban.tables import as_source

N_ROWS, N_TIMED, SECONDS_A_ROW = 10_000, 150, 0.5
N_RUNS, ROWS_A_ROUND, N_LABELS = 10, 100, 500
LINE = "{}: truth {:.1%}, estimate {:.1%} ({:.1%} to {:.1%}), last chosen rows {:.1%}"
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


def estimate(folder: Path, options: list[str]) -> None:
    rows, found = banking(folder), []
    truth, classes = rows["label"].tolist(), dict.fromkeys(rows["label"], "")
    for run in range(N_RUNS):
        # The random order follows from the cells, so each run has a column of its own.
        dataset = Dataset(as_source(rows[["text"]].assign(run=run)), "label", {"run": "ignore"})
        learner = ActiveLearner(dataset, TunedNaiveBayes(columns={"run": "ignore"}, n_jobs=1))
        labels = {}
        work = Snapshot(0, labels, frozenset(), classes)
        model = learner.fit(work)
        while len(labels) < N_LABELS:
            n_random = ROWS_A_ROUND // RANDOM_EVERY
            chosen = learner.choose(model, learner.unseen(work, 3000), ROWS_A_ROUND - n_random)
            accepted = model.predict(dataset.source(chosen, {})) == rows["label"][chosen]
            labels |= {row: truth[row] for row in chosen}
            labels |= {row: truth[row] for row in learner.unseen(work, n_random)}
            model = learner.fit(work)
        rest, said = learner.unseen(work, N_ROWS), learner.accuracy(work)
        real = np.mean(model.predict(dataset.source(rest, {})) == rows["label"][rest])
        found.append((real, said.share, said.low, said.high, np.mean(accepted)))
        print(LINE.format(f"Run {run + 1}", *found[-1]), flush=True)
    print(LINE.format("Mean", *np.mean(found, axis=0)))


PARTS = {part.__name__: part for part in (waiting, estimate)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}. By default, all.")
    parser.add_argument("--meaning", action="store_true", help="Time the page with --meaning.")
    given = parser.parse_args()
    warnings.simplefilter("ignore", DecibanWarning)
    for part in given.parts or PARTS:
        PARTS[part](given.data, ["--meaning"] * given.meaning)
