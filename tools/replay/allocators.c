/* The allocator_ops of each of the library's allocators: the call that each event stands for. */
#include "../../kernel_mem/src/reloc/reloc_layout.h"
#include "replay.h"
#include <kernel_mem/kernel_mem.h>
#include <string.h>

enum { MAX_REPRODUCED_ALIGNMENT = 4096 };

static uint32_t get_option(const replay *run, km_event option)
{
    return run->is_recorded_kind ? run->options[option] : 0;
}

static size_t get_request_alignment(trace_event event)
{
    return event.alignment ? event.alignment : KM_ALIGNMENT;
}

/* Stores the result of a request in `block`, unless it is NULL. Returns whether it succeeded. */
static bool set_address(replay_block *block, void *address)
{
    if (address)
        block->address = address;
    return address;
}

/* Returns `size` bytes, aligned as run->bank_address is; NULL if there are none. */
static char *allocate_bank(replay *run, size_t size)
{
    size_t alignment = KM_ALIGNMENT;
    while (alignment < MAX_REPRODUCED_ALIGNMENT &&
           alignment < km_max(run->max_alignment, run->options[KM_EVENT_ALIGNMENT]))
        alignment *= 2;
    uint64_t start = (uintptr_t)run->bank_end + 2 * KM_ALIGNMENT; /* see add_heap_bank() */
    start += (run->bank_address - start) % alignment;
    if (start + size + KM_ALIGNMENT > (uintptr_t)run->memory_end)
        return NULL;
    run->bank_start = (char *)(uintptr_t)start;
    run->bank_end = run->bank_start + size;
    return run->bank_start;
}

/* ---- heap ---- */

static km_heap_options decode_bank_options(uint32_t word)
{
    const uint32_t half_cache_line = word >> KM_BANK_CACHE_LINE_SHIFT;
    return (km_heap_options){.attributes = (uint16_t)word,
                             .cache_line = half_cache_line ? 2 * half_cache_line : 1,
                             .is_reserved = word >> KM_BANK_RESERVED_SHIFT & 1};
}

static void *init_heap(replay *run, void *memory, size_t size)
{
    const km_heap_options options = decode_bank_options(get_option(run, KM_EVENT_BANK_OPTIONS));
    return km_heap_init_with(memory, size, &options);
}

/* A bank that preceded the recording is recorded without its alignment padding, which it may need
 * to reach the minimum size. */
static bool add_heap_bank(replay *run, size_t size, km_heap_options options)
{
    const size_t padding = size < KM_HEAP_MIN_BYTES ? KM_ALIGNMENT - 1 : 0;
    char *memory = allocate_bank(run, size);
    return memory && km_heap_add_bank(run->allocator, memory - padding, size + 2 * padding,
                                      &options) == KM_OK;
}

static bool play_heap_event(replay *run, replay_block *block, trace_event event)
{
    km_heap *heap = run->allocator;
    switch (event.op) {
    case KM_EVENT_ALLOC:
        const uint16_t attributes = run->argument ? run->argument->size : KM_MEMORY_ANY;
        return set_address(block, event.alignment || attributes
                                      ? km_heap_alloc_in(heap, event.size,
                                                         get_request_alignment(event), attributes)
                                      : km_heap_alloc(heap, event.size));
    case KM_EVENT_RESIZE:
        return set_address(block, km_heap_realloc(heap, block->address, event.size));
    case KM_EVENT_FREE:
        return km_heap_free(heap, block->address) == KM_OK;
    case KM_EVENT_BANK:
        return add_heap_bank(run, event.size, decode_bank_options(event.attributes));
    case KM_EVENT_CLEAR:
        km_heap_clear(heap);
        run->is_cleared = true;
        break;
    case KM_EVENT_RESET_PEAK:
        km_heap_reset_peak(heap);
        break;
    default:
    }
    return true;
}

/* ---- reloc ---- */

static void *init_reloc(replay *run, void *memory, size_t size)
{
    return km_reloc_init(memory, size, run->count);
}

/* Allocates or resizes, by the form of the call that the policy or the recording selects. */
static bool play_reloc_request(replay *run, replay_block *block, trace_event event)
{
    km_reloc *heap = run->allocator;
    const size_t size = event.size;
    const bool is_recorded = run->policy == POLICY_RECORDED;
    const trace_event *budget = is_recorded ? run->argument : NULL;
    const bool is_compacting =
        is_recorded ? event.attributes & KM_ATTRIBUTE_COMPACTING : run->policy == POLICY_COMPACTING;
    if (event.op == KM_EVENT_RESIZE)
        return (budget
                    ? km_reloc_resize_budgeted_compacting(heap, block->handle, size, budget->size)
                : is_compacting ? km_reloc_resize_compacting(heap, block->handle, size)
                                : km_reloc_resize(heap, block->handle, size)) == KM_OK;

    const km_reloc_options options = {
        .alignment = event.alignment,
        .tag = (event.attributes & KM_ATTRIBUTE_EXTENDED) != 0,
        .is_fixed = block->is_fixed,
        .is_purgeable = block->is_purgeable,
        .is_trackable = event.attributes & KM_ATTRIBUTE_TRACKABLE,
        .owner = event.attributes & KM_ATTRIBUTE_OWNED ? &block->address : NULL};
    const uint32_t option_bits = KM_ATTRIBUTE_EXTENDED | KM_ATTRIBUTE_FIXED |
                                 KM_ATTRIBUTE_PURGEABLE | KM_ATTRIBUTE_TRACKABLE |
                                 KM_ATTRIBUTE_OWNED;
    if (budget)
        block->handle = km_reloc_alloc_budgeted_compacting(heap, size, &options, budget->size);
    else if (event.alignment || event.attributes & option_bits)
        block->handle = is_compacting ? km_reloc_alloc_with_compacting(heap, size, &options)
                                      : km_reloc_alloc_with(heap, size, &options);
    else
        block->handle =
            is_compacting ? km_reloc_alloc_compacting(heap, size) : km_reloc_alloc(heap, size);
    return block->handle.bits;
}

/* A block's cost in a step depends on its count of tracked pointers, but not on the pointers. */
static void set_pointer_count(km_reloc *heap, km_handle handle, uint32_t count)
{
    reloc_block block;
    if (km_reloc_find_block(heap, handle, &block) == KM_OK &&
        (block.attributes & ATTRIBUTE_TRACKABLE))
        km_word_store(block.payload - FIELD_POINTER_COUNT, count);
}

static bool play_reloc_event(replay *run, replay_block *block, trace_event event)
{
    km_reloc *heap = run->allocator;
    const km_handle handle = block->handle;
    const uint32_t value = event.size;
    switch (event.op) {
    case KM_EVENT_ALLOC:
    case KM_EVENT_RESIZE:
        return play_reloc_request(run, block, event);
    case KM_EVENT_FREE:
        for (; block->pin_count; block->pin_count--)
            km_reloc_unpin(heap, handle);
        return km_reloc_free(heap, handle) == KM_OK;
    case KM_EVENT_PIN:
        block->pin_count += km_reloc_pin(heap, handle) != NULL;
        break;
    case KM_EVENT_UNPIN:
        block->pin_count -= km_reloc_unpin(heap, handle) == KM_OK;
        break;
    case KM_EVENT_USE:
        if (!(event.attributes & ATTRIBUTE_IMPLIED))
            km_reloc_touch(heap, handle);
        break;
    case KM_EVENT_SET_PURGEABLE:
        if (km_reloc_set_purgeable(heap, handle, value) == KM_OK)
            block->is_purgeable = value;
        break;
    case KM_EVENT_SET_FIXED:
        if (km_reloc_set_fixed(heap, handle, value) == KM_OK)
            block->is_fixed = value;
        break;
    case KM_EVENT_MOVE_HIGH:
        if (run->policy != POLICY_STEPS)
            km_reloc_move_beside_fixed_compacting(heap, handle);
        break;
    case KM_EVENT_POINTER_COUNT:
        set_pointer_count(heap, handle, value);
        break;
    case EVENT_FRAME_END:
        if (run->budget)
            km_reloc_compact(heap, run->budget);
        break;
    case KM_EVENT_COMPACT:
        if (value == UINT32_MAX)
            km_reloc_compact_all(heap);
        else if (run->policy == POLICY_RECORDED)
            km_reloc_compact(heap, value);
        break;
    case KM_EVENT_STEP_LIMIT:
        km_reloc_set_step_blocks(heap, value);
        break;
    case KM_EVENT_RESERVE:
        km_reloc_set_reserve(heap, value);
        break;
    case KM_EVENT_PURGE_BYTES:
        km_reloc_purge(heap, value);
        break;
    case KM_EVENT_REVIVE:
        km_reloc_revive(heap);
        break;
    case KM_EVENT_CLEAR:
        run->is_cleared = true;
        return km_reloc_clear(heap) == KM_OK;
    default:
    }
    return true;
}

static bool is_purged(const replay *run, const replay_block *block)
{
    return !km_reloc_get(run->allocator, block->handle);
}

/* ---- slots ---- */

static void *init_slots(replay *run, void *memory, size_t size)
{
    const uint32_t *recorded = run->options;
    const km_slots_options options = {.handle_bits = recorded[KM_EVENT_HANDLE_BITS],
                                      .type_bits = recorded[KM_EVENT_TYPE_BITS],
                                      .type = recorded[KM_EVENT_TYPE],
                                      .is_lifo = recorded[KM_EVENT_LIFO],
                                      .max_capacity = recorded[KM_EVENT_MAX_CAPACITY],
                                      .alignment = recorded[KM_EVENT_ALIGNMENT],
                                      .column_sizes = run->column_sizes,
                                      .column_count = run->column_count};
    return km_slots_init(memory, size, replay_get_item_size(run), run->count, &options);
}

static bool play_slots_event(replay *run, replay_block *block, trace_event event)
{
    km_slots *pool = run->allocator;
    switch (event.op) {
    case KM_EVENT_ALLOC:
        const size_t length = event.size / replay_get_item_size(run);
        if (run->argument && run->argument->op == KM_EVENT_EPOCH) {
            block->bits = (uint64_t)run->argument->size << 32 | event.id;
            return km_slots_alloc_range_as(pool, block->bits, length) == KM_OK;
        }
        block->bits = length == 1 && !run->argument ? km_slots_alloc(pool)
                                                    : km_slots_alloc_range(pool, length);
        return block->bits;
    case KM_EVENT_FREE:
        return km_slots_free(pool, block->bits) == KM_OK;
    case KM_EVENT_BANK:
        km_slots *grown =
            km_slots_grow(pool, allocate_bank(run, event.size), event.size, event.attributes);
        run->allocator = grown ? grown : pool;
        return grown;
    case KM_EVENT_RESET:
        km_slots_reset(pool);
        run->is_cleared = true;
        break;
    case KM_EVENT_REVIVE:
        km_slots_revive(pool);
        break;
    default:
    }
    return true;
}

/* ---- arena ---- */

static void *init_arena(replay *, void *memory, size_t size)
{
    return km_arena_init(memory, size);
}

static bool play_arena_event(replay *run, replay_block *block, trace_event event)
{
    if (event.op == KM_EVENT_ALLOC)
        return set_address(block, km_arena_carve_aligned(run->allocator, NULL, event.size,
                                                         get_request_alignment(event)));
    if (event.op != KM_EVENT_FREE)
        return true;
    run->is_unsupported = km_arena_release(run->allocator, block->address) != KM_OK;
    return !run->is_unsupported;
}

/* ---- pool ---- */

/* The pool's parent has the chunks that the firmware's pool had been given by this event. */
static void *allocate_chunk(void *context, size_t size, size_t)
{
    replay *run = context;
    if (run->spare_chunk_count == 0)
        return NULL;
    run->spare_chunk_count--;
    return allocate_bank(run, size);
}

static km_status free_chunk(void *, void *, size_t)
{
    return KM_OK;
}

static void *init_pool(replay *run, void *memory, size_t size)
{
    static const km_allocator_calls parent_calls = {.alloc = allocate_chunk, .free = free_chunk};
    const size_t chunk_blocks = get_option(run, KM_EVENT_CHUNK_BLOCKS);
    const km_pool_options options = {
        .alignment = km_max(get_option(run, KM_EVENT_ALIGNMENT), run->max_alignment),
        .parent = {chunk_blocks ? &parent_calls : NULL, run},
        .chunk_blocks = chunk_blocks};
    return km_pool_init(memory, size, run->max_size, &options);
}

static bool play_pool_event(replay *run, replay_block *block, trace_event event)
{
    km_pool *pool = run->allocator;
    switch (event.op) {
    case KM_EVENT_ALLOC:
        return set_address(block, km_pool_alloc(pool));
    case KM_EVENT_FREE:
        return km_pool_free(pool, block->address) == KM_OK;
    case KM_EVENT_CLEAR:
    case KM_EVENT_RESET:
        run->is_cleared = true;
        return (event.op == KM_EVENT_CLEAR ? km_pool_clear(pool) : km_pool_destroy(pool)) == KM_OK;
    default:
        run->spare_chunk_count += event.op == KM_EVENT_BANK;
        return true;
    }
}

/* ---- stack and double_stack: a stack is replayed as the low side of a double-ended one ---- */

_Static_assert(KM_STACK_BYTES(1, 1) == KM_DOUBLE_STACK_BYTES(1, 1), "the layouts must be equal");

static void *init_stack(replay *, void *memory, size_t size)
{
    return km_double_stack_init(memory, size);
}

static bool play_double_stack_event(replay *run, replay_block *block, trace_event event)
{
    km_double_stack *stack = run->allocator;
    if (event.op == KM_EVENT_ALLOC) {
        const km_side side = event.attributes & KM_ATTRIBUTE_HIGH_SIDE ? KM_SIDE_HIGH : KM_SIDE_LOW;
        block->side = side;
        block->previous = run->stack_tops[side];
        block->marker = km_double_stack_mark(stack, side);
        block->address =
            km_double_stack_alloc_aligned(stack, side, event.size, get_request_alignment(event));
        if (block->address)
            run->stack_tops[side] = block;
        return block->address;
    }
    if (event.op != KM_EVENT_FREE)
        return true;
    run->is_unsupported = run->stack_tops[block->side] != block;
    if (run->is_unsupported)
        return false;
    run->stack_tops[block->side] = block->previous;
    return km_double_stack_rollback(stack, block->side, block->marker) == KM_OK;
}

static bool play_stack_event(replay *run, replay_block *block, trace_event event)
{
    event.attributes &= ~KM_ATTRIBUTE_HIGH_SIDE;
    return play_double_stack_event(run, block, event);
}

/* ---- frame: `count` buffers cover the longest lifetime, so a free does nothing ---- */

static void *init_frame(replay *run, void *memory, size_t size)
{
    return km_frame_init(memory, size, run->count);
}

static bool play_frame_event(replay *run, replay_block *block, trace_event event)
{
    km_frame *frame = run->allocator;
    switch (event.op) {
    case KM_EVENT_ALLOC:
        return set_address(block,
                           km_frame_alloc_aligned(frame, event.size, get_request_alignment(event)));
    case KM_EVENT_RESIZE:
        void *resized = km_allocator_resize(km_frame_allocator(frame), block->address, block->size,
                                            event.size, KM_ALIGNMENT);
        return set_address(block, resized ? resized : km_frame_alloc(frame, event.size));
    case EVENT_FRAME_END:
        return run->has_op[KM_EVENT_ADVANCE] || km_frame_advance(frame) == KM_OK;
    case KM_EVENT_ADVANCE:
        return km_frame_advance(frame) == KM_OK;
    default:
        return true;
    }
}

static const allocator_ops allocators[] = {
    {"heap", init_heap, play_heap_event, .can_resize = true},
    {"reloc", init_reloc, play_reloc_event, .can_resize = true, is_purged},
    {"frame", init_frame, play_frame_event, .can_resize = true},
    {"slots", init_slots, .play_event = play_slots_event},
    {"arena", init_arena, .play_event = play_arena_event},
    {"pool", init_pool, .play_event = play_pool_event},
    {"stack", init_stack, .play_event = play_stack_event},
    {"double_stack", init_stack, .play_event = play_double_stack_event},
};

const allocator_ops *replay_find_allocator(const char *name)
{
    for (size_t i = 0; i < sizeof allocators / sizeof *allocators; i++)
        if (strcmp(allocators[i].name, name) == 0)
            return &allocators[i];
    return NULL;
}
