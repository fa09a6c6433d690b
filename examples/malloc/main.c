/* Supplies malloc's heap, and prints that heap's statistics. */
#include <km_malloc.h>
#include <stdio.h>
#include <stdlib.h>

km_heap *km_malloc_make_heap(void)
{
    static char memory[4096];
    return km_heap_init(memory, sizeof memory);
}

int main(void)
{
    char *text = malloc(100);
    if (!text)
        return EXIT_FAILURE;
    const km_stats stats = km_heap_stats(km_malloc_heap());
    snprintf(text, 100, "%zu of %zu bytes are in use", stats.used, stats.total);
    puts(text);
    free(text);
    return stats.used >= 100 && stats.total == 4096 ? EXIT_SUCCESS : EXIT_FAILURE;
}
