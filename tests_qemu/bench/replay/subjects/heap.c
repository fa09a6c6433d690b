/* The non-moving heap. */
#include "subject.h"
#include <kernel_mem/heap.h>

static km_heap *heap;

bool subject_init(void *memory, size_t bytes, unsigned max_live)
{
    (void)max_live;
    heap = km_heap_init(memory, bytes);
    return heap != NULL;
}

uintptr_t subject_alloc(size_t size)
{
    return (uintptr_t)km_heap_alloc(heap, size);
}

uintptr_t subject_resize(uintptr_t ref, size_t size, size_t old_size)
{
    (void)old_size;
    return (uintptr_t)km_heap_realloc(heap, (void *)ref, size);
}

void subject_free(uintptr_t ref)
{
    (void)km_heap_free(heap, (void *)ref);
}
