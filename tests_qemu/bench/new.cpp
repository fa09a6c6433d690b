// The overhead of the C++ adapters, on the request sequence of requests.h.
#include "bench.h"
#include "requests.h"
#include <km_malloc.h>
#include <km_std_allocator.hpp>

km_heap *km_malloc_make_heap()
{
    alignas(64) static char memory[REQUESTS_HEAP_BYTES];
    return km_heap_init(memory, sizeof memory);
}

namespace
{

template <class Source>
struct allocator_benchmark {
    static km::std_allocator<char, Source> *allocator;
    static void *allocate(size_t size) { return allocator->allocate(size); }
    static void deallocate(void *block) { allocator->deallocate(static_cast<char *>(block), 1); }

    static void measure_requests(Source source)
    {
        km::std_allocator<char, Source> local(source);
        allocator = &local;
        run_request_sequence(
            km_malloc_heap(),
            [](size_t size) { return BENCH_CALL_AS("std_allocator::allocate", allocate, size); },
            [](void *block) { BENCH_CALL_AS("std_allocator::deallocate", deallocate, block); });
        allocator = nullptr;
    }
};

template <class Source>
km::std_allocator<char, Source> *allocator_benchmark<Source>::allocator;

} // namespace

BENCH(through_new_and_delete)
{
    static void *(*const plain_new)(size_t) = operator new;
    static void (*const plain_delete)(void *) = operator delete;
    run_request_sequence(
        km_malloc_heap(), [](size_t size) { return BENCH_CALL_AS("new", plain_new, size); },
        [](void *block) { BENCH_CALL_AS("delete", plain_delete, block); });
}

BENCH(through_standard_allocators)
{
    bench_set_variant("km_heap");
    allocator_benchmark<km_heap *>::measure_requests(km_malloc_heap());
    bench_set_variant("km_allocator");
    allocator_benchmark<km_allocator>::measure_requests(km_heap_allocator(km_malloc_heap()));
}
