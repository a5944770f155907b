"""Each of two ranks sends the other three messages, perhaps while another thread exists."""

import sys
import threading

from mpi4py import MPI


def trade(world: MPI.Comm) -> None:
    value = bytearray(8)
    for _ in range(3):
        world.Send(value, 1 - world.rank)
        world.Recv(value, 1 - world.rank)


if sys.argv[1] == "threaded":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
trade(MPI.COMM_WORLD)
