/** @file
 * The status codes that calls return. */
#ifndef KERNEL_MEM_STATUS_H
#define KERNEL_MEM_STATUS_H

#include <kernel_mem/config.h>

KM_BEGIN_C

/** The result of a call. A call that fails changes nothing, unless its comment says otherwise.
 *
 * The codes before KM_BAD_ARGUMENT are ordinary results: km_base_last_failure() keeps the latest,
 * and the hook is not called. The rest are misuse, which also reaches the allocator's hook. */
typedef enum km_status {
    KM_OK = 0, /**< The call succeeded. */

    /* Ordinary results. */
    KM_FULL,                /**< Too few bytes are free. */
    KM_FRAGMENTED,          /**< Enough bytes are free, but they are not contiguous. */
    KM_BLOCKED_BY_PINS,     /**< Pinned or fixed blocks keep the free bytes apart. */
    KM_BLOCKED_BY_OVERSIZE, /**< Blocks over the compaction budget keep the free bytes apart. */
    KM_OUT_OF_HANDLES,      /**< Every slot is live or retired. */
    KM_ZERO_SIZE,           /**< The request was for no bytes. */
    KM_BUSY,                /**< Another context is moving the block: try again. */
    KM_NOT_FOUND,           /**< There is no such key, item or kind of memory. */
    KM_ALREADY_EXISTS,      /**< The key, name or handle is in use. */
    KM_DEPENDENCY_CYCLE,    /**< The dependencies form a cycle. */
    KM_MISSING_DEPENDENCY,  /**< A subsystem needs one that was not declared. */
    KM_START_FAILED,        /**< A subsystem's `start` returned false. */
    KM_OVER_BUDGET,         /**< The request needs more work than its budget allows. */

    /* Misuse. KM_BAD_ARGUMENT stays first. */
    KM_BAD_ARGUMENT,      /**< An argument is outside what the call's comment allows. */
    KM_BAD_ALIGNMENT,     /**< The alignment is not a power of two. */
    KM_BAD_MARKER,        /**< The marker is above the top, or from another stack. */
    KM_STALE_HANDLE,      /**< The handle's block was freed, or never existed. */
    KM_WRONG_HANDLE_TYPE, /**< The handle's type bits are another pool's. */
    KM_DOUBLE_FREE,       /**< The block is already free. */
    KM_FOREIGN_POINTER,   /**< The pointer is not a block of this allocator. */
    KM_PINNED,            /**< The block is pinned, so it cannot be freed. */
    KM_NOT_PINNED,        /**< There were more unpins than pins. */
    KM_TOO_MANY_PINS,     /**< Pins are nested past the stated limit. */
    KM_OVERRUN,           /**< A debug build found a block's guard bytes overwritten. */
    KM_CORRUPT,           /**< The allocator's metadata is corrupt. */
    KM_OVER_EXPECTED      /**< A warning only: more items are live than were expected. */
} km_status;

/** Returns whether `status` is misuse rather than an ordinary result. Constant cost. */
static inline bool km_status_is_misuse(km_status status)
{
    return status >= KM_BAD_ARGUMENT;
}

/** Returns a description for a log, such as "stale handle". Constant cost; the text is static. */
const char *km_status_text(km_status status);

KM_END_C

#endif
