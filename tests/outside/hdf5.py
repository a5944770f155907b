"""Writes interleaved datasets with parallel HDF5, and reads them back with no MPI."""

import sys

import h5py
import numpy as np
from mpi4py import MPI

ROWS, COLUMNS = 300, 840


def main(path: str) -> None:
    world = MPI.COMM_WORLD
    assert MPI.Get_library_version().startswith("Dunlin")
    whole = np.arange(ROWS * COLUMNS, dtype="f8").reshape(ROWS, COLUMNS)
    mine = np.s_[:, world.rank :: world.size]
    with h5py.File(path, "w", driver="mpio", comm=world) as file:
        file.create_dataset("independent", whole.shape, "f8")[mine] = whole[mine]
        for name, compression in [("collective", None), ("compressed", "gzip")]:
            dataset = file.create_dataset(name, whole.shape, "f8", compression=compression)
            with dataset.collective:
                dataset[mine] = whole[mine]
                assert np.array_equal(dataset[mine], whole[mine])
    if world.rank == 0:
        with h5py.File(path, locking=False) as file:
            assert len(file) == 3 and all(np.array_equal(dataset, whole) for dataset in file.values())


main(sys.argv[1])
