/* Finds a region that memory.conf names, carves another, and lists them all. */
#include "board.h"
#include <kernel_mem/heap.h>
#include <stdio.h>

int main(void)
{
    const km_region *region = board_region("scripts");
    km_heap *heap = km_heap_init(region->address, region->size);
    void *samples = km_arena_carve_aligned(board_arena(), "samples", 512, 32);

    for (size_t i = 0; (region = km_arena_region(board_arena(), i)); i++)
        printf("%-8s %p %5u\n", region->name, region->address, (unsigned)region->size);

    printf("stack    %u of %u\n", (unsigned)board_stack_peak(), (unsigned)board_stack_size());
    return heap && samples ? 0 : 1;
}
