"""Single-row requests under wrk, beside the same web stack around a scikit-learn pipeline.

python benchmarks/serving.py [--requests 1000000]

The server and wrk share this machine, on loopback.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

TICKETS = Path(__file__).parents[1] / "examples" / "tickets.csv"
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
        asked = pd.DataFrame(json.loads(await web.body_of(request))["rows"])
        found = pipeline.predict_proba(asked).tolist()
        return web.json_response([dict(zip(pipeline.classes_, p, strict=True)) for p in found])

    listener, url = web.listen("127.0.0.1", 0, None)
    print(url, file=sys.stderr, flush=True)
    web.run(web.application([Route("/predict", predict, methods=["POST"])]), listener)


@contextmanager
def running(*arguments: object) -> Iterator[tuple[psutil.Process, str]]:
    command = [sys.executable, *map(str, arguments)]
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


def rate(name: str, server: psutil.Process, url: str, script: Path) -> float:
    load(url, script, 2)
    before = sum(server.cpu_times()[:2])
    n, percentile = load(url, script, 10)
    each = (sum(server.cpu_times()[:2]) - before) / n
    print(f"{name}: {n / 10:,.0f} a second, 99% within {percentile}, {1e6 * each:,.0f} µs of CPU")
    return n / 10


def main() -> None:
    from deciban import TunedNaiveBayes

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000, help="for the trial of memory")
    wanted = parser.parse_args().requests
    with tempfile.TemporaryDirectory() as folder:
        model, script = Path(folder, "m.deciban"), Path(folder, "post.lua")
        script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{json.dumps({"rows": [ROW]})}]==]')
        TunedNaiveBayes().fit(TICKETS, "team").save(model)
        with running(__file__, "peer") as started:
            theirs = rate("scikit-learn", *started, script)
        with running("-m", "deciban", "serve", model, "--port", 0) as (server, url):
            print(f"Ratio: {rate('deciban', server, url, script) / theirs:.1f}")
            done, before = 0, server.memory_info().rss
            for _ in range(300):
                if done >= wanted:
                    break
                done += load(url, script, 10)[0]
            after = server.memory_info().rss
            print(f"Memory: {before / 1e6:.1f} MB, and {after / 1e6:.1f} MB after {done:,} more")


if __name__ == "__main__":
    peer() if sys.argv[1:] == ["peer"] else main()
