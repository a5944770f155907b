/* Random views, accesses and hints, against a model that is an array of the file's ints. */
#include "file.h"

enum { TRIALS = 150, MOST = 1 << 19, HOLE = 0x55555555, UNTOUCHED = -7 };

/* A rank's view, in ints: `length` of them at `places` in each tile of `extent`, from `start` on. */
typedef struct {
    MPI_Datatype type;
    int start, extent, length, *places;
} View;

static int model[MOST], image[MOST + 1], memory[2 * MOST];

static int place(const View *view, int index) {
    return view->start + index / view->length * view->extent + view->places[index % view->length];
}

/* Blocks of random lengths go to random ranks, and some to nobody if there are `holes`. */
static MPI_Datatype scattered(uint64_t *seed, int rank, int holes, int *owned, int *extent) {
    int lengths[300], starts[300], count = 0, blocks = 1 + draw(seed, 300);
    int longest = INTS(1, 4, 40, 1500)[draw(seed, 4)];
    for (*extent = 0; blocks-- && *extent < 20000;) {
        int length = draw(seed, longest + 1), is_mine = draw(seed, ranks + holes) == rank;
        if (is_mine) lengths[count] = length, starts[count++] = *extent;
        EACH(i, length) owned[(*extent)++] = is_mine;
    }
    return GET(MPI_Datatype, MPI_Type_indexed, count, lengths, starts, MPI_INT);
}

/* A 3-D array whose axes are dealt out in turn, in blocks. */
static MPI_Datatype dealt(uint64_t *seed, int rank, int *owned, int *extent) {
    int grid[3] = {0}, sizes[3], blocks[3], how[3], turn = draw(seed, 3), cuts[3] = {0};
    MPI_Dims_create(ranks, 3, cuts);
    EACH(axis, 3) {
        grid[axis] = cuts[(axis + turn) % 3], sizes[axis] = 1 + draw(seed, axis == 2 ? 150 : 14);
        blocks[axis] = 1 + draw(seed, 2) * draw(seed, sizes[axis]), how[axis] = MPI_DISTRIBUTE_CYCLIC;
    }
    *extent = sizes[0] * sizes[1] * sizes[2];
    EACH(i, *extent) {
        int index[3] = {i / sizes[2] / sizes[1], i / sizes[2] % sizes[1], i % sizes[2]}, owner = 0;
        EACH(axis, 3) owner = owner * grid[axis] + index[axis] / blocks[axis] % grid[axis];
        owned[i] = owner == rank;
    }
    return GET(MPI_Datatype, MPI_Type_create_darray, ranks, rank, 3, sizes, how, blocks, grid, MPI_ORDER_C, MPI_INT);
}

/* The views that one seed gives the ranks do not overlap. */
static View view_of(uint64_t seed, int rank) {
    static int owned[MOST];
    int kind = draw(&seed, 3), copies = 1 + draw(&seed, 3), gap = draw(&seed, 4) ? 0 : draw(&seed, 3000), tile;
    View view = {.start = draw(&seed, 2) * draw(&seed, 2000)};
    MPI_Datatype inner = kind == 2 ? dealt(&seed, rank, owned, &tile) : scattered(&seed, rank, kind, owned, &tile);
    MPI_Datatype outer = GET(MPI_Datatype, MPI_Type_create_hvector, copies, 1, (tile + gap) * sizeof(int), inner);
    view.extent = copies * (tile + gap);
    view.type = resized(outer, view.extent * sizeof(int));
    view.places = malloc((copies * tile + 1) * sizeof(int));
    EACH(copy, copies) EACH(i, tile) if (owned[i]) view.places[view.length++] = copy * (tile + gap) + i;
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
    return view;
}

/* Moves `count` ints that are `step` apart in memory, in one of the forms, and gives the number that were moved. */
static int access_by(int form, int writes, MPI_File file, int offset, int count, int step) {
    MPI_Datatype type = resized(MPI_INT, step * sizeof(int));
    MPI_Status status;
    MPI_Request request;
#define EITHER(prefix, suffix, ...) \
    (writes ? MPI_File_##prefix##write##suffix(__VA_ARGS__) : MPI_File_##prefix##read##suffix(__VA_ARGS__))
    MPI_File_seek(file, offset, MPI_SEEK_SET);
    if (form == 0) EITHER(, _at, file, offset, memory, count, type, &status);
    if (form == 1) EITHER(i, , file, memory, count, type, &request);
    if (form == 2) EITHER(, _all, file, memory, count, type, &status);
    if (form == 3) EITHER(, _at_all_c, file, offset, memory, count, type, &status);
    if (form == 4) EITHER(i, _at_all, file, offset, memory, count, type, &request);
    if (form == 5) EITHER(, _all_begin, file, memory, count, type);
    MPI_Type_free(&type);
    if (form == 1 || form == 4) MPI_Wait(&request, &status);
    if (form == 5) EITHER(, _all_end, file, memory, &status);
    CHECK_EQ(position(file), offset + (form == 1 || form == 2 || form == 5 ? count : 0));
    return count_of(&status, MPI_INT);
}

static void random_hints(uint64_t *seed, MPI_File file) {
    const char *windows[] = {"1000", "4096", "30001", "1048576"}, *counts[] = {"1", "2", "3", "64"};
    const char *ways[] = {"enable", "enable", "automatic", "disable"};
    set_hint(file, "cb_buffer_size", windows[draw(seed, 4)]);
    set_hint(file, "cb_nodes", counts[draw(seed, 4)]);
    set_hint(file, "romio_cb_write", ways[draw(seed, 4)]);
    set_hint(file, "romio_cb_read", ways[draw(seed, 4)]);
    MPI_File_set_atomicity(file, !draw(seed, 8));
}

static void trial(uint64_t seed) {
    MPI_File file = opened(draw(&seed, 4) ? "views" : "nfs:views", NEW);
    int size = draw(&seed, 2) * draw(&seed, 50000), swaps = !draw(&seed, 4), whole = draw(&seed, 2);
    int offset = 0, count = 0;
    EACH(i, MOST) model[i] = i < size ? HOLE : 0;
    MPI_File_write_all(file, model, me == 0 ? size : 0, MPI_INT, IGNORE);
    MPI_Barrier(WORLD);
    random_hints(&seed, file);

    uint64_t shape = draw(&seed, 1 << 30);
    View mine = view_of(shape, me);
    const char *datarep = swaps ? "external32" : "native";
    MPI_File_set_view(file, mine.start * sizeof(int), MPI_INT, mine.type, datarep, MPI_INFO_NULL);
    EACH(rank, ranks) {
        View other = view_of(shape, rank);
        int first = whole ? 0 : draw(&seed, other.length + 1);
        int many = whole ? 2 * other.length : draw(&seed, 2 * other.length + 1);
        EACH(i, many) {
            int at = place(&other, first + i);
            model[at] = swaps ? (int)__builtin_bswap32(at) : at;
            if (at >= size) size = at + 1;
        }
        if (rank == me) offset = first, count = many;
        MPI_Type_free(&other.type);
        free(other.places);
    }
    int step = 1 + draw(&seed, 2);
    EACH(i, count) memory[i * step] = place(&mine, offset + i);
    CHECK_EQ(access_by(draw(&seed, 6), 1, file, offset, count, step), count);
    CHECK_EQ(peek("views", 0, image, sizeof image), size * sizeof(int));
    CHECK(!memcmp(image, model, size * sizeof(int)));

    /* This read may pass the end of the file. */
    int there = 0, wrong = 0;
    while (mine.length && place(&mine, there) < size) there++;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    CHECK_EQ(position(file), there);
    if (there)
        CHECK_EQ(GET(MPI_Offset, MPI_File_get_byte_offset, file, there / 2), place(&mine, there / 2) * sizeof(int));
    offset = draw(&seed, there / 2 + 1), count = there - draw(&seed, there / 4 + 1);
    step = 1 + draw(&seed, 2);
    EACH(i, 2 * count) memory[i] = UNTOUCHED;
    int got = access_by(draw(&seed, 6), 0, file, offset, count, step);
    CHECK_EQ(got, count < there - offset ? count : there - offset);
    EACH(i, 2 * count) {
        int is_read = i % step == 0 && i / step < got, stored = is_read ? model[place(&mine, offset + i / step)] : 0;
        wrong += memory[i] != (!is_read ? UNTOUCHED : swaps ? (int)__builtin_bswap32(stored) : stored);
    }
    CHECK_EQ(wrong, 0);
    MPI_Type_free(&mine.type);
    free(mine.places);
    MPI_File_close(&file);
}

CASE(views_agree_with_the_model) {
    EACH(seed, TRIALS / ranks) {
        DESCRIBE("seed %d", seed);
        trial(seed * 7919u + ranks);
    }
}

/* The ranks' bytes add up to the span, as they would if there were no hole. */
CASE(overlapping_writes_leave_a_hole_alone) {
    MPI_File file = opened("hole", NEW);
    MPI_File_write_all(file, "........", me == 0 ? 8 : 0, MPI_CHAR, IGNORE);
    MPI_Datatype ends = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 2, 6, MPI_CHAR));
    view(file, 0, MPI_CHAR, ends);
    set_hint(file, "romio_cb_write", "enable");
    MPI_File_write_all(file, "abcd", me < 2 ? 4 : 0, MPI_CHAR, IGNORE);
    CHECK(peek("hole", 0, image, 99) == 8 && !memcmp(image, "ab....cd", 8));
    MPI_Type_free(&ends);
    MPI_File_close(&file);
}

/* The view has 2^40 runs, and the pieces that are written lie a gibibyte apart. */
CASE(huge_views_and_sparse_files_take_no_time) {
    MPI_File file = opened("sparse", NEW);
    MPI_Datatype row = GET(MPI_Datatype, MPI_Type_vector, 1 << 20, 1, ranks, MPI_INT), far = resized(MPI_INT, 1 << 30);
    MPI_Datatype huge = committed(GET(MPI_Datatype, MPI_Type_create_hvector, 1 << 20, 1, (MPI_Aint)ranks << 22, row));
    int got[8], values[8];
    EACH(i, 8) values[i] = 100 * me + i;
    set_hint(file, "romio_cb_write", "enable");
    set_hint(file, "romio_cb_read", "enable");
    set_hint(file, "cb_buffer_size", "64");
    view(file, me * sizeof(int), MPI_INT, huge);
    MPI_File_write_at_all(file, 3LL << 30, values, 8, MPI_INT, IGNORE);
    CHECK_EQ(size_now(file), ((3LL << 30) + 8) * ranks * sizeof(int));
    CHECK(peek("sparse", (((3LL << 30) + 7) * ranks + me) * sizeof(int), got, 4) == 4 && *got == values[7]);
    MPI_File_seek(file, 0, MPI_SEEK_END);
    CHECK_EQ(position(file), (3LL << 30) + 8);

    view(file, me * sizeof(int), MPI_INT, far);
    MPI_File_write_at_all(file, 0, values, 8, MPI_INT, IGNORE);
    MPI_File_read_at_all(file, 0, got, 8, MPI_INT, IGNORE);
    CHECK(!memcmp(got, values, sizeof got));
    CHECK(peek("sparse", (7LL << 30) + me * sizeof(int), got, 4) == 4 && *got == values[7]);
    MPI_Type_free(&row), MPI_Type_free(&huge), MPI_Type_free(&far);
    MPI_File_close(&file);
}

CASE(a_view_for_reading_may_repeat_bytes) {
    MPI_File file = opened("repeats", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    MPI_File_write_all(file, INTS(0, 1, 2, 3, 4), me == 0 ? 5 : 0, MPI_INT, IGNORE);
    MPI_File_close(&file);
    file = opened("repeats", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Datatype twice = committed(GET(MPI_Datatype, MPI_Type_indexed, 2, INTS(2, 2), INTS(0, 1), MPI_INT));
    MPI_Status status;
    view(file, 0, MPI_INT, twice);
    MPI_File_read_all(file, memory, 8, MPI_INT, &status);
    CHECK_EQ(count_of(&status, MPI_INT), 7);
    CHECK_INTS(memory, 0, 1, 1, 2, 3, 4, 4);
    MPI_Type_free(&twice);
    MPI_File_close(&file);
}
