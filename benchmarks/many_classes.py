"""Memory and time with thousands of classes: python benchmarks/many_classes.py [CLASSES [ROWS]]

Each step is a process of its own, whose peak memory and CPU time the system reports.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import deciban

WORDS, OWN_WORDS, LENGTH, OWN_SHARE = 50_000, 12, 10, 0.3


def write(path: Path, n_rows: int, n_classes: int, seed: int) -> None:
    """Short texts. Each class has a dozen words that it favours, and the rest follow Zipf's law."""
    own = np.random.default_rng(0).integers(0, WORDS // 5, (n_classes, OWN_WORDS))
    rng, zipf = np.random.default_rng(seed), 1 / np.arange(1, WORDS + 1)
    labels, shape = rng.integers(0, n_classes, n_rows), (n_rows, LENGTH)
    favoured = own[labels[:, None], rng.integers(0, OWN_WORDS, shape)]
    common = rng.choice(WORDS, shape, p=zipf / zipf.sum())
    words = np.where(rng.random(shape) < OWN_SHARE, favoured, common).tolist()
    lines = (f"c{c},w{' w'.join(map(str, row))}\n" for c, row in zip(labels, words, strict=True))
    path.write_text("label,text\n" + "".join(lines))


def measure(name: str, *arguments: object) -> None:
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{name}: {seconds:.1f} CPU s, {usage.ru_maxrss / 1024:,.0f} MB", flush=True)


def main(n_classes: int = 3000, n_rows: int = 30_000) -> None:
    with tempfile.TemporaryDirectory() as name:
        rows, more, test = (Path(name, f"{part}.csv") for part in ("rows", "more", "test"))
        for seed, (path, n) in enumerate([(rows, n_rows), (more, n_rows), (test, 3000)], 1):
            write(path, n, n_classes, seed)
        models = {"plain": Path(name, "plain.deciban"), "tuned": Path(name, "tuned.deciban")}
        predict = "import deciban, sys; deciban.load(sys.argv[1]).predict(sys.argv[2])"
        for sort, model in models.items():
            train = ["train", rows, "-t", "label", "-o", model, *["--plain"] * (sort == "plain")]
            update = ["update", model, more, "-o", Path(name, "updated.deciban")]
            measure(f"{sort} train", "-m", "deciban", *train)
            measure(f"{sort} update", "-m", "deciban", *update)
            measure(f"{sort} predict", "-c", predict, model, more)
        for sort, model in models.items():
            result = deciban.evaluate(deciban.load(model), test, "label")
            print(
                f"{sort}: accuracy {result.accuracy:.3f}, log loss {result.log_loss:.3f}, "
                f"file {model.stat().st_size / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
