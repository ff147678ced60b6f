"""What the program sets up before any command: signals, and standard output."""

import os
import signal
import subprocess
import sys

import pytest

from deciban import NaiveBayes

resource = pytest.importorskip("resource")

# A real signal comes at the last moment before the file is in place, and again in the cleaning up.
SIGNALLED = """
import os, pathlib, signal, sys
from deciban.__main__ import main
number, unlink = int(sys.argv.pop(1)), pathlib.Path.unlink
signal.signal(number, signal.Handlers[sys.argv.pop(1)])
os.fsync = lambda _: signal.raise_signal(number)
pathlib.Path.unlink = lambda path: (signal.raise_signal(number), unlink(path))
main()
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n" + "1.5,a\n2.5,b\n3.5,b\n" * 20)
    NaiveBayes().fit(tmp_path / "data.csv", "y").save(tmp_path / "model")
    return lambda *arguments, **options: subprocess.run(
        [sys.executable, "-B", *arguments], cwd=tmp_path, stderr=subprocess.PIPE, **options
    )


@pytest.mark.parametrize(
    ("name", "handler"), [("SIGHUP", "SIG_DFL"), ("SIGQUIT", "SIG_DFL"), ("SIGHUP", "SIG_IGN")]
)
def test_a_signal_during_a_save_leaves_no_temporary_file(run, tmp_path, name, handler):
    number, ignored = signal.Signals[name].value, handler == "SIG_IGN"
    result = run("-c", SIGNALLED, str(number), handler, "predict", "model", "data.csv", "-o", "out")
    assert result.returncode == (0 if ignored else 128 + number)
    assert sorted(os.listdir(tmp_path)) == ["data.csv", "model", *["out"] * ignored]  # noqa: PTH208


@pytest.mark.parametrize(
    "command", ["predict model data.csv", "export model --to duckdb --table t", "inspect model"]
)
def test_unbuffered_output_that_is_cut_short_is_an_error(run, tmp_path, command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    with (tmp_path / "out").open("wb") as out:
        result = run("-u", "-m", "deciban", *command.split(), stdout=out, preexec_fn=limit)
    assert result.returncode == 2
    assert result.stderr.count(b"File too large") == 1
