/* The replay engine: plays a trace's events against an allocator. It does no input or output, so
 * the host tools, their on-board test and the benchmark all run this code. */
#ifndef REPLAY_H
#define REPLAY_H

#include <kernel_mem/reloc.h>
#include <kernel_mem/stack.h>

/* These mirror Op, Attribute and Event in km_tools/stream.py. An event's `op` is a km_event or
 * EVENT_FRAME_END, which has the number of one that the trace reader expands into frees. */
enum { EVENT_FRAME_END = KM_EVENT_FREE_RANGE };
enum { ATTRIBUTE_REFUSED = 256, ATTRIBUTE_IMPLIED = 512 }; /* beside the KM_ATTRIBUTE bits */
enum { MAX_COLUMNS = 64 };

typedef struct trace_event {
    uint32_t op, block, size, alignment, attributes, id, line, site;
} trace_event;

/* When a relocatable heap is compacted. */
typedef enum compaction_policy {
    POLICY_RECORDED,   /* by the program's own calls */
    POLICY_COMPACTING, /* by a step each frame, and by any request that needs it */
    POLICY_STEPS       /* only by a step each frame */
} compaction_policy;

typedef struct replay_block {
    bool is_live, is_fixed, is_purgeable;
    uint8_t side;
    uint32_t pin_count, size;
    union {
        km_handle handle; /* in a relocatable heap */
        uint64_t bits;    /* of any other handle */
    };
    void *address; /* if the allocator has no handles */
    km_marker marker;
    struct replay_block *previous; /* on its stack */
} replay_block;

typedef struct replay {
    /* Set by replay_set_trace(). */
    const trace_event *events;
    size_t event_count, block_count, min_size, max_size, max_alignment;
    bool has_op[KM_EVENT_COLUMN + 1];
    uint32_t options[KM_EVENT_COLUMN + 1]; /* of the recorded init, by km_event */
    size_t column_sizes[MAX_COLUMNS], column_count;
    /* Set by the caller. */
    replay_block *blocks; /* block_count elements */
    const struct allocator_ops *ops;
    compaction_policy policy;
    size_t budget; /* of the step that ends each frame; 0 with POLICY_RECORDED */
    size_t count;  /* a relocatable heap's max_blocks, a frame allocator's buffers, or a capacity */
    bool is_recorded_kind; /* otherwise the recorded options, banks and operations are ignored */
    char *memory_end;      /* banks follow the allocator's memory, up to here */
    /* The state of one pass. */
    void *allocator;
    char *bank_start, *bank_end; /* the latest memory that the allocator was given */
    uint32_t bank_address;       /* of the latest KM_EVENT_BANK, in the recording */
    size_t spare_chunk_count;    /* recorded chunks that a pool has not taken yet */
    const trace_event *argument; /* of the next request, or NULL */
    bool is_cleared;             /* since the latest allocation, so frees are redundant */
    bool is_unsupported;         /* the latest event would fail at any memory size */
    replay_block *stack_tops[2];
    uint64_t miss_count, missed_bytes; /* reloads of purged blocks */
} replay;

/* One kind of allocator. */
typedef struct allocator_ops {
    const char *name;
    void *(*init)(replay *run, void *memory, size_t size);
    /* Returns false if `event` fails, and true if it succeeds or does not apply to this allocator.
     * `block` is the event's block, if it has one; `block->size` is its size before a resize. */
    bool (*play_event)(replay *run, replay_block *block, trace_event event);
    bool can_resize;
    /* If it is NULL, a block is freed when the recording purged it. */
    bool (*is_purged)(const replay *run, const replay_block *block);
} allocator_ops;

/* The library's allocator of that name (allocators.c), or NULL. */
const allocator_ops *replay_find_allocator(const char *name);

static inline bool replay_has_block(trace_event event)
{
    return event.op < KM_EVENT_BANK
               ? event.op != EVENT_FRAME_END && event.op != KM_EVENT_COMPACT
               : event.op >= KM_EVENT_SET_FIXED && event.op <= KM_EVENT_POINTER_COUNT;
}

/* Format 1 has no options, so its smallest request is taken as one item of a handle pool. */
static inline size_t replay_get_item_size(const replay *run)
{
    return run->options[KM_EVENT_ITEM_SIZE] ? run->options[KM_EVENT_ITEM_SIZE] : run->min_size;
}

void replay_set_trace(replay *run, const trace_event *events, size_t event_count);

/* Begins a pass. Returns false if the allocator rejects `memory`. */
bool replay_start(replay *run, void *memory, size_t size);

/* Returns false if event `index` fails. After a failed allocation a resize of that block allocates
 * it, as realloc(NULL) does, and its other events are skipped. */
bool replay_play_event(replay *run, size_t index);

/* Ends a frame and returns true if event `index` is the last of one. A trace without frames has one
 * every 64 events. */
bool replay_end_frame_after(replay *run, size_t index);

/* Plays events from `index` on. Returns the index of the first that fails, or event_count. */
size_t replay_play_until_failure(replay *run, size_t index);

#endif
