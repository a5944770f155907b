/* What ranks do while others are away from MPI. */
#include "buffer.h"
#include <fcntl.h>
#include <semaphore.h>
#include <time.h>

/* A semaphore that all ranks share, for signals that do not pass through MPI. */
static sem_t *shared_semaphore(void) {
    char name[40];
    snprintf(name, sizeof name, "/dunlin-test-%d", sum_over(WORLD, me == 0 ? getpid() : 0));
    sem_t *semaphore = sem_open(name, O_CREAT, 0600, 0);
    if (semaphore == SEM_FAILED) abort();
    MPI_Barrier(WORLD);
    if (me == 0) sem_unlink(name);
    return semaphore;
}

/* Rank 0 calls MPI again only once rank 1, with the whole message in hand, says so by a semaphore. */
CASE(a_receiver_finishes_while_the_sender_computes) {
    enum { INTS_SENT = 8 * MEBI_INTS };
    struct buffer buffer = me == 0 ? filled_buffer(DENSE, INTS_SENT, 1) : new_buffer(DENSE, INTS_SENT, 1);
    sem_t *arrived = shared_semaphore();
    if (me == 0) {
        MPI_Request send = GET(MPI_Request, MPI_Isend, MESSAGE(buffer), 1, 0, WORLD);
        CHECK(!sem_timedwait(arrived, &(struct timespec){.tv_sec = time(NULL) + 20}));
        MPI_Wait(&send, IGNORE);
    } else if (me == 1) {
        MPI_Recv(MESSAGE(buffer), 0, 0, WORLD, IGNORE);
        CHECK(received(&buffer, INTS_SENT, 1));
        sem_post(arrived);
    }
    sem_close(arrived);
    free_buffer(&buffer);
}

/* Rank 0 never has to wait, yet rank 1's synchronous send needs its answer. */
CASE(a_busy_rank_serves_its_other_requests) {
    sem_t *answered = shared_semaphore();
    if (me == 0) {
        MPI_Request other = GET(MPI_Request, MPI_Irecv, NULL, 0, MPI_INT, 1, 0, WORLD);
        while (sem_trywait(answered)) MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, SELF, IGNORE);
        CHECK_EQ(MPI_Wait(&other, IGNORE), MPI_SUCCESS);
    } else if (me == 1) {
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
        sem_post(answered);
    }
    sem_close(answered);
}

static double processor_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

CASE(waiting_ranks_sleep) {
    enum { NAP_MICROSECONDS = 250000, NAPS = 4 };
    double before = processor_seconds();
    EACH(nap, NAPS) {
        if (me == 0) usleep(NAP_MICROSECONDS);
        if (nap == 0) MPI_Barrier(WORLD);
        else if (me == 0 && nap == 1) EACH(i, last) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, nap, WORLD, IGNORE);
        else if (me == 0) EACH(i, last) MPI_Send(NULL, 0, MPI_INT, i + 1, nap, WORLD);
        else if (nap == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, nap, WORLD);
        else {
            if (nap == 2) MPI_Probe(MPI_ANY_SOURCE, nap, WORLD, IGNORE);
            MPI_Recv(NULL, 0, MPI_INT, 0, nap, WORLD, IGNORE);
        }
    }
    double share = (processor_seconds() - before) / (NAPS * NAP_MICROSECONDS * 1e-6);
    DESCRIBE("%.1f%% of a core", 100 * share);
    CHECK(share < 0.05);
}

/* The pauses straddle the moment at which a waiting rank falls asleep. A lost wake-up hangs. */
CASE(sleepers_always_wake) {
    uint64_t state = me;
    int laps = 0;
    EACH(lap, 400) {
        if (me) MPI_Recv(&laps, 1, MPI_INT, left, 0, WORLD, IGNORE);
        else laps++;
        usleep(draw(&state, 1 << draw(&state, 12)));
        MPI_Send(&laps, 1, MPI_INT, right, 0, WORLD);
        if (!me) MPI_Recv(&laps, 1, MPI_INT, left, 0, WORLD, IGNORE);
    }
    CHECK_EQ(laps, 400);
}
