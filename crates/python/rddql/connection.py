"""Tables and settings, with the threads and memory that their queries share."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._rddql import Session
from .errors import ExecutionError
from .result import Path, Result

if TYPE_CHECKING:
    from pyspark.sql import SparkSession
    from typing_extensions import Self

Parameters = Sequence[Any] | Mapping[str, Any] | None


class Connection:
    """What `connect` gives. Several threads may use it at once."""

    def __init__(self, session: Session) -> None:
        self._open: Session | None = session

    @property
    def _session(self) -> Session:
        if self._open is None:
            raise ExecutionError("the connection is closed")
        return self._open

    def sql(self, query: str, params: Parameters = None) -> Result:
        """Plans a query, which runs when its result is asked for. Any other statement has run on return.

        Of several statements, the last gives the result and takes `params`: a sequence for `?` or `$1`, or a mapping
        for `$name`. They are bound as values, and never read as SQL.
        """
        if isinstance(params, (str, bytes, set)):
            raise TypeError(f"params must be a list, a tuple or a dict, not a {type(params).__name__}")
        named = params.items() if isinstance(params, Mapping) else enumerate(() if params is None else params, 1)
        return Result(self._session.sql(query, [(str(name), value) for name, value in named]))

    def register(self, name: str, obj: Any) -> None:
        """Makes a table of a path, a pandas or Polars frame, or any Arrow stream, in place of any of that name.

        Arrow data is shared and not copied. A stream is read to its end now.
        """
        if isinstance(obj, (str, os.PathLike)):
            self._session.register_path(name, os.fspath(obj))
            return
        library = {kind.__module__.partition(".")[0] for kind in type(obj).__mro__}
        if "polars" in library and hasattr(obj, "collect"):
            obj = obj.collect()
        if "pandas" in library and hasattr(obj, "columns"):
            # An index without a name only numbers the rows.
            is_named = any(level is not None and level not in obj.columns for level in obj.index.names)
            obj = obj.reset_index(drop=not is_named)
        if not hasattr(obj, "__arrow_c_stream__"):
            raise TypeError(f"a {type(obj).__name__} is not a path, a data frame or an Arrow stream")
        self._session.register_arrow(name, obj)

    def unregister(self, name: str) -> None:
        """Forgets a table or view, if there is one of this name. No file is touched."""
        self._session.unregister(name)

    def close(self) -> None:
        """Lets go of the tables and threads. Results that exist stay usable."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(
    *paths: Path,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    temp_dir: Path | None = None,
    tpch: float | None = None,
    spark: str | SparkSession | None = None,
) -> Connection:
    """Opens a connection in which each file of `paths`, or each file and sub-folder of a folder, is a table.

    The options are the shell's flags. `memory_limit` is bytes, or a text such as `"4GB"`. `spark` is a master's
    URL or a live `SparkSession`, whose executors then run the queries.
    """
    session = Session(threads or 0, None if memory_limit is None else str(memory_limit), temp_dir, spark)
    if tpch is not None:
        session.register_tpch(tpch)
    for path in paths:
        session.attach(path)
    return Connection(session)


@functools.cache
def _default(process: int) -> Connection:
    """One for each process, since a forked child has none of its parent's threads."""
    return connect()


def sql(query: str, params: Parameters = None) -> Result:
    """`Connection.sql` on the default connection."""
    return _default(os.getpid()).sql(query, params)


def register(name: str, obj: Any) -> None:
    """`Connection.register` on the default connection."""
    _default(os.getpid()).register(name, obj)
