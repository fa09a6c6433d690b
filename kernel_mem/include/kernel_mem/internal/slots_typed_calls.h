/* Internal: the macros that generate the calls of a typed handle pool. They expand to calls of
 * slots.h. */
#ifndef KERNEL_MEM_INTERNAL_SLOTS_TYPED_CALLS_H
#define KERNEL_MEM_INTERNAL_SLOTS_TYPED_CALLS_H

#include <kernel_mem/internal/slots_table.h>

KM_BEGIN_C

#define km_slots_init_typed KM_LINK_NAME(km_slots_init_typed)

/* km_slots_init(), with the handle width and minimum alignment of a KM_SLOTS_DECLARE. */
km_slots *km_slots_init_typed(void *memory, size_t bytes, size_t item_size, size_t capacity,
                              const km_slots_options *options, uint8_t handle_bits,
                              size_t alignment);

#define KM_SLOTS_DEFINE_ALLOC_CALLS_(name)                                                         \
    KM_TYPED_FUNCTION name##_pool name##_pool_init(void *memory, size_t bytes, size_t capacity,    \
                                                   const km_slots_options *options)                \
    {                                                                                              \
        const name##_pool pool = {km_slots_init_typed(memory, bytes, sizeof(name##_item),          \
                                                      capacity, options, 8 * sizeof(name##_bits_), \
                                                      KM_ALIGNOF(name##_item))};                   \
        return pool;                                                                               \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_handle name##_make_handle_(km_slot bits)                              \
    {                                                                                              \
        const name##_handle handle = {(name##_bits_)bits};                                         \
        return handle;                                                                             \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_handle name##_alloc_at(name##_pool pool, const char *site)            \
    {                                                                                              \
        return name##_make_handle_(km_slots_alloc_at(pool.slots, site));                           \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_handle name##_alloc_range_at(name##_pool pool, size_t length,         \
                                                          const char *site)                        \
    {                                                                                              \
        return name##_make_handle_(km_slots_alloc_range_at(pool.slots, length, site));             \
    }                                                                                              \
    KM_TYPED_FUNCTION km_status name##_alloc_range_as_at(name##_pool pool, name##_handle handle,   \
                                                         size_t length, const char *site)          \
    {                                                                                              \
        return km_slots_alloc_range_as_at(pool.slots, handle.bits, length, site);                  \
    }                                                                                              \
    KM_TYPED_FUNCTION name##_handle name##_handle_at(name##_pool pool, size_t index)               \
    {                                                                                              \
        return name##_make_handle_(km_slots_handle_at(pool.slots, index));                         \
    }

#define KM_SLOTS_FORWARD_(name, result, call)                                   \
    KM_TYPED_FUNCTION result name##call(name##_pool pool, name##_handle handle) \
    {                                                                           \
        return km_slots##call(pool.slots, handle.bits);                         \
    }

#define KM_SLOTS_DEFINE_ACCESS_CALLS_(name)                                               \
    KM_TYPED_FUNCTION name##_item *name##_get(name##_pool pool, name##_handle handle)     \
    {                                                                                     \
        return (name##_item *)km_slots_get(pool.slots, handle.bits);                      \
    }                                                                                     \
    KM_TYPED_FUNCTION name##_item *name##_get_nth(name##_pool pool, name##_handle handle, \
                                                  size_t n)                               \
    {                                                                                     \
        return (name##_item *)km_slots_get_nth(pool.slots, handle.bits, n);               \
    }                                                                                     \
    KM_SLOTS_FORWARD_(name, size_t, _index)                                               \
    KM_SLOTS_FORWARD_(name, size_t, _length)                                              \
    KM_SLOTS_FORWARD_(name, km_status, _free)                                             \
    KM_SLOTS_FORWARD_(name, km_status, _free_deferred)

KM_END_C

#endif
