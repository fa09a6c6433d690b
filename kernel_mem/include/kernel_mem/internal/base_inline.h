/* How an allocator uses its km_base: locking, reporting failures and recording events. */
#ifndef KERNEL_MEM_BASE_INLINE_H
#define KERNEL_MEM_BASE_INLINE_H

#include <kernel_mem/base.h>

KM_BEGIN_C

#define km_base_report_failure KM_LINK_NAME(km_base_report_failure)

/* Records a failure, calls the hook if it is misuse, and returns `status`. Call it unlocked. */
km_status km_base_report_failure(km_base *base, km_status status, uintptr_t subject);

KM_INLINE uintptr_t km_base_acquire_lock(const km_base *base)
{
#if KM_LOCKS
    if (base->lock)
        return base->lock->enter(base->lock->context);
#endif
    (void)base;
    return 0;
}

KM_INLINE void km_base_release_lock(const km_base *base, uintptr_t state)
{
#if KM_LOCKS
    if (base->lock)
        base->lock->leave(base->lock->context, state);
#endif
    (void)base, (void)state;
}

/* Ends a call that returns a status: unlocks, then reports it if it is a failure. */
KM_INLINE km_status km_base_finish_call(km_base *base, uintptr_t state, km_status status,
                                        uintptr_t subject)
{
    km_base_release_lock(base, state);
    return KM_LIKELY(status == KM_OK) ? KM_OK : km_base_report_failure(base, status, subject);
}

#if KM_RECORDING
KM_INLINE bool km_base_has_listener(const km_base *base)
{
    return (uintptr_t)base->listener >= KM_ALIGNMENT;
}

/* The bytes of the allocator's memory that precede `base`; 0 once a listener has been set. */
KM_INLINE size_t km_base_get_padding(const km_base *base)
{
    return km_base_has_listener(base) ? 0 : (uintptr_t)base->listener;
}
#endif

KM_INLINE void km_base_record_event(const km_base *base, km_event event, uintptr_t block,
                                    size_t size, uintptr_t detail)
{
#if KM_RECORDING
    if (km_base_has_listener(base))
        base->listener->notice(base->listener, event, block, size, detail);
#endif
    (void)base, (void)event, (void)block, (void)size, (void)detail;
}

/* Records an event that has at most a value. Call it unlocked. */
KM_INLINE void km_base_record_call(const km_base *base, km_event event, size_t value)
{
    if (KM_RECORDING) {
        const uintptr_t state = km_base_acquire_lock(base);
        km_base_record_event(base, event, 0, value, 0);
        km_base_release_lock(base, state);
    }
}

/* The `detail` of a heap's KM_EVENT_BANK.
 *
 *    31              17   16   15         0
 *   +------------------+----+-------------+
 *   | cache_line / 2   | R  | attributes  |    R: is_reserved
 *   +------------------+----+-------------+
 */
enum { KM_BANK_RESERVED_SHIFT = 16, KM_BANK_CACHE_LINE_SHIFT = 17 };

KM_INLINE uint32_t km_encode_bank_options(uint32_t attributes, bool is_reserved,
                                          uint32_t cache_line)
{
    return attributes | (uint32_t)is_reserved << KM_BANK_RESERVED_SHIFT |
           cache_line / 2 << KM_BANK_CACHE_LINE_SHIFT;
}

/* Attribute the latest request to the caller of the enclosing function, which must not be inline.
 * Use them with no lock held. `allocator` may be NULL. KM_WITH_SITE evaluates to `pointer`;
 * KM_WITH_INLINE_SITE is its form for an inline function. */
#if KM_RECORDING
/* Returns `block`. A null `site` stands for this function's own return address. */
void *km_base_record_site(const void *allocator, void *block, const void *site);
#define KM_WITH_SITE(allocator, pointer) \
    km_base_record_site(allocator, pointer, KM_RETURN_ADDRESS())
#define KM_WITH_INLINE_SITE(allocator, pointer) km_base_record_site(allocator, pointer, NULL)
#define KM_RECORD_SITE(allocator, id) \
    ((void)KM_WITH_SITE(allocator, (void *)(uintptr_t)(id))) /* NOLINT */
#else
#define KM_WITH_SITE(allocator, pointer) (pointer)
#define KM_WITH_INLINE_SITE(allocator, pointer) (pointer)
#define KM_RECORD_SITE(allocator, id) ((void)0)
#endif

KM_INLINE bool km_is_power_of_two(size_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

/* `count` * `size`, or SIZE_MAX if that overflows. It divides only if a factor is large. */
KM_INLINE size_t km_multiply_saturating(size_t count, size_t size)
{
    const bool may_overflow = (count | size) >> sizeof size * 4 != 0;
    return may_overflow && size != 0 && count > SIZE_MAX / size ? SIZE_MAX : count * size;
}

/* The bytes from `address` up to the next multiple of `alignment`, a power of two. */
KM_INLINE size_t km_get_padding(const void *address, size_t alignment)
{
    return (size_t)(0 - (uintptr_t)address) & (alignment - 1);
}

KM_END_C

#endif
