/* Spawning, ports and names. The program spawns itself with a role, which a case of the same name plays with it. */
#define THREAD_LEVEL MPI_THREAD_MULTIPLE
#define main run_cases
#include "../c/check.h"
#undef main
#include <dirent.h>
#include <malloc.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})
#define NO_INFO MPI_INFO_NULL

static char *program;

static MPI_Info info_of(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static MPI_Comm spawn(MPI_Comm comm, int count, char *role) {
    MPI_Comm children;
    MPI_Comm_spawn(program, WORDS("as", role), count, NO_INFO, size_of(comm) - 1, comm, &children, MPI_ERRCODES_IGNORE);
    return children;
}

static MPI_Comm merged(MPI_Comm inter, int high) { return GET(MPI_Comm, MPI_Intercomm_merge, inter, high); }

static int attribute(int key) {
    int *value, found;
    MPI_Comm_get_attr(WORLD, key, &value, &found);
    return found ? *value : -1;
}

static int says(int code, int class, const char *words) {
    char text[MPI_MAX_ERROR_STRING];
    GET(int, MPI_Error_string, code, text);
    DESCRIBE("%.190s", text);
    return class_of(code) == class && strstr(text, words);
}

/* Messages of each protocol between every pair, and collectives of several sizes. */
static void exercise(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), most = 150000;
    int *out = malloc(most * sizeof *out), *in = malloc(most * sizeof *in);
    for (int count = 1; count <= most; count *= 50) {
        EACH(i, count) out[i] = rank + i;
        EACH(distance, size) {
            int from = (rank + size - distance) % size;
            MPI_Sendrecv(out, count, MPI_INT, (rank + distance) % size, 1, in, count, MPI_INT, from, 1, comm, IGNORE);
            EACH(i, count) CHECK_EQ(in[i], from + i);
        }
        MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, comm);
        EACH(i, count) CHECK_EQ(in[i], size * (size - 1) / 2 + size * i);
        MPI_Bcast(out, count, MPI_INT, size - 1, comm);
        EACH(i, count) CHECK_EQ(out[i], size - 1 + i);
    }
    EACH(i, size) out[i] = 100 * rank + i;
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, comm);
    EACH(i, size) CHECK_EQ(in[i], 100 * i + rank);
    MPI_Comm reversed = split(comm, 0, -rank), ring;
    MPI_Comm node = GET(MPI_Comm, MPI_Comm_split_type, comm, MPI_COMM_TYPE_SHARED, 0, NO_INFO);
    MPI_Cart_create(reversed, 1, &size, INTS(1), 1, &ring);
    CHECK(rank_in(reversed) == size - 1 - rank && sum_over(ring, 1) == size && size_of(node) <= ranks);
    MPI_Comm_free(&reversed), MPI_Comm_free(&ring), MPI_Comm_free(&node);
    free(out), free(in);
}

static void use_window_and_file(MPI_Comm comm) {
    int rank = rank_in(comm), size = size_of(comm), *cell, one = 1, all[64], id = getpid();
    MPI_Win window;
    MPI_Win_allocate(sizeof *cell, sizeof *cell, NO_INFO, comm, &cell, &window);
    *cell = 0;
    MPI_Win_fence(0, window);
    EACH(target, size) MPI_Accumulate(&one, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(all, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
    CHECK(*cell == size && all[0] == size);
    MPI_Win_free(&window);

    char path[64];
    MPI_File file;
    MPI_Bcast(&id, 1, MPI_INT, 0, comm);
    sprintf(path, "/tmp/dunlin-family-%d", id);
    MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, NO_INFO, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, IGNORE);
    MPI_File_sync(file), MPI_Barrier(comm), MPI_File_sync(file);
    MPI_File_read_at_all(file, 0, all, size, MPI_INT, IGNORE);
    EACH(i, size) CHECK_EQ(all[i], i);
    MPI_File_close(&file);
}

static void work_together(MPI_Comm inter, int is_child, void (*work)(MPI_Comm)) {
    MPI_Comm copy = GET(MPI_Comm, MPI_Comm_dup, inter), all = merged(copy, is_child), unordered = merged(inter, 0);
    int others = GET(int, MPI_Comm_remote_size, inter);
    CHECK_EQ(sum_over(copy, 1), others);
    CHECK_EQ(rank_in(all), rank_in(inter) + is_child * others);
    work(all), work(unordered);
    MPI_Comm_free(&copy), MPI_Comm_free(&all), MPI_Comm_free(&unordered);
    MPI_Comm_disconnect(&inter);
}

CASE(merge) { work_together(spawn(WORLD, 3, "merge"), 0, exercise); }
CASE(storage) { work_together(spawn(WORLD, 2, "storage"), 0, use_window_and_file); }

/* Two spawned jobs meet although neither has called the other, and then meet again after their links have gone. */
static void meet_third_job(MPI_Comm side, MPI_Comm bridge, int is_second) {
    MPI_Group first = MPI_GROUP_NULL;
    EACH(round, 2) {
        MPI_Comm inter = GET(MPI_Comm, MPI_Intercomm_create, side, 0, bridge, 0, 5);
        MPI_Group remote = GET(MPI_Group, MPI_Comm_remote_group, inter);
        if (round) CHECK_EQ(GET(int, MPI_Group_compare, first, remote), MPI_IDENT);
        if (round) MPI_Group_free(&first), MPI_Group_free(&remote);
        else first = remote;
        work_together(inter, is_second, exercise);
    }
}

CASE(third_job) {
    MPI_Comm first = spawn(WORLD, 2, "first"), second = spawn(WORLD, 2, "second"), side = merged(first, 0);
    meet_third_job(side, second, 0);
    MPI_Comm_disconnect(&side), MPI_Comm_disconnect(&first), MPI_Comm_disconnect(&second);
}

CASE(several_programs) {
    int codes[7];
    char *size = getenv("MPIEXEC_UNIVERSE_SIZE");
    CHECK(size ? attribute(MPI_UNIVERSE_SIZE) == atoi(size) : attribute(MPI_UNIVERSE_SIZE) > ranks);
    char folder[4096];
    snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(program, '/') - program), program);
    MPI_Info infos[] = {info_of("wdir", "/"), NO_INFO, info_of("soft", "2,9")};
    MPI_Info_set(infos[0], "env", "COLOUR=deep red\r\n\nEMPTY=");
    MPI_Info_set(infos[0], "mpi_initial_errhandler", "MPI_ERRORS_RETURN");
    MPI_Info_set(infos[2], "path", folder);
    char *commands[] = {program, "unused", strrchr(program, '/') + 1};
    char **words[] = {WORDS("as", "report", ":", "", "-n 2"), NULL, WORDS("as", "report")};
    MPI_Comm children;
    MPI_Comm_spawn_multiple(3, commands, words, INTS(1, 0, 6), infos, 0, WORLD, &children, codes);
    EACH(i, 7) CHECK_EQ(class_of(codes[i]), i < 3 ? MPI_SUCCESS : MPI_ERR_SPAWN);
    CHECK_EQ(GET(int, MPI_Comm_remote_size, children), 3);
    EACH(child, me ? 0 : 3) {
        char got[256], wanted[256];
        MPI_Recv(got, sizeof got, MPI_CHAR, child, 0, children, IGNORE);
        int universe = attribute(MPI_UNIVERSE_SIZE);
        sprintf(wanted, child ? "2 %d" : "0 %d [:] [] [-n 2] deep red in /", universe < 4 ? 4 : universe);
        DESCRIBE("%.190s", got);
        CHECK(!strcmp(got, wanted));
    }
    MPI_Comm_disconnect(&children);
    MPI_Info_free(&infos[0]), MPI_Info_free(&infos[2]);
}

static void report(MPI_Comm parent, char **words) {
    char text[256], folder[64], *end = text;
    end += sprintf(end, "%d %d", attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
    while (*words) end += sprintf(end, " [%s]", *words++);
    if (getenv("COLOUR")) sprintf(end, " %s in %s", getenv("COLOUR"), getcwd(folder, sizeof folder));
    MPI_Send(text, sizeof text, MPI_CHAR, 0, 0, parent);
    MPI_Errhandler initial = me ? MPI_ERRORS_ARE_FATAL : MPI_ERRORS_RETURN;
    EACH(i, 2) CHECK(GET(MPI_Errhandler, MPI_Comm_get_errhandler, i ? parent : WORLD) == initial);
    GET(int, MPI_Comm_get_name, parent, text);
    CHECK(!strcmp(text, "MPI_COMM_PARENT"));
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

CASE(failures_to_start) {
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD), children;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Info lost = info_of("wdir", "/no/such/folder"), soft = info_of("soft", "3:x");
    struct { char *command; int count; MPI_Info info; int class; char *words; } rows[] = {
        {"./no-such-program", 2, NO_INFO, MPI_ERR_SPAWN, "cannot run ./no-such-program: no such program"},
        {"true", 2, NO_INFO, MPI_ERR_SPAWN, "cannot start true: it ended without calling MPI_Init"},
        {"false", 2, NO_INFO, MPI_ERR_SPAWN, "exited with code 1"},
        {program, 2, lost, MPI_ERR_SPAWN, "/no/such/folder"},
        {program, 2, soft, MPI_ERR_SPAWN, "soft is \"3:x\""},
        {program, -1, NO_INFO, MPI_ERR_ARG, "maxprocs -1 is negative"},
    };
    EACH(i, LENGTH(rows)) {
        int codes[2] = {0};
        int code = MPI_Comm_spawn(rows[i].command, NULL, rows[i].count, rows[i].info, 0, comm, &children, codes);
        CHECK(says(code, rows[i].class, rows[i].words) && children == MPI_COMM_NULL);
        if (i < 4) CHECK_INTS(codes, MPI_ERR_SPAWN, MPI_ERR_SPAWN);
    }
    CHECK(says(MPI_Comm_spawn(program, NULL, 1, NO_INFO, 77, comm, &children, NULL), MPI_ERR_ROOT, "root 77"));
    MPI_Comm_free(&comm), MPI_Info_free(&lost), MPI_Info_free(&soft);
}

/* The name is the spawning process's own, so that runs of this program keep apart. */
CASE(ports_and_names) {
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME], name[64];
    MPI_Comm children = spawn(WORLD, 2, "client"), inter;
    sprintf(name, "dunlin test/%d", getpid());
    if (me == 0) MPI_Open_port(NO_INFO, port), MPI_Publish_name(name, NO_INFO, port);
    MPI_Bcast(name, sizeof name, MPI_CHAR, me ? MPI_PROC_NULL : MPI_ROOT, children);
    MPI_Comm_disconnect(&children);
    EACH(round, 2) work_together(GET(MPI_Comm, MPI_Comm_accept, me ? NULL : port, NO_INFO, 0, WORLD), 0, exercise);
    if (me) return;
    MPI_Info brief = info_of("timeout", "0.05");
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    CHECK(says(MPI_Comm_connect(port, brief, 0, SELF, &inter), MPI_ERR_PORT, "no answer in 0.05 s"));
    CHECK(says(MPI_Publish_name(name, NO_INFO, port), MPI_ERR_SERVICE, "already published"));
    MPI_Unpublish_name(name, NO_INFO, port);
    CHECK(says(MPI_Unpublish_name(name, NO_INFO, port), MPI_ERR_SERVICE, name));
    CHECK(says(MPI_Lookup_name(name, NO_INFO, found), MPI_ERR_NAME, name));
    MPI_Close_port(port);
    CHECK(says(MPI_Close_port(port), MPI_ERR_PORT, "not open"));
    CHECK(says(MPI_Comm_accept(port, NO_INFO, 0, SELF, &inter), MPI_ERR_PORT, "not open"));
    CHECK(says(MPI_Comm_connect(port, NO_INFO, 0, SELF, &inter), MPI_ERR_PORT, "refused"));
    CHECK(says(MPI_Comm_connect("nowhere", NO_INFO, 0, SELF, &inter), MPI_ERR_PORT, "\"nowhere\""));
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Info_free(&brief);
}

/* A caller whose port name has another key is turned away, while the port waits for one that has the right one. */
static void client(MPI_Comm parent) {
    char port[MPI_MAX_PORT_NAME], wrong[MPI_MAX_PORT_NAME], name[64], *key = wrong;
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, parent);
    MPI_Comm_disconnect(&parent);
    MPI_Lookup_name(name, NO_INFO, port);
    strcpy(wrong, port);
    EACH(field, 3) key = strchr(key, ',') + 1;
    *key = *key == '1' ? '2' : '1';
    MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
    CHECK_EQ(class_of(MPI_Comm_connect(wrong, NO_INFO, 0, SELF, &parent)), MPI_ERR_PORT);
    /* Once the port has let the right caller in, nobody answers a wrong one. */
    MPI_Barrier(WORLD);
    EACH(round, 2) work_together(GET(MPI_Comm, MPI_Comm_connect, port, NO_INFO, 1, WORLD), 1, exercise);
}

static void join_over(int socket, int is_child) {
    char byte = 'a' + is_child;
    work_together(GET(MPI_Comm, MPI_Comm_join, socket), is_child, exercise);
    CHECK(write(socket, &byte, 1) == 1 && read(socket, &byte, 1) == 1 && byte == 'b' - is_child);
    close(socket);
}

CASE(join) {
    if (me) return;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, (void *)&address, length) && !listen(listener, 1));
    getsockname(listener, (void *)&address, &length);
    MPI_Comm child = spawn(SELF, 1, "join");
    MPI_Send(&address, length, MPI_BYTE, 0, 0, child);
    MPI_Comm_disconnect(&child);
    join_over(accept(listener, NULL, NULL), 0);
    close(listener);
}

static void call_and_join(MPI_Comm parent) {
    struct sockaddr_in address;
    int caller = socket(AF_INET, SOCK_STREAM, 0);
    MPI_Recv(&address, sizeof address, MPI_BYTE, 0, 0, parent, IGNORE);
    MPI_Comm_disconnect(&parent);
    CHECK(!connect(caller, (void *)&address, sizeof address));
    join_over(caller, 1);
}

/* Threads of two processes meet again and again, so that links end while other meetings need them. */
struct line { MPI_Comm self; char port[MPI_MAX_PORT_NAME]; int is_child; };

static void *meet_often(void *argument) {
    struct line *line = argument;
    EACH(round, 60) {
        MPI_Comm inter;
        (line->is_child ? MPI_Comm_connect : MPI_Comm_accept)(line->port, NO_INFO, 0, line->self, &inter);
        CHECK_EQ(sum_over(inter, round + line->is_child), round + !line->is_child);
        (round % 2 ? MPI_Comm_free : MPI_Comm_disconnect)(&inter);
    }
    return NULL;
}

static void meet_in_threads(MPI_Comm inter, int is_child) {
    struct line lines[3];
    pthread_t threads[3];
    EACH(i, 3) {
        lines[i] = (struct line){GET(MPI_Comm, MPI_Comm_dup, SELF), .is_child = is_child};
        if (!is_child) MPI_Open_port(NO_INFO, lines[i].port);
        MPI_Bcast(lines[i].port, MPI_MAX_PORT_NAME, MPI_CHAR, is_child ? 0 : MPI_ROOT, inter);
    }
    MPI_Comm_disconnect(&inter);
    EACH(i, 3) pthread_create(&threads[i], NULL, meet_often, &lines[i]);
    EACH(i, 3) {
        pthread_join(threads[i], NULL), MPI_Comm_free(&lines[i].self);
        if (!is_child) MPI_Close_port(lines[i].port);
    }
}

CASE(threads) {
    if (me == 0) meet_in_threads(spawn(SELF, 1, "threads"), 0);
}

static int count_files(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int count_mappings(void) {
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int c; (c = getc(maps)) != EOF;) count += c == '\n';
    fclose(maps);
    return count;
}

/* SPAWNS sets how many. The last few children may still be on their way out at either count. */
CASE(leaks) {
    int spawns = getenv("SPAWNS") ? atoi(getenv("SPAWNS")) : 40, files = 0, mappings = 0;
    long heap = 0;
    EACH(round, me ? 0 : 20 + spawns) {
        if (round == 20) files = count_files(), mappings = count_mappings(), heap = mallinfo2().uordblks;
        MPI_Comm child = spawn(SELF, 1, round % 2 ? "free" : "disconnect");
        (round % 2 ? MPI_Comm_free : MPI_Comm_disconnect)(&child);
    }
    if (me) return;
    files = count_files() - files, mappings = count_mappings() - mappings, heap = mallinfo2().uordblks - heap;
    DESCRIBE("%d more files, %d more mappings, %ld more bytes", files, mappings, heap);
    CHECK(files < 15 && mappings < 30 && heap < 40000);
}

static void play(const char *role, char **words) {
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    me = rank_in(WORLD), ranks = size_of(WORLD);
    DESCRIBE("child as %s", role);
    if (!strcmp(role, "merge")) work_together(parent, 1, exercise);
    if (!strcmp(role, "storage")) work_together(parent, 1, use_window_and_file);
    if (!strcmp(role, "first")) {
        MPI_Comm side = merged(parent, 1);
        meet_third_job(side, MPI_COMM_NULL, 0);
        MPI_Comm_disconnect(&side), MPI_Comm_disconnect(&parent);
    }
    if (!strcmp(role, "second")) meet_third_job(WORLD, parent, 1), MPI_Comm_disconnect(&parent);
    if (!strcmp(role, "report")) report(parent, words);
    if (!strcmp(role, "client")) client(parent);
    if (!strcmp(role, "join")) call_and_join(parent);
    if (!strcmp(role, "threads")) meet_in_threads(parent, 1);
    if (!strcmp(role, "disconnect")) MPI_Comm_disconnect(&parent);
}

int main(int argc, char **argv) {
    program = argv[0];
    if (argc < 3 || strcmp(argv[1], "as")) return run_cases(argc, argv);
    GET(int, MPI_Init_thread, NULL, NULL, THREAD_LEVEL);
    play(argv[2], argv + 3);
    MPI_Finalize();
    return failures > 0;
}
