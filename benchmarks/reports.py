"""How often a safe report's form agrees with `predict`, and what the page costs to make.

    python benchmarks/reports.py DATA_FOLDER OUTPUT_FOLDER [NAME ...]

A tuned model learns 70% of each text set, and the report measures it on the rest. The page's own
script then scores up to 1,000 of those rows in Chromium, which needs the `engines` extra.
"""

import shutil
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from accuracy_protocol import data_sets, splits
from playwright.sync_api import sync_playwright

from deciban import DecibanWarning, TunedNaiveBayes
from deciban.report import write_report

MOST_SCORED = 1000
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SCORE = """async (texts) => {
  const model = await unpack(document.getElementById("model").textContent);
  return texts.map((text) => weigh(model, new Map([["text", text || null]])).answer.prediction);
}"""


def main(data: Path, output: Path, names: list[str], tab) -> None:
    warnings.simplefilter("ignore", DecibanWarning)
    output.mkdir(parents=True, exist_ok=True)
    print("| Data | CPU seconds | MB | Same class | Accuracy: model | form |\n" + "|---" * 6 + "|")
    agreements = []
    for found in data_sets(data, "text", names):
        train, test, labels, truth = next(splits(found))
        model = TunedNaiveBayes(columns="text", n_jobs=1).fit(train, labels)
        page, started = output.resolve() / f"{found.name}.html", time.process_time()
        write_report(model, page, test, truth)
        line = f"| {found.name} | {time.process_time() - started:.1f} |"
        line += f" {page.stat().st_size / 1e6:.1f} |"
        if 'id="model"' not in page.read_text("utf-8"):
            print(line, "Too large for a form | | |", flush=True)
            continue
        tab.goto(page.as_uri())
        test, truth = test[:MOST_SCORED], truth[:MOST_SCORED]
        ours, form = model.predict(test), np.array(tab.evaluate(SCORE, test["text"].tolist()))
        agreements.append(np.mean(ours == form))
        figures = agreements[-1], np.mean(ours == truth), np.mean(form == truth)
        print(line, *(f"{x:.1%} |" for x in figures), flush=True)
    print(f"| Mean | | | {np.mean(agreements):.1%} | | |")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:], browser.new_page())
