#include "device/entry.h"

#include "device/basis.h"
#include "device/follower.h"
#include "device/report.h"
#include "device/reservation.h"

/* Refuses the wrong operator of the type, and the ports and formats that it would ignore. */
TSINK_LONG bool admit(const TSINK_GM tsink_context *context, const tsink_routine *routine)
{
    const TSINK_GM tsink_header *header = tsink_context_header(context);
    const TSINK_GM tsink_node_info *node = tsink_context_node(context);
    if (header != NULL && (header->preamble.flags & TSINK_IMAGE_REPLACED_OP) != 0 &&
        (routine->flags & TSINK_OP_REPLACES) == 0) {
        return tsink_refuse(context, TSINK_FAULT_NOT_REPLACED, 0, 0, 0, 0);
    }
    for (uint64_t place = 0; place < node->input_ports + node->output_ports; place++) {
        const tsink_port_slots port = tsink_port_at(node, place);
        const uint32_t declared =
            place < node->input_ports ? routine->input_ports : routine->output_ports;
        for (uint64_t slot = port.first; slot < port.end; slot++) {
            /* CANN's external records are read only by a function that wants them. */
            const TSINK_GM tsink_tensor *tensor =
                header != NULL ? tsink_slot_tensor(context, slot) : NULL;
            const int32_t format =
                tensor != NULL ? tensor->format.storage
                               : TSINK_AT(const tsink_tensor_desc, tsink_node_descs(node))[slot]
                                     .format.storage;
            /* Strides say where each element lies, so a view may leave its format zero. */
            const bool plain =
                format == TSINK_FORMAT_ND ||
                (format == TSINK_FORMAT_NCHW && tensor != NULL && tensor->version != 0);
            const bool extra = TSINK_SUBJECT_INDEX(port.subject) >= declared;
            if (extra || !(plain || (routine->flags & TSINK_OP_ANY_FORMAT) != 0)) {
                return tsink_refuse(context, extra ? TSINK_FAULT_UNDECLARED : TSINK_FAULT_FORMAT,
                                    port.subject, 0, format,
                                    extra ? declared : (uint32_t)TSINK_FORMAT_ND);
            }
        }
    }
    return true;
}

/* A function that meets a null address reports its worst case, which a launch must not take for a
 * plan. */
static TSINK_DEVICE bool has_values(const TSINK_GM tsink_context *context, uint64_t value_inputs)
{
    const TSINK_GM tsink_node_info *node = tsink_context_node(context);
    for (uint64_t place = 0; value_inputs != 0 && place < node->input_ports;
         place++, value_inputs >>= 1) {
        const tsink_port_slots port = tsink_port_at(node, place);
        for (uint64_t slot = port.first; (value_inputs & 1) != 0 && slot < port.end; slot++) {
            const TSINK_GM tsink_tensor *tensor = tsink_slot_tensor(context, slot);
            const tsink_area values = tsink_tensor_area(tensor);
            TSINK_CACHE_INVALIDATE(values.address, values.bytes);
            if (tsink_tensor_address(tensor) == 0 && !tsink_may_lack_values(context) &&
                tsink_tensor_span(tensor).bytes != 0) {
                return tsink_refuse(context, TSINK_FAULT_NULL_ADDRESS, port.subject, 0, 0, 0);
            }
        }
    }
    return true;
}

/* Returns a fault's code. An image is invalidated and has its table applied; its own report gets
 * the fault, unpublished. */
TSINK_FUSED uint32_t tile(const TSINK_GM tsink_task *task, const TSINK_GM tsink_header *header,
                          const void *target)
{
    TSINK_GM tsink_context *context = TSINK_AT(tsink_context, task->context);
    TSINK_GM tsink_outbox *outbox = header != NULL ? tsink_header_outbox(header) : NULL;
    reservation reserved;
    tsink_routine routine;
    uint32_t returned = TSINK_FAILED;
    uint32_t code = TSINK_FAULT_NONE;
    if (header != NULL) {
        invalidate_external(header, context);
        tsink_report_begin(&outbox->report);
        outbox->values_seen = 0;
        outbox->plan.outputs = 0;
    }
    note_reservation(context, outbox, &reserved);
    reset_outputs(context, &reserved);
    if (!tsink_target_find(TSINK_AT(const char, task->op_type),
                           header != NULL ? header->op_number : 0, target, &routine)) {
        code = fail(context, TSINK_FAULT_UNKNOWN_OP, 0, 0, 0);
    } else if (((header != NULL && outbox->plan.admitted != 0) || admit(context, &routine)) &&
               ((routine.flags & TSINK_OP_CHECKS_VALUES) != 0 ||
                has_values(context, routine.value_inputs))) {
        returned = tsink_target_tile(&routine, context);
    }
    code = header != NULL ? outbox->report.latest.code : code;
    if (code == TSINK_FAULT_NONE) {
        code = returned != 0 ? fail(context, TSINK_FAULT_RETURNED, 0, returned, 0)
                             : check_results(header, context, &reserved);
    }
    if (code != TSINK_FAULT_NONE) {
        reset_outputs(context, &reserved);
    } else if (header != NULL) {
        tsink_basis basis;
        outbox->plan.admitted = 1;
        outbox->plan.values_read = outbox->values_seen | routine.value_inputs;
        tsink_basis_take(header, header, &routine, true, &basis);
    }
    if (header != NULL) {
        /* A failed function may have left dirty lines anywhere in the tiling bytes. */
        const bool sized = code == TSINK_FAULT_NONE && reserved.tiling != NULL;
        outbox->plan.state = code == TSINK_FAULT_NONE ? TSINK_PLAN_READY : TSINK_PLAN_NONE;
        clean_outputs(header, &reserved, sized ? reserved.tiling->size : reserved.tiling_capacity);
    }
    return code;
}

TSINK_LONG uint32_t tile_ours(const TSINK_GM tsink_task *task, const TSINK_GM tsink_header *header,
                              const void *target)
{
    if (header == NULL || tsink_header_outbox(header) == NULL) {
        __builtin_unreachable();
    }
    return tile(task, header, target);
}

static TSINK_DEVICE bool tile_leader(const TSINK_GM tsink_preamble *root,
                                     const TSINK_GM tsink_header *leader, const void *target,
                                     tsink_fault *fault)
{
    TSINK_GM tsink_outbox *outbox = tsink_header_outbox(leader);
    const TSINK_GM tsink_fault *own = &outbox->report.latest;
    outbox->plan.launch = (uint32_t)tsink_root_report(root)->launches + 1;
    return tsink_apply_table(leader, NULL, fault) &&
           (tile_ours(&leader->task, leader, target) == TSINK_FAULT_NONE ||
            tsink_fault_set(fault, own->code, own->subject, own->index, own->found, own->limit));
}

TSINK_DEVICE bool tsink_plan_make(const TSINK_GM tsink_preamble *root, uint32_t node,
                                  const void *target, tsink_fault *fault)
{
    const TSINK_GM tsink_header *header = tsink_root_node(root, node);
    const TSINK_GM tsink_header *leader = tsink_root_node(root, tsink_root_leader(root, node));
    return tile_leader(root, leader, target, fault) &&
           (header == leader || follow(header, leader, fault));
}

TSINK_DEVICE bool tsink_plan_verify(const TSINK_GM tsink_preamble *root, uint32_t node,
                                    const void *target, tsink_routine *out_routine,
                                    tsink_fault *fault)
{
    const TSINK_GM tsink_header *header = tsink_root_node(root, node);
    const TSINK_GM tsink_header *leader = tsink_root_node(root, tsink_root_leader(root, node));
    const TSINK_GM tsink_context *context = tsink_header_context(header);
    const TSINK_GM tsink_node_info *info = tsink_context_node(context);
    const TSINK_GM tsink_plan_status *plan = &tsink_header_outbox(leader)->plan;
    tsink_basis basis;
    const bool applied = tsink_apply_table(leader, NULL, fault);
    TSINK_CACHE_CLEAN(TSINK_ADDRESS(plan), sizeof(tsink_plan_status));
    if (!applied || (header != leader && !follow(header, leader, fault))) {
        return false;
    }
    if (!tsink_target_find(tsink_op_type(context), header->op_number, target, out_routine)) {
        return tsink_fault_set(fault, TSINK_FAULT_UNKNOWN_OP, 0, 0, 0, 0);
    }
    if (plan->state != TSINK_PLAN_READY) {
        return tsink_fault_set(fault, TSINK_FAULT_NOT_TILED, 0, 0, plan->state, 0);
    }
    invalidate_external(leader, tsink_header_context(leader));
    tsink_basis_take(header, leader, out_routine, false, &basis);
    const bool one_of_many = basis.count > TSINK_BASIS_WORDS && basis.changed == basis.rest_slot;
    return basis.changed == TSINK_NO_INDEX ||
           tsink_fault_set(fault, TSINK_FAULT_STALE, tsink_subject_of(info, basis.changed),
                           one_of_many ? 1 : 0, 0, 0);
}

TSINK_DEVICE void tsink_plan_withdraw(const TSINK_GM tsink_header *header, uint32_t state)
{
    TSINK_GM tsink_outbox *outbox = tsink_header_outbox(header);
    outbox->plan.state = state;
    outbox->plan.outputs = 0;
    outbox->chains[TSINK_OUT_BLOCK_DIM - 1].data = 0;
    TSINK_CACHE_CLEAN(TSINK_ADDRESS(outbox), sizeof(tsink_outbox));
}

TSINK_DEVICE void tsink_plan_postpone(const TSINK_GM tsink_preamble *root, uint32_t leader)
{
    for (uint32_t node = leader; node < tsink_root_node_count(root); node++) {
        if (tsink_root_leader(root, node) == leader) {
            tsink_plan_withdraw(tsink_root_node(root, node), TSINK_PLAN_WAITING);
        }
    }
}

static TSINK_DEVICE void invalidate_image(uint64_t base)
{
    TSINK_CACHE_INVALIDATE(base, sizeof(tsink_preamble));
    TSINK_CACHE_INVALIDATE(base, TSINK_AT(const tsink_preamble, base)->total_bytes);
}

TSINK_DEVICE const TSINK_GM tsink_preamble *tsink_launch_root(const tsink_launch *launch)
{
    const TSINK_GM tsink_preamble *root = TSINK_AT(const tsink_preamble, launch->base);
    TSINK_CACHE_INVALIDATE(launch->base, sizeof(tsink_preamble));
    if ((root->magic != TSINK_IMAGE_MAGIC && root->magic != TSINK_BUNDLE_MAGIC) ||
        root->base != launch->base) {
        return NULL;
    }
    invalidate_image(launch->base);
    return root;
}

TSINK_DEVICE bool tsink_launch_fits(const TSINK_GM tsink_preamble *root, const tsink_launch *launch,
                                    tsink_fault *fault)
{
    const uint32_t count = tsink_root_node_count(root);
    return (uint64_t)launch->first_node + launch->node_count <= count ||
           tsink_fault_set(fault, TSINK_FAULT_NODE_RANGE, 0, 0,
                           (int64_t)tsink_max(launch->first_node, count), count);
}

/* The builder knows a later stage by its binding or its first address. One that only a refresh has
 * made shows when it refuses values that are not written yet, or else when its kernels are due. */
static TSINK_DEVICE bool plan_node(const TSINK_GM tsink_preamble *root, uint32_t first,
                                   uint32_t node, const void *target, tsink_fault *fault)
{
    const TSINK_GM tsink_header *header = tsink_root_node(root, node);
    const uint32_t leader = tsink_root_leader(root, node);
    const TSINK_GM tsink_header *shared = tsink_root_node(root, leader);
    const uint32_t this_launch = (uint32_t)tsink_root_report(root)->launches + 1;
    const bool led = leader != node &&
                     (leader >= first || tsink_header_outbox(shared)->plan.launch == this_launch);
    if (led || (header->stage_start <= first && tile_leader(root, shared, target, fault))) {
        return leader == node || follow(header, shared, fault);
    }
    if (header->stage_start > first) {
        if (!tsink_apply_table(header, NULL, fault)) {
            return false;
        }
        tsink_plan_withdraw(header, TSINK_PLAN_WAITING);
        return true;
    }
    if (!tsink_written_earlier(root, first, node, fault->subject)) {
        return false;
    }
    tsink_plan_postpone(root, leader);
    return true;
}

/* Whoever sees the 1 must see the results. */
static TSINK_DEVICE void notify(uint64_t address)
{
    if (address != 0) {
        TSINK_CACHE_INVALIDATE(address, sizeof(uint64_t));
        TSINK_BARRIER();
        *TSINK_AT(volatile tsink_u64, address) = 1;
        TSINK_CACHE_CLEAN(address, sizeof(uint64_t));
        TSINK_BARRIER();
    }
}

TSINK_DEVICE uint32_t tsink_entry_launch(const tsink_launch *launch, const void *target)
{
    const TSINK_GM tsink_preamble *root = tsink_launch_root(launch);
    if (root == NULL) {
        return TSINK_FAULT_NULL_ADDRESS;
    }
    TSINK_GM tsink_report *report = tsink_root_report(root);
    const bool verify = (launch->flags & TSINK_LAUNCH_VERIFY) != 0;
    const uint32_t count = tsink_root_node_count(root);
    const uint32_t first = launch->first_node;
    const uint32_t end = launch->node_count != 0 ? first + launch->node_count : count;
    uint32_t node = 0;
    tsink_routine routine;
    tsink_fault fault;
    tsink_fault_set(&fault, TSINK_FAULT_NONE, 0, 0, 0, 0);
    bool ok = tsink_launch_fits(root, launch, &fault);
    for (uint32_t next = first; ok && next < end;) {
        node = next;
        ok = verify ? tsink_plan_verify(root, node, target, &routine, &fault)
                    : plan_node(root, first, node, target, &fault);
        next = verify || count == 1 ? next + 1 : skip_idle_followers(root, first, next + 1, end);
    }
    const bool keeps = verify && (launch->flags & TSINK_LAUNCH_KEEP_PLANS) != 0;
    for (uint32_t i = 0; !ok && !keeps && i < count; i++) {
        tsink_plan_withdraw(tsink_root_node(root, i), TSINK_PLAN_NONE);
    }
    if (!ok) {
        tsink_report_fault(report, node, &fault);
        report->in_kernels = keeps ? 1 : 0;
    } else if (!verify || (report->in_kernels != 0 && report->failed_launch == 0)) {
        tsink_report_begin(report);
    }
    tsink_report_publish(report, report->launches + (verify ? 0 : 1));
    notify(ok && !verify && end > first ? tsink_root_node(root, end - 1)->task.notify : 0);
    return ok ? (uint32_t)TSINK_FAULT_NONE : fault.code;
}

TSINK_DEVICE uint32_t tsink_entry(const TSINK_GM tsink_task *task, const void *target)
{
    if (task == NULL) {
        return TSINK_FAULT_NULL_ADDRESS;
    }
    TSINK_CACHE_INVALIDATE(TSINK_ADDRESS(task), sizeof(tsink_task));
    if (task->context == 0 || task->op_type == 0) {
        return TSINK_FAULT_NULL_ADDRESS;
    }
    const TSINK_GM tsink_context *context = TSINK_AT(const tsink_context, task->context);
    TSINK_CACHE_INVALIDATE(task->context, sizeof(tsink_context));
    TSINK_CACHE_INVALIDATE(task->context,
                           sizeof(tsink_context) +
                               (context->input_slots + context->output_slots) * sizeof(uint64_t));
    const TSINK_GM tsink_header *header = tsink_context_header(context);
    uint32_t code = TSINK_FAULT_NONE;
    if (header == NULL) {
        code = tile(task, NULL, target);
    } else {
        tsink_fault fault;
        invalidate_image(TSINK_ADDRESS(header));
        TSINK_CACHE_INVALIDATE(header->preamble.table,
                               header->preamble.table_words * sizeof(uint64_t));
        TSINK_GM tsink_report *report = &tsink_header_outbox(header)->report;
        if (tsink_apply_table(header, NULL, &fault)) {
            code = tile_ours(task, header, target);
        } else {
            code = fault.code;
            tsink_report_fault(report, 0, &fault);
            tsink_plan_withdraw(header, TSINK_PLAN_NONE);
        }
        tsink_report_publish(report, report->launches + 1);
    }
    notify(code == TSINK_FAULT_NONE ? task->notify : 0);
    return code;
}
