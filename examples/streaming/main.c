/* Streams 40 KiB of assets through a 6 KiB heap. Each is a purgeable block, so the heap itself is
 * the cache: when a load does not fit, the least recently used asset is purged. */
#include <kernel_mem/reloc_options.h>
#include <stdio.h>

enum {
    ASSET_COUNT = 64,
    VISIBLE_ASSET_COUNT = 5,
    FRAME_COUNT = 500,
    HEAP_BYTES = 6 * 1024,
    STEP_BUDGET = 2048
};

static km_reloc *heap;
static km_handle cached[ASSET_COUNT];
static unsigned loads;

/* These two functions simulate a file system. */
static size_t asset_size(unsigned id)
{
    return 400 + id * 173 % 480;
}

static uint8_t asset_byte(unsigned id, size_t offset)
{
    return (uint8_t)(id * 31 + offset * 7);
}

/* The pointer is valid until the next fetch or compaction step. */
static const uint8_t *fetch(unsigned id)
{
    uint8_t *bytes = km_reloc_touch(heap, cached[id]);
    if (bytes)
        return bytes;
    const km_reloc_options purgeable = {.is_purgeable = true};
    cached[id] = km_reloc_alloc_with_compacting(heap, asset_size(id), &purgeable);
    bytes = km_reloc_get(heap, cached[id]);
    for (size_t offset = 0; bytes && offset < asset_size(id); offset++)
        bytes[offset] = asset_byte(id, offset);
    loads++;
    return bytes;
}

static bool draw_asset(unsigned id)
{
    const uint8_t *bytes = fetch(id);
    size_t offset = 0;
    while (bytes && offset < asset_size(id) && bytes[offset] == asset_byte(id, offset))
        offset++;
    return offset == asset_size(id);
}

int main(void)
{
    static char memory[HEAP_BYTES];
    heap = km_reloc_init(memory, sizeof memory, ASSET_COUNT);
    for (unsigned frame = 0; frame < FRAME_COUNT; frame++) {
        /* The camera passes a new asset every fourth frame. Asset 0, the player, is always seen. */
        for (unsigned i = 0; i < VISIBLE_ASSET_COUNT; i++) {
            const unsigned id = i == 0 ? 0 : 1 + (frame / 4 + i) % (ASSET_COUNT - 1);
            if (!draw_asset(id)) {
                printf("asset %u is missing or corrupt\n", id);
                return 1;
            }
        }
        km_reloc_compact(heap, STEP_BUDGET);
    }
    unsigned total_bytes = 0;
    for (unsigned id = 0; id < ASSET_COUNT; id++)
        total_bytes += (unsigned)asset_size(id);
    printf("%u bytes of assets in a heap of %d: %d uses, %u loads, %u purges\n", total_bytes,
           HEAP_BYTES, FRAME_COUNT * VISIBLE_ASSET_COUNT, loads,
           (unsigned)km_reloc_details(heap).purged_blocks);
    return 0;
}
