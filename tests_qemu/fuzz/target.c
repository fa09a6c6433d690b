/* The libFuzzer target: passes the input to the model that FUZZED names, as its choices. */
#define _POSIX_C_SOURCE 200809L /* NOLINT: the name is POSIX's */
#include "model.h"
#include <stdio.h>
#include <stdlib.h>

/* Page alignment makes a failure reproducible wherever the region is allocated. */
enum { MIN_BYTES = 1024, SIZE_COUNT = 6, REGION_ALIGNMENT = 4096 };

model FUZZED;

void test_fail(const char *site, const char *expectation, bool has_values, uint64_t left,
               uint64_t right)
{
    fprintf(stderr, "%s: expected %s\n", site, expectation);
    if (has_values)
        fprintf(stderr, "  left: %llu, right: %llu\n", (unsigned long long)left,
                (unsigned long long)right);
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t input_bytes) /* NOLINT: libFuzzer's name */
{
    choices source = create_fuzzer_choices(input, input_bytes);
    const uint32_t base_bytes = (uint32_t)MIN_BYTES << choose(&source, SIZE_COUNT);
    const size_t bytes = base_bytes + choose(&source, base_bytes);
    void *memory = NULL;
    EXPECT(posix_memalign(&memory, REGION_ALIGNMENT, bytes) == 0);
    FUZZED(&source, memory, bytes, UINT32_MAX);
    free(memory);
    return 0;
}
