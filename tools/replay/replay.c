#include "replay.h"
#include "../../kernel_mem/src/core/common.h"

enum { EVENTS_PER_IMPLIED_FRAME = 64 };

void replay_set_trace(replay *run, const trace_event *events, size_t event_count)
{
    *run = (replay){.events = events, .event_count = event_count, .min_size = SIZE_MAX};
    for (size_t i = 0; i < event_count; i++) {
        const trace_event event = events[i];
        run->has_op[event.op] = true;
        run->options[event.op] = event.size;
        if (event.op == KM_EVENT_COLUMN && run->column_count < MAX_COLUMNS)
            run->column_sizes[run->column_count++] = event.size;
        if (event.op <= KM_EVENT_RESIZE) {
            run->block_count = km_max(run->block_count, event.block + 1);
            run->min_size = km_min(run->min_size, event.size);
            run->max_size = km_max(run->max_size, event.size);
            run->max_alignment = km_max(run->max_alignment, event.alignment);
        }
    }
}

bool replay_start(replay *run, void *memory, size_t size)
{
    for (size_t i = 0; i < run->block_count; i++)
        run->blocks[i].is_live = false;
    run->stack_tops[KM_SIDE_LOW] = run->stack_tops[KM_SIDE_HIGH] = NULL;
    run->miss_count = run->missed_bytes = run->spare_chunk_count = 0;
    run->bank_start = memory;
    run->bank_end = run->bank_start + size;
    run->argument = NULL;
    run->is_cleared = run->is_unsupported = false;
    run->allocator = run->ops->init(run, memory, size);
    return run->allocator;
}

static bool play_free(replay *run, replay_block *block)
{
    block->is_live = false;
    return run->is_cleared || run->ops->play_event(run, block, (trace_event){.op = KM_EVENT_FREE});
}

/* A request that failed in the recording has no known lifetime, so it is undone at once. */
static bool play_alloc(replay *run, replay_block *block, trace_event event)
{
    KM_ASSERT(!block->is_live && event.size != 0);
    event.op = KM_EVENT_ALLOC;
    run->is_cleared = false;
    block->is_fixed = event.attributes & KM_ATTRIBUTE_FIXED;
    block->is_purgeable = event.attributes & KM_ATTRIBUTE_PURGEABLE;
    block->pin_count = 0;
    block->size = event.size;
    block->is_live = run->ops->play_event(run, block, event);
    return block->is_live && (!(event.attributes & ATTRIBUTE_REFUSED) || play_free(run, block));
}

static bool play_resize(replay *run, replay_block *block, trace_event event)
{
    run->is_unsupported = !run->ops->can_resize;
    if (run->is_unsupported)
        return false;
    if (!block->is_live)
        return play_alloc(run, block, event);
    if (!run->ops->play_event(run, block, event))
        return false;
    if (event.attributes & ATTRIBUTE_REFUSED) {
        event.size = block->size;
        return run->ops->play_event(run, block, event);
    }
    block->size = event.size;
    return true;
}

static bool dispatch_event(replay *run, trace_event event)
{
    replay_block *block = &run->blocks[event.block];
    if (block->is_live && block->is_purgeable && run->ops->is_purged && replay_has_block(event))
        block->is_live = !run->ops->is_purged(run, block);

    switch (event.op) {
    case KM_EVENT_ALLOC:
        return play_alloc(run, block, event);
    case KM_EVENT_RESIZE:
        return play_resize(run, block, event);
    case KM_EVENT_FREE:
        return !block->is_live || play_free(run, block);
    case KM_EVENT_PURGE:
        return !block->is_live || run->ops->is_purged || play_free(run, block);
    case KM_EVENT_USE:
        if (block->is_live)
            break;
        run->miss_count++;
        run->missed_bytes += event.size;
        return play_alloc(run, block, event);
    case KM_EVENT_BANK:
        run->bank_address = event.id;
        break;
    default:
    }
    const bool is_skipped = event.op == EVENT_FRAME_END || /* see replay_end_frame_after() */
                            (replay_has_block(event) && !block->is_live) ||
                            (event.op >= KM_EVENT_BANK && !run->is_recorded_kind);
    return is_skipped || run->ops->play_event(run, block, event);
}

bool replay_play_event(replay *run, size_t index)
{
    KM_ASSERT(index < run->event_count && run->events[index].block < run->block_count);
    const trace_event event = run->events[index];
    run->is_unsupported = false;
    const bool is_success = dispatch_event(run, event);
    if (event.op >= KM_EVENT_MEMORY && event.op <= KM_EVENT_EPOCH && run->is_recorded_kind)
        run->argument = &run->events[index];
    else if (event.op <= KM_EVENT_RESIZE ||
             (event.op == KM_EVENT_USE && !(event.attributes & ATTRIBUTE_IMPLIED)))
        run->argument = NULL;
    return is_success;
}

bool replay_end_frame_after(replay *run, size_t index)
{
    const bool is_frame_end = run->has_op[EVENT_FRAME_END]
                                  ? run->events[index].op == EVENT_FRAME_END
                                  : (index + 1) % EVENTS_PER_IMPLIED_FRAME == 0;
    if (is_frame_end)
        run->ops->play_event(run, run->blocks, (trace_event){.op = EVENT_FRAME_END});
    return is_frame_end;
}

size_t replay_play_until_failure(replay *run, size_t index)
{
    for (; index < run->event_count; index++) {
        const bool is_success = replay_play_event(run, index);
        replay_end_frame_after(run, index);
        if (!is_success)
            break;
    }
    return index;
}
