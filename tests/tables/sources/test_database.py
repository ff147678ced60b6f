import socket
import sqlite3
import traceback
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from deciban import DecibanError, NaiveBayes, TunedNaiveBayes, load, read
from deciban.tables.sources.database import database_writer, without_password

from ...export.engines import postgresql

ROWS = [
    (
        n,
        n * 37 % 101 / 4,
        ["basic", "pro", None][n % 3],
        "yes" if n * 37 % 101 > 40 + n % 20 else "no",
    )
    for n in range(1, 121)
]
ODD = "x\"; DROP TABLE customers; --'"


class Bank:
    """A database, and its own driver to set it up and to look into it."""

    def __init__(self, name, connect):
        self.name, self.connect = str(name), connect

    def run(self, statement):
        with closing(self.connect()) as connection:
            cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else None
            connection.commit()
        return rows


@pytest.fixture(scope="module")
def server():
    with postgresql() as engine:
        info = engine.connection.info
        yield engine, f"postgresql://tester:{info.password}@127.0.0.1:{info.port}/postgres"


@pytest.fixture(params=["sqlite", "duckdb", pytest.param("postgresql", marks=pytest.mark.engines)])
def bank(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "postgresql":
        import psycopg

        url = request.getfixturevalue("server")[1]
        bank = Bank(url, lambda: psycopg.connect(url))
        bank.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    else:
        driver = sqlite3 if request.param == "sqlite" else duckdb
        bank = Bank("bank.db", lambda: driver.connect("bank.db"))
    bank.run("CREATE TABLE customers (id integer, fee numeric(8, 2), plan text, churn text)")
    bank.run("INSERT INTO customers VALUES " + ", ".join(map(str, ROWS)).replace("None", "NULL"))
    lines = (",".join(str(cell) for cell in row).replace("None", "") + "\n" for row in ROWS)
    Path("customers.csv").write_text("id,fee,plan,churn\n" + "".join(lines))
    return bank


def test_a_database_gives_the_model_of_the_same_rows_in_a_file(bank):
    expected = TunedNaiveBayes().fit("customers.csv", "churn").predict_proba("customers.csv")
    query = "select * from customers order by id; "
    for rows in bank.name, read(bank.name, table="Customers"), read(bank.name, query=query):
        model = TunedNaiveBayes().fit(rows, "churn")
        assert model.predict_proba("customers.csv") == pytest.approx(expected, abs=1e-9)


def test_every_pass_sees_one_state(bank):
    source = read(bank.name)
    bank.run("DELETE FROM customers")
    assert source.to_arrow().num_rows == source.to_arrow().num_rows == 120
    assert read(bank.name).names == ["id", "fee", "plan", "churn"]


def test_a_cursor_keeps_its_column_names(bank):
    with closing(bank.connect()) as connection:
        model = NaiveBayes().fit(connection.execute("SELECT fee, churn FROM customers"), "churn")
    assert (model.kinds_, model.class_count_.sum()) == ({"fee": "number"}, 120)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM customers",
        "DELETE FROM customers RETURNING id",
        "SELECT 1; DELETE FROM customers",
        "COMMIT; DELETE FROM customers; COMMIT",
        "ATTACH 'made.db' AS made",
        "VACUUM INTO 'made.db'",
        "COPY customers TO 'made.db'",
    ],
)
def test_reading_changes_nothing(bank, statement):
    with pytest.raises(DecibanError):
        read(bank.name, query=statement)
    assert bank.run("SELECT count(*) FROM customers") == [(120,)]
    assert not Path("made.db").exists()


def test_mistakes_get_the_databases_own_reason(bank):
    with pytest.raises(DecibanError, match=r"(?i)column.*fees"):
        read(bank.name, query="SELECT fees FROM customers")
    with pytest.raises(DecibanError, match="Did you mean 'customers'"):
        read(bank.name, table="customer")
    bank.run("CREATE TABLE orders (id integer)")
    with pytest.raises(DecibanError, match=r"'customers', 'orders'\. Name one with --table"):
        read(bank.name)
    with pytest.raises(DecibanError, match="no database"):
        read("customers.csv", query="SELECT 1")


def test_answers_are_written_back_and_replace_a_table_only_when_asked(bank, deciban):
    assert deciban("train", bank.name, "-t", "churn", "--plain", "-o", "m.deciban").status == 0
    command = "predict", "m.deciban", bank.name, "--table", "customers", "--into", "scores"
    assert deciban(*command, "-o", bank.name).status == 0
    expected = load("m.deciban").predict_proba("customers.csv")[:, 1]
    found = bank.run("SELECT p_yes FROM scores ORDER BY id")
    assert np.ravel(found) == pytest.approx(expected, abs=1e-12)
    refused = deciban(*command, "--top", 1)
    assert refused.status == 2 and "--force" in refused.err
    assert deciban(*command, "--top", 1, "--force").status == 0
    assert read(bank.name, table="scores").names == ["id", "prediction", "top_1", "top_1_p"]
    assert "--into" in deciban(*command[:-2], "-o", bank.name, "--force").err


def test_names_and_cells_stay_data(bank):
    rows = pa.table({ODD: [ODD, "=1", None], "%s ?": [1, 2, 3]})
    with database_writer(bank.name, ODD) as writer:
        writer.write(rows[:1])
        writer.write(rows[1:])
    assert read(bank.name, table=ODD).to_arrow().to_pydict() == rows.to_pydict()
    assert bank.run("SELECT count(*) FROM customers") == [(120,)]


@pytest.mark.parametrize("name", ["customers", "scores"])
def test_a_write_that_fails_leaves_the_database_as_it_was(bank, name):
    with pytest.raises(KeyboardInterrupt), database_writer(bank.name, name, True) as writer:
        writer.write(pa.table({"x": [1]}))
        raise KeyboardInterrupt
    assert read(bank.name).n_rows == 120


def test_a_new_file_is_made_and_another_sort_of_file_is_left_alone(tmp_path):
    for name, driver in ("a.db", sqlite3), ("a.duckdb", duckdb):
        with database_writer(str(tmp_path / name), "t") as writer:
            writer.write(pa.table({"x": [1]}))
        with closing(driver.connect(tmp_path / name)) as connection:
            assert connection.execute("SELECT x FROM t").fetchall() == [(1,)]
    (tmp_path / "rows.db").write_text("x\n1\n")
    with (
        pytest.raises(DecibanError, match="cannot open"),
        database_writer(str(tmp_path / "rows.db"), "t", True),
    ):
        pass
    assert (tmp_path / "rows.db").read_text() == "x\n1\n"


def test_a_column_of_sqlite_may_mix_types(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute("CREATE TABLE t (x)")
        connection.executemany("INSERT INTO t VALUES (?)", [(1,), (2.5,), ("V45",), (None,)])
    assert read(tmp_path / "a.db").to_arrow()["x"].to_pylist() == ["1", "2.5", "V45", None]


@pytest.mark.parametrize("password", ["s3cret", "s3cret@s3cret/s3cret", "s3cret s3cret%zz#?"])
@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:{password}@127.0.0.1:{port}/bank",
        "postgresql://ann:{password}@[127.0.0.1:{port}/bank",
        "postgres://127.0.0.1:{port}/bank?user=ann@x&password={quoted}",
        "mysql://ann:{password}@127.0.0.1:{port}/bank",
        "host=127.0.0.1 port={port} password='{password}'",
    ],
)
def test_a_password_is_in_no_message(deciban, url, password):
    with socket.socket() as closed:  # Bound, so that it is nobody else's, and not listening.
        closed.bind(("127.0.0.1", 0))
        url = url.format(password=password, quoted=quote(password), port=closed.getsockname()[1])
        with pytest.raises(DecibanError) as raised:
            read(url)
        runs = [
            deciban("train", url, "-t", "y"),
            deciban("inspect", url),
            deciban("train", "x", url),
        ]
    assert all(ran.status == 2 for ran in runs)
    told = "".join([*traceback.format_exception(raised.value), *(ran.err for ran in runs)])
    assert "s3cret" not in told
    assert ("refused" in told) == (url.startswith("postgres") and "[" not in url)


def test_other_addresses_are_left_as_they_are():
    for text in (
        "At http://127.0.0.1:8000/. Ask @ann.",
        "Use --column 'password=ignore'.",
        r"C:/a@b",
    ):
        assert without_password(text) == text


@pytest.mark.engines
def test_postgresqls_own_types_are_read_as_people_write_them(server):
    cells = {
        "uuid": ("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",) * 2,
        "inet": ("10.0.0.0/8",) * 2,
        "money": ("12.50", 12.5),
        "numeric": ("123456789012345678901",) * 2,
    }
    query = ", ".join(f"'{given}'::{name} AS {name}" for name, (given, _) in cells.items())
    (row,) = read(server[1], query=f"SELECT {query} -- a remark").to_arrow().to_pylist()
    assert row == {name: value for name, (_, value) in cells.items()}


@pytest.mark.engines
def test_a_password_is_in_no_model_and_no_page(server, deciban, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    engine, url = server
    password = "s3cret@s3cret/s3cret"
    engine.connection.execute(f"CREATE ROLE ann LOGIN PASSWORD '{password}'")
    url = f"postgresql://ann:{password}@{url.rpartition('@')[2]}"
    query = "SELECT n AS x, 1 AS x, nullif(n % 3, 0) AS y FROM generate_series(1, 90) AS n"
    runs = [
        deciban("train", url, "--query", query, "-t", "y"),
        deciban("report", "postgres.deciban", url, "--query", query, "-o", "page.html"),
    ]
    assert [ran.status for ran in runs] == [0, 0]
    assert "ann:***@" in runs[0].err
    files = [path.read_bytes().decode("latin-1") for path in Path().iterdir()]
    assert "s3cret" not in "".join([*files, *(ran.out + ran.err for ran in runs)])
    wrong = deciban("train", url.replace("ann:", "ann:x"), "-t", "y").err
    assert "password authentication failed" in wrong and "s3cret" not in wrong
