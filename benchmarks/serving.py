"""Single-row requests under wrk, beside the same web stack around a scikit-learn pipeline.
Then twenty clients at once, each with the largest request that is allowed.

python benchmarks/serving.py [--requests 1000000] [--earlier PYTHON]

The server and wrk share this machine, on loopback.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psutil

TICKETS = Path(__file__).parents[1] / "examples" / "tickets.csv"
N_TURNS, N_ANSWERS = 3, 4
ROW = {
    "opened": "2025-06-16",
    "plan": "pro",
    "channel": "chat",
    "seats": 12,
    "attachment": False,
    "message": "I was charged twice for my seats after an API error",
}


def peer() -> None:
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from starlette.routing import Route

    from deciban.serve import web

    rows = pd.read_csv(TICKETS).fillna({"message": ""})
    columns = make_column_transformer(
        (CountVectorizer(), "message"),
        (OneHotEncoder(handle_unknown="ignore"), ["plan", "channel"]),
        (SimpleImputer(), ["seats"]),
    )
    pipeline = make_pipeline(columns, MultinomialNB()).fit(rows[list(ROW)], rows["team"])

    async def predict(request):
        asked = pd.DataFrame((await request.json())["rows"])
        found = pipeline.predict_proba(asked).tolist()
        return web.json_response([dict(zip(pipeline.classes_, p, strict=True)) for p in found])

    listener, url = web.listen("127.0.0.1", 0, None)
    print(url, file=sys.stderr, flush=True)
    web.run(web.application(Route("/predict", predict, methods=["POST"])), listener)


@contextmanager
def running(
    *arguments: object, python: str = sys.executable
) -> Iterator[tuple[psutil.Process, str]]:
    command = [python, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
            yield psutil.Process(process.pid), url
        finally:
            process.terminate()


def load(url: str, script: Path, seconds: int) -> tuple[int, str]:
    """The requests answered on eight connections, and their 99th percentile."""
    command = ["wrk", "-t1", "-c8", f"-d{seconds}s", "--latency", "-s", script, f"{url}/predict"]
    found = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in found and "Socket errors" not in found, found
    return int(re.search(r"(\d+) requests in", found)[1]), re.search(r"99%\s+(\S+)", found)[1]


def rates(servers: dict[str, tuple[psutil.Process, str, Path]], seconds: int) -> None:
    """The servers take turns, so that a change in the machine's speed reaches all alike."""
    taken = {name: [] for name in servers}
    for _ in range(1 + N_TURNS):
        for name, (server, url, script) in servers.items():
            before = sum(server.cpu_times()[:2])
            n, percentile = load(url, script, seconds)
            taken[name].append(
                (n / seconds, (sum(server.cpu_times()[:2]) - before) / n, percentile)
            )
    for name, turns in taken.items():
        n, each, percentile = sorted(turns[1:])[N_TURNS // 2]
        print(f"{name}: {n:,.0f} a second, 99% within {percentile}, {1e6 * each:,.0f} µs of CPU")


def largest_requests() -> Iterator[tuple[str, str, bytes]]:
    from deciban.serve import answers, feedback, web

    def rows(n: int, n_bytes: int) -> list[dict[str, object]]:
        """Rows whose texts fill so many bytes, with words that the model knows."""
        length = (n_bytes - 20 * n - 100) // n - len(json.dumps(ROW | {"message": ""}))
        return [ROW | {"message": (f"{ROW['message']} " * (length // 40))[:length]}] * n

    for route, most_rows, most_bytes in [
        ("predict", answers.MOST_ROWS, web.MOST_BYTES),
        ("explain", answers.MOST_EXPLAINED, answers.MOST_EXPLAINED_BYTES),
        ("learn", feedback.MOST_ROWS, web.MOST_BYTES),
    ]:
        for n in (1, most_rows):
            labels = {"labels": ["billing"] * n} if route == "learn" else {}
            yield route, f"{n:,} rows", json.dumps({"rows": rows(n, most_bytes)} | labels).encode()


def crowd(server: psutil.Process, url: str, route: str, body: bytes, n_clients: int) -> str:
    """The server is stopped after a few answers, when the most requests have been waiting."""
    peak, slowest, before, done = 0, 0.0, sum(server.cpu_times()[:2]), []
    client = httpx.Client(base_url=url, timeout=600, trust_env=False)
    with client, ThreadPoolExecutor(n_clients) as pool:
        sent = [pool.submit(client.post, route, content=body) for _ in range(n_clients)]
        while len(done) < min(N_ANSWERS, n_clients):
            time.sleep(0.02)
            slowest = max(slowest, client.get("health").raise_for_status().elapsed.total_seconds())
            peak = max(peak, server.memory_info().rss)
            done = [one.result().raise_for_status() for one in sent if one.done()]
        each = (sum(server.cpu_times()[:2]) - before) / len(done)
        server.kill()
    return f"{each:.1f} CPU seconds each, {peak / 1e6:.0f} MB, /health within {slowest:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000, help="for the trial of memory")
    parser.add_argument("--seconds", type=int, default=5, help="of each turn; 0 skips the rates")
    parser.add_argument("--clients", type=int, default=20, help="0 skips the largest requests")
    parser.add_argument("--earlier", help="The Python of an earlier release, to compare with.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def script(name: str, **more: object) -> Path:
            body = json.dumps({"rows": [ROW], **more})
            (path := Path(folder, name)).write_text(
                f'wrk.method = "POST"\nwrk.body = [==[{body}]==]'
            )
            return path

        def serving(name: str, python: str) -> tuple[psutil.Process, str]:
            model, program = Path(folder, name), ("-m", "deciban")
            train = [python, *program, "train", TICKETS, "-t", "team", "-o", model]
            subprocess.run(train, capture_output=True, check=True)
            command = running(*program, "serve", model, "--learn", "--port", 0, python=python)
            return stack.enter_context(command)

        (server, url), plain = serving("now.deciban", sys.executable), script("plain.lua")
        if given.seconds:
            servers = {
                "deciban": (server, url, plain),
                "without monitoring": (server, url, script("quiet.lua", monitor=False)),
                "scikit-learn": (*stack.enter_context(running(__file__, "peer")), plain),
            }
            if given.earlier:
                servers["earlier"] = (*serving("earlier.deciban", given.earlier), plain)
            rates(servers, given.seconds)
        done, before = 0, server.memory_info().rss
        while done < given.requests:
            done += load(url, plain, 5)[0]
        after = server.memory_info().rss
        print(f"Memory: {before / 1e6:.1f} MB, and {after / 1e6:.1f} MB after {done:,} more")
        for route, title, body in largest_requests() if given.clients else ():
            fresh = serving(f"{route} {title}.deciban", sys.executable)
            print(f"/{route}, {title}: {crowd(*fresh, route, body, given.clients)}", flush=True)


if __name__ == "__main__":
    peer() if sys.argv[1:] == ["peer"] else main()
