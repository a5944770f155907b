/* Every predefined datatype of C, and every predefined operation on those that allow it. */
#include "check.h"
#include <complex.h>
#include <stdbool.h>
#include <wchar.h>

/* Long enough to fill the widest vectors several times, and to leave a tail. */
enum { COUNT = 259 };

/* Never zero but for every fourth, and small enough that floating-point sums and products are exact. */
static int sample(int rank, int i) { return (i + rank) % 4 ? (i * 7 + rank * 3) % 9 - 4 : 0; }

/* `result` is an expression of `a` and `b`, and `term` one of `x`, the sample. */
#define CHECK_OP(Type, datatype, op, term, result)                                                                     \
    do {                                                                                                               \
        Type mine[COUNT], local[COUNT], all[COUNT];                                                                    \
        int x;                                                                                                         \
        DESCRIBE(#op " on %s", #Type);                                                                                 \
        EACH(i, COUNT) x = sample(me, i), mine[i] = term, x = sample(me + 1, i), local[i] = term;                      \
        MPI_Allreduce(mine, all, COUNT, datatype, op, WORLD);                                                          \
        MPI_Reduce_local(mine, local, COUNT, datatype, op);                                                            \
        EACH(i, COUNT) {                                                                                               \
            Type a = mine[i], b = (x = sample(me + 1, i), term);                                                       \
            CHECK(local[i] == (Type)(result));                                                                         \
            x = sample(0, i), a = term;                                                                                \
            EACH(rank, last) x = sample(rank + 1, i), b = term, a = result;                                            \
            CHECK(all[i] == a);                                                                                        \
        }                                                                                                              \
    } while (0)

#define ORDERED(Type, datatype)                                                                                        \
    CHECK_OP(Type, datatype, MPI_MAX, x, a > b ? a : b);                                                               \
    CHECK_OP(Type, datatype, MPI_MIN, x, a < b ? a : b)
#define ARITHMETIC(Type, datatype, term)                                                                               \
    CHECK_OP(Type, datatype, MPI_SUM, term, a + b);                                                                    \
    CHECK_OP(Type, datatype, MPI_PROD, term, 1 * a * b)
#define LOGICAL(Type, datatype)                                                                                        \
    CHECK_OP(Type, datatype, MPI_LAND, x, a && b);                                                                     \
    CHECK_OP(Type, datatype, MPI_LOR, x, a || b);                                                                      \
    CHECK_OP(Type, datatype, MPI_LXOR, x, !a != !b)
#define BITWISE(Type, datatype)                                                                                        \
    CHECK_OP(Type, datatype, MPI_BAND, x, a & b);                                                                      \
    CHECK_OP(Type, datatype, MPI_BOR, x, a | b);                                                                       \
    CHECK_OP(Type, datatype, MPI_BXOR, x, a ^ b)

static void check_type(MPI_Datatype type, const char *name, int size) {
    char got[MPI_MAX_OBJECT_NAME];
    unsigned char out[3 * 32], in[sizeof out] = {0};
    MPI_Status status;
    DESCRIBE("%s", name);
    CHECK(GET(int, MPI_Type_get_name, type, got) == (int)strlen(name) && !strcmp(got, name));
    CHECK(GET(int, MPI_Type_size, type) == size && spans(type, 0, size));
    memset(out, 1, sizeof out);
    MPI_Sendrecv(out, 2, type, right, 0, in, 3, type, left, 0, WORLD, &status);
    CHECK(count_of(&status, type) == 2 && in[0] == 1 && in[2 * size] == 0);
}

/* Each kind of type, with the operations that it allows. */
#define TEXT(Type, name) CASE(name##_type) { check_type(MPI_##name, "MPI_" #name, sizeof(Type)); }
#define KIND(Type, name, checks) TEXT(Type, name) CASE(name##_operations) { checks; }
#define REAL(Type, name) KIND(Type, name, ORDERED(Type, MPI_##name); ARITHMETIC(Type, MPI_##name, x / 2.0))
#define COMPLEX(Type, name) KIND(Type, name, ARITHMETIC(Type, MPI_##name, x + (x & 3) * I))
#define WHOLE(Type, datatype) ORDERED(Type, datatype); ARITHMETIC(Type, datatype, x); BITWISE(Type, datatype)
#define INTEGER(Type, name) KIND(Type, name, WHOLE(Type, MPI_##name); LOGICAL(Type, MPI_##name))

TEXT(char, CHAR)
TEXT(wchar_t, WCHAR)
TEXT(char, PACKED)
KIND(unsigned char, BYTE, BITWISE(unsigned char, MPI_BYTE))
KIND(bool, C_BOOL, LOGICAL(bool, MPI_C_BOOL))
KIND(bool, CXX_BOOL, LOGICAL(bool, MPI_CXX_BOOL))
INTEGER(signed char, SIGNED_CHAR)
INTEGER(unsigned char, UNSIGNED_CHAR)
INTEGER(short, SHORT)
INTEGER(unsigned short, UNSIGNED_SHORT)
INTEGER(int, INT)
INTEGER(unsigned, UNSIGNED)
INTEGER(long, LONG)
INTEGER(unsigned long, UNSIGNED_LONG)
INTEGER(unsigned long long, UNSIGNED_LONG_LONG)
INTEGER(int8_t, INT8_T)
INTEGER(int16_t, INT16_T)
INTEGER(int32_t, INT32_T)
INTEGER(int64_t, INT64_T)
INTEGER(uint8_t, UINT8_T)
INTEGER(uint16_t, UINT16_T)
INTEGER(uint32_t, UINT32_T)
INTEGER(uint64_t, UINT64_T)
INTEGER(MPI_Aint, AINT)
INTEGER(MPI_Offset, OFFSET)
INTEGER(MPI_Count, COUNT)
REAL(float, FLOAT)
REAL(double, DOUBLE)
REAL(long double, LONG_DOUBLE)
COMPLEX(double complex, C_DOUBLE_COMPLEX)
COMPLEX(long double complex, C_LONG_DOUBLE_COMPLEX)
COMPLEX(float complex, CXX_FLOAT_COMPLEX)
COMPLEX(double complex, CXX_DOUBLE_COMPLEX)
COMPLEX(long double complex, CXX_LONG_DOUBLE_COMPLEX)

/* Either of two names is right for these. */
CASE(types_with_synonyms) {
    WHOLE(long long, MPI_LONG_LONG);
    ARITHMETIC(float complex, MPI_C_FLOAT_COMPLEX, x + (x & 3) * I);
}

/* Of equal values, the one with the lower index wins. */
#define PAIR(Type, value_type, datatype)                                                                               \
    EACH(minimum, 2) {                                                                                                 \
        struct { Type value; int index; } mine[COUNT], best[COUNT];                                                    \
        DESCRIBE(#datatype ", minimum %d", minimum);                                                                   \
        CHECK(spans(datatype, 0, sizeof *mine) && GET(int, MPI_Type_size, datatype) == sizeof(Type) + sizeof(int));    \
        CHECK(GET(MPI_Datatype, MPI_Type_get_value_index, value_type, MPI_INT) == datatype);                           \
        EACH(i, COUNT) mine[i].value = sample(me, i) / 2, mine[i].index = ranks - me;                                  \
        MPI_Allreduce(mine, best, COUNT, datatype, minimum ? MPI_MINLOC : MPI_MAXLOC, WORLD);                          \
        EACH(i, COUNT) {                                                                                               \
            int winner = 0, sign = minimum ? -1 : 1;                                                                   \
            EACH(rank, ranks) if (sign * sample(rank, i) / 2 >= sign * sample(winner, i) / 2) winner = rank;           \
            CHECK(best[i].value == sample(winner, i) / 2 && best[i].index == ranks - winner);                          \
        }                                                                                                              \
    }

CASE(pairs) {
    PAIR(short, MPI_SHORT, MPI_SHORT_INT)
    PAIR(int, MPI_INT, MPI_2INT)
    PAIR(long, MPI_LONG, MPI_LONG_INT)
    PAIR(float, MPI_FLOAT, MPI_FLOAT_INT)
    PAIR(double, MPI_DOUBLE, MPI_DOUBLE_INT)
    PAIR(long double, MPI_LONG_DOUBLE, MPI_LONG_DOUBLE_INT)
}

CASE(there_are_no_unnamed_pairs) {
    CHECK(GET(MPI_Datatype, MPI_Type_get_value_index, MPI_DOUBLE, MPI_UINT64_T) == MPI_DATATYPE_NULL);
}

CASE(small_sums_wrap_in_every_lane) { CHECK_OP(uint8_t, MPI_UINT8_T, MPI_SUM, 200 + x, a + b); }

CASE(long_doubles_keep_their_precision) {
    long double tiny = 0x1p-62L, sum = 1;
    MPI_Reduce_local(&tiny, &sum, 1, MPI_LONG_DOUBLE, MPI_SUM);
    CHECK(sum - 1 == tiny);
}
