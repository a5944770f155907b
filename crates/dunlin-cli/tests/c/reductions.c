/* The collectives that combine data: with MPI_SUM, and with an operation whose order matters, on a type with gaps. */
#include "collective.h"

static MPI_Op operation;
static enum layout layout;

/* An int stands for the map x -> ax + b, modulo 4096. Composing such maps is associative, but not commutative. */
static int combine(int first, int second) {
    if (operation == MPI_SUM) return first + second;
    int a = (first >> 12 | 1) * (second >> 12 | 1), b = (second >> 12 | 1) * (first & 4095) + (second & 4095);
    return (a & 4095) << 12 | (b & 4095);
}

static void compose(void *in, void *inout, int *count, MPI_Datatype *type) {
    int step = *type == MPI_INT ? 1 : 2, *first = in, *second = inout;
    CHECK(spans(*type, 0, step * sizeof(int)));
    EACH(i, *count) second[i * step] = combine(first[i * step], second[i * step]);
}

/* `buffer` must start with `length` elements, from `start` on, of what the team's first `members` add up to. */
static void check_result(const struct buffer *buffer, int members, int start, int length) {
    /* Working out every element would take most of the test's time. */
    for (int i = 0; i < length; i += i < 200 || i > length - 200 ? 1 : 13) {
        int expected = value_at(seed_of(team.from[0], 0), start + i);
        EACH(member, members - 1) expected = combine(expected, value_at(seed_of(team.from[member + 1], 0), start + i));
        CHECK_EQ(*cell(buffer, 0, i), expected);
    }
    CHECK_EQ(written(buffer), call.in_place ? buffer->length : length);
}

static struct buffer out, in;

static void open_buffers(int length) {
    out = new_buffer(layout, length, 1);
    in = new_buffer(layout, length, 1);
}

static void close_buffers(void) {
    call.round--;
    CHECK(received(&out, out.length, seed_of(me, 0)));
    free_buffer(&out);
    free_buffer(&in);
}

/* Fills the input, and gives the send argument. */
static void *input(int in_place) {
    fill(&out, 0, seed_of(me, 0));
    if (in_place) fill(&in, 0, seed_of(me, 0));
    return in_place ? MPI_IN_PLACE : out.memory;
}

static void reduce(void) {
    open_buffers(call.length);
    EACH_ROUND {
        void *mine = input(call.in_place && is_root());
        COLLECTIVE(Reduce, Ireduce, mine, is_root() ? in.memory : NULL, in.count, in.type, operation, call.root);
        if (is_root()) check_result(&in, team.degree, 0, call.length);
    }
    close_buffers();
}

static void allreduce(void) {
    open_buffers(call.length);
    EACH_ROUND {
        void *mine = input(call.in_place);
        COLLECTIVE(Allreduce, Iallreduce, mine, MESSAGE(in), operation);
        check_result(&in, team.degree, 0, call.length);
    }
    close_buffers();
}

static int exclusive;

static void scan(void) {
    open_buffers(call.length);
    EACH_ROUND {
        void *mine = input(call.in_place);
        if (exclusive) COLLECTIVE(Exscan, Iexscan, mine, MESSAGE(in), operation);
        else COLLECTIVE(Scan, Iscan, mine, MESSAGE(in), operation);
        if (team.rank >= exclusive) check_result(&in, team.rank + !exclusive, 0, call.length);
    }
    close_buffers();
}

static int uneven;

/* The two sides of an intercommunicator differ in size, but must pass vectors of one length. */
static void reduce_scatter(void) {
    int size = size_of(team.comm), share = team.inter ? call.length * team.degree : call.length, total = 0;
    struct table table;
    EACH(i, size) {
        int gift = !uneven ? 0 : i % 2 ? share : i + 1 < size ? -share : 0;
        set_entry(&table, i, share + gift, total);
        total += share + gift;
    }
    open_buffers(total);
    EACH_ROUND {
        void *mine = input(call.in_place);
        if (uneven) COLLECTIVE(Reduce_scatter, Ireduce_scatter, mine, in.memory, COUNTS(table), in.type, operation);
        else COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, mine, in.memory, share, in.type, operation);
        check_result(&in, team.degree, table.displacements[team.rank], table.counts[team.rank]);
    }
    close_buffers();
}

static void reduce_scatter_on_both_kinds(void (*test)(void), int longest) {
    on_intracommunicator(test, longest);
    if (ranks > 1) {
        join(intercomm_at((ranks + 2) / 3));
        in_every_form(test, longest / ranks);
    }
}

static void with_each_operation(void (*run)(void (*)(void), int), void (*test)(void), int longest) {
    operation = MPI_SUM, layout = DENSE;
    run(test, longest);
    MPI_Op_create(compose, 0, &operation);
    for (layout = DENSE; layout <= SPACED; layout++) run(test, longest / 4);
    MPI_Op_free(&operation);
}

CASE(reduces) { with_each_operation(on_both_kinds, reduce, longest_vector()); }
CASE(allreduces) { with_each_operation(on_both_kinds, allreduce, longest_vector()); }

CASE(scans) {
    for (exclusive = 0; exclusive < 2; exclusive++) with_each_operation(on_intracommunicator, scan, longest_vector());
}

CASE(reduce_scatters) {
    for (uneven = 0; uneven < 2; uneven++)
        with_each_operation(reduce_scatter_on_both_kinds, reduce_scatter, longest_block());
}

/* Each item is far larger than a ring's slot, and no step may split it. */
enum { ITEM = 30011 };

static void add_items(void *in, void *inout, MPI_Count *count, MPI_Datatype *type) {
    CHECK_EQ(GET(int, MPI_Type_size, *type), ITEM * sizeof(int));
    EACH(i, *count * ITEM) ((int *)inout)[i] += ((int *)in)[i];
}

CASE(large_items_with_the_operation_freed_in_flight) {
    struct buffer vector = filled_buffer(DENSE, 3 * ITEM, 0);
    MPI_Datatype item = committed(GET(MPI_Datatype, MPI_Type_contiguous, ITEM, MPI_INT));
    MPI_Op add = GET(MPI_Op, MPI_Op_create_c, add_items, 1);
    CHECK(GET(int, MPI_Op_commutative, add));
    MPI_Request request = GET(MPI_Request, MPI_Iallreduce, MPI_IN_PLACE, vector.memory, 3, item, add, WORLD);
    MPI_Op_free(&add);
    MPI_Wait(&request, IGNORE);
    EACH(i, 3 * ITEM) CHECK_EQ(vector.memory[i], ranks * value_at(0, i));
    MPI_Type_free(&item);
    free_buffer(&vector);
}

/* The terms differ so much in size that any change of order shows in the sum. */
CASE(a_sum_has_the_same_bits_everywhere_and_at_any_count) {
    enum { COUNT = 200000 };
    static float terms[COUNT], sums[COUNT], other[COUNT];
    uint64_t state = me;
    EACH(i, COUNT) terms[i] = (draw(&state, 2000001) - 1e6f) / 3 / (1 << draw(&state, 16));
    MPI_Allreduce(terms, sums, COUNT, MPI_FLOAT, MPI_SUM, WORLD);
    memcpy(other, sums, sizeof sums);
    MPI_Bcast(other, COUNT, MPI_FLOAT, last, WORLD);
    CHECK(!memcmp(other, sums, sizeof sums));
    for (int count = 1; count < COUNT / 2; count = 3 * count + 1) {
        size_t bytes = count * sizeof(float);
        int block = count / ranks, root = count % ranks;
        DESCRIBE("%d floats", count);
        MPI_Allreduce(terms + count, other, count, MPI_FLOAT, MPI_SUM, WORLD);
        CHECK(!memcmp(other, sums + count, bytes));
        MPI_Reduce(terms, other, count, MPI_FLOAT, MPI_SUM, root, WORLD);
        CHECK(me != root || !memcmp(other, sums, bytes));
        MPI_Reduce_scatter_block(terms, other, block, MPI_FLOAT, MPI_SUM, WORLD);
        CHECK(!memcmp(other, sums + me * block, block * sizeof(float)));
    }
}
