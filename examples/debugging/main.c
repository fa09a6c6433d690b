/* Reports a double free and a leak: `make run APP=examples/debugging DEBUG=1`. */
#include <kernel_mem/heap.h>
#include <stdio.h>
#include <stdlib.h>

static void report_misuse(km_status status, uintptr_t subject, void *heap_name)
{
    printf("%s: %s, %#lx\n", (char *)heap_name, km_status_text(status), (unsigned long)subject);
}

static void report_leak(const km_block *block, void *leaks)
{
    if (!block->is_live)
        return;
    printf("leak: %u bytes from %s\n", (unsigned)block->size, block->site ? block->site : "?");
    ++*(unsigned *)leaks;
}

int main(void)
{
    static char memory[KM_HEAP_BYTES(4, 100)];
    km_heap *heap = km_heap_init(memory, sizeof memory);
    km_base_set_hook(km_heap_base(heap), report_misuse, "network");

    void *packet = km_heap_alloc(heap, 100);
    void *reply = km_heap_alloc(heap, 60);
    km_heap_free(heap, packet);
    const km_status second_free_status = km_heap_free(heap, packet);

    unsigned leaks = 0;
    km_heap_walk(heap, report_leak, &leaks);
    return reply && second_free_status == KM_DOUBLE_FREE && leaks == 1 ? EXIT_SUCCESS
                                                                       : EXIT_FAILURE;
}
