/* Every way to send and to receive, at every size, with different layouts at the two ends. */
#include "buffer.h"

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int requested_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

enum mode { STANDARD, BUFFERED, SYNCHRONOUS, READY, MODES };
enum family { BLOCKING, NONBLOCKING, PERSISTENT, FAMILIES };
enum receipt { RECV, IRECV, RECV_INIT, PROBE, IPROBE, MPROBE, IMPROBE, RECEIPTS };
enum { TAG = 7, SPARE = 3, LONGEST = 3 * MEBI_INTS + 1 };

static blocking_send *const SENDS[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
static requested_send *const ISENDS[] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
static requested_send *const SEND_INITS[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};

static uint64_t choices = 1;

static int length_number(int index) { return index < LENGTH(LENGTHS) ? LENGTHS[index] : LONGEST; }
#define EACH_LENGTH(length) for (int at = 0, length = 0; at <= LENGTH(LENGTHS); length = length_number(++at))

/* Contiguous half of the time, since that path differs most from the others. */
static enum layout any_layout(void) { return draw(&choices, 2) ? DENSE : draw(&choices, LAYOUTS); }

static void check_status(const MPI_Status *status, int length) {
    CHECK(status->MPI_SOURCE == left && status->MPI_TAG == TAG);
    CHECK_EQ(count_of(status, MPI_INT), length);
}

static void send_to_posted_receive(enum mode mode, enum family family, int length) {
    struct buffer out = new_buffer(any_layout(), length, 1), in = new_buffer(any_layout(), length + SPARE, 1);
    MPI_Request send = MPI_REQUEST_NULL, receive;
    MPI_Status status;
    DESCRIBE("mode %d, family %d, %d ints, layout %d to %d", mode, family, length, out.layout, in.layout);
    if (family == PERSISTENT) SEND_INITS[mode](MESSAGE(out), right, TAG, WORLD, &send);
    MPI_Recv_init(MESSAGE(in), left, TAG, WORLD, &receive);
    EACH(round, family == PERSISTENT ? 2 : 1) {
        fill(&out, 0, me + round);
        MPI_Start(&receive);
        MPI_Barrier(WORLD);
        if (family == BLOCKING) SENDS[mode](MESSAGE(out), right, TAG, WORLD);
        if (family == NONBLOCKING) ISENDS[mode](MESSAGE(out), right, TAG, WORLD, &send);
        if (family == PERSISTENT) MPI_Start(&send);
        MPI_Wait(&send, IGNORE);
        clear(&out);
        MPI_Wait(&receive, &status);
        check_status(&status, length);
        CHECK(received(&in, length, left + round));
    }
    if (family == PERSISTENT) MPI_Request_free(&send);
    MPI_Request_free(&receive);
    free_buffer(&out);
    free_buffer(&in);
}

CASE(sends_in_every_mode) {
    int bytes = 2 * (LONGEST * sizeof(int) + MPI_BSEND_OVERHEAD);
    void *space = malloc(bytes);
    MPI_Buffer_attach(space, bytes);
    EACH(mode, MODES) EACH(family, FAMILIES) EACH_LENGTH(length) send_to_posted_receive(mode, family, length);
    MPI_Buffer_detach(&space, &bytes);
    free(space);
}

static void receive_by(enum receipt receipt, struct buffer in, int length) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    int found = 0;
    if (receipt == PROBE) MPI_Probe(left, MPI_ANY_TAG, WORLD, &status);
    if (receipt == MPROBE) MPI_Mprobe(MPI_ANY_SOURCE, TAG, WORLD, &message, &status);
    while (receipt == IPROBE && !found) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
    while (receipt == IMPROBE && !found) MPI_Improbe(left, TAG, WORLD, &found, &message, &status);
    if (receipt >= PROBE) check_status(&status, length);

    memset(&status, 0xff, sizeof status);
    switch (receipt) {
    case IRECV: MPI_Irecv(MESSAGE(in), left, TAG, WORLD, &request); break;
    case RECV_INIT: MPI_Recv_init(MESSAGE(in), left, TAG, WORLD, &request), MPI_Startall(1, &request); break;
    case MPROBE: MPI_Mrecv(MESSAGE(in), &message, &status); break;
    case IMPROBE: MPI_Imrecv(MESSAGE(in), &message, &request); break;
    default: MPI_Recv(MESSAGE(in), left, TAG, WORLD, &status);
    }
    if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);
    if (receipt == RECV_INIT) MPI_Request_free(&request);
    check_status(&status, length);
    CHECK(message == MPI_MESSAGE_NULL && request == MPI_REQUEST_NULL);
}

CASE(receives_of_messages_already_sent) {
    EACH(receipt, RECEIPTS) EACH_LENGTH(length) {
        struct buffer out = filled_buffer(any_layout(), length, me), in = new_buffer(any_layout(), length + SPARE, 1);
        MPI_Request send;
        DESCRIBE("receipt %d, %d ints, layout %d to %d", receipt, length, out.layout, in.layout);
        ISENDS[draw(&choices, 2) ? STANDARD : SYNCHRONOUS](MESSAGE(out), right, TAG, WORLD, &send);
        MPI_Barrier(WORLD);
        receive_by(receipt, in, length);
        MPI_Wait(&send, IGNORE);
        CHECK(received(&in, length, left));
        free_buffer(&out);
        free_buffer(&in);
    }
}

CASE(blocking_calls_at_both_ends) {
    if (ranks > 1) EACH(synchronous, 2) EACH_LENGTH(length) {
        struct buffer token = new_buffer(any_layout(), length, 1);
        DESCRIBE("%d ints, synchronous %d", length, synchronous);
        if (me == 0) fill(&token, 0, length);
        else receive_by(RECV, token, length);
        SENDS[synchronous ? SYNCHRONOUS : STANDARD](MESSAGE(token), right, TAG, WORLD);
        if (me == 0) {
            clear(&token);
            receive_by(RECV, token, length);
        }
        CHECK(received(&token, length, length));
        free_buffer(&token);
    }
}

CASE(every_pair_of_layouts_with_types_freed_in_flight) {
    EACH(from, LAYOUTS) EACH(to, LAYOUTS) for (int length = 3; length < MEBI_INTS; length *= 41) {
        struct buffer out = filled_buffer(from, length, me), in = new_buffer(to, length, 1);
        MPI_Request requests[2];
        DESCRIBE("%d ints, layout %d to %d", length, from, to);
        MPI_Irecv(MESSAGE(in), left, TAG, WORLD, &requests[0]);
        if (to != DENSE) MPI_Type_free(&in.type);
        MPI_Isend(MESSAGE(out), right, TAG, WORLD, &requests[1]);
        if (from != DENSE) MPI_Type_free(&out.type);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(received(&in, length, left));
        free_buffer(&out);
        free_buffer(&in);
    }
}

CASE(exchanges) {
    EACH(form, 4) EACH_LENGTH(length) {
        struct buffer out = filled_buffer(any_layout(), length, me), in = new_buffer(any_layout(), length, 1);
        MPI_Request request;
        MPI_Status status;
        DESCRIBE("form %d, %d ints, layout %d to %d", form, length, out.layout, in.layout);
        if (form == 0) MPI_Sendrecv(MESSAGE(out), right, TAG, MESSAGE(in), left, TAG, WORLD, &status);
        if (form == 1) MPI_Isendrecv(MESSAGE(out), right, TAG, MESSAGE(in), left, MPI_ANY_TAG, WORLD, &request);
        if (form == 2) MPI_Sendrecv_replace(MESSAGE(out), right, TAG, MPI_ANY_SOURCE, TAG, WORLD, &status);
        if (form == 3) MPI_Isendrecv_replace(MESSAGE(out), right, TAG, left, TAG, WORLD, &request);
        if (form % 2) MPI_Wait(&request, &status);
        check_status(&status, length);
        CHECK(received(form < 2 ? &in : &out, length, left));
        free_buffer(&out);
        free_buffer(&in);
    }
}

CASE(large_count_forms) {
    enum { SENDS_MADE = 4 };
    struct buffer out = filled_buffer(RAGGED, 100, me), in = new_buffer(SPACED, 100, 1);
    MPI_Request sends[SENDS_MADE], receive;
    MPI_Message message;
    MPI_Isend_c(MESSAGE(out), right, TAG, WORLD, &sends[0]);
    MPI_Issend_c(MESSAGE(out), right, TAG, WORLD, &sends[1]);
    MPI_Send_init_c(MESSAGE(out), right, TAG, WORLD, &sends[2]);
    MPI_Ssend_init_c(MESSAGE(out), right, TAG, WORLD, &sends[3]);
    MPI_Startall(2, &sends[2]);
    EACH(i, SENDS_MADE + 1) {
        clear(&in);
        receive = MPI_REQUEST_NULL;
        if (i == 2 || i == 3) MPI_Mprobe(left, TAG, WORLD, &message, IGNORE);
        if (i == 0) MPI_Recv_c(MESSAGE(in), left, TAG, WORLD, IGNORE);
        if (i == 1) MPI_Irecv_c(MESSAGE(in), left, TAG, WORLD, &receive);
        if (i == 2) MPI_Mrecv_c(MESSAGE(in), &message, IGNORE);
        if (i == 3) MPI_Imrecv_c(MESSAGE(in), &message, &receive);
        if (i == 4) MPI_Sendrecv_c(MESSAGE(out), right, TAG, MESSAGE(in), left, TAG, WORLD, IGNORE);
        MPI_Wait(&receive, IGNORE);
        CHECK(received(&in, 100, left));
    }
    MPI_Waitall(SENDS_MADE, sends, MPI_STATUSES_IGNORE);
    EACH(i, 2) MPI_Request_free(&sends[2 + i]);
    free_buffer(&out);
    free_buffer(&in);
}

CASE(a_synchronous_send_waits_for_its_receive) {
    EACH(length, 2) {
        int in, done;
        MPI_Request send = GET(MPI_Request, MPI_Issend, &me, length, MPI_INT, right, TAG, WORLD);
        MPI_Probe(left, TAG, WORLD, IGNORE);
        MPI_Barrier(WORLD);
        MPI_Test(&send, &done, IGNORE);
        MPI_Barrier(WORLD);
        CHECK(!done);
        MPI_Recv(&in, 1, MPI_INT, left, TAG, WORLD, IGNORE);
        MPI_Wait(&send, IGNORE);
    }
}
