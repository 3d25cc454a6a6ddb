"""Times some queries on rddql and on Spark SQL, on the same executors, and checks rddql's answers against its local ones.

The cluster is two executor processes of one core each. Each engine first runs every query on --warm-up data, so that
the JVM has compiled its code. A figure is the best of --runs, from the SQL text to the rows in Python.
Exits 1 on a wrong answer, or if the speed-up is under --need.
"""

from __future__ import annotations

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean

import pyspark
from pyspark.sql import SparkSession

import rddql
from compare import difference
from engines import Rows, tables
from race import print_table, read_queries

Run = Callable[[str], Rows]


def start(settings: list[str]) -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_HOME=pyspark.__path__[0], PYSPARK_PYTHON=sys.executable)
    options = {
        "spark.executor.memory": "2g",
        "spark.driver.memory": "2g",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        # Spark SQL's default of 200 is made for larger clusters.
        "spark.sql.shuffle.partitions": "16",
        "spark.sql.ansi.doubleQuotedIdentifiers": "true",
        **dict(setting.split("=", 1) for setting in settings),
    }
    return SparkSession.builder.master("local-cluster[2,1,2048]").config(map=dict(options)).getOrCreate()


def on_rddql(spark: SparkSession, data: Path) -> Run:
    db = rddql.connect(data, spark=spark)
    return lambda sql: db.sql(sql).fetchall()


def on_spark_sql(spark: SparkSession, data: Path) -> Run:
    for name, files in tables(data).items():
        spark.read.parquet(*files).createOrReplaceTempView(name)
    return lambda sql: [tuple(row) for row in spark.sql(sql).collect()]


ENGINES = {"rddql": on_rddql, "sparksql": on_spark_sql}


def killing_an_executor(spark: SparkSession, run: Run, sql: str, seconds: float) -> Rows:
    """Runs a query that takes about so long, and kills an executor at some point in it."""

    def executor(_: Iterable[int]) -> list[int]:
        # A worker's parent is PySpark's daemon, whose parent is the executor.
        return [int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())]))]

    [victim] = spark.sparkContext.range(1, numSlices=1).mapPartitions(executor).collect()
    killer = threading.Timer(seconds * random.Random(sql).uniform(0.3, 0.7), os.kill, (victim, signal.SIGKILL))
    killer.start()
    rows = run(sql)
    print("an executor was killed", "after the query" if killer.is_alive() else "in mid-query", file=sys.stderr)
    killer.join()
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of Parquet tables")
    parser.add_argument("queries", type=Path, help="a folder of .sql files")
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--only", default="", help="a regular expression for the queries' names")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--warm-up", type=Path, help="a folder of the same tables, or the same folder")
    parser.add_argument("--kill", default="^$", help="the queries to run once more while an executor is killed")
    parser.add_argument("--conf", action="append", default=[], metavar="NAME=VALUE", help="a setting of Spark's")
    parser.add_argument("--need", type=float, default=0, help="the least geomean speed-up")
    args = parser.parse_args()

    queries = {name: sql for name, sql in read_queries(args.queries).items() if re.search(args.only, name)}
    spark, local, wrong = start(args.conf), rddql.connect(args.data), 0
    seconds: dict[str, dict[str, float]] = {}
    for engine in args.engines.split(","):
        if args.warm_up:
            warm_up = ENGINES[engine](spark, args.warm_up)
            for sql in queries.values():
                warm_up(sql)
        run, seconds[engine] = ENGINES[engine](spark, args.data), {}
        for name, sql in queries.items():
            times, answers = [], []
            for _ in range(args.runs):
                begin = time.perf_counter()
                answers.append(run(sql))
                times.append(time.perf_counter() - begin)
            seconds[engine][name] = min(times)
            print(f"{engine} {name}: {min(times):.2f} s", file=sys.stderr)
            if engine == "rddql":
                if re.search(args.kill, name):
                    answers.append(killing_an_executor(spark, run, sql, min(times)))
                expected = local.sql(sql).fetchall()
                if problems := [problem for rows in answers if (problem := difference(rows, expected))]:
                    print(f"rddql {name}: {problems[0]}")
                    wrong += 1
    spark.stop()

    ours, theirs = (seconds.get(engine, {}) for engine in ENGINES)
    gains = {name: theirs[name] / own for name, own in ours.items() if name in theirs}
    print_table(list(queries), seconds, gains)
    lead = geometric_mean(gains.values()) if gains else 0
    print(f"{len(ours) - wrong}/{len(ours)} right" + (f"; speed-up over Spark SQL {lead:.2f}x" if gains else ""))
    return 1 if wrong or lead < args.need else 0


if __name__ == "__main__":
    sys.exit(main())
