C     Pi by the midpoint rule, with mpif.h in fixed form.
C     dunlin run -n 4 pi.f
      PROGRAM PI
      IMPLICIT NONE
      INCLUDE 'mpif.h'
      INTEGER STEPS, RANK, RANKS, I, IERR
      PARAMETER (STEPS = 1000000)
      DOUBLE PRECISION PART, TOTAL
      CALL MPI_INIT(IERR)
      CALL MPI_COMM_RANK(MPI_COMM_WORLD, RANK, IERR)
      CALL MPI_COMM_SIZE(MPI_COMM_WORLD, RANKS, IERR)
      PART = 0
      DO 10 I = RANK + 1, STEPS, RANKS
         PART = PART + 4 / (1 + ((I - 0.5D0) / STEPS)**2)
   10 CONTINUE
      CALL MPI_REDUCE(PART, TOTAL, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0,
     &                MPI_COMM_WORLD, IERR)
      IF (RANK .EQ. 0) PRINT '(A, F12.10)', 'pi is ', TOTAL / STEPS
      CALL MPI_FINALIZE(IERR)
      END
