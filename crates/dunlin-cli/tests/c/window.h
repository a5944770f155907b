/* Windows of ints over every kind of memory, and every kind of epoch. */
#pragma once
#include "check.h"

enum { PRIVATE, FROM_MPI, ALLOCATED, SHARED, ATTACHED, ATTACHED_FROM_MPI, KINDS };
enum { FENCE, POST, LOCK, LOCK_ALL, EPOCHS };

struct window {
    MPI_Win win;
    int kind, *cells;
    MPI_Aint *addresses;
};

static inline int is_dynamic(int kind) { return kind == ATTACHED || kind == ATTACHED_FROM_MPI; }
static inline int is_from_mpi(int kind) { return kind == FROM_MPI || kind == ATTACHED_FROM_MPI; }

/* Whether the ranks can share a window. */
static inline int on_one_node(void) {
    MPI_Comm node = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    int all = size_of(node) == ranks;
    MPI_Comm_free(&node);
    return all;
}

/* Its cells are zeros. */
static inline struct window open_window(int kind, int cells) {
    MPI_Aint bytes = cells * sizeof(int);
    struct window it = {.kind = kind, .addresses = calloc(ranks, sizeof(MPI_Aint))};
    if (kind == SHARED && on_one_node()) {
        MPI_Win_allocate_shared(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &it.cells, &it.win);
    } else if (kind == SHARED || kind == ALLOCATED) {
        MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, WORLD, &it.cells, &it.win);
    } else {
        it.cells = is_from_mpi(kind) ? GET(int *, MPI_Alloc_mem, bytes, MPI_INFO_NULL) : malloc(bytes);
        memset(it.cells, 0, bytes);
        if (is_dynamic(kind)) {
            MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &it.win);
            MPI_Win_attach(it.win, it.cells, bytes);
        } else {
            MPI_Win_create(it.cells, bytes, sizeof(int), MPI_INFO_NULL, WORLD, &it.win);
        }
    }
    memset(it.cells, 0, bytes);
    MPI_Allgather((MPI_Aint[]){GET(MPI_Aint, MPI_Get_address, it.cells)}, 1, MPI_AINT, it.addresses, 1, MPI_AINT, WORLD);
    return it;
}

static inline void close_window(struct window *it) {
    MPI_Win_free(&it->win);
    CHECK(it->win == MPI_WIN_NULL);
    if (is_from_mpi(it->kind)) MPI_Free_mem(it->cells);
    if (it->kind == PRIVATE || it->kind == ATTACHED) free(it->cells);
    free(it->addresses);
}

/* The displacement of a rank's cell. */
static inline MPI_Aint cell(const struct window *it, int rank, int index) {
    return is_dynamic(it->kind) ? it->addresses[rank] + index * (MPI_Aint)sizeof(int) : index;
}

static inline MPI_Group group_of(int rank) {
    MPI_Group all = GET(MPI_Group, MPI_Comm_group, WORLD), one = GET(MPI_Group, MPI_Group_incl, all, 1, &rank);
    MPI_Group_free(&all);
    return one;
}

/* All ranks start an epoch on their right neighbour. */
static inline void begin(int epoch, MPI_Win win) {
    MPI_Group origin = group_of(left), target = group_of(right);
    if (epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (epoch == POST) MPI_Win_post(origin, 0, win), MPI_Win_start(target, 0, win);
    if (epoch >= LOCK) MPI_Win_sync(win), MPI_Barrier(WORLD);
    if (epoch == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
    if (epoch == LOCK_ALL) MPI_Win_lock_all(0, win);
    MPI_Group_free(&origin), MPI_Group_free(&target);
}

/* All ranks end it, and can then read their cells. Gives the error of the call that ends the access. */
static inline int end(int epoch, MPI_Win win) {
    int error = epoch == FENCE  ? MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
                : epoch == POST ? MPI_Win_complete(win)
                : epoch == LOCK ? MPI_Win_unlock(right, win)
                                : MPI_Win_unlock_all(win);
    if (epoch == POST) MPI_Win_wait(win);
    if (epoch >= LOCK) MPI_Barrier(WORLD), MPI_Win_sync(win);
    return error;
}
