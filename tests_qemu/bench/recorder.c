/* The cost of recording with RECORDING=1, and of the empty stubs in any other build. */
#include "bench.h"
#include <kernel_mem/recorder.h>

static void discard_text(const char *text, size_t bytes, void *context)
{
    (void)text, (void)bytes, (void)context;
}

static void record_alloc(const km_base *allocator, uintptr_t block, size_t size)
{
    km_base_record_event(allocator, KM_EVENT_ALLOC, block, size, 0);
}

static void record_site(const km_base *allocator, uintptr_t block)
{
    (void)allocator, (void)block;
    KM_RECORD_SITE(allocator, block);
}

static void measure_calls(size_t event_count)
{
    const size_t bytes = KM_RECORDER_BYTES(1, event_count);
    km_recorder *recorder = BENCH_CONSTANT(km_recorder_init, test_memory(bytes), bytes, 1);
    EXPECT_EQ(recorder != NULL, KM_RECORDING);
    km_base heap = {.kind = KM_KIND_ALIGNED}; /* the one kind that has no blocks to list */
    BENCH_CONSTANT(km_recorder_set_sink, recorder, discard_text, NULL);
#if KM_LOCKS
    BENCH_CONSTANT(km_recorder_set_lock, recorder, NULL);
#endif
    EXPECT_OK(BENCH_CONSTANT(km_recorder_watch, recorder, &heap, "heap", 4096, 0));
    km_recorder_flush(recorder);
    for (size_t i = 1; i <= event_count; i++) {
        BENCH_CONSTANT_AS("km_recorder/event", record_alloc, &heap, 0x20000000 + 64 * i, 3 * i);
        BENCH_CONSTANT_AS("km_recorder/site", record_site, &heap, 0x20000000 + 64 * i);
    }
    BENCH_CALL(km_recorder_flush, recorder);
    BENCH_CALL(km_recorder_end_frame, recorder);
    EXPECT_EQ(BENCH_CONSTANT(km_recorder_lost, recorder), 0);
    BENCH_CALL(km_recorder_finish, recorder);
}

BENCH(recording_10_and_100_events)
{
    bench_run_at_two_sizes(measure_calls, 10);
}
