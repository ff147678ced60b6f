"""SQLite, DuckDB and PostgreSQL: the rows of a query in, and a table of answers out."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa

from deciban.errors import DecibanError, listing, require, suggestion
from deciban.tables import arrays
from deciban.tables.arrays import regex
from deciban.tables.output import Writer
from deciban.tables.source import Options, Source, table
from deciban.tables.sources.spool import FetchedSource, fetched, streamed
from deciban.tables.values import as_text

_URL = regex(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
# People leave @, / and spaces in a password unescaped, so it runs to the last @ that comes before
# the parameters or the end of a sentence.
_PASSWORD = regex(
    r"(:/+[^/:\s]*:)(?!\d+(?:/\w*\?\w+=|/?[.,]?\s))((?:(?!\?\w+=|[.,:] ).)*)(?=@)"
    r"|((?<![\w'])(?:ssl)?password=)('[^']*'|[^&\s]*)"
)
_SQLITE = b"SQLite format 3\0"


def without_password(text: str) -> str:
    """Text in which the password of any URL is hidden.

    >>> without_password("postgresql://ann:p@ss/word@db/bank")
    'postgresql://ann:***@db/bank'
    """
    return _PASSWORD.sub(lambda found: f"{found[1] or found[3]}***", text)


def is_database(name: str) -> bool:
    """Whether a name is a database's file or URL. One with a password is nothing else's to show."""
    return bool(_engine(name)) or (without_password(name) != name and not os.path.exists(name))  # noqa: PTH110


def _engine(name: str) -> "type[Database] | None":
    if url := _URL.fullmatch(name):
        return _SCHEMES.get(url[1].lower())
    with suppress(OSError, ValueError):
        if Path(name).is_file():
            with Path(name).open("rb") as file:
                start = file.read(16)
            return _DuckDB if start[8:12] == b"DUCK" else _SQLite if start == _SQLITE else None
    return None


def _quoted(*parts: str) -> str:
    """The name of a column, or of a table with or without its schema."""
    if odd := [name for name in parts if not name or "\0" in name]:
        raise DecibanError(f"A database cannot hold the name {odd[0]!r}. Choose another.")
    return ".".join('"' + name.replace('"', '""') + '"' for name in parts)


class Database(ABC):
    """A connection in one transaction, which changes nothing unless it `writes` and commits."""

    #: Lists the schema and name of each table and view, and whether that schema is the default.
    catalogue = (
        "SELECT table_schema, table_name, table_schema = current_schema() "
        "FROM information_schema.tables "
        "WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2"
    )
    #: The name of the driver's module, which follows the DB-API.
    driver: str
    connection: Any

    @abstractmethod
    def __init__(self, driver: Any, address: str, writes: bool) -> None: ...

    @abstractmethod
    def rows(self, query: str) -> Iterator[pa.Table]:
        """The result in parts. The first is there even if it has no rows."""

    @abstractmethod
    def insert(self, name: tuple[str, ...], rows: pa.Table, create: bool) -> None: ...

    def execute(self, statement: str) -> None:
        self.connection.execute(statement)

    def tables(self) -> dict[str, tuple[str, str]]:
        """Each table's schema and name, by what people call it."""
        found = (row.values() for part in self.rows(self.catalogue) for row in part.to_pylist())
        return {name if usual else f"{at}.{name}": (at, name) for at, name, usual in found}

    def find(self, name: str) -> tuple[str, str] | None:
        """A table by its name, with or without its schema, and in another case if need be."""
        tables = self.tables()
        known = {".".join(parts): parts for parts in tables.values()} | tables
        folded = {spelled.casefold(): parts for spelled, parts in known.items()}
        return known.get(name) or folded.get(name.casefold())


class _SQLite(Database):
    """Python's own driver, since a column's cells may be of any types, which Arrow's refuses."""

    driver = "sqlite3"
    catalogue = (
        "SELECT 'main', name, 1 FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 2"
    )

    def __init__(self, driver: Any, address: str, writes: bool) -> None:
        uri = f"{Path(address).resolve().as_uri()}?mode={'rwc' if writes else 'ro'}"
        self.connection = driver.connect(uri, uri=True, isolation_level=None)
        self.connection.setlimit(driver.SQLITE_LIMIT_ATTACHED, 0)  # Attaching can make a file.
        self.execute("BEGIN IMMEDIATE" if writes else "BEGIN")

    def rows(self, query: str) -> Iterator[pa.Table]:
        return fetched(self.connection.execute(query))

    def insert(self, name: tuple[str, ...], rows: pa.Table, create: bool) -> None:
        types = [self._type(kind) for kind in rows.schema.types]
        if create:
            columns = map("{} {}".format, map(_quoted, rows.column_names), types)
            self.execute(f"CREATE TABLE {_quoted(*name)} ({', '.join(columns)})")
        cells = [as_text(x) if kind == "TEXT" else x for x, kind in zip(rows, types, strict=True)]
        statement = f"INSERT INTO {_quoted(*name)} VALUES ({', '.join('?' * len(cells))})"
        self.connection.executemany(statement, zip(*(x.to_pylist() for x in cells), strict=True))

    @staticmethod
    def _type(kind: pa.DataType) -> str:
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            return "INTEGER"
        return "REAL" if pa.types.is_floating(kind) else "BLOB" if kind == pa.binary() else "TEXT"


class _DuckDB(Database):
    driver = "duckdb"

    def __init__(self, driver: Any, address: str, writes: bool) -> None:
        offline = {"autoinstall_known_extensions": False}
        self.connection = driver.connect(address, not writes, offline)
        self.connection.begin()

    def rows(self, query: str) -> Iterator[pa.Table]:
        # Even a read-only connection would COPY to a file.
        if [one.type.name for one in self.connection.extract_statements(query)] != ["SELECT"]:
            raise DecibanError("deciban only reads. Give --query one SELECT statement.")
        return streamed(self.connection.sql(query))

    def insert(self, name: tuple[str, ...], rows: pa.Table, create: bool) -> None:
        if len({column.lower() for column in rows.column_names}) < rows.num_columns:
            raise DecibanError(  # DuckDB would rename one silently.
                f"DuckDB cannot tell apart columns that differ only in case, as among "
                f"{listing(rows.column_names)}. Rename a class, or write a file."
            )
        self.connection.register("deciban_rows", rows)
        verb = "CREATE TABLE {} AS" if create else "INSERT INTO {}"
        self.execute(f"{verb.format(_quoted(*name))} SELECT * FROM deciban_rows")


class _PostgreSQL(Database):
    driver = "adbc_driver_postgresql.dbapi"
    _LONGEST_NAME = 63

    def __init__(self, driver: Any, address: str, writes: bool) -> None:
        def escaped(found: re.Match[str]) -> str:
            return (found[1] or found[3]) + quote(unquote(found[2] or found[4] or ""), safe="")

        self.connection = driver.connect("postgresql" + _PASSWORD.sub(escaped, f"://{address}"))
        if not writes:
            self.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def execute(self, statement: str) -> None:
        with self.connection.cursor() as cursor:
            cursor.execute(statement)

    def rows(self, query: str) -> Iterator[pa.Table]:
        query = query.rstrip("; \t\r\n") + "\n"
        with self.connection.cursor() as cursor:
            fields = cursor.adbc_execute_schema(query)
            # Such types as uuid and inet would come as the bytes of the protocol.
            casts = [self._cast(field) for field in fields]
            if any(casts):
                names = [f"c{at}" for at in range(len(casts))]
                cells = ", ".join(map(str.__add__, names, casts))
                query = f"SELECT {cells} FROM ({query}) AS q({', '.join(names)})"
            cursor.execute(query)
            for part in streamed(cursor.fetch_record_batch()):
                yield table(map(self._numbers, part.columns), fields.names)

    @staticmethod
    def _cast(field: pa.Field) -> str:
        if (field.metadata or {}).get(b"POSTGRESQL:type") in (b"money", b"cash"):
            return "::numeric"
        is_opaque = isinstance(field.type, pa.BaseExtensionType)
        return "::text" if is_opaque and not arrays.is_string(field.type.storage_type) else ""

    @staticmethod
    def _numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
        """The driver gives NUMERIC as text, which stays so only for whole numbers past 64 bits."""
        if getattr(column.type, "type_name", None) != "numeric":
            return column
        with suppress(pa.ArrowInvalid):
            return (column := arrays.plain(column)).cast(pa.int64())
        return column.cast(pa.float64()) if arrays.may_hold(column, b".n") else column

    def insert(self, name: tuple[str, ...], rows: pa.Table, create: bool) -> None:
        for part in (*name, *rows.column_names):
            if len(part.encode()) > self._LONGEST_NAME:
                raise DecibanError(f"PostgreSQL would cut the name {part!r} short. Shorten it.")
        with self.connection.cursor() as cursor:
            mode, schema = "create" if create else "append", name[0] if name[1:] else None
            cursor.adbc_ingest(name[-1], rows, mode, db_schema_name=schema)


_SCHEMES: dict[str, type[Database]] = {"sqlite": _SQLite, "duckdb": _DuckDB}
_SCHEMES |= dict.fromkeys(["postgresql", "postgres"], _PostgreSQL)


@contextmanager
def _connected(name: str, engine: type[Database] | None, writes: bool) -> Iterator[Database]:
    """A connection whose failures give the database's own reason, and never the password."""
    shown, address = without_password(name), name
    if engine is None:
        raise DecibanError(
            f"deciban cannot open {shown}. Give a SQLite or DuckDB file, or a postgresql:// URL."
        )
    if url := _URL.fullmatch(name):
        address = url[2] if engine is _PostgreSQL else url[2].removeprefix("/")
    driver = require(engine.driver, "databases")
    try:
        database = engine(driver, address, writes)
        with closing(database.connection):
            yield database
    except DecibanError:
        raise
    except (driver.Error, pa.ArrowException, OSError, OverflowError, UnicodeError) as error:
        reason = re.sub(r"^[A-Z_]+: (\[libpq] )?|Query was:.*", "", str(error), flags=re.DOTALL)
        reason = without_password(" ".join(reason.split())).rstrip(".")
        verb = "write to" if writes else "read"
        # The driver's own exception may quote the URL, so it is not chained.
        raise DecibanError(f"Cannot {verb} {shown}: {reason}.") from None


def read_database(name: str, options: Options, query: str | None, table: str | None) -> Source:
    """The rows of a query, of a named table, or of a database's only table."""
    if query is not None and table is not None:
        raise DecibanError("Give either --query or --table, but not both.")
    shown = without_password(name)
    with _connected(name, _engine(name), writes=False) as database:
        if query is None or re.fullmatch(r"[\w.]+", query):
            parts = _chosen(database, query or table, shown)
            query, shown = f"SELECT * FROM {_quoted(*parts)}", f"{parts[1]} in {shown}"
        return FetchedSource(database.rows(query), shown, options)


def _chosen(database: Database, name: str | None, shown: str) -> tuple[str, str]:
    if not (tables := database.tables()):
        raise DecibanError(f"There are no tables in {shown}. Check that it is the one.")
    if name is None and len(tables) > 1:
        raise DecibanError(
            f"{shown} has the tables {listing(tables, most=25)}. Name one with --table, or "
            "give a --query (table= or query= in deciban.read)."
        )
    if found := database.find(next(iter(tables)) if name is None else name):
        return found
    raise DecibanError(f"There is no table {name!r} in {shown}. {suggestion(name, tables)}")


@contextmanager
def database_writer(name: str, into: str, replace: bool = False) -> Iterator[Writer]:
    """A writer of a table, which appears whole or not at all. A file that is not there is made."""
    engine, path = _engine(name), Path(name)
    is_new = not (is_database(name) or _URL.fullmatch(name) or path.exists())
    if is_new or (engine is None and path.is_file() and not path.stat().st_size):
        engine = _DuckDB if path.suffix.lower() in (".duckdb", ".ddb") else _SQLite
    try:
        with _connected(name, engine, writes=True) as database:
            schema, _, rest = into.partition(".")
            target: tuple[str, ...] = (schema, rest) if rest else (into,)
            if found := database.find(into):
                if not replace:
                    raise DecibanError(
                        f"The table {found[1]!r} is in {without_password(name)} already. Give "
                        "--into another name, or add --force to replace it."
                    )
                database.execute(f"DROP TABLE {_quoted(*(target := found))}")

            def put(rows: pa.Table, is_first: bool) -> None:
                plain = table(map(arrays.decoded, rows.columns), rows.column_names)
                database.insert(target, plain, create=is_first)

            yield Writer(put, typed=True)
            database.connection.commit()
    except BaseException:
        if is_new:
            path.unlink(missing_ok=True)
        raise
