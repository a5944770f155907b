"""Empty tasks a second through mpi4py.futures, one at a time and in chunks. It prints as rates.c does."""

import time

from mpi4py.futures import MPICommExecutor


def echo(task: int) -> int:
    return task


with MPICommExecutor() as executor:
    for name, count, chunk in [("futures", 2_000, 1), ("futures_chunked", 200_000, 1_000)] if executor else []:
        assert executor
        for _ in range(3):
            start = time.perf_counter()
            results = list(executor.map(echo, range(count), chunksize=chunk))  # type: ignore[attr-defined]
            rate = count / (time.perf_counter() - start) / 1e6
            print(name, rate if results == list(range(count)) else "wrong", flush=True)
