"""DuckDB, Spark and Hive behind one small interface, for tests that submit SQL as a user would."""

import secrets
import subprocess

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

_HIVE_TYPES = {"int64": "BIGINT", "bool": "BOOLEAN", "date32[day]": "DATE", "int32": "INT"}


def fresh_name():
    return f"table_{secrets.token_hex(5)}"  # a cluster can outlast a test run


def hdfs(*arguments):
    return subprocess.check_output(["hadoop", "fs", *map(str, arguments)], text=True)


def _hive_type(kind):
    if pa.types.is_map(kind):
        return f"MAP<{_hive_type(kind.key_type)}, {_hive_type(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"ARRAY<{_hive_type(kind.value_type)}>"
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP"
    if pa.types.is_decimal(kind):
        return f"DECIMAL({kind.precision}, {kind.scale})"
    return _HIVE_TYPES.get(str(kind), str(kind).removeprefix("large_"))


class Database:
    def __init__(self, folder):
        self.folder = folder

    def load(self, table):
        """A new table of these rows. Returns its name."""
        name = fresh_name()
        (self.folder / name).mkdir()
        pq.write_table(pa.table(table), self.folder / name / "rows.parquet")
        self.mount(name, self.folder / name, pa.table(table).schema)
        return name

    def submit(self, text, **variables):
        """A script, with its variables left for the server to fill in."""
        for name, value in variables.items():
            self.rows(f"SET hivevar:{name}={value}")
        return [self.rows(statement) for statement in text.split(";")[:-1]][-1]


class DuckDB(Database):
    dialect = "duckdb"

    def __init__(self, folder):
        super().__init__(folder)
        self.connection = duckdb.connect()

    def mount(self, name, folder, schema):
        self.connection.execute(f"CREATE TABLE {name} AS FROM read_parquet(?)", [f"{folder}/*"])

    def rows(self, query):
        return self.connection.execute(query).fetchall()


class Spark(Database):
    dialect = "spark"

    def __init__(self, folder, spark):
        super().__init__(folder)
        self.session = spark.newSession()  # so that no SET outlives the tests

    def mount(self, name, folder, schema):
        self.session.read.parquet(str(folder)).createTempView(name)

    def rows(self, query):
        return [tuple(row) for row in self.session.sql(query).collect()]


class Hive(Database):
    dialect = "hive"

    def __init__(self, folder, cursor):
        super().__init__(folder)
        self.cursor = cursor

    def mount(self, name, folder, schema):
        """Hive's Parquet reader takes only plain names, so a view gives the real ones."""
        plain = [f"c{i}" for i in range(len(schema))]
        file = folder / "rows.parquet"
        pq.write_table(pq.read_table(file).rename_columns(plain), file)
        columns = ", ".join(map("{} {}".format, plain, map(_hive_type, schema.types)))
        place = f"STORED AS PARQUET LOCATION '{folder.as_uri()}'"
        self.rows(f"CREATE EXTERNAL TABLE {name}_ ({columns}) {place}")
        names = (field.replace("`", "``") for field in schema.names)
        renamed = ", ".join(map("{} AS `{}`".format, plain, names))
        self.rows(f"CREATE VIEW {name} AS SELECT {renamed} FROM {name}_")

    def rows(self, query):
        self.cursor.execute(query.strip())
        return self.cursor.fetchall() if self.cursor.description else []


def open_database(request, folder):
    if request.param == "duckdb":
        return DuckDB(folder)
    kind = {"spark": Spark, "hive": Hive}[request.param]
    return kind(folder, request.getfixturevalue(request.param))
