/* The library's own policy: one km_reloc_compact() of BUDGET bytes a frame. */
#include "reloc.h"

static size_t moved;

void subject_frame(void)
{
    moved = km_reloc_compact(reloc_heap, BUDGET);
}

size_t subject_bytes_moved(void)
{
    return moved;
}
