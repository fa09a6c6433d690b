/* status.h, base.h, allocator.h and port.h's bit scans. */
#include "core/common.h"
#include "interrupts.h"
#include <kernel_mem/allocator.h>
#include <string.h>

static km_base *create_base(void)
{
    return km_base_init(test_memory(128), 128, sizeof(km_base), KM_KIND_HEAP);
}

TEST(status_text_is_unique_for_each_status)
{
    const char *unknown = km_status_text((km_status)(KM_OVER_EXPECTED + 1));
    EXPECT_EQ(strcmp(unknown, "unknown status"), 0);
    for (int status = KM_OK; status <= KM_OVER_EXPECTED; status++) {
        const char *text = km_status_text((km_status)status);
        EXPECT(text && strcmp(text, unknown) != 0);
        for (int other_status = KM_OK; other_status < status; other_status++)
            EXPECT_NE(strcmp(text, km_status_text((km_status)other_status)), 0);
    }
}

TEST(hook_is_called_only_for_misuse)
{
    km_base *base = create_base();
    test_misuse_log misuse;
    test_watch_misuse(base, &misuse);
    EXPECT_OK(km_base_last_failure(base));
    EXPECT_EQ(km_base_report_failure(base, KM_FULL, 1), KM_FULL);
    EXPECT_EQ(km_base_report_failure(base, (km_status)(KM_BAD_ARGUMENT - 1), 1),
              KM_BAD_ARGUMENT - 1);
    EXPECT_EQ(misuse.calls, 0);

    EXPECT_EQ(km_base_report_failure(base, KM_BAD_ARGUMENT, 99), KM_BAD_ARGUMENT);
    EXPECT(misuse.calls == 1 && misuse.status == KM_BAD_ARGUMENT && misuse.subject == 99);

    km_base_set_hook(base, NULL, NULL);
    km_base_report_failure(base, KM_DOUBLE_FREE, 0);
    EXPECT_EQ(misuse.calls, 1);
}

TEST(success_preserves_last_failure)
{
    km_base *base = create_base();
    EXPECT_EQ(km_base_finish_call(base, km_base_acquire_lock(base), KM_FRAGMENTED, 0),
              KM_FRAGMENTED);
    EXPECT_OK(km_base_finish_call(base, km_base_acquire_lock(base), KM_OK, 0));
    EXPECT_EQ(km_base_last_failure(base), KM_FRAGMENTED);
}

TEST(failure_count_counts_only_exhaustion_and_saturates)
{
    km_base *base = create_base();
    km_base_report_failure(base, KM_ZERO_SIZE, 0);
    km_base_report_failure(base, KM_STALE_HANDLE, 0);
    km_base_report_failure(base, KM_OUT_OF_HANDLES, 0);
    EXPECT_EQ(km_base_make_stats(base, 0, 0, 0, 0).failures, 1);
    for (uint32_t i = 0; i <= UINT16_MAX; i++)
        km_base_report_failure(base, KM_FULL, 0);
    EXPECT_EQ(km_base_make_stats(base, 0, 0, 0, 0).failures, UINT16_MAX);
}

TEST(base_init_aligns_and_zeroes_control_data_in_bounds)
{
    enum { CONTROL_BYTES = 64 };
    char *memory = test_memory(256);
    for (size_t offset = 0; offset <= KM_ALIGNMENT; offset++) {
        const size_t required_bytes = km_get_padding(memory + offset, KM_ALIGNMENT) + CONTROL_BYTES;
        memset(memory, 1, 256);
        EXPECT(!km_base_init(memory + offset, 0, CONTROL_BYTES, KM_KIND_POOL));
        EXPECT(!km_base_init(memory + offset, required_bytes - 1, CONTROL_BYTES, KM_KIND_POOL));
        const char *control =
            km_base_init(memory + offset, required_bytes, CONTROL_BYTES, KM_KIND_POOL);
        EXPECT_SAME(control + CONTROL_BYTES, memory + offset + required_bytes);
        EXPECT(control[CONTROL_BYTES - 1] == 0 && control[CONTROL_BYTES] == 1);
    }
    EXPECT(!km_base_init(NULL, 256, CONTROL_BYTES, KM_KIND_POOL));
    EXPECT(!km_base_init(memory, SIZE_MAX - 8, CONTROL_BYTES, KM_KIND_POOL));
}

TEST(zero_allocator_returns_null)
{
    const km_allocator zero_allocator = {NULL, NULL};
    EXPECT(!km_allocator_alloc(zero_allocator, 8, 8));
    EXPECT_OK(km_allocator_free(zero_allocator, NULL, 8));
}

TEST(bit_scans_find_first_and_last_set_bit)
{
    for (uint32_t high = 0; high < 32; high++) {
        for (uint32_t low = 0; low <= high; low++) {
            const uint32_t bits = UINT32_C(1) << high | UINT32_C(1) << low;
            EXPECT(km_find_last_set(bits) == high && km_find_first_set(bits) == low);
            EXPECT_EQ(km_is_power_of_two(bits), high == low);
        }
    }
    EXPECT(!km_is_power_of_two(0));
}

#if KM_LOCKS
static test_mock_lock mock;

static void expect_unlocked(km_status status, uintptr_t subject, void *call_count)
{
    (void)status, (void)subject;
    EXPECT(!mock.is_held);
    ++*(int *)call_count;
}

TEST(hook_runs_with_lock_released)
{
    int call_count = 0;
    km_base *base = create_base();
    km_base_set_lock(base, test_init_mock_lock(&mock, NULL, NULL));
    km_base_set_hook(base, expect_unlocked, &call_count);
    const uintptr_t state = km_base_acquire_lock(base);
    EXPECT(mock.is_held);
    km_base_finish_call(base, state, KM_CORRUPT, 0);
    EXPECT_EQ(call_count, 1);
}
#endif
