"""Writes interleaved columns through HDF5 and through PnetCDF, and reads them back with no MPI."""

import sys

import netCDF4
import numpy as np
from mpi4py import MPI

ROWS, COLUMNS = 200, 420


def main(path: str) -> None:
    world = MPI.COMM_WORLD
    assert MPI.Get_library_version().startswith("Dunlin")
    whole = np.arange(ROWS * COLUMNS, dtype="f8").reshape(ROWS, COLUMNS)
    width = COLUMNS // world.size
    mine = np.s_[:, world.rank * width : (world.rank + 1) * width]
    for layout in ["NETCDF4", "NETCDF3_64BIT_DATA"]:
        with netCDF4.Dataset(path + layout, "w", format=layout, parallel=True, comm=world) as file:
            file.createDimension("row", ROWS)
            file.createDimension("column", COLUMNS)
            values = file.createVariable("values", "f8", ("row", "column"))
            values.set_collective(True)
            values[mine] = whole[mine]
        world.Barrier()
        with netCDF4.Dataset(path + layout) as file:
            assert np.array_equal(file["values"][:], whole)


main(sys.argv[1])
