"""Each rank receives first, while a pool's idle thread exists if there is an argument."""

import sys
from concurrent.futures import ThreadPoolExecutor

from mpi4py import MPI

world = MPI.COMM_WORLD
pool = ThreadPoolExecutor()
if sys.argv[1:]:
    pool.submit(print).result()
world.recv(source=(world.rank + 1) % world.size, tag=3)  # @ring
