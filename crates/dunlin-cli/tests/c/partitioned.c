/* Partitioned communication. */
#include "buffer.h"

static MPI_Request psend(struct buffer *buffer, int partitions, int to, int tag) {
    int count = partitions ? buffer->count / partitions : 0;
    return GET(MPI_Request, MPI_Psend_init, buffer->memory, partitions, count, buffer->type, to, tag, WORLD, MPI_INFO_NULL);
}

static MPI_Request precv(struct buffer *buffer, int partitions, int from, int tag) {
    int count = partitions ? buffer->count / partitions : 0;
    return GET(MPI_Request, MPI_Precv_init, buffer->memory, partitions, count, buffer->type, from, tag, WORLD, MPI_INFO_NULL);
}

static void free_all(MPI_Request *requests, int count) { EACH(i, count) MPI_Request_free(&requests[i]); }

CASE(the_sides_may_be_cut_differently) {
    const int lengths[] = {0, 12, 1200, 24000, 1200000}, cuts[][2] = {{1, 1}, {4, 6}, {12, 1}, {3, 12}};
    EACH(i, LENGTH(lengths)) EACH(j, LENGTH(cuts)) {
        int length = lengths[i], sent = cuts[j][0];
        struct buffer out = new_buffer(j % 2, length, 1), in = new_buffer(j / 2, length, 1);
        MPI_Request requests[] = {precv(&in, cuts[j][1], left, 5), psend(&out, sent, right, 5)};
        MPI_Status statuses[2];
        DESCRIBE("%d ints, cut %d", length, j);
        EACH(round, 3) {
            clear(&in);
            fill(&out, 0, me + round);
            MPI_Startall(2, requests);
            EACH(k, sent) MPI_Pready((k * 5 + round) % sent, requests[1]);
            MPI_Waitall(2, requests, statuses);
            CHECK(received(&in, length, left + round));
            CHECK(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 5);
            CHECK_EQ(count_of(&statuses[0], MPI_INT), length);
        }
        free_all(requests, 2);
        free_buffer(&out);
        free_buffer(&in);
    }
}

CASE(a_partition_arrives_before_the_others_are_ready) {
    struct buffer out = filled_buffer(DENSE, 400000, me), in = new_buffer(DENSE, 400000, 1);
    MPI_Request requests[] = {precv(&in, 4, left, 0), psend(&out, 4, right, 0)};
    CHECK(GET(int, MPI_Parrived, requests[0], 1));
    MPI_Startall(2, requests);
    MPI_Pready(2, requests[1]);
    while (!GET(int, MPI_Parrived, requests[0], 2)) continue;
    CHECK(!GET(int, MPI_Parrived, requests[0], 1));
    CHECK_EQ(written(&in), 100000);
    CHECK_EQ(in.memory[299999], value_at(left, 299999));
    MPI_Barrier(WORLD);
    MPI_Pready_list(3, INTS(3, 0, 1), requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(received(&in, 400000, left));
    free_all(requests, 2);
    free_buffer(&out);
    free_buffer(&in);
}

CASE(sides_match_in_the_order_of_their_making_and_never_with_messages) {
    struct buffer out[] = {filled_buffer(DENSE, 8, 1), filled_buffer(DENSE, 8, 2)};
    struct buffer in[] = {new_buffer(DENSE, 8, 1), new_buffer(DENSE, 8, 1)};
    MPI_Request sends[2], receives[2];
    int flag;
    EACH(i, 2) sends[i] = psend(&out[i], 2, right, 0);
    /* Short partitions leave before there is a receive, even those of a second start. */
    EACH(round, 2) EACH(i, 2) {
        MPI_Start(&sends[1 - i]);
        MPI_Pready_range(0, 1, sends[1 - i]);
        MPI_Wait(&sends[1 - i], IGNORE);
        fill(&out[1 - i], 0, 4 - i);
    }
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, IGNORE);
    CHECK(!flag);
    EACH(i, 2) receives[i] = precv(&in[i], 4, left, 0);
    EACH(round, 2) {
        MPI_Startall(2, receives);
        MPI_Waitall(2, receives, MPI_STATUSES_IGNORE);
        EACH(i, 2) CHECK(received(&in[i], 8, 1 + i + 2 * round));
    }
    free_all(sends, 2);
    free_all(receives, 2);
    EACH(i, 2) free_buffer(&out[i]), free_buffer(&in[i]);
}

CASE(no_partitions_and_no_process) {
    struct buffer none = new_buffer(DENSE, 0, 1), some = new_buffer(DENSE, 4, 1);
    MPI_Request requests[] = {precv(&none, 0, left, 0), psend(&none, 0, right, 0), precv(&some, 2, MPI_PROC_NULL, 0),
                              psend(&some, 2, MPI_PROC_NULL, 0)};
    MPI_Status statuses[4];
    MPI_Startall(4, requests);
    MPI_Pready_range(0, 1, requests[3]);
    MPI_Waitall(4, requests, statuses);
    CHECK(statuses[0].MPI_SOURCE == left && statuses[2].MPI_SOURCE == MPI_PROC_NULL);
    free_all(requests, 4);
    free_buffer(&none);
    free_buffer(&some);
}

CASE(misuse_is_refused) {
    struct buffer out = filled_buffer(DENSE, 8, me), in = new_buffer(DENSE, 4, 1);
    MPI_Request receive = precv(&in, 2, left, 0), send = psend(&out, 2, right, 0), other;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    int wild = MPI_Precv_init(in.memory, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &other);
    CHECK_EQ(class_of(wild), MPI_ERR_RANK);
    CHECK_EQ(class_of(MPI_Psend_init(out.memory, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &other)), MPI_ERR_ARG);
    CHECK_EQ(class_of(MPI_Pready(0, send)), MPI_ERR_REQUEST);
    MPI_Start(&receive);
    MPI_Start(&send);
    CHECK_EQ(class_of(MPI_Pready(0, receive)), MPI_ERR_REQUEST);
    CHECK_EQ(class_of(MPI_Pready(2, send)), MPI_ERR_ARG);
    CHECK_EQ(class_of(MPI_Cancel(&send)), MPI_ERR_REQUEST);
    CHECK_EQ(class_of(MPI_Request_free(&send)), MPI_ERR_REQUEST);
    MPI_Pready(1, send);
    CHECK_EQ(class_of(MPI_Pready(1, send)), MPI_ERR_ARG);
    MPI_Pready(0, send);
    CHECK_EQ(class_of(MPI_Wait(&receive, IGNORE)), MPI_ERR_TRUNCATE);
    CHECK(received(&in, 4, left));
    MPI_Wait(&send, IGNORE);
    MPI_Request_free(&send);
    MPI_Request_free(&receive);
    free_buffer(&out);
    free_buffer(&in);
}
