/** @file
 * What all allocators have in common: a misuse hook, the last failure, a lock, a listener, and the
 * forms in which they report their use and their blocks. km_heap_base(), km_pool_base() and their
 * like return an allocator's base. */
#ifndef KERNEL_MEM_BASE_H
#define KERNEL_MEM_BASE_H

#include <kernel_mem/internal/port.h>
#include <kernel_mem/status.h>

KM_BEGIN_C

/** An allocator's use of its memory, in bytes: used + free + overhead == total. The statistics of
 * a null allocator are all 0. */
typedef struct km_stats {
    size_t total;    /**< The size of its memory. */
    size_t used;     /**< Live blocks, with their headers and padding. */
    size_t free;     /**< Bytes available to later blocks, however fragmented. */
    size_t overhead; /**< Control data, and bytes lost to alignment. */
    size_t peak;     /**< The high-water mark of `used`. */
    size_t failures; /**< Requests refused for lack of memory; it saturates at 65,535. */
} km_stats;

/** One allocated or free block, as a walk reports it. */
typedef struct km_block {
    void *address;    /**< The start of its payload. */
    size_t size;      /**< Usable bytes. */
    uint64_t handle;  /**< Its handle's bits, if the allocator has handles; else 0. */
    const char *site; /**< "file:line" of its allocation in a debug build; else NULL. */
    bool is_live;     /**< False for a free block. */
    bool is_pinned;   /**< A relocatable block that may not move now. */
} km_block;

/** Called for each block of a walk. `block` is valid until it returns. */
typedef void km_visitor(const km_block *block, void *context);

/** Called on misuse, with no lock held. `subject` is the pointer, handle or value that caused it.
 */
typedef void km_hook(km_status status, uintptr_t subject, void *context);

/** Any form of mutual exclusion; lock.h has two. It need not nest. `leave` gets what `enter`
 * returned, such as the earlier interrupt mask. */
typedef struct km_lock {
    uintptr_t (*enter)(void *context);             /**< Acquires the lock. */
    void (*leave)(void *context, uintptr_t state); /**< Releases it. */
    void *context;                                 /**< Passed to both. */
} km_lock;

/** An allocator event. A block's ID is its address, or the 32-bit word of its handle that is
 * unique among live blocks. */
typedef enum km_event {
    KM_EVENT_ALLOC,      /**< block (0 if refused), size, alignment (0 for the default) */
    KM_EVENT_RESIZE,     /**< block, new size, the block afterwards (0 if refused) */
    KM_EVENT_FREE,       /**< block */
    KM_EVENT_FREE_RANGE, /**< Every block that starts in the `size` bytes from `block` is freed. */
    KM_EVENT_PIN,        /**< block */
    KM_EVENT_UNPIN,      /**< block */
    KM_EVENT_COMPACT,    /**< 0, the budget (SIZE_MAX for a full compaction), the bytes moved */
    KM_EVENT_ATTRIBUTES, /**< 0, the KM_ATTRIBUTE bits of the ALLOC or RESIZE that comes next */
    KM_EVENT_PURGE,      /**< block: the allocator freed this purgeable block by itself */
    KM_EVENT_USE,        /**< block: this purgeable block became the most recently used */
    KM_EVENT_SET_PURGEABLE, /**< block, 1 if it is now purgeable or 0 if it no longer is */
    KM_EVENT_CACHE_KEY, /**< A value that is equal for each load of one asset, such as the address
                           of its owner pointer. It applies to the ALLOC that comes next. */
    KM_EVENT_BANK, /**< address, bytes, options: a heap's bank, a pool's chunk, or a handle pool's
                      new memory, whose `detail` is its capacity */

    /* Operations: the other calls that affect placement. Any value is in `size`. */
    KM_EVENT_STEP_LIMIT,    /**< The maximum number of blocks in a compaction step. */
    KM_EVENT_RESERVE,       /**< The bytes of km_reloc_set_reserve(). */
    KM_EVENT_PURGE_BYTES,   /**< The bytes of km_reloc_purge(), before it purges. */
    KM_EVENT_SET_FIXED,     /**< block, 1 if it is now fixed or 0 if it no longer is */
    KM_EVENT_MOVE_HIGH,     /**< block, before km_reloc_move_beside_fixed_compacting() moves it */
    KM_EVENT_POINTER_COUNT, /**< block, the tracked pointers that now lie in it or point into it */
    KM_EVENT_CLEAR,         /**< Every block is about to be freed at once. */
    KM_EVENT_RESET,         /**< A pool was destroyed, or a handle pool was reset. */
    KM_EVENT_RESET_PEAK,    /**< km_heap_reset_peak(), which ends memory pressure. */
    KM_EVENT_REVIVE,        /**< Retired handles became allocatable again. */
    KM_EVENT_ADVANCE,       /**< A frame allocator switched to its next buffer. */

    /* Arguments of the ALLOC or RESIZE that comes next. */
    KM_EVENT_MEMORY, /**< The KM_MEMORY bits that its bank must have. */
    KM_EVENT_BUDGET, /**< Its compaction budget. */
    KM_EVENT_RANGE,  /**< It is a first-fit search for a handle pool's range. */
    KM_EVENT_EPOCH,  /**< The high word of the handle that its caller specified. */

    /* Options of the allocator's init, which a recorder writes when it starts to watch. */
    KM_EVENT_BANK_OPTIONS, /**< Of a heap's first bank, as for KM_EVENT_BANK. */
    KM_EVENT_ITEM_SIZE,    /**< Of a pool's blocks or a handle pool's items. */
    KM_EVENT_ALIGNMENT,    /**< Of the same. */
    KM_EVENT_CHUNK_BLOCKS, /**< Of a pool that can grow. */
    KM_EVENT_HANDLE_BITS,  /**< km_slots_options::handle_bits */
    KM_EVENT_TYPE_BITS,    /**< km_slots_options::type_bits */
    KM_EVENT_TYPE,         /**< km_slots_options::type */
    KM_EVENT_LIFO,         /**< km_slots_options::is_lifo */
    KM_EVENT_MAX_CAPACITY, /**< km_slots_options::max_capacity */
    KM_EVENT_COLUMN        /**< The element size of a handle pool's next column. */
} km_event;

/** The attributes of a request that a replay needs, besides its size. */
enum {
    KM_ATTRIBUTE_COMPACTING = 1, /**< It may move other blocks. */
    KM_ATTRIBUTE_FIXED = 2,      /**< The block never moves. */
    KM_ATTRIBUTE_EXTENDED = 4,   /**< The block has a tag or one of the options below. */
    KM_ATTRIBUTE_HIGH_SIDE = 8,  /**< It is on the high side of a double-ended stack. */
    KM_ATTRIBUTE_EXISTING = 16,  /**< It was already live when recording began. */
    KM_ATTRIBUTE_PURGEABLE = 32, /**< With EXTENDED: the allocator may free it. */
    KM_ATTRIBUTE_TRACKABLE = 64, /**< With EXTENDED: tracked pointers may refer to it. */
    KM_ATTRIBUTE_OWNED = 128     /**< With EXTENDED: it has an owner pointer. */
};

/** Called for each event while the allocator's lock is held. recorder.h has one. */
typedef struct km_listener {
    /** Receives an event; km_event gives the meaning of the other arguments. */
    void (*notice)(struct km_listener *self, km_event event, uintptr_t block, size_t size,
                   uintptr_t detail);
    /** May be NULL. `site` is the return address of the call that has just allocated or resized
     * `block`, or that failed if `block` is 0. Each layer of a call reports it, the outermost last.
     */
    void (*set_site)(struct km_listener *self, uintptr_t block, uintptr_t site);
} km_listener;

/** Identifies the allocator at the start of a region, for a debugger. */
typedef enum km_kind {
    KM_KIND_ARENA = 0xA0, /**< km_arena */
    KM_KIND_HEAP,         /**< km_heap */
    KM_KIND_RELOC,        /**< km_reloc */
    KM_KIND_STACK,        /**< km_stack */
    KM_KIND_DOUBLE_STACK, /**< km_double_stack */
    KM_KIND_FRAME,        /**< km_frame */
    KM_KIND_POOL,         /**< km_pool */
    KM_KIND_SLOTS,        /**< km_slots */
    KM_KIND_ALIGNED       /**< km_aligned */
} km_kind;

/** The first member of every allocator. Its fields are private. */
typedef struct km_base {
    /** @privatesection */
    uint8_t kind;         /**< A km_kind. */
    uint8_t last_failure; /**< A km_status. */
    uint16_t failures;    /**< km_stats::failures */
    km_hook *hook;        /**< Called on misuse, unless NULL. */
    void *hook_context;   /**< Passed to `hook`. */
#if KM_LOCKS
    const km_lock *lock; /**< NULL if the allocator is not shared. */
#endif
#if KM_RECORDING
    /** Until one is set, a number below KM_ALIGNMENT: the padding from the start of the
     * allocator's memory to this struct, which a recorder needs. */
    km_listener *listener;
#endif
} km_base;

/** Sets the function that is called on this allocator's misuse; NULL removes it. Call it before the
 * allocator is shared. Constant cost. `context` must live as long as the hook is set. */
static inline void km_base_set_hook(km_base *base, km_hook *hook, void *context)
{
    base->hook = hook;
    base->hook_context = context;
}

/** Why the latest failed call failed; KM_OK if none has, or if `base` is NULL. A success does not
 * reset it, and contexts that share the allocator share it. Constant cost. */
static inline km_status km_base_last_failure(const km_base *base)
{
    return base ? (km_status)base->last_failure : KM_OK;
}

#if KM_LOCKS
/** Guards the allocator with `lock`; NULL removes it. Call it before the allocator is shared.
 * Constant cost. `lock` must live as long as it is set. */
static inline void km_base_set_lock(km_base *base, const km_lock *lock)
{
    base->lock = lock;
}
#endif

/** Declares that no allocator uses `memory` any more. It matters only under AddressSanitizer, which
 * would go on treating the free bytes as out of bounds: call it before a local array that held an
 * allocator goes out of scope. Elsewhere it costs nothing. */
static inline void km_memory_reclaim(void *memory, size_t bytes)
{
    KM_ASAN_UNPOISON(memory, bytes);
}

KM_END_C

#endif
