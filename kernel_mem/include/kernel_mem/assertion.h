/** @file
 * Run-time checks of the library's own preconditions and invariants. A failure means corrupt
 * metadata or a defect in the library; misuse that a call can detect returns a status instead. */
#ifndef KERNEL_MEM_ASSERTION_H
#define KERNEL_MEM_ASSERTION_H

#include <kernel_mem/config.h>

KM_BEGIN_C

/** Called by the default KM_ASSERT when its condition is false. The library's definition traps;
 * define this function in your program to replace it. It must not return, and may be called with
 * an allocator's lock held. `site` is "file:line", in static storage. */
void km_assert_fail(const char *site);

/** Checks `condition` if KM_ASSERTIONS is 1, and does not evaluate it otherwise. To use your own
 * assertion macro, define KM_ASSERT for the whole build. */
#ifndef KM_ASSERT
#if KM_ASSERTIONS
#define KM_ASSERT(condition) ((condition) ? (void)0 : km_assert_fail(KM_SITE))
#else
/** @cond PRIVATE */
#define KM_ASSERT(condition) \
    ((void)(0 && (condition))) /* NOLINT(readability-simplify-boolean-expr) */
/** @endcond */
#endif
#endif

KM_END_C

#endif
