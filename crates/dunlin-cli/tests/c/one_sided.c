/* One-sided operations and their synchronisation, on every kind of window. */
#include "window.h"

#define CELLS 70000

/* `count` items that name `length` of a window's cells, the ith of which is `place(layout, length, i)`. */
enum { PLAIN, STRIDED, BACKWARDS, IRREGULAR, LAYOUTS };

static int place(int layout, int length, int i) {
    return layout == PLAIN ? i : layout == STRIDED ? 2 * i : layout == BACKWARDS ? length - 1 - i : 2 * i + i % 3 % 2;
}

static MPI_Datatype type_of(int layout, int length, int *count) {
    *count = layout == IRREGULAR ? 1 : length;
    if (layout == PLAIN) return MPI_INT;
    if (layout == STRIDED) return committed(GET(MPI_Datatype, MPI_Type_create_resized, MPI_INT, 0, 2 * sizeof(int)));
    int *places = malloc(length * sizeof(int));
    EACH(i, length) places[i] = place(layout, length, i);
    MPI_Datatype type = GET(MPI_Datatype, MPI_Type_create_indexed_block, length, 1, places, MPI_INT);
    free(places);
    return *count = 1, committed(type);
}

static void free_type(MPI_Datatype type) {
    if (type != MPI_INT) MPI_Type_free(&type);
}

/* Checks that the cells of a layout hold `times` the values of `rank`, and that the others are zeros. */
static void check_cells(const int *cells, int layout, int length, int rank, int times) {
    int wrong = 0, filled = 0;
    EACH(i, length) wrong += cells[place(layout, length, i)] != times * (1 + rank + i);
    EACH(i, 2 * length + 2) filled += cells[i] != 0;
    CHECK_EQ(wrong, 0), CHECK_EQ(filled, length);
}

static void round_trip(struct window *it, int epoch, int length, int own, int theirs) {
    static int out[CELLS], in[CELLS];
    int items, count;
    MPI_Datatype of = type_of(own, length, &items), type = type_of(theirs, length, &count);
    MPI_Aint at = cell(it, right, 1), bytes = (2 * length + 3) * sizeof(int);
    DESCRIBE("kind %d, epoch %d, length %d, layouts %d and %d", it->kind, epoch, length, own, theirs);
    memset(it->cells, 0, bytes), memset(in, 0, bytes);
    EACH(i, length) out[place(own, length, i)] = 1 + me + i;

    begin(epoch, it->win), MPI_Put(out, items, of, right, at, count, type, it->win), end(epoch, it->win);
    check_cells(it->cells + 1, theirs, length, left, 1);
    begin(epoch, it->win);
    MPI_Accumulate(out, items, of, right, at, count, type, MPI_SUM, it->win);
    MPI_Get_accumulate(out, items, of, in, items, of, right, at, count, type, MPI_SUM, it->win);
    end(epoch, it->win);
    check_cells(in, own, length, me, 2), check_cells(it->cells + 1, theirs, length, left, 3);
    begin(epoch, it->win);
    MPI_Get(in, items, of, right, at, count, type, it->win);
    free_type(of), free_type(type);
    end(epoch, it->win);
    CHECK_EQ(it->cells[0], 0);
    /* The epoch is over, so this must not reach the getter. */
    memset(it->cells, 0, bytes);
    check_cells(in, own, length, me, 3);
}

CASE(every_window_epoch_length_and_layout) {
    int lengths[] = {1, 7, 248, 249, 3000, 8185, 34000};
    uint64_t state = 1;
    EACH(kind, KINDS) {
        struct window it = open_window(kind, CELLS);
        EACH(epoch, EPOCHS) EACH(i, LENGTH(lengths)) {
            int own = draw(&state, LAYOUTS), theirs = 1 + draw(&state, LAYOUTS - 1);
            round_trip(&it, epoch, lengths[i], PLAIN, PLAIN);
            if (i < 5 || (kind + epoch + i) % 4 == 0) round_trip(&it, epoch, lengths[i], own, theirs);
        }
        close_window(&it);
    }
}

/* Scalar, vector and swapping updates of one cell exclude each other, whichever way each comes. */
CASE(accumulates_are_atomic) {
    enum { ROUNDS = 100, WIDE = 600 };
    int ones[WIDE], old, seen;
    EACH(i, WIDE) ones[i] = 1;
    EACH(kind, KINDS) {
        struct window it = open_window(kind, WIDE);
        begin(LOCK_ALL, it.win);
        EACH(round, ROUNDS) {
            MPI_Accumulate(ones, WIDE, MPI_INT, 0, cell(&it, 0, 0), WIDE, MPI_INT, MPI_SUM, it.win);
            MPI_Fetch_and_op(ones, &seen, MPI_INT, 0, cell(&it, 0, 0), MPI_SUM, it.win), MPI_Win_flush(0, it.win);
            do {
                int next = (old = seen) + 1;
                MPI_Compare_and_swap(&next, &old, &seen, MPI_INT, 0, cell(&it, 0, 0), it.win);
                MPI_Win_flush_local(0, it.win);
            } while (seen != old);
        }
        end(LOCK_ALL, it.win);
        if (me == 0) CHECK_EQ(it.cells[0], 3 * ROUNDS * ranks), CHECK_EQ(it.cells[WIDE - 1], ROUNDS * ranks);
        close_window(&it);
    }
}

CASE(no_items_take_any_operation) {
    struct window it = open_window(ALLOCATED, 1);
    begin(FENCE, it.win);
    MPI_Accumulate(INTS(1), 0, MPI_BYTE, right, 0, 0, MPI_BYTE, MPI_SUM, it.win);
    MPI_Get_accumulate(INTS(1), 0, MPI_BYTE, INTS(0), 0, MPI_BYTE, right, 0, 0, MPI_BYTE, MPI_SUM, it.win);
    end(FENCE, it.win);
    CHECK_EQ(*it.cells, 0);
    close_window(&it);
}

CASE(accumulates_keep_their_order) {
    static int zeros[CELLS];
    EACH(kind, KINDS) EACH(epoch, EPOCHS) {
        struct window it = open_window(kind, CELLS);
        int seen = 0;
        MPI_Aint start = cell(&it, right, 0), final = cell(&it, right, CELLS - 1);
        begin(epoch, it.win);
        MPI_Accumulate(zeros, CELLS, MPI_INT, right, start, CELLS, MPI_INT, MPI_REPLACE, it.win);
        MPI_Accumulate(INTS(5), 1, MPI_INT, right, final, 1, MPI_INT, MPI_REPLACE, it.win);
        MPI_Fetch_and_op(NULL, &seen, MPI_INT, right, final, MPI_NO_OP, it.win);
        end(epoch, it.win);
        CHECK_EQ(seen, 5), CHECK_EQ(it.cells[CELLS - 1], 5);
        close_window(&it);
    }
}

CASE(pairs_with_gaps_are_located) {
    enum { PAIRS = 5000 };
    static struct pair { double value; int index; } mine[PAIRS];
    EACH(kind, KINDS) {
        struct window it = open_window(kind, sizeof mine / (sizeof(int)));
        EACH(i, PAIRS) mine[i] = (struct pair){1 + (me + i) % ranks, me};
        begin(kind % 2 ? FENCE : LOCK_ALL, it.win);
        MPI_Accumulate(mine, PAIRS, MPI_DOUBLE_INT, 0, cell(&it, 0, 0), PAIRS, MPI_DOUBLE_INT, MPI_MAXLOC, it.win);
        end(kind % 2 ? FENCE : LOCK_ALL, it.win);
        if (me == 0) memcpy(mine, it.cells, sizeof mine);
        EACH(i, me ? 0 : PAIRS) CHECK(mine[i].value == ranks && mine[i].index == last - i % ranks);
        close_window(&it);
    }
}

/* Writers raise a long row in two steps, and no reader sees it uneven. */
CASE(locks_exclude) {
    enum { ROUNDS = 30, ROW = 20000 };
    static int row[ROW];
    EACH(kind, KINDS) {
        struct window it = open_window(kind, ROW);
        EACH(round, ROUNDS) {
            int length = kind % 3 ? 4 : ROW, half = length / 2;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it.win);
            MPI_Get(row, 1, MPI_INT, 0, cell(&it, 0, 0), 1, MPI_INT, it.win), MPI_Win_flush(0, it.win);
            for (int i = length - 1; i >= 0; i--) row[i] = row[0] + 1;
            MPI_Put(row, half, MPI_INT, 0, cell(&it, 0, 0), half, MPI_INT, it.win), MPI_Win_flush(0, it.win);
            MPI_Put(row, half, MPI_INT, 0, cell(&it, 0, half), half, MPI_INT, it.win);
            MPI_Win_unlock(0, it.win);
            round % 2 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it.win) : MPI_Win_lock_all(0, it.win);
            MPI_Get(row, length, MPI_INT, 0, cell(&it, 0, 0), length, MPI_INT, it.win);
            round % 2 ? MPI_Win_unlock(0, it.win) : MPI_Win_unlock_all(it.win);
            CHECK_EQ(row[length - 1], row[0]);
        }
        MPI_Barrier(WORLD);
        if (me == 0) CHECK_EQ(it.cells[0], ROUNDS * ranks);
        close_window(&it);
    }
}

/* The others have gone to sleep by the time the lock is free, and have more to put than a target keeps for them. */
CASE(a_release_wakes_sleepers) {
    static int ones[CELLS];
    struct window it = open_window(ALLOCATED, CELLS);
    EACH(i, CELLS) ones[i] = 1;
    if (me == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it.win);
    MPI_Barrier(WORLD);
    if (me == 0) {
        EACH(i, 50) usleep(1000), MPI_Iprobe(0, 0, SELF, INTS(0), IGNORE);
        CHECK_EQ(it.cells[0], 0);
    } else {
        MPI_Win_lock(me % 2 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, it.win);
        MPI_Accumulate(ones, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, it.win);
        MPI_Accumulate(ones, CELLS, MPI_INT, 0, 0, CELLS, MPI_INT, MPI_SUM, it.win);
    }
    MPI_Win_unlock(0, it.win), MPI_Barrier(WORLD);
    if (me == 0) CHECK_EQ(it.cells[0], 2 * last), CHECK_EQ(it.cells[CELLS - 1], last);
    close_window(&it);
}

CASE(a_neighbour_need_not_call_mpi) {
    if (getenv("DUNLIN_TRANSPORT") || !on_one_node()) return;
    EACH(kind, KINDS) {
        if (getenv("DUNLIN_CROSS_MEMORY") && (kind == PRIVATE || kind == ATTACHED)) continue;
        struct window it = open_window(kind, 1);
        if (me == 0) {
            while (__atomic_load_n(it.cells, __ATOMIC_ACQUIRE) < last) usleep(100);
        } else {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, it.win);
            MPI_Accumulate(INTS(1), 1, MPI_INT, 0, cell(&it, 0, 0), 1, MPI_INT, MPI_SUM, it.win);
            MPI_Win_unlock(0, it.win);
        }
        close_window(&it);
    }
}

/* No call here has work of its own that would make progress. */
CASE(polling_serves_others) {
    EACH(way, 3) {
        struct window it = open_window(PRIVATE, 1);
        MPI_Win_lock(MPI_LOCK_SHARED, me, 0, it.win);
        if (me == last && me) {
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it.win);
            MPI_Accumulate(INTS(1), 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, it.win), MPI_Win_unlock(0, it.win);
        }
        for (int seen = me || !last; !seen; seen = *(volatile int *)it.cells) {
            if (way == 0) MPI_Win_sync(it.win);
            if (way == 1) MPI_Win_flush(0, it.win);
            if (way == 2) MPI_Win_unlock(0, it.win), MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, it.win);
        }
        MPI_Win_unlock(me, it.win), close_window(&it);
    }
}

CASE(requests_free_their_buffers) {
    static int out[CELLS], in[CELLS];
    EACH(kind, KINDS) for (int length = 1; length <= CELLS; length *= 260) {
        struct window it = open_window(kind, length);
        MPI_Aint at = cell(&it, right, 0);
        MPI_Request request;
        begin(LOCK, it.win);
        EACH(i, length) out[i] = i;
        MPI_Rput(out, length, MPI_INT, right, at, length, MPI_INT, it.win, &request), MPI_Wait(&request, IGNORE);
        EACH(i, length) out[i] = 10;
        MPI_Win_flush(right, it.win);
        MPI_Raccumulate(out, length, MPI_INT, right, at, length, MPI_INT, MPI_SUM, it.win, &request);
        while (request != MPI_REQUEST_NULL) MPI_Test(&request, INTS(0), IGNORE);
        EACH(i, length) out[i] = 2;
        MPI_Rget_accumulate(out, length, MPI_INT, in, length, MPI_INT, right, at, length, MPI_INT, MPI_PROD, it.win, &request);
        MPI_Wait(&request, IGNORE), CHECK_EQ(in[length - 1], length + 9);
        MPI_Win_flush_all(it.win);
        MPI_Rget(in, length, MPI_INT, right, at, length, MPI_INT, it.win, &request);
        MPI_Wait(&request, IGNORE), CHECK_EQ(in[length - 1], 2 * (length + 9));
        end(LOCK, it.win), close_window(&it);
    }
}

/* More than a ring, a batch or an origin's allowance holds. */
CASE(floods_arrive) {
    static int in[CELLS];
    struct window it = open_window(PRIVATE, CELLS);
    begin(FENCE, it.win);
    EACH(i, 2 * CELLS) MPI_Accumulate(INTS(1), 1, MPI_INT, right, i % CELLS, 1, MPI_INT, MPI_SUM, it.win);
    MPI_Win_fence(0, it.win);
    EACH(i, CELLS) MPI_Get(in + i, 1, MPI_INT, i % ranks, i, 1, MPI_INT, it.win);
    end(FENCE, it.win);
    EACH(i, CELLS) CHECK_EQ(in[i], 2);
    close_window(&it);
}
