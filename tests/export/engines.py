"""Real engines, each of which can load an Arrow table and score it with an exported model."""

import datetime as dt
import json
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import warnings
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa

from deciban import DecibanWarning

ORDER = "row order"
# Far from UTC, so that any use of the session's zone shows.
ZONE = "Asia/Kathmandu"


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    def agrees(self, model, rows):
        """Assert that the export answers as the model does, and return the probabilities."""
        rows = pa.table(rows)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DecibanWarning)
            expected, labels = model.predict_proba(rows), model.predict(rows)
        predictions, probabilities = self.score(model, rows)
        np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-6, equal_nan=False)
        # Between classes that differ by a rounding error, either is right.
        ranked = np.sort(expected, axis=1)
        gaps = ranked[:, -1] - ranked[:, -2] if ranked.shape[1] > 1 else np.ones(len(ranked))
        clear = gaps > 1e-9
        assert np.array(predictions, object)[clear].tolist() == labels[clear].tolist()
        return probabilities


class Database(Engine):
    def score(self, model, rows):
        rows = rows.append_column(ORDER, pa.array(range(rows.num_rows), pa.int64()))
        self.load("cases", rows)
        names, found = self.run(model.to_sql("cases", self.dialect))
        added = ["prediction", *(f"p_{label}" for label in model.classes_)]
        assert names == [*rows.column_names, *added]
        found = sorted(row[rows.num_columns - 1 :] for row in found)
        assert [row[0] for row in found] == list(range(rows.num_rows))
        return [row[1] for row in found], np.array([row[2:] for row in found], float)

    def agrees_on(self, model, expressions, cells):
        """Assert that SQL's own values in a column x score as these cells do in Python."""
        rows = " UNION ALL ".join(f"SELECT {n} AS n, {x} AS x" for n, x in enumerate(expressions))
        self.execute(f"CREATE TEMPORARY VIEW own AS {rows}")
        try:
            query = model.to_sql("own", self.dialect)
            outputs = ", ".join(f"p_{label}" for label in model.classes_)
            found = self.run(f"SELECT {outputs} FROM ({query}) AS scored ORDER BY n")[1]
        finally:
            self.execute("DROP VIEW own")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DecibanWarning)
            expected = model.predict_proba({"x": cells})
        np.testing.assert_allclose(np.array(found, float), expected, rtol=0, atol=1e-6)
        assert np.abs(expected - np.exp(model._scorer.log_prior)).max() > 0.01

    def execute(self, statement):
        self.connection.execute(statement)


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self):
        import duckdb

        self.Error, self.connection = duckdb.Error, duckdb.connect(config={"threads": 1})
        self.connection.sql(f"SET TimeZone = '{ZONE}'")

    def load(self, name, rows):
        self.connection.register("given", rows)
        self.connection.sql(f"CREATE OR REPLACE TABLE {quoted(name)} AS FROM given")

    def run(self, query):
        found = pa.table(self.connection.sql(query))
        return found.column_names, list(zip(*(c.to_pylist() for c in found.columns), strict=True))


class SQLite(Database):
    dialect, Error = "sqlite", sqlite3.Error

    def __init__(self):
        self.connection = sqlite3.connect(":memory:")

    def load(self, name, rows):
        def stored(cell):
            if isinstance(cell, dt.date | dt.time):
                return cell.isoformat()
            if isinstance(cell, dt.timedelta):
                return cell.total_seconds()
            if isinstance(cell, UUID):
                return str(cell)
            if isinstance(cell, Decimal):
                return float(cell)
            return json.dumps(cell) if isinstance(cell, list) else cell

        table, marks = quoted(name), ",".join("?" * rows.num_columns)
        self.connection.execute(f"DROP TABLE IF EXISTS {table}")
        self.connection.execute(
            f"CREATE TABLE {table} ({','.join(map(quoted, rows.schema.names))})"
        )
        cells = [list(map(stored, row.values())) for row in rows.to_pylist()]
        self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", cells)

    def run(self, query):
        cursor = self.connection.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


class PostgreSQL(Database):
    dialect = "postgresql"
    TYPES = (
        ("string", "text"),
        ("large_string", "text"),
        ("double", "float8"),
        ("float", "float4"),
        ("int16", "smallint"),
        ("int", "bigint"),
        ("bool", "boolean"),
        ("decimal", "numeric"),
        ("date", "date"),
        ("timestamp[us]", "timestamp"),
        ("timestamp[s]", "timestamp"),
        ("timestamp", "timestamptz"),
        ("time", "time"),
        ("duration", "interval"),
        ("extension<arrow.uuid>", "uuid"),
        ("list", "float8[]"),
    )

    def __init__(self, **address):
        import psycopg

        self.Error, self.connection = psycopg.Error, psycopg.connect(**address, autocommit=True)
        self.connection.execute(f"SET TimeZone = '{ZONE}'")

    def load(self, name, rows):
        def declared(field):
            sort = next(ours for start, ours in self.TYPES if str(field.type).startswith(start))
            return f"{quoted(field.name)} {sort}"

        columns = map(declared, rows.schema)
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        self.connection.execute(f"CREATE TABLE {quoted(name)} ({','.join(columns)})")
        with self.connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in rows.to_pylist():
                copy.write_row(list(row.values()))

    def run(self, query):
        cursor = self.connection.execute(query)
        return [column.name for column in cursor.description], cursor.fetchall()


class Spark(Database):
    dialect = "spark"

    def __init__(self, session, folder):
        from pyspark.errors import PySparkException

        self.Error, self.session, self.folder = PySparkException, session.newSession(), folder
        self.session.conf.set("spark.sql.session.timeZone", ZONE)

    def load(self, name, rows):
        # From a file, since Spark answers a query on rows in memory without generating code.
        from pyarrow import parquet

        path = Path(tempfile.mkdtemp(dir=self.folder)) / "rows.parquet"
        # Spark has no type for a time of day.
        columns = [c.cast(pa.string()) if pa.types.is_time(c.type) else c for c in rows.columns]
        parquet.write_table(pa.table(columns, rows.column_names), path)
        view = "`" + name.replace("`", "``") + "`"
        self.session.read.parquet(str(path)).createOrReplaceTempView(view)

    def execute(self, statement):
        self.session.sql(statement)

    def run(self, query):
        frame = self.session.sql(query)
        return frame.columns, list(map(tuple, frame.collect()))


class OnnxRuntime(Engine):
    dialect = "onnx"

    def __init__(self, folder):
        self.path = folder / "model.onnx"

    def session(self, model, **options):
        import onnx
        import onnxruntime

        model.to_onnx(self.path, **options)
        onnx.checker.check_model(self.path, full_check=True)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.path, settings)

    def score(self, model, rows):
        session = self.session(model)
        feed = {given.name: self.tensor(given, rows, model) for given in session.get_inputs()}
        predictions, probabilities = session.run(["prediction", "probabilities"], feed)
        return predictions.tolist(), probabilities

    @staticmethod
    def tensor(given, rows, model):
        """A column as the manual says to pass it."""
        if given.name == "X":
            return np.array([rows[name] for name in model.model_.schema.input_names], float).T
        column = rows[given.name]
        if given.type == "tensor(string)":
            cells = column.to_pylist()
            return np.array(["" if c is None or c != c else str(c) for c in cells], object)
        if len(given.shape) == 2:
            return np.array([cell or [0] * given.shape[1] for cell in column.to_pylist()], float)
        if pa.types.is_duration(column.type):
            return np.array([cell and cell.total_seconds() for cell in column.to_pylist()], float)
        if pa.types.is_time(column.type):
            return np.array(column.cast(pa.time64("us")).cast(pa.int64()).to_pylist(), float) / 1e6
        if pa.types.is_temporal(column.type):
            ticks = column.cast(pa.timestamp("us")).cast(pa.int64())
            return np.array(ticks.to_pylist(), float) / 1e6
        return np.array(column.to_pylist(), float)


@contextmanager
def postgresql():
    """A throw-away server on loopback. Its locale is C, where lower() knows only ASCII."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    assert found[-1], "These tests need PostgreSQL's server. Install it: apt install postgresql"
    programs, password = Path(found[-1]).parent, secrets.token_hex()
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="deciban-postgresql-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, check=True, cwd=folder, user=user)

        Path(folder, "password").write_text(password)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        access = ["-U", "tester", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *access, "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", options)
        try:
            login = {"user": "tester", "password": password, "dbname": "postgres"}
            engine = PostgreSQL(host="127.0.0.1", port=port, **login)
            with engine.connection:
                yield engine
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
