/* The memory layout of the non-moving heap.
 *
 *   +-------------------+---------------+-------------+--------+------------+
 *   | km_heap : km_bank | km_free_lists | class table | blocks | wilderness |
 *   +-------------------+---------------+-------------+--------+------------+
 *                                            first_block       top
 *
 * A later bank starts at its km_bank and has no class table. A block is identified by its payload
 * address, which is aligned and follows a 4-byte header. Invariants:
 *
 * - Blocks tile the bank from `first_block` to `top`, whose header is KM_HEADER_UNLISTED.
 * - No free block is adjacent to another or to the wilderness.
 * - The wilderness holds no metadata, so the heap never reads memory that it has never allocated.
 */
#ifndef KERNEL_MEM_HEAP_LAYOUT_H
#define KERNEL_MEM_HEAP_LAYOUT_H

#include "../core/free_lists.h"
#include "heap_policy.h"
#include <kernel_mem/heap.h>

/*   31   28 27           3 2   1 0
 *   +-------+-------------+-----+---------------+
 *   | state | block size  |  0  | previous free |
 *   +-------+-------------+-----+---------------+
 *
 * A free block's state is 0. The others are rare in numbers, text and addresses, so that an
 * interior pointer seldom passes for a block. heap_inline.h has the size mask,
 * KM_HEADER_ALLOCATED and KM_HEADER_SLOT. */
#define KM_HEADER_STATE_MASK UINT32_C(0xF0000000)
#define KM_HEADER_PREVIOUS_FREE UINT32_C(1)
#define KM_HEADER_EXTENDED UINT32_C(0xA0000000) /* allocated, and ends in a km_constraints word */
#define KM_HEADER_CACHED (KM_HEADER_ALLOCATED & ~KM_HEADER_IN_USE_BIT)
#define KM_HEADER_SLAB UINT32_C(0x80000000)
#define KM_HEADER_FREE_SLOT (KM_HEADER_SLOT & ~KM_HEADER_IN_USE_BIT)
/* The header of the wilderness, and the header and footer of the current block. */
#define KM_HEADER_UNLISTED UINT32_C(0)

/* In the header and footer of a free block of one granule, which hold links instead of its size. */
#define KM_MIN_BLOCK_FLAG UINT32_C(1)
#define KM_HAS_MIN_BLOCK_LIST (KM_GRANULE < KM_MIN_LISTED_BLOCK_SIZE)

_Static_assert(KM_HEAP_MAX_BYTES - 8 == KM_HEADER_SIZE_MASK, "the size field must hold any block");
_Static_assert((KM_HEADER_EXTENDED & ~KM_HEADER_SLAB) == KM_HEADER_IN_USE_BIT,
               "the bit must be set in exactly the states of a program's blocks");
_Static_assert(KM_HEADER_SLOT % KM_SLOT_OFFSET_LIMIT == 0, "an offset must fit below the state");
_Static_assert(2 * KM_GRANULE >= KM_MIN_LISTED_BLOCK_SIZE, "two granules must hold two pointers");
_Static_assert(offsetof(km_heap, bank) + sizeof(km_bank) == sizeof(km_heap),
               "the free lists must follow both km_heap and km_bank");

KM_INLINE uint32_t km_header_get_state(uint32_t header)
{
    return header & KM_HEADER_STATE_MASK;
}

/* True for the wilderness too. */
KM_INLINE bool km_header_is_free(uint32_t header)
{
    return header >> 31 == 0;
}

KM_INLINE bool km_boundary_tag_is_min_block(uint32_t tag)
{
    return KM_HAS_MIN_BLOCK_LIST && (tag & KM_MIN_BLOCK_FLAG);
}

/* The size of the free block whose header or footer is `tag`. Not for the wilderness. */
KM_INLINE uint32_t km_bank_decode_free_size(const km_bank *bank, uint32_t tag)
{
    if (tag == KM_HEADER_UNLISTED)
        return bank->current_size;
    return km_boundary_tag_is_min_block(tag) ? KM_GRANULE : tag;
}

/* The size of a block in any state. Not for a slot or the wilderness. */
KM_INLINE uint32_t km_bank_get_block_size(const km_bank *bank, const char *block)
{
    const uint32_t header = km_block_get_header(block);
    return km_header_is_free(header) ? km_bank_decode_free_size(bank, header)
                                     : km_header_get_size(header);
}

/* The size of the free block that precedes `block`, which is not free; 0 if there is none. */
KM_INLINE uint32_t km_bank_get_free_size_before(const km_bank *bank, const char *block)
{
    return km_block_get_header(block) & KM_HEADER_PREVIOUS_FREE
               ? km_bank_decode_free_size(bank, km_free_block_get_size_before(block))
               : 0;
}

/* ---- Banks ---- */

KM_INLINE km_free_lists *km_bank_get_free_lists(const km_bank *bank)
{
    return (km_free_lists *)((uintptr_t)bank + sizeof *bank);
}

KM_INLINE char *km_bank_get_heads_end(const km_bank *bank)
{
    const km_free_lists *lists = km_bank_get_free_lists(bank);
    return km_free_lists_get_head_link(lists, 0) + lists->heads_bytes;
}

KM_INLINE uint32_t km_bank_get_capacity(const km_bank *bank)
{
    return bank->granule_count * KM_GRANULE;
}

/* The value of `top` in a full bank. */
KM_INLINE char *km_bank_get_end(const km_bank *bank)
{
    return bank->last_block + KM_GRANULE;
}

KM_INLINE uint32_t km_bank_get_wilderness_size(const km_bank *bank)
{
    return (uint32_t)(km_bank_get_end(bank) - bank->top);
}

/* The wilderness beyond the share that KM_HEAP_WILDERNESS_DIVISOR reserves; it may be negative. */
KM_INLINE int32_t km_bank_get_spare_size(const km_bank *bank)
{
    return (int32_t)(bank->last_block - bank->top) -
           (int32_t)(bank->granule_count * (KM_GRANULE / KM_HEAP_WILDERNESS_DIVISOR));
}

/* Whether a block of `block_size` at `block`, which the bank contains, would end within it. */
KM_INLINE bool km_bank_can_hold(const km_bank *bank, const char *block, uint32_t block_size)
{
    return block_size - KM_GRANULE <= (uintptr_t)bank->last_block - (uintptr_t)block;
}

/* Whether `bank` may serve a request for `attributes`. */
KM_INLINE bool km_bank_matches(const km_bank *bank, uint32_t attributes)
{
    return attributes ? (attributes & ~(uint32_t)bank->attributes) == 0 : !bank->is_reserved;
}

/* The largest request that a block of `block_size` serves; 0 if it serves none. */
KM_INLINE uint32_t km_heap_get_max_request(uint32_t block_size)
{
    const uint32_t overhead = KM_HEADER_BYTES + (uint32_t)KM_GUARD_BYTES;
    return block_size < overhead ? 0 : block_size - overhead;
}

/* ---- Counters ---- */

/* Adds `bytes`, which may be negative, to the used bytes of `heap` and of its `bank`. */
KM_INLINE void km_heap_adjust_used_inline(km_heap *heap, km_bank *bank, int32_t bytes)
{
    if (bank != &heap->bank)
        bank->used_bytes += (uint32_t)bytes;
    km_heap_add_used(heap, (uint32_t)bytes);
}

/* The same out of line. */
void km_heap_adjust_used_shared(km_heap *heap, km_bank *bank, int32_t bytes);

/* The same, inline unless the build prefers small code. */
KM_INLINE void km_heap_adjust_used(km_heap *heap, km_bank *bank, int32_t bytes)
{
    if (KM_PREFERS_SPEED)
        km_heap_adjust_used_inline(heap, bank, bytes);
    else
        km_heap_adjust_used_shared(heap, bank, bytes);
}

/* The `pressure_threshold` that the capacities of `heap` and its first bank call for. */
KM_INLINE uint32_t km_heap_compute_pressure_threshold(const km_heap *heap)
{
    return heap->max_class_size != 0 &&
                   km_bank_get_capacity(&heap->bank) >= KM_HEAP_MIN_BYTES_FOR_SLABS
               ? heap->capacity / 16 * KM_HEAP_PRESSURE_SIXTEENTHS
               : 0;
}

KM_INLINE bool km_heap_is_under_pressure(const km_heap *heap)
{
    return heap->peak_bytes >= heap->pressure_threshold;
}

/* Releases and retakes the lock, so that other contexts can run between two steps of a call. */
KM_INLINE void km_heap_yield_lock(const km_heap *heap, uintptr_t *lock_state)
{
    if (KM_LOCKS) {
        km_base_release_lock(&heap->base, *lock_state);
        *lock_state = km_base_acquire_lock(&heap->base);
    }
}

/* ---- Extended blocks ---- */

/* What an over-aligned or attributed block must keep through a resize; 0 for a plain block.
 * Bits 0-15 are the attributes, 16-20 log2 of the alignment, 24-28 log2 of the size unit. */
typedef uint32_t km_constraints;

KM_INLINE km_constraints km_constraints_make(uint32_t attributes, uint32_t alignment,
                                             uint32_t size_unit)
{
    return attributes | km_find_first_set(alignment) << 16 | km_find_first_set(size_unit) << 24;
}

KM_INLINE uint32_t km_constraints_get_attributes(km_constraints constraints)
{
    return constraints & 0xFFFF;
}

KM_INLINE uint32_t km_constraints_get_alignment(km_constraints constraints)
{
    return UINT32_C(1) << (constraints >> 16 & 31);
}

KM_INLINE uint32_t km_constraints_get_size_unit(km_constraints constraints)
{
    return UINT32_C(1) << (constraints >> 24 & 31);
}

/* The bytes that a block with `constraints` needs besides those of a plain block. */
KM_INLINE uint32_t km_constraints_get_overhead(km_constraints constraints)
{
    return constraints ? sizeof constraints : 0;
}

KM_INLINE char *km_block_get_constraints_address(const char *block)
{
    const uint32_t block_size = km_header_get_size(km_block_get_header(block));
    return (char *)((uintptr_t)block + block_size - KM_HEADER_BYTES - sizeof(km_constraints));
}

/* ---- Allocated blocks of every kind ---- */

KM_INLINE bool km_block_is_slot(const char *block)
{
    return km_header_get_slot_offset(km_block_get_header(block)) < KM_SLOT_OFFSET_LIMIT;
}

KM_INLINE char *km_slot_get_slab(const char *slot)
{
    return (char *)((uintptr_t)slot - km_header_get_slot_offset(km_block_get_header(slot)));
}

KM_INLINE bool km_block_is_extended(const char *block)
{
    return km_header_get_state(km_block_get_header(block)) == KM_HEADER_EXTENDED;
}

KM_INLINE km_constraints km_block_get_constraints(const char *block)
{
    return km_block_is_extended(block) ? km_word_load(km_block_get_constraints_address(block)) : 0;
}

/* Writes the last word of an extended block; does nothing if `constraints` is 0. */
KM_INLINE void km_block_set_constraints(char *block, km_constraints constraints)
{
    if (constraints)
        km_word_store(km_block_get_constraints_address(block), constraints);
}

/* The bytes of an allocated block or slot that hold the payload and a debug build's guard. */
KM_INLINE uint32_t km_block_get_capacity(const char *block)
{
    if (KM_HEAP_CACHE && km_block_is_slot(block))
        return km_state_get_block_size(km_node_get_state(km_slot_get_slab(block))) -
               KM_HEADER_BYTES;
    return km_header_get_size(km_block_get_header(block)) - KM_HEADER_BYTES -
           (km_block_is_extended(block) ? (uint32_t)sizeof(km_constraints) : 0);
}

#endif
