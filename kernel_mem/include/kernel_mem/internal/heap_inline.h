/* The heap's control data, and the fast paths that heap.h inlines. Internal: include heap.h.
 * src/heap/heap_layout.h describes the memory layout. */
#ifndef KERNEL_MEM_HEAP_INLINE_H
#define KERNEL_MEM_HEAP_INLINE_H

#include <kernel_mem/internal/base_inline.h>

KM_BEGIN_C

/* Fields that a fast path reads together are adjacent, so that one instruction loads both. */
typedef struct km_bank {
    char *first_block;
    struct km_bank *next;
    char *current_block;    /* the free block that is in no list; NULL if there is none */
    uint32_t current_size;  /* its size, or 0 */
    uint32_t used_bytes;    /* 0 in the first bank, whose use is derived from the heap's */
    char *top;              /* the start of the wilderness: no block lies at or above it */
    char *last_block;       /* the highest address at which a block can start */
    uint32_t granule_count; /* the capacity, in units of KM_ALIGNMENT */
    uint32_t min_block_sentinel[KM_ALIGNMENT / sizeof(uint32_t)]; /* see heap_bank.h */
    uint16_t attributes;
    bool is_reserved;
} km_bank;

typedef struct km_heap {
    km_base base;
    uint32_t total_bytes, capacity, peak_bytes;
    int32_t peak_margin;         /* peak_bytes - used bytes, so one sign test maintains the peak */
    uint32_t pressure_threshold; /* the heap is under memory pressure once its peak reaches this */
    uint32_t max_request_size;   /* that the first bank could serve; 0 if it is reserved */
    uint32_t max_class_request;  /* the largest request that has a size class; 0 if none has */
    char *classes;               /* the class table; NULL in a heap that has no cache */
    uint32_t max_class_size;     /* the block size of the largest class */
    int32_t *slab_demands;       /* one per class: see heap_slab.h */
    uint16_t cache_miss_count;   /* of frees; it wraps, and selects the entry to reassign */
    uint16_t cache_line;         /* the largest of any DMA bank */
    /* Set by the first extended block, so that km_heap_realloc() alone does not link their code. */
    char *(*allocate_extended)(struct km_heap *heap, size_t size, uint32_t constraints,
                               uintptr_t *lock_state);
    km_bank bank;
} km_heap;

/* ---- Block headers: the word before a block's payload. heap_layout.h lists every state. ---- */

#define KM_HEADER_ALLOCATED UINT32_C(0xB0000000) /* plus the block size and flags */
#define KM_HEADER_SLOT UINT32_C(0xE7000000)      /* plus the slot's offset in its slab */
#define KM_HEADER_SIZE_MASK UINT32_C(0x0FFFFFF8)
/* Cleared in either state while the block is in a node's list. */
#define KM_HEADER_IN_USE_BIT UINT32_C(0x20000000)

enum { KM_SLOT_OFFSET_LIMIT = 16384 };

KM_INLINE uint32_t km_block_get_header(const char *block)
{
    return km_word_load(block - sizeof(uint32_t));
}

KM_INLINE void km_block_set_header(char *block, uint32_t header)
{
    km_word_store(block - sizeof(uint32_t), header);
}

/* The offset of an allocated slot in its slab; KM_SLOT_OFFSET_LIMIT or more for any other header.
 */
KM_INLINE uint32_t km_header_get_slot_offset(uint32_t header)
{
    return header ^ KM_HEADER_SLOT;
}

/* Not for a free block or a slot. */
KM_INLINE uint32_t km_header_get_size(uint32_t header)
{
    return header & KM_HEADER_SIZE_MASK;
}

/* The size of a plain allocated block; more than any block size for any other header. */
KM_INLINE uint32_t km_header_get_plain_size(uint32_t header)
{
    return (header ^ KM_HEADER_ALLOCATED) & ~((uint32_t)KM_ALIGNMENT - 1);
}

/* The block size for `size` bytes of payload; `size` is at most KM_HEAP_MAX_BYTES. */
KM_INLINE uint32_t km_heap_get_block_size(size_t size)
{
    return (uint32_t)KM_ROUND_UP(size + sizeof(uint32_t) + KM_GUARD_BYTES, KM_ALIGNMENT);
}

/* Whether a block could start at `address`. The rotation makes a misaligned distance a huge one. */
KM_INLINE bool km_bank_contains(const km_bank *bank, const void *address)
{
    const char *last_block = bank->last_block;
    uint32_t granule_count = bank->granule_count;
    KM_OPTIMIZER_BARRIER(granule_count); /* keeps the two loads together */
    const uintptr_t distance = (uintptr_t)last_block - (uintptr_t)address;
    return (distance / KM_ALIGNMENT | distance * (UINTPTR_MAX / KM_ALIGNMENT + 1)) < granule_count;
}

KM_INLINE uint32_t km_heap_get_used(const km_heap *heap)
{
    return heap->peak_bytes - (uint32_t)heap->peak_margin;
}

/* Adds `bytes` to the used bytes, and maintains the peak. */
KM_INLINE void km_heap_add_used(km_heap *heap, uint32_t bytes)
{
    int32_t margin = heap->peak_margin - (int32_t)bytes;
    if (KM_UNLIKELY(margin < 0)) {
        KM_OPTIMIZER_BARRIER(margin); /* or `bytes` would be kept in a register for this */
        heap->peak_bytes -= (uint32_t)margin;
        margin = 0;
    }
    heap->peak_margin = margin;
}

KM_INLINE void km_heap_subtract_used(km_heap *heap, uint32_t bytes)
{
    heap->peak_margin += (int32_t)bytes;
}

/* ---- Nodes ----
 *
 * A node owns a LIFO free list of equal blocks. It is either the header of a slab or an entry of
 * the class table, whose list holds cached blocks, so the same fast paths serve both. A class's
 * entry is also the sentinel of the circular list of its slabs that have a free slot.
 *
 *   +------+----------+-----------+-------+
 *   | next | previous | free list | state |
 *   +------+----------+-----------+-------+
 *
 *            31        16      15     14           8 7       0
 *   state:  | block size | retained | unused slots  | counter |
 *
 * Allocation increments the counter and freeing decrements it. A free that would leave it below
 * KM_NODE_COUNTER_MIN takes the slow path: see heap_slab.h and heap_cache.h for the encodings. */
enum {
    KM_NODE_NEXT = 0,
    KM_NODE_PREVIOUS = sizeof(void *),
    KM_NODE_FREE_LIST = 2 * sizeof(void *),
    KM_NODE_STATE = 3 * sizeof(void *),
    KM_NODE_BYTES = 4 * sizeof(void *),
    KM_NODE_COUNTER_MIN = 1 << 7,
    KM_NODE_UNUSED_SLOT = 1 << 8,
    KM_NODE_RETAINED = 1 << 15,
    KM_NODE_SIZE_SHIFT = 16,
    /* The offset of a slab's first slot, and so the bytes of a slab that are not slots. */
    KM_SLAB_OVERHEAD = KM_ROUND_UP(KM_NODE_BYTES + sizeof(uint32_t), KM_ALIGNMENT)
};

KM_INLINE char *km_node_get_next(const char *node)
{
    return (char *)km_pointer_load(node + KM_NODE_NEXT);
}

KM_INLINE char *km_node_get_free_list(const char *node)
{
    return (char *)km_pointer_load(node + KM_NODE_FREE_LIST);
}

KM_INLINE uint32_t km_node_get_state(const char *node)
{
    return km_word_load(node + KM_NODE_STATE);
}

KM_INLINE void km_node_set_state(char *node, uint32_t state)
{
    km_word_store(node + KM_NODE_STATE, state);
}

KM_INLINE uint32_t km_state_get_block_size(uint32_t state)
{
    return state >> KM_NODE_SIZE_SHIFT;
}

KM_INLINE uint32_t km_state_get_counter(uint32_t state)
{
    return state % KM_NODE_UNUSED_SLOT;
}

KM_INLINE uint32_t km_state_get_unused_count(uint32_t state)
{
    return state % KM_NODE_RETAINED / KM_NODE_UNUSED_SLOT;
}

/* The entry of `classes` for blocks of one granule plus `extra_size`, a multiple of the granule. */
KM_INLINE char *km_class_table_get_node(char *classes, size_t extra_size)
{
    return classes + extra_size * (KM_NODE_BYTES / 8) / (KM_ALIGNMENT / 8);
}

/* Allocates the first block of the free list of `node`, or else one of its unused slots, into
 * `*result`. Returns false if it has neither. */
KM_INLINE bool km_node_allocate(km_heap *heap, char *node, char **result)
{
    char *block = km_node_get_free_list(node);
    uint32_t state = km_node_get_state(node);
    if (KM_LIKELY(block)) {
        void *next = km_pointer_load(block);
        state++;
        km_pointer_store(node + KM_NODE_FREE_LIST, next);
        km_node_set_state(node, state);
        km_block_set_header(block, km_block_get_header(block) | KM_HEADER_IN_USE_BIT);
        km_heap_add_used(heap, km_state_get_block_size(state));
        KM_OPTIMIZER_BARRIER(block); /* or the two branches would share a slower tail */
        KM_ASSUME(block);
        *result = block;
        return true;
    }
    if (KM_UNLIKELY(km_state_get_unused_count(state) == 0))
        return false;
    state -= KM_NODE_UNUSED_SLOT - 1;
    km_node_set_state(node, state);
    uint32_t offset =
        KM_SLAB_OVERHEAD + km_state_get_unused_count(state) * km_state_get_block_size(state);
    KM_OPTIMIZER_BARRIER(offset); /* or the constant would be added twice */
    *result = node + offset;
    km_block_set_header(*result, KM_HEADER_SLOT + offset);
    km_heap_add_used(heap, km_state_get_block_size(state));
    return true;
}

/* Pushes the allocated `block` onto the free list of `node`; its header and the state come after.
 */
KM_INLINE void km_node_push(char *node, char *block)
{
    km_pointer_store(block, km_node_get_free_list(node));
    km_pointer_store(node + KM_NODE_FREE_LIST, block);
}

/* Caches the plain `block` in the list of `node`; false if that has no free entry. */
KM_INLINE bool km_cache_try_push(km_heap *heap, char *node, char *block)
{
    const uint32_t state = km_node_get_state(node) - 1;
    if (KM_UNLIKELY((state & KM_NODE_COUNTER_MIN) == 0))
        return false;
    km_node_push(node, block);
    km_node_set_state(node, state);
    km_heap_subtract_used(heap, km_state_get_block_size(state));
    km_block_set_header(block, km_block_get_header(block) & ~KM_HEADER_IN_USE_BIT);
    return true;
}

/* The bytes that an allocated slot of a slab with `state` adds to km_heap_stats().used: its size,
 * and if it is the only allocated slot, the slab's overhead. */
KM_INLINE uint32_t km_state_get_used_bytes(uint32_t state)
{
    const bool is_only_slot =
        km_state_get_counter(state) - state / KM_NODE_RETAINED % 2 == KM_NODE_COUNTER_MIN;
    return km_state_get_block_size(state) + (is_only_slot ? (uint32_t)KM_SLAB_OVERHEAD : 0);
}

/* The same for the block that km_node_allocate() has just taken from `node`. Of the nodes that it
 * uses, only a retained slab can have been empty. */
KM_INLINE uint32_t km_node_get_allocated_bytes(const char *node)
{
    const uint32_t state = km_node_get_state(node);
    uint32_t bytes = km_state_get_block_size(state);
    if (KM_UNLIKELY((state & KM_NODE_RETAINED) &&
                    km_state_get_counter(state) == KM_NODE_COUNTER_MIN + 1))
        bytes += KM_SLAB_OVERHEAD;
    return bytes;
}

/* The same for any `block` that is known to be allocated: it reads what the header refers to. */
KM_INLINE uint32_t km_block_get_used_bytes(const char *block)
{
    const uint32_t header = km_block_get_header(block), offset = km_header_get_slot_offset(header);
    return KM_HEAP_CACHE && offset < KM_SLOT_OFFSET_LIMIT
               ? km_state_get_used_bytes(km_node_get_state(block - offset))
               : km_header_get_size(header);
}

/* The slow paths take `heap` last, so that malloc() and free() pass their argument on in place. */
#define km_heap_finish_slot_free KM_LINK_NAME(km_heap_finish_slot_free)
#define km_heap_free_uncached KM_LINK_NAME(km_heap_free_uncached)
#define km_heap_free_checked KM_LINK_NAME(km_heap_free_checked)
#define km_heap_alloc_slow KM_LINK_NAME(km_heap_alloc_slow)

/* Follows the freeing of a `slot` whose slab was full or is now empty. Returns KM_OK. */
km_status km_heap_finish_slot_free(char *slot, km_heap *heap);

/* Frees the allocated `slot`, which has `header`. Returns KM_OK. */
KM_INLINE km_status km_heap_free_slot(km_heap *heap, char *slot, uint32_t header)
{
    char *slab = slot - km_header_get_slot_offset(header);
    km_block_set_header(slot, header & ~KM_HEADER_IN_USE_BIT);
    char *next = km_node_get_free_list(slab);
    uint32_t state = km_node_get_state(slab);
    KM_OPTIMIZER_BARRIER(next); /* here and below, so that each pair of fields is one access */
    state--;
    km_pointer_store(slot, next);
    KM_OPTIMIZER_BARRIER(state);
    km_pointer_store(slab + KM_NODE_FREE_LIST, slot);
    km_node_set_state(slab, state);
    km_heap_subtract_used(heap, km_state_get_block_size(state));
    return KM_LIKELY(state & KM_NODE_COUNTER_MIN) ? KM_OK : km_heap_finish_slot_free(slot, heap);
}

/* ---- The fast paths. The caller holds the lock, if there is one. ---- */

/* Finds the first node of a request's size class; false if it has no class. `last_offset` is the
 * requested size less 1, so that one comparison rejects both 0 and too much. */
KM_INLINE bool km_heap_find_first_node(const km_heap *heap, size_t last_offset, char **node)
{
    const uint32_t max_class_request = heap->max_class_request;
    char *classes = heap->classes;
    KM_OPTIMIZER_BARRIER(classes); /* keeps the two loads together */
    if (KM_UNLIKELY(last_offset >= max_class_request))
        return false;
    const size_t extra_size =
        (last_offset + sizeof(uint32_t) + KM_GUARD_BYTES) & ~(KM_ALIGNMENT - 1);
    *node = km_node_get_next(km_class_table_get_node(classes, extra_size));
    return true;
}

/* Allocates from that node; false if there is no block there. */
KM_INLINE bool km_heap_try_fast_alloc(km_heap *heap, size_t last_offset, char **result)
{
    char *node = NULL;
    if (!km_heap_find_first_node(heap, last_offset, &node))
        return false;
    return km_node_allocate(heap, node, result);
}

/* Frees a `block` that the first bank contains, and that is neither a slot nor cacheable now. */
km_status km_heap_free_uncached(char *block, km_heap *heap);

/* Validates and frees any `block`. Without KM_LOCKS, this and the above also report misuse. */
km_status km_heap_free_checked(char *block, km_heap *heap);

/* Validates and frees a `block` that the first bank contains, and whose `header` is no slot's. */
KM_INLINE km_status km_heap_free_non_slot(km_heap *heap, char *block, uint32_t header)
{
    /* The flag stays below the granule, and any other state makes this huge. */
    uint32_t extra_size = header - KM_HEADER_ALLOCATED;
    KM_OPTIMIZER_BARRIER(extra_size); /* or the two constants would be merged into a literal */
    extra_size -= (uint32_t)KM_ALIGNMENT;
    if (KM_HEAP_CACHE && extra_size < heap->max_class_size &&
        km_cache_try_push(
            heap, km_class_table_get_node(heap->classes, extra_size & ~(KM_ALIGNMENT - 1)), block))
        return KM_OK;
    return km_heap_free_uncached(block, heap);
}

KM_INLINE km_status km_heap_free_fast(km_heap *heap, void *pointer)
{
    char *block = (char *)pointer;
    KM_OPTIMIZER_BARRIER(block); /* or a constant argument would draw an array-bounds warning */
    if (KM_UNLIKELY(!km_bank_contains(&heap->bank, block)))
        return km_heap_free_checked(block, heap);
    const uint32_t header = km_block_get_header(block);
    if (KM_LIKELY(km_header_get_slot_offset(header) < KM_SLOT_OFFSET_LIMIT))
        return km_heap_free_slot(heap, block, header);
    return km_heap_free_non_slot(heap, block, header);
}

/* Whether every call must go through guards, the sanitizer's poisoning or a listener. */
#define KM_HEAP_IS_INSTRUMENTED (KM_RECORDING || KM_DEBUG || KM_ASAN)

/* Whether a slot's header is checked against its slab. Other builds trust the header. */
#define KM_HEAP_VALIDATES_SLABS (KM_DEBUG || KM_ASAN)

/* Whether a caller can run the fast paths inline. */
#define KM_HEAP_HAS_INLINE_PATHS (KM_HEAP_CACHE && !KM_LOCKS && !KM_HEAP_IS_INSTRUMENTED)

#if !KM_LOCKS && !KM_HEAP_IS_INSTRUMENTED
/* The rest of km_heap_alloc(), after km_heap_try_fast_alloc() has returned false. */
void *km_heap_alloc_slow(size_t last_offset, km_heap *heap);

KM_INLINE void *km_heap_alloc_fast(km_heap *heap, size_t size)
{
    size_t last_offset = size - 1;
    KM_USE_HIGH_REGISTER(last_offset);
    char *block = NULL;
    return KM_LIKELY(km_heap_try_fast_alloc(heap, last_offset, &block))
               ? block
               : km_heap_alloc_slow(last_offset, heap);
}
#endif

KM_END_C

#endif
