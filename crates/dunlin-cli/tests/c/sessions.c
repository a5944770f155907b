/* Sessions before, beside and after the world, and splits by hardware. */
#define _GNU_SOURCE
#include "buffer.h"
#include <sched.h>

static MPI_Session open_session(void) { return GET(MPI_Session, MPI_Session_init, MPI_INFO_NULL, MPI_ERRORS_RETURN); }

static MPI_Comm comm_from(MPI_Group group) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_create_from_group, group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN);
    MPI_Group_free(&group);
    return comm;
}

static MPI_Group set_of(MPI_Session session, const char *name) {
    return GET(MPI_Group, MPI_Group_from_session_pset, session, name);
}

static MPI_Info info_with(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* It frees the info object. */
static int says(MPI_Info info, const char *key, const char *wanted) {
    char value[64] = "";
    int found = GET(int, MPI_Info_get_string, info, key, &(int){sizeof value}, value);
    MPI_Info_free(&info);
    return found && !strcmp(value, wanted);
}

/* The session's end has to finish the send, which its request does not outlast. */
static void use_a_session(void) {
    MPI_Session session = open_session();
    MPI_Comm comm = comm_from(set_of(session, "mpi://WORLD"));
    int rank = rank_in(comm), size = size_of(comm), from = (rank + size - 1) % size;
    struct buffer out = filled_buffer(DENSE, MEBI_INTS, rank), in = new_buffer(DENSE, MEBI_INTS, 1);
    MPI_Request request = GET(MPI_Request, MPI_Isend, MESSAGE(out), (rank + 1) % size, 0, comm);
    MPI_Request_free(&request);
    MPI_Recv(MESSAGE(in), from, 0, comm, IGNORE);
    CHECK(received(&in, MEBI_INTS, from));
    MPI_Comm_free(&comm);
    CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    CHECK(session == MPI_SESSION_NULL);
    free(out.memory);
    free(in.memory);
}

static void use_sessions_without_the_world(void) { EACH(i, 2) use_a_session(); }

__attribute__((constructor)) static void before_init(void) {
    int initialized;
    use_sessions_without_the_world();
    MPI_Initialized(&initialized);
    CHECK(!initialized);
    after_finalize = use_sessions_without_the_world;
}

CASE(process_sets) {
    MPI_Session session = open_session();
    char name[MPI_MAX_PSET_NAME_LEN], size[16];
    EACH(i, GET(int, MPI_Session_get_num_psets, session, MPI_INFO_NULL)) {
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &(int){sizeof name}, name);
        MPI_Comm comm = comm_from(set_of(session, name));
        snprintf(size, sizeof size, "%d", sum_over(comm, 1));
        CHECK(says(GET(MPI_Info, MPI_Session_get_pset_info, session, name), "mpi_size", size));
        if (i < 2) CHECK_EQ(size_of(comm), i ? 1 : ranks);
        MPI_Comm_free(&comm);
    }
    CHECK_EQ(class_of(MPI_Group_from_session_pset(session, "mpi://NONE", &(MPI_Group){0})), MPI_ERR_ARG);
    CHECK(says(GET(MPI_Info, MPI_Session_get_info, session), "thread_level", "MPI_THREAD_MULTIPLE"));
    MPI_Session_finalize(&session);
    MPI_Info info = info_with("thread_level", "many");
    CHECK_EQ(class_of(MPI_Session_init(info, MPI_ERRORS_RETURN, &session)), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
}

CASE(the_nearest_buffer_serves) {
    static char space[100 + MPI_BSEND_OVERHEAD], message[sizeof space + 1];
    MPI_Session session = open_session();
    MPI_Comm first = comm_from(set_of(session, "mpi://SELF")), comm = GET(MPI_Comm, MPI_Comm_dup, first);
    void *address;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Session_attach_buffer(session, space, sizeof space);
    CHECK_EQ(class_of(MPI_Bsend(message, sizeof message, MPI_CHAR, 0, 0, comm)), MPI_ERR_BUFFER);
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    CHECK_EQ(MPI_Bsend(message, sizeof message, MPI_CHAR, 0, 0, comm), MPI_SUCCESS);
    CHECK_EQ(MPI_Bsend(message, 100, MPI_CHAR, 0, 0, first), MPI_SUCCESS);
    MPI_Recv(message, sizeof message, MPI_CHAR, 0, 0, comm, IGNORE);
    MPI_Recv(message, 100, MPI_CHAR, 0, 0, first, IGNORE);
    MPI_Session_flush_buffer(session);
    CHECK_EQ(GET(int, MPI_Session_detach_buffer, session, &address), sizeof space);
    CHECK(address == space);
    MPI_Buffer_detach(&address, &(int){0});
    MPI_Comm_free(&first);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static int size_after_split(MPI_Comm comm, int kind, const char *key, const char *value) {
    MPI_Info info = info_with(key, value);
    MPI_Comm part = GET(MPI_Comm, MPI_Comm_split_type, comm, kind, 0, info);
    int size = part == MPI_COMM_NULL ? 0 : size_of(part);
    if (size) MPI_Comm_free(&part);
    MPI_Info_free(&info);
    return size;
}

CASE(splits_by_process_set) {
    MPI_Session session = open_session();
    MPI_Comm comm = comm_from(set_of(session, "mpi://WORLD"));
    CHECK_EQ(size_after_split(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD"), ranks);
    CHECK_EQ(size_after_split(comm, MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), 1);
    CHECK_EQ(size_after_split(WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF"), 0);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

CASE(splits_by_hardware) {
    const char *key = "mpi_hw_resource_type";
    int processor = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor, &one);
    CHECK(!sched_setaffinity(0, sizeof one, &one));
    MPI_Comm node = GET(MPI_Comm, MPI_Comm_split_type, WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL);
    MPI_Comm sharers = split(node, processor, 0);
    CHECK_EQ(size_after_split(WORLD, MPI_COMM_TYPE_HW_GUIDED, key, "hwloc://PU"), size_of(sharers));
    CHECK_EQ(size_after_split(WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, key, "mpi_shared_memory"), size_of(node));
    CHECK_EQ(size_after_split(WORLD, MPI_COMM_TYPE_HW_GUIDED, key, "abacus"), 0);
    CHECK_EQ(size_after_split(sharers, MPI_COMM_TYPE_HW_UNGUIDED, key, ""), 0);
    int part = size_after_split(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, key, "");
    CHECK(size_of(sharers) == ranks ? part == 0 : part >= size_of(sharers) && part < ranks);
    MPI_Info resources;
    MPI_Get_hw_resource_info(&resources);
    CHECK(says(resources, "hwloc://Core", "true"));
    MPI_Comm_free(&sharers);
    MPI_Comm_free(&node);
}
