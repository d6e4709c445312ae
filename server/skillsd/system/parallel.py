"""Parallel map over worker processes.

On Linux they are forked, and inherit compiled patterns and catalogs. Forking is unsafe on macOS and
absent on Windows, so there each is a new interpreter that receives its work as a pickle.
"""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any
lazy import multiprocessing
lazy import pickle
lazy import threading
lazy from concurrent.futures import Future, ProcessPoolExecutor

from skillsd.system.log import log_debug
lazy from skillsd.system.processes import ProcessBatch, ProcessSpec

#: Returns one picklable result for each item.
type ChunkFunction[Item, Result] = Callable[[Sequence[Item]], list[Result]]
type _ResultsByChunk = dict[int, list[Any]]

CAN_FORK = sys.platform == "linux"
_MAX_PROCESS_COUNT = 8
#: A new interpreter must import its modules, which only a larger chunk repays.
_SPAWNED_CHUNK_FACTOR = 4
_WORKER_TIMEOUT_SECONDS = 3600
_WORKER_OUTPUT_LIMIT = 1 << 30
# The `spawn` method of `multiprocessing` would run the calling program's main module again.
_WORKER_SOURCE = """
import gc, os, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
function, items = pickle.load(sys.stdin.buffer), pickle.load(sys.stdin.buffer)
gc.freeze()
gc.enable()
sys.stdout.buffer.write(pickle.dumps(function(items)))
sys.stdout.flush()
os._exit(0)
"""
#: Set in each worker. Passing it by fork avoids pickling the function and its items.
_process_inherited_chunks: Callable[[int], _ResultsByChunk]


def parallel_map[Item, Result](
    function: ChunkFunction[Item, Result],
    items: Sequence[Item],
    min_chunk_size: int,
    *,
    chunks_per_process: int = 1,
) -> list[Result]:
    """Apply `function` to chunks of `items` in parallel and return the results in input order.

    There is at most one process per `min_chunk_size` items. A chunk whose worker fails or cannot
    start is processed in the calling process, which raises the error if it recurs. `function` and
    `items` must be picklable. Raise `chunks_per_process`, up to 32, if the items vary in cost: a
    forked process that has finished a chunk then takes the next pending one.
    """
    cpu_count = os.process_cpu_count() or 1
    chunk_size = min_chunk_size * (1 if CAN_FORK else _SPAWNED_CHUNK_FACTOR)
    process_count = min(cpu_count, len(items) // chunk_size, _MAX_PROCESS_COUNT)
    if process_count < 2 or not (_is_fork_safe() if CAN_FORK else _has_interpreter()):
        return function(items)
    if not CAN_FORK:
        return _map_in_spawned_workers(function, items, process_count)
    chunk_count = min(process_count * chunks_per_process, len(items))
    return _map_in_forked_workers(function, items, process_count, chunk_count)


def _has_interpreter() -> bool:
    """Return whether `sys.executable` is Python, and not a program that embeds it."""
    return os.path.basename(sys.executable or "").lower().startswith("python")


def _map_in_spawned_workers[Item, Result](
    function: ChunkFunction[Item, Result], items: Sequence[Item], chunk_count: int
) -> list[Result]:
    chunks = [items[index::chunk_count] for index in range(chunk_count)]
    try:
        header = pickle.dumps(sys.path) + pickle.dumps(function)
        specs = [
            ProcessSpec(
                [sys.executable, "-P", "-c", _WORKER_SOURCE],
                os.curdir,
                os.environ,
                _WORKER_TIMEOUT_SECONDS,
                header + pickle.dumps(chunk),
                output_limit=_WORKER_OUTPUT_LIMIT,
                is_sandboxed=True,  # it runs only skillsd's own code
            )
            for chunk in chunks
        ]
        process_results = ProcessBatch(specs).wait_for_results()
    except (OSError, TypeError, pickle.PicklingError) as error:
        log_debug("parallel.unavailable", error=type(error).__name__)
        return function(items)
    results: list[Any] = [None] * len(items)
    for index, process_result in enumerate(process_results):
        if has_failed := process_result.exit_code or process_result.stop_reason:
            log_debug("parallel.worker_failed", exit_code=process_result.exit_code)
        results[index::chunk_count] = (
            function(chunks[index]) if has_failed else pickle.loads(process_result.stdout)
        )
    return results


def _map_in_forked_workers[Item, Result](
    function: ChunkFunction[Item, Result],
    items: Sequence[Item],
    process_count: int,
    chunk_count: int,
) -> list[Result]:
    # The processes share a queue of the chunk indexes after their first, one byte each.
    queue, queue_writer = os.pipe()
    os.write(queue_writer, bytes(range(process_count, chunk_count)))
    os.close(queue_writer)

    def process_chunks(first_index: int) -> _ResultsByChunk:
        indexes = chain([first_index], map(ord, iter(partial(os.read, queue, 1), b"")))
        return {index: function(items[index::chunk_count]) for index in indexes}

    executor = None
    futures: list[Future[_ResultsByChunk]] = []
    try:
        try:
            context = multiprocessing.get_context("fork")
            executor = ProcessPoolExecutor(
                process_count - 1, context, _start_worker, (process_chunks,)
            )
            for index in range(1, process_count):
                futures.append(executor.submit(_run_in_worker, index))
        except (OSError, RuntimeError) as error:  # a process limit, or no shared memory
            log_debug("parallel.unavailable", error=type(error).__name__)
        results_by_chunk = process_chunks(0)
        for future in futures:
            if future.exception() is None:
                results_by_chunk |= future.result()
    finally:
        os.close(queue)
        if executor is not None:
            if futures and all(future.done() for future in futures):
                executor.shutdown()
            else:
                executor.kill_workers()
    results: list[Any] = [None] * len(items)
    for index in range(chunk_count):
        chunk = slice(index, None, chunk_count)
        results[chunk] = results_by_chunk.get(index) or function(items[chunk])
    return results


def _is_fork_safe() -> bool:
    # A SIGCHLD handler would reap the workers.
    if sys.platform != "linux" or signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL:
        return False
    # Another thread may hold a lock, and `threading` does not list native threads.
    try:
        is_single_threaded = len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False
    # A worker of `multiprocessing.Pool` is daemonic, and may not start processes.
    return is_single_threaded and not multiprocessing.current_process().daemon


def _start_worker(process_chunks: Callable[[int], _ResultsByChunk]) -> None:
    global _process_inherited_chunks
    _process_inherited_chunks = process_chunks
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """End this worker when its parent dies, since it would wait on its queue forever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(index: int) -> _ResultsByChunk:
    return _process_inherited_chunks(index)
