/* Which message meets which receive, and what happens when they pile up or do not fit. */
#include "buffer.h"

static const int MIXED[] = {100000, 1, 5000, 0, 300, 20000, 8, MEBI_INTS, 2, 70};
enum { MESSAGES = LENGTH(MIXED) };

CASE(order_holds_across_sizes_and_wildcards) {
    EACH(receives_first, 2) EACH(shift, 4) {
        struct buffer out[MESSAGES], in[MESSAGES];
        MPI_Request sends[MESSAGES], receives[MESSAGES];
        EACH(phase, 2) {
            EACH(i, MESSAGES) {
                int source = (i + shift) & 1 ? MPI_ANY_SOURCE : left, tag = (i + shift) & 2 ? MPI_ANY_TAG : 5;
                if (phase == receives_first) {
                    out[i] = filled_buffer(DENSE, MIXED[i], i);
                    MPI_Isend(MESSAGE(out[i]), right, 5, WORLD, &sends[i]);
                } else {
                    in[i] = new_buffer(DENSE, MEBI_INTS, 1);
                    MPI_Irecv(MESSAGE(in[i]), source, tag, WORLD, &receives[i]);
                }
            }
            MPI_Barrier(WORLD);
        }
        MPI_Waitall(MESSAGES, receives, MPI_STATUSES_IGNORE);
        MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
        EACH(i, MESSAGES) {
            CHECK(received(&in[i], MIXED[i], i));
            free_buffer(&in[i]);
            free_buffer(&out[i]);
        }
    }
}

CASE(any_source_hears_everyone_in_order) {
    int *next = calloc(ranks, sizeof(int)), value;
    MPI_Status status;
    if (me) EACH(i, 200) MPI_Send(&i, 1, MPI_INT, 0, me + i, WORLD);
    else EACH(i, 200 * last) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK_EQ(value, next[status.MPI_SOURCE]++);
        CHECK_EQ(status.MPI_TAG, status.MPI_SOURCE + value);
    }
    free(next);
}

CASE(communicators_and_collectives_do_not_mix) {
    MPI_Comm other = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    int in = HOLE, elsewhere, done;
    MPI_Request wild = GET(MPI_Request, MPI_Irecv, &in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
    MPI_Sendrecv(&me, 1, MPI_INT, right, 0, &elsewhere, 1, MPI_INT, left, 0, other, IGNORE);
    CHECK_EQ(sum_over(WORLD, 1), ranks);
    MPI_Test(&wild, &done, IGNORE);
    MPI_Barrier(WORLD);
    CHECK(!done && elsewhere == left);
    MPI_Send(&me, 1, MPI_INT, left, 0, WORLD);
    MPI_Wait(&wild, IGNORE);
    CHECK_EQ(in, right);
    MPI_Comm_free(&other);
}

CASE(a_matched_probe_takes_its_message_away) {
    int out[] = {1, 2}, in[2], found;
    MPI_Request sends[2];
    MPI_Message first;
    EACH(i, 2) MPI_Isend(&out[i], 1, MPI_INT, right, 0, WORLD, &sends[i]);
    MPI_Mprobe(left, 0, WORLD, &first, IGNORE);
    MPI_Recv(&in[1], 1, MPI_INT, left, 0, WORLD, IGNORE);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, IGNORE);
    MPI_Mrecv(&in[0], 1, MPI_INT, &first, IGNORE);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    CHECK(!found);
    CHECK_INTS(in, 1, 2);
}

static int is_from_nobody(MPI_Status *status) {
    int holds = status->MPI_SOURCE == MPI_PROC_NULL && status->MPI_TAG == MPI_ANY_TAG && !count_of(status, MPI_INT);
    memset(status, 1, sizeof *status);
    return holds;
}

CASE(the_null_rank) {
    int value = 5, found;
    MPI_Status status;
    MPI_Request request;
    MPI_Message message;
    MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD);
    MPI_Bsend(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD);
    MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &status);
    CHECK(is_from_nobody(&status));
    MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Waitall(1, &request, &status);
    CHECK(is_from_nobody(&status));
    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, &status);
    MPI_Request_free(&request);
    CHECK(is_from_nobody(&status));
    MPI_Sendrecv_replace(&value, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_PROC_NULL, 3, WORLD, &status);
    CHECK(is_from_nobody(&status));
    MPI_Iprobe(MPI_PROC_NULL, 3, WORLD, &found, &status);
    CHECK(found && is_from_nobody(&status));
    MPI_Mprobe(MPI_PROC_NULL, 3, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC && is_from_nobody(&status));
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL && is_from_nobody(&status) && value == 5);
}

CASE(truncation_is_reported_and_stays_in_the_buffer) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EACH(i, MESSAGES) EACH(receive_first, 2) EACH(layout, 2) {
        struct buffer out = filled_buffer(DENSE, MIXED[i] + 1, me), in = new_buffer(layout, MIXED[i] + 1, 1);
        int room = layout ? MIXED[i] : MIXED[i] / 2, code;
        MPI_Request send, receive;
        MPI_Status status;
        DESCRIBE("%d ints into %d, receive first %d", MIXED[i] + 1, room, receive_first);
        if (receive_first) {
            MPI_Irecv(in.memory, room, in.type, left, i, comm, &receive);
            MPI_Barrier(comm);
        }
        MPI_Isend(MESSAGE(out), right, i, comm, &send);
        MPI_Barrier(comm);
        if (receive_first) {
            CHECK_EQ(class_of(MPI_Waitall(1, &receive, &status)), MPI_ERR_IN_STATUS);
            code = status.MPI_ERROR;
        } else {
            code = MPI_Recv(in.memory, room, in.type, left, i, comm, &status);
        }
        CHECK_EQ(class_of(code), MPI_ERR_TRUNCATE);
        CHECK(status.MPI_SOURCE == left && status.MPI_TAG == i);
        CHECK(written(&in) <= room && received(&in, written(&in), left));
        CHECK_EQ(MPI_Wait(&send, IGNORE), MPI_SUCCESS);
        free_buffer(&out);
        free_buffer(&in);
    }
    MPI_Comm_free(&comm);
}

CASE(thousands_of_requests_match_in_reverse) {
    enum { MANY = 10000 };
    static int out[MANY], in[MANY];
    static MPI_Request requests[2 * MANY];
    EACH(receives_first, 2) {
        EACH(i, MANY) out[i] = value_at(me + receives_first, i);
        EACH(phase, 2) {
            if (phase == receives_first) EACH(i, MANY) MPI_Isend(&out[i], 1, MPI_INT, right, i, WORLD, &requests[i]);
            else for (int i = MANY; i--;) MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &requests[MANY + i]);
            MPI_Barrier(WORLD);
        }
        MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
        EACH(i, MANY) CHECK_EQ(in[i], value_at(left + receives_first, i));
    }
}

/* Rank 0 stays out of MPI while the rings to it fill. Nothing may overtake what had to queue. */
CASE(a_flood_arrives_whole_and_in_order) {
    for (int length = 1; length <= 10000; length *= 10) {
        int messages = 500000 / (length + 50) / ranks + 3;
        struct buffer out = new_buffer(DENSE, length, messages), in = new_buffer(DENSE, length, 1);
        MPI_Request *sends = malloc(messages * sizeof *sends), empty;
        DESCRIBE("%d messages of %d ints", messages, length);
        if (me == 0) usleep(10000);
        EACH(i, messages) {
            fill(&out, i, me + i);
            MPI_Isend(cell(&out, i, 0), length, MPI_INT, 0, 0, WORLD, &sends[i]);
        }
        MPI_Isend(NULL, 0, MPI_INT, 0, 0, WORLD, &empty);
        if (me == 0) for (int from = last; from >= 0; from--) EACH(i, messages + 1) {
            clear(&in);
            MPI_Recv(MESSAGE(in), from, 0, WORLD, IGNORE);
            CHECK(received(&in, i < messages ? length : 0, from + i));
        }
        MPI_Waitall(messages, sends, MPI_STATUSES_IGNORE);
        MPI_Wait(&empty, IGNORE);
        MPI_Barrier(WORLD);
        free_buffer(&out);
        free_buffer(&in);
        free(sends);
    }
}

/* Programs lean on this, though the standard does not promise it. */
CASE(small_blocking_sends_need_no_receive) {
    EACH(i, 500) MPI_Send(&i, 1, MPI_INT, right, 0, WORLD);
    EACH(i, 500) {
        int in;
        MPI_Recv(&in, 1, MPI_INT, left, 0, WORLD, IGNORE);
        CHECK_EQ(in, i);
    }
}
