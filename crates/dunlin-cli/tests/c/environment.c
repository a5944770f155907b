/* Starting, ending, and what a rank can ask about its surroundings. */
#include "check.h"

static int initialized_at_start, finalized_at_start, version_at_start;

static int initialized(void) {
    int flag;
    return MPI_Initialized(&flag) == MPI_SUCCESS && flag;
}

static int finalized(void) {
    int flag;
    return MPI_Finalized(&flag) == MPI_SUCCESS && flag;
}

__attribute__((constructor)) static void before_init(void) {
    int subversion;
    initialized_at_start = initialized();
    finalized_at_start = finalized();
    MPI_Get_version(&version_at_start, &subversion);
}

static void check_final_state(void) { CHECK(initialized() && finalized()); }

CASE(state_queries) {
    int flag, level;
    CHECK(!initialized_at_start && !finalized_at_start && initialized() && !finalized());
    MPI_Is_thread_main(&flag);
    MPI_Query_thread(&level);
    CHECK(flag && level >= MPI_THREAD_SINGLE && level <= MPI_THREAD_MULTIPLE);
    after_finalize = check_final_state;
}

CASE(every_rank_is_there_once) {
    CHECK_EQ(sum_over(WORLD, me), ranks * last / 2);
    CHECK(rank_in(SELF) == 0 && size_of(SELF) == 1);
    CHECK_EQ(GET(int, PMPI_Comm_rank, WORLD), me);
}

CASE(versions_and_names) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING], processor[MPI_MAX_PROCESSOR_NAME], host[256];
    int length;
    CHECK(version_at_start == 5 && MPI_VERSION == 5);
    MPI_Get_library_version(library, &length);
    CHECK(strstr(library, "Dunlin") && length == (int)strlen(library));
    MPI_Get_processor_name(processor, &length);
    gethostname(host, sizeof host);
    CHECK(!strcmp(processor, host) && length == (int)strlen(host));
}

CASE(the_clock_counts_seconds) {
    double start = MPI_Wtime();
    usleep(20000);
    double elapsed = MPI_Wtime() - start;
    CHECK(elapsed > 0.019 && elapsed < 19);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() <= 1e-6);
}

static int world_attribute(int key) {
    int *value, found;
    MPI_Comm_get_attr(WORLD, key, &value, &found);
    CHECK(found);
    return found ? *value : 0;
}

CASE(predefined_attributes) {
    int highest_tag = world_attribute(MPI_TAG_UB);
    MPI_Status status;
    CHECK(highest_tag >= 32767);
    MPI_Sendrecv(NULL, 0, MPI_INT, right, highest_tag, NULL, 0, MPI_INT, left, MPI_ANY_TAG, WORLD, &status);
    CHECK_EQ(status.MPI_TAG, highest_tag);
    CHECK_EQ(world_attribute(MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(world_attribute(MPI_APPNUM), 0);
    CHECK(world_attribute(MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
    CHECK((unsigned)world_attribute(MPI_WTIME_IS_GLOBAL) <= 1);
}

CASE(allocated_memory_carries_messages) {
    for (int bytes = 1; bytes <= 1 << 24; bytes *= 64) {
        char *out = GET(char *, MPI_Alloc_mem, bytes, MPI_INFO_NULL);
        char *in = GET(char *, MPI_Alloc_mem, bytes, MPI_INFO_NULL);
        memset(out, me, bytes);
        MPI_Sendrecv(out, bytes, MPI_BYTE, right, 0, in, bytes, MPI_BYTE, left, 0, WORLD, IGNORE);
        memset(out, left, bytes);
        CHECK(!memcmp(in, out, bytes));
        MPI_Free_mem(out);
        MPI_Free_mem(in);
    }
    CHECK_EQ(MPI_Free_mem(GET(char *, MPI_Alloc_mem, 0, MPI_INFO_NULL)), MPI_SUCCESS);
}

CASE(the_abi_describes_its_types) {
    char value[8] = "";
    MPI_Info info;
    MPI_Abi_get_info(&info);
    CHECK(GET(int, MPI_Info_get_string, info, "mpi_aint_size", INTS(sizeof value), value) && !strcmp(value, "8"));
    MPI_Info_free(&info), MPI_Abi_get_fortran_info(&info);
#ifdef MPI_ABI_VERSION
    CHECK(GET(int, MPI_Info_get_string, info, "mpi_real2_supported", INTS(sizeof value), value) && *value == 't');
    MPI_Info_free(&info);
#endif
    CHECK(info == MPI_INFO_NULL);
}

#ifdef MPI_ABI_VERSION
#define CONVERTS(Kind, handle) CHECK(MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle))
#else
#define CONVERTS(Kind, handle) CHECK(MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle)) == (handle))
#endif

CASE(handles_convert_to_integers_and_back) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Group group = GET(MPI_Group, MPI_Comm_group, comm);
    MPI_Datatype type = GET(MPI_Datatype, MPI_Type_dup, MPI_INT);
    MPI_Request request = GET(MPI_Request, MPI_Recv_init, NULL, 0, MPI_INT, 0, 0, comm);
    CONVERTS(Comm, comm);
    CONVERTS(Comm, WORLD);
    CONVERTS(Comm, MPI_COMM_NULL);
    CONVERTS(Group, group);
    CONVERTS(Type, type);
    CONVERTS(Type, MPI_DOUBLE);
    CONVERTS(Request, request);
    CONVERTS(Op, MPI_SUM);
    CONVERTS(Info, MPI_INFO_ENV);
    CONVERTS(Errhandler, MPI_ERRORS_RETURN);
    CONVERTS(Message, MPI_MESSAGE_NO_PROC);
    MPI_Request_free(&request);
    MPI_Type_free(&type);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
}

CASE(child_processes_run) {
    CHECK_EQ(system("exit 3"), 3 << 8);
    CHECK_EQ(sum_over(WORLD, 1), ranks);
}
