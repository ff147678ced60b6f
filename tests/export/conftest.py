"""Fixtures that run a test on each real engine."""

import pytest

from .engines import DuckDB, OnnxRuntime, Spark, SQLite, postgresql


@pytest.fixture(scope="session")
def on_duckdb():
    return DuckDB()


@pytest.fixture(scope="session")
def on_sqlite():
    engine = SQLite()
    yield engine
    engine.connection.close()


@pytest.fixture(scope="session")
def on_onnx(tmp_path_factory):
    return OnnxRuntime(tmp_path_factory.mktemp("onnx"))


@pytest.fixture(scope="session")
def on_spark(spark, tmp_path_factory):
    return Spark(spark, tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="session")
def on_postgresql():
    with postgresql() as engine:
        yield engine


def engines(*names):
    """A fixture that runs a test on each of these."""
    slow = {"postgresql": pytest.mark.engines, "spark": pytest.mark.engines}

    @pytest.fixture(params=[pytest.param(name, marks=slow.get(name, ())) for name in names])
    def each(request):
        return request.getfixturevalue(f"on_{request.param}")

    return each


engine = engines("duckdb", "sqlite", "onnx", "postgresql", "spark")
quick_engine = engines("duckdb", "sqlite", "onnx")
database = engines("duckdb", "sqlite", "postgresql", "spark")
text_engine = engines("duckdb", "onnx", "postgresql", "spark")
text_database = engines("duckdb", "postgresql", "spark")
