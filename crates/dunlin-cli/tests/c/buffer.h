/* Buffers of ints in several layouts, which know what belongs in them. A buffer is a row of equal slots. */
#pragma once
#include "check.h"

enum layout { DENSE, SPACED, COLUMN, BACKWARD, RAGGED, LAYOUTS };
enum { HOLE = -1 };

struct buffer {
    enum layout layout;
    int *memory;
    int length; /* ints in a slot */
    long span;  /* ints from one slot to the next */
    int slots;
    int count; /* items of `type` in a slot */
    MPI_Datatype type;
};

/* The arguments that describe one slot to MPI. */
#define MESSAGE(buffer) (buffer).memory, (buffer).count, (buffer).type

static inline int value_at(int seed, int index) { return (seed * 1000003u + index * 7u) & 0xffffff; }

static inline long offset_of(enum layout layout, int length, long index) {
    switch (layout) {
    case SPACED: return 2 * index;
    case COLUMN: return 3 * index;
    case BACKWARD: return length - 1 - index;
    case RAGGED: return index + index / 5 + index / 13;
    default: return index;
    }
}

static inline int *cell(const struct buffer *buffer, int slot, int index) {
    return buffer->memory + slot * buffer->span + offset_of(buffer->layout, buffer->length, index);
}

/* The type of a whole slot, apart from its bounds. */
static inline MPI_Datatype slot_type(enum layout layout, int length) {
    MPI_Datatype type;
    if (layout == COLUMN) return GET(MPI_Datatype, MPI_Type_vector, length, 1, 3, MPI_INT);
    if (layout == BACKWARD) {
        MPI_Datatype down = GET(MPI_Datatype, MPI_Type_vector, length, 1, -1, MPI_INT);
        MPI_Aint top = (length - 1) * (MPI_Aint)sizeof(int);
        MPI_Type_create_hindexed_block(1, 1, &top, down, &type);
        MPI_Type_free(&down);
        return type;
    }
    int *starts = malloc((length + 1) * sizeof(int)), *lengths = calloc(length + 1, sizeof(int)), blocks = 0;
    EACH(i, length) {
        if (i % 5 == 0 || i % 13 == 0) starts[blocks++] = offset_of(RAGGED, length, i);
        lengths[blocks - 1]++;
    }
    MPI_Type_indexed(blocks, lengths, starts, MPI_INT, &type);
    free(starts);
    free(lengths);
    return type;
}

static inline void clear(struct buffer *buffer) {
    memset(buffer->memory, 0xff, (buffer->slots * buffer->span + 1) * sizeof(int));
}

static inline struct buffer new_buffer(enum layout layout, int length, int slots) {
    long span = layout == BACKWARD ? length : offset_of(layout, length, length);
    struct buffer buffer = {layout, malloc((slots * span + 1) * sizeof(int)), length, span, slots, length, MPI_INT};
    if (layout == SPACED) {
        buffer.type = committed(GET(MPI_Datatype, MPI_Type_create_resized, MPI_INT, 0, 2 * sizeof(int)));
    } else if (layout != DENSE) {
        MPI_Datatype slot = slot_type(layout, length);
        buffer.type = committed(GET(MPI_Datatype, MPI_Type_create_resized, slot, 0, span * sizeof(int)));
        buffer.count = 1;
        MPI_Type_free(&slot);
    }
    clear(&buffer);
    return buffer;
}

static inline void free_buffer(struct buffer *buffer) {
    if (buffer->type != MPI_INT && buffer->type != MPI_DATATYPE_NULL) MPI_Type_free(&buffer->type);
    free(buffer->memory);
}

static inline void fill(struct buffer *buffer, int slot, int seed) {
    EACH(i, buffer->length) *cell(buffer, slot, i) = value_at(seed, i);
}

static inline struct buffer filled_buffer(enum layout layout, int length, int seed) {
    struct buffer buffer = new_buffer(layout, length, 1);
    fill(&buffer, 0, seed);
    return buffer;
}

/* How many ints at the start of a slot are as `fill` would set them. */
static inline int right_in(const struct buffer *buffer, int slot, int seed) {
    EACH(i, buffer->length) if (*cell(buffer, slot, i) != value_at(seed, i)) return i;
    return buffer->length;
}

/* How many ints have been written, the gaps and the one past the end included. */
static inline long written(const struct buffer *buffer) {
    long count = 0;
    for (long i = 0; i <= buffer->slots * buffer->span; i++) count += buffer->memory[i] != HOLE;
    return count;
}

/* Whether a buffer holds the first `length` ints from `seed`, and nothing else. */
static inline int received(const struct buffer *buffer, int length, int seed) {
    return right_in(buffer, 0, seed) == length && written(buffer) == length;
}

/* In ints, on both sides of the sizes at which a message changes its way of travel. */
static const int LENGTHS[] = {0,   1,    7,    8,    9,    12,    13,    250,   255,   256,   257,
                              999, 4080, 4095, 4096, 4097, 16383, 16384, 16385, 65535, 65536, 65537};
enum { MEBI_INTS = 1 << 18 };
