/* How device code fails: a code and a few numbers, from which the host words a message. */
#ifndef TSINK_SHARED_FAULT_H
#define TSINK_SHARED_FAULT_H

#include "shared/port.h"

/* The comments give the fields that each code uses. */
enum {
    TSINK_FAULT_NONE = 0,
    TSINK_FAULT_RETURNED = 1,           /* The function returned `found` and gave no reason. */
    TSINK_FAULT_UNKNOWN_OP = 2,         /* The target has no tiling function for the op type. */
    TSINK_FAULT_PLATFORM = 3,           /* The platform slot holds no tsink_platform with cores. */
    TSINK_FAULT_BUFFER = 4,             /* TSINK_BUFFER_* `index` has `found` bytes, not `limit`. */
    TSINK_FAULT_TILING_CAPACITY = 5,    /* Need `found`, reserved `limit`. */
    TSINK_FAULT_WORKSPACE_CAPACITY = 6, /* Workspace `index`: need `found`, reserved `limit`. */
    TSINK_FAULT_WORKSPACE_COUNT = 7,    /* `found` workspaces, at most `limit`. */
    TSINK_FAULT_WORKSPACE_SUPPLY = 8,   /* The kernels need `found` bytes and were given `limit`. */
    TSINK_FAULT_BLOCK_DIM = 9,          /* `found` is not in 1 to `limit`. */
    TSINK_FAULT_NO_KERNEL = 10,         /* No kernel has the tiling key `found`. */
    TSINK_FAULT_NOT_TILED = 11,         /* Kernels were launched on no plan. */
    /* These have a subject. */
    TSINK_FAULT_TENSOR_COUNT = 12, /* The port has `found` tensors, not `limit`. */
    TSINK_FAULT_NULL_ADDRESS = 13,
    TSINK_FAULT_MISALIGNED = 14,   /* Address `found` is no multiple of `limit`. */
    TSINK_FAULT_STRIDED = 15,      /* A view where dense data is needed. */
    TSINK_FAULT_DTYPE = 16,        /* Type `found`, not `limit`. */
    TSINK_FAULT_NOT_INTEGER = 17,  /* Type `found`, not int32 or int64. */
    TSINK_FAULT_WIDTH = 18,        /* Elements of type `found` have no usable width. */
    TSINK_FAULT_RANK = 19,         /* Rank `found`, not `limit`. */
    TSINK_FAULT_DIM = 20,          /* Axis `index` is `found`, not `limit`. */
    TSINK_FAULT_DIM_UNKNOWN = 21,  /* Axis `index` is the negative `found`. */
    TSINK_FAULT_DIM_LIMIT = 22,    /* Axis `index` is `found`, above `limit`. */
    TSINK_FAULT_DIM_MULTIPLE = 23, /* Axis `index` is `found`, no multiple of `limit`. */
    TSINK_FAULT_OVERFLOW = 24,     /* A size that follows from the subject overflows. */
    TSINK_FAULT_VALUE_COUNT = 25,  /* `found` values, neither 1 nor at least `limit`. */
    TSINK_FAULT_VALUE_BELOW = 26,  /* Value `index` (-1: the only one) is `found` < `limit`. */
    TSINK_FAULT_VALUE_ABOVE = 27,  /* Value `index` (-1: the only one) is `found` > `limit`. */
    TSINK_FAULT_VALUE_FALLS = 28,  /* Running total `index` is `found`, after `limit`. */
    TSINK_FAULT_VALUE_SUM = 29,    /* Values 0 to `index` add up to `found`, against `limit`. */
    TSINK_FAULT_ATTR_KIND = 30,    /* Kind `found`, not `limit`. */
    /* No subject. Steered kernel `index` cannot get the grid `found` (-1: not in the plan). */
    TSINK_FAULT_STEERING = 31,
    TSINK_FAULT_NODE_RANGE = 32, /* The launch names node `found` of `limit`. */
    TSINK_FAULT_EXTENT = 33,     /* The extent in table word `index` is `found`, above `limit`. */
    TSINK_FAULT_THREW = 34, /* A C++ exception; the three numbers hold the start of its text. */

    /* These have a subject. */
    TSINK_FAULT_UNDECLARED = 35, /* The operator declares only `limit` of its kind. */
    TSINK_FAULT_FORMAT = 36,     /* Format `found`, not `limit`. */
    TSINK_FAULT_STALE =
        37, /* It has changed since the tiling; if `index` is 1, another port may have. */
    TSINK_FAULT_OVERLAP =
        38, /* It overlaps the port `limit`; or if that is 0, TSINK_REGION_* `index`. */
    TSINK_FAULT_TOTALS =
        39, /* Running totals, of which `index` is `found`, for a batch of `limit`. */
    TSINK_FAULT_VALUE = 40, /* Value `index` (-1: the only one) is `found`, not `limit`. */
    TSINK_FAULT_VALUE_MULTIPLE =
        41, /* Value `index` (-1: the only one) is `found`, no multiple of `limit`. */
    TSINK_FAULT_DIM_LEAST = 42,    /* Axis `index` is `found`, below `limit`. */
    TSINK_FAULT_NEEDS_PORT = 43,   /* It cannot be had without the port `limit`. */
    TSINK_FAULT_ATTR_MISSING = 44, /* It has no default. */
    TSINK_FAULT_FORMAT_RANK = 45,  /* Rank `found`, but format `index` needs `limit`. */

    /* These have no subject. */
    TSINK_FAULT_COMPILE_INFO = 46, /* It is missing, or its parse function refused. */
    TSINK_FAULT_OTHER_CHIP = 47,   /* CANN's runtime has the chip that the numbers spell. */
    TSINK_FAULT_NOT_REPLACED = 48  /* See TSINK_IMAGE_REPLACED_OP. */
};

enum {
    TSINK_REGION_WORKSPACE,
    TSINK_REGION_IMAGE,
    TSINK_REGION_NOTIFY
};

enum {
    TSINK_BUFFER_UB,
    TSINK_BUFFER_L0_A,
    TSINK_BUFFER_L0_B,
    TSINK_BUFFER_L0_C
};

/* A fault's subject: 0 for none, or a declared port or an attribute, by position. */
#define TSINK_SUBJECT_SHIFT 24
#define TSINK_INPUT(port) (1U << TSINK_SUBJECT_SHIFT | (uint32_t)(port))
#define TSINK_OUTPUT(port) (2U << TSINK_SUBJECT_SHIFT | (uint32_t)(port))
#define TSINK_ATTR(index) (3U << TSINK_SUBJECT_SHIFT | (uint32_t)(index))
#define TSINK_SUBJECT_INDEX(subject) ((subject) & ((1U << TSINK_SUBJECT_SHIFT) - 1))
#define TSINK_SUBJECT_GROUP(subject) ((subject) >> TSINK_SUBJECT_SHIFT << TSINK_SUBJECT_SHIFT)

typedef struct tsink_fault {
    tsink_u32 code;
    tsink_u32 subject;
    tsink_i64 index;
    tsink_i64 found; /* A size above INT64_MAX keeps its bits. */
    tsink_i64 limit;
} tsink_fault;

/* Fills a fault on the stack. Returns false, so that a check can end in `|| tsink_fault_set()`. */
TSINK_INLINE bool tsink_fault_set(tsink_fault *fault, uint32_t code, uint32_t subject,
                                  int64_t index, int64_t found, int64_t limit)
{
    fault->code = code;
    fault->subject = subject;
    fault->index = index;
    fault->found = found;
    fault->limit = limit;
    return false;
}

#endif
