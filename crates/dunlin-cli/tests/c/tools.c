/* The tool interface. */
#include "check.h"

#define TOOL(call) CHECK_EQ(call, MPI_SUCCESS)
typedef unsigned long long number;

static MPI_T_cvar_handle control(const char *name) {
    MPI_T_cvar_handle handle;
    TOOL(MPI_T_cvar_handle_alloc(GET(int, MPI_T_cvar_get_index, name), NULL, &handle, &(int){0}));
    return handle;
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle meter(const char *name, int class, void *object) {
    MPI_T_pvar_handle handle;
    TOOL(MPI_T_pvar_handle_alloc(session, GET(int, MPI_T_pvar_get_index, name, class), object, &handle, &(int){0}));
    return handle;
}

static number reading(MPI_T_pvar_handle handle) { return GET(number, MPI_T_pvar_read, session, handle); }

static void finish(void) {
    CHECK_EQ(GET(number, MPI_T_cvar_read, control("DUNLIN_EAGER_BUDGET")), 1 << 20);
    TOOL(MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
}

__attribute__((constructor)) static void before_init(void) {
    CHECK_EQ(MPI_T_cvar_get_num(&(int){0}), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQ(GET(int, MPI_T_init_thread, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
    TOOL(MPI_T_pvar_session_create(&session));
    TOOL(MPI_T_cvar_write(control("DUNLIN_EAGER_BUDGET"), &(number){0}));
    after_finalize = finish;
}

/* Leaves `count` messages unexpected, and then receives them. */
static void pile_up(int count, void (*meanwhile)(void)) {
    MPI_Request requests[count];
    EACH(i, count) MPI_Isend(&me, 1, MPI_INT, 0, i, SELF, &requests[i]);
    MPI_Probe(0, count - 1, SELF, IGNORE);
    if (meanwhile) meanwhile();
    EACH(i, count) MPI_Recv(&(int){0}, 1, MPI_INT, 0, i, SELF, IGNORE);
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void send_one_more(void) {
    MPI_Request request = GET(MPI_Request, MPI_Isend, &me, 1, MPI_INT, 0, 99, SELF);
    MPI_Recv(&(int){0}, 1, MPI_INT, 0, 99, SELF, IGNORE);
    MPI_Wait(&request, IGNORE);
}

CASE(a_changed_budget_takes_effect) {
    MPI_T_pvar_handle offers = meter("offered_messages", MPI_T_PVAR_CLASS_COUNTER, NULL);
    TOOL(MPI_T_pvar_start(session, offers));
    pile_up(2, send_one_more);
    CHECK_EQ(reading(offers), 1);
    TOOL(MPI_T_cvar_write(control("DUNLIN_EAGER_BUDGET"), &(number){1 << 20}));
    pile_up(2, send_one_more);
    CHECK_EQ(reading(offers), 1);
}

CASE(settings_are_checked) {
    MPI_T_cvar_handle allgather = control("DUNLIN_ALLGATHER"), stale = allgather;
    char text[1024];
    int all[ranks];
    CHECK_EQ(MPI_T_cvar_write(allgather, "sideways"), MPI_T_ERR_INVALID);
    TOOL(MPI_T_cvar_read(allgather, text));
    CHECK(!strcmp(text, "auto"));
    TOOL(MPI_T_cvar_write(allgather, "ring"));
    TOOL(MPI_T_cvar_read(allgather, text));
    CHECK(!strcmp(text, "ring"));
    MPI_Allgather(&me, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    EACH(i, ranks) CHECK_EQ(all[i], i);
    TOOL(MPI_T_cvar_write(allgather, "auto"));
    TOOL(MPI_T_cvar_handle_free(&allgather));
    CHECK_EQ(MPI_T_cvar_read(stale, text), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_cvar_write(control("DUNLIN_TRANSPORT"), "tcp"), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK_EQ(MPI_T_cvar_get_index("DUNLIN_NOTHING", &(int){0}), MPI_T_ERR_INVALID_NAME);
}

static MPI_T_pvar_handle waiting;
static void expect_five(void) { CHECK_EQ(reading(waiting), 5); }

CASE(counters_follow_the_engine) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    MPI_T_pvar_handle peak = meter("unexpected_peak", MPI_T_PVAR_CLASS_HIGHWATERMARK, NULL);
    MPI_T_pvar_handle arrivals = meter("unexpected_arrivals", MPI_T_PVAR_CLASS_COUNTER, NULL);
    MPI_T_pvar_handle collectives = meter("collectives", MPI_T_PVAR_CLASS_COUNTER, &comm);
    waiting = meter("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL, NULL);
    CHECK_EQ(MPI_T_pvar_start(session, waiting), MPI_T_ERR_PVAR_NO_STARTSTOP);
    pile_up(9, NULL);
    TOOL(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    pile_up(5, expect_five);
    pile_up(2, NULL);
    EACH(i, 3) MPI_Barrier(comm);
    TOOL(MPI_T_pvar_stop(session, MPI_T_PVAR_ALL_HANDLES));
    pile_up(9, NULL);
    CHECK(reading(waiting) == 0 && reading(peak) == 5 && reading(collectives) == 3);
    CHECK_EQ(GET(number, MPI_T_pvar_readreset, session, arrivals), 7);
    CHECK_EQ(reading(arrivals), 0);
    MPI_Comm_free(&comm);
}

CASE(each_item_is_in_one_category) {
    int controls = 0, meters = 0, events = 0, categories, in[3], wanted[3];
    char name[4];
    TOOL(MPI_T_category_get_num(&categories));
    EACH(i, categories) {
        int room = sizeof name;
        TOOL(MPI_T_category_get_info(i, name, &room, NULL, NULL, &in[0], &in[1], NULL));
        TOOL(MPI_T_category_get_num_events(i, &in[2]));
        CHECK(strlen(name) == sizeof name - 1 && room > (int)sizeof name);
        controls += in[0], meters += in[1], events += in[2];
    }
    MPI_T_cvar_get_num(&wanted[0]), MPI_T_pvar_get_num(&wanted[1]), MPI_T_event_get_num(&wanted[2]);
    CHECK_INTS(wanted, controls, meters, events);
    CHECK_EQ(MPI_T_category_get_num_events(categories, in), MPI_T_ERR_INVALID_INDEX);
}

static MPI_Count began, missed;

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *seen) {
    MPI_Count all[3];
    TOOL(MPI_T_event_copy(event, all));
    CHECK(all[0] == 0 && all[1] == GET(MPI_Count, MPI_T_event_read, event, 1) && all[2] == sizeof(int));
    CHECK_EQ(all[1], (*(int *)seen)++);
    CHECK(GET(MPI_Count, MPI_T_event_get_timestamp, event) >= began);
}

static void on_drop(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *seen) {
    missed += count;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *seen) { *(int *)seen *= -1; }

CASE(events_reach_their_callback) {
    int index = GET(int, MPI_T_event_get_index, "unexpected_message"), elements = 0, seen = 0;
    MPI_T_enum names;
    char name[16];
    TOOL(MPI_T_event_get_info(index, NULL, NULL, NULL, NULL, NULL, &elements, &names, NULL, NULL, NULL, NULL));
    TOOL(MPI_T_enum_get_item(names, 1, &(int){0}, name, &(int){sizeof name}));
    CHECK(elements == 3 && !strcmp(name, "tag"));
    MPI_T_event_registration registration = GET(MPI_T_event_registration, MPI_T_event_handle_alloc, index, NULL, MPI_INFO_NULL);
    TOOL(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, &seen, on_event));
    TOOL(MPI_T_event_set_dropped_handler(registration, on_drop));
    TOOL(MPI_T_source_get_timestamp(0, &began));
    pile_up(10, NULL);
    CHECK(seen == 10 && missed == 0);
    seen = 0;
    pile_up(5000, NULL);
    CHECK(missed > 0 && seen + missed == 5000);
    seen = 1;
    TOOL(MPI_T_event_handle_free(registration, &seen, on_free));
    pile_up(1, NULL);
    CHECK_EQ(seen, -1);
}
