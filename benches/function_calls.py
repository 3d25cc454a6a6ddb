"""Prints a query for each function in docs/functions.md, over the `samples` table of wide_data.py.

A call's arguments are chosen by the names that the reference gives its parameters, so a new function is timed too.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import duckdb

REFERENCE = Path(__file__).parent.parent / "docs/functions.md"

# For a heading of the reference, or for all of them: each argument, and the parameters that take it.
ARGUMENTS = {
    "": {
        "f": "x seconds",
        "g": "y",
        "n": "a value days milliseconds integer code key",
        "m": "b n base factor month day hour minute i",
        "s": "text",
        "encode(s)": "blob",
        "l": "list",
        "'e'": "part separator old",
        "'ab'": "new",
        "3": "count first",
        "5": "start last",
        "40": "length",
        "0.9": "fraction",
    },
    "Patterns": {"'[a-f]+7'": "pattern"},
    "Encodings and distances": {"w": "a", "v": "b"},
    "Dates and times": {
        "t": "x timestamp start earlier",
        "u": "end later",
        "d": "date",
        "t::TIME": "time",
        "to_hours(n)": "interval",
        "INTERVAL 1 HOUR": "width offset",
        "1500 + n": "year",
        "'month'": "unit part",
        "'Europe/Paris'": "zone",
        "'%Y-%m-%d %H:%M:%S'": "format",
        "['%d.%m.%Y', '%Y-%m-%d %H:%M:%S']": "formats",
        "t::TEXT": "text",
    },
    "Lists": {"l": "x a", "k": "b", "[l, k]": "lists", "[2, 1]": "positions", "m": "stop length", "'sum'": "name"},
    "Structs and maps": {"{'a': n, 'b': w}": "struct", "'a'": "name key", "MAP {'a': n, w: m}": "map"},
    "JSON": {"j": "json text", "'$.tags[1]'": "path", "w": "key"},
    "Aggregates": {"f > 0.5": "condition", "g": "key", "3": "n"},
}
# The calls for which that does not do.
CALLS = {
    "acosh": "acosh(1 + f)",
    "log": "log(m + 1, f)",
    "printf": "printf('%s: %05d', w, n)",
    "format": "format('{}: {:.2f}', w, f)",
    "concat": "concat(w, n, s)",
    "concat_ws": "concat_ws('-', w, v, s)",
    "translate": "translate(s, 'abc', 'xy')",
    "lpad": "lpad(s, 40, '*')",
    "rpad": "rpad(s, 40, '*')",
    "like": "s LIKE '%a_7%'",
    "ilike": "s ILIKE '%AB%'",
    "glob": "s GLOB '*a?7*'",
    "||": "w || s",
    "<@": "k <@ l",
    "unhex": "unhex(w[2:])",
    "from_base64": "from_base64(w[2:])",
    "list_where": "list_where(l, [true, false, true])",
    "list_dot_product": "list_dot_product([f, g], [g, 1])",
    "list_distance": "list_distance([f, g], [g, 1])",
    "list_cosine_similarity": "list_cosine_similarity([f, g], [g, 1])",
    "list_bool_and": "list_bool_and([n > 9, m > 2])",
    "list_bool_or": "list_bool_or([n > 9, m > 2])",
    "list_transform": "list_transform(l, lambda x: x * n)",
    "list_filter": "list_filter(l, lambda x: x > n)",
    "list_reduce": "list_reduce(l, lambda a, x: a + x)",
    "struct_pack": "struct_pack(a := n, b := w)",
    "struct_insert": "struct_insert({'a': n}, b := w)",
    "map": "map(['a', w], [n, m])",
    "map_from_entries": "map_from_entries([('a', n), (w, m)])",
    "greatest": "greatest(n, m, 500)",
    "least": "least(n, m, 500)",
    **{name: f"{name}(n > 9)" for name in ("bool_and", "bool_or")},
    **{name: f"{name}(n)" for name in ("bit_and", "bit_or", "bit_xor", "mode", "histogram", "entropy")},
    **{name: f"{name}(w)" for name in ("string_agg", "approx_count_distinct")},
}
# Their results cannot be compared, so they are only counted.
UNLIKE_DUCKDB = {"random", "uuid", "hash", "now", "approx_count_distinct", "regexp_escape"}
UNLIKE_DUCKDB |= {"first", "last", "any_value", "string_agg"}


def usages() -> Iterator[tuple[str, str]]:
    """Each heading and usage, less its optional parameters."""
    for heading, table in re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", REFERENCE.read_text(), re.MULTILINE | re.DOTALL):
        for usage in re.findall(r"^\| `(.*?)` ", table, re.MULTILINE):
            yield heading, re.sub(r"\[, .*\]|\[\w+(, )?\]|, \.\.\.|\\", "", usage)


def call(heading: str, usage: str) -> tuple[str, str]:
    """The function's name, and a call of it."""
    name = usage.split("(")[0] if "(" in usage else re.sub(r"[\w ]", "", usage)
    tables = (ARGUMENTS[""], ARGUMENTS.get(heading, {}))
    chosen = {parameter: it for table in tables for it, parameters in table.items() for parameter in parameters.split()}
    return name, CALLS.get(name) or re.sub(r"\b\w+\b(?!\()", lambda word: chosen.get(word[0], word[0]), usage)


def query(heading: str, name: str, call: str) -> str:
    rows = f"SELECT {call} AS r FROM samples" + (" GROUP BY n" if heading == "Aggregates" else "")
    result = str(duckdb.sql(rows).types[0])
    is_counted = name in UNLIKE_DUCKDB or re.search(r"\[\]|STRUCT|TUPLE|MAP|JSON|BLOB|INTERVAL|ZONE", result)
    return f"SELECT {'count' if is_counted else 'max'}(r) FROM ({rows})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of samples.parquet")
    duckdb.read_parquet(str(parser.parse_args().data / "samples.parquet")).limit(100).create("samples")

    seen: Counter[str] = Counter()
    for heading, usage in usages():
        name, sql = call(heading, usage)
        label = name if name.isidentifier() else "operator"
        try:
            duckdb.execute(sql := query(heading, name, sql))
        except duckdb.Error as error:
            print(f"left out {usage}: DuckDB says {str(error).splitlines()[0][:90]}", file=sys.stderr)
            continue
        seen[label] += 1
        print(f"-- name: {label}{f'_{seen[label]}' if seen[label] > 1 else ''}\n{sql};")


if __name__ == "__main__":
    main()
