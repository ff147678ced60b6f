import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from deciban import cli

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
