"""What rddql writes, pyarrow, DuckDB and Polars read back with equal values and types."""

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pytest

import rddql

# What text formats can say without a schema.
PLAIN = {
    # Of one sign, or DuckDB takes those in JSON for HUGEINT.
    "big": "-1 - n * 3000000000000001",
    "double": "n / 7 + 0.5",
    "flag": "n % 3 = 0",
    "text": "['é 語', 'a,\"b\"', 'two' || chr(10) || 'lines', ' padded ', repeat('x', 300)][n % 5 + 1]",
}
TYPED = PLAIN | {
    "tiny": "(n % 256 - 128)::TINYINT",
    "small": "n::SMALLINT",
    "int": "n::INTEGER",
    "unsigned": "(18446744073709551615 - n)::UBIGINT",
    "float": "(n / 7)::FLOAT",
    "money": "(n / 7)::DECIMAL(9, 2)",
    "wide": "n * 1234567890123456789012.3456::DECIMAL(30, 4)",
    "blob": "md5(n::VARCHAR)::BLOB",
    "day": "DATE '1969-01-01' + n::INTEGER",
    "time": "TIME '01:02:03.456789' + to_seconds(n)",
    "moment": "TIMESTAMP '1969-12-31 23:59:59.999999' + to_days(n)",
    "instant": "TIMESTAMPTZ '2024-03-31 01:30:00+02' + to_hours(n)",
    "list": "[n, NULL][: n % 3]",
    "struct": "{'a': n, 'b': ['x']}",
}


def written(columns, path):
    """Writes the columns, each with some NULLs, and gives them."""
    cells = ", ".join(
        f'CASE WHEN n % 23 <> {at} THEN {sql} END AS "{name}"' for at, (name, sql) in enumerate(columns.items())
    )
    query = f"SELECT {cells} FROM range(3000) t(n)"
    rddql.sql(f"COPY ({query}) TO '{path}'")
    return rddql.sql(query).to_arrow()


def by_duckdb(path):
    db = duckdb.connect()
    db.execute("SET TimeZone = 'UTC'")
    return db.sql(f"FROM '{path}'").to_arrow_table()


CSV_OPTIONS = {
    "parse_options": pa.csv.ParseOptions(newlines_in_values=True),
    "convert_options": pa.csv.ConvertOptions(strings_can_be_null=True),
}
READERS = [
    ("a.parquet", TYPED, pq.read_table),
    ("a.parquet", TYPED, pl.read_parquet),
    ("a.parquet", TYPED, by_duckdb),
    ("a.arrow", TYPED, lambda path: pa.ipc.open_file(path).read_all()),
    ("a.arrow", TYPED, pl.read_ipc),
    ("a.csv", PLAIN, lambda path: pa.csv.read_csv(path, **CSV_OPTIONS)),
    ("a.csv", PLAIN, pl.read_csv),
    ("a.csv", PLAIN, by_duckdb),
    ("a.jsonl", PLAIN, pa.json.read_json),
    ("a.jsonl", PLAIN, pl.read_ndjson),
    ("a.jsonl", PLAIN, by_duckdb),
]


@pytest.mark.parametrize(("name", "columns", "read"), READERS)
def test_values_and_types_read_back(tmp_path, name, columns, read):
    # As frames, the several layouts that Arrow has for text and lists are one type.
    expected, found = pl.DataFrame(written(columns, tmp_path / name)), pl.DataFrame(read(tmp_path / name))
    assert found.schema == expected.schema
    assert found.rows() == expected.rows()


def test_intervals_and_maps_read_back_where_the_reader_has_them(tmp_path):
    columns = {"span": "to_months(n) + to_days(n) + to_seconds(n)", "map": "MAP {'k': n}"}
    expected = written(columns, tmp_path / "a.parquet").to_pylist()
    assert by_duckdb(tmp_path / "a.parquet").to_pylist() == expected
    written(columns, tmp_path / "a.arrow")
    assert pa.ipc.open_file(tmp_path / "a.arrow").read_all().to_pylist() == expected


@pytest.mark.parametrize("write", [pq.write_table, lambda table, path: pl.DataFrame(table).write_ipc(path)])
def test_a_time_that_is_too_fine_names_its_column_and_file(tmp_path, write):
    write(pa.table({"tick": pa.array([1001], pa.time64("ns"))}), tmp_path / "ticks")
    with pytest.raises(rddql.Error, match=r'ticks.*"tick".*nanoseconds'):
        rddql.sql(f"FROM '{tmp_path}/ticks'").fetchall()
