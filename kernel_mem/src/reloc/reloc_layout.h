/* The relocatable heap's layout: a handle table over a boundary-tag heap (Knuth, TAOCP vol. 1,
 * 2.5), in which each block's header refers back to its slot, so that a compactor can move it.
 *
 *   | km_reloc | list heads | km_reloc_table | counters | slots | large sizes | deep pins |
 *   | pin counts | blocks ... | sentinel |
 *
 * Blocks tile the area, and free blocks are never adjacent. A block is named by its start, which is
 * aligned. The word before that is its header: a free block's size, which is a multiple of 8, or
 * an allocated block's ID, which is not.
 *
 * Each slot owns an equal range of the 2^32 IDs, and an ID's position in that range is a
 * generation. A 32-bit handle is an odd ID. A 64-bit handle is an ID above the slot's 16-bit
 * counter, which is even while the block is live; the ID advances when the counter wraps.
 *
 *    31    pin_shift   size_shift                      0
 *   +------+-----------+--------------------+-----------+
 *   | pins | granules  | payload - slots    | flags     |     the slot of an allocated block
 *   +------+-----------+--------------------+-----------+
 *
 * A free slot holds the next free slot's ID. The field widths follow from the heap's size:
 *
 * - `granules` is 0 for a block too large for it, whose size is in `large sizes`. That array is
 *   indexed by offset, since two such blocks cannot start close together, or by slot if that is
 *   smaller.
 * - `pins` has 8 bits, or 1 bit that `pin counts` extends, whichever needs less memory.
 * - `granules` is all ones for a block with attributes, which has an extended header:
 *
 *   start                                                                            payload
 *   | padding | owner | LRU node | tracked lists | payload - start | attributes | size | ID | ...
 *
 * An over-aligned block owns its worst padding, before the extended header or after the payload,
 * so its size is the same at every address. Any other block's payload is at its start. */
#ifndef KERNEL_MEM_RELOC_LAYOUT_H
#define KERNEL_MEM_RELOC_LAYOUT_H

#include "../core/free_lists.h"
#include "../core/guard.h"
#include "reloc_policy.h"
#include <kernel_mem/reloc_options.h>

/* A cached block holds a pointer. A debug build poisons whole blocks and moves them at each step,
 * and 32-bit handles have no counter to invalidate a block that keeps its slot. */
#define HAS_CACHE (KM_HANDLES_64 && !KM_DEBUG && KM_HEADER_BYTES + sizeof(void *) <= KM_GRANULE)

#define SLOT_FREE ((uint32_t)KM_RELOC_SLOT_FREE)
#define SLOT_PREVIOUS_FREE (SLOT_FREE + 1) /* the block before this one is free */
#define SLOT_FLAGS (SLOT_FREE | SLOT_PREVIOUS_FREE)
_Static_assert((SLOT_FLAGS + 1) * KM_RELOC_OFFSET_UNIT == 8, "the flags must fill the zero bits");

/* The slots that no handle names. */
enum {
    SENTINEL_SLOT = 0,
    CACHE_SLOT = SENTINEL_SLOT + KM_HANDLES_64, /* of the block that holds the cache's lists */
    /* With locks: of the free bytes that the compactor holds, and of a copy's destination. */
    GAP_SLOT = CACHE_SLOT + KM_LOCKS,
    DESTINATION_SLOT = GAP_SLOT + KM_LOCKS,
    FIRST_SLOT = DESTINATION_SLOT + 1
};

enum { SENTINEL_ID = 1, INLINE_PIN_BITS = 8 };

/* A block's attributes; 0 for a plain block. */
enum {
    ATTRIBUTE_ALIGNMENT = 0x1F, /* its logarithm; 0 for KM_ALIGNMENT */
    ATTRIBUTE_FIXED = 0x20,
    ATTRIBUTE_PURGEABLE = 0x40,
    ATTRIBUTE_TRACKABLE = 0x80,
    ATTRIBUTE_OWNED = 0x100,
    ATTRIBUTE_LRU_NODE = 0x200, /* it was allocated purgeable or owned, and may become purgeable */
    ATTRIBUTE_CHANGED = 0x400,  /* keeps the attributes nonzero once they have been changed */
    ATTRIBUTE_TAG_SHIFT = 16,
    ATTRIBUTES_LINKED = ATTRIBUTE_LRU_NODE | ATTRIBUTE_TRACKABLE /* it may be in a linked list */
};

/* How far before the payload each field of an extended header lies. */
enum {
    FIELD_SIZE = 8,
    FIELD_ATTRIBUTES = 12,
    FIELD_PAYLOAD_OFFSET = 16,
    FIELD_POINTER_COUNT = 20,
    FIELD_FIRST_CONTAINED = 24,
    FIELD_FIRST_REFERENCING = FIELD_FIRST_CONTAINED + sizeof(void *),
    FIELD_TRACKED_EXTENT = FIELD_FIRST_REFERENCING + 4,
    LRU_NODE_BYTES = 12
};

typedef struct km_move_context km_move_context;
typedef struct km_compactor km_compactor;
typedef struct space_request space_request;

/* A block that is to grow, and the progress in collecting free bytes next to it. */
typedef struct km_growth {
    uint32_t id, block_size;
    uint32_t scan_distance : 30; /* see km_reloc_lower_gap() */
    uint32_t phase : 2;
} km_growth;

struct km_reloc {
    km_reloc_directory directory;

    uint32_t peak;
    /* The free handle count above the slack, which is the peak less the used bytes. A cache hit
     * loads and stores both at once, and the slack's sign says when the peak rises. */
    uint64_t usage;
    uint32_t use_clock;     /* counts the uses of purgeable blocks; here it fills padding */
    uint32_t cache_limit;   /* the largest cached block size; 0 unless the cache is enabled */
    void **cache;           /* its list heads; NULL unless it is enabled or draining */
    uint32_t size_marker;   /* the size field's mask, and its value for an extended header */
    uint32_t first_free_id; /* see reloc_slots.h */
#if !KM_HANDLES_64
    uint32_t last_free_index, unissued_count;
#endif
    int32_t margin;       /* see note_request(); a step has no work while it is positive */
    uint32_t target_size; /* the free block that recent requests call for */
    char *current;        /* the current free block, which is in no list; or NULL */

    /* Pointers, so that a program links only the code that it needs. */
    void (*continue_growth)(km_compactor *compactor); /* NULL unless `growth` is pending */
    const struct km_reloc_extension *extension;       /* NULL until a block has attributes */

    uint8_t size_shift, pin_shift;
    uint8_t trimmed_bytes;   /* of the caller's memory, before `km_reloc` and after `end` */
    uint8_t blocking_reason; /* a km_status: what keeps the free bytes apart */
#if KM_LOCKS
    bool has_unlisted_blocks : 1; /* see reloc_purge.h */
    bool is_urgent : 1;
#else
    bool is_urgent; /* a request has failed that compaction could serve */
#endif
    uint8_t small_granules; /* see SMALL_BLOCK_SIZE_WITH_STEPS */
    uint16_t step_block_limit;
    uint32_t start, end; /* the offsets of the first block and of the sentinel */
    uint32_t large_size_count;
    uint32_t immovable_count, retired_count;

    uint32_t cursor_index; /* the slot of the block at which the next step starts */
    uint32_t work_budget;  /* the work that steps may still do */
    uint32_t reserve;      /* see km_reloc_set_reserve() */
    uint32_t moved_bytes, oversize_passes, purged_blocks;
    uint32_t least_recent; /* the slot of the oldest block in the LRU list; 0 for none */
    uint32_t step_clock;   /* `use_clock` at the latest step that kept the reserve */
    union {
        km_growth growth; /* of the latest failed resize, while `continue_growth` is set */
        /* Otherwise, a hint: the ID of a block some way below the fixed blocks. */
        uint32_t boundary_hint;
    };

    km_purge_callback *purge_callback;

#if KM_LOCKS
    km_move_context *move_context; /* of the call that is moving blocks, if one is */
#endif
    km_free_lists free_lists;
};

/* An allocated block, decoded. */
typedef struct reloc_block {
    uint32_t *slot;
    char *start;
    char *payload;
    uint32_t size; /* from its header to the next */
    uint32_t attributes;
} reloc_block;

/* The callbacks for blocks with an extended header. All but the first maintain the linked lists of
 * purgeable and trackable blocks, and are set only once a block has had options. */
typedef struct km_reloc_extension {
    /* km_reloc_move_block(). */
    bool (*move_block)(km_move_context *context, reloc_block *block, char *to, uint32_t new_size);
    void (*link_block)(const km_move_context *context, const reloc_block *block);
    void (*unlink_block)(km_reloc *heap, const reloc_block *block);
    /* A trackable block is about to keep only its first `kept_size` bytes. */
    void (*truncate_block)(km_reloc *heap, const reloc_block *block, size_t kept_size);
    /* A linked block has moved from `old_payload`, where it had `old_capacity`. */
    void (*patch_pointers)(km_reloc *heap, const reloc_block *block, const char *old_payload,
                           uint32_t old_capacity);
    /* The purgeable block of slot `index` has got its first pin or lost its last. */
    void (*note_pin_change)(km_reloc *heap, uint32_t index);
    /* Purges the least recently used block; returns its size, or 0 if there is none. */
    uint32_t (*purge_oldest)(km_move_context *context);
    /* km_reloc_purge_for_request() and km_reloc_keep_reserve(). */
    bool (*purge_for_request)(km_move_context *context, const space_request *request);
    uint32_t (*keep_reserve)(km_move_context *context, uint32_t budget);
} km_reloc_extension;

/* The state of one call that may move blocks. With locks it admits other contexts as it goes. They
 * keep its three positions on block starts, and leave the block that it is copying alone. Without
 * locks the heap has no pointer to it, so the call does that itself, with get_coalesced_start(). */
struct km_move_context {
    km_reloc *heap;
    uintptr_t lock_state;
    char *cursor;
    char *window; /* the start of the best range to clear */
    char *trail;  /* the start of the range being evaluated */
    const uint32_t *moving_slot;
    uint32_t moved_bytes;
    uint16_t first_freeing_tag, freeing_tag_count; /* being freed; their blocks take no pin */
    void **owner;       /* of the new block, if that has ATTRIBUTE_OWNED */
    uint32_t budget;    /* set only for a budgeted request */
    bool is_compacting; /* the call is a `_compacting` one, which the listener is told */
};

/* ---- The area ---- */

KM_INLINE char *get_area_start(const km_reloc *heap)
{
    return (char *)heap + heap->start;
}

KM_INLINE char *get_area_end(const km_reloc *heap)
{
    return (char *)heap + heap->end;
}

KM_INLINE uint32_t get_area_size(const km_reloc *heap)
{
    return heap->end - heap->start;
}

#define USAGE_PER_HANDLE (UINT64_C(1) << 32)

KM_INLINE uint32_t get_free_handle_count(const km_reloc *heap)
{
    return (uint32_t)(heap->usage >> 32);
}

KM_INLINE uint32_t get_used_bytes(const km_reloc *heap)
{
    return heap->peak - (uint32_t)heap->usage;
}

KM_INLINE uint32_t get_free_bytes(const km_reloc *heap)
{
    return get_area_size(heap) - get_used_bytes(heap);
}

/* ---- Headers ---- */

KM_INLINE uint32_t get_header(const char *start)
{
    return km_word_load(start - KM_HEADER_BYTES);
}

KM_INLINE void set_header(char *start, uint32_t header)
{
    km_word_store(start - KM_HEADER_BYTES, header);
}

KM_INLINE bool is_id(uint32_t header)
{
    return header % 8 != 0;
}

KM_INLINE bool is_free_block(const char *start)
{
    return !is_id(get_header(start));
}

/* 0 if the block at `start` is allocated. */
KM_INLINE uint32_t get_free_size(const char *start)
{
    const uint32_t header = get_header(start);
    return is_id(header) ? 0 : header;
}

/* ---- Slots ---- */

KM_INLINE uint32_t *get_slots(const km_reloc *heap)
{
    return km_reloc_get_table(&heap->directory)->slots;
}

KM_INLINE uint32_t get_id_index(const km_reloc *heap, uint32_t id)
{
    return km_reloc_get_slot_index(id, heap->directory.slot_count);
}

KM_INLINE uint32_t *get_id_slot(const km_reloc *heap, uint32_t id)
{
    return &get_slots(heap)[get_id_index(heap, id)];
}

KM_INLINE uint32_t get_slot_index(const km_reloc *heap, const uint32_t *slot)
{
    return (uint32_t)(slot - get_slots(heap));
}

/* An ID of one of the slots before FIRST_SLOT. */
KM_INLINE uint32_t get_reserved_id(const km_reloc *heap, uint32_t index)
{
    return index * (UINT32_MAX / heap->directory.slot_count + 1) | 1;
}

/* False for a free, cached, retired or reserved slot. */
KM_INLINE bool is_slot_live(const km_reloc *heap, uint32_t index)
{
    return KM_HANDLES_64 ? heap->directory.counters[index] % 2 == 0
                         : (get_slots(heap)[index] & SLOT_FREE) == 0;
}

KM_INLINE km_handle make_handle(const km_reloc *heap, uint32_t id)
{
#if KM_HANDLES_64
    return (km_handle){(uint64_t)id << 32 | heap->directory.counters[get_id_index(heap, id)]};
#else
    return (void)heap, (km_handle){id};
#endif
}

KM_INLINE uint32_t encode_offset(const km_reloc *heap, const char *payload)
{
    return (uint32_t)(payload - (char *)get_slots(heap)) / KM_RELOC_OFFSET_UNIT;
}

KM_INLINE char *decode_table_payload(const km_reloc_table *table, uint32_t word)
{
    return (char *)table->slots + (size_t)(word & table->offset_mask) * KM_RELOC_OFFSET_UNIT;
}

KM_INLINE char *decode_payload(const km_reloc *heap, uint32_t word)
{
    return decode_table_payload(km_reloc_get_table(&heap->directory), word);
}

KM_INLINE uint32_t decode_pins(const km_reloc *heap, uint32_t word)
{
    return word >> heap->pin_shift;
}

/* The pins and the size field together. It is the granule count of an unpinned plain block that is
 * not large, and for any other block is 0 or at least `size_marker`. */
KM_INLINE uint32_t decode_pins_and_size(const km_reloc *heap, uint32_t word)
{
    return word >> heap->size_shift;
}

KM_INLINE uint32_t decode_size_field(const km_reloc *heap, uint32_t word)
{
    return decode_pins_and_size(heap, word) & heap->size_marker;
}

KM_INLINE uint32_t decode_attributes(const km_reloc *heap, uint32_t word)
{
    return KM_LIKELY(decode_size_field(heap, word) != heap->size_marker)
               ? 0
               : km_word_load(decode_payload(heap, word) - FIELD_ATTRIBUTES);
}

/* A large block has at least 2^size_bits - 1 granules. This gives different indexes to offsets that
 * are so far apart, without a division. */
KM_INLINE uint32_t get_large_size_index(uint32_t offset, uint32_t size_bits)
{
    const uint32_t granules = offset / KM_GRANULE;
    return (granules + (granules >> (size_bits - 1))) >> size_bits;
}

/* Where the size of the large block at `start` is kept. */
KM_INLINE_FOR_SPEED uint32_t *get_large_size(const km_reloc *heap, uint32_t *slot,
                                             const char *start)
{
    if (heap->large_size_count == heap->directory.slot_count)
        return slot + heap->directory.slot_count;
    return get_slots(heap) + heap->directory.slot_count +
           get_large_size_index((uint32_t)(start - (const char *)heap),
                                (uint32_t)(heap->pin_shift - heap->size_shift));
}

/* Returns the slot's word, without pins or flags, for a plain block. Stores the size if large. */
KM_INLINE uint32_t encode_plain_block_inline(const km_reloc *heap, uint32_t *slot,
                                             const char *start, uint32_t block_size)
{
    uint32_t granules = block_size / KM_GRANULE;
    if (KM_UNLIKELY(granules >= heap->size_marker)) {
        *get_large_size(heap, slot, start) = block_size;
        granules = 0;
    }
    return granules << heap->size_shift | encode_offset(heap, start);
}

/* The same out of line, and inline unless the build asks for small code. */
uint32_t km_reloc_encode_plain_block(const km_reloc *heap, uint32_t *slot, const char *start,
                                     uint32_t block_size);

KM_INLINE uint32_t encode_plain_block(const km_reloc *heap, uint32_t *slot, const char *start,
                                      uint32_t block_size)
{
    return KM_PREFERS_SPEED ? encode_plain_block_inline(heap, slot, start, block_size)
                            : km_reloc_encode_plain_block(heap, slot, start, block_size);
}

/* ---- Sizes that follow from attributes ---- */

KM_INLINE uint32_t get_alignment(uint32_t attributes)
{
    const uint32_t logarithm = attributes & ATTRIBUTE_ALIGNMENT;
    return logarithm != 0 ? UINT32_C(1) << logarithm : KM_GRANULE;
}

/* How far before the payload the LRU node ends. */
KM_INLINE uint32_t get_lru_node_offset(uint32_t attributes)
{
    return attributes & ATTRIBUTE_TRACKABLE ? FIELD_TRACKED_EXTENT : FIELD_PAYLOAD_OFFSET;
}

KM_INLINE uint32_t get_extended_header_size(uint32_t attributes)
{
    if (attributes == 0)
        return 0;
    const size_t node_size = attributes & ATTRIBUTE_LRU_NODE ? LRU_NODE_BYTES : 0;
    const size_t owner_size = attributes & ATTRIBUTE_OWNED ? sizeof(void *) : 0;
    return (uint32_t)KM_ROUND_UP(get_lru_node_offset(attributes) + node_size + owner_size,
                                 KM_GRANULE);
}

/* A block's size less its capacity. */
KM_INLINE uint32_t get_overhead(uint32_t attributes)
{
    return KM_HEADER_BYTES + get_extended_header_size(attributes) + get_alignment(attributes) -
           KM_GRANULE;
}

/* `size` and the alignment are at most KM_RELOC_MAX_BYTES. */
KM_INLINE uint32_t get_block_size_for(size_t size, uint32_t attributes)
{
    return (uint32_t)KM_ROUND_UP(size + KM_GUARD_BYTES + get_overhead(attributes), KM_GRANULE);
}

KM_INLINE char *get_payload_at(char *start, uint32_t attributes)
{
    char *header_end = start + get_extended_header_size(attributes);
    return header_end + km_get_padding(header_end, get_alignment(attributes));
}

/* ---- Blocks ---- */

KM_INLINE void decode_block(const km_reloc *heap, uint32_t *slot, reloc_block *block)
{
    const uint32_t granules = decode_size_field(heap, *slot);
    char *payload = decode_payload(heap, *slot);
    block->slot = slot;
    block->start = block->payload = payload;
    block->size = granules * KM_GRANULE;
    block->attributes = 0;
    if (KM_UNLIKELY(granules == 0)) {
        block->size = *get_large_size(heap, slot, payload);
    } else if (KM_UNLIKELY(granules == heap->size_marker)) {
        block->size = km_word_load(payload - FIELD_SIZE);
        block->attributes = km_word_load(payload - FIELD_ATTRIBUTES);
        block->start -= km_word_load(payload - FIELD_PAYLOAD_OFFSET);
    }
}

/* decode_block(), out of line. */
void km_reloc_read_block(const km_reloc *heap, uint32_t *slot, reloc_block *block);

/* The same for the allocated block at `start`. */
void km_reloc_read_block_at(const km_reloc *heap, const char *start, reloc_block *block);

/* Sets `block->payload`, and writes the block's headers and its slot. `flags` are the slot's pins
 * and SLOT_PREVIOUS_FREE. */
KM_INLINE void write_block_inline(const km_reloc *heap, reloc_block *block, uint32_t id,
                                  uint32_t flags)
{
    KM_ASSERT(is_id(id) && get_id_slot(heap, id) == block->slot);
    char *start = block->start;
    set_header(start, id);
    if (KM_LIKELY(block->attributes == 0)) {
        block->payload = start;
        *block->slot = flags | encode_plain_block(heap, block->slot, start, block->size);
        return;
    }
    char *payload = block->payload = get_payload_at(start, block->attributes);
    *block->slot = flags | heap->size_marker << heap->size_shift | encode_offset(heap, payload);
    set_header(payload, id);
    km_word_store(payload - FIELD_SIZE, block->size);
    km_word_store(payload - FIELD_ATTRIBUTES, block->attributes);
    km_word_store(payload - FIELD_PAYLOAD_OFFSET, (uint32_t)(payload - start));
}

/* The same out of line. */
void km_reloc_write_block(const km_reloc *heap, reloc_block *block, uint32_t id, uint32_t flags);

KM_INLINE uint32_t get_capacity(const reloc_block *block)
{
    return block->size -
           (KM_LIKELY(block->attributes == 0) ? KM_HEADER_BYTES : get_overhead(block->attributes));
}

KM_INLINE size_t get_usable_size(const reloc_block *block)
{
    return km_guard_get_size(block->payload, get_capacity(block));
}

KM_INLINE km_status check_guard(const reloc_block *block)
{
    return km_guard_is_intact(block->payload, get_capacity(block)) ? KM_OK : KM_OVERRUN;
}

KM_INLINE bool is_pinned(const km_reloc *heap, const reloc_block *block)
{
    return decode_pins(heap, *block->slot) != 0;
}

KM_INLINE bool is_immovable(const km_reloc *heap, const reloc_block *block)
{
    return is_pinned(heap, block) || (block->attributes & ATTRIBUTE_FIXED) != 0;
}

KM_INLINE bool can_purge(const km_reloc *heap, const reloc_block *block)
{
    return (block->attributes & ATTRIBUTE_PURGEABLE) && !is_pinned(heap, block);
}

/* Whether any block may be purged. With locks it can be true when none can. */
KM_INLINE bool has_purgeable_blocks(const km_reloc *heap)
{
#if KM_LOCKS
    if (heap->has_unlisted_blocks)
        return true;
#endif
    return heap->least_recent != 0;
}

/* Where an owned block keeps the address of its owner pointer. */
KM_INLINE char *get_owner_field(const reloc_block *block)
{
    return block->payload - get_extended_header_size(block->attributes);
}

/* Stores `address` in the block's owner pointer, if it has one. */
KM_INLINE void update_owner(const reloc_block *block, void *address)
{
    void *owner =
        block->attributes & ATTRIBUTE_OWNED ? km_pointer_load(get_owner_field(block)) : NULL;
    if (owner)
        km_pointer_store(owner, address);
}

/* Clears the block's owner pointer and unregisters it. A call that frees many blocks does this for
 * all of them first, since one block's owner pointer may lie in another. */
KM_INLINE void release_owner(const reloc_block *block)
{
    update_owner(block, NULL);
    if (block->attributes & ATTRIBUTE_OWNED)
        km_pointer_store(get_owner_field(block), NULL);
}

KM_INLINE uint32_t get_tag(const reloc_block *block)
{
    return block->attributes >> ATTRIBUTE_TAG_SHIFT;
}

KM_INLINE uint32_t get_free_size_before(const reloc_block *block)
{
    return *block->slot & SLOT_PREVIOUS_FREE ? km_free_block_get_size_before(block->start) : 0;
}

/* The start of the free block before `block`, or else its own. When a call frees or moves `block`,
 * a position that it keeps on `block`, or on the free block after it, must become this address. */
KM_INLINE char *get_coalesced_start(const reloc_block *block)
{
    return block->start - get_free_size_before(block);
}

KM_INLINE uint32_t get_free_size_after(const reloc_block *block)
{
    return get_free_size(block->start + block->size);
}

/* ---- Lookup ---- */

/* The state of the context that is in a call which moves blocks; NULL if none is. */
KM_INLINE km_move_context *get_active_move_context(const km_reloc *heap)
{
#if KM_LOCKS
    return heap->move_context;
#else
    return (void)heap, NULL;
#endif
}

KM_INLINE bool is_being_moved(const km_reloc *heap, uint32_t index)
{
    return get_active_move_context(heap) &&
           get_active_move_context(heap)->moving_slot == &get_slots(heap)[index];
}

/* Sets `index` and `payload` for the block that `handle` names. */
KM_INLINE km_status resolve_handle(const km_reloc *heap, km_handle handle, uint32_t *index,
                                   char **payload)
{
    if (KM_LOCKS && is_being_moved(heap, get_id_index(heap, km_reloc_get_id(handle.bits))))
        return KM_BUSY;
    return km_reloc_resolve(&heap->directory, handle.bits, index, payload) ? KM_OK
                                                                           : KM_STALE_HANDLE;
}

/* The same, decoded. */
km_status km_reloc_find_block(const km_reloc *heap, km_handle handle, reloc_block *block);

/* Decodes the block of slot `index`; false if it is not live, or is being moved. */
bool km_reloc_read_slot(const km_reloc *heap, uint32_t index, reloc_block *block);

/* Decodes the live block whose header is `id`, which may be any value; false if there is none. */
bool km_reloc_read_id(const km_reloc *heap, uint32_t id, reloc_block *block);

#endif
