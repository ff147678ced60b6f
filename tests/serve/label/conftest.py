import csv
from pathlib import Path

import pytest

from ...topics import rows


@pytest.fixture
def write_rows(tmp_path, monkeypatch):
    """Writes pile.csv in the working folder, with the first labels, and gives each text's class."""
    monkeypatch.chdir(tmp_path)

    def write(n_labelled=0, n_each=30, extra=()):
        made = rows(n_each)
        labels = made["label"][:n_labelled] + [""] * (len(made["text"]) - n_labelled)
        with Path("pile.csv").open("w", newline="", encoding="utf-8") as file:
            lines = [("text", "team"), *zip(made["text"], labels, strict=True), *extra]
            csv.writer(file).writerows(lines)
        return dict(zip(made["text"], made["label"], strict=True))

    return write
