/* Opening files, their pointers, and the forms of access. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#include "file.h"
#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>

static int entries_in(const char *path) {
    int count = -2;
    DIR *listing = opendir(path);
    while (readdir(listing)) count++;
    closedir(listing);
    return count;
}

static int hint_is(MPI_File file, const char *key, const char *wanted) {
    char value[MPI_MAX_INFO_VAL];
    MPI_Info info = GET(MPI_Info, MPI_File_get_info, file);
    int room = sizeof value, found = GET(int, MPI_Info_get_string, info, key, &room, value);
    MPI_Info_free(&info);
    return found && !strcmp(value, wanted);
}

CASE(modes_and_sizes) {
    MPI_File file = opened("modes", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY);
    CHECK_EQ(GET(int, MPI_File_get_amode, file), MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY);
    MPI_Group group = GET(MPI_Group, MPI_File_get_group, file);
    CHECK_EQ(GET(int, MPI_Group_rank, group), me);
    MPI_Group_free(&group);
    MPI_File_set_size(file, 100);
    MPI_File_preallocate(file, 50);
    CHECK_EQ(size_now(file), 100);
    MPI_File_preallocate(file, 5000);
    CHECK_EQ(size_now(file), 5000);
    MPI_File_set_size(file, 12);
    MPI_File_sync(file);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);

    file = opened("modes", MPI_MODE_RDWR | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    CHECK_EQ(position(file), 12);
    CHECK_EQ(GET(MPI_Offset, MPI_File_get_position_shared, file), 12);
    CHECK(!chdir("/"));
    MPI_File_close(&file);
    CHECK(!chdir(folder) && access("modes", F_OK));
}

CASE(prefixes_and_hints) {
    MPI_Info info;
    MPI_File file;
    struct stat facts;
    enter_folder();
    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600");
    MPI_Info_set(info, "cb_buffer_size", " 65536\r");
    MPI_Info_set(info, "cb_nodes", "many");
    OK(MPI_File_open(WORLD, "UFS:at 12:30", MPI_MODE_CREATE | MPI_MODE_RDWR, info, &file));
    CHECK(!stat("at 12:30", &facts) && (facts.st_mode & 0777) == 0600);
    CHECK(hint_is(file, "cb_buffer_size", "65536") && hint_is(file, "filename", "at 12:30"));
    set_hint(file, "cb_nodes", "1");
    CHECK(hint_is(file, "cb_nodes", "1") && hint_is(file, "cb_buffer_size", "65536"));
    MPI_File_close(&file);
    file = opened("at 12:30", MPI_MODE_RDONLY);
    MPI_File_close(&file);
    if (me == 0) OK(MPI_File_delete("lustre:at 12:30", MPI_INFO_NULL));
    MPI_Info_free(&info);
}

CASE(a_view_outlives_its_types) {
    MPI_File file = opened("view", NEW);
    MPI_Offset disp;
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    deal_ints(file, 40);
    MPI_File_get_view(file, &disp, &etype, &filetype, datarep);
    CHECK(disp == 40 + 4 * me && etype == MPI_INT && spans(filetype, 0, 4 * ranks) && !strcmp(datarep, "native"));
    MPI_Type_free(&filetype);
    MPI_File_seek(file, 5, MPI_SEEK_SET);
    MPI_File_seek(file, -2, MPI_SEEK_CUR);
    CHECK_EQ(GET(MPI_Offset, MPI_File_get_byte_offset, file, position(file)), 40 + 4 * (3 * ranks + me));
    MPI_File_close(&file);
}

CASE(shared_writes_take_each_place_once) {
    enum { EACH_RANK = 200 };
    MPI_File file = opened("shared", NEW);
    MPI_Request request;
    MPI_Barrier(WORLD);
    CHECK_EQ(entries_in("."), 1);
    view(file, 0, MPI_INT, MPI_INT);
    EACH(i, EACH_RANK / 2) {
        MPI_File_write_shared(file, &me, 1, MPI_INT, IGNORE);
        MPI_File_iwrite_shared(file, &me, 1, MPI_INT, &request);
        MPI_Wait(&request, IGNORE);
    }
    CHECK_EQ(size_now(file), EACH_RANK * ranks * sizeof(int));
    MPI_File_seek_shared(file, -EACH_RANK * ranks, MPI_SEEK_END);
    int sum = 0, value;
    EACH(i, EACH_RANK) MPI_File_read_shared(file, &value, 1, MPI_INT, IGNORE), sum += value + 1;
    CHECK_EQ(sum_over(WORLD, sum), EACH_RANK * ranks * (ranks + 1) / 2);
    MPI_File_close(&file);
}

/* All but the last rank stay out of MPI until it has written. */
CASE(the_shared_pointer_needs_no_other_rank) {
    MPI_File file = opened("alone", NEW);
    struct stat facts = {0};
    if (me == last) MPI_File_write_shared(file, "done", 4, MPI_CHAR, IGNORE);
    for (int tries = 0; tries < 20000 && !stat("alone", &facts) && !facts.st_size; tries++) usleep(1000);
    CHECK_EQ(facts.st_size, 4);
    MPI_File_close(&file);
}

CASE(ordered_access_follows_the_ranks) {
    MPI_File file = opened("ordered", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    MPI_Status status;
    int values[me + 1], all[ranks * (ranks + 1)], at = 0;
    EACH(i, me + 1) values[i] = me;
    if (me == last) MPI_File_write_shared(file, "abc", 3, MPI_CHAR, IGNORE);
    view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT);
    MPI_File_write_ordered(file, values, me + 1, MPI_INT, IGNORE);
    MPI_File_write_ordered_begin(file, values, me + 1, MPI_INT);
    MPI_File_write_ordered_end(file, values, &status);
    CHECK_EQ(count_of(&status, MPI_INT), me + 1);
    MPI_File_close(&file);
    CHECK_EQ(peek("ordered", 3, all, sizeof all), sizeof all);
    EACH(pass, 2) EACH(rank, ranks) EACH(i, rank + 1) CHECK_EQ(all[at++], rank);

    file = opened("ordered", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    view(file, 3, MPI_INT, MPI_INT);
    MPI_File_read_ordered(file, all, me + 1, MPI_INT, IGNORE);
    CHECK(!memcmp(all, values, sizeof values));
    CHECK_EQ(GET(MPI_Offset, MPI_File_get_position_shared, file), ranks * (ranks + 1) / 2);
    MPI_File_close(&file);
}

/* Each rank starts only once the one before has, and the accesses move on during an unrelated call. */
CASE(nonblocking_collectives_do_not_wait_at_the_start) {
    enum { CALLS = 5, INTS = 30000 };
    static int values[CALLS][INTS], got[CALLS][INTS];
    MPI_File file = opened("nonblocking", NEW);
    MPI_Request requests[CALLS];
    deal_ints(file, 0);
    set_hint(file, "cb_buffer_size", "20000");
    if (me > 0) MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, IGNORE);
    EACH(call, CALLS) {
        EACH(i, INTS) values[call][i] = (call * INTS + i) * ranks + me;
        MPI_File_iwrite_all(file, values[call], INTS, MPI_INT, &requests[call]);
    }
    if (me < last) MPI_Ssend(NULL, 0, MPI_INT, right, 0, WORLD);
    if (me == 0) EACH(call, CALLS) MPI_Wait(&requests[CALLS - 1 - call], IGNORE);
    MPI_Barrier(WORLD);
    MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
    EACH(call, CALLS) MPI_File_iread_at_all(file, call * INTS, got[call], INTS, MPI_INT, &requests[call]);
    for (int done = 0; !done;) MPI_Testall(CALLS, requests, &done, MPI_STATUSES_IGNORE);
    CHECK(!memcmp(got, values, sizeof got));
    MPI_File_close(&file);
}

CASE(atomic_writes_are_seen_whole) {
    enum { RUNS = 20, INTS = 10 * RUNS };
    MPI_File file = opened("atomic", NEW);
    MPI_Datatype gapped = committed(GET(MPI_Datatype, MPI_Type_vector, RUNS, 10, 2000, MPI_INT));
    int values[INTS], torn = 0;
    view(file, 0, MPI_INT, gapped);
    MPI_File_set_atomicity(file, 1);
    CHECK(GET(int, MPI_File_get_atomicity, file));
    EACH(turn, 200) {
        EACH(i, INTS) values[i] = turn * ranks + me;
        (turn % 10 ? MPI_File_write_at : MPI_File_write_at_all)(file, 0, values, INTS, MPI_INT, IGNORE);
        MPI_File_read_at(file, 0, values, INTS, MPI_INT, IGNORE);
        EACH(i, INTS) torn += values[i] != values[0];
    }
    CHECK_EQ(torn, 0);
    MPI_Type_free(&gapped);
    MPI_File_close(&file);
}

static void *write_and_read(void *file) {
    enum { INTS = 5000 };
    int values[INTS], got[INTS];
    MPI_Request request;
    EACH(turn, 10) {
        EACH(i, INTS) values[i] = turn + i * ranks + me;
        MPI_File_iwrite_at_all(file, 0, values, INTS, MPI_INT, &request);
        MPI_Wait(&request, IGNORE);
        MPI_File_read_at_all(file, 0, got, INTS, MPI_INT, IGNORE);
        CHECK(!memcmp(got, values, sizeof got));
    }
    return NULL;
}

CASE(threads_use_files_at_once) {
    const char *names[] = {"one", "two", "three"};
    MPI_File files[LENGTH(names)];
    pthread_t threads[LENGTH(names)];
    EACH(i, LENGTH(names)) deal_ints(files[i] = opened(names[i], NEW), 0), set_hint(files[i], "cb_buffer_size", "8192");
    EACH(i, LENGTH(names)) pthread_create(&threads[i], NULL, write_and_read, files[i]);
    EACH(i, LENGTH(names)) pthread_join(threads[i], NULL);
    EACH(i, LENGTH(names)) MPI_File_close(&files[i]);
}

CASE(external32_has_the_standards_sizes) {
    MPI_File file = opened("external", NEW);
    MPI_Datatype alternate = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, 2, MPI_LONG));
    MPI_Status status;
    long got[3] = {0, 0, 9};
    MPI_File_set_view(file, 12 * me, MPI_LONG, alternate, "external32", MPI_INFO_NULL);
    CHECK_EQ(GET(MPI_Aint, MPI_File_get_type_extent, file, alternate), 12);
    CHECK_EQ(GET(MPI_Aint, MPI_File_get_type_extent, file, MPI_DOUBLE_INT), 12);
    MPI_File_write_all(file, (long[]){-2, 0x01020304}, 2, MPI_LONG, IGNORE);
    char bytes[12];
    CHECK(peek("external", 12 * me, bytes, 12) == 12 && !memcmp(bytes, "\xff\xff\xff\xfe\0\0\0\0\1\2\3\4", 12));
    MPI_File_read_at(file, 0, got, me == last ? 3 : 2, MPI_LONG, &status);
    CHECK(count_of(&status, MPI_LONG) == 2 && got[0] == -2 && got[1] == 0x01020304 && got[2] == 9);
    MPI_Type_free(&alternate);
    MPI_File_close(&file);
}

/* The representation "digits" stores an int as seven digits and a comma. */
static int digits_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = *(int *)state;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int *item(void *items, MPI_Datatype type, MPI_Offset index) {
    MPI_Aint lb;
    return (int *)((char *)items + index * GET(MPI_Aint, MPI_Type_get_extent, type, &lb));
}

static int read_digits(void *items, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state) {
    EACH(i, count) *item(items, type, first + i) = atoi((char *)stored + 8 * i);
    return MPI_SUCCESS;
}

static int write_digits(void *items, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset first, void *state) {
    char text[16];
    EACH(i, count) {
        if (snprintf(text, sizeof text, "%07d,", *item(items, type, first + i)) != 8) return MPI_ERR_ARG;
        memcpy((char *)stored + 8 * i, text, 8);
    }
    return MPI_SUCCESS;
}

CASE(registered_representations) {
    static int width = 8;
    MPI_File file = lenient(opened("digits", NEW));
    OK(MPI_Register_datarep_c("to digits", MPI_CONVERSION_FN_NULL_C, write_digits, digits_extent, &width));
    OK(MPI_Register_datarep("from digits", read_digits, MPI_CONVERSION_FN_NULL, digits_extent, &width));
    FAILS(MPI_Register_datarep("to digits", NULL, NULL, digits_extent, NULL), MPI_ERR_DUP_DATAREP);
    MPI_Datatype dealt = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, ranks, MPI_INT));
    MPI_Datatype spaced = resized(MPI_INT, 8);
    OK(MPI_File_set_view(file, 8 * me, MPI_INT, dealt, "to digits", MPI_INFO_NULL));
    CHECK_EQ(GET(MPI_Aint, MPI_File_get_type_extent, file, dealt), 8 * (ranks + 1));
    FAILS(MPI_File_write_all(file, INTS(1, 123456789), 2, MPI_INT, IGNORE), MPI_ERR_CONVERSION);
    FAILS(MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE), MPI_ERR_CONVERSION);
    OK(MPI_File_write_all(file, INTS(me, 0, 1234567), 2, spaced, IGNORE));
    int got[4] = {-1, -1, -1, -1};
    char text[8];
    CHECK(peek("digits", 8 * (ranks + me), text, 8) == 8 && !memcmp(text, "1234567,", 8));
    FAILS(MPI_File_read_at(file, 0, got, 1, MPI_INT, IGNORE), MPI_ERR_CONVERSION);

    MPI_Request request;
    OK(MPI_File_set_view(file, 8 * me, MPI_INT, dealt, "from digits", MPI_INFO_NULL));
    OK(MPI_File_iread_all(file, got, 2, spaced, &request));
    MPI_Type_free(&spaced);
    MPI_Wait(&request, IGNORE);
    CHECK_INTS(got, me, -1, 1234567, -1);
    MPI_Type_free(&dealt);
    MPI_File_close(&file);
}

CASE(closing_gives_everything_back) {
    int before = 0;
    EACH(i, 20) {
        MPI_File file = opened("again", NEW);
        MPI_File_write_ordered(file, &me, 1, MPI_INT, IGNORE);
        MPI_File_close(&file);
        if (i == 0) before = entries_in("/proc/self/fd");
    }
    /* The library opens a few descriptors when it first needs them; a leak would be one a round. */
    CHECK(entries_in("/proc/self/fd") < before + 10);
}
