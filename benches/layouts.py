"""Writes the TPC-H tables again as other people hold them. Every column becomes nullable.

pyarrow   rows shuffled, sparse keys, zstd, million-row groups, several files for a large table
duckdb    rows shuffled, sparse keys, and DuckDB's defaults: Snappy, and one page for each column chunk
ordered   the generator's rows and keys, with pyarrow's defaults
"""

from __future__ import annotations

import argparse
import math
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

ROWS_PER_FILE = 8_000_000
# Spreads the keys unevenly, and keeps every join and their order as they were.
SPARSE_KEY = "{0}::BIGINT * 1000003 + (hash({0}::BIGINT) % 1000003)::BIGINT AS {0}"


def rows_of(source: Path, scramble: bool) -> duckdb.DuckDBPyRelation:
    table = duckdb.read_parquet(str(source))
    if not scramble:
        return table
    columns = [SPARSE_KEY.format(name) if name.endswith("key") else name for name in table.columns]
    return table.order(f"hash({', '.join(table.columns[:4])})").project(", ".join(columns))


def write_with_pyarrow(rows: duckdb.DuckDBPyRelation, folder: Path, compression: str) -> None:
    folder.mkdir()
    group_rows = 1 << 20
    groups_per_file = math.ceil(ROWS_PER_FILE / group_rows)
    reader = rows.to_arrow_reader(group_rows)
    writer = None
    for number, group in enumerate(reader):
        if writer is None or number % groups_per_file == 0:
            if writer is not None:
                writer.close()
            file = folder / f"part-{number // groups_per_file}.parquet"
            writer = pq.ParquetWriter(file, reader.schema, compression=compression)
        writer.write_batch(group)
    if writer is not None:
        writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("layout", choices=["pyarrow", "duckdb", "ordered"])
    parser.add_argument("source", type=Path, help="the generator's folder")
    parser.add_argument("target", type=Path, help="the folder to make")
    args = parser.parse_args()

    args.target.mkdir()
    for source in sorted(args.source.glob("*.parquet")):
        rows = rows_of(source, scramble=args.layout != "ordered")
        if args.layout == "duckdb":
            rows.write_parquet(str(args.target / source.name))
        else:
            write_with_pyarrow(rows, args.target / source.stem, "zstd" if args.layout == "pyarrow" else "snappy")


if __name__ == "__main__":
    main()
