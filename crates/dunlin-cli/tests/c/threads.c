/* MPI_THREAD_MULTIPLE. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "buffer.h"
#include <pthread.h>

enum { THREADS = 4 };
static MPI_Comm comms[THREADS];
static void (*thread_body)(int);

static void *start_thread(void *number) {
    thread_body((intptr_t)number);
    return NULL;
}

static void in_threads(void (*body)(int thread)) {
    pthread_t threads[THREADS];
    thread_body = body;
    EACH(i, THREADS) MPI_Comm_dup(WORLD, &comms[i]);
    EACH(i, THREADS) if (pthread_create(&threads[i], NULL, start_thread, (void *)(intptr_t)i)) abort();
    EACH(i, THREADS) pthread_join(threads[i], NULL);
    EACH(i, THREADS) MPI_Comm_free(&comms[i]);
}

static void exchange(int thread) {
    int flag;
    MPI_Is_thread_main(&flag);
    CHECK(!flag);
    EACH(round, 5) EACH(i, LENGTH(LENGTHS)) {
        struct buffer out = filled_buffer(round, LENGTHS[i], me + thread), in = new_buffer(thread, LENGTHS[i], 1);
        MPI_Sendrecv(MESSAGE(out), right, thread, MESSAGE(in), left, thread, WORLD, IGNORE);
        CHECK(received(&in, LENGTHS[i], left + thread));
        free_buffer(&out);
        free_buffer(&in);
    }
}

CASE(threads_share_a_communicator) {
    int level;
    MPI_Query_thread(&level);
    CHECK_EQ(level, MPI_THREAD_MULTIPLE);
    in_threads(exchange);
}

static void pass_between_threads(int thread) {
    int next = (thread + 1) % THREADS, token = 0;
    EACH(lap, 300) {
        if (thread) MPI_Recv(&token, 1, MPI_INT, 0, thread, SELF, IGNORE);
        token++;
        MPI_Ssend(&token, 1, MPI_INT, 0, next, SELF);
        if (!thread) MPI_Recv(&token, 1, MPI_INT, 0, thread, SELF, IGNORE);
    }
    CHECK_EQ(token, 299 * THREADS + (thread ? thread + 1 : THREADS));
}

CASE(a_blocked_thread_holds_up_no_other) { in_threads(pass_between_threads); }

enum { SHARED = 600 };
static int claims[SHARED];

static void claim_messages(int thread) {
    if (thread == 0) EACH(i, SHARED) MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
    else EACH(i, SHARED / (THREADS - 1)) {
        MPI_Message message;
        MPI_Status status;
        int value;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
        MPI_Mrecv(&value, 1, MPI_INT, &message, IGNORE);
        CHECK_EQ(value, status.MPI_TAG);
        claims[status.MPI_TAG]++;
    }
}

CASE(matched_probes_give_each_message_to_one_thread) {
    in_threads(claim_messages);
    EACH(i, SHARED) CHECK_EQ(claims[i], 1);
}

static void make_communicators(int thread) {
    EACH(i, 40) {
        MPI_Comm comm = i % 2 ? GET(MPI_Comm, MPI_Comm_dup, comms[thread]) : split(comms[thread], 0, -me);
        struct buffer buffer = new_buffer(i % LAYOUTS, i * 1000, 1);
        if (rank_in(comm) == 0) fill(&buffer, 0, thread);
        MPI_Bcast(MESSAGE(buffer), 0, comm);
        CHECK(received(&buffer, i * 1000, thread));
        CHECK_EQ(sum_over(comm, thread + i), (thread + i) * ranks);
        MPI_Comm_free(&comm);
        free_buffer(&buffer);
    }
}

CASE(collectives_run_side_by_side) { in_threads(make_communicators); }

static MPI_Request awaited[2];
static int finished;

static int query(void *state, MPI_Status *status) { return MPI_Status_set_cancelled(status, 0); }

static int release(void *state) {
    finished++;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete) { return MPI_SUCCESS; }

static void wait_or_wake(int thread) {
    MPI_Request request = awaited[thread % 2];
    MPI_Status status;
    if (thread < 2) {
        MPI_Wait(&request, &status);
        CHECK_EQ(GET(int, MPI_Test_cancelled, &status), thread);
        return;
    }
    usleep(20000 * thread);
    if (thread == 2) MPI_Grequest_complete(request);
    else MPI_Cancel(&request);
}

CASE(a_thread_wakes_a_waiter_without_a_message) {
    MPI_Grequest_start(query, release, cancel, NULL, &awaited[0]);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, SELF, &awaited[1]);
    in_threads(wait_or_wake);
    CHECK_EQ(finished, 1);
}
