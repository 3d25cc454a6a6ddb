"""Times reading and writing CSV, JSON Lines and Parquet on rddql, DuckDB and Polars, and checks what rddql read and wrote.

rddql is timed as a whole new process, and the peers in a warm one. A figure is the best of --runs.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import duckdb
import polars as pl

from compare import BINARY, difference, json_results
from race import print_table

SCANS: dict[str, Callable[[Path], pl.LazyFrame]] = {
    "csv": partial(pl.scan_csv, try_parse_dates=True),
    "jsonl": pl.scan_ndjson,
}
SINKS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    "csv": pl.LazyFrame.sink_csv,
    "jsonl": pl.LazyFrame.sink_ndjson,
    "parquet": partial(pl.LazyFrame.sink_parquet, compression="snappy"),
}


def best(runs: int, output: Path | None, work: Callable[[], object]) -> float:
    def once() -> float:
        if output:
            output.unlink(missing_ok=True)
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def rddql(sql: str) -> str:
    return subprocess.check_output([BINARY, "--format", "json", "-c", sql], text=True, stderr=subprocess.DEVNULL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="a Parquet file")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    columns = duckdb.read_parquet(str(args.table)).columns
    seconds: dict[str, dict[str, float]] = {"rddql": {}, "duckdb": {}, "polars": {}}

    def race(name: str, sql: str, on_polars: Callable[[], object], output: Path | None = None) -> None:
        # rddql goes last, so that the file that it wrote is the one that stays.
        seconds["polars"][name] = best(args.runs, output, on_polars)
        seconds["duckdb"][name] = best(args.runs, output, lambda: duckdb.execute(sql).fetchall())
        seconds["rddql"][name] = best(args.runs, output, lambda: rddql(sql))

    def summary(source: Path, names: list[str]) -> str:
        return (
            f"SELECT {', '.join(f'count({name}) AS n_{name}, max({name}) AS {name}' for name in names)} FROM '{source}'"
        )

    def summarise(extension: str, file: Path, names: list[str]) -> object:
        return SCANS[extension](file).select(pl.col(names).count().name.prefix("n_"), pl.col(names).max()).collect()

    problems = []
    with tempfile.TemporaryDirectory() as folder:
        for extension, sink in SINKS.items():
            file = Path(folder, f"table.{extension}")
            copy = f"COPY (FROM '{args.table}') TO '{file}'"
            race(f"write {extension}", copy, partial(sink, pl.scan_parquet(args.table), file), file)
            for label, names in [("all", columns), ("two", columns[:2])] if extension in SCANS else []:
                race(f"read {extension} {label}", summary(file, names), partial(summarise, extension, file, names))
            answer = json_results(rddql(summary(file, columns)))[0]
            problems.append(difference(answer, duckdb.execute(summary(args.table, columns)).fetchall()))
            file.unlink()

    ours, *peers = seconds.values()
    print_table(list(ours), seconds, {name: min(peer[name] for peer in peers) / own for name, own in ours.items()})
    for peer, theirs in list(seconds.items())[1:]:
        print(f"speed-up over {peer}: {geometric_mean(theirs[name] / own for name, own in ours.items()):.2f}x")
    print("\n".join(filter(None, problems)) or "every answer is right")
    return 1 if any(problems) else 0


if __name__ == "__main__":
    sys.exit(main())
