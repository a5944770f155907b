/* MPI_THREAD_MULTIPLE. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "buffer.h"
#include <pthread.h>

enum { THREADS = 7 };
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
        struct buffer out = filled_buffer(round, LENGTHS[i], me + thread), in = new_buffer(thread % LAYOUTS, LENGTHS[i], 1);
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

/* Each thread picks its steps as its twins on the other ranks do. */
static void churn(int thread) {
    uint64_t state = thread;
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, comms[thread]), next;
    EACH(step, 40) {
        int length = LENGTHS[draw(&state, LENGTH(LENGTHS))], sum = 0;
        struct buffer out = filled_buffer(step % 2, length, me + step), in = new_buffer(DENSE, length, 1);
        MPI_Request requests[4];
        MPI_Irecv(MESSAGE(in), MPI_ANY_SOURCE, step, comm, &requests[0]);
        MPI_Issend(MESSAGE(out), right, step, comm, &requests[1]);
        MPI_Iallreduce(&step, &sum, 1, MPI_INT, MPI_SUM, comm, &requests[2]);
        requests[3] = MPI_REQUEST_NULL;
        if (draw(&state, 2)) MPI_Comm_idup(comm, &next, &requests[3]);
        else next = split(comm, 0, me);
        MPI_Comm_free(&comm);
        if (draw(&state, 4)) MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        else for (int done = 0; !done;) MPI_Testall(4, requests, &done, MPI_STATUSES_IGNORE);
        CHECK(received(&in, length, left + step) && sum == step * ranks);
        free_buffer(&out);
        free_buffer(&in);
        comm = next;
    }
    MPI_Comm_free(&comm);
}

CASE(communicators_come_and_go_with_operations_under_way) { in_threads(churn); }

static MPI_Comm doomed, twin;
static _Atomic int probing;

static void probe_or_free(int thread) {
    MPI_Message message;
    int value = 0;
    if (thread == 0) {
        probing = 1;
        MPI_Mprobe(0, 0, twin, &message, IGNORE);
        MPI_Mrecv(&value, 1, MPI_INT, &message, IGNORE);
        CHECK_EQ(value, 7);
    } else if (thread == 1) {
        MPI_Request send = GET(MPI_Request, MPI_Send_init, &(int){7}, 1, MPI_INT, 0, 0, doomed);
        while (!probing) usleep(1000);
        usleep(200000);
        MPI_Comm_free(&doomed);
        MPI_Start(&send);
        MPI_Request_free(&send);
    }
}

CASE(a_probe_outlasts_its_communicator) {
    twin = doomed = GET(MPI_Comm, MPI_Comm_dup, SELF);
    in_threads(probe_or_free);
}

static void use_own_session(int thread) {
    char label[] = {'a' + thread, 0};
    EACH(i, 10) {
        MPI_Session session = GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
        MPI_Group group = GET(MPI_Group, MPI_Group_from_session_pset, session, "mpi://WORLD");
        MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, group, label, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL);
        CHECK_EQ(sum_over(comm, thread), thread * ranks);
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
        MPI_Session_finalize(&session);
    }
}

CASE(each_thread_has_its_own_sessions) { in_threads(use_own_session); }

enum { PARTITION = 20000 };
static MPI_Request sides[2];
static int partitions[2][THREADS][PARTITION];

static void fill_and_read_a_partition(int thread) {
    EACH(i, PARTITION) partitions[0][thread][i] = value_at(me + thread, i);
    MPI_Pready(thread, sides[0]);
    while (!GET(int, MPI_Parrived, sides[1], thread)) continue;
    EACH(i, PARTITION) CHECK_EQ(partitions[1][thread][i], value_at(left + thread, i));
}

CASE(threads_share_a_partitioned_transfer) {
    MPI_Psend_init(partitions[0], THREADS, PARTITION, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &sides[0]);
    MPI_Precv_init(partitions[1], THREADS, PARTITION, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &sides[1]);
    MPI_Startall(2, sides);
    in_threads(fill_and_read_a_partition);
    MPI_Waitall(2, sides, MPI_STATUSES_IGNORE);
    EACH(i, 2) MPI_Request_free(&sides[i]);
}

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
    if (thread > 3) return;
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
