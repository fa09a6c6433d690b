/* Needs only the library and printf, so it can start any kind of project: docs/installing.md. */
#include <kernel_mem/kernel_mem.h>
#include <stdio.h>
#include <string.h>

int main(void)
{
    static char memory[2048];
    km_reloc *heap = km_reloc_init(memory, sizeof memory, 8);
    const km_handle gap = km_reloc_alloc(heap, 500);
    const km_handle text = km_reloc_alloc(heap, 16);
    char *before = km_reloc_get(heap, text);
    if (!before)
        return 1;
    memcpy(before, "moved intact", 13);

    km_reloc_free(heap, gap);
    km_reloc_compact_all(heap);
    const char *after = km_reloc_get(heap, text);
    printf("kernel_mem %s: %s\n", KM_VERSION, after);
    return after != before && strcmp(after, "moved intact") == 0 ? 0 : 1;
}
