/* Queries a stopped target's allocators with the library's own code, so that the tools duplicate no
 * layout and never call into the target; mirror.c makes the target's memory readable here.
 * km_tools/snapshot.py writes one request a line, "REQUEST ALLOCATOR_ADDRESS HANDLE". The lines of
 * the response, which "end" follows, are:
 *
 *   stats    the fields of km_stats; then the last failure
 *   walk     the fields of km_block, for each block
 *   check    the status
 *   handle   the block's address, or 0 if HANDLE is stale
 */
#include <inttypes.h>
#include <kernel_mem/kernel_mem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A request is identified by its first letter. */
enum { STATS = 's', WALK = 'w', CHECK = 'c', HANDLE = 'h' };

static void print_status(km_status status)
{
    puts(km_status_text(status));
}

static void print_stats(const km_base *base, km_stats stats)
{
    printf("%zu %zu %zu %zu %zu\n", stats.total, stats.used, stats.free, stats.peak,
           stats.failures);
    print_status(km_base_last_failure(base));
}

static void print_block(const km_block *block, void *)
{
    printf("%" PRIuPTR " %zu %d %d %" PRIu64 " %" PRIuPTR "\n", (uintptr_t)block->address,
           block->size, block->is_live, block->is_pinned, block->handle, (uintptr_t)block->site);
}

#define INSPECT(KIND, name)                                       \
    case KIND:                                                    \
        if (request == STATS)                                     \
            print_stats(allocator, km_##name##_stats(allocator)); \
        else if (request == WALK)                                 \
            km_##name##_walk(allocator, print_block, nullptr);    \
        else                                                      \
            print_status(km_##name##_check(allocator));           \
        break

static void inspect_allocator(const void *allocator, km_kind kind, char request)
{
    switch (kind) {
        INSPECT(KM_KIND_ARENA, arena);
        INSPECT(KM_KIND_HEAP, heap);
        INSPECT(KM_KIND_RELOC, reloc);
        INSPECT(KM_KIND_STACK, stack);
        INSPECT(KM_KIND_DOUBLE_STACK, double_stack);
        INSPECT(KM_KIND_FRAME, frame);
        INSPECT(KM_KIND_POOL, pool);
        INSPECT(KM_KIND_SLOTS, slots);
    default: /* km_aligned has no walk and no check */
        if (request == STATS)
            print_stats(allocator, km_aligned_stats(allocator));
        else if (request == CHECK)
            print_status(KM_OK);
    }
}

static const void *resolve_handle(const void *allocator, km_kind kind, uint64_t bits)
{
    if (kind == KM_KIND_SLOTS)
        return km_slots_get(allocator, bits);
    const km_handle handle = {.bits = (typeof(handle.bits))bits};
    return handle.bits == bits ? km_reloc_get(allocator, handle) : nullptr;
}

/* The target's functions do not exist in this process. Only the copy of its memory changes. */
static void remove_callbacks(km_base *base)
{
    km_base_set_hook(base, nullptr, nullptr);
#if KM_LOCKS
    km_base_set_lock(base, nullptr);
#endif
#if KM_RECORDING
    base->listener = nullptr;
#endif
}

int main(void)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (char request[64]; fgets(request, sizeof request, stdin);) {
        char *argument = strchr(request, ' ');
        km_base *base = (km_base *)(uintptr_t)strtoull(argument, &argument, 10); /* NOLINT */
        const uint64_t handle = strtoull(argument, nullptr, 10);
        remove_callbacks(base);
        if (*request == HANDLE)
            printf("%" PRIuPTR "\n", (uintptr_t)resolve_handle(base, base->kind, handle));
        else
            inspect_allocator(base, base->kind, *request);
        puts("end");
    }
    return EXIT_SUCCESS;
}
