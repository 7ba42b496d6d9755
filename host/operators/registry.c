/* Entries are only ever added, and are whole before they are linked, so readers take no lock. */
#include "host/base/memory.h"
#include "host/operators/registry_private.h"
#include "shared/image.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#define KNOWN_FLAGS (2U * TSINK_OP_CHECKS_VALUES - 1)

typedef struct entry {
    tsink_set_entry in_set; /* First, so that it leads here. */
    struct entry *_Atomic next;
    const tsink_library *library;
    tsink_operator op;
} entry;

struct tsink_registry {
    pthread_mutex_t adding;
    tsink_library *_Atomic libraries;
    entry *_Atomic entries; /* In order of adding. */
    entry *_Atomic *end;
    tsink_operator_set set;
    _Atomic bool pinned[TSINK_MAX_BUILTINS];
};

static const entry *find_entry(const tsink_registry *registry, const char *op_type)
{
    const entry *found =
        registry != NULL ? (const entry *)tsink_set_find(&registry->set, tsink_op_number(op_type))
                         : NULL;
    return found != NULL && strcmp(found->op.type, op_type) == 0 ? found : NULL;
}

static const tsink_operator *find_operator(const tsink_registry *registry, const char *op_type)
{
    const entry *added = find_entry(registry, op_type);
    return added != NULL ? &added->op : tsink_builtin_find(op_type);
}

static _Atomic bool *pin_of(const tsink_registry *registry, const tsink_operator *builtin)
{
    uint32_t index = 0;
    while (tsink_builtin_at(index) != builtin) {
        index++;
    }
    return (_Atomic bool *)&registry->pinned[index];
}

static void free_entries(entry *list)
{
    while (list != NULL) {
        entry *next = list->next;
        tsink_free(list);
        list = next;
    }
}

tsink_status tsink_registry_create(tsink_registry **out_registry, tsink_error *error)
{
    if (out_registry == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "out_registry is null");
    }
    tsink_registry *registry = tsink_alloc(1, sizeof *registry);
    if (registry == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    pthread_mutex_init(&registry->adding, NULL);
    registry->end = &registry->entries;
    *out_registry = registry;
    return TSINK_OK;
}

void tsink_library_free(tsink_library *library)
{
    if (library->handle != NULL) {
        library->close(library->handle);
    }
    tsink_free(library);
}

void tsink_registry_destroy(tsink_registry *registry)
{
    if (registry == NULL) {
        return;
    }
    free_entries(registry->entries);
    for (tsink_library *library = registry->libraries; library != NULL;) {
        tsink_library *next = library->next;
        tsink_library_free(library);
        library = next;
    }
    pthread_mutex_destroy(&registry->adding);
    tsink_free(registry);
}

/* What is wrong with an operator that has a type, or null. */
static const char *defect_of(const tsink_operator *op)
{
    if (op->tile == NULL) {
        return "it has no tiling function";
    }
    if (op->place > TSINK_TILES_ON_DEVICE) {
        return "its place is no TSINK_TILES_* value";
    }
    if (op->parse != NULL && (op->create_compile_info == NULL || op->delete_compile_info == NULL)) {
        return "its parse function needs create_compile_info and delete_compile_info";
    }
    if ((op->flags & TSINK_OP_SHAPES_ONLY) != 0 && op->value_inputs != 0) {
        return "it has value inputs, and TSINK_OP_SHAPES_ONLY says that it has none";
    }
    if (op->attr_count < 64 && op->required_attrs >> op->attr_count != 0) {
        return "it requires an attribute that it does not declare";
    }
    if (op->reserved[0] != 0) {
        return "its reserved fields are not zero";
    }
    if ((op->kernel_count != 0 && op->kernels == NULL) ||
        (op->attr_count != 0 && op->attrs == NULL) ||
        (op->private_attr_count != 0 && op->private_attrs == NULL)) {
        return "it counts kernels or attributes whose list is null";
    }
    for (uint32_t i = 0; i < op->kernel_count; i++) {
        if (op->kernels[i].run == NULL) {
            return "one of its kernels has no run function";
        }
    }
    for (uint32_t i = 0; i < op->private_attr_count; i++) {
        if (op->private_attrs[i].name == NULL) {
            return "one of its private attributes has no name";
        }
    }
    return NULL;
}

static tsink_status check_operator(const tsink_operator *op, tsink_error *error)
{
    if (op == NULL || op->type == NULL || op->type[0] == '\0') {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "an operator has no type");
    }
    if (strlen(op->type) > TSINK_MAX_NAME_BYTES) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "an op type has %zu bytes; the limit is %d",
                          strlen(op->type), TSINK_MAX_NAME_BYTES);
    }
    const uint64_t attrs = (uint64_t)op->attr_count + op->private_attr_count;
    if (attrs > TSINK_MAX_ATTRS) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "op \"%.100s\" has %" PRIu64 " attributes; the limit is %d", op->type,
                          attrs, TSINK_MAX_ATTRS);
    }
    if ((op->flags & ~KNOWN_FLAGS) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "op \"%.100s\" has the unknown flags 0x%" PRIx32, op->type,
                          op->flags & ~KNOWN_FLAGS);
    }
    const char *defect = defect_of(op);
    return defect == NULL
               ? TSINK_OK
               : TSINK_FAIL(error, TSINK_ERR_INVALID, "op \"%.100s\": %s", op->type, defect);
}

/* Devices go by the number alone, so two types must not share one. */
static tsink_status check_name(const tsink_registry *registry, const tsink_operator_set *staged,
                               const tsink_operator *op, tsink_error *error)
{
    const uint64_t number = tsink_op_number(op->type);
    const tsink_operator *builtin = tsink_builtin_find(op->type);
    if (tsink_set_find(&registry->set, number) != NULL || tsink_set_find(staged, number) != NULL ||
        (builtin == NULL && tsink_set_find(&tsink_builtins, number) != NULL)) {
        return TSINK_FAIL(error, TSINK_ERR_EXISTS, "op \"%.100s\" is already registered", op->type);
    }
    if (builtin != NULL && (op->flags & TSINK_OP_REPLACES) == 0) {
        return TSINK_FAIL(error, TSINK_ERR_EXISTS,
                          "op \"%.100s\" is already registered, as a built-in operator; the flag "
                          "TSINK_OP_REPLACES takes its place",
                          op->type);
    }
    if (builtin != NULL && *pin_of(registry, builtin)) {
        return TSINK_FAIL(error, TSINK_ERR_EXISTS,
                          "op \"%.100s\" is already in use; replace it before its first node",
                          op->type);
    }
    return TSINK_OK;
}

/* Copies the operators into a list, which the caller frees after a failure. */
static tsink_status stage(const tsink_registry *registry, const tsink_operator *ops, uint32_t count,
                          entry *_Atomic *end, tsink_error *error)
{
    tsink_operator_set staged = {0};
    for (uint32_t i = 0; i < count; i++) {
        tsink_status status = check_operator(ops != NULL ? &ops[i] : NULL, error);
        status = status != TSINK_OK ? status : check_name(registry, &staged, &ops[i], error);
        if (status != TSINK_OK) {
            return status;
        }
        entry *added = tsink_alloc(1, sizeof *added);
        if (added == NULL) {
            return TSINK_OUT_OF_MEMORY(error);
        }
        added->op = ops[i];
        tsink_set_add(&staged, &added->in_set, &added->op);
        *end = added;
        end = &added->next;
    }
    return TSINK_OK;
}

static void publish(tsink_registry *registry, entry *staged, tsink_library *library)
{
    /* The library first: a device that can find an operator must find its plug-in too. */
    tsink_library *_Atomic *end = &registry->libraries;
    while (*end != NULL) {
        tsink_library *last = *end;
        end = &last->next;
    }
    *end = library;
    entry *_Atomic *first = registry->end;
    for (entry *added = staged; added != NULL; added = added->next) {
        added->library = library;
        tsink_set_add(&registry->set, &added->in_set, &added->op);
        registry->end = &added->next;
    }
    *first = staged;
}

tsink_status tsink_registry_add_all(tsink_registry *registry, const tsink_operator *ops,
                                    uint32_t count, tsink_library *library, tsink_error *error)
{
    if (registry == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "the registry is null; create one to add to");
    }
    entry *_Atomic staged = NULL;
    pthread_mutex_lock(&registry->adding);
    const tsink_status status = stage(registry, ops, count, &staged, error);
    if (status == TSINK_OK) {
        publish(registry, staged, library);
    } else {
        free_entries(staged);
    }
    pthread_mutex_unlock(&registry->adding);
    return status;
}

tsink_status tsink_registry_add(tsink_registry *registry, const tsink_operator *op,
                                tsink_error *error)
{
    return tsink_registry_add_all(registry, op, 1, NULL, error);
}

tsink_status tsink_registry_find(const tsink_registry *registry, const char *op_type,
                                 const tsink_operator **out_op, tsink_error *error)
{
    if (op_type == NULL || out_op == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "%s is null",
                          op_type == NULL ? "the op type" : "out_op");
    }
    const tsink_operator *op = find_operator(registry, op_type);
    if (op == NULL) {
        return TSINK_FAIL(error, TSINK_ERR_NOT_FOUND,
                          "op \"%.100s\" has no tiling function: it is neither built in nor "
                          "registered or loaded from a plug-in",
                          op_type);
    }
    *out_op = op;
    return TSINK_OK;
}

const tsink_operator *tsink_registry_at(const tsink_registry *registry, uint32_t index)
{
    const tsink_operator *builtin = NULL;
    for (uint32_t i = 0; (builtin = tsink_builtin_at(i)) != NULL; i++) {
        if (index-- == 0) {
            return find_operator(registry, builtin->type);
        }
    }
    for (const entry *added = registry != NULL ? registry->entries : NULL; added != NULL;
         added = added->next) {
        if (tsink_builtin_find(added->op.type) == NULL && index-- == 0) {
            return &added->op;
        }
    }
    return NULL;
}

bool tsink_registry_is_builtin(const tsink_registry *registry, const char *op_type)
{
    return find_entry(registry, op_type) == NULL && tsink_builtin_find(op_type) != NULL;
}

void tsink_registry_pin(const tsink_registry *registry, const tsink_operator *op)
{
    if (registry != NULL && tsink_builtin_find(op->type) == op && !*pin_of(registry, op)) {
        *pin_of(registry, op) = true;
    }
}

const tsink_library *tsink_registry_next_library(const tsink_registry *registry,
                                                 const tsink_library *previous)
{
    if (registry == NULL) {
        return NULL;
    }
    return previous != NULL ? previous->next : registry->libraries;
}

const tsink_library *tsink_registry_library_of(const tsink_registry *registry, const char *op_type)
{
    const entry *added = find_entry(registry, op_type);
    return added != NULL ? added->library : NULL;
}

tsink_hosted tsink_registry_hosted(const tsink_registry *registry)
{
    return (tsink_hosted){.added = registry != NULL ? &registry->set : NULL};
}
