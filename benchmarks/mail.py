"""Sorting mail beside bogofilter, and how memory grows with an mbox.

    python benchmarks/mail.py DATA_FOLDER [--seeds 3] [--large | --delivery]

Both programs get the raw messages, run at their defaults, and score all of them in one process.
Times are CPU seconds of whole processes on one thread.
"""

import argparse
import csv
import email
import email.utils
import io
import os
import re
import resource
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from timing import ONE_THREAD, process, require, timed

from deciban import load
from deciban.filtering import CUTOFF, SPAM_CUTOFF, Filter, stamped
from deciban.tables.sources.message import Mail

DECIBAN = [sys.executable, "-m", "deciban"]


def cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(command, given=()):
    """What a command prints, and its CPU seconds."""
    before = cpu()
    lines = "".join(f"{line}\n" for line in given)
    done = subprocess.run(
        command, input=lines, capture_output=True, text=True, env=os.environ | ONE_THREAD
    )
    # bogofilter's status is its verdict, and only 3 is an error.
    require(done.returncode < (3 if command[0] == "bogofilter" else 1), done.stderr)
    return done.stdout, cpu() - before


def linked(paths, folder):
    for path in paths:
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        os.link(path, folder / path.parent.name / path.name)
    return folder


def deciban(train, test, work, *flags):
    """Each message's probability of spam, whether it is called spam or good, and the two times."""
    model, known, new = work / "model", linked(train, work / "known"), linked(test, work / "new")
    _, training = run([*DECIBAN, "train", known, "-t", "label", "-o", model, "--jobs", "1", *flags])
    out, scoring = run([*DECIBAN, "predict", model, new, "--keep", "file", "--jobs", "1"])
    rows = {row["file"]: row for row in csv.DictReader(io.StringIO(out))}
    rows = [rows[f"{path.parent.name}/{path.name}"] for path in test]
    scores = np.array([float(row["p_spam"]) for row in rows])
    return scores, scores >= SPAM_CUTOFF, scores <= 1 - CUTOFF, training, scoring


def bogofilter(train, test, work):
    command, training = ["bogofilter", "-C", "-d", work, "-b"], 0
    for label, flag in ("ham", "-n"), ("spam", "-s"):
        training += run([*command, flag], [p for p in train if p.parent.name == label])[1]
    out, scoring = run([*command, "-TT"], test)
    scores = dict(line.rsplit(maxsplit=1) for line in out.splitlines())
    scores = np.array([float(scores[str(path)]) for path in test])
    return scores, scores >= 0.99, scores <= 0.45, training, scoring  # Its default cutoffs.


PROGRAMS = {
    "deciban": deciban,
    "deciban --plain": lambda *given: deciban(*given, "--plain"),
    "bogofilter": bogofilter,
}


def compare(title, splits):
    """Counts are totals over the splits, and the rest are means."""
    n_good = sum(path.parent.name == "ham" for _, test in splits for path in test)
    print(f"\n{title}: {sum(len(test) for _, test in splits):,} messages, {n_good:,} of them good")
    headings = "good lost", "spam caught", "spam passed", "unsure", "errors at .5", "1 - AUC"
    print(f"{'':16}", *(f"{heading:>12}" for heading in (*headings, "train s", "score s")))
    for name, program in PROGRAMS.items():
        found = []
        for train, test in splits:
            with tempfile.TemporaryDirectory() as work:
                scores, junked, passed, *times = program(train, test, Path(work))
            spam = np.array([path.parent.name == "spam" for path in test])
            sorts = junked & ~spam, junked & spam, passed & spam, ~junked & ~passed
            counts = map(np.sum, [*sorts, (scores > 0.5) != spam])
            found.append([*counts, 1 - roc_auc_score(spam, scores), *times])
        totals, (missed, *times) = np.sum(found, 0)[:5], np.mean(found, 0)[5:]
        cells = *(f"{n:12.0f}" for n in totals), f"{missed:12.5f}", *(f"{t:12.2f}" for t in times)
        print(f"{name:16}", *cells, flush=True)


def delivery(paths, work):
    """Whether each message comes back as it was, and what one takes from a cold start."""
    model = work / "model"
    run([*DECIBAN, "train", linked(paths, work / "known"), "-t", "label", "-o", model])
    messages = [path.read_bytes() for path in paths]
    verdicts = Filter(load(model)).verdicts([Mail(data) for data in messages])
    for data, verdict in zip(messages, verdicts, strict=True):
        for given in data, data.replace(b"\n", b"\r\n"):
            back = re.sub(rb"(?m)^X-Deciban: .*\n", b"", stamped(given, verdict), count=1)
            require(back == given, "a message was changed")
    print(f"All {len(messages):,} messages come back byte for byte, with LF and with CRLF.")
    commands = [sys.executable, "-c", "import numpy, pyarrow"], [*DECIBAN, "filter", model]
    times = []
    for data in messages[:: len(messages) // 10]:
        for command in commands:
            given = {"input": data, "capture_output": True, "env": os.environ | ONE_THREAD}
            times.append(timed(partial(subprocess.run, command, check=True, **given)))
    imports, ours = np.median(np.reshape(times, (-1, 2)), 0)
    print(f"One message: {ours:.2f} s, {ours / imports:.1f} times importing numpy and pyarrow.")


def delivered(path):
    """When the last server got a message. A spammer can forge the Date header, but not that."""
    message = email.message_from_bytes(path.read_bytes())
    stamps = [str(line).rpartition(";")[2] for line in message.get_all("received", [])]
    dates = filter(None, map(email.utils.parsedate_tz, [*stamps, str(message["date"])]))
    return email.utils.mktime_tz(next(dates))


def large(paths, work):
    """The corpus as an mbox for each class, and ten times over. Copies add no words."""
    print(f"\n{'':40}deciban: MB    CPU s   bogofilter: CPU s")
    (boxes := work / "boxes").mkdir()
    envelope, model = b"From someone Thu Jan  1 00:00:00 2004\n", work / "model"
    for copies in 1, 10:
        theirs, bogo = [0, 0], ["bogofilter", "-C", "-M", "-d", work / f"words{copies}"]
        for label, flag in ("ham", "-n"), ("spam", "-s"):
            texts = [path.read_bytes() for path in paths if path.parent.name == label]
            texts = [text.partition(b"\n")[2] if text[:5] == b"From " else text for text in texts]
            box = b"".join(envelope + t.replace(b"\nFrom ", b"\n>From ") + b"\n" for t in texts)
            (boxes / f"{label}.mbox").write_bytes(box * copies)
            theirs[0] += run([*bogo, flag, "-I", boxes / f"{label}.mbox"])[1]
        theirs[1] = sum(run([*bogo, "-TT", "-I", box])[1] for box in boxes.iterdir())
        for name, command, peer in [
            ("train --plain", ["train", boxes, "-t", "label", "--plain", "-o", model], theirs[0]),
            ("train", ["train", boxes, "-t", "label", "-o", model], theirs[0]),
            ("predict", ["predict", model, boxes], theirs[1]),
        ]:
            before = cpu()
            megabytes = process("-m", "deciban", *command, "--jobs", 1).megabytes
            work_done = f"{name}, {copies * len(paths):,} messages"
            print(f"{work_done:40}{megabytes:11.0f}{cpu() - before:9.1f}{peer:20.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--large", action="store_true", help="measure memory and time on mboxes")
    parser.add_argument("--delivery", action="store_true", help="measure deciban filter")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(arguments.data / "mail" / "spamassassin.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        paths = sorted(Path(folder).glob("*/*.eml"))
        labels = [path.parent.name for path in paths]
        if arguments.large:
            return large(paths, Path(folder))
        if arguments.delivery:
            return delivery(paths, Path(folder))
        splits = [
            train_test_split(paths, test_size=0.3, stratify=labels, random_state=seed)
            for seed in range(arguments.seeds)
        ]
        compare("Random splits", splits)
        compare(
            "In date order",
            [train_test_split(sorted(paths, key=delivered), test_size=0.3, shuffle=False)],
        )


if __name__ == "__main__":
    main()
