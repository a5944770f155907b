/* Derived datatypes: what each constructor selects, its bounds, and what it says about itself. */
#include "check.h"
#include <stddef.h>

#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})
#define TYPES(...) ((MPI_Datatype[]){__VA_ARGS__})
#define NEW(constructor, ...) GET(MPI_Datatype, MPI_Type_##constructor, __VA_ARGS__)

/* Checks the bounds of a type of ints, in ints, and the indices that `count` items of it select. Frees the type. */
#define SELECTS(type, count, lb, extent, ...)                                                                          \
    (DESCRIBE("line %d", __LINE__),                                                                                    \
     check_selection(type, count, lb, extent, INTS(__VA_ARGS__), LENGTH(INTS(__VA_ARGS__))))

static void check_selection(MPI_Datatype type, int count, int lb, int extent, const int *indices, int length) {
    enum { REACH = 100 };
    int numbers[2 * REACH], got[REACH];
    MPI_Status status;
    EACH(i, 2 * REACH) numbers[i] = i - REACH;
    CHECK(spans(type, lb * 4, extent * 4));
    CHECK_EQ(count * GET(int, MPI_Type_size, type), length * sizeof(int));
    MPI_Type_commit(&type);
    MPI_Sendrecv(numbers + REACH, count, type, right, 0, got, REACH, MPI_INT, left, 0, WORLD, &status);
    CHECK(count_of(&status, MPI_INT) == length && !memcmp(got, indices, length * sizeof(int)));
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

CASE(constructors) {
    SELECTS(NEW(contiguous, 3, MPI_INT), 2, 0, 3, 0, 1, 2, 3, 4, 5);
    SELECTS(NEW(vector, 2, 2, 3, MPI_INT), 2, 0, 5, 0, 1, 3, 4, 5, 6, 8, 9);
    SELECTS(NEW(create_hvector, 3, 1, 8, MPI_INT), 1, 0, 5, 0, 2, 4);
    SELECTS(NEW(indexed, 3, INTS(2, 0, 1), INTS(5, 50, 1), MPI_INT), 2, 1, 6, 5, 6, 1, 11, 12, 7);
    SELECTS(NEW(create_hindexed, 2, INTS(1, 2), AINTS(-8, 4), MPI_INT), 1, -2, 5, -2, 1, 2);
    SELECTS(NEW(create_indexed_block, 2, 2, INTS(4, 0), MPI_INT), 1, 0, 6, 4, 5, 0, 1);
    SELECTS(NEW(create_hindexed_block, 2, 1, AINTS(12, 4), MPI_INT), 2, 1, 3, 3, 1, 6, 4);
    SELECTS(NEW(create_struct, 2, INTS(1, 1), AINTS(16, 0), TYPES(MPI_INT, MPI_2INT)), 1, 0, 5, 4, 0, 1);
    SELECTS(NEW(create_resized, MPI_INT, -4, 12), 3, -1, 3, 0, 3, 6);
    SELECTS(NEW(dup, MPI_2INT), 1, 0, 2, 0, 1);
}

CASE(large_count_constructors) {
    SELECTS(NEW(contiguous_c, 2, MPI_INT), 1, 0, 2, 0, 1);
    SELECTS(NEW(vector_c, 2, 1, 3, MPI_INT), 1, 0, 4, 0, 3);
    SELECTS(NEW(create_hvector_c, 2, 1, 8, MPI_INT), 1, 0, 3, 0, 2);
    SELECTS(NEW(indexed_c, 2, COUNTS(2, 1), COUNTS(5, 1), MPI_INT), 1, 1, 6, 5, 6, 1);
    SELECTS(NEW(create_hindexed_c, 1, COUNTS(2), COUNTS(4), MPI_INT), 1, 1, 2, 1, 2);
    SELECTS(NEW(create_indexed_block_c, 2, 1, COUNTS(4, 0), MPI_INT), 1, 0, 5, 4, 0);
    SELECTS(NEW(create_hindexed_block_c, 2, 1, COUNTS(12, 4), MPI_INT), 1, 1, 3, 3, 1);
    SELECTS(NEW(create_struct_c, 1, COUNTS(2), COUNTS(8), TYPES(MPI_INT)), 1, 2, 2, 2, 3);
    SELECTS(NEW(create_resized_c, MPI_INT, 0, 8), 2, 0, 2, 0, 2);
    SELECTS(NEW(create_subarray_c, 1, COUNTS(5), COUNTS(2), COUNTS(1), MPI_ORDER_C, MPI_INT), 1, 0, 5, 1, 2);

    MPI_Datatype vast = NEW(contiguous_c, 5000000000, MPI_INT);
    CHECK(GET(int, MPI_Type_size, vast) == MPI_UNDEFINED && GET(MPI_Count, MPI_Type_size_c, vast) == 20000000000);
    MPI_Type_free(&vast);
}

CASE(arrays) {
    int block = MPI_DISTRIBUTE_BLOCK, cyclic = MPI_DISTRIBUTE_CYCLIC, none = MPI_DISTRIBUTE_NONE;
    int usual = MPI_DISTRIBUTE_DFLT_DARG, c = MPI_ORDER_C, fortran = MPI_ORDER_FORTRAN;
    SELECTS(NEW(create_subarray, 2, INTS(3, 4), INTS(2, 2), INTS(1, 2), c, MPI_INT), 1, 0, 12, 6, 7, 10, 11);
    SELECTS(NEW(create_subarray, 2, INTS(3, 4), INTS(2, 2), INTS(1, 2), fortran, MPI_INT), 1, 0, 12, 7, 8, 10, 11);
    SELECTS(NEW(create_darray, 3, 2, 1, INTS(10), &block, &usual, INTS(3), c, MPI_INT), 2, 0, 10, 8, 9, 18, 19);
    SELECTS(NEW(create_darray, 2, 1, 1, INTS(11), &cyclic, INTS(3), INTS(2), c, MPI_INT), 1, 0, 11, 3, 4, 5, 9, 10);
    SELECTS(NEW(create_darray, 4, 1, 2, INTS(4, 5), INTS(block, cyclic), INTS(usual, usual), INTS(2, 2), c, MPI_INT),
            1, 0, 20, 1, 3, 6, 8);
    SELECTS(NEW(create_darray, 2, 1, 2, INTS(3, 2), INTS(cyclic, none), INTS(1, usual), INTS(2, 1), fortran, MPI_INT),
            1, 0, 6, 1, 4);
}

CASE(strides_may_run_backwards_and_sent_items_may_overlap) {
    MPI_Datatype four = NEW(contiguous, 4, MPI_INT), column = NEW(vector, 2, 1, 3, MPI_INT);
    SELECTS(NEW(vector, 4, 1, -1, MPI_INT), 1, -3, 4, 0, -1, -2, -3);
    SELECTS(NEW(vector, 3, 1, 0, MPI_INT), 1, 0, 1, 0, 0, 0);
    SELECTS(NEW(create_resized, MPI_INT, 0, -8), 3, 0, -2, 0, -2, -4);
    SELECTS(NEW(create_resized, four, 0, 4), 2, 0, 1, 0, 1, 2, 3, 1, 2, 3, 4);
    MPI_Datatype transposed = NEW(create_hvector, 3, 1, 4, column);
    MPI_Type_free(&four);
    MPI_Type_free(&column);
    SELECTS(transposed, 1, 0, 6, 0, 3, 1, 4, 2, 5);
}

static void check_bounds(MPI_Datatype type, int lb, int extent, int true_lb, int true_extent) {
    MPI_Aint got_lb, got_extent;
    MPI_Type_get_true_extent(type, &got_lb, &got_extent);
    CHECK(spans(type, lb, extent));
    CHECK_EQ(got_lb, true_lb);
    CHECK_EQ(got_extent, true_extent);
    MPI_Type_free(&type);
}

CASE(bounds) {
    MPI_Datatype six = NEW(create_resized, MPI_INT, 0, 6);
    check_bounds(NEW(indexed, 1, INTS(0), INTS(5), MPI_INT), 0, 0, 0, 0);
    check_bounds(NEW(indexed, 0, NULL, NULL, MPI_INT), 0, 0, 0, 0);
    check_bounds(NEW(contiguous, 1, six), 0, 6, 0, 4);
    check_bounds(NEW(create_resized, MPI_DOUBLE, -8, 32), -8, 32, 0, 8);
    check_bounds(NEW(create_struct, 2, INTS(1, 1), AINTS(0, 8), TYPES(MPI_DOUBLE, MPI_CHAR)), 0, 16, 0, 9);
    MPI_Type_free(&six);
}

struct particle { char kind; double position[3]; short unsent; int id; };

static MPI_Datatype particle_type(void) {
    MPI_Aint offsets[] = {offsetof(struct particle, kind), offsetof(struct particle, position),
                          offsetof(struct particle, id)};
    return committed(NEW(create_struct, 3, INTS(1, 3, 1), offsets, TYPES(MPI_CHAR, MPI_DOUBLE, MPI_INT)));
}

CASE(records_cross_every_boundary) {
    enum { MOST = 40000 };
    static struct particle out[MOST], in[MOST];
    MPI_Datatype type = particle_type();
    for (int count = 1; count <= MOST; count *= 14) {
        EACH(i, count) out[i] = (struct particle){i % 100, {i, me, count}, 1, -i};
        MPI_Sendrecv(out, count, type, right, 0, in, MOST, type, left, 0, WORLD, IGNORE);
        EACH(i, count) {
            CHECK(in[i].kind == i % 100 && in[i].id == -i && in[i].unsent == 0);
            CHECK(in[i].position[0] == i && in[i].position[1] == left && in[i].position[2] == count);
        }
    }
    MPI_Type_free(&type);
}

CASE(part_of_an_item_counts_in_elements) {
    struct particle out = {0}, in[2];
    MPI_Datatype whole = particle_type(), empty = committed(NEW(contiguous, 0, MPI_INT));
    MPI_Datatype part = committed(NEW(create_struct, 2, INTS(1, 2), AINTS(0, 8), TYPES(MPI_CHAR, MPI_DOUBLE)));
    MPI_Status status;
    MPI_Sendrecv(&out, 1, part, right, 0, in, 2, whole, left, 0, WORLD, &status);
    CHECK(count_of(&status, whole) == MPI_UNDEFINED && GET(int, MPI_Get_elements, &status, whole) == 3);
    MPI_Status_set_elements(&status, whole, 10);
    CHECK_EQ(count_of(&status, whole), 2);
    MPI_Sendrecv(&out, 5, empty, right, 0, in, 5, empty, left, 0, WORLD, &status);
    CHECK_EQ(count_of(&status, empty), 0);
    MPI_Type_free(&whole);
    MPI_Type_free(&part);
    MPI_Type_free(&empty);
}

CASE(absolute_addresses) {
    static double global;
    int local = me;
    MPI_Aint addresses[] = {GET(MPI_Aint, MPI_Get_address, &global), GET(MPI_Aint, MPI_Get_address, &local)};
    MPI_Datatype both = committed(NEW(create_struct, 2, INTS(1, 1), addresses, TYPES(MPI_DOUBLE, MPI_INT)));
    CHECK(MPI_Aint_add(addresses[0], MPI_Aint_diff(addresses[1], addresses[0])) == addresses[1]);
    global = me + 0.5;
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, right, 0, left, 0, WORLD, IGNORE);
    CHECK(global == left + 0.5 && local == left);
    MPI_Bcast(MPI_BOTTOM, 1, both, 0, WORLD);
    CHECK(global == last + 0.5 && local == last);
    MPI_Type_free(&both);
}

CASE(types_tell_how_they_were_made) {
    MPI_Datatype inner = NEW(vector, 2, 3, 4, MPI_INT), types[2];
    MPI_Datatype outer = NEW(create_struct, 2, INTS(5, 6), AINTS(8, 800), TYPES(MPI_CHAR, inner));
    MPI_Datatype large = NEW(create_hvector_c, 7, 8, 90, MPI_SHORT);
    int sizes[4], ints[3], combiner;
    MPI_Aint addresses[2];
    MPI_Count large_sizes[4], counts[3];
    MPI_Type_free(&inner);
    MPI_Type_get_envelope(outer, &sizes[0], &sizes[1], &sizes[2], &sizes[3]);
    CHECK_INTS(sizes, 3, 2, 2, MPI_COMBINER_STRUCT);
    MPI_Type_get_contents(outer, 3, 2, 2, ints, addresses, types);
    CHECK_INTS(ints, 2, 5, 6);
    CHECK(addresses[0] == 8 && addresses[1] == 800 && types[0] == MPI_CHAR);
    inner = types[1];
    MPI_Type_get_contents(inner, 3, 0, 1, ints, addresses, types);
    CHECK_INTS(ints, 2, 3, 4);
    CHECK(types[0] == MPI_INT);
    MPI_Type_get_envelope(MPI_DOUBLE_INT, &sizes[0], &sizes[1], &sizes[2], &sizes[3]);
    CHECK_INTS(sizes, 0, 0, 0, MPI_COMBINER_NAMED);

    MPI_Type_get_envelope_c(large, &large_sizes[0], &large_sizes[1], &large_sizes[2], &large_sizes[3], &combiner);
    CHECK(!memcmp(large_sizes, COUNTS(0, 0, 3, 1), sizeof large_sizes) && combiner == MPI_COMBINER_HVECTOR);
    MPI_Type_get_contents_c(large, 0, 0, 3, 1, ints, addresses, counts, types);
    CHECK(!memcmp(counts, COUNTS(7, 8, 90), sizeof counts) && types[0] == MPI_SHORT);
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
    MPI_Type_free(&large);
}

CASE(names_and_sizes) {
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Datatype type = NEW(dup, MPI_INT);
    CHECK_EQ(GET(int, MPI_Type_get_name, type, name), 0);
    MPI_Type_set_name(type, "cell");
    CHECK(GET(int, MPI_Type_get_name, type, name) == 4 && !strcmp(name, "cell"));
    CHECK_EQ(GET(int, MPI_Type_size, NEW(match_size, MPI_TYPECLASS_REAL, 8)), 8);
    MPI_Type_free(&type);
}

CASE(packed_messages) {
    MPI_Datatype type = particle_type();
    struct particle out[2] = {{'a', {1, 2, 3}, 0, me}, {'b', {4, 5, 6}, 0, 7}}, in[2];
    char bytes[200];
    int packed = 0, unpacked = 0, count = 2;
    MPI_Pack(&count, 1, MPI_INT, bytes, sizeof bytes, &packed, WORLD);
    MPI_Pack(out, count, type, bytes, sizeof bytes, &packed, WORLD);
    CHECK(packed <= GET(int, MPI_Pack_size, 1, MPI_INT, WORLD) + GET(int, MPI_Pack_size, count, type, WORLD));
    MPI_Sendrecv_replace(bytes, packed, MPI_PACKED, right, 0, left, 0, WORLD, IGNORE);
    MPI_Unpack(bytes, packed, &unpacked, &count, 1, MPI_INT, WORLD);
    MPI_Unpack(bytes, packed, &unpacked, in, count, type, WORLD);
    CHECK(unpacked == packed && in[0].id == left && in[1].kind == 'b' && in[1].position[2] == 6);
    MPI_Type_free(&type);
}

#define EXTERNAL(Type, datatype, value, ...)                                                                           \
    do {                                                                                                               \
        unsigned char expected[] = {__VA_ARGS__}, bytes[sizeof expected];                                              \
        Type out = value, in;                                                                                          \
        MPI_Aint packed = 0, unpacked = 0;                                                                             \
        DESCRIBE(#Type);                                                                                               \
        CHECK_EQ(GET(MPI_Aint, MPI_Pack_external_size, "external32", 1, datatype), sizeof bytes);                      \
        MPI_Pack_external("external32", &out, 1, datatype, bytes, sizeof bytes, &packed);                              \
        MPI_Unpack_external("external32", expected, sizeof bytes, &unpacked, &in, 1, datatype);                        \
        CHECK(packed == sizeof bytes && unpacked == packed && !memcmp(bytes, expected, sizeof bytes) && in == out);    \
    } while (0)

CASE(external32_is_big_endian_with_fixed_sizes) {
    EXTERNAL(short, MPI_SHORT, 0x0102, 1, 2);
    EXTERNAL(long, MPI_LONG, -2, 0xff, 0xff, 0xff, 0xfe);
    EXTERNAL(double, MPI_DOUBLE, -1.5, 0xbf, 0xf8, 0, 0, 0, 0, 0, 0);
    EXTERNAL(float _Complex, MPI_C_FLOAT_COMPLEX, 2, 0x40, 0, 0, 0, 0, 0, 0, 0);
    EXTERNAL(long double, MPI_LONG_DOUBLE, 1.5L, 0x3f, 0xff, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}
