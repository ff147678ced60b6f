"""Real servers, as processes on loopback."""

import os
import re
import subprocess
import sys
import time

import httpx
import pytest

from tests.browsers import firefox, open_url  # noqa: F401


class Server:
    def __init__(self, arguments, log, env=None, **options):
        command = [sys.executable, "-m", "deciban", *map(str, arguments), "--port", "0"]
        with log.open("w") as file:
            self.process = subprocess.Popen(
                command, stdout=file, stderr=file, env=os.environ | (env or {}), **options
            )
        self.said = log.read_text
        self.url = self.until(self._url)
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.get = self.client.get

    def _url(self):
        assert self.process.poll() is None, self.said()
        return (found := re.search(r"http://127\.0\.0\.1:\d+", self.said())) and found[0]

    def post(self, route, headers=None, **body):
        return self.client.post(route, json=body, headers=headers)

    def until(self, condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline, self.said()
            time.sleep(0.02)
        return found

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


def _starting(folder):
    started = []

    def start(*arguments, **options):
        started.append(Server(arguments, folder / f"{len(started)}.log", **options))
        return started[-1]

    yield start
    for server in started:
        server.kill()
        server.client.close()


@pytest.fixture
def start(tmp_path_factory):
    """start("serve", path, "--learn") gives a running server, which ends with the test."""
    yield from _starting(tmp_path_factory.mktemp("logs"))


@pytest.fixture(scope="module")
def start_shared(tmp_path_factory):
    """`start`, for a server that the tests of a module share."""
    yield from _starting(tmp_path_factory.mktemp("logs"))


@pytest.fixture
def visit(open_url):  # noqa: F811
    """visit(server) opens its page, in each browser."""
    return lambda server, *how, **named: open_url(server.url, *how, **named)
