/* Corners that users of other MPI libraries have reported as bugs, with the standard's answers. On 4 ranks. */
#include "check.h"

CASE(empty_blocks_have_no_extent) {
    MPI_Datatype type;
    MPI_Type_indexed(1, (int[]){0}, (int[]){5}, MPI_INT, &type);
    CHECK(spans(type, 0, 0));
    MPI_Type_indexed(0, NULL, NULL, MPI_INT, &type);
    CHECK(spans(type, 0, 0));
}

CASE(resized_extent_is_not_padded) {
    MPI_Datatype six, one;
    MPI_Type_create_resized(MPI_INT, 0, 6, &six), MPI_Type_contiguous(1, six, &one);
    CHECK(spans(one, 0, 6));
}

CASE(negative_stride) {
    MPI_Datatype backwards;
    int from[64], to[64];
    EACH(i, 64) from[i] = i;
    MPI_Type_vector(64, 1, -1, MPI_INT, &backwards);
    CHECK(spans(backwards, -252, 256));
    MPI_Sendrecv(from + 63, 1, committed(backwards), 0, 0, to, 64, MPI_INT, 0, 0, SELF, IGNORE);
    EACH(i, 64) CHECK(to[i] == 63 - i);
}

CASE(sent_items_may_overlap) {
    MPI_Datatype four, sliding;
    int to[8];
    MPI_Type_contiguous(4, MPI_INT, &four), MPI_Type_create_resized(four, 0, sizeof(int), &sliding);
    MPI_Sendrecv((int[]){0, 1, 2, 3, 4}, 2, committed(sliding), 0, 0, to, 8, MPI_INT, 0, 0, SELF, IGNORE);
    CHECK(!memcmp(to, (int[]){0, 1, 2, 3, 1, 2, 3, 4}, sizeof to));
}

CASE(unsigned_minimum) {
    unsigned long mine = me ? -1ul : 7, least;
    MPI_Allreduce(&mine, &least, 1, MPI_UNSIGNED_LONG, MPI_MIN, WORLD);
    CHECK(least == 7);
}

CASE(small_sums_wrap_in_every_lane) {
    uint8_t a[257], b[257];
    memset(a, 200, sizeof a), memset(b, 100, sizeof b);
    MPI_Reduce_local(a, b, 257, MPI_UINT8_T, MPI_SUM);
    EACH(i, 257) CHECK(b[i] == 44);
}

static void append_digit(void *in, void *inout, int *count, MPI_Datatype *type) {
    int *a = in, *b = inout;
    EACH(i, *count) {
        int shift = 10;
        while (shift <= b[i]) shift *= 10;
        b[i] += a[i] * shift;
    }
}

CASE(noncommutative_in_rank_order) {
    enum { N = 40000 };
    static int values[N];
    MPI_Op op;
    MPI_Op_create(append_digit, 0, &op);
    EACH(i, N) values[i] = me + 1;
    MPI_Reduce(me == 2 ? MPI_IN_PLACE : values, me == 2 ? values : NULL, N, MPI_INT, op, 2, WORLD);
    CHECK(me != 2 || (values[0] == 1234 && values[N - 1] == 1234));
}

CASE(in_place_ignores_send_arguments) {
    int values[4];
    EACH(i, 4) values[i] = 10 * me + i;
    MPI_Alltoall(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, values, 1, MPI_INT, WORLD);
    EACH(i, 4) CHECK(values[i] == 10 * i + me);
}

CASE(bcast_with_different_layouts) {
    enum { N = 300000 };
    static int values[2 * N];
    MPI_Datatype every_other;
    MPI_Type_vector(N, 1, 2, MPI_INT, &every_other);
    if (!me) EACH(i, N) values[i] = i;
    MPI_Bcast(values, me % 2 ? 1 : N, me % 2 ? committed(every_other) : MPI_INT, 0, WORLD);
    CHECK(values[(me % 2 + 1) * (N - 1)] == N - 1);
}

CASE(own_neighbor_twice) {
    MPI_Comm ring;
    int got[2];
    MPI_Cart_create(SELF, 1, (int[]){1}, (int[]){1}, 0, &ring);
    MPI_Neighbor_alltoall((int[]){10, 20}, 1, MPI_INT, got, 1, MPI_INT, ring);
    CHECK(got[0] == 20 && got[1] == 10);
}

CASE(balanced_grids) {
    int square[2] = {0}, box[3] = {0};
    MPI_Dims_create(25, 2, square), MPI_Dims_create(16, 3, box);
    CHECK(square[0] == 5 && square[1] == 5 && box[0] == 4 && box[1] == 2 && box[2] == 2);
}

CASE(null_rank_status_through_waitall) {
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 3, WORLD, &request), MPI_Waitall(1, &request, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
}

CASE(wait_on_unstarted_request) {
    MPI_Request request;
    MPI_Recv_init(NULL, 0, MPI_INT, 0, 0, SELF, &request), MPI_Wait(&request, IGNORE);
    CHECK(request != MPI_REQUEST_NULL);
    MPI_Request_free(&request);
}

CASE(buffered_space_is_reused) {
    static char space[4 * (1000 + MPI_BSEND_OVERHEAD)], message[1000];
    void *returned;
    int size;
    MPI_Buffer_attach(space, sizeof space);
    EACH(i, 3000) {
        MPI_Bsend(message, 1000, MPI_CHAR, 0, 0, SELF);
        MPI_Recv(message, 1000, MPI_CHAR, 0, 0, SELF, IGNORE);
    }
    MPI_Buffer_detach(&returned, &size);
    CHECK(returned == space && size == sizeof space);
}

CASE(accumulate_through_derived_type) {
    int cells[6] = {0};
    MPI_Win window;
    MPI_Datatype every_other;
    MPI_Type_vector(3, 1, 2, MPI_INT, &every_other);
    MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    int added[] = {1, 2, 3};
    MPI_Win_fence(0, window), MPI_Accumulate(added, 3, MPI_INT, 0, 0, 1, committed(every_other), MPI_SUM, window);
    MPI_Win_fence(0, window);
    CHECK(me || !memcmp(cells, (int[]){4, 0, 8, 0, 12, 0}, sizeof cells));
    MPI_Win_free(&window);
}

CASE(short_collective_read) {
    MPI_File file;
    MPI_Status status;
    int values[8] = {0}, count;
    char path[64];
    snprintf(path, sizeof path, "/tmp/dunlin-corners-%d", sum_over(WORLD, me ? 0 : getpid()));
    MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    if (!me) MPI_File_write_at(file, 0, values, 5, MPI_INT, &status);
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    MPI_File_read_all(file, values, 8, MPI_INT, &status), MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 5);
    MPI_File_close(&file);
}
