"""Times whole runs of two shells, taken in turn, and checks that they print equally many lines.

Usage: shell.py RDDQL LINEITEM_PARQUET
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

# The program itself, without the Python script that launches it.
DUCKDB = str(files("duckdb_cli") / "duckdb")


def race(name: str, commands: list[list[str]], runs: int, output: Path) -> None:
    times: list[list[float]] = [[] for _ in commands]
    lines = set()
    for _ in range(runs):
        for command, own in zip(commands, times, strict=True):
            with output.open("wb") as out:
                start = time.perf_counter()
                subprocess.run(command, stdout=out, check=True)
                own.append(time.perf_counter() - start)
            lines.add(output.read_bytes().count(b"\n"))
    if len(lines) > 1:
        sys.exit(f"{name}: the shells printed {sorted(lines)} lines")
    ours, *theirs = map(statistics.median, times)
    print(f"{name:<12}{ours * 1e3:>9.1f} ms{min(theirs) * 1e3:>9.1f} ms{min(theirs) / ours:>7.1f}x")


def main() -> None:
    rddql, lineitem = sys.argv[1:]
    print(f"{'median':<12}{'rddql':>12}{'DuckDB':>12}")
    with tempfile.TemporaryDirectory() as folder:
        output, rows = Path(folder, "output"), Path(folder, "rows.parquet")
        subprocess.run([DUCKDB, "-c", f"COPY (FROM '{lineitem}' LIMIT 1000000) TO '{rows}'"], check=True)
        race("SELECT 1", [[rddql, "--format=csv", "-c", "SELECT 1"], [DUCKDB, "-csv", "-c", "SELECT 1"]], 50, output)
        query = f"FROM '{rows}'"
        for name, ours, theirs in [("CSV", "csv", "-csv"), ("JSON Lines", "jsonl", "-jsonlines")]:
            # DuckDB's COPY is much faster than its shell's formats. The faster of the two counts.
            copy = f"COPY ({query}) TO '/dev/stdout' (FORMAT {ours.removesuffix('l')})"
            commands = [[rddql, "--format", ours, "-c", query], [DUCKDB, theirs, "-c", query], [DUCKDB, "-c", copy]]
            race(name, commands, 3, output)


if __name__ == "__main__":
    main()
