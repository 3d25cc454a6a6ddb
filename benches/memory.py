"""Prints the time and the peak resident memory of queries under a limit, and checks them against their unlimited answers."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from compare import BINARY, difference, json_results
from engines import Rows
from race import read_queries

QUERIES = Path(__file__).parent.parent / "queries"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    rows: Rows


def run(data: Path, sql: str, *flags: str) -> Run:
    command = ["time", "-f", "%e %M", BINARY, str(data), "--format", "json", *flags, "-c", sql]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kibibytes = done.stderr.split()[-2:]
    return Run(float(seconds), int(kibibytes) * 1024 / 1e6, json_results(done.stdout)[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of the TPC-H tables")
    parser.add_argument("--limit", default="250MB")
    parser.add_argument("--only", default="", help="a regular expression for the queries' names")
    args = parser.parse_args()

    wrong = 0
    print(f"{'':<16}{'unlimited':>20}{args.limit:>20}")
    for queries in map(read_queries, [QUERIES / "tpch", QUERIES / "large.sql"]):
        totals = [0.0, 0.0]
        for name in filter(re.compile(args.only).search, queries):
            # A query that spills may have pushed the tables out of the page cache.
            subprocess.run(["cat", *args.data.glob("*.parquet")], stdout=subprocess.DEVNULL, check=True)
            runs = [run(args.data, queries[name], *flags) for flags in ([], ["--memory-limit", args.limit])]
            problem = difference(runs[1].rows, runs[0].rows)
            totals, wrong = [total + it.seconds for total, it in zip(totals, runs, strict=True)], wrong + bool(problem)
            print(f"{name:<16}" + "".join(f"{it.seconds:>9.2f} s{it.megabytes:>6.0f} MB" for it in runs), problem or "")
        print(f"{'total':<16}" + "".join(f"{total:>9.2f} s{'':>9}" for total in totals))
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
