"""However a run ends, an output is the old file or the new one, and nothing else is left."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from deciban import load

TRAIN = ["train", "tickets.csv", "--target", "team", "--plain", "-o"]
PREDICT = ["predict", "model.deciban", "tickets.csv", "-o"]
WRITES = [[*TRAIN, "out.deciban"], [*PREDICT, "out.csv"], [*PREDICT, "out.parquet"]]

# The real command, stopped by a real signal at the last moment before its file is in place.
SIGNALLED = """
import os, signal, sys
from deciban.__main__ import main
number = int(sys.argv.pop(1))
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda _: signal.raise_signal(number)
main()
"""


@pytest.fixture(autouse=True)
def folder(tickets, deciban, monkeypatch):
    """A working folder with a model in it, which is also where temporary files go."""
    assert deciban(*TRAIN, "model.deciban").status == 0
    monkeypatch.setenv("TMPDIR", str(tickets.parent))


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, *arguments], **pipes | options)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", WRITES[:2], ids=lambda command: command[-1])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=repr)
def test_a_signal_during_a_save_leaves_the_old_file(command, number):
    Path(command[-1]).write_text("old")
    before = files()
    process = start("-c", SIGNALLED, str(int(number)), *command, "--force")
    errors = process.communicate()[1]
    assert process.returncode in (128 + number, -number)
    assert b"Traceback" not in errors
    assert Path(command[-1]).read_text() == "old"
    assert number == signal.SIGKILL or files() == before


@pytest.mark.parametrize("command", WRITES, ids=lambda command: command[-1])
def test_a_write_that_runs_out_of_room_leaves_the_old_file(command):
    Path(command[-1]).write_text("old")
    before = files()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    process = start("-B", "-m", "deciban", *command, "--force", preexec_fn=limit)
    errors = process.communicate()[1].decode()
    assert process.returncode == 2
    assert f"Cannot write {command[-1]}" in errors
    assert "Free some space" in errors
    assert "Traceback" not in errors
    assert files() == before


@pytest.mark.parametrize("flags", [[], ["-o", "/dev/stdout"], ["--format", "parquet"]], ids=str)
def test_a_closed_pipe_ends_quietly(flags):
    before, (reader, writer) = files(), os.pipe()
    os.close(reader)
    process = start("-m", "deciban", *PREDICT[:-1], *flags, stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == b""
    assert files() == before


def test_ctrl_c_while_reading_a_pipe_ends_quietly():
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    before = files()
    command = ["-m", "deciban", "train", "-", *TRAIN[2:], "out.deciban"]
    with start(*command, stdin=subprocess.PIPE, preexec_fn=as_in_a_terminal) as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"x,team\n" + b"1,a\n" * 10_000_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].strip() == b""
    assert process.returncode == 128 + signal.SIGINT
    assert files() == before


def test_an_interrupt_during_imports_is_quiet():
    code = """
import os, signal, sys
from deciban.__main__ import main
sys.addaudithook(
    lambda event, about: event == "import" and about[0] == "numpy"
    and os.kill(os.getpid(), signal.SIGINT)
)
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"")


UPDATE = ["update", "model.deciban", "more.csv"]


@pytest.fixture
def more(tickets):
    """Rows for an update that has a note to print."""
    Path("more.csv").write_text(tickets.read_text().replace(",sales", ",Sales"))


def rows_learned():
    return load("model.deciban").class_count_.sum() - 800


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", ">&-", ">/dev/full"])
def test_an_update_that_cannot_print_has_still_succeeded(more, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", sys.executable, "-m", "deciban", *UPDATE]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, rows_learned()) == (0, 800)
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("moment", ["pathlib.Path.replace", "deciban.cli._run"])
def test_an_interrupt_after_the_save_is_no_failure(more, moment):
    code = f"""
import pathlib, signal, deciban.cli
from deciban.__main__ import main
signal.signal(signal.SIGINT, signal.default_int_handler)
step = {moment}
{moment} = lambda *given: (step(*given), signal.raise_signal(signal.SIGINT))
main()
"""
    before = set(files())
    done = subprocess.run([sys.executable, "-c", code, *UPDATE], capture_output=True)
    assert (done.returncode, rows_learned(), set(files())) == (0, 800, before)


WITHOUT_POSIX = """
import os, signal, sys, tempfile, subprocess, shutil, asyncio
for module in ("fcntl", "resource", "termios", "pwd", "grp"):
    sys.modules[module] = None
for name in "SIGHUP SIGPIPE SIGQUIT SIGKILL SIGALRM SIGXFSZ pthread_sigmask setitimer".split():
    delattr(signal, name)
for name in "fork fchmod fchown chown sched_getaffinity mkfifo lockf O_DIRECTORY".split():
    delattr(os, name)
from deciban.__main__ import main
main()
"""


def test_commands_need_nothing_that_only_posix_has(more):
    before = set(files())
    for command in [*TRAIN, "model.deciban"], UPDATE, [*PREDICT, "more.parquet"]:
        done = subprocess.run([sys.executable, "-c", WITHOUT_POSIX, *command], capture_output=True)
        assert done.returncode == 0, done.stderr
    assert (rows_learned(), set(files())) == (800, before | {"more.parquet"})
