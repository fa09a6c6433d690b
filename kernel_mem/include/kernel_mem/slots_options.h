/** @file
 * The options of a handle pool; slots.h includes this header. */
#ifndef KERNEL_MEM_SLOTS_OPTIONS_H
#define KERNEL_MEM_SLOTS_OPTIONS_H

#include <kernel_mem/config.h>

KM_BEGIN_C

/** The options of km_slots_init(). A zero field, or a NULL pointer to the options, selects the
 * default. */
typedef struct km_slots_options {
    /** 64 (the default), or 32 or 16 for compact handles, whose slots retire sooner. The index and
     * the type must leave at least 2 of the low 32 bits for the generation.
     *
     * With no type bits, a slot of a compact pool retires after 2^(handle_bits - index bits) - 1
     * allocations: for 256 slots, 255 at 16 bits and 16.8 million at 32. At 64 bits it is 1.76e13
     * while the index and the type take at most 20 bits, and each further bit halves it. */
    uint8_t handle_bits;
    /** Handles carry `type` in this many bits, so that a pool rejects those of another type. */
    uint8_t type_bits;
    /** The value of the type bits in this pool's handles. */
    uint16_t type;
    /** Reuse the most recently freed slot, for cache locality. The default, FIFO reuse, spreads
     * generation increments over all slots. */
    bool is_lifo;
    /** The number of km_slots_end_frame() calls by which km_slots_free_deferred() delays a free. */
    uint16_t deferred_frames;
    /** The limit of km_slots_grow(); by default, the capacity. It determines the index bits. */
    size_t max_capacity;
    /** The hook gets KM_OVER_EXPECTED, with the live count, whenever that count rises past this. */
    size_t expected_max;
    /** The alignment of each array's start, if above KM_ALIGNMENT. Items follow each other as in a
     * C array. */
    size_t alignment;
    /** The element sizes of further arrays, parallel to the items. Init copies them. */
    const size_t *column_sizes;
    /** The number of elements in `column_sizes`. */
    size_t column_count;
} km_slots_options;

KM_END_C

#endif
