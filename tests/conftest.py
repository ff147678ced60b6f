import datetime as dt
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from deciban import cli
from deciban.families import FAMILIES
from deciban.forms import Support

from .kind_examples import EXAMPLES

# Without this, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
# Equal models then give equal files, whenever they are saved.
os.environ["SOURCE_DATE_EPOCH"] = "1700000000"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    """The bundled example, as tickets.csv in an otherwise empty working folder."""
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(ROOT / "examples" / "tickets.csv", tmp_path))


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def deciban(capfd):
    """Run the command line in this process: deciban("inspect", path)."""

    def run(*arguments):
        capfd.readouterr()
        status = cli.run([str(argument) for argument in arguments])
        return Ran(status, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One local Spark session, on loopback only. Tests that use it are marked `engines`."""
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.local.dir": str(folder),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@dataclass(frozen=True)
class FamilyCase:
    """A registered family and a kind that it models, as column "x" of a table with a "label"."""

    family: type
    kind: str

    @property
    def columns(self):
        return {"x": self.family()}

    def rows(self, n=60, seed=0, missing=0.1):
        """A dict of lists, in three classes that differ. Its first three rows are one of each."""
        rng = np.random.default_rng(seed)
        classes = np.concatenate([[0, 1, 2], rng.integers(0, 3, n)])[:n].tolist()
        cells = [self._cell(rng, c) if i < 3 or rng.random() >= missing else None
                 for i, c in enumerate(classes)]  # fmt: skip
        return {"x": cells, "label": ["abc"[c] for c in classes]}

    def _cell(self, rng, c):
        leaning = np.roll([4.0, 2.0, 1.0, 1.0, 1.0], c)
        if self.kind == "date":
            hours = int(rng.normal(200 * c, 300))
            return dt.datetime(2024, 6, 1) + dt.timedelta(hours=hours)
        if self.kind == "time":
            return dt.time(*divmod(int(rng.normal(540 + 150 * c, 120)) % 1440, 60))
        if self.kind == "address":
            common = rng.choice(["the", "cat", "Sat", "on", "café"], 4, p=leaning / 9)
            return "/{}/{}_{}.{}".format(*common) + str(rng.integers(0, 40))
        if self.kind == "boolean":
            return bool(rng.random() < 0.2 + 0.3 * c)
        if self.kind == "category":
            return str(rng.choice(["red", "green", "blue", "grey", "żółty"], p=leaning / 9))
        if self.kind == "text":
            common = rng.choice(["the", "cat", "Sat", "on", "café"], 4, p=leaning / 9)
            return " ".join([*common, *(f"w{i}" for i in rng.integers(0, 40, rng.integers(1, 4)))])
        if self.kind == "embedding":
            return rng.normal(leaning - 2, 2).tolist()
        if self.kind == "vector":
            shares = rng.dirichlet(leaning)
            wants_shares = self.family.name == "dirichlet"
            return (shares if wants_shares else rng.multinomial(6, shares)).tolist()
        support = getattr(self.family(), "support", Support())
        if support.whole:
            return int(support.low + rng.poisson(2 + 1.5 * c))
        if support.high == 1:
            return float(rng.beta(2 + c, 3))
        return float(rng.gamma(2 + c, 1.5))


@pytest.fixture(
    params=[FamilyCase(family, kind) for family in FAMILIES.values() for kind in family.kinds],
    ids=lambda case: f"{case.family.name}-{case.kind}",
    scope="session",
)
def family_case(request):
    """Each family with each of its kinds: NaiveBayes(columns=case.columns).fit(case.rows(), ...)"""
    return request.param


@pytest.fixture(params=EXAMPLES, ids=lambda example: f"{example.kind}-{example.name}")
def example(request):
    """Each example of each kind."""
    return request.param


# Without these, Chromium itself looks for updates and the like.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)
