/* Demand paging of a target's memory into this process, at the target's own addresses, so that the
 * target's pointers are valid here. The first access to a page prints "page ADDRESS SIZE" and reads
 * that many bytes from standard input. The process exits with a failure if they do not arrive. */
#define _DEFAULT_SOURCE /* NOLINT: a feature test macro */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))

/* stdio is safe here: only the library's code touches the target's pages, never libc. */
UNINSTRUMENTED static void read_page(char *page, size_t page_size)
{
    printf("page %" PRIuPTR " %zu\n", (uintptr_t)page, page_size);
    char buffer[page_size]; /* `page` may be address 0, which libc takes for no buffer */
    if (fread(buffer, 1, page_size, stdin) != page_size)
        _exit(EXIT_FAILURE);
    for (size_t i = 0; i < page_size; i++)
        page[i] = buffer[i];
}

#ifdef __wasm__

/* WebAssembly has no page faults. Instead, the program is compiled with ThreadSanitizer's
 * instrumentation, which calls the functions below before each memory access. The program's own
 * data and stack are linked at an address where targets have no RAM. */

enum { PAGE_BYTES = 4096, WASM_PAGE_BYTES = 65536 };

extern char __global_base[], __heap_base[];

UNINSTRUMENTED static void map_range(const void *address, size_t size)
{
    static bool is_mapped[UINTPTR_MAX / PAGE_BYTES + 1];
    const uintptr_t start = (uintptr_t)address;
    if (size == 0 || (start >= (uintptr_t)__global_base && start < (uintptr_t)__heap_base))
        return;
    for (size_t page = start / PAGE_BYTES; page <= (start + size - 1) / PAGE_BYTES; page++) {
        if (is_mapped[page])
            continue;
        const size_t wasm_page_count = page * PAGE_BYTES / WASM_PAGE_BYTES + 1;
        if (wasm_page_count > __builtin_wasm_memory_size(0))
            __builtin_wasm_memory_grow(0, wasm_page_count - __builtin_wasm_memory_size(0));
        read_page((char *)(page * PAGE_BYTES), PAGE_BYTES);
        is_mapped[page] = true;
    }
}

#define DEFINE_HOOK(name, size)                            \
    UNINSTRUMENTED void __tsan_##name##size(void *address) \
    {                                                      \
        map_range(address, size);                          \
    }
#define DEFINE_HOOKS(name) \
    DEFINE_HOOK(name, 1) DEFINE_HOOK(name, 2) DEFINE_HOOK(name, 4) DEFINE_HOOK(name, 8)
DEFINE_HOOKS(read)
DEFINE_HOOKS(write)
DEFINE_HOOKS(unaligned_read)
DEFINE_HOOKS(unaligned_write)

UNINSTRUMENTED void *__tsan_memcpy(void *destination, const void *source, size_t size)
{
    map_range(destination, size);
    map_range(source, size);
    return memcpy(destination, source, size);
}

UNINSTRUMENTED void *__tsan_memset(void *destination, int value, size_t size)
{
    map_range(destination, size);
    return memset(destination, value, size);
}

void __tsan_init(void) {}

#else

#include <signal.h>
#include <sys/mman.h>

static void handle_page_fault(int, siginfo_t *fault, void *)
{
    const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (mmap(page, page_size, PROT_READ | PROT_WRITE, flags, -1, 0) != page)
        _exit(EXIT_FAILURE);
    read_page(page, page_size);
}

[[gnu::constructor]] static void install_fault_handler(void)
{
    const struct sigaction action = {.sa_sigaction = handle_page_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, nullptr);
}

#endif
