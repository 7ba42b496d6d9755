#include "host/operators/kernel_context.h"

#include "host/base/memory.h"
#include "host/operators/declaration.h"
#include "layout/build/node_info.h"

#include <inttypes.h>
#include <string.h>

/* One allocation: this, the rest of the slot table, a chain for each slot, node info and names. */
typedef struct holder {
    tsink_host_kernel kernel;
    tsink_kernel_info kernel_info;
    tsink_chain *chains; /* That of a linked slot stays zero. */
    tsink_context context;
} holder;

static holder *holder_of(tsink_context *context)
{
    return (holder *)((uint8_t *)context - offsetof(holder, context));
}

void tsink_chain_set(tsink_chain *chain, uint64_t data, tsink_deleter deleter)
{
    if (chain == NULL) {
        return;
    }
    const tsink_chain old = *chain;
    *chain = (tsink_chain){data, (uintptr_t)deleter};
    if (old.deleter != 0) {
        ((tsink_deleter)(uintptr_t)old.deleter)(TSINK_AT(void, old.data));
    }
}

static tsink_status check_chains(const char *side, const tsink_chain_spec *chains, uint32_t count,
                                 uint32_t least, tsink_error *error)
{
    if (count < least || count > TSINK_MAX_CHAINS) {
        return TSINK_FAIL(error, count < least ? TSINK_ERR_INVALID : TSINK_ERR_LIMIT,
                          "%s_count is %" PRIu32 "; it must be in %" PRIu32 " to %u", side, count,
                          least, TSINK_MAX_CHAINS);
    }
    for (uint32_t i = 0; chains != NULL && i < count; i++) {
        if (chains[i].link != NULL && (chains[i].data != 0 || chains[i].deleter != NULL)) {
            return TSINK_FAIL(error, TSINK_ERR_INVALID,
                              "%s %" PRIu32 " is a link, so it cannot have data or a deleter", side,
                              i);
        }
    }
    return TSINK_OK;
}

static tsink_status check_spec(const tsink_context_spec *spec, tsink_error *error)
{
    const tsink_host_kernel *kernel = spec->kernel;
    if (kernel == NULL || kernel->type == NULL || kernel->type[0] == '\0') {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the context has no kernel type");
    }
    if ((spec->reserved[0] | spec->reserved[1] | kernel->reserved[0] | kernel->reserved[1]) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "reserved fields of the context or its kernel are not zero");
    }
    return TSINK_STEPS(
        check_chains("input", spec->inputs, spec->input_count, kernel->least_inputs, error),
        check_chains("output", spec->outputs, spec->output_count, kernel->least_outputs, error));
}

static uint64_t put_string(char **next, const char *string)
{
    const char *copy = *next;
    *next = stpcpy(*next, string) + 1;
    return TSINK_ADDRESS(copy);
}

static void put_chains(const tsink_chain_spec *specs, uint32_t count, tsink_chain *chains,
                       tsink_u64 *slots)
{
    for (uint32_t i = 0; i < count; i++) {
        const tsink_chain_spec spec = specs != NULL ? specs[i] : (tsink_chain_spec){0};
        tsink_chain_set(&chains[i], spec.data, spec.deleter);
        slots[i] = TSINK_ADDRESS(spec.link != NULL ? spec.link : &chains[i]);
    }
}

/* `sizes` is zero if `node` is null. Returns null when out of memory. */
static holder *assemble(const tsink_context_spec *spec, const tsink_node *node,
                        const tsink_node_sizes *sizes)
{
    const char *name = spec->name != NULL ? spec->name : spec->kernel->type;
    const size_t inputs = spec->input_count;
    const size_t count = inputs + spec->output_count;
    const size_t name_bytes = strlen(name) + 1 + strlen(spec->kernel->type) + 1 +
                              sizes->op_type_bytes + sizes->op_name_bytes;
    holder *made =
        tsink_alloc(1, sizeof(holder) + count * (sizeof(uint64_t) + sizeof(tsink_chain)) +
                           sizes->node_info_bytes + name_bytes);
    if (made == NULL) {
        return NULL;
    }
    /* The table ends with a spare word of 0, which tells accessors that this is no image. */
    tsink_u64 *slots = (tsink_u64 *)((uint8_t *)made + offsetof(holder, context.slots));
    made->chains = (tsink_chain *)(slots + count + 1);
    tsink_node_info *node_info = (tsink_node_info *)(made->chains + count);
    char *names = (char *)node_info + sizes->node_info_bytes;

    made->kernel = *spec->kernel;
    made->kernel_info.kernel_name = put_string(&names, name);
    made->kernel_info.kernel_type = put_string(&names, spec->kernel->type);
    made->context.input_slots = inputs;
    made->context.output_slots = spec->output_count;
    made->context.kernel_info = TSINK_ADDRESS(&made->kernel_info);
    made->context.output_start = TSINK_ADDRESS(slots + inputs);
    put_chains(spec->inputs, spec->input_count, made->chains, slots);
    put_chains(spec->outputs, spec->output_count, made->chains + inputs, slots + inputs);
    if (node != NULL) {
        const uint64_t op_type = put_string(&names, node->op_type);
        const uint64_t op_name = put_string(&names, tsink_node_name(node));
        tsink_node_info_write(node, sizes, op_type, op_name, node_info);
        made->context.node_info = TSINK_ADDRESS(node_info);
    }
    return made;
}

static tsink_status build(const tsink_context_spec *spec, holder **out_holder, tsink_error *error)
{
    tsink_lists lists = {0};
    tsink_node node;
    tsink_node_sizes sizes = {0};
    tsink_status status = check_spec(spec, error);
    if (status == TSINK_OK && spec->node != NULL) {
        const tsink_operator *op = tsink_operator_of(spec->registry, spec->node);
        node = *spec->node;
        status = op != NULL ? tsink_match_declaration(op, &node, &lists, error) : TSINK_OK;
        status = status != TSINK_OK ? status : tsink_node_measure(&node, &sizes, error);
    }
    if (status == TSINK_OK) {
        *out_holder = assemble(spec, spec->node != NULL ? &node : NULL, &sizes);
        status = *out_holder != NULL ? TSINK_OK : TSINK_OUT_OF_MEMORY(error);
    }
    tsink_lists_release(&lists);
    return status;
}

static void delete_values(const tsink_chain_spec *specs, uint32_t count)
{
    for (uint32_t i = count; specs != NULL && i-- > 0;) {
        if (specs[i].deleter != NULL) {
            specs[i].deleter(TSINK_AT(void, specs[i].data));
        }
    }
}

static tsink_status call(tsink_status (*function)(tsink_context *, tsink_error *),
                         tsink_context *context, tsink_error *error)
{
    tsink_error cause;
    cause.message[0] = '\0';
    const tsink_status status = function(context, &cause);
    return status == TSINK_OK
               ? status
               : TSINK_FAIL(error, status, "%.64s: %s", tsink_kernel_name(context),
                            cause.message[0] != '\0' ? cause.message : "failed without a message");
}

tsink_status tsink_context_create(const tsink_context_spec *spec, tsink_context **out_context,
                                  tsink_error *error)
{
    if (spec == NULL) {
        return TSINK_NULL_ARGUMENT(error, "the spec");
    }
    holder *made = NULL;
    tsink_status status =
        out_context != NULL ? build(spec, &made, error) : TSINK_NULL_ARGUMENT(error, "out_context");
    if (status != TSINK_OK) {
        delete_values(spec->outputs, spec->output_count);
        delete_values(spec->inputs, spec->input_count);
        return status;
    }
    if (made->kernel.create_outputs != NULL) {
        status = call(made->kernel.create_outputs, &made->context, error);
    }
    if (status != TSINK_OK) {
        tsink_context_destroy(&made->context);
        return status;
    }
    *out_context = &made->context;
    return TSINK_OK;
}

void tsink_context_destroy(tsink_context *context)
{
    if (context == NULL) {
        return;
    }
    holder *made = holder_of(context);
    for (uint64_t slot = context->input_slots + context->output_slots; slot-- > 0;) {
        tsink_chain_set(&made->chains[slot], 0, NULL);
    }
    tsink_free(made);
}

static tsink_status check_and_run(tsink_context *context, tsink_error *error)
{
    const tsink_host_kernel *kernel = &holder_of(context)->kernel;
    if (kernel->run == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the kernel has no run function");
    }
    for (uint64_t left = kernel->required_inputs; left != 0; left &= left - 1) {
        const int index = __builtin_ctzll(left);
        const tsink_chain *chain = tsink_input_chain(context, index);
        if (chain == NULL || chain->data == 0) {
            return TSINK_FAIL(error, TSINK_ERR_INVALID, "input %d is null", index);
        }
    }
    return kernel->run(context, error);
}

tsink_status tsink_context_run(tsink_context *context, tsink_error *error)
{
    return context != NULL ? call(check_and_run, context, error)
                           : TSINK_NULL_ARGUMENT(error, "the context");
}
