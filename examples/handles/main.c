/* The C code that docs/relocatable-heap.md quotes. */
#include <kernel_mem/reloc.h>
#include <stdio.h>

typedef struct ship {
    int hull;
    km_handle target;
} ship;

static void attack_target(km_reloc *heap, km_handle attacker)
{
    const ship *self = km_reloc_get(heap, attacker);
    ship *target = km_reloc_get(heap, self->target);
    if (target) /* NULL once it has been freed, whatever has reused its slot */
        target->hull -= 10;
}

static bool pin_across_compaction(km_reloc *heap, km_handle block)
{
    ship *pinned = km_reloc_pin(heap, block);
    km_reloc_compact_all(heap); /* skips the pinned block */
    pinned->hull = 100;
    km_reloc_unpin(heap, block);
    return ((ship *)km_reloc_get(heap, block))->hull == 100;
}

static km_handle allocate_block(km_reloc *heap, size_t size)
{
    const km_handle block = km_reloc_alloc_compacting(heap, size);
    if (block.bits == 0)
        printf("allocation failed: %s\n",
               km_status_text(km_base_last_failure(km_reloc_base(heap))));
    return block;
}

int main(void)
{
    static char memory[KM_RELOC_BYTES(8, sizeof(ship))];
    km_reloc *heap = km_reloc_init(memory, sizeof memory, 8);

    const km_handle prey = allocate_block(heap, sizeof(ship)),
                    hunter = allocate_block(heap, sizeof(ship));
    *(ship *)km_reloc_get(heap, prey) = (ship){30, {0}};
    *(ship *)km_reloc_get(heap, hunter) = (ship){30, prey};
    attack_target(heap, hunter);
    const bool was_hit = ((ship *)km_reloc_get(heap, prey))->hull == 20;
    km_reloc_free(heap, prey);
    attack_target(heap, hunter);
    return was_hit && pin_across_compaction(heap, hunter) && allocate_block(heap, 100000).bits == 0
               ? 0
               : 1;
}
