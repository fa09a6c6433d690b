/* With standard.c: the non-moving heap through the malloc adapter. */
#include "subject.h"
#include <km_malloc.h>

static km_heap *heap;

km_heap *km_malloc_make_heap(void)
{
    return heap;
}

bool subject_init(void *memory, size_t bytes, unsigned max_live)
{
    (void)max_live;
    heap = km_heap_init(memory, bytes);
    return heap && km_malloc_heap();
}
