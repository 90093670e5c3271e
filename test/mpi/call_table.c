/*
 * The rows of the table in docs/calls.md, for scripts/call_table.sh, which holds them against it.
 * A row has one function, which makes one of the row's calls for each number of a form.
 *
 *   call_table list            prints each row's name and its number of forms, with no MPI job
 *   call_table run ROW...      checks the data of every form, and prints where it went
 *   call_table fail ROW FORM   runs one form on host memory, and then on the device
 */
#include "support.h"

#include <dlfcn.h>
#include <limits.h>
#include <mpi-ext.h>
#include <signal.h>
#include <unistd.h>

/* Above bounce_limit, up to which a lone message between ranks on one card takes the host. */
#define SIZE (MIB + 64 * KIB)
#define COUNT ((int) (SIZE / sizeof(int)))
#define WORLD MPI_COMM_WORLD
#define HAS_MPI_4 (OMPI_MAJOR_VERSION >= 5)
#define MAY_HAVE_ROMIO (OMPI_MAJOR_VERSION < 6)

typedef struct {
    const char *name;
    void (*function)(int form);
    int forms;
    /* A function of MPI that not every series has. */
    const char *symbol;
} row_t;

/* The form under way. `out` holds this rank's pattern, and `in` one that nobody sends. */
static struct {
    const char *row;
    int form;
    gpu_kind_t kind;
    uint64_t turn;
    uint64_t device_bytes;
} trial;
static gpu_buffer_t out;
static gpu_buffer_t in;
static int peer;

/* Where the data went */

static uint64_t device_bytes(void)
{
    return gpu_is_emulated() ? gpu_link_bytes(0, 0) : 0;
}

static void watch(void)
{
    counters_mark();
    trial.device_bytes = device_bytes();
    MPI_Barrier(WORLD);
}

/*
 * The counters see messages, collectives and some accesses. The emulator sees every byte that goes
 * from device memory to device memory, so data that has arrived without doing so was on the host.
 */
static const char *path_of(size_t size)
{
    uint64_t copied = device_bytes() - trial.device_bytes;
    MPI_Allreduce(MPI_IN_PLACE, &copied, 1, MPI_UINT64_T, MPI_SUM, WORLD);
    uint64_t by_host = counter_total("host_bytes");
    by_host += counter_total("eager_bytes");
    by_host += counter_total("host_staged_bytes");
    uint64_t by_device = counter_total("direct_bytes");
    by_device += counter_total("staged_bytes");
    /* MPI's own messages are far smaller. */
    if (by_host >= SIZE / 4 || counter_total("coll_staged_calls") > 0) {
        return "through the host";
    }
    /* An accumulate takes more than one access, and passes through the host between them. */
    bool one_access_each = counter_total("window_direct") == (uint64_t) world_size;
    if (by_device >= size || one_access_each || counter_total("coll_device_calls") > 0) {
        CHECK(!gpu_is_emulated() || copied >= size);
        return "on the device";
    }
    return !gpu_is_emulated() ? "not counted"
           : copied >= size   ? "on the device"
                              : "through the host";
}

/* Since `watch`, at least `size` bytes have reached their destination. */
static void report(size_t size)
{
    MPI_Barrier(WORLD);
    const char *path = path_of(size);
    if (world_rank == 0 && trial.kind == GPU_DEVICE) {
        printf("path|%s|%d|%s\n", trial.row, trial.form, path);
    }
}

static uint64_t own_seed(void)
{
    return seed_of(trial.turn, world_rank);
}

static uint64_t peer_seed(void)
{
    return seed_of(trial.turn, peer);
}

static void report_arrival(gpu_buffer_t buffer, uint64_t seed)
{
    report(buffer.size);
    CHECK_DATA(buffer, seed);
}

/* Point-to-point */

typedef int (*send_t)(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int (*request_send_t)(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

/* The receive is posted first, as a ready send needs. */
static void send_in_form(int form, send_t blocking, request_send_t start, request_send_t init)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    watch();
    MPI_Irecv(in.data, COUNT, MPI_INT, peer, 0, WORLD, &requests[0]);
    MPI_Barrier(WORLD);
    if (form == BLOCKING) {
        blocking(out.data, COUNT, MPI_INT, peer, 0, WORLD);
    } else if (form == NONBLOCKING) {
        start(out.data, COUNT, MPI_INT, peer, 0, WORLD, &requests[1]);
    } else {
        init(out.data, COUNT, MPI_INT, peer, 0, WORLD, &requests[1]);
        MPI_Start(&requests[1]);
    }
    wait_all(2, requests);
    report_arrival(in, peer_seed());
    if (form == PERSISTENT) {
        MPI_Request_free(&requests[1]);
    }
}

static void standard_send(int form)
{
    send_in_form(form, MPI_Send, MPI_Isend, MPI_Send_init);
}

static void synchronous_send(int form)
{
    send_in_form(form, MPI_Ssend, MPI_Issend, MPI_Ssend_init);
}

static void ready_send(int form)
{
    send_in_form(form, MPI_Rsend, MPI_Irsend, MPI_Rsend_init);
}

static void send_through(gpu_kind_t attached_kind, int form)
{
    gpu_buffer_t attached = gpu_alloc(attached_kind, 2 * SIZE);
    void *address = NULL;
    int size = 0;
    MPI_Buffer_attach(attached.data, (int) attached.size);
    send_in_form(form, MPI_Bsend, MPI_Ibsend, MPI_Bsend_init);
    MPI_Buffer_detach(&address, &size);
    gpu_free(attached);
}

static void buffered_send(int form)
{
    send_through(GPU_HOST, form);
}

static void attach_device_memory(int form)
{
    send_through(trial.kind, form);
}

static void receive(int form)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    watch();
    start_send(out, peer, 0, &requests[0]);
    if (form == BLOCKING) {
        receive_buffer(in, peer, 0);
    } else if (form == NONBLOCKING) {
        start_receive(in, peer, 0, &requests[1]);
    } else {
        MPI_Recv_init(in.data, SIZE, MPI_BYTE, peer, 0, WORLD, &requests[1]);
        MPI_Start(&requests[1]);
    }
    wait_all(2, requests);
    report_arrival(in, peer_seed());
    if (form == PERSISTENT) {
        MPI_Request_free(&requests[1]);
    }
}

static void matched_receive(int form)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Message message = MPI_MESSAGE_NULL;
    watch();
    start_send(out, peer, 0, &requests[0]);
    MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
    if (form == BLOCKING) {
        MPI_Mrecv(in.data, SIZE, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    } else {
        MPI_Imrecv(in.data, SIZE, MPI_BYTE, &message, &requests[1]);
    }
    wait_all(2, requests);
    report_arrival(in, peer_seed());
}

static void sendrecv(int form)
{
    (void) form;
    watch();
    MPI_Sendrecv(out.data, COUNT, MPI_INT, peer, 0, in.data, COUNT, MPI_INT, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    report_arrival(in, peer_seed());
}

static void sendrecv_replace(int form)
{
    (void) form;
    watch();
    MPI_Sendrecv_replace(out.data, COUNT, MPI_INT, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    report_arrival(out, peer_seed());
}

#if HAS_MPI_4
#    define IN_MPI_4(function) function
#    define INIT(Name) MPI_##Name##_init

static void isendrecv(int form)
{
    MPI_Request request = MPI_REQUEST_NULL;
    (void) form;
    watch();
    MPI_Isendrecv(out.data, COUNT, MPI_INT, peer, 0, in.data, COUNT, MPI_INT, peer, 0, WORLD,
                  &request);
    wait_all(1, &request);
    report_arrival(in, peer_seed());
}

static void isendrecv_replace(int form)
{
    MPI_Request request = MPI_REQUEST_NULL;
    (void) form;
    watch();
    MPI_Isendrecv_replace(out.data, COUNT, MPI_INT, peer, 0, peer, 0, WORLD, &request);
    wait_all(1, &request);
    report_arrival(out, peer_seed());
}

static void partitioned(int form)
{
    const int partitions = 2;
    gpu_buffer_t sent = gpu_alloc(trial.kind, partitions * SIZE);
    gpu_buffer_t received = gpu_alloc(trial.kind, partitions * SIZE);
    MPI_Request requests[2];
    (void) form;
    gpu_fill(sent, own_seed());
    gpu_fill(received, own_seed());
    watch();
    MPI_Psend_init(sent.data, partitions, COUNT, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL,
                   &requests[0]);
    MPI_Precv_init(received.data, partitions, COUNT, MPI_INT, peer, 0, WORLD, MPI_INFO_NULL,
                   &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, partitions - 1, requests[0]);
    wait_all(2, requests);
    report_arrival(received, peer_seed());
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    gpu_free(sent);
    gpu_free(received);
}
#else
#    define IN_MPI_4(function) NULL
#    define INIT(Name) MPIX_##Name##_init
#endif

/* Collectives. The number of a form runs through the three forms of each collective in turn. */

#define FORMS_OF(collectives) (FORM_COUNT * (collectives))

static call_t collective_in(int form, collective_t first)
{
    collective_t collective = first + form / FORM_COUNT;
    /* These draw the size of each block, down to a half. */
    bool varies = collective == ALLGATHERV || collective == ALLTOALLV || collective == GATHERV ||
                  collective == SCATTERV || collective == REDUCE_SCATTER;
    return call_of(collective, form % FORM_COUNT, WORLD, trial.kind, varies ? 2 * COUNT : COUNT);
}

static void perform(call_t call)
{
    call_open(&call);
    call_load(&call);
    watch();
    call_start(&call);
    call_wait(&call);
    report(SIZE);
    call_check(&call);
    call_close(&call);
}

/* Every collective is in place in one or two of its forms. */
static void perform_some_in_place(call_t call)
{
    call.in_place = trial.form % 2 == 1;
    perform(call);
}

static void broadcast(int form)
{
    perform(collective_in(form, BCAST));
}

static void allgather(int form)
{
    perform_some_in_place(collective_in(form, ALLGATHER));
}

static void gather_or_scatter(int form)
{
    perform_some_in_place(collective_in(form, GATHER));
}

static void alltoall(int form)
{
    perform(collective_in(form, ALLTOALL));
}

static void alltoall_in_place(int form)
{
    call_t call = collective_in(form, ALLTOALL);
    call.in_place = true;
    perform(call);
}

static void alltoallw(int form)
{
    call_t call = collective_in(form, ALLTOALLV);
    call.by_types = true;
    perform(call);
}

static void alltoallw_in_place(int form)
{
    call_t call = collective_in(form, ALLTOALLV);
    call.by_types = true;
    call.in_place = true;
    perform(call);
}

#define NEIGHBOR(name, ...)                                                                        \
    (form == BLOCKING      ? MPI_Neighbor_##name(__VA_ARGS__, graph)                               \
     : form == NONBLOCKING ? MPI_Ineighbor_##name(__VA_ARGS__, graph, request)                     \
                           : INIT(Neighbor_##name)(__VA_ARGS__, graph, MPI_INFO_NULL, request))

static int call_neighbor(int collective, form_t form, MPI_Comm graph, MPI_Request *request)
{
    /* A request may read these until it is freed. */
    static const int count = COUNT;
    static const int first = 0;
    static const MPI_Aint offset = 0;
    static MPI_Datatype type = MPI_INT;
    switch (collective) {
    case 0:
        return NEIGHBOR(allgather, out.data, count, type, in.data, count, type);
    case 1:
        return NEIGHBOR(allgatherv, out.data, count, type, in.data, &count, &first, type);
    case 2:
        return NEIGHBOR(alltoall, out.data, count, type, in.data, count, type);
    case 3:
        return NEIGHBOR(alltoallv, out.data, &count, &first, type, in.data, &count, &first, type);
    default:
        return NEIGHBOR(alltoallw, out.data, &count, &offset, &type, in.data, &count, &offset,
                        &type);
    }
}

static void neighborhood(int form)
{
    const int weight = 1;
    MPI_Comm graph = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, &weight, 1, &peer, &weight, MPI_INFO_NULL, 0,
                                   &graph);
    watch();
    call_neighbor(form / FORM_COUNT, form % FORM_COUNT, graph, &request);
    if (form % FORM_COUNT == PERSISTENT) {
        MPI_Start(&request);
    }
    wait_all(1, &request);
    report_arrival(in, peer_seed());
    if (request != MPI_REQUEST_NULL) {
        MPI_Request_free(&request);
    }
    MPI_Comm_free(&graph);
}

static void reduce_with(call_t call, const char *op, const char *element)
{
    call.pairing = pairing_named(op, element);
    call.count /= (int) (call.pairing.element->size / sizeof(int));
    perform_some_in_place(call);
}

static void predefined_op(int form)
{
    reduce_with(collective_in(form, ALLREDUCE), "sum", "double");
}

static void users_op(int form)
{
    reduce_with(collective_in(form, ALLREDUCE), "add", "dense");
}

static void long_double(int form)
{
    reduce_with(collective_in(form, ALLREDUCE), "sum", "long_double");
}

static void local_predefined_op(int form)
{
    reduce_with(collective_in(form, REDUCE_LOCAL), "sum", "double");
}

static void local_users_op(int form)
{
    reduce_with(collective_in(form, REDUCE_LOCAL), "add", "dense");
}

/* The even ranks are one group and the odd ranks the other. Rank 0 is the root. */
static void perform_between_groups(call_t call)
{
    MPI_Comm group = MPI_COMM_NULL;
    int side = world_rank % 2;
    MPI_Comm_split(WORLD, side, 0, &group);
    MPI_Intercomm_create(group, 0, WORLD, 1 - side, 0, &call.comm);
    call.root = side == 1 ? 0 : world_rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    perform(call);
    MPI_Comm_free(&call.comm);
    MPI_Comm_free(&group);
}

static void reduce_between_groups(int form)
{
    perform_between_groups(collective_in(form, ALLREDUCE));
}

static const collective_t gathers[] = {ALLGATHER, ALLGATHERV, GATHER, GATHERV, SCATTER, SCATTERV};

static void gather_between_groups(int form)
{
    perform_between_groups(collective_in(BLOCKING, gathers[form]));
}

static void start_gather_between_groups(int form)
{
    perform_between_groups(collective_in(NONBLOCKING + form % 2, gathers[form / 2]));
}

static void move_between_groups(int form)
{
    static const collective_t collectives[] = {BCAST, ALLTOALL, ALLTOALLV, ALLTOALLV};
    call_t call = collective_in(form % FORM_COUNT, collectives[form / FORM_COUNT]);
    call.by_types = form >= FORMS_OF(3);
    perform_between_groups(call);
}

/* Windows */

typedef enum {
    ON_DEVICE,
    ATTACHED_ON_DEVICE,
    ON_HOST,
    ALLOCATED,
    ALLOCATED_SHARED
} exposure_t;

typedef struct {
    MPI_Win handle;
    gpu_buffer_t memory;
    exposure_t exposure;
    /* Where the peer's memory starts. */
    MPI_Aint start;
} window_t;

static void say_error(int error)
{
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(error, text, &length);
    FAIL("got an MPI error: %s", text);
}

static void on_window_error(MPI_Win *window, int *error, ...)
{
    (void) window;
    say_error(*error);
}

/* Its memory holds what `out` does. */
static window_t open_window(exposure_t exposure)
{
    window_t window = {.exposure = exposure, .memory = {.size = SIZE, .kind = GPU_HOST}};
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (exposure == ALLOCATED) {
        MPI_Win_allocate(SIZE, 1, MPI_INFO_NULL, WORLD, &window.memory.data, &window.handle);
    } else if (exposure == ALLOCATED_SHARED) {
        MPI_Win_allocate_shared(SIZE, 1, MPI_INFO_NULL, WORLD, &window.memory.data, &window.handle);
    } else if (exposure == ATTACHED_ON_DEVICE) {
        window.memory = gpu_alloc(trial.kind, SIZE);
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window.handle);
    } else {
        window.memory = gpu_alloc(exposure == ON_HOST ? GPU_HOST : trial.kind, SIZE);
        MPI_Win_create(window.memory.data, SIZE, 1, MPI_INFO_NULL, WORLD, &window.handle);
    }
    MPI_Win_create_errhandler(on_window_error, &handler);
    MPI_Win_set_errhandler(window.handle, handler);
    MPI_Errhandler_free(&handler);
    if (exposure == ATTACHED_ON_DEVICE) {
        MPI_Win_attach(window.handle, window.memory.data, SIZE);
        MPI_Get_address(window.memory.data, &window.start);
        MPI_Sendrecv_replace(&window.start, 1, MPI_AINT, peer, 0, peer, 0, WORLD,
                             MPI_STATUS_IGNORE);
    }
    gpu_fill(window.memory, own_seed());
    return window;
}

static void begin_access(window_t window)
{
    watch();
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window.handle);
}

static void end_access(window_t window, MPI_Request request, size_t size)
{
    wait_all(1, &request);
    MPI_Win_unlock(peer, window.handle);
    report(size);
}

static void close_window(window_t window)
{
    if (window.exposure == ATTACHED_ON_DEVICE) {
        MPI_Win_detach(window.handle, window.memory.data);
    }
    MPI_Win_free(&window.handle);
    if (window.exposure != ALLOCATED && window.exposure != ALLOCATED_SHARED) {
        gpu_free(window.memory);
    }
}

#define COPIES 4
#define ACCUMULATES 5
#define FETCH_AND_OP (ACCUMULATES - 1)

static void put_or_get(int form, exposure_t exposure)
{
    window_t window = open_window(exposure);
    MPI_Win handle = window.handle;
    MPI_Request request = MPI_REQUEST_NULL;
    begin_access(window);
    switch (form) {
    case 0:
        MPI_Put(out.data, COUNT, MPI_INT, peer, window.start, COUNT, MPI_INT, handle);
        break;
    case 1:
        MPI_Get(in.data, COUNT, MPI_INT, peer, window.start, COUNT, MPI_INT, handle);
        break;
    case 2:
        MPI_Rput(out.data, COUNT, MPI_INT, peer, window.start, COUNT, MPI_INT, handle, &request);
        break;
    default:
        MPI_Rget(in.data, COUNT, MPI_INT, peer, window.start, COUNT, MPI_INT, handle, &request);
    }
    end_access(window, request, SIZE);
    CHECK_DATA(form % 2 == 0 ? window.memory : in, peer_seed());
    close_window(window);
}

/* The first `size` bytes of the window must be the two ranks' patterns, combined by MPI_BXOR. */
static void check_combined(window_t window, size_t size)
{
    gpu_buffer_t seen = gpu_alloc(GPU_HOST, SIZE);
    gpu_buffer_t added = gpu_alloc(GPU_HOST, SIZE);
    gpu_read(seen.data, window.memory);
    gpu_fill(added, peer_seed());
    for (size_t i = 0; i < size; i++) {
        seen.data[i] = (char) (seen.data[i] ^ added.data[i]);
    }
    CHECK_DATA(seen, own_seed());
    gpu_free(seen);
    gpu_free(added);
}

static void accumulate(int form, exposure_t exposure)
{
    window_t window = open_window(exposure);
    MPI_Win handle = window.handle;
    MPI_Request request = MPI_REQUEST_NULL;
    size_t size = form == FETCH_AND_OP ? sizeof(int) : SIZE;
    begin_access(window);
    switch (form) {
    case 0:
        MPI_Accumulate(out.data, COUNT, MPI_INT, peer, 0, COUNT, MPI_INT, MPI_BXOR, handle);
        break;
    case 1:
        MPI_Raccumulate(out.data, COUNT, MPI_INT, peer, 0, COUNT, MPI_INT, MPI_BXOR, handle,
                        &request);
        break;
    case 2:
        MPI_Get_accumulate(out.data, COUNT, MPI_INT, in.data, COUNT, MPI_INT, peer, 0, COUNT,
                           MPI_INT, MPI_BXOR, handle);
        break;
    case 3:
        MPI_Rget_accumulate(out.data, COUNT, MPI_INT, in.data, COUNT, MPI_INT, peer, 0, COUNT,
                            MPI_INT, MPI_BXOR, handle, &request);
        break;
    default:
        MPI_Fetch_and_op(out.data, in.data, MPI_INT, peer, 0, MPI_BXOR, handle);
    }
    end_access(window, request, size);
    check_combined(window, size);
    if (form >= 2) {
        CHECK_DATA(gpu_slice(in, 0, size), peer_seed());
    }
    close_window(window);
}

static void compare_and_swap(exposure_t exposure)
{
    window_t window = open_window(exposure);
    gpu_buffer_t expected = gpu_alloc(trial.kind, sizeof(int));
    gpu_fill(expected, peer_seed());
    begin_access(window);
    MPI_Compare_and_swap(out.data, expected.data, in.data, MPI_INT, peer, window.start,
                         window.handle);
    end_access(window, MPI_REQUEST_NULL, sizeof(int));
    CHECK_DATA(gpu_slice(window.memory, 0, sizeof(int)), peer_seed());
    CHECK_DATA(gpu_slice(in, 0, sizeof(int)), peer_seed());
    gpu_free(expected);
    close_window(window);
}

static void device_window_copy(int form)
{
    put_or_get(form % COPIES, form < COPIES ? ON_DEVICE : ATTACHED_ON_DEVICE);
}

static void device_window_accumulate(int form)
{
    accumulate(form, ON_DEVICE);
}

static void device_window_swap(int form)
{
    (void) form;
    compare_and_swap(ON_DEVICE);
}

static void host_window_copy(int form)
{
    put_or_get(form, ON_HOST);
}

static void host_window_accumulate(int form)
{
    accumulate(form, ON_HOST);
}

static void host_window_atomic(int form)
{
    if (form == 0) {
        accumulate(FETCH_AND_OP, ON_HOST);
    } else {
        compare_and_swap(ON_HOST);
    }
}

static void allocated_window_copy(int form)
{
    put_or_get(form % COPIES, form < COPIES ? ALLOCATED : ALLOCATED_SHARED);
}

static void allocated_window_accumulate(int form)
{
    accumulate(form % ACCUMULATES, form < ACCUMULATES ? ALLOCATED : ALLOCATED_SHARED);
}

static void allocated_window_swap(int form)
{
    compare_and_swap(form == 0 ? ALLOCATED : ALLOCATED_SHARED);
}

/* Packing. Form 0 packs and form 1 unpacks. */

static void pack_between(int form, gpu_kind_t data_kind, gpu_kind_t packed_kind)
{
    gpu_buffer_t from = gpu_alloc(form == 0 ? data_kind : packed_kind, SIZE);
    gpu_buffer_t to = gpu_alloc(form == 0 ? packed_kind : data_kind, SIZE);
    int position = 0;
    gpu_fill(from, own_seed());
    gpu_fill(to, peer_seed());
    watch();
    if (form == 0) {
        MPI_Pack(from.data, COUNT, MPI_INT, to.data, SIZE, &position, WORLD);
    } else {
        MPI_Unpack(from.data, SIZE, &position, to.data, COUNT, MPI_INT, WORLD);
    }
    report_arrival(to, own_seed());
    gpu_free(from);
    gpu_free(to);
}

static void pack_on_device(int form)
{
    pack_between(form, trial.kind, trial.kind);
}

static void pack_device_data(int form)
{
    pack_between(form, trial.kind, GPU_HOST);
}

static void pack_host_data(int form)
{
    pack_between(form, GPU_HOST, trial.kind);
}

/* The other direction of each form runs on host memory. */
static void pack_external(int form)
{
    gpu_buffer_t plain = gpu_alloc(GPU_HOST, SIZE);
    gpu_buffer_t packed = gpu_alloc(GPU_HOST, SIZE);
    gpu_buffer_t from = form == 0 ? out : plain;
    gpu_buffer_t to = form == 0 ? plain : in;
    MPI_Aint position = 0;
    gpu_fill(plain, form == 0 ? peer_seed() : own_seed());
    watch();
    MPI_Pack_external("external32", from.data, COUNT, MPI_INT, packed.data, SIZE, &position);
    position = 0;
    MPI_Unpack_external("external32", packed.data, SIZE, &position, to.data, COUNT, MPI_INT);
    report_arrival(to, own_seed());
    gpu_free(plain);
    gpu_free(packed);
}

/* Files. Even forms write and odd forms read. */

typedef enum {
    AT_OFFSET,
    AT_OWN_POINTER,
    AT_SHARED_POINTER,
    STARTED,
    ALL,
    ALL_SPLIT,
    ORDERED,
    /* With ROMIO it crashes on host memory too. */
    ALL_STARTED,
    FILE_CALL_COUNT
} file_call_t;

#define FILE_CALL(verb)                                                                            \
    static void verb##_by(file_call_t call, MPI_File file, MPI_Offset at, void *data)              \
    {                                                                                              \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        MPI_Status status;                                                                         \
        if (call == AT_OFFSET) {                                                                   \
            MPI_File_##verb##_at(file, at, data, COUNT, MPI_INT, &status);                         \
        } else if (call == AT_OWN_POINTER) {                                                       \
            MPI_File_seek(file, at, MPI_SEEK_SET);                                                 \
            MPI_File_##verb(file, data, COUNT, MPI_INT, &status);                                  \
        } else if (call == AT_SHARED_POINTER) {                                                    \
            MPI_File_##verb##_shared(file, data, COUNT, MPI_INT, &status);                         \
        } else if (call == STARTED) {                                                              \
            MPI_File_i##verb##_at(file, at, data, COUNT, MPI_INT, &request);                       \
        } else if (call == ALL) {                                                                  \
            MPI_File_##verb##_at_all(file, at, data, COUNT, MPI_INT, &status);                     \
        } else if (call == ALL_STARTED) {                                                          \
            MPI_File_i##verb##_at_all(file, at, data, COUNT, MPI_INT, &request);                   \
        } else if (call == ALL_SPLIT) {                                                            \
            MPI_File_##verb##_at_all_begin(file, at, data, COUNT, MPI_INT);                        \
            MPI_File_##verb##_at_all_end(file, data, &status);                                     \
        } else {                                                                                   \
            MPI_File_##verb##_ordered(file, data, COUNT, MPI_INT, &status);                        \
        }                                                                                          \
        wait_all(1, &request);                                                                     \
    }

FILE_CALL(write)
FILE_CALL(read)

static void on_file_error(MPI_File *file, int *error, ...)
{
    (void) file;
    say_error(*error);
}

static MPI_File open_file(MPI_Comm comm)
{
    char path[PATH_MAX];
    MPI_File file = MPI_FILE_NULL;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    const char *directory = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/file-%d-%d", directory != NULL ? directory : ".",
             (int) trial.turn, comm == WORLD ? 0 : world_rank);
    MPI_File_create_errhandler(on_file_error, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    return file;
}

/* The other direction of each form runs on host memory. */
static void use_file(int form, file_call_t first)
{
    file_call_t call = first + form / 2;
    bool is_collective = call >= ALL;
    MPI_File file = open_file(is_collective ? WORLD : MPI_COMM_SELF);
    MPI_Offset at = is_collective ? world_rank * (MPI_Offset) SIZE : 0;
    gpu_buffer_t plain = gpu_alloc(GPU_HOST, SIZE);
    gpu_fill(plain, form % 2 == 0 ? peer_seed() : own_seed());
    if (form % 2 == 0) {
        watch();
        write_by(call, file, at, out.data);
        report(SIZE);
        read_by(AT_OFFSET, file, at, plain.data);
        CHECK_DATA(plain, own_seed());
    } else {
        write_by(AT_OFFSET, file, at, plain.data);
        watch();
        read_by(call, file, at, in.data);
        report_arrival(in, own_seed());
    }
    MPI_File_close(&file);
    gpu_free(plain);
}

static void independent_io(int form)
{
    use_file(form, AT_OFFSET);
}

static void collective_io(int form)
{
    use_file(form, ALL);
}

static const row_t rows[] = {
    {"Standard sends", standard_send, FORM_COUNT, NULL},
    {"Synchronous sends", synchronous_send, FORM_COUNT, NULL},
    {"Ready sends", ready_send, FORM_COUNT, NULL},
    {"Buffered sends", buffered_send, FORM_COUNT, NULL},
    {"Device memory as the attached buffer", attach_device_memory, 1, NULL},
    {"Receives", receive, FORM_COUNT, NULL},
    {"Matched receives", matched_receive, 2, NULL},
    {"Send-receive", sendrecv, 1, NULL},
    {"Nonblocking send-receive", IN_MPI_4(isendrecv), 1, "MPI_Isendrecv"},
    {"Send-receive in one buffer", sendrecv_replace, 1, NULL},
    {"Nonblocking send-receive in one buffer", IN_MPI_4(isendrecv_replace), 1,
     "MPI_Isendrecv_replace"},
    {"Partitioned messages", IN_MPI_4(partitioned), 1, "MPI_Psend_init"},

    {"Broadcast", broadcast, FORMS_OF(1), NULL},
    {"Gathers and scatters", gather_or_scatter, FORMS_OF(4), NULL},
    {"All-gathers", allgather, FORMS_OF(2), NULL},
    {"All-to-all", alltoall, FORMS_OF(2), NULL},
    {"All-to-all in place", alltoall_in_place, FORMS_OF(2), NULL},
    {"All-to-all by types", alltoallw, FORMS_OF(1), NULL},
    {"All-to-all by types, in place", alltoallw_in_place, FORMS_OF(1), NULL},
    {"Neighbourhood collectives", neighborhood, FORMS_OF(5), NULL},
    {"Reductions with a predefined op", predefined_op, FORMS_OF(6), NULL},
    {"Reductions with a user's op", users_op, FORMS_OF(6), NULL},
    {"Reductions of long double", long_double, FORMS_OF(1), NULL},
    {"Local reduction with a predefined op", local_predefined_op, 1, NULL},
    {"Local reduction with a user's op", local_users_op, 1, NULL},
    {"Reductions between groups", reduce_between_groups, FORMS_OF(4), NULL},
    {"Blocking gathers and scatters between groups", gather_between_groups, 6, NULL},
    {"Other gathers and scatters between groups", start_gather_between_groups, 2 * 6, NULL},
    {"Broadcast and all-to-all between groups", move_between_groups, FORMS_OF(4), NULL},

    {"Put and get in a device window", device_window_copy, 2 * COPIES, NULL},
    {"Accumulates in a device window", device_window_accumulate, ACCUMULATES, NULL},
    {"Compare-and-swap in a device window", device_window_swap, 1, NULL},
    {"Put and get in a host window", host_window_copy, COPIES, NULL},
    {"Accumulates in a host window", host_window_accumulate, ACCUMULATES - 1, NULL},
    {"Atomics in a host window", host_window_atomic, 2, NULL},
    {"Put and get in an allocated window", allocated_window_copy, 2 * COPIES, NULL},
    {"Accumulates in an allocated window", allocated_window_accumulate, 2 * ACCUMULATES, NULL},
    {"Compare-and-swap in an allocated window", allocated_window_swap, 2, NULL},

    {"Packing with both buffers on the device", pack_on_device, 2, NULL},
    {"Packing with the packed buffer on the host", pack_device_data, 2, NULL},
    {"Packing with the data on the host", pack_host_data, 2, NULL},
    {"External packing", pack_external, 2, NULL},

    {"Independent I/O with ompio", independent_io, 2 * ALL, NULL},
    {"Collective I/O with ompio", collective_io, 2 * (FILE_CALL_COUNT - ALL), NULL},
    {"Independent I/O with ROMIO", independent_io, MAY_HAVE_ROMIO ? 2 * ALL : 0, NULL},
    {"Collective I/O with ROMIO", collective_io, MAY_HAVE_ROMIO ? 2 * (ALL_STARTED - ALL) : 0,
     NULL},
};

static const row_t *row_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(rows[i].name, name) == 0) {
            return &rows[i];
        }
    }
    FAIL("there is no row '%s'", name);
}

static void run_form(const row_t *row, int form, gpu_kind_t kind)
{
    test_step("%s, form %d, on %s memory", row->name, form, gpu_kind_name(kind));
    trial.row = row->name;
    trial.form = form;
    trial.kind = kind;
    trial.turn = next_turn();
    out = gpu_alloc(kind, SIZE);
    in = gpu_alloc(kind, SIZE);
    gpu_fill(out, own_seed());
    gpu_fill(in, seed_of(next_turn(), world_rank));
    row->function(form);
    gpu_free(out);
    gpu_free(in);
}

/* In place of Open MPI's and the sanitizer's, which are slow and would report the crash. */
static void on_crash(int signal_number)
{
    static const char text[] = "the call crashed\n";
    (void) signal_number;
    _exit(write(STDOUT_FILENO, text, sizeof text - 1) < 0 ? 2 : 1);
}

static void run_failing_form(const row_t *row, int form)
{
    run_form(row, form, GPU_HOST);
    test_note("the call works on host memory");
    MPI_Barrier(WORLD);
    signal(SIGSEGV, on_crash);
    signal(SIGBUS, on_crash);
    signal(SIGABRT, on_crash);
    run_form(row, form, GPU_DEVICE);
}

/* A row that this Open MPI lacks has no forms. */
static void list_rows(void)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        bool exists = rows[i].symbol == NULL || dlsym(RTLD_DEFAULT, rows[i].symbol) != NULL;
        CHECK(exists == (rows[i].function != NULL));
        printf("%s|%d\n", rows[i].name, exists ? rows[i].forms : 0);
    }
}

int main(int argc, char **argv)
{
    CHECK_AT_LEAST(argc, 2);
    if (strcmp(argv[1], "list") == 0) {
        list_rows();
        return EXIT_SUCCESS;
    }
    test_start();
    test_skip_if(!gpu_runs_our_kernels(), "the table is for cards that run gpuipc's kernels");
    test_report_mpi_errors();
    operands_open();
    CHECK(world_size % 2 == 0);
    peer = world_rank ^ 1;
    if (strcmp(argv[1], "fail") == 0) {
        CHECK_EQUAL(argc, 4);
        run_failing_form(row_named(argv[2]), (int) strtol(argv[3], NULL, 10));
        return test_finish();
    }
    for (int i = 2; i < argc; i++) {
        const row_t *row = row_named(argv[i]);
        for (int form = 0; form < row->forms; form++) {
            run_form(row, form, GPU_DEVICE);
        }
    }
    return test_finish();
}
