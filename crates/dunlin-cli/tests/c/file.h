/* What the tests of files share. Each job works in a new folder, which rank 0 checks to be empty at the end. */
#pragma once
#include "check.h"
#include <fcntl.h>

#define NEW (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)
#define OK(call) CHECK_EQ(class_of(call), MPI_SUCCESS)
#define FAILS(call, class) CHECK_EQ(class_of(call), class)

static char folder[200];

static void remove_folder(void) { CHECK(me != 0 || !rmdir(folder)); }

static inline void enter_folder(void) {
    if (*folder) return;
    snprintf(folder, sizeof folder, "%s/dunlin-files-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CHECK(me != 0 || mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    CHECK(!chdir(folder));
    after_finalize = remove_folder;
}

/* Errors end the job, unless the test says otherwise. */
static inline MPI_File opened(const char *name, int amode) {
    MPI_File file;
    enter_folder();
    OK(MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static inline MPI_File lenient(MPI_File file) {
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    return file;
}

static inline void set_hint(MPI_File file, const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
}

static inline void view(MPI_File file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype) {
    MPI_File_set_view(file, disp, etype, filetype, "native", MPI_INFO_NULL);
}

static inline MPI_Datatype resized(MPI_Datatype type, MPI_Aint extent) {
    return committed(GET(MPI_Datatype, MPI_Type_create_resized, type, 0, extent));
}

/* Deals out single ints from byte `disp` on, to the ranks in turn. */
static inline void deal_ints(MPI_File file, MPI_Offset disp) {
    MPI_Datatype spaced = resized(MPI_INT, ranks * sizeof(int));
    view(file, disp + me * sizeof(int), MPI_INT, spaced);
    MPI_Type_free(&spaced);
}

/* Reads the file without MPI, once all ranks have got here, and gives the number of bytes. */
static inline long peek(const char *name, long at, void *bytes, long room) {
    MPI_Barrier(WORLD);
    int descriptor = open(name, O_RDONLY);
    long got = pread(descriptor, bytes, room, at);
    close(descriptor);
    MPI_Barrier(WORLD);
    return got;
}

static inline MPI_Offset size_now(MPI_File file) {
    MPI_Barrier(WORLD);
    MPI_Offset size = GET(MPI_Offset, MPI_File_get_size, file);
    MPI_Barrier(WORLD);
    return size;
}

static inline MPI_Offset position(MPI_File file) { return GET(MPI_Offset, MPI_File_get_position, file); }
