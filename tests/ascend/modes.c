/* Linked with --wrap=tsink_device_open, this makes any program use device `ascend` as the variable
 * ASCEND_MODE says, on a chip or on the mock:
 *
 *   captured  on a borrowed stream, where each run of launches is captured and then replayed
 *   threads   with every other call made by a new thread, which has no context */
#include "host/base/memory.h"
#include "host/devices/queue_private.h"

#include <acl/acl.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef enum operation {
    LAUNCH,
    COPY_WITHIN,
    CHECK_FOREIGN, /* Those up to here leave a capture open. */
    ALLOCATE,
    RELEASE,
    COPY_IN,
    COPY_OUT,
    LOAD,
    WAIT,
    CLOSE
} operation;

typedef struct wrapper {
    tsink_device inner;
    void *stream; /* Null unless it captures. */
    bool capturing;
    void **graphs;
    size_t graph_count;
    size_t graph_capacity;
    uint64_t calls;
} wrapper;

typedef struct call {
    wrapper *on;
    operation what;
    uint64_t address;
    uint64_t bytes;
    const void *given;
    void *taken;
    const char *path;
    tsink_error *error;
    tsink_status status;
} call;

static tsink_status pass_on(const call *c)
{
    const tsink_device *inner = &c->on->inner;
    switch (c->what) {
    case LAUNCH:
        return inner->backend.launch(inner->self, c->given, c->error);
    case COPY_WITHIN:
        return inner->backend.copy_within(inner->self, c->given, c->error);
    case CHECK_FOREIGN:
        return inner->extras.check_foreign(inner->self, c->address, c->bytes, c->error);
    case ALLOCATE:
        return inner->backend.allocate(inner->self, c->bytes, c->taken, c->error);
    case RELEASE:
        return inner->backend.release(inner->self, c->address, c->bytes, c->error);
    case COPY_IN:
        return inner->backend.copy_in(inner->self, c->address, c->given, c->bytes, c->error);
    case COPY_OUT:
        return inner->backend.copy_out(inner->self, c->taken, c->address, c->bytes, c->error);
    case LOAD:
        return inner->extras.load(inner->self, c->given, c->path, c->taken, c->error);
    case WAIT:
        return inner->backend.wait(inner->self, c->error);
    default:
        inner->backend.close(inner->self);
        return TSINK_OK;
    }
}

static void *pass_on_in_thread(void *made)
{
    ((call *)made)->status = pass_on(made);
    return NULL;
}

static int replay(wrapper *on)
{
    void *graph = NULL;
    const int result = on->capturing ? aclmdlRICaptureEnd(on->stream, &graph) : 0;
    on->capturing = false;
    if (graph == NULL) {
        return result;
    }
    on->graphs = tsink_grow(on->graphs, &on->graph_capacity, on->graph_count + 1, sizeof graph);
    if (on->graphs == NULL) {
        abort();
    }
    on->graphs[on->graph_count++] = graph;
    return aclmdlRIExecuteAsync(graph, on->stream);
}

/* Graphs go before the memory that they use. A failed wait may not have waited. */
static int destroy_graphs(wrapper *on)
{
    const int result = on->graph_count != 0 ? aclrtSynchronizeStream(on->stream) : 0;
    if (result != 0) {
        (void)aclrtSynchronizeStream(on->stream);
    }
    while (on->graph_count != 0) {
        (void)aclmdlRIDestroy(on->graphs[--on->graph_count]);
    }
    return result;
}

static tsink_status make(call c)
{
    wrapper *on = c.on;
    int result = c.what > CHECK_FOREIGN ? replay(on) : 0;
    if (on->stream != NULL && c.what < CHECK_FOREIGN && !on->capturing) {
        result = aclmdlRICaptureBegin(on->stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
        on->capturing = result == 0;
    }
    if (c.what == RELEASE || c.what == CLOSE) {
        result |= destroy_graphs(on);
    } else if (result != 0) {
        return TSINK_FAIL(c.error, TSINK_ERR_DEVICE, "capturing gave ACL error %d", result);
    }
    pthread_t thread;
    if (on->stream != NULL || on->calls++ % 2 == 0) {
        c.status = pass_on(&c);
    } else if (pthread_create(&thread, NULL, pass_on_in_thread, &c) != 0 ||
               pthread_join(thread, NULL) != 0) {
        abort();
    }
    if (result != 0) {
        tsink_error_set(c.error, TSINK_ERR_DEVICE, "replaying gave ACL error %d", result);
    }
    return c.status;
}

#define MAKE(...) make((call){.on = on, .error = error, .what = __VA_ARGS__})

static tsink_status launch(void *on, const tsink_launch *work, tsink_error *error)
{
    return MAKE(LAUNCH, .given = work);
}

static tsink_status copy_within(void *on, const tsink_copy *copy, tsink_error *error)
{
    return MAKE(COPY_WITHIN, .given = copy);
}

static tsink_status check_foreign(void *on, uint64_t address, uint64_t bytes, tsink_error *error)
{
    return MAKE(CHECK_FOREIGN, address, bytes);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through `taken`. */
static tsink_status allocate(void *on, uint64_t bytes, uint64_t *out_address, tsink_error *error)
{
    return MAKE(ALLOCATE, .bytes = bytes, .taken = out_address);
}

static tsink_status release(void *on, uint64_t address, uint64_t bytes, tsink_error *error)
{
    return MAKE(RELEASE, address, bytes);
}

static tsink_status copy_in(void *on, uint64_t to, const void *source, uint64_t bytes,
                            tsink_error *error)
{
    return MAKE(COPY_IN, to, bytes, source);
}

static tsink_status copy_out(void *on, void *destination, uint64_t from, uint64_t bytes,
                             tsink_error *error)
{
    return MAKE(COPY_OUT, from, bytes, .taken = destination);
}

static tsink_status load(void *on, const tsink_library *library, const char *path,
                         const void **out_program, tsink_error *error)
{
    return MAKE(LOAD, .given = library, .taken = out_program, .path = path);
}

static tsink_status wait_for_it(void *on, tsink_error *error)
{
    return MAKE(WAIT);
}

static void give_back(void *stream)
{
    if (stream != NULL) {
        (void)aclrtDestroyStream(stream);
    }
    (void)aclrtResetDevice(0);
}

static void close_it(void *state)
{
    wrapper *on = state;
    tsink_error *error = NULL;
    (void)MAKE(CLOSE);
    if (on->stream != NULL) {
        give_back(on->stream);
    }
    tsink_free(on->graphs);
    free(on);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names. */
__typeof__(tsink_device_open) __real_tsink_device_open, __wrap_tsink_device_open;

tsink_status __wrap_tsink_device_open(const char *name, const tsink_device_options *options,
                                      tsink_device **out_device, tsink_error *error)
{
    const char *mode = strcmp(name, "ascend") == 0 ? getenv("ASCEND_MODE") : NULL;
    const bool captured = mode != NULL && strcmp(mode, "captured") == 0;
    tsink_device_options chosen = options != NULL ? *options : (tsink_device_options){0};
    if (captured) {
        (void)aclInit(NULL);
        if (aclrtSetDevice(0) != 0) {
            return TSINK_FAIL(error, TSINK_ERR_DEVICE, "ACL error: cannot set device 0");
        }
    }
    const tsink_status status = captured && aclrtCreateStream(&chosen.stream) != 0
                                    ? TSINK_FAIL(error, TSINK_ERR_DEVICE, "ACL error: no stream")
                                    : __real_tsink_device_open(name, &chosen, out_device, error);
    if (status != TSINK_OK && captured) {
        give_back(chosen.stream);
    }
    if (status != TSINK_OK || (!captured && (mode == NULL || strcmp(mode, "threads") != 0))) {
        return status;
    }
    tsink_device *device = *out_device;
    wrapper *on = malloc(sizeof *on);
    if (on == NULL) {
        abort();
    }
    *on = (wrapper){.inner = *device, .stream = chosen.stream};
    device->self = on;
    device->backend =
        (tsink_backend){device->backend.flags, allocate, release,     copy_in,  copy_out,
                        copy_within,           launch,   wait_for_it, close_it, {0}};
    device->extras.check_foreign = check_foreign;
    device->extras.load = load;
    return TSINK_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */
