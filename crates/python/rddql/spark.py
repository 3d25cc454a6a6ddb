"""Runs the stages of rddql's lineage as Spark jobs. The engine says what to run, and this module only passes it on.

Every element of every RDD here is a block of Arrow IPC, a few megabytes at most, that only the engine opens.
"""

from __future__ import annotations

import os
import pickle
import re
import sys
import uuid
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ._rddql import VERSION
from .errors import ExecutionError

try:
    import pyspark
    from pyspark.sql import SparkSession
except ModuleNotFoundError as missing:
    raise ExecutionError('Spark needs PySpark: pip install "rddql[spark]"') from missing

# A key, whether the driver wants it at once, and the bytes.
Block = tuple[int, bool, bytes]
# The key of a block that holds a task's error. Spark would try again one that was raised, and wrap it in a trace.
FAILED = -1
# A broadcast this small travels faster inside each task.
MOST_INLINE_BYTES = 200_000
SETTINGS = {"taskMemory": "2GB", "broadcastLimit": "256MB", "driverLimit": "2MB"}


@dataclass(eq=False)
class Dataset:
    rdd: pyspark.RDD[Block]
    # What Spark needs to compute a lost partition again.
    needs: object = None


@dataclass(eq=False)
class Shared:
    """Bytes for every task. They are broadcast when the first stage needs them."""

    value: bytes | pyspark.Broadcast[bytes]


class Spark:
    """The engine's `Cluster`."""

    def __init__(self, spark: str | SparkSession) -> None:
        # Py4J keeps a connection for each thread, and a context that the main thread starts takes over Ctrl-C.
        self._threads = ThreadPoolExecutor(thread_name_prefix="rddql-spark")
        if not isinstance(spark, (str, SparkSession)):
            raise TypeError(f"spark must be a master's URL or a SparkSession, not a {type(spark).__name__}")
        with _without_traces():
            self._session = self._threads.submit(_start, spark).result() if isinstance(spark, str) else spark
            self._context = self._session.sparkContext
        # A finalizer may run in the middle of another call to the JVM, so it only leaves a note.
        self._unused: deque[Callable[[], object]] = deque()

    def shape(self) -> tuple[int, list[str]]:
        with _without_traces():
            while self._unused:
                self._unused.popleft()()
            sizes = [str(self._session.conf.get(f"spark.rddql.{name}", size)) for name, size in SETTINGS.items()]
            return self._context.defaultParallelism, sizes

    def broadcast(self, value: bytes) -> Shared:
        return Shared(value)

    def parallelize(self, partitions: list[list[Block]]) -> Dataset:
        with _without_traces():
            return Dataset(self._context.parallelize(partitions, len(partitions)).flatMap(lambda blocks: blocks))

    def map(self, dataset: Dataset, stage: bytes, broadcasts: list[Shared], is_repeatable: bool) -> Dataset:
        with _without_traces():
            for shared in broadcasts:
                if isinstance(shared.value, bytes) and len(shared.value) > MOST_INLINE_BYTES:
                    shared.value = self._context.broadcast(shared.value)
                    weakref.finalize(shared, self._unused.append, shared.value.destroy)
            rdd = dataset.rdd.mapPartitionsWithIndex(_task(stage, [shared.value for shared in broadcasts]))
            rdd.persist(pyspark.StorageLevel.MEMORY_AND_DISK)
            if not is_repeatable:
                rdd.localCheckpoint()
        mapped = Dataset(rdd, (dataset, broadcasts))
        weakref.finalize(mapped, self._unused.append, rdd.unpersist)
        return mapped

    def shuffle(self, inputs: list[Dataset], reducers: list[int]) -> Dataset:
        def keyed(block: Block) -> tuple[int, Block]:
            if block[0] == FAILED:
                raise RuntimeError(pickle.loads(block[2]))
            return reducers[block[0]], block

        with _without_traces():
            blocks = inputs[0].rdd if len(inputs) == 1 else self._context.union([each.rdd for each in inputs])
            return Dataset(blocks.map(keyed).partitionBy(max(reducers) + 1, int).values(), inputs)

    def collect(
        self, dataset: Dataset, partitions: list[int], everything: bool, is_cancelled: Callable[[], bool]
    ) -> list[list[Block]]:
        group = f"rddql-{uuid.uuid4()}"

        def chosen(blocks: Iterable[Block]) -> list[list[Block]]:
            return [[block for block in blocks if everything or block[1]]]

        def run() -> list[list[Block]]:
            self._context.setJobGroup(group, "rddql stage")
            return list(self._context.runJob(dataset.rdd, chosen, partitions))

        with _without_traces():
            job = self._threads.submit(run)
            while not wait([job], timeout=0.1).done:
                if is_cancelled():
                    self._context.cancelJobGroup(group)
            results = job.result()
        for key, _, error in (block for blocks in results for block in blocks):
            if key == FAILED:
                failure = pickle.loads(error)
                raise failure if isinstance(failure, Exception) else ExecutionError(failure)
        return results


def _start(master: str) -> SparkSession:
    # Spark's launcher would print a trace.
    if not master.startswith(("spark://", "k8s://", "yarn", "local")):
        raise ExecutionError(
            f'"{master}" is not a Spark master, such as spark://host:7077, k8s://..., yarn or local[4]'
        )
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__))
    options = {"spark.log.level": "OFF", "spark.ui.showConsoleProgress": "false", "spark.driver.maxResultSize": "0"}
    session = SparkSession.builder.master(master).appName("rddql").config(map=dict(options)).getOrCreate()
    if session.sparkContext.master != master:
        raise ExecutionError(f"this process already runs Spark on {session.sparkContext.master}, not on {master}")
    return session


def _task(stage: bytes, broadcasts: list[Any]) -> Callable[[int, Iterable[Block]], Iterator[Block]]:
    """The function that executors call. It is pickled whole, so that it runs even where rddql is not installed."""
    version = VERSION

    def task(partition: int, blocks: Iterable[Block]) -> Iterator[Block]:
        import socket

        executor = f"the executor on {socket.gethostname()}"
        try:
            import rddql
        except ImportError as error:
            yield FAILED, True, pickle.dumps(f"{executor} cannot import rddql in {sys.executable}: {error}")
            return
        if rddql.__version__ != version:
            yield FAILED, True, pickle.dumps(f"{executor} has rddql {rddql.__version__}, but the driver has {version}")
            return
        values = [each if isinstance(each, bytes) else each.value for each in broadcasts]
        try:
            yield from rddql._rddql.run_task(stage, values, partition, blocks)
        except rddql.FileError as error:
            yield FAILED, True, pickle.dumps(rddql.FileError(f"{error}; {executor} must see what the driver sees"))
        except rddql.Error as error:
            yield FAILED, True, pickle.dumps(error)

    return task


@contextmanager
def _without_traces() -> Iterator[None]:
    """Raises what Spark raises as the line that says why. The rest is its `__cause__`."""
    try:
        yield
    except ExecutionError:
        raise
    except Exception as error:
        lines = str(getattr(error, "java_exception", error)).splitlines() or [type(error).__name__]
        in_python = [line for line in lines if re.match(r"[\w.]+(Error|Exception): ", line)]
        raise ExecutionError(f"Spark failed: {(in_python[-1:] or lines)[0][:500]}") from error
