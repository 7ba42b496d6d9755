/* The check's way into an image: its findings, and the records that tilesink puts in front. */
#include "layout/check/pointers.h"
#include "layout/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    SHARED_RESULTS = TSINK_IMAGE_EXTERNAL_TILING_DATA | TSINK_IMAGE_EXTERNAL_WORKSPACE,
    NODE_FLAGS = TSINK_IMAGE_EXTERNAL_COMPILE_INFO | TSINK_IMAGE_EXTERNAL_PLATFORM |
                 SHARED_RESULTS | TSINK_IMAGE_CANN_ENTRY | TSINK_IMAGE_REPLACED_OP
};

static void name_place(const tsink_checker *checker, char name[TSINK_PART_NAME_BYTES])
{
    tsink_part_describe(name, checker->walk.node, checker->walk.info, (uint32_t)checker->place,
                        (uint32_t)(checker->place >> 32));
}

/* 0 for what lies in no image, such as the address that the caller gives for CANN's context. */
static uint64_t field_offset(const tsink_checker *checker, const void *field)
{
    const uint64_t offset = tsink_walk_offset(&checker->walk, field);
    return offset < checker->walk.bytes ? offset : 0;
}

void tsink_find(tsink_checker *checker, bool warning, const void *field, const char *format, ...)
{
    const bool first = !warning && checker->status == TSINK_OK && checker->error != NULL;
    checker->status = warning ? checker->status : TSINK_ERR_CORRUPT;
    if (!first && checker->visitor->finding == NULL) {
        return;
    }
    char place[TSINK_PART_NAME_BYTES];
    char message[320];
    va_list details;
    name_place(checker, place);
    const int used = snprintf(message, sizeof message, "%s: ", place);
    va_start(details, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, details);
    va_end(details);
    const tsink_finding finding = {field_offset(checker, field), message, warning};
    if (first) {
        tsink_error_set(checker->error, TSINK_ERR_CORRUPT, "offset %" PRIu64 ": %s", finding.offset,
                        message);
    }
    if (checker->visitor->finding != NULL) {
        checker->visitor->finding(checker->visitor->user, &finding);
    }
}

void tsink_out_of_range(tsink_checker *checker, const char *name, const void *field, uint64_t found,
                        uint64_t least, uint64_t most)
{
    tsink_find(checker, false, field,
               least == most ? "%s is %" PRIu64 ", expected %" PRIu64
                             : "%s is %" PRIu64 ", expected %" PRIu64 " to %" PRIu64,
               name, found, least, most);
}

void tsink_tell_region(const tsink_checker *checker, const void *pointer, const void *start,
                       uint64_t bytes)
{
    if (checker->visitor->region != NULL) {
        char name[TSINK_PART_NAME_BYTES];
        name_place(checker, name);
        const tsink_region region = {.name = name,
                                     .part = (uint32_t)checker->place,
                                     .index = (uint32_t)(checker->place >> 32),
                                     .node = checker->walk.node,
                                     .alias = bytes == TSINK_ALIAS,
                                     .offset = tsink_walk_offset(&checker->walk, start),
                                     .bytes = bytes == TSINK_ALIAS ? 0 : bytes,
                                     .pointer = field_offset(checker, pointer)};
        checker->visitor->region(checker->visitor->user, &region);
    }
}

/* What messages call the word that points to the present part. */
const char *tsink_pointer_name(const tsink_checker *checker)
{
    static const char *const names[TSINK_PART_NOTIFY + 1] = {
        [TSINK_PART_TENSOR] = "chain",    [TSINK_PART_COMPILE_INFO] = "chain",
        [TSINK_PART_PLATFORM] = "chain",  [TSINK_PART_TILING_DATA] = "chain",
        [TSINK_PART_WORKSPACE] = "chain", [TSINK_PART_SIMT_DIM] = "chain",
        [TSINK_PART_CHAIN] = "slot",      [TSINK_PART_OUTPUT_CHAIN] = "slot"};
    const char *name = names[(uint32_t)checker->place];
    return name != NULL ? name : "address";
}

void tsink_misplaced(tsink_checker *checker, const tsink_u64 *pointer, uint64_t bytes,
                     tsink_run run)
{
    const tsink_walk *walk = &checker->walk;
    if (CHECK_THAT(checker, *pointer - walk->base < walk->bytes, pointer,
                   "%s points to 0x%" PRIx64 ", outside the image (0x%" PRIx64 " to 0x%" PRIx64
                   "); was it rebased?",
                   tsink_pointer_name(checker), *pointer, walk->base, walk->base + walk->bytes)) {
        tsink_find(checker, false, pointer,
                   "%" PRIu64 " bytes at offset %" PRIu64 " overlap another record or the end; "
                   "expected them within %" PRIu64 " to %" PRIu64,
                   bytes, *pointer - walk->base, run.low, run.high);
    }
}

void tsink_tell_external(tsink_checker *checker, const tsink_u64 *pointer)
{
    const tsink_walk *walk = &checker->walk;
    tsink_external external = {*pointer,
                               tsink_walk_offset(walk, pointer),
                               (uint32_t)checker->place,
                               (uint32_t)(checker->place >> 32),
                               walk->node,
                               0,
                               ""};
    if (checker->visitor->external != NULL) {
        name_place(checker, external.name);
        checker->visitor->external(checker->visitor->user, &external);
    }
}

TSINK_RULE bool check_span(tsink_checker *checker, const void *field, uint64_t base, uint64_t bytes)
{
    return CHECK_THAT(checker, bytes <= TSINK_MAX_IMAGE_BYTES, field,
                      "the image has %" PRIu64 " bytes; the limit is %llu", bytes,
                      TSINK_MAX_IMAGE_BYTES) &&
           CHECK_THAT(checker, base - 1 < UINT64_MAX - bytes, field,
                      "base is 0x%" PRIx64 ", expected 0x1 to 0x%" PRIx64, base,
                      UINT64_MAX - bytes);
}

static bool check_preamble(tsink_checker *checker, const tsink_preamble *root, uint64_t bytes)
{
    if (!CHECK_THAT(checker, bytes >= sizeof(tsink_bundle), root,
                    "cut short at %" PRIu64 " bytes, expected at least %zu", bytes,
                    sizeof(tsink_bundle)) ||
        !CHECK_THAT(checker, root->magic == TSINK_IMAGE_MAGIC || root->magic == TSINK_BUNDLE_MAGIC,
                    root,
                    "magic is 0x%016" PRIx64 ", expected \"TSINKIMG\" or \"TSINKBDL\"; an image of "
                    "CANN's needs its base and context addresses",
                    root->magic)) {
        return false;
    }
    if (!CHECK_THAT(checker, root->version <= TSINK_FORMAT_VERSION, &root->version,
                    "format version %" PRIu32 " is newer than version %d, which this release reads",
                    root->version, TSINK_FORMAT_VERSION)) {
        checker->status = TSINK_ERR_VERSION;
        return false;
    }
    return CHECK_THAT(checker, root->upload_bytes <= bytes, &root->upload_bytes,
                      "upload_bytes is %" PRIu32 ", but the image is cut short at %" PRIu64,
                      root->upload_bytes, bytes) &&
           CHECK_THAT(checker, root->base % TSINK_BASE_ALIGNMENT == 0, &root->base,
                      "base is 0x%" PRIx64 ", expected a multiple of %d", root->base,
                      TSINK_BASE_ALIGNMENT) &&
           CHECK_RANGE(checker, "version", root->version, 1, TSINK_FORMAT_VERSION) &&
           check_span(checker, &root->base, root->base, root->total_bytes) &&
           CHECK_RANGE(checker, "upload_bytes", root->upload_bytes, sizeof(tsink_header),
                       root->total_bytes);
}

/* A node whose header may have any of the flags `free`, and must have `set`. */
static bool check_header(tsink_checker *checker, const tsink_header *header, uint32_t free,
                         uint32_t set, const tsink_header *leader)
{
    const tsink_preamble *own = &header->preamble;
    const uint64_t start = tsink_walk_offset(&checker->walk, header);
    const uint64_t bytes = sizeof *header + header->link_count * sizeof(tsink_link) +
                           header->axis_count * sizeof(tsink_named_axis);
    const uint64_t outbox_end = (uint64_t)own->report_offset + sizeof(tsink_outbox);
    const uint64_t total = outbox_end + tsink_align_up(header->tiling_capacity, TSINK_LINE_BYTES);
    const uint64_t upload = (own->flags & TSINK_IMAGE_CANN_ENTRY) != 0 ? total : outbox_end;
    if (!CHECK_THAT(checker, (own->flags & ~free) == set, &own->flags,
                    "flags are 0x%" PRIx32 ", expected 0x%" PRIx32 " and any of 0x%" PRIx32,
                    own->flags, set, free) ||
        !tsink_check_multiple(checker, "report_offset", &own->report_offset, own->report_offset,
                              TSINK_BASE_ALIGNMENT) ||
        !CHECK_EQUAL(checker, "total_bytes", own->total_bytes, total) ||
        !CHECK_EQUAL(checker, "upload_bytes", own->upload_bytes, upload) ||
        !CHECK_RANGE(checker, "report_offset", own->report_offset, bytes, total)) {
        return false;
    }
    if ((own->flags & TSINK_IMAGE_EXTERNAL_TILING_DATA) != 0) {
        CHECK_EQUAL(checker, "tiling_capacity", header->tiling_capacity, 0);
    }
    if ((own->flags & TSINK_IMAGE_EXTERNAL_COMPILE_INFO) != 0) {
        CHECK_EQUAL(checker, "compile_info_bytes", header->compile_info_bytes, 0);
    }
    CHECK_RANGE(checker, "max_block_dim", header->max_block_dim, 1, TSINK_MAX_BLOCK_DIM);
    CHECK_RANGE(checker, "stage_start", header->stage_start, 0,
                (set & TSINK_IMAGE_MEMBER) != 0 ? checker->walk.node : 0);
    tsink_check_null(checker, "the task's workspace", &header->task.workspace);
    tsink_show(checker, &own->base, header, bytes);
    checker->walk.header = header;
    checker->front = (tsink_run){start + bytes, start + own->report_offset};
    return tsink_check_node(checker, &header->task.context, leader);
}

/* Also makes sure that the header of each member can be read. */
static bool check_members(tsink_checker *checker, const tsink_bundle *bundle)
{
    const tsink_member *members = tsink_bundle_members(&bundle->preamble);
    const uint64_t last = bundle->preamble.upload_bytes - sizeof(tsink_header);
    for (uint32_t node = 0; node < bundle->node_count; node++) {
        const tsink_member *member = &members[node];
        tsink_check_at(checker, TSINK_PLACE_MEMBER, node);
        if (!CHECK_RANGE(checker, "offset", member->offset, checker->root.low, last) ||
            !tsink_check_multiple(checker, "offset", &member->offset, member->offset,
                                  TSINK_BASE_ALIGNMENT) ||
            !CHECK_RANGE(checker, "leader", member->leader, 0, node) ||
            !CHECK_THAT(checker, members[member->leader].leader == member->leader, &member->leader,
                        "leader is %" PRIu32 ", which follows %" PRIu32
                        "; expected a node that leads itself",
                        member->leader, members[member->leader].leader)) {
            return false;
        }
    }
    return true;
}

static void check_extent_names(tsink_checker *checker, const tsink_extent_name *names,
                               uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const size_t length = strnlen(names[i].text, sizeof *names);
        tsink_check_at(checker, TSINK_PLACE_EXTENT, i);
        tsink_check_range(checker, "the length of its name", &names[i], length, 1,
                          TSINK_MAX_EXTENT_NAME_BYTES);
        for (uint32_t other = 0; other < i; other++) {
            CHECK_THAT(checker, strncmp(names[i].text, names[other].text, sizeof *names) != 0,
                       &names[i], "has the name of extent %" PRIu32, other);
        }
    }
}

static bool check_member(tsink_checker *checker, const tsink_preamble *root, uint32_t node)
{
    const tsink_header *header = tsink_root_node(root, node);
    const tsink_header *leader = tsink_root_node(root, tsink_root_leader(root, node));
    const tsink_preamble *own = &header->preamble;
    const tsink_run free = checker->root;
    const uint64_t start = tsink_walk_offset(&checker->walk, header);
    const uint64_t end = start + own->total_bytes;
    const uint32_t shared = leader != header ? SHARED_RESULTS : 0;
    checker->walk.node = node;
    checker->root.low = end;
    tsink_check_at(checker, TSINK_PART_HEADER, 0);
    return CHECK_THAT(checker, own->magic == TSINK_IMAGE_MAGIC, own,
                      "magic is 0x%016" PRIx64 ", expected \"TSINKIMG\"", own->magic) &&
           CHECK_THAT(checker, start >= free.low && end <= free.high, &own->total_bytes,
                      "the node takes bytes %" PRIu64 " to %" PRIu64 ", but only %" PRIu64
                      " to %" PRIu64 " are free",
                      start, end, free.low, free.high) &&
           CHECK_THAT(checker, (leader->preamble.flags & shared) == 0, &leader->preamble.flags,
                      "its leader's flags are 0x%" PRIx32
                      ", expected tiling data and workspace inside the leader",
                      leader->preamble.flags) &&
           CHECK_THAT(checker, own->base == root->base + start, &own->base,
                      "base is 0x%" PRIx64 ", expected 0x%" PRIx64 "; was it rebased?", own->base,
                      root->base + start) &&
           CHECK_EQUAL(checker, "version", own->version, root->version) &&
           CHECK_EQUAL(checker, "table_words", own->table_words, root->table_words) &&
           check_header(checker, header,
                        (NODE_FLAGS & ~shared) | (shared != 0 ? TSINK_IMAGE_SHARES_RECORDS : 0U),
                        TSINK_IMAGE_MEMBER | shared, leader != header ? leader : NULL);
}

static void check_bundle(tsink_checker *checker, const tsink_bundle *bundle)
{
    const tsink_preamble *root = &bundle->preamble;
    const uint64_t report = root->upload_bytes - sizeof(tsink_report);
    const uint64_t most = (report - sizeof *bundle) / sizeof(tsink_member);
    checker->root = (tsink_run){sizeof *bundle + bundle->node_count * sizeof(tsink_member) +
                                    bundle->extent_count * sizeof(tsink_extent_name),
                                report};
    tsink_check_at(checker, TSINK_PART_BUNDLE, 0);
    tsink_show(checker, &root->base, bundle, checker->root.low);
    CHECK_EQUAL(checker, "flags", root->flags, 0);
    CHECK_EQUAL(checker, "total_bytes", root->total_bytes, root->upload_bytes);
    bool sound = CHECK_EQUAL(checker, "report_offset", root->report_offset, report) &&
                 tsink_check_multiple(checker, "report_offset", &root->report_offset, report,
                                      TSINK_BASE_ALIGNMENT) &&
                 CHECK_RANGE(checker, "node_count", bundle->node_count, 1,
                             tsink_min(most, TSINK_MAX_NODES)) &&
                 CHECK_RANGE(checker, "extent_count", bundle->extent_count, 0,
                             tsink_min(root->table_words, TSINK_MAX_EXTENTS)) &&
                 check_members(checker, bundle);
    if (sound) {
        check_extent_names(checker, tsink_root_extent_names(root), bundle->extent_count);
    }
    for (uint32_t node = 0; sound && node < bundle->node_count; node++) {
        sound = check_member(checker, root, node);
    }
    checker->walk.node = TSINK_NO_NODE;
    if (sound) {
        tsink_check_table(checker, &checker->root);
        tsink_check_report(checker, tsink_root_report(root));
    }
}

tsink_status tsink_walk_image(const tsink_image *image, const tsink_visitor *visitor,
                              tsink_error *error)
{
    const tsink_preamble *root = image->data;
    tsink_checker checker; /* The rules set the rest before they read it. */
    checker.walk = (tsink_walk){.data = image->data, .bytes = image->bytes, .node = TSINK_NO_NODE};
    checker.visiting = visitor->region != NULL || visitor->external != NULL;
    checker.status = TSINK_OK;
    checker.visitor = visitor;
    checker.error = error;
    tsink_check_at(&checker, tsink_is_cann(image) ? TSINK_PART_CONTEXT : TSINK_PART_HEADER, 0);
    if (tsink_is_cann(image) ? check_span(&checker, root, image->cann_base, image->bytes)
                             : check_preamble(&checker, root, image->bytes)) {
        checker.walk = tsink_walk_begin(image);
        if (checker.walk.cann) {
            checker.root = checker.front = (tsink_run){0, image->bytes};
            tsink_check_node(&checker, &image->cann_context, NULL);
        } else if (root->magic == TSINK_BUNDLE_MAGIC) {
            check_bundle(&checker, image->data);
        } else {
            check_header(&checker, image->data, NODE_FLAGS, 0, NULL);
        }
    }
    if (checker.status != TSINK_OK && error != NULL) {
        error->status = checker.status;
    }
    return checker.status;
}

tsink_status tsink_image_check(const tsink_image *image, tsink_finding_fn report, void *user,
                               tsink_error *error)
{
    if (image == NULL || image->data == NULL || (image->reserved[0] | image->reserved[1]) != 0) {
        return TSINK_FAIL(error, TSINK_ERR_INVALID,
                          "the image has no data, or reserved fields that are not zero");
    }
    return tsink_walk_image(image, &(tsink_visitor){.finding = report, .user = user}, error);
}
