/* Bad arguments, full disks and failing devices. */
#define _GNU_SOURCE
#include "file.h"
#include <errno.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { INTS = 100000 };
static int values[INTS], handled, longest_write, write_error, sync_error;

/* The library calls these in place of the C library's. */
ssize_t pwrite(int descriptor, const void *bytes, size_t count, off_t at) {
    static int calls;
    if (write_error) return errno = write_error, -1;
    if (longest_write && calls++ % 3 == 0) return errno = EINTR, -1;
    return syscall(SYS_pwrite64, descriptor, bytes, longest_write && count > longest_write ? longest_write : count, at);
}

int fsync(int descriptor) { return sync_error ? (errno = sync_error, -1) : syscall(SYS_fsync, descriptor); }

static void count_error(MPI_File *file, int *code, ...) { handled++; }

static int says(int code, const char *phrase) {
    char text[MPI_MAX_ERROR_STRING];
    GET(int, MPI_Error_string, code, text);
    return strstr(text, phrase) != NULL;
}

static int open_error(const char *name, int amode) {
    MPI_File file;
    enter_folder();
    int code = MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file);
    CHECK(file == MPI_FILE_NULL);
    return code;
}

CASE(opening_fails_on_all_ranks) {
    FAILS(open_error("absent", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(says(open_error("no/folder", NEW), "cannot open \"no/folder\": No such file"));
    FAILS(open_error(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    FAILS(open_error("", NEW), MPI_ERR_BAD_FILE);
    FAILS(open_error("/dev/null", NEW | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    int amodes[] = {0, NEW | MPI_MODE_WRONLY, MPI_MODE_RDONLY | MPI_MODE_CREATE, NEW | MPI_MODE_SEQUENTIAL, NEW | 1 << 20};
    EACH(i, LENGTH(amodes)) FAILS(open_error("new", amodes[i]), MPI_ERR_AMODE);
    FAILS(MPI_File_delete("absent", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    if (ranks == 1) return;
    FAILS(open_error("new", me ? NEW : NEW | MPI_MODE_EXCL), MPI_ERR_NOT_SAME);
    FAILS(open_error(me == last ? "absent" : "/dev/null", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
}

CASE(bad_arguments_change_nothing) {
    MPI_File file = lenient(opened("arguments", NEW)), stale = file;
    MPI_Datatype backwards = committed(GET(MPI_Datatype, MPI_Type_vector, 2, 1, -1, MPI_INT));
    FAILS(MPI_File_set_view(file, 0, MPI_INT, me ? MPI_INT : backwards, "native", MPI_INFO_NULL), MPI_ERR_IO);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(file, -8, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "ebcdic", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    deal_ints(file, 0);
    FAILS(MPI_File_write(file, values, 3, MPI_CHAR, IGNORE), MPI_ERR_TYPE);
    FAILS(MPI_File_write(file, values, -1, MPI_INT, IGNORE), MPI_ERR_COUNT);
    CHECK(says(MPI_File_write_at(file, -1, values, 1, MPI_INT, IGNORE), "MPI_File_write_at: offset -1 is negative"));
    FAILS(MPI_File_write_at(file, INT64_MAX / 4, values, 2, MPI_INT, IGNORE), MPI_ERR_ARG);
    FAILS(MPI_File_read_at_all(file, me ? 0 : -1, values, 1, MPI_INT, IGNORE), me ? MPI_SUCCESS : MPI_ERR_ARG);
    FAILS(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    FAILS(MPI_File_seek_shared(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    FAILS(MPI_File_set_size(file, me), ranks > 1 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
    FAILS(MPI_File_read_all_end(file, values, IGNORE), MPI_ERR_IO);
    OK(MPI_File_read_at_all_begin(file, 0, values, 1, MPI_INT));
    FAILS(MPI_File_read_all_begin(file, values, 1, MPI_INT), MPI_ERR_IO);
    OK(MPI_File_read_at_all_end(file, values, IGNORE));
    CHECK(position(file) == 0 && size_now(file) == 0);
    MPI_Type_free(&backwards);
    MPI_File_close(&file);
    FAILS(MPI_File_sync(stale), MPI_ERR_FILE);

    file = lenient(opened("/dev/null", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL));
    FAILS(MPI_File_write_ordered(file, values, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY);
    FAILS(MPI_File_read_at(file, 0, values, 1, MPI_INT, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&file);

    file = lenient(opened("/dev/null", MPI_MODE_RDONLY));
    MPI_Datatype swapped = committed(GET(MPI_Datatype, MPI_Type_indexed, 2, INTS(1, 1), INTS(3, 0), MPI_INT));
    CHECK(says(MPI_File_set_view(file, 0, MPI_INT, swapped, "native", MPI_INFO_NULL), "displacements decrease"));
    MPI_Type_free(&swapped);
    MPI_File_close(&file);
}

static void every_write_fails(MPI_File file, int class) {
    MPI_Request request;
    MPI_Status status;
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_File_create_errhandler, count_error);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    handled = 0;
    FAILS(MPI_File_write_at(file, 0, values, INTS, MPI_INT, &status), class);
    CHECK_EQ(count_of(&status, MPI_INT), 0);
    FAILS(MPI_File_write_ordered(file, values, INTS, MPI_INT, IGNORE), class);
    deal_ints(file, 0);
    set_hint(file, "cb_nodes", "1");
    FAILS(MPI_File_write_at(file, 0, values, INTS, MPI_INT, IGNORE), class);
    FAILS(MPI_File_write_at_all(file, 0, values, INTS, MPI_INT, IGNORE), class);
    OK(MPI_File_iwrite_at_all(file, 0, values, INTS, MPI_INT, &request));
    FAILS(MPI_Wait(&request, IGNORE), class);
    OK(MPI_File_write_all_begin(file, values, INTS, MPI_INT));
    FAILS(MPI_File_write_all_end(file, values, IGNORE), class);

    /* Nobody waits for this one, so closing tells of it. */
    if (me == last) MPI_File_iwrite_at(file, 0, values, INTS, MPI_INT, &request), MPI_Request_free(&request);
    FAILS(MPI_File_close(&file), class);
    CHECK(file == MPI_FILE_NULL);
    CHECK_EQ(handled, 7);
}

CASE(a_full_device) { every_write_fails(opened("/dev/full", MPI_MODE_WRONLY), MPI_ERR_NO_SPACE); }

/* FULL_DISK names a file on a file system with less than 400 kB of room. */
CASE(a_full_disk) {
    if (getenv("FULL_DISK")) every_write_fails(opened(getenv("FULL_DISK"), NEW), MPI_ERR_NO_SPACE);
}

/* The kernel writes up to the limit, and fails only on the next call. */
CASE(a_write_that_is_cut_short) {
    struct rlimit old;
    MPI_File file = opened("limited", NEW);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){INTS, old.rlim_max});
    every_write_fails(file, MPI_ERR_IO);
    setrlimit(RLIMIT_FSIZE, &old);
}

CASE(short_writes_go_on) {
    MPI_File file = opened("short", NEW);
    int got[INTS];
    EACH(i, INTS) values[i] = i * ranks + me;
    deal_ints(file, 0);
    longest_write = 1001;
    MPI_File_write_all(file, values, INTS, MPI_INT, IGNORE);
    longest_write = 0;
    MPI_File_read_at(file, 0, got, INTS, MPI_INT, IGNORE);
    CHECK(!memcmp(got, values, sizeof got));
    MPI_File_close(&file);
}

CASE(one_ranks_failure_reaches_all) {
    MPI_File file = lenient(opened("failing", NEW));
    deal_ints(file, 0);
    set_hint(file, "cb_buffer_size", "4096");
    write_error = me == last % 4 ? EDQUOT : 0;
    int code = MPI_File_write_all(file, values, INTS, MPI_INT, IGNORE);
    write_error = 0;
    CHECK(class_of(code) == MPI_ERR_QUOTA && says(code, "\"failing\": Disk quota exceeded"));
    sync_error = me == last ? EIO : 0;
    FAILS(MPI_File_sync(file), MPI_ERR_IO);
    sync_error = 0;
    OK(MPI_File_close(&file));
}
