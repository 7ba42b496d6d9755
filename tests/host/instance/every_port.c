/* The rules of a step, for every port of every built-in operator on every device. */
#include "tests/conformance/cases.h"
#include "tests/host/fixtures.h"

#include <string.h>

enum {
    SEEDS = 6,
    UNWRITTEN = 0x5a
};

typedef struct job {
    conformance_case *test;
    const tsink_operator *op;
    tsink_device *device;
    tsink_instance *instance;
    uint64_t addresses[CASE_MAX_TENSORS];
    uint64_t bytes[CASE_MAX_TENSORS];
    const char *names[CASE_MAX_TENSORS]; /* Such as "input 3 (kv_lengths)". */
} job;

static void *filled(uint64_t bytes, int byte)
{
    return memset(test_alloc(bytes + 1), byte, bytes);
}

static job open_job(tsink_device *device, uint32_t op, uint64_t seed)
{
    job made = {.test = test_alloc(sizeof *made.test), .device = device};
    conformance_case_make(made.test, op, seed, CONFORMANCE_COMPUTABLE);
    const tsink_node *node = &made.test->node;
    CHECK_OK(tsink_registry_find(NULL, node->op_type, &made.op, &test_error));
    for (uint32_t place = 0, i = 0;
         made.test->family != NULL && place < node->input_count + node->output_count; place++) {
        const bool input = place < node->input_count;
        const uint32_t port = input ? place : place - node->input_count;
        if ((input ? node->inputs : node->outputs)[port].count != 0) {
            const tsink_tensor_spec *spec = &made.test->tensors[i];
            const void *values = made.test->values[i].data;
            CHECK(tsink_dtype_bytes(spec->dtype, conformance_elements(spec), &made.bytes[i]));
            made.addresses[i] = fixture_upload(
                device, values != NULL ? values : filled(made.bytes[i], input ? 0 : UNWRITTEN),
                made.bytes[i]);
            made.names[i++] =
                test_format("%s %u (%s)", input ? "input" : "output", port,
                            (input ? made.op->input_names : made.op->output_names)[port]);
        }
    }
    made.instance = made.test->family != NULL ? fixture_instance(device, node, 1) : NULL;
    return made;
}

static void refresh(const job *on, uint32_t tensor, uint64_t address)
{
    CHECK_OK(tsink_instance_refresh(on->instance, 0, on->test->tensor_count, on->addresses,
                                    &test_error));
    CHECK_OK(tsink_instance_refresh(on->instance, tensor, 1, &address, &test_error));
}

/* After the kernels are launched and refused, no output has changed. */
static void check_refused(const job *on, const char *name, const char *cause)
{
    CHECK_OK(tsink_instance_compute(on->instance, 0, 1, &test_error));
    CHECK_FAILS(tsink_instance_wait(on->instance, NULL, &test_error), TSINK_ERR_LAUNCH, name);
    CHECK_CONTAINS(test_error.message, cause);
    CHECK_OK(tsink_instance_clear(on->instance, &test_error));
    for (uint32_t i = on->test->input_tensors; i < on->test->tensor_count; i++) {
        void *found = filled(on->bytes[i], 0);
        CHECK_OK(
            tsink_device_copy_out(on->device, found, on->addresses[i], on->bytes[i], &test_error));
        CHECK_OK(tsink_device_wait(on->device, &test_error));
        CHECK(memcmp(found, filled(on->bytes[i], UNWRITTEN), on->bytes[i]) == 0);
    }
}

static void tile(const job *on)
{
    refresh(on, 0, on->addresses[0]);
    CHECK_OK(tsink_instance_tile(on->instance, &test_error));
}

/* Gives `check` each tensor that has bytes, and expects it to have tried at least one. */
static void for_every_tensor(bool (*check)(const job *on, uint32_t tensor))
{
    static const char *const names[] = {"host", "cpu", "arm"};
    for (size_t d = 0; d < COUNT_OF(names); d++) {
        tsink_device *device = fixture_device(names[d], (tsink_device_options){0});
        uint32_t tried = 0;
        for (uint32_t i = 0; i < CONFORMANCE_OP_COUNT * SEEDS; i++) {
            const job on = open_job(device, i / SEEDS, i % SEEDS);
            for (uint32_t tensor = 0; on.instance != NULL && tensor < on.test->tensor_count;
                 tensor++) {
                tried += on.bytes[tensor] != 0 && check(&on, tensor);
            }
        }
        CHECK(tried >= SEEDS);
    }
}

static bool check_stale(const job *on, uint32_t tensor)
{
    const case_values *values = &on->test->values[tensor];
    if (!values->tiled) {
        return false;
    }
    tile(on);
    refresh(on, tensor, fixture_upload(on->device, values->data, values->bytes));
    check_refused(on, on->names[tensor], "stale");

    uint8_t *changed = memcpy(test_alloc(values->bytes), values->data, values->bytes);
    changed[test_between(0, (int64_t)values->bytes - 1)] ^= 1;
    tile(on);
    CHECK_OK(tsink_device_copy_in(on->device, on->addresses[tensor], changed, values->bytes,
                                  &test_error));
    check_refused(on, on->names[tensor], "stale");
    CHECK_OK(tsink_device_copy_in(on->device, on->addresses[tensor], values->data, values->bytes,
                                  &test_error));
    return true;
}

TEST(a_value_that_moves_or_changes_in_place_makes_the_plan_stale)
{
    for_every_tensor(check_stale);
}

static bool check_overlaps(const job *on, uint32_t output)
{
    for (uint32_t other = 0; output >= on->test->input_tensors && other < output; other++) {
        const bool in_place = (on->op->flags & TSINK_OP_IN_PLACE) != 0;
        if (on->bytes[other] > (in_place ? 4 : 0)) {
            /* So that it meets no third tensor, whatever its size. */
            const uint64_t room =
                fixture_upload(on->device, filled(on->bytes[other] + on->bytes[output], 0),
                               on->bytes[other] + on->bytes[output]);
            job moved = *on;
            moved.addresses[other] = other < on->test->input_tensors ? room : on->addresses[other];
            if (on->test->values[other].data != NULL) {
                CHECK_OK(tsink_device_copy_in(on->device, room, on->test->values[other].data,
                                              on->bytes[other], &test_error));
            }
            tile(&moved);
            CHECK_OK(tsink_instance_refresh(on->instance, other, 1, &room, &test_error));
            CHECK_OK(tsink_instance_refresh(on->instance, output, 1,
                                            &(uint64_t){room + (in_place ? 4 : 0)}, &test_error));
            check_refused(
                on, test_format("%s: it overlaps %s", on->names[output], on->names[other]), "");
        }
    }
    return output >= on->test->input_tensors;
}

TEST(an_output_on_any_other_tensor_is_refused)
{
    for_every_tensor(check_overlaps);
}

static bool check_null(const job *on, uint32_t tensor)
{
    if (on->test->values[tensor].tiled || on->bytes[on->test->input_tensors] == 0) {
        return false;
    }
    tile(on);
    refresh(on, tensor, 0);
    check_refused(on, on->names[tensor], "address is null");
    return true;
}

TEST(a_forgotten_refresh_changes_no_output)
{
    for_every_tensor(check_null);
}

static bool check_format(const job *on, uint32_t tensor)
{
    static const int32_t formats[] = {TSINK_FORMAT_FRACTAL_NZ, TSINK_FORMAT_NHWC,
                                      TSINK_FORMAT_NC1HWC0};
    tsink_instance *instance = NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const tsink_tensor_layout layout = {.format = formats[i], .origin_format = TSINK_FORMAT_ND};
        on->test->tensors[tensor].layout = &layout;
        CHECK_FAILS(tsink_instance_create(on->device, &on->test->node, 1, &instance, &test_error),
                    TSINK_ERR_LAUNCH, "format");
    }
    on->test->tensors[tensor].layout = NULL;
    return true;
}

TEST(another_format_is_refused)
{
    for_every_tensor(check_format);
}

/* The builder alone knows no operator, so there it is the device that refuses. */
static bool check_extra_port(const job *on, uint32_t tensor)
{
    const bool input = tensor < on->test->input_tensors;
    tsink_node node = on->test->node;
    tsink_port ports[CASE_MAX_TENSORS + 1] = {0};
    uint32_t declared = 0;
    while ((input ? on->op->input_names : on->op->output_names)[declared] != NULL) {
        declared++;
    }
    memcpy(ports, input ? node.inputs : node.outputs,
           (input ? node.input_count : node.output_count) * sizeof *ports);
    ports[declared] = (tsink_port){"bias", &on->test->tensors[tensor], 1};
    *(input ? &node.inputs : &node.outputs) = ports;
    *(input ? &node.input_count : &node.output_count) = declared + 1;
    tsink_instance *instance = NULL;
    CHECK_FAILS(tsink_instance_create(on->device, &node, 1, &instance, &test_error),
                TSINK_ERR_INVALID, "(bias): the operator has no such");

    tsink_image image = {.data = test_alloc(1 << 16), .bytes = 1 << 16};
    CHECK_OK(tsink_image_build(&node, &(tsink_placement){.base = 128}, image.data, image.bytes,
                               NULL, &test_error));
    CHECK_OK(tsink_instance_load(on->device, &image, &instance, &test_error));
    const tsink_status queued = tsink_instance_tile(instance, &test_error);
    const tsink_status status =
        queued == TSINK_OK ? tsink_instance_wait(instance, NULL, &test_error) : queued;
    tsink_instance_destroy(instance);
    CHECK_FAILS(status, TSINK_ERR_LAUNCH,
                test_format("put %u: the operator declares only", declared));
    return true;
}

/* It has no address, as in a case file. */
static bool check_omitted(const job *on, uint32_t tensor)
{
    if (tensor < on->test->input_tensors) {
        return false;
    }
    tsink_tensor_spec *spec = &on->test->tensors[tensor];
    tsink_port *port = (tsink_port *)on->test->node.outputs;
    while (port->count == 0 || port->tensors != spec) {
        port++;
    }
    port->count = 0;
    const bool optional =
        tsink_worst_case(NULL, NULL, &on->test->node, &(tsink_capacity){0}, NULL) == TSINK_OK;
    port->count = 1;
    job other = *on;
    spec->flags |= TSINK_TENSOR_OMITTED;
    other.instance = fixture_instance(on->device, &on->test->node, 1);
    other.addresses[tensor] = 0;
    spec->flags &= ~(uint32_t)TSINK_TENSOR_OMITTED;
    tile(&other);
    CHECK_OK(tsink_instance_compute(other.instance, 0, 1, &test_error));
    const tsink_status status = tsink_instance_wait(other.instance, NULL, &test_error);
    if (optional) {
        CHECK_OK(status);
    } else {
        CHECK_FAILS(status, TSINK_ERR_LAUNCH, on->names[tensor]);
    }
    return true;
}

TEST(an_omitted_output_is_refused_unless_it_may_be_absent)
{
    for_every_tensor(check_omitted);
}

TEST(a_port_that_is_not_declared_is_refused)
{
    for_every_tensor(check_extra_port);
}
