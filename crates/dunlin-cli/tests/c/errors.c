/* Bad arguments give the right class, and a sentence that names the call and the value. */
#include "check.h"

/* `value` is text that the sentence must hold. */
#define REFUSES(class, value, function, ...) check_refusal(__LINE__, class, value, #function, function(__VA_ARGS__))

static void check_refusal(int line, int class, const char *value, const char *function, int code) {
    char sentence[MPI_MAX_ERROR_STRING];
    int length = GET(int, MPI_Error_string, code, sentence);
    DESCRIBE("line %d: %.150s", line, sentence);
    CHECK_EQ(class_of(code), class);
    CHECK(length == (int)strlen(sentence) && strstr(sentence, function) && strstr(sentence, value));
}

static void use_handler(MPI_Errhandler handler) {
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(SELF, handler);
}

static int data[4], number;
static MPI_Request request;
static MPI_Datatype type;
static MPI_Comm comm;

CASE(messages) {
    use_handler(MPI_ERRORS_RETURN);
    REFUSES(MPI_ERR_RANK, "808", MPI_Send, data, 1, MPI_INT, 808, 0, WORLD);
    REFUSES(MPI_ERR_RANK, "", MPI_Isend, data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    REFUSES(MPI_ERR_RANK, "-77", MPI_Recv, data, 1, MPI_INT, -77, 0, WORLD, IGNORE);
    REFUSES(MPI_ERR_RANK, "808", MPI_Probe, 808, 0, WORLD, IGNORE);
    REFUSES(MPI_ERR_TAG, "-55", MPI_Ssend, data, 1, MPI_INT, 0, -55, WORLD);
    REFUSES(MPI_ERR_TAG, "", MPI_Send, data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD);
    REFUSES(MPI_ERR_TAG, "-55", MPI_Irecv, data, 1, MPI_INT, 0, -55, WORLD, &request);
    REFUSES(MPI_ERR_COUNT, "-33", MPI_Send, data, -33, MPI_INT, 0, 0, WORLD);
    REFUSES(MPI_ERR_COUNT, "-33", MPI_Recv_init, data, -33, MPI_INT, 0, 0, WORLD, &request);
    REFUSES(MPI_ERR_COUNT, "4611686018427387904", MPI_Send_c, data, 1LL << 62, MPI_INT, 0, 0, WORLD);
    REFUSES(MPI_ERR_BUFFER, "", MPI_Send, NULL, 1, MPI_INT, 0, 0, WORLD);
    REFUSES(MPI_ERR_BUFFER, "", MPI_Recv, NULL, 1, MPI_INT, 0, 0, WORLD, IGNORE);
    REFUSES(MPI_ERR_ARG, "", MPI_Isend, data, 1, MPI_INT, 0, 0, WORLD, NULL);

    /* A refused exchange leaves neither half behind. */
    REFUSES(MPI_ERR_RANK, "808", MPI_Sendrecv, data, 1, MPI_INT, me, 0, data + 1, 1, MPI_INT, 808, 0, WORLD, IGNORE);
    REFUSES(MPI_ERR_RANK, "808", MPI_Sendrecv, data, 1, MPI_INT, 808, 0, data + 1, 1, MPI_INT, me, 0, WORLD, IGNORE);
    MPI_Sendrecv(INTS(42), 1, MPI_INT, me, 0, &number, 1, MPI_INT, me, 0, WORLD, IGNORE);
    CHECK_EQ(number, 42);
}

CASE(null_stale_and_wild_handles) {
    use_handler(MPI_ERRORS_RETURN);
    REFUSES(MPI_ERR_COMM, "", MPI_Barrier, MPI_COMM_NULL);
    REFUSES(MPI_ERR_TYPE, "", MPI_Send, data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD);
    REFUSES(MPI_ERR_GROUP, "", MPI_Group_size, MPI_GROUP_NULL, &number);
    REFUSES(MPI_ERR_INFO, "", MPI_Info_get_nkeys, MPI_INFO_NULL, &number);
    REFUSES(MPI_ERR_REQUEST, "", MPI_Request_free, &(MPI_Request){MPI_REQUEST_NULL});
    REFUSES(MPI_ERR_COMM, "MPI_COMM_WORLD", MPI_Comm_free, &(MPI_Comm){WORLD});
    REFUSES(MPI_ERR_TYPE, "", MPI_Type_free, &(MPI_Datatype){MPI_INT});
    REFUSES(MPI_ERR_OP, "", MPI_Op_free, &(MPI_Op){MPI_SUM});

    MPI_Comm stale_comm = comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_Datatype stale_type = type = GET(MPI_Datatype, MPI_Type_contiguous, 2, MPI_INT);
    MPI_Request stale_request = request = GET(MPI_Request, MPI_Recv_init, data, 1, MPI_INT, 0, 0, WORLD);
    REFUSES(MPI_ERR_TYPE, "commit", MPI_Send, data, 1, type, 0, 0, WORLD);
    MPI_Comm_free(&comm);
    MPI_Type_free(&type);
    MPI_Request_free(&request);
    REFUSES(MPI_ERR_COMM, "", MPI_Comm_size, stale_comm, &number);
    REFUSES(MPI_ERR_TYPE, "", MPI_Type_size, stale_type, &number);
    REFUSES(MPI_ERR_REQUEST, "", MPI_Wait, &stale_request, IGNORE);

    REFUSES(MPI_ERR_COMM, "", MPI_Comm_rank, (MPI_Comm)0x12345678, &number);
    REFUSES(MPI_ERR_COMM, "", MPI_Comm_rank, (MPI_Comm)MPI_INT, &number);
    REFUSES(MPI_ERR_TYPE, "", MPI_Type_size, (MPI_Datatype)0x12345678, &number);
    REFUSES(MPI_ERR_REQUEST, "", MPI_Test, &(MPI_Request){(MPI_Request)0x12345678}, &number, IGNORE);
}

CASE(collectives) {
    use_handler(MPI_ERRORS_RETURN);
    REFUSES(MPI_ERR_ROOT, "808", MPI_Bcast, data, 1, MPI_INT, 808, WORLD);
    REFUSES(MPI_ERR_COUNT, "-33", MPI_Allgather, data, -33, MPI_INT, data + 1, -33, MPI_INT, WORLD);
    REFUSES(MPI_ERR_OP, "", MPI_Allreduce, data, data + 2, 1, MPI_INT, MPI_OP_NULL, WORLD);
    REFUSES(MPI_ERR_OP, "MPI_BAND", MPI_Allreduce, data, data + 2, 1, MPI_FLOAT, MPI_BAND, WORLD);
    REFUSES(MPI_ERR_OP, "MPI_MAXLOC", MPI_Reduce_local, data, data + 2, 1, MPI_INT, MPI_MAXLOC);
    REFUSES(MPI_ERR_BUFFER, "", MPI_Allreduce, data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD);
    REFUSES(MPI_ERR_TOPOLOGY, "", MPI_Neighbor_allgather, data, 1, MPI_INT, data + 1, 1, MPI_INT, WORLD);
    CHECK_EQ(sum_over(WORLD, 1), ranks);
}

CASE(objects) {
    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD), group;
    MPI_Info info;
    use_handler(MPI_ERRORS_RETURN);
    MPI_Info_create(&info);
    REFUSES(MPI_ERR_RANK, "808", MPI_Group_incl, world, 1, INTS(808), &group);
    REFUSES(MPI_ERR_COUNT, "-33", MPI_Type_contiguous, -33, MPI_INT, &type);
    REFUSES(MPI_ERR_ARG, "-44", MPI_Comm_split, WORLD, -44, 0, &comm);
    REFUSES(MPI_ERR_COMM, "", MPI_Comm_remote_size, WORLD, &number);
    REFUSES(MPI_ERR_DIMS, "77", MPI_Dims_create, 77, 2, INTS(0, 3));
    REFUSES(MPI_ERR_ARG, "808", MPI_Cart_create, WORLD, 1, INTS(808), INTS(0), 0, &comm);
    REFUSES(MPI_ERR_TOPOLOGY, "", MPI_Cartdim_get, WORLD, &number);
    REFUSES(MPI_ERR_INFO_NOKEY, "absent", MPI_Info_delete, info, "absent");
    REFUSES(MPI_ERR_KEYVAL, "", MPI_Comm_delete_attr, WORLD, MPI_KEYVAL_INVALID);
    REFUSES(MPI_ERR_TRUNCATE, "", MPI_Pack, data, 2, MPI_INT, data + 2, 7, INTS(0), WORLD);
    MPI_Group_free(&world);
    MPI_Info_free(&info);
}

static struct { MPI_Comm comm; int code, calls; } raised;

static void note_error(MPI_Comm *on, int *code, ...) {
    raised.comm = *on;
    raised.code = *code;
    raised.calls += size_of(SELF);
}

CASE(handlers_are_inherited_and_outlive_their_handles) {
    MPI_Errhandler handler = GET(MPI_Errhandler, MPI_Comm_create_errhandler, note_error);
    use_handler(handler);
    MPI_Errhandler_free(&handler);
    comm = split(WORLD, 0, 0);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    int code = MPI_Send(data, 1, MPI_INT, ranks, 0, comm);
    CHECK(raised.calls == 1 && raised.comm == comm && raised.code == code && class_of(code) == MPI_ERR_RANK);
    MPI_Type_contiguous(-1, MPI_INT, &type);
    CHECK(raised.calls == 2 && raised.comm == SELF);
    CHECK_EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_OTHER), MPI_SUCCESS);
    CHECK(raised.calls == 3 && raised.code == MPI_ERR_OTHER && handler == MPI_ERRHANDLER_NULL);
    CHECK(GET(MPI_Errhandler, MPI_Comm_get_errhandler, WORLD) == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_free(&comm);
}

CASE(classes_codes_and_strings) {
    char text[MPI_MAX_ERROR_STRING];
    int class, code, *highest;
    for (class = MPI_SUCCESS; class <= MPI_ERR_IN_STATUS; class++)
        CHECK(class_of(class) == class && GET(int, MPI_Error_string, class, text) > 0);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK(class > MPI_ERR_LASTCODE && class_of(class) == class && class_of(code) == class);
    CHECK(GET(int, MPI_Comm_get_attr, WORLD, MPI_LASTUSEDCODE, &highest) && *highest >= class);
    MPI_Add_error_string(code, "the mesh is tangled");
    CHECK(GET(int, MPI_Error_string, code, text) == 19 && !strcmp(text, "the mesh is tangled"));
    MPI_Remove_error_string(code);
    CHECK_EQ(GET(int, MPI_Error_string, code, text), 0);
    CHECK(MPI_Remove_error_code(code) == MPI_SUCCESS && MPI_Remove_error_class(class) == MPI_SUCCESS);
}
