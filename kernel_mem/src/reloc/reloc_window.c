#include "reloc_window.h"

typedef enum block_kind { KIND_FREE, KIND_MOVABLE, KIND_IMMOVABLE } block_kind;

typedef struct window_search {
    km_move_context *context; /* the range being evaluated runs from `trail` to `cursor` */
    const window_query *query;
    uint32_t free_bytes;
    uint32_t best_live_bytes;
} window_search;

KM_INLINE block_kind classify_block(const window_search *search, const char *start, uint32_t *size)
{
    const km_reloc *heap = search->context->heap;
    const uint32_t header = get_header(start);
    *size = header;
    if (!is_id(header))
        return KIND_FREE;
    reloc_block block;
    decode_block(heap, get_id_slot(heap, header), &block);
    *size = block.size;
    if (search->query->counts_purgeable && can_purge(heap, &block) &&
        block.slot != search->query->excluded_slot)
        return KIND_FREE;
    return is_immovable(heap, &block) ? KIND_IMMOVABLE : KIND_MOVABLE;
}

/* Drops the leading blocks that the range does not need, and keeps it if it is the best so far. */
static void evaluate_range(window_search *search)
{
    km_move_context *context = search->context;
    const char *required = search->query->required_address;
    for (; context->trail < (required ? required : context->cursor); yield_lock(context)) {
        uint32_t size = 0;
        const uint32_t dropped_bytes =
            classify_block(search, context->trail, &size) == KIND_FREE ? size : 0;
        if (search->free_bytes < search->query->free_bytes + dropped_bytes)
            break;
        search->free_bytes -= dropped_bytes;
        context->trail += size;
    }
    const uint32_t length = (uint32_t)(context->cursor - context->trail);
    const uint32_t live_bytes = length - (uint32_t)km_min(length, search->free_bytes);
    if (live_bytes < search->best_live_bytes) {
        search->best_live_bytes = live_bytes;
        context->window = context->trail;
    }
}

bool km_reloc_find_window(km_move_context *context, const window_query *query)
{
    window_search search = {context, query, 0, UINT32_MAX};
    const char *end = get_area_end(context->heap), *required = query->required_address;
    context->cursor = context->trail = get_area_start(context->heap);
    for (uint32_t cost = 0; context->cursor != end && cost < search.best_live_bytes;
         yield_lock(context)) {
        uint32_t size = 0;
        const block_kind kind = classify_block(&search, context->cursor, &size);
        context->cursor += size;
        cost += BYTES_MOVED_PER_VISIT;
        if (kind == KIND_IMMOVABLE) {
            if (required && context->cursor > required)
                break;
            context->trail = context->cursor;
            search.free_bytes = 0;
        } else if (kind == KIND_FREE || context->cursor == required) {
            search.free_bytes += kind == KIND_FREE ? size : 0;
            if (search.free_bytes >= query->free_bytes &&
                (!required || context->cursor >= required))
                evaluate_range(&search);
        }
    }
    return search.best_live_bytes != UINT32_MAX;
}
