/* The space behind buffered sends. */
#include "buffer.h"

/* No receive is posted until the sends have returned. */
static void send_ahead(MPI_Comm comm, int messages, int length) {
    struct buffer buffer = new_buffer(SPACED, length, 1);
    EACH(i, messages) {
        fill(&buffer, 0, me + i);
        MPI_Bsend(MESSAGE(buffer), right, 0, comm);
    }
    MPI_Barrier(comm);
    EACH(i, messages) {
        MPI_Recv(MESSAGE(buffer), left, 0, comm, IGNORE);
        CHECK(received(&buffer, length, left + i));
    }
    free_buffer(&buffer);
}

CASE(the_promised_overhead_is_enough) {
    for (int length = 1; length <= MEBI_INTS; length *= 64) {
        int bytes = 3 * (length * sizeof(int) + MPI_BSEND_OVERHEAD), returned_bytes;
        char *space = malloc(bytes + 1), *returned;
        MPI_Buffer_attach(space + 1, bytes);
        send_ahead(WORLD, 3, length);
        MPI_Buffer_detach(&returned, &returned_bytes);
        CHECK(returned == space + 1 && returned_bytes == bytes);
        free(space);
    }
}

CASE(space_is_used_again) {
    static char space[4 * (1000 + MPI_BSEND_OVERHEAD)], message[1000];
    void *returned;
    MPI_Buffer_attach(space, sizeof space);
    EACH(i, 3000) {
        CHECK_EQ(MPI_Bsend(message, sizeof message, MPI_CHAR, 0, 0, SELF), MPI_SUCCESS);
        MPI_Recv(message, sizeof message, MPI_CHAR, 0, 0, SELF, IGNORE);
    }
    CHECK_EQ(GET(MPI_Count, MPI_Buffer_detach_c, &returned), sizeof space);
}

CASE(too_little_space_is_an_error) {
    static char space[100 + MPI_BSEND_OVERHEAD], message[100000];
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    void *returned;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(space, sizeof space);
    CHECK_EQ(class_of(MPI_Bsend(message, sizeof message, MPI_CHAR, right, 0, comm)), MPI_ERR_BUFFER);
    CHECK_EQ(GET(int, MPI_Buffer_detach, &returned), sizeof space);
    MPI_Comm_free(&comm);
}

CASE(automatic_space_grows) {
    void *returned;
    int bytes;
    MPI_Request flush;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    send_ahead(WORLD, 20, 100000);
    MPI_Buffer_flush();
    MPI_Buffer_iflush(&flush);
    MPI_Wait(&flush, IGNORE);
    MPI_Buffer_detach(&returned, &bytes);
    CHECK(returned == MPI_BUFFER_AUTOMATIC);
}

CASE(a_communicator_has_its_own_space) {
    static char space[2 * (400000 + MPI_BSEND_OVERHEAD)];
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Request flush;
    void *returned;
    MPI_Comm_attach_buffer(comm, space, sizeof space);
    send_ahead(comm, 2, 100000);
    MPI_Comm_flush_buffer(comm);
    send_ahead(comm, 2, 100000);
    MPI_Comm_iflush_buffer(comm, &flush);
    MPI_Wait(&flush, IGNORE);
    CHECK(GET(int, MPI_Comm_detach_buffer, comm, &returned) == sizeof space && returned == space);
    MPI_Comm_free(&comm);
}

CASE(a_communicator_prefers_its_own_space) {
    static char space[100 + MPI_BSEND_OVERHEAD], message[100000];
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    void *returned;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(message, sizeof message, MPI_CHAR, me, 0, comm);
    MPI_Comm_attach_buffer(comm, space, sizeof space);
    CHECK_EQ(class_of(MPI_Comm_attach_buffer(comm, space, sizeof space)), MPI_ERR_BUFFER);
    CHECK_EQ(class_of(MPI_Bsend(message, sizeof message, MPI_CHAR, me, 0, comm)), MPI_ERR_BUFFER);
    MPI_Recv(message, sizeof message, MPI_CHAR, me, 0, comm, IGNORE);
    MPI_Comm_free(&comm);
    GET(int, MPI_Buffer_detach, &returned);
}

/* Too long to leave before it is received. */
static char held[16 << 20];

CASE(a_flush_waits_for_earlier_messages_only) {
    MPI_Request flush;
    void *returned;
    int done;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(held, sizeof held, MPI_CHAR, 0, 1, SELF);
    MPI_Buffer_iflush(&flush);
    MPI_Bsend(held, sizeof held, MPI_CHAR, 0, 2, SELF);
    MPI_Test(&flush, &done, IGNORE);
    CHECK(!done);
    MPI_Recv(held, sizeof held, MPI_CHAR, 0, 1, SELF, IGNORE);
    MPI_Wait(&flush, IGNORE);
    MPI_Recv(held, sizeof held, MPI_CHAR, 0, 2, SELF, IGNORE);
    GET(int, MPI_Buffer_detach, &returned);
}

CASE(a_message_outlives_its_communicator) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Request requests[2];
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    memset(held, me + 1, sizeof held);
    MPI_Bsend(held, sizeof held, MPI_CHAR, right, 0, comm);
    MPI_Comm_iflush_buffer(comm, &requests[0]);
    MPI_Irecv(held, sizeof held, MPI_CHAR, left, 0, comm, &requests[1]);
    MPI_Comm_free(&comm);
    EACH(i, 2) MPI_Wait(&requests[i], IGNORE);
    CHECK_EQ(held[sizeof held - 1], left + 1);
}
