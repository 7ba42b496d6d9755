#include "host/base/fault.h"

#include "device/targets/hosted/hosted.h"
#include "host/base/memory.h"
#include "layout/build/node_info.h"
#include "layout/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* In these, %f, %l and %i are the fault's `found`, `limit` and `index`, and a letter after it says
 * how the number is shown: see say_number. */
static const char *const wordings[] = {
    [TSINK_FAULT_RETURNED] = "its function returned %fu (%fx), not 0",
    [TSINK_FAULT_UNKNOWN_OP] = "this device has no tiling function for the op type",
    [TSINK_FAULT_PLATFORM] = "the platform slot holds no tilesink platform with cores",
    [TSINK_FAULT_BUFFER] = "the platform's %ib is %fu bytes, but at least %lu are needed",
    [TSINK_FAULT_TILING_CAPACITY] = "the tiling data needs %fu bytes, but %lu are reserved",
    [TSINK_FAULT_WORKSPACE_CAPACITY] = "workspace %id needs %fu bytes, but %lu are reserved",
    [TSINK_FAULT_WORKSPACE_COUNT] = "it asks for %fu workspaces; the limit is %lu",
    [TSINK_FAULT_WORKSPACE_SUPPLY] = "its kernels need %fu bytes of workspace, but were given %lu",
    [TSINK_FAULT_BLOCK_DIM] = "the block dim is %fu; it must be in 1 to %lu",
    [TSINK_FAULT_NO_KERNEL] = "no kernel has the tiling key %fx",
    [TSINK_FAULT_NOT_TILED] = "its kernels were launched before it was tiled",
    [TSINK_FAULT_TENSOR_COUNT] = "it has %fd tensors; expected %ld",
    [TSINK_FAULT_NULL_ADDRESS] =
        ("its data is needed, but its address is null; give it a value, or "
         "refresh it before the launch"),
    [TSINK_FAULT_MISALIGNED] = "its address %fx is not a multiple of %ld",
    [TSINK_FAULT_STRIDED] = "it is a strided view, but must be dense",
    [TSINK_FAULT_DTYPE] = "its type is %ft; expected %lt",
    [TSINK_FAULT_NOT_INTEGER] = "its type is %ft; expected DT_INT32 or DT_INT64",
    [TSINK_FAULT_WIDTH] = "elements of %ft have no width that this op can use",
    [TSINK_FAULT_RANK] = "its rank is %fd; expected %ld",
    [TSINK_FAULT_DIM] = "axis %id is %fd; expected %ld",
    [TSINK_FAULT_DIM_UNKNOWN] = "axis %id is %fd, but tiling needs a known extent",
    [TSINK_FAULT_DIM_LIMIT] = "axis %id is %fd; the limit is %ld",
    [TSINK_FAULT_DIM_MULTIPLE] = "axis %id is %fd, which is not a multiple of %ld",
    [TSINK_FAULT_OVERFLOW] = "a size that follows from it overflows",
    [TSINK_FAULT_VALUE_COUNT] = "it has %fd values; expected 1, or at least %ld",
    [TSINK_FAULT_VALUE_BELOW] = "%iv is %fd; it must be at least %ld",
    [TSINK_FAULT_VALUE_ABOVE] = "%iv is %fd; it must be at most %ld",
    [TSINK_FAULT_VALUE_FALLS] = "%iv is %fd after %ld, but running totals never fall",
    [TSINK_FAULT_VALUE_SUM] = "its first %in values add up to %fu, but the axis has %ld",
    [TSINK_FAULT_ATTR_KIND] = "its type is %fk; expected %lk",
    [TSINK_FAULT_STEERING] = "steered kernel %id cannot be given a grid of %fu",
    [TSINK_FAULT_NODE_RANGE] = "there is no node %fd; the image has %ld",
    [TSINK_FAULT_EXTENT] = ("word %id of the table sets it to %fd, but it must be in 0 to %ld, the "
                            "largest that the instance was made for"),
    [TSINK_FAULT_THREW] = "its tiling function threw a C++ exception: %is%fs%ls",
    [TSINK_FAULT_UNDECLARED] = "the operator declares only %ld, and would ignore this one",
    [TSINK_FAULT_FORMAT] = "its format is %fo; expected %lo",
    [TSINK_FAULT_STALE] =
        "the plan is stale: its shape, address or values have changed since the tiling; tile again",
    [TSINK_FAULT_OVERLAP] = "it overlaps %lp, which the kernels still need",
    [TSINK_FAULT_TOTALS] = ("its %in values rise from 0 to %fd like running totals; give the "
                            "lengths of the %ld sequences"),
    [TSINK_FAULT_VALUE] = "%iv is %fd; it must be %ld",
    [TSINK_FAULT_VALUE_MULTIPLE] = "%iv is %fd, which is not a multiple of %ld",
    [TSINK_FAULT_DIM_LEAST] = "axis %id is %fd; it must be at least %ld",
    [TSINK_FAULT_NEEDS_PORT] = "it needs %lp, which is absent",
    [TSINK_FAULT_ATTR_MISSING] = "it has no default, so it must be given",
    [TSINK_FAULT_FORMAT_RANK] = "its rank is %fd, but format %io needs %ld",
    [TSINK_FAULT_COMPILE_INFO] = "its compile info is missing, or its parse function refused it",
    [TSINK_FAULT_NOT_REPLACED] =
        "the image is for an operator that replaces the built-in one; load its plug-in",
    [TSINK_FAULT_OTHER_CHIP] =
        ("CANN's runtime is set to %is%fs%ls, so its helpers would not tile for this platform; "
         "give one of that architecture, or use a new process on a machine without that chip"),
};

static const char *wording_of(const tsink_fault *fault)
{
    const uint32_t code = fault->code;
    if (code == TSINK_FAULT_STEERING && fault->found < 0) {
        return "steered kernel %id takes its grid from beyond the tiling data, or from a later "
               "stage";
    }
    if (code == TSINK_FAULT_NOT_TILED && fault->found == TSINK_PLAN_WAITING) {
        return "it has no plan yet, since it tiles by what an earlier node writes; compute first, "
               "or tile it in a range of its own";
    }
    if (code == TSINK_FAULT_STALE && fault->index != 0) {
        return "the plan is stale: it or another port has changed since the tiling; tile again";
    }
    if (code == TSINK_FAULT_OVERLAP && fault->limit == 0) {
        return fault->index == TSINK_REGION_IMAGE    ? "it overlaps the image"
               : fault->index == TSINK_REGION_NOTIFY ? "it overlaps the notify word"
                                                     : "it overlaps the workspace";
    }
    return code < sizeof wordings / sizeof *wordings ? wordings[code] : NULL;
}

/* A message that grows, and the names that it may use. */
typedef struct message {
    char text[sizeof(tsink_error)];
    const tsink_node *node; /* Neither is null. */
    const tsink_operator *op;
} message;

#define SAY(said, ...)                                                                             \
    (void)snprintf((said)->text + strlen((said)->text), sizeof(said)->text - strlen((said)->text), \
                   __VA_ARGS__)

/* A port or an attribute goes by the node's name for it, or else by the operator's. */
static const char *port_name(const tsink_port *ports, uint32_t count, const char *const *declared,
                             uint32_t index)
{
    if (index < count && ports != NULL && ports[index].name != NULL) {
        return ports[index].name;
    }
    return declared != NULL && index < tsink_count_ports(declared) ? declared[index] : NULL;
}

static const char *attr_name(const tsink_node *node, const tsink_operator *op, uint32_t index)
{
    if (index < node->attr_count && node->attrs != NULL && node->attrs[index].name != NULL) {
        return node->attrs[index].name;
    }
    return index < op->attr_count ? op->attrs[index].name : NULL;
}

static void say_subject(message *said, uint32_t subject)
{
    const tsink_node *node = said->node;
    const uint32_t index = TSINK_SUBJECT_INDEX(subject);
    const char *name = NULL;
    if (TSINK_SUBJECT_GROUP(subject) == TSINK_INPUT(0)) {
        SAY(said, "input %" PRIu32, index);
        name = port_name(node->inputs, node->input_count, said->op->input_names, index);
    } else if (TSINK_SUBJECT_GROUP(subject) == TSINK_OUTPUT(0)) {
        SAY(said, "output %" PRIu32, index);
        name = port_name(node->outputs, node->output_count, said->op->output_names, index);
    } else {
        SAY(said, "attribute %" PRIu32, index);
        name = attr_name(node, said->op, index);
    }
    if (name != NULL) {
        SAY(said, " (%.64s)", name);
    }
}

static void say_number(message *said, char form, int64_t number)
{
    static const char *const buffers[] = {"ub_size", "l0_a_size", "l0_b_size", "l0_c_size"};
    const uint64_t bits = (uint64_t)number;
    switch (form) {
    case 'u':
    case 'n': /* An index as a count. */
        SAY(said, "%" PRIu64, bits + (form == 'n'));
        break;
    case 'x':
        SAY(said, "0x%" PRIx64, bits);
        break;
    case 'v':
        SAY(said, number < 0 ? "the value" : "value %" PRId64, number);
        break;
    case 't':
        SAY(said, "%s", tsink_dtype_name((int32_t)number));
        break;
    case 'o':
        SAY(said, bits > UINT8_MAX ? "%s (0x%" PRIx64 ")" : "%s",
            tsink_format_name((int32_t)number), bits);
        break;
    case 'k':
        SAY(said, "%s", tsink_attr_kind_name((uint32_t)number));
        break;
    case 'b':
        SAY(said, "%s", bits <= TSINK_BUFFER_L0_C ? buffers[bits] : "buffer");
        break;
    case 'p':
        say_subject(said, (uint32_t)number);
        break;
    case 's': /* Up to eight characters. */
        for (uint64_t rest = bits; (uint8_t)rest != 0; rest >>= 8) {
            SAY(said, "%c", (uint8_t)rest >= ' ' && (uint8_t)rest <= '~' ? (uint8_t)rest : '?');
        }
        break;
    default:
        SAY(said, "%" PRId64, number);
    }
}

void tsink_error_at_node(tsink_error *error, const tsink_node *node)
{
    if (node == NULL || node->op_type == NULL) {
        return;
    }
    if (strcmp(tsink_node_name(node), node->op_type) == 0) {
        tsink_error_prefix(error, "%.100s: ", node->op_type);
    } else {
        tsink_error_prefix(error, "%.100s (%.64s): ", node->op_name, node->op_type);
    }
}

tsink_status tsink_fault_word(const tsink_fault *fault, const tsink_node *node,
                              const tsink_operator *op, uint64_t launch, tsink_error *error)
{
    static const tsink_node nameless_node;
    static const tsink_operator nameless_op;
    if (fault->code == TSINK_FAULT_NONE) {
        return TSINK_OK;
    }
    message said = {"", node != NULL ? node : &nameless_node, op != NULL ? op : &nameless_op};
    const char *wording = wording_of(fault);
    if (fault->subject != 0) {
        say_subject(&said, fault->subject);
        SAY(&said, ": ");
    }
    if (wording == NULL) {
        SAY(&said, "it refused with code %" PRIu32, fault->code);
        wording = ": index %id, found %fd, limit %ld";
    }
    for (const char *at = wording; *at != '\0'; at += *at == '%' ? 3 : 1) {
        if (*at == '%') {
            say_number(&said, at[2],
                       at[1] == 'f'   ? fault->found
                       : at[1] == 'l' ? fault->limit
                                      : fault->index);
        } else {
            SAY(&said, "%c", *at);
        }
    }
    tsink_error_set(error, TSINK_ERR_LAUNCH, "%s", said.text);
    tsink_error_at_node(error, node);
    if (launch != 0) {
        tsink_error_prefix(error, "launch %" PRIu64 ": ", launch);
    }
    return TSINK_ERR_LAUNCH;
}

tsink_status tsink_fault_describe(const tsink_fault *fault, const tsink_node *node, uint64_t launch,
                                  tsink_error *error)
{
    if (fault == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the fault is null");
    }
    const bool typed = node != NULL && node->op_type != NULL;
    return tsink_fault_word(fault, node, typed ? tsink_builtin_find(node->op_type) : NULL, launch,
                            error);
}

static size_t name_bytes(const char *name)
{
    return name != NULL ? strlen(name) + 1 : 0;
}

static const char *keep_name(char **text, const char *name)
{
    const char *kept = name != NULL ? memcpy(*text, name, name_bytes(name)) : NULL;
    *text += name_bytes(name);
    return kept;
}

tsink_node *tsink_node_names(const tsink_node *node)
{
    const uint32_t port_count = node->input_count + node->output_count;
    size_t bytes = sizeof(tsink_node) + name_bytes(node->op_type) + name_bytes(node->op_name);
    for (uint32_t i = 0; i < port_count; i++) {
        bytes += sizeof(tsink_port) + name_bytes(tsink_node_port(node, i)->name);
    }
    for (uint32_t i = 0; i < node->attr_count; i++) {
        bytes += sizeof(tsink_attr_spec) + name_bytes(node->attrs[i].name);
    }
    tsink_node *names = tsink_alloc(1, bytes);
    if (names == NULL) {
        return NULL;
    }
    tsink_port *ports = (tsink_port *)(names + 1);
    tsink_attr_spec *attrs = (tsink_attr_spec *)(ports + port_count);
    char *text = (char *)(attrs + node->attr_count);
    *names = (tsink_node){.inputs = ports,
                          .outputs = ports + node->input_count,
                          .attrs = attrs,
                          .input_count = node->input_count,
                          .output_count = node->output_count,
                          .attr_count = node->attr_count};
    names->op_type = keep_name(&text, node->op_type);
    names->op_name = keep_name(&text, node->op_name);
    for (uint32_t i = 0; i < port_count; i++) {
        ports[i].name = keep_name(&text, tsink_node_port(node, i)->name);
    }
    for (uint32_t i = 0; i < node->attr_count; i++) {
        attrs[i].name = keep_name(&text, node->attrs[i].name);
    }
    return names;
}
