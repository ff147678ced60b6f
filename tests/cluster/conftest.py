import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from deciban.cluster import fit_dask, fit_spark


@dataclass
class Engine:
    fit: Callable
    #: From Arrow tables to a frame with exactly one partition for each, even an empty one.
    frame: Callable


@pytest.fixture(scope="session")
def connect(tmp_path_factory):
    """A session with a Spark Connect server on loopback, which tries each task twice."""
    import pyspark
    from pyspark.sql.connect.session import SparkSession

    folder = tmp_path_factory.mktemp("connect")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "driver.host": "127.0.0.1",
        "driver.bindAddress": "127.0.0.1",
        "driver.maxResultSize": "20m",
        "ui.enabled": "false",
        "sql.shuffle.partitions": 2,
        "sql.session.timeZone": "UTC",
        "local.dir": folder,
    }
    command = [Path(pyspark.__file__).with_name("bin") / "spark-submit", "--master", "local[2,2]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [f"--conf=spark.{key}={value}" for key, value in settings.items()]
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    local["SPARK_HOME"] = str(Path(pyspark.__file__).parent)
    with (log := folder / "log").open("wb") as output:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | local, stdout=output, stderr=output
        )
    try:
        while b"Spark Connect server started" not in log.read_bytes():
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        yield session
        session.stop()
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session", params=["spark", "connect"])
def session(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def on_spark(spark):
    return spark_engine(spark)


@pytest.fixture(scope="session")
def on_connect(connect):
    return spark_engine(connect)


@pytest.fixture(scope="session")
def on_either(session):
    return spark_engine(session)


def spark_engine(spark):
    from pyspark.sql.pandas.types import from_arrow_schema

    def frame(*tables):
        names, whole = tables[0].column_names, pa.concat_tables(tables)
        parts = np.repeat(np.arange(len(tables), dtype=np.int32), list(map(len, tables)))
        # Spark drops the rows that follow an empty chunk of a table.
        whole = whole.combine_chunks().rename_columns([f"c{i}" for i in range(len(names))])
        whole = whole.append_column("part", pa.array(parts))
        rows = spark.createDataFrame(whole, from_arrow_schema(whole.schema))
        rows = rows.coalesce(1).repartitionById(len(tables), "part").drop("part")
        rows = rows.localCheckpoint().toDF(*names)
        assert rows.count() == len(whole)
        return rows

    return Engine(fit_spark, frame)


@pytest.fixture(scope="module")
def on_dask(tmp_path_factory):
    import dask.dataframe as dd
    import pandas as pd
    from dask import delayed
    from distributed import Client, LocalCluster

    def lists_as_arrow(sort):  # Dask would turn a column of Python lists into strings.
        return pd.ArrowDtype(sort) if pa.types.is_list(sort) else None

    def frame(*tables):
        parts = [table.to_pandas(types_mapper=lists_as_arrow) for table in tables]
        whole = [delayed(part, traverse=False) for part in parts]
        return dd.from_delayed(whole, meta=parts[0][:0], verify_meta=False)

    # Workers in this process would look up a route to the internet to find their own address.
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path_factory.mktemp("dask"),
    )
    with cluster, Client(cluster):
        yield Engine(fit_dask, frame)


@pytest.fixture(params=["on_spark", "on_connect", "on_dask"])
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def mixed():
    """Makes rows with a column of every kind, and gaps in each."""

    def rows(n, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.choice(3, n, p=[0.5, 0.3, 0.2])
        words = np.array(["paid", "twice", "crash", "größe", "猫", "o'clock", "refund", "login"])
        chosen = words[(rng.geometric(0.3, (n, 5)) + y[:, None]) % len(words)]
        size = rng.normal(y, 2)
        columns = {
            "size": size + 1e6,
            "echo": size + rng.normal(0, 0.3, n),
            "visits": rng.poisson(3 + y),
            "paid": rng.random(n) < 0.3 + 0.1 * y,
            "plan.name": np.array(["free", "pro", "Ünï", "max"])[rng.binomial(3, 0.3 + 0.1 * y)],
            "opened": (1.7e9 + 1e6 * rng.normal(y, 4)).astype("M8[s]").astype("M8[us]"),
            "message": [" ".join(row) for row in chosen],
        }
        table = {name: pa.array(v, mask=rng.random(n) < 0.05) for name, v in columns.items()}
        team = np.array(["billing", "bugs", "sales"])[y]
        return pa.table({"id": np.arange(n), **table, "team": team})

    return rows
