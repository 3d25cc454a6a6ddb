import datetime as dt
import os
import signal
import subprocess
import sys
import threading
import time
from decimal import Decimal

import pytest

import rddql

ENDLESS = "SELECT sum(n % 7) FROM range(100000000000000) t(n)"
VALUES = [
    ("NULL", None),
    ("true", True),
    ("-7", -7),
    ("99999999999999999999999999999999999999::HUGEINT", 10**38 - 1),
    ("1.5::DOUBLE", 1.5),
    ("-0.050", Decimal("-0.050")),
    ("'it''s'", "it's"),
    ("'ab'::BLOB", b"ab"),
    ("DATE '1969-12-31'", dt.date(1969, 12, 31)),
    ("TIME '23:59:58.000001'", dt.time(23, 59, 58, 1)),
    ("TIMESTAMP '1900-02-28 01:02:03.5'", dt.datetime.fromisoformat("1900-02-28 01:02:03.500")),
    ("TIMESTAMPTZ '2024-06-01 10:00:00+00'", dt.datetime.fromisoformat("2024-06-01 12:00:00+02:00")),
    ("INTERVAL '-26 hours'", dt.timedelta(hours=-26)),
    ("[1, NULL, 5000000000]", [1, None, 5_000_000_000]),
]


@pytest.mark.parametrize(("literal", "value"), VALUES)
def test_a_value_is_the_same_as_a_result_and_as_a_parameter(literal, value):
    [(got, is_same)] = rddql.sql(f"SELECT {literal}, {literal} IS NOT DISTINCT FROM ?", [value]).fetchall()
    assert (got, type(got), is_same) == (value, type(value), True)


def test_nested_values_keep_their_shape():
    row = rddql.sql("SELECT {'a': [1], 'b': NULL}, MAP {'k': 2}, (1, 'x')").fetchone()
    assert row == ({"a": [1], "b": None}, {"k": 2}, (1, "x"))


def test_a_value_that_python_lacks_is_an_error():
    with pytest.raises(rddql.DataError, match="no value for the DATE 10000-01-01"):
        rddql.sql("SELECT DATE '9999-12-31' + 1").fetchall()


def test_parameters_stay_values():
    text = "'; DROP TABLE t; --"
    assert rddql.sql("SELECT $a, $B", {"a": text, "b": 2}).fetchall() == [(text, 2)]
    with pytest.raises(rddql.SqlError, match=r"\$2 has no value"):
        rddql.sql("SELECT ?, ?", [1])
    with pytest.raises(rddql.DataError, match="38 digits"):
        rddql.sql("SELECT ?", [10**38])
    for wrong in ("ab", [object()], [[1, "a"]]):
        with pytest.raises(TypeError):
            rddql.sql("SELECT ?", wrong)


def test_a_query_is_lazy_and_other_statements_are_not():
    with rddql.connect(threads=1, memory_limit="100MB") as db:
        failing = db.sql("CREATE TABLE t AS SELECT 0 AS n; SELECT 1 // n AS x FROM t")
        assert (failing.columns, failing.schema) == (["x"], [("x", "INTEGER")])
        assert "scan t" in failing.explain()
        with pytest.raises(rddql.DataError, match="by zero"):
            failing.fetchall()
    with pytest.raises(rddql.Error, match="closed"):
        db.sql("SELECT 1")


def test_errors_have_the_text_of_the_shell():
    with pytest.raises(rddql.SqlError) as caught:
        rddql.sql("SELECT amout FROM (SELECT 1 AS amount)")
    assert str(caught.value).splitlines() == [
        'unknown column "amout"',
        "  query:1:8 | SELECT amout FROM (SELECT 1 AS amount)",
        "            |        ^^^^^",
        '  hint: did you mean "amount"?',
    ]
    with pytest.raises(rddql.FileError, match="nowhere"):
        rddql.connect("nowhere")
    with pytest.raises(ValueError, match="lots"):
        rddql.connect(memory_limit="lots")


def test_files_are_written_and_read(tmp_path):
    numbers = rddql.sql("SELECT n, n % 2 AS odd FROM range(3) t(n)")
    numbers.write_parquet(tmp_path / "numbers.parquet", compression="zstd")
    assert rddql.connect(tmp_path).sql("FROM numbers").fetchall() == [(0, 0), (1, 1), (2, 0)]
    numbers.write_csv(tmp_path / "numbers.csv", delimiter=";")
    assert (tmp_path / "numbers.csv").read_text() == "n;odd\n0;0\n1;1\n2;0\n"
    numbers.write_parquet(tmp_path / "parts", partition_by=["odd"])
    assert sorted(os.listdir(tmp_path / "parts")) == ["odd=0", "odd=1"]


def test_previews_escape_text_and_stop_early(capsys):
    result = rddql.sql("SELECT '<script>' || chr(27) AS \"<b>\" FROM range(100000000000000)")
    html = result._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<b>" not in html
    assert repr(result).endswith("the first 20 rows") and "\x1b" not in repr(result)
    rddql.sql("FROM range(1000)").show(4)
    assert capsys.readouterr().out.endswith("1,000 rows (4 shown)\n")


def test_other_threads_run_during_a_query_and_ctrl_c_stops_it(interruptible):
    db = rddql.connect()
    db.sql("CREATE TABLE kept AS SELECT 1")
    for run in (lambda: db.sql(ENDLESS).fetchall(), lambda: db.sql(f"CREATE TABLE never AS {ENDLESS}")):
        # The timer needs the GIL to send the signal.
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            run()
    used = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - used < 0.1, "the query is still running"
    assert db.sql("SHOW TABLES").fetchall() == [("kept",)]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=60, check=False)


def test_a_forked_child_is_refused_its_parents_connection():
    script = """
import os, rddql
db = rddql.connect(); rddql.sql("SELECT 1")
if os.fork(): os.wait()
else: print(rddql.sql("SELECT 2").fetchall()); db.sql("SELECT 1")
"""
    done = python("-c", script)
    assert done.stdout == "[(2,)]\n" and "after a fork" in done.stderr


def test_no_other_library_is_needed():
    script = """
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "numpy", "pyspark"]))
import rddql
rddql.register("t", rddql.sql("SELECT 1.5 AS x"))
print(rddql.sql("FROM t").fetchall())
rddql.sql("FROM t").to_pandas()
"""
    done = python("-c", script)
    assert done.stdout == "[(Decimal('1.5'),)]\n" and "to_pandas needs pandas: pip install pandas" in done.stderr


def test_the_module_is_the_shell():
    done = python("-m", "rddql", "--format", "csv", "-c", "SELECT 1 AS n; selct")
    assert (done.returncode, done.stdout) == (1, "n\n1\n")
    assert done.stderr.startswith("error:")
    assert python("-m", "rddql", "--nonsense").returncode == 2
