/** @file
 * Compile-time options. Give the library and all code that includes it the same values, unless an
 * option says otherwise. docs/configuration.md has the cost of each. */
#ifndef KERNEL_MEM_CONFIG_H
#define KERNEL_MEM_CONFIG_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if UINT_MAX < 0xFFFFFFFF || SIZE_MAX < 0xFFFFFFFF
#error "kernel_mem requires int and size_t of at least 32 bits"
#endif

/** The version of the library, as "major.minor.patch". */
#define KM_VERSION "0.2.0"

/** 1 lets an allocator be given a lock: see km_base_set_lock(). */
#ifndef KM_LOCKS
#define KM_LOCKS 0
#endif

/** 1 lets an allocator's events be recorded: see recorder.h. */
#ifndef KM_RECORDING
#define KM_RECORDING 0
#endif

/** 1 adds guard bytes, poison, the file and line of each block, and a compactor that always moves.
 */
#ifndef KM_DEBUG
#define KM_DEBUG 0
#endif

/** 1 makes KM_ASSERT check its condition: see assertion.h. Objects may differ in it. */
#ifndef KM_ASSERTIONS
#define KM_ASSERTIONS KM_DEBUG
#endif

/** 0 narrows km_handle to 32 bits. That saves 2 bytes a block in the relocatable heap, but its
 * generations can run out (see km_reloc_revive()) and it has no cache of freed blocks. */
#ifndef KM_HANDLES_64
#define KM_HANDLES_64 1
#endif

/** 0 builds the heap without its cache of freed blocks: smaller, and slower on average, but a
 * request that is about to fail has no cache to empty. Only the library's own sources read it. */
#ifndef KM_HEAP_CACHE
#define KM_HEAP_CACHE 1
#endif

/** 1 builds the plain C behind every builtin and line of assembly. Objects may differ in it. */
#ifndef KM_PLAIN_C
#define KM_PLAIN_C 0
#endif

/** @cond PRIVATE */
#ifdef __cplusplus
#define KM_BEGIN_C extern "C" {
#define KM_END_C }
#else
#define KM_BEGIN_C
#define KM_END_C
#endif
/** @endcond */

#ifdef __cplusplus
/** The alignment of `type`, in C11 and in C++. */
#define KM_ALIGNOF(type) alignof(type)
/** Specifies the alignment of an object, in C11 and in C++. */
#define KM_ALIGNAS(alignment) alignas(alignment)
#else
/** @cond PRIVATE */
#define KM_ALIGNOF(type) _Alignof(type)
#define KM_ALIGNAS(alignment) _Alignas(alignment)
/** @endcond */
#endif

/** The alignment of every block unless more is requested. It may be set to 8, 16, 32 or 64, written
 * as `16`, `16U` or `((size_t)16)`. Set it for all objects or for none, even to its default. */
#ifndef KM_ALIGNMENT
#define KM_ALIGNMENT (KM_ALIGNOF(max_align_t) < 8 ? (size_t)8 : KM_ALIGNOF(max_align_t))
#else
/** @cond PRIVATE */
/* #if cannot evaluate a cast. So remove the outer parentheses, then a cast, where there is one:
 * each marker macro expands only before a parenthesis, and pasting then erases its name. */
#define KM_UNWRAP(...) KM_UNWRAP __VA_ARGS__
#define KM_SKIP_CAST(type) KM_SKIP_CAST
#define KM_ERASE_KM_UNWRAP
#define KM_ERASE_KM_SKIP_CAST
#define KM_ERASE_MARKER_(tokens) KM_ERASE_##tokens
#define KM_ERASE_MARKER(tokens) KM_ERASE_MARKER_(tokens)
#define KM_APPLY(marker, tokens) KM_ERASE_MARKER(marker tokens)
#define KM_ALIGNMENT_NUMBER (KM_APPLY(KM_SKIP_CAST, KM_APPLY(KM_UNWRAP, KM_ALIGNMENT)))

#if KM_ALIGNMENT_NUMBER == 8
#define KM_ALIGNMENT_SUFFIX _alignment8
#elif KM_ALIGNMENT_NUMBER == 16
#define KM_ALIGNMENT_SUFFIX _alignment16
#elif KM_ALIGNMENT_NUMBER == 32
#define KM_ALIGNMENT_SUFFIX _alignment32
#elif KM_ALIGNMENT_NUMBER == 64
#define KM_ALIGNMENT_SUFFIX _alignment64
#else
#error "KM_ALIGNMENT must be 8, 16, 32 or 64"
#endif

/* Masks are derived from it, so it must have the type size_t however it was written. */
enum { KM_ALIGNMENT_OPTION = KM_ALIGNMENT };
#undef KM_ALIGNMENT
#define KM_ALIGNMENT ((size_t)KM_ALIGNMENT_OPTION)
/** @endcond */
#endif

/** `size` rounded up to a multiple of `alignment`, a power of two; a constant expression if its
 * arguments are. */
#define KM_ROUND_UP(size, alignment) (((size) + ((alignment) - 1)) & ~((size_t)(alignment) - 1))

/** The bytes that a debug build adds to each guarded block; 0 in other builds. */
#define KM_GUARD_BYTES ((size_t)(KM_DEBUG ? 16 : 0))

/** "file:line" of the caller, which a debug build keeps with each block. */
#define KM_SITE __FILE__ ":" KM_QUOTE(__LINE__)

/** @cond PRIVATE */

#define KM_QUOTE_(text) #text
#define KM_QUOTE(text) KM_QUOTE_(text)

/* Every call whose meaning depends on an option carries the options in its link name, so that a
 * mixed build ends in "undefined reference to km_heap_init_locks1_recording0_...". */
#define KM_LINK_NAME_PASTE(name, locks, recording, debug, wide, suffix) \
    name##_locks##locks##_recording##recording##_debug##debug##_wide##wide##suffix
#define KM_LINK_NAME_(name, locks, recording, debug, wide, suffix) \
    KM_LINK_NAME_PASTE(name, locks, recording, debug, wide, suffix)
#ifdef KM_ALIGNMENT_SUFFIX
#define KM_LINK_NAME(name) \
    KM_LINK_NAME_(name, KM_LOCKS, KM_RECORDING, KM_DEBUG, KM_HANDLES_64, KM_ALIGNMENT_SUFFIX)
#elif KM_LOCKS || KM_RECORDING || KM_DEBUG || !KM_HANDLES_64
#define KM_LINK_NAME(name) KM_LINK_NAME_(name, KM_LOCKS, KM_RECORDING, KM_DEBUG, KM_HANDLES_64, )
#else
#define KM_LINK_NAME(name) name
#endif

/** @endcond */

#endif
