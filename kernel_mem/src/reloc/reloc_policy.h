/* Every tuning constant of the relocatable heap, with its reason. None depends on the optimisation
 * level, so a program gets the same addresses at each. */
#ifndef KERNEL_MEM_RELOC_POLICY_H
#define KERNEL_MEM_RELOC_POLICY_H

#include <kernel_mem/config.h>

/* ---- Handles ---- */
enum {
    /* One spare slot per this many blocks. With every other slot live, the spares issue every
     * handle: 1/12 of 1.2e14 handles is over 1e13, and 1/33 of 2.1e9 is over 50 million. */
    BLOCKS_PER_SPARE_SLOT = KM_HANDLES_64 ? 11 : 32,
    /* One spare keeps the list of free slots from being empty; the other is the first to retire. */
    MIN_SPARE_SLOTS = 2,
    /* A heap's first generation is a hash of its address, within this fraction of all generations.
     * A larger fraction tells heaps apart better, and leaves fewer handles. */
    FIRST_GENERATION_DIVISOR = 128,
    /* Smaller heaps have no space for the table of deep pins. */
    MIN_HEAP_SIZE_FOR_DEEP_PINS = 480
};

/* ---- Placement ---- */
enum {
    /* A request up to this size splits the current free block even if a listed one fits better.
     * That scatters blocks, which steps repair cheaply; without steps it would cost half as much
     * memory again. */
    SMALL_BLOCK_SIZE_WITHOUT_STEPS = 64,
    SMALL_BLOCK_SIZE_WITH_STEPS = 512,
    /* Bounds the search for a fixed block's address, which runs locked. */
    MAX_FIXED_CANDIDATES = KM_LOCKS ? 8 : 256
};

/* ---- The block cache ---- */
enum {
    /* Blocks of up to this many granules, just under 2 KiB, are cached. Larger ones seldom repeat a
     * size, and would lengthen the search for a block to evict. */
    CACHE_CLASS_COUNT = 2048 / KM_ALIGNMENT - 2,
    /* Memory pressure is low while this fraction of the heap is free. Only then is the cache
     * enabled, since cached blocks fragment the free space. */
    LOW_PRESSURE_DIVISOR = 5,
    /* A heap for fewer blocks has no cache: they would seldom repeat a size. */
    CACHE_MIN_SLOT_COUNT = 32,
    /* The cache drains when the largest free block falls to the step's target or to this fraction
     * of the heap. Draining takes many frames; with less, requests fail meanwhile. */
    CACHE_DRAIN_DIVISOR = 8,
    /* Steps aim this many bytes higher while there is no cache, and enable it halfway there. That
     * holds its lists, and keeps it from being rebuilt every few frames. */
    CACHE_HYSTERESIS = 6144
};

/* ---- The step ---- */
enum {
    /* Steps keep a free block for this many of the largest recent request, since a burst of them
     * uses it faster than steps restore it... */
    TARGET_REQUEST_COUNT = 3,
    /* ...and of at least this size, which covers a frame of small requests. */
    MIN_TARGET_SIZE = 8192,
    /* The target loses this fraction a step: a request is forgotten in a few seconds of frames. */
    TARGET_DECAY_DIVISOR = 64,
    /* The last 1/8 of the free bytes costs the most to collect, so only a failure asks for it. */
    UNCOLLECTED_DIVISOR = 8,
    /* A step evacuates no block into a free block of over half its target and over
     * MIN_TARGET_SIZE. The gap would reach the same blocks again, and move them across it all. */
    MAX_DESTINATION_DIVISOR = 2,
    /* Steps stop when their work budget runs out, so an unreachable target ends in idleness. A
     * free adds enough to move a few blocks; a full one is about two passes over the heap.
     */
    WORK_BUDGET_PER_FREE = 1024,
    WORK_BUDGET_PER_SLOT = 512
};

/* ---- The cost model, in Cortex-M4 instructions at -O2. A step's budget limits their sum. ---- */
enum {
    WORK_TO_SKIP = 24,
    WORK_TO_SLIDE = 122,
    WORK_TO_EVACUATE = 186,
    WORK_TO_COALESCE = 44,
    WORK_TO_MOVE_EXTENDED = 240,
    WORK_TO_SKIP_IMMOVABLE = 350,
    WORK_TO_EVICT = 135,
    WORK_TO_PROBE = 20,
    WORK_TO_RAISE = 300,
    BYTES_COPIED_PER_WORK = 8
};

/* ---- Purging ---- */
enum {
    /* While this fraction of the heap is free, a request compacts before it purges. That moves
     * about this multiple of the request, and bounds the bytes that purging leaves unused. */
    COMPACT_FIRST_DIVISOR = 8,
    /* A request compares the runs that start at this many of the oldest blocks... */
    COMPARED_RUN_COUNT = 3,
    /* ...within this budget, unless it has its own. It covers a run of the smallest blocks. */
    RUN_BUDGET_PER_BYTE = 16,
    RUN_BASE_BUDGET = 8192,
    /* It first gives a second chance to at most this many small blocks, which save more reloads per
     * byte. More would let blocks that are never used again outlive larger ones that are. */
    SECOND_CHANCE_COUNT = 2,
    /* Reloading a block is taken to cost as much as reading this many more bytes. */
    RELOAD_OVERHEAD_BYTES = 512,
    /* Moving a block counts as much as purging one of 1/4 of the oldest block's age. */
    MOVE_WEIGHT = 4,
    /* The free blocks that a fixed block's request examines, when purging is the alternative. */
    FIXED_CANDIDATES_WITH_PURGING = 8,
    /* This many consecutive immovable blocks are taken for the fixed blocks at the heap's end. */
    FIXED_REGION_BLOCK_COUNT = 32,
    /* A search for those starts this fraction of the heap below them. A longer distance slows each
     * search, and a shorter one is used up sooner, which costs a search of the whole heap. */
    BOUNDARY_HINT_DIVISOR = 64,
    /* The same count for a search that starts at the hint, and so near them. */
    HINTED_REGION_BLOCK_COUNT = 8,
    /* Additions to the cost model. */
    WORK_TO_MEASURE = 45,
    WORK_TO_PURGE = 280
};

/* ---- Compaction on demand ---- */
enum {
    /* The first attempt widens the largest free block, with a budget of twice the request and this
     * much more. It nearly always succeeds, and avoids a search of the heap. */
    SHORT_PASS_EXTRA_BUDGET = 1024,
    /* Examining a block costs as much as moving this many bytes, so the search for a window stops
     * once it has cost as much as clearing the best window would. */
    BYTES_MOVED_PER_VISIT = 48
};

#endif
