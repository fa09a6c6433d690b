/* Every tuning constant of the non-moving heap. None depends on the optimisation level or the CPU,
 * so neither does the address of any block. */
#ifndef KERNEL_MEM_HEAP_POLICY_H
#define KERNEL_MEM_HEAP_POLICY_H

#include <kernel_mem/config.h>

/* ---- Searching the free lists ---- */
enum {
    /* The blocks of its own size class of which a request takes the best fit. Each adds to the
       longest path. */
    KM_HEAP_FIT_SEARCH_LIMIT = 4,
    /* The blocks examined before a request fails. With a cache, it must exceed the number that a
     * flush can insert. Without one, the time bound comes first. */
    KM_HEAP_LAST_RESORT_SEARCH_LIMIT = KM_HEAP_CACHE ? 32 : KM_HEAP_FIT_SEARCH_LIMIT,
    /* The same for an over-aligned request, which must test each block's address too. */
    KM_HEAP_ALIGNED_SEARCH_LIMIT = 32
};

/* ---- The current block ---- */
enum {
    /* Only smaller blocks are split from it ahead of a closer fit, or make their free block the
     * current one. Larger blocks would waste the space that another of their size will need. */
    KM_HEAP_SMALL_BLOCK_LIMIT = 256,
    /* A smaller free block would serve too few requests to amortise the switch. */
    KM_HEAP_MIN_CURRENT_SIZE = 64,
    /* From this size up it is split only as the closest fit: one live block would fragment it. */
    KM_HEAP_PREFERRED_CURRENT_LIMIT = 1024,
    /* With a cache, a bank of this capacity puts speed before a close fit... */
    KM_HEAP_MIN_BYTES_FOR_NEXT_FIT = 1 << 20,
    /* ...for blocks under 2^-this of the spare wilderness, which can waste little of it. */
    KM_HEAP_NEXT_FIT_SHIFT = 5
};

/* ---- Size classes ---- */
enum {
    /* Below this, the class table would cost more than a seventh of the heap. */
    KM_HEAP_MIN_BYTES_FOR_CACHE = 2048,
    /* The largest class is the heap's size over this, which holds the table to 1% of the heap... */
    KM_HEAP_BYTES_PER_CLASS_BYTE = 256,
    /* ...but covers requests of 64 bytes, the most frequent, in any heap... */
    KM_HEAP_MIN_CLASS_LIMIT = 80,
    /* ...and stops above 1 KiB and a small header, beyond which sizes seldom repeat. */
    KM_HEAP_MAX_CLASS_LIMIT = 1056
};

/* ---- Memory pressure, under which the heap favours low fragmentation over speed ---- */
enum {
    /* Pressure starts when peak usage exceeds this share of the capacity: just above what a program
     * of small blocks uses when it is given twice its peak of requested bytes. */
    KM_HEAP_PRESSURE_SIXTEENTHS = 11,
    /* The wilderness beyond a bank's capacity over this is spare. No slab is created without any: a
     * program whose sizes drift accumulates unusable slots long before its usage is high. */
    KM_HEAP_WILDERNESS_DIVISOR = 4,
    /* A smaller first bank cannot spare a partly used slab per class: it is always under pressure.
     */
    KM_HEAP_MIN_BYTES_FOR_SLABS = 40960
};

/* ---- The cache. Its counts bound the cost of a flush. ---- */
enum {
    /* Cached blocks: a power of two. They serve the sizes that have no slab. */
    KM_CACHE_ENTRY_COUNT = 8,
    /* The same in a heap with only the smallest classes: they pin little, and it has no slabs. */
    KM_CACHE_MAX_ENTRY_COUNT = 16,
    /* Retained empty slabs. Without them, a burst of one size would create a slab each time. */
    KM_CACHE_SLAB_COUNT = 12,
    /* Misses per reassignment of an entry: a program whose sizes never repeat pays for each. */
    KM_CACHE_REBALANCE_INTERVAL = 16,
    /* The classes that a scan for a free slot examines before it releases the lock. */
    KM_CACHE_CLASSES_PER_LOCK = 16
};

/* ---- Slabs ---- */
enum {
    /* The cache misses that precede a class's first slab, so that rare sizes get no slab. */
    KM_SLAB_DEMAND_THRESHOLD = 32,
    /* A new slab has this many slots plus as many as its class has, which amortises its cost... */
    KM_SLAB_MIN_SLOT_COUNT = 4,
    /* ...within the first bank's capacity over this, since one live slot pins its slab. */
    KM_SLAB_CAPACITY_DIVISOR = 64,
    /* ...and within this size, for the same reason. */
    KM_SLAB_MAX_BYTES = 12288
};

/* The data cache line of the Cortex-M7 and M55. */
enum { KM_HEAP_DEFAULT_CACHE_LINE = 32 };

#endif
