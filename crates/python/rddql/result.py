"""A statement's result, in each form that it can take."""

from __future__ import annotations

import importlib
import os
import shutil
import sys
from typing import TYPE_CHECKING, Any

from ._rddql import Query

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Path = str | os.PathLike[str]


class Result:
    """A lazy result: each method that gives rows runs the query."""

    def __init__(self, query: Query) -> None:
        self._query = query

    @property
    def columns(self) -> list[str]:
        """The names of the columns. A statement such as `CREATE TABLE` has none."""
        return [name for name, _ in self.schema]

    @property
    def schema(self) -> list[tuple[str, str]]:
        """The name and SQL type of each column."""
        return self._query.columns()

    def fetchall(self) -> list[tuple[Any, ...]]:
        """All the rows."""
        return self._query.rows(None)

    def fetchone(self) -> tuple[Any, ...] | None:
        """The first row, if there is one."""
        return next(iter(self._query.rows(1)), None)

    def show(self, max_rows: int = 40) -> None:
        """Prints the first and last rows as a table."""
        if self.columns:
            print(self._query.table(max_rows, _width()))

    def explain(self) -> str:
        """The logical plan, and the stages of its lineage. It runs nothing."""
        return self._query.explain()

    def to_arrow(self) -> pyarrow.Table:
        """All the rows, without a copy."""
        return _library("pyarrow", "to_arrow").table(self._query.collect(False))

    def to_polars(self) -> polars.DataFrame:
        """All the rows. An interval becomes a duration."""
        frame: polars.DataFrame = _library("polars", "to_polars").DataFrame(self._query.collect(True))
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """All the rows. A decimal becomes a float; integers stay exact, with NULLs too."""
        pd, pa = _library("pandas", "to_pandas"), _library("pyarrow", "to_pandas")
        table = pa.table(self._query.collect(True))
        columns = [_series(column, ty, pd, pa) for column, (_, ty) in zip(table.columns, self.schema, strict=True)]
        return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(self.columns, axis="columns")

    def write_parquet(self, path: Path, **options: Any) -> None:
        """Writes the rows whole or not at all, with the options of `COPY`: `partition_by`, `compression`, ..."""
        self._query.write(path, [("format", "parquet"), *options.items()])

    def write_csv(self, path: Path, **options: Any) -> None:
        """Writes the rows whole or not at all, with the options of `COPY`: `header`, `delimiter`, ..."""
        self._query.write(path, [("format", "csv"), *options.items()])

    def __arrow_c_schema__(self) -> object:
        return self._query.arrow_schema()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Runs the query a few batches ahead of the stream's reader."""
        return self._query.arrow_stream()

    def __repr__(self) -> str:
        return self._query.head(_width())[0] if self.columns else "<rddql.Result without rows>"

    def _repr_html_(self) -> str | None:
        return self._query.head(_width())[1] if self.columns else ""


def _width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def _library(name: str, method: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as missing:
        raise ModuleNotFoundError(f"{method} needs {name}: pip install {name}", name=name) from missing


def _series(column: Any, ty: str, pd: Any, pa: Any) -> Any:
    if ty == "HUGEINT":
        try:
            column = column.cast(pa.int64())
        except pa.ArrowInvalid:
            return pd.Series([None if value is None else int(value) for value in column.to_pylist()], dtype=object)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    # Left to itself, pyarrow makes floats of integers with NULLs, and objects of booleans.
    if column.null_count and pa.types.is_integer(column.type):
        nullable = pd.api.types.pandas_dtype(str(column.type).replace("int", "Int").replace("u", "U"))
        return column.to_pandas(types_mapper=lambda _: nullable)
    return column.to_pandas(
        date_as_object=False, types_mapper={pa.bool_(): pd.BooleanDtype()}.get if column.null_count else None
    )
