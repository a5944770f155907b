"""Two ranks make the fault that the argument names."""

import sys
from array import array

from mpi4py import MPI

fault, world = sys.argv[1], MPI.COMM_WORLD
other = 1 - world.rank
words, more = array("i", range(8)), array("i", range(4))

if fault == "types" and world.rank == 0:
    world.Send(words, other)  # @integers
elif fault == "types":
    world.Recv(array("f", range(8)), other)  # @reals
elif fault in ("changed", "correct"):
    request = world.Isend(more, other)  # @send
    if fault == "changed":
        more[3] += 1
    world.Recv(words, other)
    request.Wait()
    assert world.allreduce(world.sendrecv([other], other)) == [0, 1]
elif fault == "overlap":
    first = world.Irecv(memoryview(words)[:4], other)  # @first
    second = world.Irecv(memoryview(words)[3:], other)  # @second
    world.Send(more, other)
    world.Send(more, other)
    MPI.Request.Waitall([first, second])
elif fault == "buffered":
    world.Send(more, other)  # @buffered
    world.Recv(words, other)
elif fault == "epoch":
    MPI.Win.Create(words, comm=world).Put(more, other)
elif fault == "leftovers":
    comm = world.Dup()  # @comm
    request = world.Isend(more, other, tag=7)  # @unwanted
