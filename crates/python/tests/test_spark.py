"""Real Spark with two executor processes, on this machine alone. Every answer is compared with the local one."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
from pyspark.sql import SparkSession

import rddql

TPCH = sorted((Path(__file__).parents[3] / "queries/tpch").glob("*.sql"))
ENDLESS = "SELECT sum(n % 7) FROM range(100000000000000) t(n)"
# So little data would all be broadcast, or finished on the driver.
LIMITS = {
    "default": {},
    "shuffled": {"driverLimit": "0"},
    "partitioned": {"driverLimit": "0", "broadcastLimit": "0"},
    "spilling": {"driverLimit": "0", "broadcastLimit": "0", "taskMemory": "1MB"},
}
os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_HOME=pyspark.__path__[0], PYSPARK_PYTHON=sys.executable)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """TPC-H, with several files to a table."""
    folder, db = tmp_path_factory.mktemp("tpch"), rddql.connect(tpch=0.01)
    for (table,) in db.sql("SHOW TABLES").fetchall():
        (folder / table).mkdir()
        key = db.sql(f"FROM {table}").columns[0]
        for part in range(3):
            db.sql(f"FROM {table} WHERE {key} % 3 = {part}").write_parquet(folder / table / f"{part}.parquet")
    return folder


@pytest.fixture(scope="module")
def spark(s3):
    """Executors inherit the AWS variables."""
    options = {"spark.ui.enabled": "false", "spark.log.level": "OFF", "spark.scheduler.minRegisteredResourcesRatio": 1}
    session = SparkSession.builder.master("local-cluster[2,1,2048]").config(map=options).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def connect(spark, data):
    def both(limits="default"):
        for name, size in LIMITS[limits].items():
            spark.conf.set(f"spark.rddql.{name}", size)
        connections = rddql.connect(data, spark=spark), rddql.connect(data)
        for db in connections:
            db.register("frame", pa.table({"k": [1, 2, 3, None, 70000], "v": list("abcde")}))
        return connections

    yield both
    for name in LIMITS["spilling"]:
        spark.conf.unset(f"spark.rddql.{name}")


def check(connections, sql):
    got, expected = (db.sql(sql).fetchall() for db in connections)
    rounded = [[tuple(round(v, 6) if isinstance(v, float) else v for v in row) for row in it] for it in (got, expected)]
    assert rounded[0] == rounded[1]


@pytest.mark.parametrize("query", TPCH, ids=lambda path: path.stem)
def test_tpch(connect, query):
    check(connect("shuffled"), query.read_text())


CONSTRUCTS = [
    "SELECT l_orderkey, l_comment FROM lineitem WHERE l_quantity < 3",
    "SELECT count(*), min(o_comment) FROM orders WHERE o_totalprice < 0",
    "SELECT o_orderkey FROM orders LIMIT 5 OFFSET 7000",
    "SELECT l_comment, l_orderkey FROM lineitem ORDER BY 1 DESC, 2",
    "SELECT o_custkey % 9 AS k, list(o_orderkey), count(DISTINCT o_clerk) FROM orders GROUP BY ROLLUP (k) ORDER BY k",
    (
        "SELECT o_orderkey, rank() OVER (PARTITION BY o_custkey ORDER BY o_orderdate), sum(o_totalprice) OVER () FROM orders"
        " ORDER BY 1 LIMIT 500"
    ),
    (
        "SELECT c_custkey, o_orderkey FROM customer FULL JOIN orders ON c_custkey = o_custkey AND o_orderkey < 900"
        " ORDER BY ALL"
    ),
    "SELECT count(*), count(v) FROM orders LEFT JOIN frame ON k = o_orderkey WHERE o_custkey NOT IN (FROM range(99))",
    (
        "SELECT k, count(*) FROM (SELECT k FROM frame UNION ALL SELECT o_custkey FROM orders UNION ALL SELECT 2)"
        " JOIN frame USING (k) GROUP BY k ORDER BY k"
    ),
    (
        "WITH t AS (SELECT o_custkey AS k, count(*) AS n FROM orders GROUP BY k)"
        " SELECT k FROM t WHERE n > (SELECT avg(n) FROM t) EXCEPT SELECT s_suppkey FROM supplier ORDER BY 1"
    ),
    (
        "WITH RECURSIVE t(n) AS (SELECT r_regionkey FROM region UNION SELECT n + 4 FROM t WHERE n < 20)"
        " SELECT n, n_name FROM t JOIN nation ON n = n_nationkey ORDER BY n"
    ),
    "FROM range(100000000000000) LIMIT 3",
]


@pytest.mark.parametrize("limits", ["default", "spilling"])
@pytest.mark.parametrize("sql", CONSTRUCTS, ids=lambda sql: CONSTRUCTS.index(sql))
def test_constructs(connect, limits, sql):
    check(connect(limits), sql)


def test_executors_do_the_work(connect, monkeypatch):
    """Of a large join and a large aggregate, only reports and the result reach the driver."""
    from rddql.spark import Spark

    collect, arrived = Spark.collect, []

    def counting(*arguments):
        results = collect(*arguments)
        arrived.extend(len(block[2]) for blocks in results for block in blocks)
        return results

    monkeypatch.setattr(Spark, "collect", counting)
    sql = "SELECT count(DISTINCT l_comment || o_comment) FROM lineitem JOIN orders ON l_orderkey = o_orderkey"
    check(connect("partitioned"), sql)
    assert 0 < sum(arrived) < 20_000


def test_copy_writes_from_executors_and_commits_once(connect, tmp_path):
    db, local = connect("shuffled")
    copy = (
        "COPY (SELECT o_orderstatus AS s, 1 // (o_orderkey - {}) AS n FROM orders) TO '{}' (PARTITION_BY s, OVERWRITE)"
    )
    db.sql(copy.format(0, tmp_path / "out"))
    with pytest.raises(rddql.DataError):
        db.sql(copy.format(60000, tmp_path / "out"))
    assert (os.listdir(tmp_path), sorted(os.listdir(tmp_path / "out"))) == (["out"], ["s=F", "s=O", "s=P"])
    files = sorted((tmp_path / "out").glob("*/*"))
    assert sum(pq.read_metadata(file).num_rows for file in files) == 15000
    db.sql("CREATE TABLE kept AS FROM nation").fetchall()
    assert db.sql("FROM kept").fetchall() == local.sql("FROM nation").fetchall()


def test_executors_write_and_read_s3(connect):
    db, local = connect("shuffled")
    db.sql("COPY (FROM orders) TO 's3://data/spark' (PARTITION_BY o_orderstatus)")
    query = "SELECT o_orderstatus, sum(o_totalprice) FROM {} GROUP BY 1 ORDER BY 1"
    assert db.sql(query.format("'s3://data/spark'")).fetchall() == local.sql(query.format("orders")).fetchall()


def test_an_executors_error_is_the_local_one(connect):
    texts = []
    for db in connect():
        with pytest.raises(rddql.DataError) as caught:
            db.sql("SELECT sum(1 // (l_linenumber - 7)) FROM lineitem").fetchall()
        texts.append(str(caught.value))
    assert texts[0] == texts[1]


def test_what_cannot_run_there_is_named(connect):
    db, _ = connect()
    with pytest.raises(rddql.NotSupportedError, match="CACHE TABLE"):
        db.sql("CACHE TABLE nation")
    with pytest.raises(rddql.NotSupportedError, match="recursive query whose step reads files"):
        db.sql(
            "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n_regionkey FROM t JOIN nation ON n = n_nationkey) FROM t"
        )


def test_another_version_and_a_path_out_of_sight_are_named(connect, data, tmp_path, monkeypatch):
    db, _ = connect()
    shutil.copy(data / "nation/0.parquet", tmp_path / "gone.parquet")
    planned = db.sql(f"FROM '{tmp_path / 'gone.parquet'}'")
    (tmp_path / "gone.parquet").unlink()
    with pytest.raises(rddql.FileError, match=r"gone\.parquet.*the executor on"):
        planned.fetchall()
    monkeypatch.setattr("rddql.spark.VERSION", "0.0.0")
    with pytest.raises(rddql.ExecutionError, match=r"has rddql \S+, but the driver has 0\.0\.0$"):
        db.sql("FROM nation").fetchall()


def test_ctrl_c_cancels_the_job(connect, spark, interruptible):
    db, _ = connect()
    tracker = spark.sparkContext.statusTracker()

    def interrupt():
        while not tracker.getActiveJobsIds():
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        db.sql(ENDLESS).fetchall()
    assert db.sql("SELECT count(*) FROM nation").fetchall() == [(25,)]
    assert not tracker.getActiveJobsIds()


def test_the_loss_of_an_executor_changes_no_answer(connect, spark, monkeypatch):
    """One dies when its shuffle and cache blocks are about to be read, so that Spark must compute them again."""
    from rddql.spark import Spark

    def executor(_):
        # A worker's parent is PySpark's daemon, whose parent is the executor.
        yield int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())]))

    [victim], shuffle, shuffles = (
        spark.sparkContext.range(1, numSlices=1).mapPartitions(executor).collect(),
        Spark.shuffle,
        [],
    )

    def killing(*arguments):
        shuffles.append(shuffle(*arguments))
        if len(shuffles) == 2:
            os.kill(victim, signal.SIGKILL)
        return shuffles[-1]

    monkeypatch.setattr(Spark, "shuffle", killing)
    check(connect("partitioned"), TPCH[2].read_text())
    assert len(shuffles) > 2


def test_the_shell_takes_a_master(data):
    command = [sys.executable, "-m", "rddql", data, "--format=csv", "-c", "SELECT count(*) AS n FROM orders", "--spark"]
    done = subprocess.run([*command, "local[1]"], capture_output=True, text=True, check=True)
    assert done.stdout == "n\n15000\n"
    done = subprocess.run([*command, "nonsense"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith('error: "nonsense" is not a Spark master')
