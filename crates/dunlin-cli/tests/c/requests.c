/* Completing, inspecting, freeing and cancelling requests. */
#include "buffer.h"

enum { COUNT = 5, GAP = 2 };
enum way { WAIT, TEST, WAITANY, TESTANY, WAITSOME, TESTSOME, WAITALL, TESTALL, WAYS };

static int is_empty(const MPI_Status *status) {
    return status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && !count_of(status, MPI_INT) &&
           !GET(int, MPI_Test_cancelled, status);
}

/* Makes one call. Gives how many requests it completed, with their indices and statuses. */
static int complete(enum way way, int next, MPI_Request *requests, int *indices, MPI_Status *statuses) {
    int done = 1;
    EACH(i, COUNT) indices[i] = way <= TEST ? next : i;
    switch (way) {
    case WAIT: MPI_Wait(&requests[next], statuses); break;
    case TEST: MPI_Test(&requests[next], &done, statuses); break;
    case WAITANY: MPI_Waitany(COUNT, requests, indices, statuses); break;
    case TESTANY: MPI_Testany(COUNT, requests, indices, &done, statuses); break;
    case WAITSOME: MPI_Waitsome(COUNT, requests, &done, indices, statuses); break;
    case TESTSOME: MPI_Testsome(COUNT, requests, &done, indices, statuses); break;
    case WAITALL: MPI_Waitall(COUNT, requests, statuses); break;
    default: MPI_Testall(COUNT, requests, &done, statuses);
    }
    return way >= WAITALL ? COUNT * !!done : done;
}

CASE(every_way_to_complete) {
    EACH(way, WAYS) EACH(persistent, 2) {
        int in[COUNT], indices[COUNT], done = 0, seen = 0;
        int expected = way <= TEST || way >= WAITALL ? COUNT : COUNT - 1;
        MPI_Request requests[COUNT];
        MPI_Status statuses[COUNT];
        DESCRIBE("way %d, persistent %d", way, persistent);
        EACH(i, COUNT) {
            requests[i] = MPI_REQUEST_NULL;
            if (persistent) MPI_Recv_init(&in[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
            if (i != GAP && persistent) MPI_Start(&requests[i]);
            else if (i != GAP) MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
        }
        for (int i = COUNT; i--;) if (i != GAP) MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
        while (done < expected) {
            int count = complete(way, done, requests, indices, statuses);
            EACH(i, count) {
                int index = indices[i];
                if (index == GAP) CHECK(is_empty(&statuses[i]));
                else CHECK(statuses[i].MPI_SOURCE == left && statuses[i].MPI_TAG == index && in[index] == index);
                CHECK(!(seen & 1 << index) && (requests[index] == MPI_REQUEST_NULL) == !persistent);
                seen |= 1 << index;
            }
            done += count;
        }

        /* Now every request is null or inactive. */
        int count = complete(way, 0, requests, indices, statuses);
        if (way == WAITSOME || way == TESTSOME) CHECK_EQ(count, MPI_UNDEFINED);
        else CHECK(count > 0 && is_empty(&statuses[0]));
        if (way == WAITANY || way == TESTANY) CHECK_EQ(indices[0], MPI_UNDEFINED);
        if (persistent) EACH(i, COUNT) MPI_Request_free(&requests[i]);
    }
}

CASE(queries_leave_requests_alone) {
    int in[2], done, index, count, indices[2];
    MPI_Request requests[2];
    MPI_Status statuses[2];
    EACH(i, 2) MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
    MPI_Testany(2, requests, &index, &done, IGNORE);
    MPI_Testsome(2, requests, &count, indices, statuses);
    CHECK(!done && index == MPI_UNDEFINED && count == 0);
    MPI_Barrier(WORLD);
    MPI_Send(&me, 1, MPI_INT, right, 1, WORLD);

    while (!done) MPI_Request_get_status(requests[1], &done, statuses);
    CHECK(statuses[0].MPI_TAG == 1 && in[1] == left);
    MPI_Request_get_status_any(2, requests, &index, &done, statuses);
    CHECK(done && index == 1);
    MPI_Request_get_status_some(2, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 1);
    MPI_Testall(2, requests, &done, statuses);
    CHECK(!done && requests[1] != MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
    MPI_Send(&me, 1, MPI_INT, right, 0, WORLD);

    while (!done) MPI_Request_get_status_all(2, requests, &done, statuses);
    MPI_Waitall(2, requests, statuses);
    CHECK(statuses[0].MPI_TAG == 0 && statuses[1].MPI_TAG == 1);
}

CASE(freed_sends_still_arrive) {
    for (int length = 1; length <= MEBI_INTS; length *= 64) {
        struct buffer out = filled_buffer(COLUMN, length, me), in = new_buffer(DENSE, length, 1);
        MPI_Request send = GET(MPI_Request, MPI_Issend, MESSAGE(out), right, 0, WORLD);
        MPI_Request_free(&send);
        MPI_Barrier(WORLD);
        MPI_Recv(MESSAGE(in), left, 0, WORLD, IGNORE);
        MPI_Barrier(WORLD);
        CHECK(send == MPI_REQUEST_NULL && received(&in, length, left));
        free_buffer(&out);
        free_buffer(&in);
    }
}

static int is_cancelled(MPI_Request *request) {
    MPI_Status status;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    return GET(int, MPI_Test_cancelled, &status);
}

CASE(a_cancelled_receive_takes_nothing) {
    int lost = HOLE, in = HOLE, done = 0;
    MPI_Request plain = GET(MPI_Request, MPI_Irecv, &lost, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
    MPI_Request persistent = GET(MPI_Request, MPI_Recv_init, &in, 1, MPI_INT, left, 0, WORLD);
    MPI_Start(&persistent);
    CHECK(is_cancelled(&persistent) && is_cancelled(&plain));
    MPI_Barrier(WORLD);
    MPI_Start(&persistent);
    MPI_Send(&me, 1, MPI_INT, right, 0, WORLD);
    while (!done) MPI_Request_get_status(persistent, &done, IGNORE);
    CHECK(!is_cancelled(&persistent) && in == left && lost == HOLE);
    MPI_Request_free(&persistent);
}

CASE(a_cancelled_send_never_arrives) {
    for (int length = 1; length <= MEBI_INTS; length *= 64) EACH(synchronous, 2) {
        struct buffer out = filled_buffer(DENSE, length, me), in = new_buffer(DENSE, length, 1);
        MPI_Request send = GET(MPI_Request, (synchronous ? MPI_Issend : MPI_Isend), MESSAGE(out), right, 0, WORLD);
        int cancelled = is_cancelled(&send), found;
        DESCRIBE("%d ints, synchronous %d", length, synchronous);
        CHECK(cancelled || !synchronous);
        MPI_Sendrecv_replace(&cancelled, 1, MPI_INT, right, 1, left, 1, WORLD, IGNORE);
        if (!cancelled) MPI_Recv(MESSAGE(in), left, 0, WORLD, IGNORE);
        MPI_Iprobe(left, 0, WORLD, &found, IGNORE);
        MPI_Barrier(WORLD);
        CHECK(!found && received(&in, cancelled ? 0 : length, left));
        free_buffer(&out);
        free_buffer(&in);
    }
}

CASE(statuses_can_be_set) {
    MPI_Status status;
    MPI_Status_set_source(&status, 3);
    MPI_Status_set_tag(&status, 4);
    MPI_Status_set_error(&status, MPI_ERR_IO);
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements(&status, MPI_INT, 3);
    CHECK(GET(int, MPI_Status_get_source, &status) == 3 && GET(int, MPI_Status_get_tag, &status) == 4);
    CHECK(GET(int, MPI_Status_get_error, &status) == MPI_ERR_IO && GET(int, MPI_Test_cancelled, &status));
    CHECK(count_of(&status, MPI_SHORT) == 6 && count_of(&status, MPI_DOUBLE) == MPI_UNDEFINED);
    MPI_Status_set_elements_c(&status, MPI_INT, 5000000000);
    CHECK_EQ(count_of(&status, MPI_INT), MPI_UNDEFINED);
    CHECK_EQ(GET(MPI_Count, MPI_Get_count_c, &status, MPI_BYTE), 20000000000);
    CHECK(GET(int, MPI_Test_cancelled, &status));
}

struct task { int queried, freed, cancelled; };

static int query_task(void *state, MPI_Status *status) {
    struct task *task = state;
    task->queried++;
    status->MPI_SOURCE = 11, status->MPI_TAG = 12;
    MPI_Status_set_cancelled(status, task->cancelled);
    return MPI_Status_set_elements(status, MPI_INT, 13);
}

static int free_task(void *state) {
    ((struct task *)state)->freed++;
    return MPI_SUCCESS;
}

static int cancel_task(void *state, int complete) {
    ((struct task *)state)->cancelled = !complete;
    return MPI_SUCCESS;
}

CASE(generalized_requests) {
    struct task task = {0};
    MPI_Request request = GET(MPI_Request, MPI_Grequest_start, query_task, free_task, cancel_task, &task);
    MPI_Status status;
    int done;
    MPI_Test(&request, &done, &status);
    CHECK(!done && !task.queried);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    CHECK(task.queried == 1 && task.freed == 1 && request == MPI_REQUEST_NULL);
    CHECK(status.MPI_TAG == 12 && count_of(&status, MPI_INT) == 13 && GET(int, MPI_Test_cancelled, &status));

    MPI_Request kept = request = GET(MPI_Request, MPI_Grequest_start, query_task, free_task, cancel_task, &task);
    MPI_Request_free(&request);
    MPI_Grequest_complete(kept);
    CHECK(task.queried == 1 && task.freed == 2);
}
