#include "wraps/device_copies.h"

#include "accelerator_component.h"
#include "compat/ob1.h"
#include "runtime.h"

static _Atomic bool notes_receives;
static _Thread_local gpuipc_fragment_copies_t *current;
static _Thread_local const void *last_checked;

bool gpuipc_receives_are_noted(void)
{
    return atomic_load_explicit(&notes_receives, memory_order_relaxed);
}

const void *gpuipc_last_checked_address(void)
{
    return last_checked;
}

void gpuipc_fragment_begin(gpuipc_fragment_copies_t *copies, const gpuipc_fragment_t *fragment)
{
    copies->fragment = fragment;
    copies->source = NULL;
    copies->outer = current;
    copies->has_begun = false;
    current = copies;
    if (copies->outer != NULL && copies->outer->has_begun) {
        gpuipc_packing_flush(&copies->outer->packing);
    }
}

void gpuipc_fragment_end(gpuipc_fragment_copies_t *copies)
{
    if (copies->has_begun) {
        gpuipc_packing_end(&copies->packing);
    }
    current = copies->outer;
}

#if OPAL_MAJOR_VERSION != 4 || OPAL_CUDA_SUPPORT

static bool wrapped;

/* ob1 asks this of every buffer argument, when it is posted or matched. NULL is MPI_BOTTOM. */
static bool check_argument(const void *address, gpuipc_buffer_t *buffer)
{
    buffer->kind = GPUIPC_MEMORY_HOST;
    if (gpuipc_runtime.engine == NULL) {
        return false;
    }
    if (address != NULL) {
        gpuipc_query(&gpuipc_runtime.env, address, buffer);
    }
    bool on_device = buffer->kind != GPUIPC_MEMORY_HOST;
    if (on_device || address == NULL) {
        gpuipc_posts_note_argument(&gpuipc_runtime.engine->posts, buffer);
    }
    if (on_device) {
        last_checked = address;
    }
    return on_device;
}

/*
 * ob1 completes a request as soon as it has unpacked, so the copies must be over by the last one. A
 * receive that is too short never reaches the fragment's last byte, and its copies end only after
 * the delivery. With one thread nobody can tell. With several, we collect only if we see that the
 * receive takes the whole fragment.
 */
static bool may_collect(const gpuipc_fragment_t *fragment)
{
    return fragment->segments == NULL || !opal_using_threads() ||
           gpuipc_ob1_takes_whole_fragment(fragment->tag, fragment->segments,
                                           fragment->segment_count);
}

static void begin_copies(gpuipc_fragment_copies_t *copies)
{
    const gpuipc_fragment_t *fragment = copies->fragment;
    gpuipc_engine_t *engine = gpuipc_runtime.engine;
    bool scatters = fragment->segments != NULL;
    copies->has_begun = true;
    copies->collects = may_collect(fragment);
    copies->packing = (gpuipc_packing_t){.engine = engine,
                                         .posts = scatters ? &engine->posts : NULL,
                                         .fragment = fragment->bytes,
                                         .size = fragment->size,
                                         .scatters = scatters};
}

/* The two ranges may overlap. */
static void copy_block(void *to, const void *from, size_t size)
{
    gpuipc_sync_copies_t *sync_copies = &gpuipc_runtime.engine->sync_copies;
    gpuipc_fragment_copies_t *copies = current;
    if (copies == NULL) {
        gpuipc_sync_copy(sync_copies, NULL, to, from, size);
        return;
    }
    const gpuipc_fragment_t *fragment = copies->fragment;
    if (fragment->puts_off && to == fragment->bytes && size == fragment->size) {
        copies->source = from;
        return;
    }
    if (!copies->has_begun) {
        begin_copies(copies);
    }
    gpuipc_packing_t *packing = &copies->packing;
    if (copies->collects && gpuipc_packing_take(packing, to, from, size)) {
        return;
    }
    gpuipc_packing_flush(packing);
    if ((uintptr_t) (packing->scatters ? from : to) - (uintptr_t) fragment->bytes <
        fragment->size) {
        gpuipc_sync_copy_with_host(sync_copies, packing->posts, to, from, size, packing->scatters);
    } else {
        gpuipc_sync_copy(sync_copies, packing->posts, to, from, size);
    }
}

#endif

#if OPAL_MAJOR_VERSION != 4

#    include "compat/accelerator.h"

#    pragma weak opal_accelerator

static opal_accelerator_base_module_t saved;
/* NULL if there was no context in MPI_Init. */
static opal_class_t *stream_class;
static opal_class_t *event_class;

/* NULL is host memory. osc/rdma would take Open MPI's error for a device, and refuse the window. */
int gpuipc_accelerator_check_addr(const void *address, int *device, uint64_t *flags)
{
    gpuipc_buffer_t buffer;
    if (flags == NULL) {
        return OPAL_ERR_BAD_PARAM;
    }
    bool on_device = check_argument(address, &buffer);
    *device = on_device ? buffer.ordinal : MCA_ACCELERATOR_NO_DEVICE_ID;
    *flags = buffer.kind == GPUIPC_MEMORY_MANAGED ? MCA_ACCELERATOR_FLAGS_UNIFIED_MEMORY : 0;
    return on_device;
}

/* Serves as `mem_move` too. */
int gpuipc_accelerator_mem_copy(int to_device, int from_device, void *to, const void *from,
                                size_t size, opal_accelerator_transfer_type_t type)
{
    (void) to_device;
    (void) from_device;
    (void) type;
    if (to == NULL || from == NULL) {
        return OPAL_ERR_BAD_PARAM;
    }
    if (gpuipc_runtime.engine != NULL) {
        copy_block(to, from, size);
    } else {
        memmove(to, from, size);
    }
    return OPAL_SUCCESS;
}

/*
 * If a context exists in MPI_Init, ob1 makes streams and events in it, and destroys them in
 * MPI_Finalize, which crashes if the device was reset in between. So from our end on, objects of
 * their classes go without a destructor, and what they hold goes with its context.
 */
static void find_classes(void)
{
    opal_accelerator_stream_t *stream = NULL;
    opal_accelerator_event_t *event = NULL;
    if (opal_accelerator.create_stream(MCA_ACCELERATOR_NO_DEVICE_ID, &stream) != OPAL_SUCCESS) {
        return;
    }
    stream_class = stream->super.obj_class;
    OBJ_RELEASE(stream);
    if (opal_accelerator.create_event(MCA_ACCELERATOR_NO_DEVICE_ID,
                                      &event GPUIPC_EVENT_IS_SHARED(false)) == OPAL_SUCCESS) {
        event_class = event->super.obj_class;
        OBJ_RELEASE(event);
    }
}

static void drop_destructors(opal_class_t **class)
{
    if (*class != NULL) {
        (*class)->cls_destruct_array[0] = NULL;
        *class = NULL;
    }
}

void gpuipc_device_copies_wrap(void)
{
    bool is_ours = gpuipc_accelerator_vendor() != NULL;
    if (wrapped || !(is_ours || gpuipc_runtime.options.wrap_accelerator)) {
        return;
    }
    wrapped = true;
    saved = opal_accelerator;
    if (!is_ours) {
        find_classes();
    }
    opal_accelerator.check_addr = gpuipc_accelerator_check_addr;
    opal_accelerator.mem_copy = gpuipc_accelerator_mem_copy;
    opal_accelerator.mem_move = gpuipc_accelerator_mem_copy;
    atomic_store(&notes_receives, true);
}

void gpuipc_device_copies_restore(void)
{
    if (wrapped) {
        wrapped = false;
        atomic_store(&notes_receives, false);
        opal_accelerator.check_addr = saved.check_addr;
        opal_accelerator.mem_copy = saved.mem_copy;
        opal_accelerator.mem_move = saved.mem_move;
        drop_destructors(&stream_class);
        drop_destructors(&event_class);
    }
}

#elif OPAL_CUDA_SUPPORT

#    include "opal/mca/btl/base/base.h"
#    include "opal/datatype/opal_datatype_cuda.h"

#    include "util/library.h"

#    pragma weak opal_cuda_add_initialization_function
#    pragma weak opal_cuda_check_bufs

static bool table_is_ours;

/* Marked as unified, managed memory would never reach our get. */
static int is_gpu_buffer(const void *address, opal_convertor_t *convertor)
{
    (void) convertor;
    gpuipc_buffer_t buffer;
    return wrapped && check_argument(address, &buffer);
}

static int copy(void *to, const void *from, size_t size)
{
    copy_block(to, from, size);
    return 0;
}

static int copy_async(void *to, const void *from, size_t size, opal_convertor_t *convertor)
{
    (void) convertor;
    return copy(to, from, size);
}

static int move(void *to, void *from, size_t size)
{
    return copy(to, from, size);
}

static int fill_table(opal_common_cuda_function_table_t *table)
{
    *table = (opal_common_cuda_function_table_t){.gpu_is_gpu_buffer = is_gpu_buffer,
                                                 .gpu_cu_memcpy_async = copy_async,
                                                 .gpu_cu_memcpy = copy,
                                                 .gpu_memmove = move};
    table_is_ours = true;
    return 0;
}

/* Open MPI's own table exists only if a transport asks for it. ob1 has loaded the library. */
static bool ask_for_own_table(void)
{
    static const char name[] = "mca_common_cuda_stage_one_init";
    int (*start)(void) = NULL;
    void *library = dlopen("libmca_common_cuda.so.40", RTLD_LAZY | RTLD_NOLOAD);
    return gpuipc_find_function(library != NULL ? library : RTLD_DEFAULT, name, &start) &&
           start() == 0;
}

/* The table is filled once, at its first use, by whoever registered last. It cannot be put back. */
void gpuipc_device_copies_wrap(void)
{
    if (wrapped) {
        return;
    }
    wrapped = true;
    if (!gpuipc_runtime.options.wrap_accelerator && ask_for_own_table()) {
        return;
    }
    opal_cuda_add_initialization_function(fill_table);
    (void) opal_cuda_check_bufs(NULL, NULL);
    if (!table_is_ours) {
        gpuipc_log(&gpuipc_runtime.env.report, GPUIPC_LOG_DECISION,
                   "Open MPI had chosen its device copies already");
        return;
    }
    atomic_store(&notes_receives, true);
    /* Asynchronous copies need streams and events that only Open MPI's own table sets up. */
    mca_btl_base_selected_module_t *other = NULL;
    OPAL_LIST_FOREACH(other, &mca_btl_base_modules_initialized, mca_btl_base_selected_module_t)
    {
        other->btl_module->btl_flags &=
            ~(uint32_t) (MCA_BTL_FLAGS_CUDA_COPY_ASYNC_SEND | MCA_BTL_FLAGS_CUDA_COPY_ASYNC_RECV);
    }
}

void gpuipc_device_copies_restore(void)
{
    wrapped = false;
    atomic_store(&notes_receives, false);
}

#else

void gpuipc_device_copies_wrap(void)
{
}

void gpuipc_device_copies_restore(void)
{
}

#endif
