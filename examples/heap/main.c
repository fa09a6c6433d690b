/* Plain blocks from one bank of RAM, and a DMA buffer from another. */
#include <kernel_mem/heap.h>
#include <string.h>

static char ordinary_ram[2048];
static char dma_ram[1024];

int main(void)
{
    km_heap *heap = km_heap_init(ordinary_ram, sizeof ordinary_ram);
    char *name = km_heap_alloc(heap, 6);
    if (!name)
        return 1;
    memcpy(name, "probe", 6);
    char *longer = km_heap_realloc(heap, name, 64);
    if (!longer || strcmp(longer, "probe") != 0 || km_heap_free(heap, longer) != KM_OK)
        return 1;

    const km_heap_options dma = {.attributes = KM_MEMORY_DMA, .is_reserved = true};
    if (km_heap_add_bank(heap, dma_ram, sizeof dma_ram, &dma) != KM_OK)
        return 1;
    char *packet = km_heap_alloc_in(heap, 100, 1, KM_MEMORY_DMA);

    return km_heap_size(heap, packet) == 128 && km_heap_check(heap) == KM_OK ? 0 : 1;
}
