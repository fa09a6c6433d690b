/* Measures the calls that are common to all allocators. */
#ifndef COMMON_CALLS_H
#define COMMON_CALLS_H

#include "bench.h"
#include <kernel_mem/allocator.h>

/* `self` is a km_KIND that has live blocks. */
#define MEASURE_COMMON_CALLS(kind, self)                             \
    do {                                                             \
        EXPECT(BENCH_CONSTANT(km_##kind##_base, self));              \
        EXPECT_NE(BENCH_CONSTANT(km_##kind##_stats, self).used, 0);  \
        BENCH_CALL(km_##kind##_walk, self, test_ignore_block, NULL); \
        EXPECT_OK(BENCH_CALL(km_##kind##_check, self));              \
    } while (0)

/* Allocates and frees a 24-byte block through the km_allocator interface. */
static inline void measure_allocator_interface(const char *name, km_allocator allocator)
{
    bench_set_variant("%s", name);
    void *block = BENCH_CONSTANT(km_allocator_alloc, allocator, 24, KM_ALIGNMENT);
    EXPECT(block);
    EXPECT_OK(BENCH_CONSTANT(km_allocator_free, allocator, block, 24));
    bench_clear_variant();
}

#endif
