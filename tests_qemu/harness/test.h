/* The test harness. Each tests_qemu/unit/NAME.c or .cpp becomes an image of its own, in which
 * every TEST registers itself. */
#ifndef TEST_H
#define TEST_H

#include "choices.h"
#include <kernel_mem/internal/base_inline.h>

KM_BEGIN_C

typedef struct test_case {
    const char *name;
    void (*run)(void);
    int line;
    struct test_case *next;
} test_case;

void test_register(test_case *test);

/* NOLINTBEGIN(misc-use-anonymous-namespace): C tests use the same macro. */
#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        static test_case test = {#name, name, __LINE__, NULL};     \
        test_register(&test);                                      \
    }                                                              \
    static void name(void)
/* NOLINTEND(misc-use-anonymous-namespace) */

/* A failure prints the board, the line, both values and any seed, and ends the test, from any depth
 * of helper functions. */
__attribute__((noreturn)) void test_fail(const char *site, const char *expectation, bool has_values,
                                         uint64_t left, uint64_t right);

#define EXPECT(condition) ((condition) ? (void)0 : test_fail(KM_SITE, #condition, false, 0, 0))

#define TEST_COMPARE(left, relation, right, cast)                                    \
    do {                                                                             \
        const uint64_t left_ = cast(left), right_ = cast(right);                     \
        if (!(left_ relation right_))                                                \
            test_fail(KM_SITE, #left " " #relation " " #right, true, left_, right_); \
    } while (0)

/* These compare unsigned integers and enums; EXPECT_SAME compares pointers. */
#define EXPECT_EQ(left, right) TEST_COMPARE(left, ==, right, (uint64_t))
#define EXPECT_NE(left, right) TEST_COMPARE(left, !=, right, (uint64_t))
#define EXPECT_LE(left, right) TEST_COMPARE(left, <=, right, (uint64_t))
#define EXPECT_LT(left, right) TEST_COMPARE(left, <, right, (uint64_t))
#define EXPECT_SAME(left, right) TEST_COMPARE(left, ==, right, (uintptr_t))
#define EXPECT_OK(status) EXPECT_EQ(status, KM_OK)

/* Ends the test as skipped. */
__attribute__((noreturn)) void test_skip(const char *reason);

/* Skips the test if the board cannot open files, as without a debugger. */
void test_require_files(void);

/* Returns memory that lasts until the end of the test, aligned to 64 and filled with a non-zero
 * pattern. Skips the test if the board has too little. */
void *test_memory(size_t bytes);

/* Returns the largest size that test_memory() can still provide: about 10 KiB on the smallest
 * board. */
size_t test_get_free_memory(void);

/* Returns a seeded source of choices; a failure prints `seed`. */
choices test_choices(uint32_t seed);

/* test_fill() writes a pattern that depends on `seed` and on each byte's offset; test_holds()
 * verifies it. */
void test_fill(void *block, size_t bytes, uint32_t seed);
bool test_holds(const void *block, size_t bytes, uint32_t seed);

/* The number of calls to an allocator's misuse hook, and the arguments of the latest. */
typedef struct test_misuse_log {
    unsigned calls;
    km_status status;
    uintptr_t subject;
} test_misuse_log;

/* Clears `misuse` and sets a hook that writes to it. */
void test_watch_misuse(km_base *base, test_misuse_log *misuse);

/* The sums over a walk, and its last live block. */
typedef struct test_walk_totals {
    size_t live_count, live_bytes, free_bytes;
    size_t handle_count; /* of the blocks that have a handle */
    km_block last_live;
} test_walk_totals;

/* A km_visitor that adds `block` to the test_walk_totals at `context`. */
void test_accumulate_block(const km_block *block, void *context);

/* A km_visitor that does nothing. */
void test_ignore_block(const km_block *block, void *context);

/* A km_visitor that fails the test, for a walk that must report nothing. */
void test_expect_no_block(const km_block *block, void *context);

#if KM_ASAN
int __asan_address_is_poisoned(const volatile void *address); /* NOLINT: AddressSanitizer's name */
#endif

KM_END_C

#endif
