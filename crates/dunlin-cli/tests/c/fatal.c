/* A bad call under the default error handler, which must end the job. */
#include "check.h"

CASE(a_send_to_nobody) {
    if (me == last) MPI_Send(&me, 1, MPI_INT, 8, 0, WORLD);
}
