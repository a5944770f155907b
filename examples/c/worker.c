/* Counts the primes in each range that master.c, on rank 0, hands out. */
#include <mpi.h>

static int is_prime(int number) {
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return 0;
    return number > 1;
}

int main(int argc, char **argv) {
    int found = 0, range[2];
    MPI_Init(&argc, &argv);

    do {
        MPI_Sendrecv(&found, 1, MPI_INT, 0, 0, range, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        found = 0;
        for (int number = range[0]; number < range[1]; number++) found += is_prime(number);
    } while (range[0] < range[1]);

    MPI_Finalize();
    return 0;
}
