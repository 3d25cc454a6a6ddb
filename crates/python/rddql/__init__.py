"""A SQL analytics engine for Parquet, CSV and JSON files and for data frames, on one machine or on Spark.

>>> import rddql
>>> rddql.sql("SELECT $1 + 1", [41]).fetchall()
[(42,)]
"""

from ._rddql import VERSION as __version__
from .connection import Connection, connect, register, sql
from .errors import DataError, Error, ExecutionError, FileError, NotSupportedError, OutOfMemoryError, SqlError
from .result import Result

__all__ = [
    "Connection",
    "DataError",
    "Error",
    "ExecutionError",
    "FileError",
    "NotSupportedError",
    "OutOfMemoryError",
    "Result",
    "SqlError",
    "__version__",
    "connect",
    "register",
    "sql",
]
