"""Writes DuckDB's answer to each TPC-H query beside this file, one row a line, with `|` between the values.

benches/tpch 0.02
target/bench/venv/bin/python tests/answers/regenerate.py target/bench/tpch-0.02
"""

import sys
from pathlib import Path

import duckdb

here = Path(__file__).parent
for table in Path(sys.argv[1]).glob("*.parquet"):
    duckdb.read_parquet(str(table)).create_view(table.stem)
for query in sorted((here / "../../queries/tpch").glob("*.sql")):
    rows = duckdb.sql(query.read_text()).fetchall()
    lines = ("|".join("NULL" if value is None else str(value) for value in row) + "\n" for row in rows)
    (here / f"{query.stem}.txt").write_text("".join(lines))
