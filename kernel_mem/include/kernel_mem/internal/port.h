/* Every builtin, attribute and line of assembly in the library, each with plain C behind it.
 * Internal: it is installed only because the inline fast paths use it. */
#ifndef KERNEL_MEM_PORT_H
#define KERNEL_MEM_PORT_H

#include <kernel_mem/assertion.h>

KM_BEGIN_C

#if defined(__GNUC__) && !KM_PLAIN_C
#define KM_GNU 1
#else
#define KM_GNU 0
#endif

/* ---- Hints ---- */

#if KM_GNU
#ifdef __OPTIMIZE__
#define KM_INLINE static inline __attribute__((always_inline))
#else /* unoptimised, each inlined copy would keep stack space of its own */
#define KM_INLINE static inline
#endif
#define KM_NOINLINE __attribute__((noinline))
#define KM_MAYBE_UNUSED __attribute__((unused))
#define KM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define KM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define KM_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
/* Hides a value's origin from the optimiser, which would otherwise turn a copy or fill loop into a
 * call to a libc that may not be there. */
#define KM_OPTIMIZER_BARRIER(variable) __asm__("" : "+r"(variable))
#else
#define KM_INLINE static inline
#define KM_NOINLINE
#define KM_MAYBE_UNUSED
#define KM_LIKELY(condition) (condition)
#define KM_UNLIKELY(condition) (condition)
#define KM_ASSUME(condition) ((void)(condition))
#define KM_OPTIMIZER_BARRIER(variable) ((void)0)
#endif

/* These affect linking and faults, not speed, so KM_PLAIN_C does not remove them. */
#if defined(__GNUC__)
#define KM_WEAK __attribute__((weak))
#define KM_USED __attribute__((used))
#define KM_TRAP() __builtin_trap()
#else
#define KM_WEAK
#define KM_USED
#define KM_TRAP() ((void)0)
#endif

/* For calls that a macro defines, of which a program may use any few. */
#define KM_TYPED_FUNCTION static inline KM_MAYBE_UNUSED

/* A declaration that fails in C++ unless `type` may be copied as bytes. */
#if defined(__cplusplus) && KM_GNU
#define KM_ASSERT_PLAIN_DATA(type) \
    static_assert(__is_trivially_copyable(type), "container items must be trivially copyable")
#else
#define KM_ASSERT_PLAIN_DATA(type) struct km_container
#endif

/* For a longer body that is worth a copy in each caller, unless the build asks for small code. */
#if KM_GNU && (defined(__OPTIMIZE_SIZE__) || !defined(__OPTIMIZE__))
#define KM_PREFERS_SPEED 0
#define KM_INLINE_FOR_SPEED static __attribute__((noinline, unused))
#else
#define KM_PREFERS_SPEED 1
#define KM_INLINE_FOR_SPEED KM_INLINE
#endif

/* Moves a value that few instructions need to a high register. Thumb-2 has four low ones that a
 * function need not save, and GCC would sooner save a fifth than use a high one. */
#if KM_GNU && KM_PREFERS_SPEED && defined(__thumb2__)
#define KM_USE_HIGH_REGISTER(variable)       \
    do {                                     \
        if (!__builtin_constant_p(variable)) \
            __asm__("" : "+h"(variable));    \
    } while (0)
#else
#define KM_USE_HIGH_REGISTER(variable) ((void)0)
#endif

#if defined(__thumb__) && !defined(__thumb2__)
#define KM_IS_THUMB1 1
#else
#define KM_IS_THUMB1 0
#endif

/* WebAssembly does not expose its call stack. */
#if defined(__GNUC__) && !defined(__wasm__)
#define KM_RETURN_ADDRESS() __builtin_return_address(0)
#else
#define KM_RETURN_ADDRESS() NULL
#endif

/* ---- AddressSanitizer ---- */

#if defined(__SANITIZE_ADDRESS__)
#define KM_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define KM_ASAN 1
#endif
#endif

#ifdef KM_ASAN
void __asan_poison_memory_region(const volatile void *start, size_t bytes);   /* NOLINT */
void __asan_unpoison_memory_region(const volatile void *start, size_t bytes); /* NOLINT */
#define KM_ASAN_POISON(start, bytes) __asan_poison_memory_region(start, bytes)
#define KM_ASAN_UNPOISON(start, bytes) __asan_unpoison_memory_region(start, bytes)
/* For functions that touch bytes hidden from the program. */
#define KM_NO_SANITIZE static __attribute__((no_sanitize_address, noinline, unused))
#else
#define KM_ASAN 0
#define KM_ASAN_POISON(start, bytes) ((void)(start), (void)(bytes))
#define KM_ASAN_UNPOISON(start, bytes) ((void)(start), (void)(bytes))
#define KM_NO_SANITIZE KM_INLINE
#endif

/* ---- Metadata inside managed memory ----
 *
 * The same bytes hold user data at one time and free-list links at another, so the library
 * accesses them only through these calls, which alias everything. `address` is aligned for the
 * type. */

#if KM_GNU
#define KM_DEFINE_ACCESS(name, type)                                 \
    typedef type __attribute__((may_alias)) km_aliasing_##name;      \
    KM_NO_SANITIZE type km_##name##_load(const void *address)        \
    {                                                                \
        return *(const km_aliasing_##name *)address;                 \
    }                                                                \
    KM_NO_SANITIZE void km_##name##_store(void *address, type value) \
    {                                                                \
        *(km_aliasing_##name *)address = value;                      \
    }
#else
/* Volatile, so that no compiler makes a memcpy call of the loop round it. */
#define KM_DEFINE_ACCESS(name, type)                                                     \
    KM_NO_SANITIZE type km_##name##_load(const void *address)                            \
    {                                                                                    \
        type value;                                                                      \
        for (size_t i = 0; i < sizeof value; i++)                                        \
            ((unsigned char *)&value)[i] = ((const volatile unsigned char *)address)[i]; \
        return value;                                                                    \
    }                                                                                    \
    KM_NO_SANITIZE void km_##name##_store(void *address, type value)                     \
    {                                                                                    \
        for (size_t i = 0; i < sizeof value; i++)                                        \
            ((volatile unsigned char *)address)[i] = ((unsigned char *)&value)[i];       \
    }
#endif

/* km_byte_load, km_byte_store, km_word_load, km_word_store, and so on */
KM_DEFINE_ACCESS(byte, uint8_t)
KM_DEFINE_ACCESS(half, uint16_t)
KM_DEFINE_ACCESS(word, uint32_t)
KM_DEFINE_ACCESS(pointer, void *)

#if KM_GNU && (defined(__ARM_FEATURE_UNALIGNED) || defined(__i386__) || defined(__x86_64__))
#define KM_HAS_UNALIGNED_LOADS 1
#else
#define KM_HAS_UNALIGNED_LOADS 0
#endif

#if KM_GNU && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define KM_IS_KNOWN_LITTLE_ENDIAN 1
#else
#define KM_IS_KNOWN_LITTLE_ENDIAN 0
#endif

#if KM_GNU
typedef uint32_t __attribute__((may_alias, aligned(1))) km_unaligned_word;
#endif

/* A word at any address: one access with KM_HAS_UNALIGNED_LOADS, else four and their shifts. */
KM_NO_SANITIZE uint32_t km_unaligned_load(const void *address)
{
#if KM_GNU
    return *(const km_unaligned_word *)address;
#else
    return km_word_load(address);
#endif
}

KM_NO_SANITIZE void km_unaligned_store(void *address, uint32_t value)
{
#if KM_GNU
    *(km_unaligned_word *)address = value;
#else
    km_word_store(address, value);
#endif
}

/* ---- Bit scans. `bits` is not 0. ---- */

#if KM_GNU &&                                                                   \
    (defined(__ARM_FEATURE_CLZ) || defined(__riscv_zbb) || defined(__i386__) || \
     defined(__x86_64__) || defined(__aarch64__)) &&                            \
    !(defined(__thumb__) && !defined(__thumb2__))
#define KM_HAS_CLZ 1

KM_INLINE uint32_t km_find_last_set(uint32_t bits)
{
    return 31 - (uint32_t)__builtin_clz(bits);
}

KM_INLINE uint32_t km_find_first_set(uint32_t bits)
{
    return (uint32_t)__builtin_ctz(bits);
}
#else
#define KM_HAS_CLZ 0

extern const uint8_t km_last_set_table[64];
extern const uint8_t km_first_set_table[32];

KM_INLINE uint32_t km_find_last_set(uint32_t bits)
{
    uint32_t skipped = 0;
    for (; bits >= 64; bits >>= 6)
        skipped += 6;
    return skipped + km_last_set_table[bits];
}

KM_INLINE uint32_t km_find_first_set(uint32_t bits)
{
    const uint32_t de_bruijn = 0x077CB531;
    return km_first_set_table[(uint32_t)((bits & (0 - bits)) * de_bruijn) >> 27];
}
#endif

/* Rotates by `count` modulo 32. GCC would mask `count`, which Arm's instruction does not need. */
KM_INLINE uint32_t km_rotate_right(uint32_t bits, uint32_t count)
{
#if KM_GNU && (defined(__thumb2__) || (defined(__arm__) && !defined(__thumb__)))
    if (!__builtin_constant_p(count)) {
        __asm__("ror %0, %0, %1" : "+r"(bits) : "r"(count));
        return bits;
    }
#endif
    return bits >> count % 32 | bits << (0 - count) % 32;
}

/* ---- The copy loop's step: 16 aligned bytes, all read before any is written ---- */

#if KM_GNU && defined(__arm__)
#define KM_BURST_REGISTERS "{r3, r4, r5, r6}"
#define KM_BURST(code, to, from) \
    __asm__ volatile(code : "+l"(to), "+l"(from) : : "r3", "r4", "r5", "r6", "memory")

/* Copies the 16 bytes at *from and leaves both pointers after them. */
KM_INLINE void km_burst_copy_forward(char **to, const char **from)
{
    KM_BURST("ldmia %1!, " KM_BURST_REGISTERS "\n\tstmia %0!, " KM_BURST_REGISTERS, *to, *from);
}

/* Copies the 16 bytes before *from and leaves both pointers at their start. */
KM_INLINE void km_burst_copy_backward(char **to, const char **from)
{
#if defined(__thumb__) && !defined(__thumb2__)
    *to -= 16, *from -= 16;
    km_burst_copy_forward(to, from);
    *to -= 16, *from -= 16;
#else
    KM_BURST("ldmdb %1!, " KM_BURST_REGISTERS "\n\tstmdb %0!, " KM_BURST_REGISTERS, *to, *from);
#endif
}
#else
KM_INLINE void km_burst_copy(char *to, const char *from)
{
    const uint32_t first = km_word_load(from), second = km_word_load(from + 4);
    const uint32_t third = km_word_load(from + 8), fourth = km_word_load(from + 12);
    km_word_store(to, first), km_word_store(to + 4, second);
    km_word_store(to + 8, third), km_word_store(to + 12, fourth);
}

KM_INLINE void km_burst_copy_forward(char **to, const char **from)
{
    km_burst_copy(*to, *from);
    *to += 16, *from += 16;
}

KM_INLINE void km_burst_copy_backward(char **to, const char **from)
{
    *to -= 16, *from -= 16;
    km_burst_copy(*to, *from);
}
#endif

/* ---- Masking interrupts, and an atomic flag for a spin lock. Plain C can do neither. ---- */

/* A process cannot mask interrupts, and runs no interrupt handler. */
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define KM_HAS_OPERATING_SYSTEM 1
#else
#define KM_HAS_OPERATING_SYSTEM 0
#endif

#if defined(__GNUC__) && !KM_HAS_OPERATING_SYSTEM && \
    (defined(__arm__) || defined(__aarch64__) || defined(__riscv))
#define KM_HAS_INTERRUPT_MASK 1
#else
#define KM_HAS_INTERRUPT_MASK 0
#endif

#if !KM_HAS_INTERRUPT_MASK
#define km_interrupts_mask() ((uintptr_t)0)
#define km_interrupts_restore(state) ((void)(state))
#else
/* KM_MASK_CODE leaves the earlier state in %0. In unprivileged code, RISC-V and AArch64 trap it,
 * but 32-bit Arm ignores it; there it leaves 0 in %1. */
#if defined(__riscv)
/* csrrci and csrrs on mstatus, spelt so that they assemble with or without Zicsr in -march. */
#define KM_MASK_FUNCTION KM_INLINE
#define KM_MASK_CODE ".insn i 0x73, 7, %0, x8, 0x300\n\tandi %0, %0, 8"
#define KM_RESTORE_CODE ".insn i 0x73, 2, x0, %0, 0x300"
#elif defined(__aarch64__)
#define KM_MASK_FUNCTION KM_INLINE
#define KM_MASK_CODE "mrs %0, daif\n\tmsr daifset, #3"
#define KM_RESTORE_CODE "msr daif, %0"
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define KM_MASK_FUNCTION KM_INLINE
#define KM_MASK_CODE "mrs %0, primask\n\tcpsid i\n\tmrs %1, primask"
#define KM_RESTORE_CODE "msr primask, %0"
#else
/* Thumb-1 cannot reach the status register. The low four mode bits are 0 only in user mode. */
#define KM_MASK_FUNCTION static __attribute__((target("arm"), noinline, unused))
#define KM_MASK_CODE                                                               \
    "mrs %1, cpsr\n\tand %0, %1, #0xFF\n\torr %1, %1, #0x80\n\tmsr cpsr_c, %1\n\t" \
    "and %1, %1, #0x0F"
#define KM_RESTORE_CODE "msr cpsr_c, %0"
#endif

/* Returns the state for km_interrupts_restore(). Traps if the caller is not privileged. */
KM_MASK_FUNCTION uintptr_t km_interrupts_mask(void)
{
    uintptr_t state, is_privileged;
    __asm__ volatile(KM_MASK_CODE : "=r"(state), "=r"(is_privileged) : : "memory");
#if defined(__arm__)
    if (KM_UNLIKELY(!is_privileged))
        KM_TRAP();
#endif
    return state;
}

KM_MASK_FUNCTION void km_interrupts_restore(uintptr_t state)
{
    __asm__ volatile(KM_RESTORE_CODE : : "r"(state) : "memory");
}
#endif

/* On bare metal, a spin lock that left interrupts enabled would deadlock with a handler. */
#if defined(__GCC_ATOMIC_INT_LOCK_FREE) && __GCC_ATOMIC_INT_LOCK_FREE == 2 && \
    (KM_HAS_INTERRUPT_MASK || KM_HAS_OPERATING_SYSTEM)
#define KM_HAS_SPIN_LOCK 1
#define km_flag_try_acquire(flag) \
    (__atomic_exchange_n((uint32_t *)(flag), 1, __ATOMIC_ACQUIRE) == 0)
#define km_flag_is_set(flag) (__atomic_load_n((uint32_t *)(flag), __ATOMIC_RELAXED) != 0)
#define km_flag_release(flag) __atomic_store_n((uint32_t *)(flag), 0, __ATOMIC_RELEASE)
#else
#define KM_HAS_SPIN_LOCK 0
#endif

KM_END_C

#endif
