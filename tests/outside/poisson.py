"""Solves Poisson's equation with PETSc's algebraic multigrid, for a solution that is known."""

from mpi4py import MPI
from petsc4py import PETSc

SIDE = 60


def main() -> None:
    assert MPI.Get_library_version().startswith("Dunlin")
    assert PETSc.COMM_WORLD.size == MPI.COMM_WORLD.size
    matrix = PETSc.Mat().createAIJ(SIDE * SIDE, nnz=(5, 4))
    for row in range(*matrix.getOwnershipRange()):
        y, x = divmod(row, SIDE)
        matrix[row, row] = 4
        for j, i in [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]:
            if 0 <= i < SIDE and 0 <= j < SIDE:
                matrix[row, j * SIDE + i] = -1
    matrix.assemble()
    known, right = matrix.createVecs()
    known.setRandom()
    matrix.mult(known, right)
    solver, found = PETSc.KSP().create(), known.duplicate()
    solver.setOperators(matrix)
    solver.setType("cg")
    solver.getPC().setType("gamg")
    solver.setTolerances(rtol=1e-12)
    solver.solve(right, found)
    assert (found - known).norm() < 1e-8 * known.norm()


main()
