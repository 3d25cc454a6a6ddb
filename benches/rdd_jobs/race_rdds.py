"""Times six RDD jobs on rddql, as hand-written rayon loops and on PySpark, and checks that their checksums agree.

The Rust figures are the best of three new processes. PySpark's is one run in an application that has started.
"""

from __future__ import annotations

import argparse
import itertools
import operator
import os
import random
import re
import string
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

BINARY = "target/release/rdd-jobs"
# Bytes of text, pairs, or links.
SIZES = {
    "word_count": 10**9,
    "few_keys": 50_000_000,
    "many_keys": 50_000_000,
    "join": 20_000_000,
    "sort_by_key": 20_000_000,
    "page_rank": 5_000_000,
}


def write_text(path: Path, size: int) -> None:
    """Lines of twelve words, from 100,000 with Zipf's frequencies."""
    rng = random.Random(1)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 11))) for _ in range(100_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    lines = [" ".join(rng.choices(words, cum_weights=weights, k=12)) + "\n" for _ in range(300_000)]
    with path.with_suffix(".part").open("w") as file:
        while file.tell() < size:
            file.writelines(rng.choices(lines, k=1000))
    path.with_suffix(".part").rename(path)


def key(row: int, bound: int) -> int:
    spread = row * 2_654_435_761 % (1 << 32)
    return (spread ^ spread >> 15) * 40_503 % 4_294_967_291 % bound


def page_rank(context: Any, edges: int) -> int:
    pages = edges // 10
    links = context.range(edges).map(lambda e: (e // 10, key(e, pages) if e % 10 else (e // 10 + 1) % pages))
    links = links.groupByKey().mapValues(list).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(10):
        shares = links.join(ranks).values().flatMap(lambda it: [(to, it[1] / len(it[0])) for to in it[0]])
        ranks = shares.reduceByKey(operator.add).mapValues(lambda total: 0.15 + 0.85 * total)
    return int(ranks.values().map(lambda rank: rank * rank).sum())


def on_spark(context: Any, job: str, size: int, text: Path) -> int:
    def pairs(keys: int) -> Any:
        return context.range(size, numSlices=8 * context.defaultParallelism).map(lambda row: (key(row, keys), row))

    if job == "page_rank":
        return page_rank(context, size)
    if job == "word_count":
        words = context.textFile(str(text)).flatMap(lambda line: [(word, 1) for word in line.split()])
        result = words.reduceByKey(operator.add).map(lambda pair: (len(pair[0]), pair[1]))
    elif job == "join":
        result = pairs(size // 5).join(context.range(size // 10).map(lambda key: (key, 7 * key))).values()
    elif job == "sort_by_key":
        result = pairs(size).sortByKey()
    else:
        result = pairs(1000 if job == "few_keys" else size // 5).reduceByKey(operator.add)
    return int(result.map(lambda pair: (pair[0] % 1000 + 1) * (pair[1] % 1000)).sum())


def time_spark(job: str, size: int, text: Path) -> tuple[float, int]:
    from pyspark import SparkConf, SparkContext

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = [("spark.driver.memory", "8g"), ("spark.python.worker.memory", "4g"), ("spark.ui.enabled", "false")]
    settings.append(("spark.ui.showConsoleProgress", "false"))
    context = SparkContext.getOrCreate(SparkConf().setMaster("local[*]").setAll(settings))
    context.range(1000).sum()
    start = time.perf_counter()
    answer = on_spark(context, job, size, text)
    return time.perf_counter() - start, answer


def time_rust(engine: str, job: str, size: int, text: Path) -> tuple[float, int]:
    runs = [subprocess.check_output([BINARY, engine, job, str(size), text]).split() for _ in range(3)]
    return min((float(seconds), int(answer)) for seconds, answer in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path, help="a folder for the text")
    parser.add_argument("--peers", default="rayon,pyspark")
    parser.add_argument("--only", default="", help="a regular expression for the jobs' names")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each job's size")
    args = parser.parse_args()

    all_agree = True
    for job in filter(re.compile(args.only).search, SIZES):
        size = int(SIZES[job] * args.scale)
        text = args.work / f"words-{size}.txt"
        if job == "word_count" and not text.exists():
            write_text(text, size)
        ours, answer = time_rust("rddql", job, size, text)
        line = f"{job:<12}{size:>14,}  rddql {ours:6.2f} s"
        for peer in args.peers.split(","):
            theirs, expected = time_spark(job, size, text) if peer == "pyspark" else time_rust(peer, job, size, text)
            line += f"   {peer} {theirs:6.2f} s ({theirs / ours:5.2f}x)" + ("" if answer == expected else " DIFFERS")
            all_agree &= answer == expected
        print(line, flush=True)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
