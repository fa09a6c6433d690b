/* The C code that the README quotes. */
#include <kernel_mem/reloc.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    static char memory[4096];
    km_reloc *heap = km_reloc_init(memory, sizeof memory, 16); /* up to 16 blocks */

    km_handle level = km_reloc_alloc(heap, 1800);
    km_handle name = km_reloc_alloc(heap, 6);
    memcpy(km_reloc_get(heap, name), "Gnome", 6); /* keep the handle, not the pointer */
    km_reloc_free(heap, level);                   /* the free space is now in two pieces */

    km_reloc_compact(heap, 1024); /* once a frame: moves at most 1 KiB */

    km_handle boss = km_reloc_alloc(heap, 3000); /* fits in neither piece, but fits now */
    puts(km_reloc_get(heap, name));              /* "Gnome", at its new address */

    return boss.bits != 0 && strcmp(km_reloc_get(heap, name), "Gnome") == 0 ? 0 : 1;
}
