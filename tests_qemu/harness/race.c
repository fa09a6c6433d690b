/* test_race(): runs a callback on the SSE-200's second core, or in a thread on the host. */
#include "internal.h"

#if BOARD_IS_HOST || defined(BOARD_HAS_SSE200_SECOND_CORE)
#include <stdatomic.h>

static struct {
    test_callback *callback;
    void *context;
    atomic_uint requested, started, finished; /* race counters */
} job;

static void run_job(void)
{
    job.started++;
    job.callback(job.context);
    job.finished++;
}

#if BOARD_IS_HOST
#include <pthread.h>

static void *thread_main(void *unused)
{
    run_job();
    return unused;
}

static void start_second_core(void)
{
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, thread_main, NULL), 0);
    EXPECT_EQ(pthread_detach(thread), 0);
}
#else
#include "cpu/cortex_m/cortex_m.h"

#define SECOND_CORE_VECTORS REGISTER(0x50021114)
#define CPU_WAIT REGISTER(0x50021118)

static void second_core_main(void)
{
    for (;;) {
        if (job.started != job.requested)
            run_job();
    }
}

static void start_second_core(void)
{
    static uint64_t stack[1024];
    static const _Alignas(512) struct {
        void *stack;
        void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
    } vectors = {stack + 1024, second_core_main, cpu_fault_entry, cpu_fault_entry};
    SECOND_CORE_VECTORS = (uintptr_t)&vectors;
    CPU_WAIT = 0;
}
#endif

void test_race(test_callback *first, test_callback *second, void *context)
{
    if (!BOARD_IS_HOST)
        test_restart_without_icount();
    job.callback = second;
    job.context = context;
    test_is_unwind_unsafe = true;
    const unsigned race_number = ++job.requested;
    start_second_core();
    while (job.started != race_number) {
    }
    first(context);
    while (job.finished != race_number) {
    }
    test_is_unwind_unsafe = false;
}
#else
void test_race(test_callback *first, test_callback *second, void *context)
{
    (void)first, (void)second, (void)context;
    test_skip("this board has one core");
}
#endif
