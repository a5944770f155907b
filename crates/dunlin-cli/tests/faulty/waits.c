/* Deadlocks, and long waits that are none. */
#include "case.h"
#include <semaphore.h>
#include <signal.h>

/* Several times as long as it takes to prove a deadlock. */
#define SLOW 1200000

static int word;

static void ring(void) {
    MPI_Recv(&word, 1, MPI_INT, (rank + 1) % size, 3, WORLD, IGNORE); /* @ring */
}

static void wrong_tag(void) {
    if (rank == 1)
        MPI_Send(&word, 1, MPI_INT, 0, 5, WORLD);
    if (rank == 0)
        MPI_Recv(&word, 1, MPI_INT, 1, 6, WORLD, IGNORE); /* @wrong_tag */
}

static void wrong_comm(void) {
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_set_name(reversed, "back\nwards");
    if (rank == 1)
        MPI_Send(&word, 1, MPI_INT, 0, 5, WORLD);
    if (rank == 0)
        MPI_Probe(0, MPI_ANY_TAG, reversed, IGNORE); /* @wrong_comm */
}

/* Enough traffic first to wrap the rings and to use every protocol. */
static void long_sends(void) {
    static char out[1 << 20], in[1 << 20];
    for (int bytes = 1; bytes < sizeof out; bytes = 3 * bytes / 2 + 1) {
        MPI_Sendrecv(out, bytes, MPI_BYTE, 1 - rank, 0, in, bytes, MPI_BYTE, 1 - rank, 0, WORLD, IGNORE);
        MPI_Bcast(in, bytes, MPI_BYTE, bytes % 2, WORLD);
    }
    MPI_Send(out, sizeof out, MPI_BYTE, 1 - rank, 0, WORLD); /* @long_sends */
}

static void absent(void) {
    if (rank == 3)
        MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* @absent */
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD); /* @present */
}

static void requests(void) {
    MPI_Request pending[2];
    int index;
    if (rank > 0) {
        MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* @any */
        return;
    }
    MPI_Issend(&word, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &pending[0]);
    MPI_Ibarrier(WORLD, &pending[1]);
    MPI_Waitany(2, pending, &index, IGNORE); /* @requests */
}

/* Each waits for the other as the root, so no message shows the mismatch. */
static void crossed_roots(void) {
    MPI_Bcast(&word, 1, MPI_INT, 1 - rank, WORLD);
}

static void window(void) {
    MPI_Win window;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 0)
        ring();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window); /* @lock */
}

static void fence(void) {
    MPI_Win window;
    MPI_Comm comm;
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0)
        MPI_Comm_split(WORLD, 0, 0, &comm); /* @split */
    MPI_Win_fence(0, window);               /* @fence */
}

static void partitions(void) {
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(&word, 2, 2, MPI_BYTE, 1, 4, WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(&word, 2, 2, MPI_BYTE, 0, 4, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    if (rank == 0)
        MPI_Pready(0, request);
    MPI_Wait(&request, IGNORE); /* @partitions */
}

static void *compute(void *unused) {
    while (size)
        usleep(1000);
    return NULL;
}

static void funneled(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, compute, NULL);
    ring();
}

static sem_t work;

static void *pool(void *unused) {
    while (sem_wait(&work))
        ;
    MPI_Send(&word, 1, MPI_INT, 0, 3, WORLD);
    return NULL;
}

static void *receive(void *unused) {
    ring();
    return NULL;
}

static void threads_parked(void) {
    pthread_t idle, waiting[2];
    sem_init(&work, 0, 0);
    pthread_create(&idle, NULL, pool, NULL);
    for (int i = 0; i < 2; i++)
        pthread_create(&waiting[i], NULL, receive, NULL);
    pthread_join(waiting[0], NULL);
}

/* The rest are correct. */

static void finish_ring(void) {
    MPI_Send(&word, 1, MPI_INT, (rank + size - 1) % size, 3, WORLD);
}

static void last_after(void (*delay)(void)) {
    if (rank == 0) {
        delay();
        finish_ring();
    }
    ring();
    if (rank != 0)
        finish_ring();
}

static void nap(void) {
    usleep(SLOW);
}

static void slow(void) {
    last_after(nap);
}

static void test_for_a_while(void) {
    int found;
    for (double start = MPI_Wtime(); MPI_Wtime() - start < SLOW * 1e-6;)
        MPI_Iprobe(1, 9, WORLD, &found, IGNORE);
}

static void test_loop(void) {
    last_after(test_for_a_while);
}

/* Rank 1 is stopped in its wait, and then has a message that it cannot take. */
static void stopped(void) {
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, WORLD);
    if (rank == 0) {
        char command[64];
        usleep(SLOW / 2);
        kill(pid, SIGSTOP);
        snprintf(command, sizeof command, "(sleep 1; kill -CONT %d) &", pid);
        if (system(command))
            MPI_Abort(WORLD, 98);
        finish_ring();
        ring();
    } else {
        ring();
        finish_ring();
    }
}

static void *wake_pool(void *unused) {
    nap();
    sem_post(&work);
    return NULL;
}

static void wait_for_pool(void *(*waker)(void *)) {
    pthread_t threads[2];
    if (rank > 0)
        return;
    sem_init(&work, 0, 0);
    pthread_create(&threads[0], NULL, pool, NULL);
    pthread_create(&threads[1], NULL, waker, NULL);
    MPI_Recv(&word, 1, MPI_INT, 0, 3, WORLD, IGNORE);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static void threads_slow(void) {
    wait_for_pool(wake_pool);
}

static void on_alarm(int signal) {
    sem_post(&work);
}

static void *set_alarm(void *unused) {
    signal(SIGALRM, on_alarm);
    alarm(1);
    return NULL;
}

static void threads_alarm(void) {
    wait_for_pool(set_alarm);
}

static void slow_lock(void) {
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof word, 1, MPI_INFO_NULL, WORLD, &base, &window);
    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(WORLD);
    if (rank == 0)
        nap();
    else
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&word, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
}

/* Every parent waits, first for the child to start and then for its message. */
static void slow_child(void) {
    char program[4096] = {0};
    char *arguments[] = {"-c", "sleep 1; exec \"$0\" slow_child", program, NULL};
    MPI_Comm others;
    MPI_Comm_get_parent(&others);
    int is_child = others != MPI_COMM_NULL;
    if (is_child)
        nap();
    else if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        MPI_Comm_spawn("sh", arguments, 1, MPI_INFO_NULL, 0, WORLD, &others, MPI_ERRCODES_IGNORE);
    MPI_Bcast(&word, 1, MPI_INT, is_child ? MPI_ROOT : 0, others);
    MPI_Comm_disconnect(&others);
}

/* Another job could still connect. Nothing does, so only the time limit ends it. */
static void open_port(void) {
    char port[MPI_MAX_PORT_NAME];
    if (rank == 0)
        MPI_Open_port(MPI_INFO_NULL, port);
    ring();
}

/* For `dunlin status`: it ends when rank 0 reads a line. */
static void until_told(void) {
    int found = 0;
    puts("ready");
    if (rank == 0 && getchar())
        MPI_Send(&word, 1, MPI_INT, 1, 9, WORLD);
    while (rank == 1 && !found)
        MPI_Iprobe(0, 9, WORLD, &found, IGNORE); /* @polling */
    if (rank == 1)
        MPI_Recv(&word, 1, MPI_INT, 0, 9, WORLD, IGNORE);
    MPI_Barrier(WORLD); /* @told */
}

int main(int argc, char **argv) {
    const struct test_case cases[] = {
        CASE(ring), CASE(wrong_tag), CASE(wrong_comm), CASE(long_sends), CASE(absent), CASE(requests),
        CASE(crossed_roots), CASE(funneled), CASE(threads_parked), CASE(slow), CASE(test_loop), CASE(stopped),
        CASE(threads_slow), CASE(threads_alarm), CASE(until_told), CASE(window), CASE(open_port),
        CASE(fence), CASE(partitions), CASE(slow_lock), CASE(slow_child), {0},
    };
    return run_case(argc, argv, cases);
}
