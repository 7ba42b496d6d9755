/* Which operators a device can run, and the programs that bring it those of plug-ins. */
#include "host/base/memory.h"
#include "host/devices/queue_private.h"

typedef struct tsink_program {
    const tsink_library *library;
    const void *handle; /* The back end's. */
} tsink_program;

tsink_status tsink_device_load(tsink_device *device, const tsink_library *library,
                               const void **out_program, tsink_error *error)
{
    for (size_t i = 0; i < device->program_count; i++) {
        if (device->programs[i].library == library) {
            *out_program = device->programs[i].handle;
            return TSINK_OK;
        }
    }
    tsink_program *grown = tsink_grow(device->programs, &device->program_capacity,
                                      device->program_count + 1, sizeof *grown);
    if (grown == NULL) {
        return TSINK_OUT_OF_MEMORY(error);
    }
    device->programs = grown;
    const char *target = device->extras.target;
    char path[PATH_MAX];
    tsink_status status =
        target != NULL ? tsink_library_companion(library, target, path, error) : TSINK_OK;
    if (status == TSINK_OK) {
        status = TSINK_DEVICE_RUN(device, error, device->extras.load, library,
                                  target != NULL ? path : library->path, out_program);
    }
    if (status == TSINK_OK) {
        device->programs[device->program_count++] = (tsink_program){library, *out_program};
    }
    return status;
}

/* A device of the caller's may have any operator linked in, so it is left to find out. The program
 * stays as it is for an operator that needs none. */
static tsink_status find_program(tsink_device *device, const tsink_operator *op,
                                 const void **program, tsink_error *error)
{
    const uint32_t flags = device->backend.flags;
    const bool in_process = (flags & TSINK_BACKEND_IN_PROCESS) != 0;
    const bool loads = (flags & TSINK_BACKEND_LOADS_PLUGINS) != 0 || device->extras.load != NULL;
    const tsink_library *library = NULL;
    const char *obstacle = NULL;
    if (op->place == TSINK_TILES_ON_HOST && !in_process) {
        obstacle = "tiles only on the host";
    } else if (op->place == TSINK_TILES_ON_DEVICE && in_process) {
        obstacle = "tiles only on a device, not in the caller's process";
    } else if (loads && !tsink_registry_is_builtin(device->registry, op->type) &&
               (library = tsink_registry_library_of(device->registry, op->type)) == NULL) {
        obstacle = "exists only in the caller's process; this device needs it as a plug-in";
    }
    if (obstacle != NULL) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID, "op \"%.100s\" %s", op->type, obstacle);
    }
    const tsink_status status = library != NULL && device->extras.load != NULL
                                    ? tsink_device_load(device, library, program, error)
                                    : TSINK_OK;
    /* Only the bridge to CANN declares both, and it cannot be built for another target. */
    if (status == TSINK_ERR_NOT_FOUND && (op->flags & TSINK_OP_CHECKS_VALUES) != 0 &&
        op->flat_compile_info_bytes == TSINK_SIZED_COMPILE_INFO) {
        tsink_error_set(error, status, "a CANN package's operators tile only on host and cpu");
    }
    if (status != TSINK_OK) {
        tsink_error_prefix(error, "op \"%.100s\" cannot run on this device: ", op->type);
    }
    return status;
}

tsink_status tsink_device_take_operator(tsink_device *device, const char *op_type,
                                        tsink_error *error)
{
    const tsink_operator *op = NULL;
    const void *program = NULL;
    const tsink_status status = tsink_registry_find(device->registry, op_type, &op, error);
    if (status != TSINK_OK) {
        return status;
    }
    tsink_registry_pin(device->registry, op);
    return find_program(device, op, &program, error);
}

tsink_status tsink_device_admit(tsink_device *device, const tsink_preamble *image,
                                tsink_error *error)
{
    const void *chosen = NULL;
    const char *chooser = NULL;
    for (uint32_t node = 0; node < tsink_root_node_count(image); node++) {
        const char *type =
            (const char *)image + (tsink_root_node(image, node)->task.op_type - image->base);
        const tsink_operator *op = NULL;
        const void *program = chosen;
        const tsink_status status =
            TSINK_STEPS(tsink_registry_find(device->registry, type, &op, error),
                        find_program(device, op, &program, error));
        if (status != TSINK_OK) {
            return status;
        }
        if (chosen != NULL && program != chosen) {
            return TSINK_FAIL(error, TSINK_ERR_INVALID,
                              "ops \"%.100s\" and \"%.100s\" are of two plug-ins, and a launch on "
                              "this device runs one: give tilesink-compile the sources of both",
                              chooser, type);
        }
        chooser = program != chosen ? type : chooser;
        chosen = program;
    }
    tsink_range *allocation = tsink_ranges_from(&device->allocations, image->base);
    allocation->admitted = true;
    allocation->program = chosen;
    return TSINK_OK;
}

tsink_status tsink_device_check_image(const tsink_device *device, uint64_t base, tsink_error *error)
{
    const tsink_range *range = tsink_ranges_from(&device->allocations, base);
    const bool admitted = range != NULL && range->address == base && range->admitted;
    const tsink_operator *op = NULL;
    for (uint32_t i = 0; !admitted && (op = tsink_builtin_at(i)) != NULL; i++) {
        if (!tsink_registry_is_builtin(device->registry, op->type)) {
            return TSINK_FAIL(
                error, TSINK_ERR_INVALID,
                "op \"%.100s\" has been replaced, and this device cannot tell whether "
                "your image uses it: upload it with tsink_instance_load",
                op->type);
        }
    }
    return TSINK_OK;
}
