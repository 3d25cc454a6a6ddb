import datetime as dt
import gc
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rddql

TABLE = pa.table(
    {
        "n": [2**62 + 1, None, 3],
        "s": ["a", "a text of more than twelve bytes", None],
        "day": [dt.date(2024, 2, 29), None, dt.date(1900, 1, 1)],
        "price": [Decimal("1.25"), Decimal("-3.00"), None],
        "list": [[1], [], None],
        "flag": [True, None, False],
    }
)
ROWS = [tuple(row.values()) for row in TABLE.to_pylist()]


@pytest.mark.parametrize(
    "make",
    [
        lambda table: table,
        lambda table: table.to_reader(max_chunksize=1),
        lambda table: pa.concat_tables([table, table]).combine_chunks().slice(3),
        lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
        pl.from_arrow,
        lambda table: pl.from_arrow(table).lazy(),
    ],
)
def test_a_frame_is_a_table_that_can_be_read_twice(make):
    rddql.register("t", make(TABLE))
    gc.collect()
    assert rddql.sql("FROM t").fetchall() == ROWS
    assert rddql.sql("SELECT n FROM t WHERE s LIKE 'a' AND price > 0").fetchall() == [(2**62 + 1,)]


def test_each_library_gets_the_same_values():
    rddql.register("t", TABLE)
    result = rddql.sql("FROM t")
    assert result.to_arrow().to_pylist() == TABLE.to_pylist() == pa.table(result).to_pylist()
    assert result.to_polars().rows() == ROWS == pl.DataFrame(result).rows()
    assert pa.schema(result) == result.to_arrow().schema
    assert rddql.sql("FROM t WHERE false").to_polars().columns == TABLE.column_names


def test_pandas_gets_exact_integers_and_its_own_types():
    rddql.register("t", TABLE)
    frame = rddql.sql("SELECT n, sum(n) OVER () AS n, price, day, flag, INTERVAL 2 DAY AS span FROM t").to_pandas()
    assert list(frame.columns) == ["n", "n", "price", "day", "flag", "span"]
    assert [str(ty).partition("[")[0] for ty in frame.dtypes] == (
        ["Int64", "int64", "float64", "datetime64", "boolean", "timedelta64"]
    )
    assert [frame.iloc[0, column] for column in (0, 1, 2, 5)] == [2**62 + 1, 2**62 + 4, 1.25, pd.Timedelta(days=2)]
    assert rddql.sql(f"SELECT {10**30}::HUGEINT AS n").to_pandas()["n"][0] == 10**30


def test_a_pandas_index_is_a_column_only_if_it_has_a_name():
    frame = pd.DataFrame({"city": pd.Categorical(["a", "b", "a"]), "x": [1.0, float("nan"), 3.0]})
    rddql.register("t", frame.iloc[[2, 0, 1]])
    assert rddql.sql("FROM t").fetchall() == [("a", 3.0), ("a", 1.0), ("b", None)]
    rddql.register("t", frame.groupby("city").count())
    assert rddql.sql("SELECT city, x FROM t").fetchall() == [("a", 2), ("b", 0)]


def test_numbers_go_in_and_out_without_a_copy():
    table = pa.table({"x": pa.array(range(1000), pa.float64())})
    rddql.register("t", table)
    addresses = [each["x"].chunk(0).buffers()[1].address for each in (table, rddql.sql("FROM t").to_arrow())]
    assert addresses[0] == addresses[1]


def test_a_stream_is_read_as_far_as_it_is_asked_and_carries_errors():
    endless = pa.RecordBatchReader.from_stream(rddql.sql("FROM range(100000000000000) t(n)"))
    assert endless.read_next_batch()["n"][1].as_py() == 1
    failing = rddql.sql("SELECT 1 // (n - 99999) FROM range(100000) t(n)")
    with pytest.raises(pa.ArrowException, match="by zero"):
        pa.table(failing)
    with pytest.raises(rddql.DataError, match="by zero"):
        failing.to_arrow()


def test_what_cannot_be_a_table_is_named_and_replaces_nothing():
    rddql.register("t", TABLE)
    with pytest.raises(TypeError, match="a dict is not"):
        rddql.register("t", {"x": [1]})
    with pytest.raises(rddql.NotSupportedError, match='"mixed"'):
        rddql.register("t", pa.table({"mixed": pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])}))
    assert rddql.sql("FROM t").fetchall() == ROWS


def test_a_decimal_of_over_38_digits_is_its_text():
    rddql.register("wide", pa.table({"n": pa.array([10**60 + 1], pa.decimal256(70, 0))}))
    assert rddql.sql("FROM wide").fetchall() == [(str(10**60 + 1),)]
