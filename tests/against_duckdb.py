#!/usr/bin/env python3
"""Runs random queries through the rddql binary ($RDDQL) and through DuckDB, and prints those that differ.

It needs `pip install duckdb` and `cargo build --release`. A query is left out if DuckDB fails on it, or if a row
overflows in rddql: the engines need not reach the same rows, nor give integers the same widths.
"""

from __future__ import annotations

import argparse
import csv
import io
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path

import duckdb

BINARY = os.environ.get("RDDQL", "target/release/rddql")
QUERIES_PER_SEED = 100
END = "end_of_result"

Rows = Counter[tuple[str, ...]]


def cell(value: object) -> str:
    """One spelling for a value, whichever engine printed it."""
    text = "" if value is None else str(value)
    try:
        return format(Decimal(text).normalize() + 0, "f")
    except InvalidOperation:
        return text.lower() if text in ("True", "False") else text


def count(rows: Sequence[Sequence[object]]) -> Rows:
    return Counter(tuple(map(cell, row)) for row in rows)


def marked(query: str) -> str:
    """CSV tells NULL from empty text only by quotes, which the reader drops. So both engines also show the NULLs."""
    return f"SELECT *, COLUMNS(*) IS NULL FROM ({query})"


def ours(folder: Path, queries: list[str]) -> Iterator[Rows | str]:
    """The rows or the error of each query. A script stops at an error, so the rest then gets a new process."""
    while queries:
        script = "".join(f"{query}; SELECT 1 AS {END} LIMIT 0;" for query in queries)
        done = subprocess.run(
            [BINARY, folder, "--format", "csv"], input=script, capture_output=True, text=True, check=False
        )
        results = done.stdout.split(f"{END}\n")[:-1]
        yield from (count(list(csv.reader(io.StringIO(result)))[1:]) for result in results)
        if len(results) < len(queries):
            yield done.stderr.strip()[:300] or f"exit code {done.returncode}"
        queries = queries[len(results) + 1 :]


def theirs(connection: duckdb.DuckDBPyConnection, query: str) -> Rows | None:
    try:
        return count(connection.execute(query).fetchall())
    except duckdb.Error:
        return None


def connect(folder: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"threads": 1})
    for file in folder.glob("*.parquet"):
        connection.read_parquet(str(file)).create(file.stem)
    return connection


def compare(folder: Path) -> Iterator[str]:
    queries = [marked(query) for query in (folder / "_queries.sql").read_text().splitlines()]
    connection = connect(folder)
    for query, got in zip(queries, ours(folder, queries), strict=True):
        if isinstance(got, str) and ("overflow" in got.lower() or "out of range" in got):
            yield "left out"
        elif (expected := theirs(connection, query)) is None:
            connection = connect(folder)  # An internal error closes the database.
            yield "left out"
        elif got == expected:
            yield "same"
        else:
            extra, missing = (got, []) if isinstance(got, str) else (list(got - expected)[:3], list(expected - got)[:3])
            print(f"seed {folder.name}: {query}\n    only rddql: {extra}\n    only DuckDB: {missing}", flush=True)
            yield "different"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cases", type=Path, help="a folder to keep the tables and queries in, and to reuse")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + max(1, args.queries // QUERIES_PER_SEED))
    with tempfile.TemporaryDirectory() as temporary:
        cases = (args.cases or Path(temporary)).resolve()
        if not all((cases / str(seed)).exists() for seed in seeds):
            wanted = {"CASES": str(cases), "FIRST_SEED": str(seeds.start), "SEEDS": str(len(seeds))}
            command = "cargo test -q --test suite -- --ignored write_cases"
            subprocess.run(command.split(), env=os.environ | wanted, check=True)
        outcomes = Counter(outcome for seed in seeds for outcome in compare(cases / str(seed)))
    print(", ".join(f"{number} {outcome}" for outcome, number in outcomes.most_common()))
    return 1 if outcomes["different"] or not outcomes["same"] else 0


if __name__ == "__main__":
    sys.exit(main())
