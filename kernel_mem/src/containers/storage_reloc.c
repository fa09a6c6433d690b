/* Container storage in a relocatable block. It is a separate file, so that a program without this
 * kind of storage does not link the relocatable heap. */
#include <kernel_mem/container.h>
#include <kernel_mem/reloc_options.h>

static km_status attach_reloc(km_container *container, const km_storage *storage)
{
    container->storage.source.heap = storage->source.heap;
    container->block.bits = 0;
    return storage->source.heap ? KM_OK : KM_BAD_ARGUMENT;
}

static char *locate_reloc(const km_container *container)
{
    return km_reloc_get(container->storage.source.heap, container->block);
}

/* Allocates *block if it is null, and otherwise resizes it. */
static km_status resize_block(km_reloc *heap, km_handle *block, size_t bytes, size_t alignment,
                              bool may_compact)
{
    if (block->bits != 0)
        return may_compact ? km_reloc_resize_compacting(heap, *block, bytes)
                           : km_reloc_resize(heap, *block, bytes);
    *block = may_compact ? km_reloc_alloc_aligned_compacting(heap, bytes, alignment)
                         : km_reloc_alloc_aligned(heap, bytes, alignment);
    return block->bits != 0 ? KM_OK : km_base_last_failure(km_reloc_base(heap));
}

/* ---- Compaction when the container, or the items to insert, lie in the heap ---- */

/* An address, and its position-independent form if a block of the heap contains it. */
typedef struct interior_pointer {
    const void *address;
    km_handle block; /* null if no block contains `address` */
    size_t offset;
    bool is_purging_suspended;
} interior_pointer;

enum { CONTAINER_POINTER, SOURCE_POINTER, POINTER_COUNT };

static bool is_inside_heap(const km_reloc *heap, const void *address)
{
    return (uintptr_t)address - (uintptr_t)heap < km_reloc_stats(heap).total;
}

static void init_interior_pointer(interior_pointer *pointer, const void *address)
{
    pointer->address = address;
    pointer->block.bits = 0;
    pointer->offset = 0;
}

/* A km_visitor; `context` is an array of POINTER_COUNT interior pointers. */
static void match_interior_pointers(const km_block *block, void *context)
{
    interior_pointer *const pointers = context;
    for (size_t index = 0; block->is_live && index < POINTER_COUNT; index++) {
        const size_t offset = (uintptr_t)pointers[index].address - (uintptr_t)block->address;
        if (offset < block->size) {
            pointers[index].block.bits = block->handle;
            pointers[index].offset = offset;
        }
    }
}

/* The request needs the block's contents, so it may move the block but not purge it. */
static void suspend_purging(km_reloc *heap, interior_pointer *pointer)
{
    pointer->is_purging_suspended = km_reloc_is_purgeable(heap, pointer->block) &&
                                    !km_reloc_is_pinned(heap, pointer->block) &&
                                    km_reloc_set_purgeable(heap, pointer->block, false) == KM_OK;
}

/* Undoes that, and returns the pointer's address after a compaction. */
static const void *restore_interior_pointer(km_reloc *heap, const interior_pointer *pointer)
{
    if (pointer->is_purging_suspended)
        (void)km_reloc_set_purgeable(heap, pointer->block, true);
    const char *const payload = km_reloc_get(heap, pointer->block);
    return payload ? payload + pointer->offset : pointer->address;
}

/* Pinning the enclosing blocks would split the free space, so they move and are looked up again. */
static km_status resize_nested(km_reloc *heap, km_resize_request *request, size_t bytes)
{
    interior_pointer pointers[POINTER_COUNT];
    init_interior_pointer(&pointers[CONTAINER_POINTER], request->container);
    init_interior_pointer(&pointers[SOURCE_POINTER], request->source_items);
    km_status status = km_reloc_walk(heap, match_interior_pointers, pointers);
    if (status != KM_OK)
        return status;

    for (size_t index = 0; index < POINTER_COUNT; index++)
        suspend_purging(heap, &pointers[index]);
    km_handle block = request->container->block;
    status = resize_block(heap, &block, bytes, request->container->item_alignment, true);
    request->container =
        (km_container *)restore_interior_pointer(heap, &pointers[CONTAINER_POINTER]);
    request->source_items = restore_interior_pointer(heap, &pointers[SOURCE_POINTER]);
    request->container->block = block;
    return status;
}

static km_status resize_reloc(km_resize_request *request, size_t bytes)
{
    km_container *const container = request->container;
    km_reloc *const heap = container->storage.source.heap;
    if (bytes == 0) {
        km_reloc_free(heap, container->block);
        container->block.bits = 0;
        return KM_OK;
    }
    const bool is_nested = request->may_compact && (is_inside_heap(heap, container) ||
                                                    is_inside_heap(heap, request->source_items));
    /* A nested request compacts only after a plain attempt fails, since its walk is linear. */
    const km_status status = resize_block(heap, &container->block, bytes, container->item_alignment,
                                          request->may_compact && !is_nested);
    return status != KM_OK && is_nested ? resize_nested(heap, request, bytes) : status;
}

km_storage km_storage_reloc(km_reloc *heap)
{
    static const km_storage_calls calls = {attach_reloc, locate_reloc, resize_reloc};
    km_storage storage;
    storage.calls = &calls;
    storage.source.heap = heap;
    return storage;
}
