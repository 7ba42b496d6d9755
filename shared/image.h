/* The records that tilesink adds to CANN's. docs/image-format.md shows where each one lies. */
#ifndef TSINK_SHARED_IMAGE_H
#define TSINK_SHARED_IMAGE_H

#include "shared/arithmetic.h"
#include "shared/fault.h"
#include "shared/records.h"

#define TSINK_IMAGE_MAGIC 0x474d494b4e495354ULL  /* "TSINKIMG" */
#define TSINK_BUNDLE_MAGIC 0x4c44424b4e495354ULL /* "TSINKBDL" */
/* Version 1 is the same, with zeros in the fields that it lacks. */
#define TSINK_FORMAT_VERSION 2
#define TSINK_BASE_ALIGNMENT 128
#define TSINK_LINE_BYTES 64

/* An attribute's kind, as described and as stored. */
enum {
    TSINK_ATTR_UNKNOWN = 0, /* No value, or an image of CANN's, which stores no kinds. */
    TSINK_ATTR_INT = 1,
    TSINK_ATTR_FLOAT = 2,
    TSINK_ATTR_BOOL = 3,
    TSINK_ATTR_STRING = 4,
    TSINK_ATTR_DTYPE = 5,
    TSINK_ATTR_TENSOR = 6,
    TSINK_ATTR_LIST_INT = 7,
    TSINK_ATTR_LIST_FLOAT = 8,
    TSINK_ATTR_LIST_BOOL = 9,
    TSINK_ATTR_LIST_STRING = 10,
    TSINK_ATTR_LIST_DTYPE = 11,
    TSINK_ATTR_LIST_LIST_INT = 12,
    TSINK_ATTR_LIST_LIST_FLOAT = 13,
    TSINK_ATTR_KIND_END
};

/* The least that an item of a list takes: an offset in a list of lists, the NUL of a string. */
TSINK_INLINE uint64_t tsink_list_item_bytes(uint32_t kind)
{
    if (kind == TSINK_ATTR_LIST_BOOL || kind == TSINK_ATTR_LIST_STRING) {
        return 1;
    }
    return kind == TSINK_ATTR_LIST_FLOAT || kind == TSINK_ATTR_LIST_DTYPE ? 4 : 8;
}

TSINK_INLINE uint32_t tsink_list_inner_kind(uint32_t kind)
{
    return kind == TSINK_ATTR_LIST_LIST_INT ? TSINK_ATTR_LIST_INT : TSINK_ATTR_LIST_FLOAT;
}

/* The flags of a node's image. A bundle's are 0. */
enum {
    TSINK_IMAGE_EXTERNAL_COMPILE_INFO = 1 << 0,
    TSINK_IMAGE_EXTERNAL_PLATFORM = 1 << 1,
    TSINK_IMAGE_EXTERNAL_TILING_DATA = 1 << 2,
    TSINK_IMAGE_EXTERNAL_WORKSPACE = 1 << 3,
    TSINK_IMAGE_MEMBER = 1 << 4,     /* Part of a bundle, whose address table it uses. */
    TSINK_IMAGE_CANN_ENTRY = 1 << 5, /* Built for CANN's entry: the tiling bytes are uploaded. */
    TSINK_IMAGE_SIZING = 1 << 6,     /* A scratch image for the worst case; never stored. */
    /* A follower whose tensors with a link or a named axis are all its leader's records. */
    TSINK_IMAGE_SHARES_RECORDS = 1 << 7,
    TSINK_IMAGE_REPLACED_OP = 1 << 8 /* For a plug-in's operator that has a built-in one's type. */
};

/* How the image of a node and a bundle both begin. */
typedef struct tsink_preamble {
    tsink_u64 magic; /* Written last. */
    tsink_u32 version;
    tsink_u32 flags;
    tsink_u64 base;
    tsink_u32 total_bytes;
    tsink_u32 upload_bytes;
    tsink_u64 table; /* The device address of the address table. */
    tsink_u32 table_words;
    tsink_u32 report_offset; /* Of the tsink_report, with which a node's tsink_outbox begins. */
} tsink_preamble;
TSINK_SIZE_IS(tsink_preamble, 48);

/* Byte 0 of a node's image. The spare word of the context's slot table, zero in CANN's images,
 * points here. `link_count` links follow, then `axis_count` named axes. */
typedef struct tsink_header {
    tsink_preamble preamble;
    tsink_task task;
    tsink_u32 link_count;
    tsink_u32 max_block_dim;
    tsink_u32 compile_info_bytes; /* 0 if there is none or it is external. */
    tsink_u32 tiling_capacity;    /* 0 if the tiling data is external. */
    tsink_u64 workspace_capacity[TSINK_MAX_WORKSPACES];
    tsink_u64 op_number; /* tsink_op_number of the op type, or 0. */
    tsink_u32 axis_count;
    /* In a bundle: 1 + the last earlier node that writes what this one tiles by, or 0. */
    tsink_u32 stage_start;
    tsink_u32 reshapes;      /* How often the host has changed a shape since the upload, */
    tsink_u32 reshaped_slot; /* and the first tensor that it changed last time. */
} tsink_header;
TSINK_SIZE_IS(tsink_header, 256);

#define TSINK_LINK_EXTERNAL_RECORD 0xffffffffU

/* A tensor whose address changes between launches. Links ascend by slot. */
typedef struct tsink_link {
    tsink_u32 slot;
    tsink_u32 word; /* Its word of the address table, or TSINK_LINK_EXTERNAL_RECORD. */
} tsink_link;
TSINK_SIZE_IS(tsink_link, 8);

/* An axis that follows a named extent: it is `scale` times a word of the table, plus `offset`.
 * Named axes ascend by slot, then by axis. */
typedef struct tsink_named_axis {
    tsink_u32 slot;
    tsink_u32 axis;
    tsink_u32 word;
    tsink_u32 scale;
    tsink_u64 offset;
    tsink_u64 largest; /* Of the word. */
} tsink_named_axis;
TSINK_SIZE_IS(tsink_named_axis, 32);

/* What the entry publishes. Launches count from 1. */
typedef struct tsink_report {
    tsink_u64 launches;
    tsink_u64 failed_launch; /* The first that failed, or 0. It stays until the host zeroes it. */
    tsink_u32 failed_node;   /* In a bundle, the node of that failure. */
    tsink_u32 latest_node;   /* And of the latest launch's. */
    tsink_fault first;
    tsink_fault latest;   /* Code 0 if the latest launch succeeded. */
    tsink_u32 in_kernels; /* 1 if that failure is of a launch of kernels, and so left the plans. */
    uint8_t reserved[36];
} tsink_report;
TSINK_SIZE_IS(tsink_report, 128);

/* The state of a node's plan. Only the device changes it, so it holds in a replayed graph too.
 *
 *   any     -> READY    by a tiling
 *   any     -> WAITING  by a tiling launch in which an earlier node has yet to write what it reads
 *   WAITING -> READY    by the launch of its kernels, which tiles it first
 *   any     -> NONE     by a failed launch of the entry
 *
 * Kernels run only on a READY plan whose basis is that of the node as it is now. */
enum {
    TSINK_PLAN_NONE = 0,
    TSINK_PLAN_WAITING = 1,
    TSINK_PLAN_READY = 2
};

#define TSINK_BASIS_WORDS 10

typedef struct tsink_plan_status {
    tsink_u32 state;
    tsink_u32 launch;       /* The low bits of the number of the launch that tiled it. */
    tsink_u64 values_read;  /* Bit n: the tiling read input port n. The last bit covers the rest. */
    tsink_u32 resized_slot; /* The first tensor that a named extent changed last time. */
    tsink_u32 admitted;     /* 1 once the node's ports and formats have met the declaration. */
    tsink_u64 outputs;      /* A fingerprint of its outputs, or 0 if none was taken. */
    tsink_u64 basis[TSINK_BASIS_WORDS]; /* Fingerprints of all that it saw and that can change. */
} tsink_plan_status;
TSINK_SIZE_IS(tsink_plan_status, 112);

/* All that the device writes but the tiling bytes, which follow it. It starts on a 128-byte
 * boundary, and so do the chains of the tiling key and the block dim. */
typedef struct tsink_outbox {
    tsink_report report;
    tsink_chain tiling_key;
    tsink_plan_status plan;
    tsink_chain chains[TSINK_OUT_COUNT - 1]; /* From TSINK_OUT_BLOCK_DIM on. */
    tsink_tiling_data tiling_data;           /* Zero if external. */
    tsink_vector workspace;                  /* Zero if external. */
    tsink_u64 workspace_tail[TSINK_MAX_WORKSPACES];
    tsink_dim3 simt_block;
    tsink_dim3 simt_grid;
    tsink_u64 values_seen; /* Where tsink_expect_values gathers `plan.values_read`. */
} tsink_outbox;
TSINK_SIZE_IS(tsink_outbox, 704);
TSINK_OFFSET_IS(tsink_outbox, tiling_key, 128);
TSINK_OFFSET_IS(tsink_outbox, chains, 256);

/* Byte 0 of a bundle. `node_count` members follow, then `extent_count` names. */
typedef struct tsink_bundle {
    tsink_preamble preamble;
    tsink_u32 node_count;
    tsink_u32 extent_count; /* The last so many words of the table are named extents. */
    tsink_u32 reserved[2];
} tsink_bundle;
TSINK_SIZE_IS(tsink_bundle, 64);

typedef struct tsink_extent_name {
    char text[TSINK_MAX_EXTENT_NAME_BYTES + 1];
} tsink_extent_name;

/* A node of a bundle. A node that is not its own leader is not tiled: its tiling data and workspace
 * vector are the leader's, and it gets a copy of the leader's other outputs. */
typedef struct tsink_member {
    tsink_u32 offset; /* Of its image; a multiple of 128. */
    tsink_u32 leader; /* This node or an earlier one that is its own leader. */
} tsink_member;
TSINK_SIZE_IS(tsink_member, 8);

/* The number by which a device finds an operator: FNV-1a of its type, and never 0. It is the same
 * in every process, so an image can be stored with it. */
TSINK_INLINE uint64_t tsink_op_number(const TSINK_GM char *op_type)
{
    uint64_t hash = 0xcbf29ce484222325ULL;
    for (uint32_t i = 0; i < TSINK_MAX_NAME_BYTES && op_type[i] != '\0'; i++) {
        hash = (hash ^ (uint8_t)op_type[i]) * 0x100000001b3ULL;
    }
    return hash | 1;
}

/* The offset of an output's chain within the outbox. */
TSINK_INLINE uint64_t tsink_outbox_chain_offset(uint32_t output)
{
    return output == TSINK_OUT_TILING_KEY
               ? offsetof(tsink_outbox, tiling_key)
               : offsetof(tsink_outbox, chains) + (output - 1) * sizeof(tsink_chain);
}

/* These take a sound image or bundle wherever it lies, and count an image as a bundle of one. */

TSINK_INLINE uint32_t tsink_root_node_count(const TSINK_GM tsink_preamble *root)
{
    return root->magic == TSINK_BUNDLE_MAGIC
               ? TSINK_AT(const tsink_bundle, TSINK_ADDRESS(root))->node_count
               : 1;
}

TSINK_INLINE const TSINK_GM tsink_member *tsink_bundle_members(const TSINK_GM tsink_preamble *root)
{
    return TSINK_AT(const tsink_member, TSINK_ADDRESS(root) + sizeof(tsink_bundle));
}

TSINK_INLINE uint32_t tsink_root_extent_count(const TSINK_GM tsink_preamble *root)
{
    return root->magic == TSINK_BUNDLE_MAGIC
               ? TSINK_AT(const tsink_bundle, TSINK_ADDRESS(root))->extent_count
               : 0;
}

/* In the order of their words. */
TSINK_INLINE const TSINK_GM tsink_extent_name *
tsink_root_extent_names(const TSINK_GM tsink_preamble *root)
{
    return TSINK_AT(const tsink_extent_name,
                    TSINK_ADDRESS(tsink_bundle_members(root) + tsink_root_node_count(root)));
}

TSINK_INLINE const TSINK_GM tsink_header *tsink_root_node(const TSINK_GM tsink_preamble *root,
                                                          uint32_t node)
{
    const uint64_t offset =
        root->magic == TSINK_BUNDLE_MAGIC ? tsink_bundle_members(root)[node].offset : 0;
    return TSINK_AT(const tsink_header, TSINK_ADDRESS(root) + offset);
}

TSINK_INLINE uint32_t tsink_root_leader(const TSINK_GM tsink_preamble *root, uint32_t node)
{
    return root->magic == TSINK_BUNDLE_MAGIC ? tsink_bundle_members(root)[node].leader : 0;
}

TSINK_INLINE TSINK_GM tsink_report *tsink_root_report(const TSINK_GM tsink_preamble *root)
{
    return TSINK_AT(tsink_report, TSINK_ADDRESS(root) + root->report_offset);
}

TSINK_INLINE TSINK_GM tsink_outbox *tsink_header_outbox(const TSINK_GM tsink_header *header)
{
    return TSINK_AT(tsink_outbox, TSINK_ADDRESS(header) + header->preamble.report_offset);
}

TSINK_INLINE const TSINK_GM tsink_link *tsink_header_links(const TSINK_GM tsink_header *header)
{
    return TSINK_AT(const tsink_link, TSINK_ADDRESS(header) + sizeof(tsink_header));
}

TSINK_INLINE const TSINK_GM tsink_named_axis *tsink_header_axes(const TSINK_GM tsink_header *header)
{
    return TSINK_AT(const tsink_named_axis,
                    TSINK_ADDRESS(tsink_header_links(header) + header->link_count));
}

#endif
