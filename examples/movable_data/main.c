/* The C code that docs/relocatable-heap.md quotes. */
#include <kernel_mem/kernel_mem.h>
#include <string.h>

static bool use_tracked_pointer(km_reloc *heap, km_handle preceding_block)
{
    const km_handle text = km_reloc_alloc_with(heap, 16, &(km_reloc_options){.is_trackable = true});
    memcpy(km_reloc_get(heap, text), "hello, world", 13);
    km_tracked word;
    km_tracked_init(heap, &word, (km_handle){0});
    km_tracked_point(heap, &word, text, 7);

    km_reloc_free(heap, preceding_block);
    km_reloc_compact_all(heap);
    const bool has_followed = strcmp(word.address, "world") == 0;
    km_reloc_free(heap, text);
    const bool is_null = word.address == NULL;
    km_tracked_release(heap, &word);
    return has_followed && is_null;
}

static bool use_buffer(km_reloc *heap)
{
    enum { BUDGET = 1024 };
    const km_buffer music = km_buffer_alloc(heap, 3000, BUDGET, 0);
    km_span span;
    for (size_t at = 0; (span = km_buffer_span(heap, &music, at)).size != 0; at += span.size)
        memset(span.address, 0x80, span.size);
    km_reloc_compact(heap, BUDGET);
    uint8_t samples[100];
    const km_status status = km_buffer_read(heap, &music, 1000, samples, sizeof samples);
    km_buffer_free(heap, &music);
    return status == KM_OK && samples[99] == 0x80;
}

static bool use_fixed_block(km_reloc *heap)
{
    const km_reloc_options for_dma = {.is_fixed = true, .alignment = 32};
    const km_handle ring = km_reloc_alloc_with_compacting(heap, 256, &for_dma);
    void *const address = km_reloc_get(heap, ring); /* valid until the block is freed */
    km_reloc_compact_all(heap);
    return address && address == km_reloc_get(heap, ring);
}

static bool use_tag(km_reloc *heap)
{
    enum { LEVEL = 1 };
    const km_handle tiles = km_reloc_alloc_with(heap, 500, &(km_reloc_options){.tag = LEVEL});
    const size_t level_bytes = km_reloc_tag_bytes(heap, LEVEL);
    km_reloc_free_tag(heap, LEVEL);
    return level_bytes >= 500 && !km_reloc_get(heap, tiles);
}

int main(void)
{
    static char memory[6000];
    km_reloc *heap = km_reloc_init(memory, sizeof memory, 32);
    return use_tracked_pointer(heap, km_reloc_alloc(heap, 64)) && use_buffer(heap) &&
                   use_fixed_block(heap) && use_tag(heap)
               ? 0
               : 1;
}
