/* Windows as objects: their memory, attributes and errors, and their use by threads. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "window.h"
#include <dirent.h>
#include <pthread.h>

#define FAILS(call, class, phrase) check_failure(__LINE__, call, class, phrase)

static void check_failure(int line, int code, int class, const char *phrase) {
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, INTS(0));
    if (class_of(code) != class || !strstr(text, phrase)) fail(__FILE__, line, "the error is ", text);
}

static void *attribute(MPI_Win win, int key) {
    void *value = NULL;
    CHECK(GET(int, MPI_Win_get_attr, win, key, &value));
    return value;
}

static int count_deletion(MPI_Win win, int key, void *value, void *deletions) {
    return *(int *)deletions += *(int *)value, MPI_SUCCESS;
}

static int has_hint(MPI_Win win, const char *key, const char *wanted) {
    char value[64] = "";
    MPI_Info info = GET(MPI_Info, MPI_Win_get_info, win);
    MPI_Info_get_string(info, key, INTS(sizeof value), value, INTS(0)), MPI_Info_free(&info);
    return !strcmp(value, wanted);
}

CASE(windows_describe_themselves) {
    int shared = on_one_node() ? MPI_WIN_FLAVOR_SHARED : MPI_WIN_FLAVOR_ALLOCATE, deletions = 0, key;
    int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, shared,
                     MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_DYNAMIC}, one = 1;
    MPI_Info info;
    MPI_Info_create(&info), MPI_Info_set(info, "accumulate_ordering", "none"), MPI_Info_set(info, "no_locks", "maybe");
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, &deletions);
    EACH(kind, KINDS) {
        struct window it = open_window(kind, 3 + me);
        char name[MPI_MAX_OBJECT_NAME];
        CHECK(attribute(it.win, MPI_WIN_BASE) == (is_dynamic(kind) ? MPI_BOTTOM : it.cells));
        CHECK_EQ(*(MPI_Aint *)attribute(it.win, MPI_WIN_SIZE), is_dynamic(kind) ? 0 : 4 * (3 + me));
        CHECK_EQ(*(int *)attribute(it.win, MPI_WIN_DISP_UNIT), is_dynamic(kind) ? 1 : 4);
        CHECK_EQ(*(int *)attribute(it.win, MPI_WIN_CREATE_FLAVOR), flavors[kind]);
        CHECK_EQ(*(int *)attribute(it.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
        MPI_Win_set_attr(it.win, key, &one), CHECK(attribute(it.win, key) == &one);
        MPI_Win_set_name(it.win, "halo"), CHECK(GET(int, MPI_Win_get_name, it.win, name) == 4 && !strcmp(name, "halo"));
        MPI_Win_set_info(it.win, info);
        CHECK(has_hint(it.win, "accumulate_ordering", "none") && has_hint(it.win, "no_locks", "false"));
        MPI_Group group = GET(MPI_Group, MPI_Win_get_group, it.win);
        CHECK_EQ(GET(int, MPI_Group_rank, group), me), MPI_Group_free(&group);
        close_window(&it), CHECK_EQ(deletions, kind + 1);
    }
    MPI_Win_free_keyval(&key), MPI_Info_free(&info);
}

CASE(shared_parts_follow_each_other) {
    if (!on_one_node()) return;
    MPI_Win win;
    MPI_Aint size, unit;
    int *mine, *first, *part;
    MPI_Win_allocate_shared_c(me * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &mine, &win);
    EACH(i, me) mine[i] = me;
    MPI_Win_fence(0, win), MPI_Win_shared_query_c(win, MPI_PROC_NULL, &size, &unit, &first);
    CHECK_EQ(size, last ? sizeof(int) : 0);
    EACH(rank, ranks) {
        MPI_Win_shared_query_c(win, rank, &size, &unit, &part);
        CHECK(part == first + rank * (rank - 1) / 2 && size == rank * unit && (!rank || part[rank - 1] == rank));
    }
    MPI_Win_free(&win);
}

CASE(an_empty_scattered_part_has_no_address) {
    if (!on_one_node()) return;
    MPI_Win win;
    MPI_Info info;
    MPI_Aint size;
    char *part;
    MPI_Info_create(&info), MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(me % 2, 1, info, WORLD, &part, &win);
    EACH(rank, ranks) {
        MPI_Win_shared_query(win, rank, &size, INTS(0), &part);
        CHECK(size == rank % 2 && !part == !size);
    }
    MPI_Win_free(&win), MPI_Info_free(&info);
}

CASE(any_window_says_what_can_be_loaded) {
    int is_mapped = on_one_node() && !getenv("DUNLIN_TRANSPORT"), *part;
    EACH(kind, SHARED) {
        struct window it = open_window(kind, 1);
        MPI_Aint size;
        *it.cells = me, MPI_Win_fence(0, it.win), MPI_Win_shared_query(it.win, right, &size, INTS(0), &part);
        if (on_one_node()) CHECK_EQ(size, right == me || (is_mapped && kind != PRIVATE) ? 4 : 0);
        if (size) CHECK_EQ(*part, right);
        close_window(&it);
    }
}

static int descriptors(void) {
    int count = 0;
    DIR *list = opendir("/proc/self/fd");
    while (readdir(list)) count++;
    return closedir(list), count;
}

CASE(many_windows_take_no_descriptors) {
    static MPI_Win wins[1500];
    int *cells[LENGTH(wins)], before = 0;
    EACH(i, LENGTH(wins)) {
        MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cells[i], &wins[i]);
        if (i == 0) before = descriptors();
    }
    CHECK(descriptors() <= before + 2 * ranks);
    for (int i = 0; i < LENGTH(wins); i += 100) {
        begin(FENCE, wins[i]), MPI_Put(&i, 1, MPI_INT, right, 0, 1, MPI_INT, wins[i]), end(FENCE, wins[i]);
        CHECK_EQ(*cells[i], i);
    }
    EACH(i, LENGTH(wins)) MPI_Win_free(&wins[i]);
}

/* One datatype reaches into many regions of both kinds of memory, whose gaps are not attached. */
CASE(regions_come_and_go) {
    enum { REGIONS = 100 };
    static int private[2 * REGIONS];
    int *mapped = GET(int *, MPI_Alloc_mem, sizeof private, MPI_INFO_NULL), *own[REGIONS], values[REGIONS], got[REGIONS];
    MPI_Aint mine[REGIONS], theirs[REGIONS];
    MPI_Win win = GET(MPI_Win, MPI_Win_create_dynamic, MPI_INFO_NULL, WORLD);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    EACH(i, REGIONS) own[i] = (i % 2 ? private : mapped) + i * 37 % REGIONS * 2, MPI_Get_address(own[i], &mine[i]);
    MPI_Sendrecv(mine, REGIONS, MPI_AINT, left, 0, theirs, REGIONS, MPI_AINT, right, 0, WORLD, IGNORE);
    MPI_Datatype all = committed(GET(MPI_Datatype, MPI_Type_create_hindexed_block, REGIONS, 1, theirs, MPI_INT));
    EACH(epoch, EPOCHS) {
        EACH(i, REGIONS) values[i] = epoch + i, CHECK_EQ(MPI_Win_attach(win, own[i], sizeof(int)), MPI_SUCCESS);
        FAILS(MPI_Win_attach(win, own[0], 1), MPI_ERR_RMA_ATTACH, "overlap");
        begin(epoch, win);
        MPI_Accumulate(values, REGIONS, MPI_INT, right, 0, 1, all, MPI_REPLACE, win);
        EACH(i, REGIONS) MPI_Fetch_and_op(&values[i], &got[i], MPI_INT, right, theirs[i], MPI_SUM, win);
        CHECK_EQ(end(epoch, win), MPI_SUCCESS);
        EACH(i, REGIONS) CHECK(got[i] == epoch + i && *own[i] == 2 * (epoch + i)), MPI_Win_detach(win, own[i]);
        FAILS(MPI_Win_detach(win, own[0]), MPI_ERR_RMA_ATTACH, "no region is attached at");
        EACH(gets, 2) {
            /* A distant target refuses later. */
            begin(epoch, win);
            int error = gets ? MPI_Get(got, 1, MPI_INT, right, theirs[REGIONS - 1], 1, MPI_INT, win)
                             : MPI_Put(values, 1, MPI_INT, right, theirs[REGIONS - 1], 1, MPI_INT, win);
            FAILS(error | end(epoch, win), MPI_ERR_RMA_RANGE, "has attached");
        }
    }
    MPI_Type_free(&all), MPI_Win_free(&win), MPI_Free_mem(mapped);
}

CASE(mistakes_are_explained) {
    struct window it = open_window(ALLOCATED, 4);
    MPI_Win win = it.win, none;
    MPI_Group group = group_of(me);
    MPI_Datatype backwards = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, -1, MPI_INT));
    int two[2] = {0};
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    FAILS(MPI_Put(two, 1, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "no epoch that includes target 0");
    FAILS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC, "has not locked target 0");
    FAILS(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC, "has not locked target 0");
    FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_start");
    FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_post");
    FAILS(MPI_Win_lock(77, 0, 0, win), MPI_ERR_LOCKTYPE, "lock_type 77");
    FAILS(MPI_Win_fence(1, win), MPI_ERR_ASSERT, "assert 1");
    FAILS(MPI_Win_attach(win, two, 4), MPI_ERR_RMA_FLAVOR, "MPI_Win_create_dynamic");
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC, "already locked target 0");
    FAILS(MPI_Win_start(group, 0, win), MPI_ERR_RMA_SYNC, "needs MPI_Win_unlock first");
    FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC, "needs MPI_Win_unlock first");
    FAILS(MPI_Put(two, 2, MPI_INT, 0, 3, 2, MPI_INT, win), MPI_ERR_RMA_RANGE,
          "MPI_Put: displacement 3 reaches bytes 12 to 19, but target 0 has 16 bytes in the window");
    FAILS(MPI_Get(two, 2, MPI_INT, 0, 0, 1, backwards, win), MPI_ERR_RMA_RANGE, "bytes -4 to 3");
    FAILS(MPI_Get(two, 1, MPI_INT, 0, (MPI_Aint)1 << 62, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "has 16 bytes");
    FAILS(MPI_Get(two, 1, MPI_INT, 0, -1, 1, MPI_INT, win), MPI_ERR_DISP, "displacement -1");
    FAILS(MPI_Get(two, 1, MPI_INT, ranks, 0, 1, MPI_INT, win), MPI_ERR_RANK, "is not in the window");
    FAILS(MPI_Put(two, 2, MPI_INT, 0, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "has 8 bytes, but the target holds 4");
    FAILS(MPI_Accumulate(two, 1, MPI_FLOAT, 0, 0, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP, "not defined on MPI_FLOAT");
    FAILS(MPI_Compare_and_swap(two, two, two + 1, MPI_FLOAT, 0, 0, win), MPI_ERR_TYPE, "not MPI_FLOAT");
    CHECK_EQ(MPI_Put(two, 2, MPI_INT, MPI_PROC_NULL, 99, 2, MPI_INT, win), MPI_SUCCESS);
    MPI_Win_unlock(0, win), close_window(&it), MPI_Group_free(&group), MPI_Type_free(&backwards);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_WIN, "has been freed");
    FAILS(MPI_Win_create(two, -1, 1, MPI_INFO_NULL, WORLD, &none), MPI_ERR_SIZE, "size -1");
    FAILS(MPI_Win_create(two, 1, 0, MPI_INFO_NULL, WORLD, &none), MPI_ERR_DISP, "disp_unit 0");
    void *base;
    FAILS(MPI_Win_allocate(me == last ? (MPI_Aint)1 << 60 : 8, 1, MPI_INFO_NULL, WORLD, &base, &none), MPI_ERR_NO_MEM,
          "cannot allocate 1152921504606846976 bytes");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL), MPI_Comm_set_errhandler(SELF, MPI_ERRORS_ARE_FATAL);
}

enum { THREADS = 3, ROUNDS = 100 };
static struct window common, own[THREADS];

static void *update(void *argument) {
    struct window *it = argument;
    int seen, count, previous = -1;
    EACH(round, ROUNDS) {
        MPI_Fetch_and_op(INTS(1), &seen, MPI_INT, 0, cell(&common, 0, 0), MPI_SUM, common.win);
        MPI_Win_flush(0, common.win), CHECK(seen > previous), previous = seen;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, it->win);
        MPI_Get(&count, 1, MPI_INT, last, cell(it, last, 0), 1, MPI_INT, it->win), MPI_Win_flush(last, it->win), count++;
        MPI_Put(&count, 1, MPI_INT, last, cell(it, last, 0), 1, MPI_INT, it->win), MPI_Win_unlock(last, it->win);
    }
    MPI_Win_fence(0, it->win);
    return NULL;
}

CASE(threads_share_windows) {
    pthread_t threads[THREADS];
    common = open_window(PRIVATE, 1), begin(LOCK_ALL, common.win);
    EACH(i, THREADS) own[i] = open_window(2 * i, 1);
    EACH(i, THREADS) pthread_create(&threads[i], NULL, update, &own[i]);
    EACH(i, THREADS) pthread_join(threads[i], NULL);
    end(LOCK_ALL, common.win), CHECK_EQ(*common.cells, me ? 0 : ranks * THREADS * ROUNDS), close_window(&common);
    EACH(i, THREADS) CHECK_EQ(*own[i].cells, me == last ? ranks * ROUNDS : 0), close_window(&own[i]);
}
