/* Internal: the type-erased container core, its storage interface, and the macros that generate
 * the calls which all containers share. */
#ifndef KERNEL_MEM_INTERNAL_CONTAINER_CORE_H
#define KERNEL_MEM_INTERNAL_CONTAINER_CORE_H

#include <kernel_mem/allocator.h>
#include <kernel_mem/internal/port.h>
#include <kernel_mem/reloc.h>

KM_BEGIN_C

typedef struct km_storage {
    const struct km_storage_calls *calls;
    union {
        struct {
            void *memory;
            size_t bytes;
        } buffer;
        uintptr_t offset; /* embedded storage, once attached: from the container to its items */
        km_allocator allocator;
        km_reloc *heap;
    } source;
} km_storage;

typedef struct km_iterator {
    uintptr_t position;
} km_iterator;

#define KM_ITEMS_BYTES(type, count) ((size_t)(count) * sizeof(type) + KM_ALIGNOF(type) - 1)

/* Any object that contains it inherits its alignment, so embedded items stay aligned in a copy. */
typedef struct km_container {
    KM_ALIGNAS(KM_ALIGNMENT)
    char *address; /* of the items; NULL if they are movable or unallocated */
    size_t count, capacity;
    size_t bytes; /* of storage: the items, then any index */
    size_t item_size, item_alignment;
    km_storage storage;
    km_handle block; /* of relocatable storage */
} km_container;

/* The context of one change of capacity. A compacting resize may move the block that contains the
 * container or the items to insert, and then updates these pointers: reload them after it. */
typedef struct km_resize_request {
    km_container *container;
    const void *source_items; /* NULL, unless the caller will copy items from there */
    bool may_compact;
} km_resize_request;

typedef struct km_storage_calls {
    km_status (*attach)(km_container *container, const km_storage *storage);
    char *(*locate)(const km_container *container);
    /* Preserves the leading bytes; 0 `bytes` frees the storage. NULL if the size is fixed. */
    km_status (*resize)(km_resize_request *request, size_t bytes);
} km_storage_calls;

/* Each container type has one of each. The first ensures a capacity of at least `capacity` items;
 * the second grows a full container by at least one item. */
typedef km_status km_reserve_function(km_resize_request *request, size_t capacity);
typedef km_status km_grow_function(km_resize_request *request);

#define km_container_init KM_LINK_NAME(km_container_init)

km_status km_container_init(km_container *container, const km_storage *storage, size_t item_size,
                            size_t item_alignment);
void km_container_destroy(km_container *container);

/* Resizes the storage to exactly `capacity` items followed by `extra_bytes`. */
km_status km_container_resize(km_resize_request *request, size_t capacity, size_t extra_bytes);
km_status km_container_reserve(km_resize_request *request, size_t capacity);
km_status km_container_grow(km_resize_request *request);

/* Returns the capacity that geometric growth prefers when `added_count` more items do not fit. */
size_t km_container_get_next_capacity(const km_container *container, size_t added_count);

/* Calls `reserve` with `capacity`. While memory is insufficient, it retries with half the surplus
 * over the minimum, which is `added_count` more items than the container holds. */
km_status km_container_reserve_with_retry(km_resize_request *request, size_t added_count,
                                          size_t capacity, km_reserve_function *reserve);

/* Calls `grow` without compaction. It is out of line so that fast paths need no stack frame. */
km_status km_container_grow_with(km_container *container, km_grow_function *grow);

/* Assigns field by field, since an initialiser may compile to a call to memset. */
KM_INLINE void km_resize_request_init(km_resize_request *request, km_container *container,
                                      bool may_compact)
{
    request->container = container;
    request->source_items = NULL;
    request->may_compact = may_compact;
}

KM_INLINE km_status km_container_reserve_with(km_container *container, size_t capacity,
                                              bool may_compact, km_reserve_function *reserve)
{
    km_resize_request request;
    km_resize_request_init(&request, container, may_compact);
    return reserve(&request, capacity);
}

/* Returns the address of the first item. The capacity must not be 0. */
KM_INLINE char *km_container_get_items(const km_container *container)
{
    KM_ASSERT(container->capacity != 0);
    return KM_LIKELY(container->address) ? container->address
                                         : container->storage.calls->locate(container);
}

KM_INLINE km_status km_container_ensure_free_slot(km_container *container)
{
    return KM_LIKELY(container->count != container->capacity)
               ? KM_OK
               : km_container_grow_with(container, km_container_grow);
}

KM_INLINE km_iterator km_iterator_make(uintptr_t position)
{
    const km_iterator iterator = {position};
    return iterator;
}

/* In the macros below, `name` is a struct whose `core` begins with a km_container, `prefix` names
 * the functions that operate on that core, and `element_type` is the storage for one item. */
#define KM_DEFINE_STORAGE_CALLS(name, prefix, element_type)                 \
    KM_TYPED_FUNCTION km_status name##_init(name *self, km_storage storage) \
    {                                                                       \
        return prefix##_init(&self->core, &storage, sizeof(element_type),   \
                             KM_ALIGNOF(element_type));                     \
    }                                                                       \
    KM_DEFINE_CAPACITY_CALLS(name, prefix)

#define KM_DEFINE_CAPACITY_CALLS(name, prefix)                                         \
    KM_TYPED_FUNCTION void name##_destroy(name *self)                                  \
    {                                                                                  \
        prefix##_destroy(&self->core);                                                 \
    }                                                                                  \
    KM_TYPED_FUNCTION size_t name##_capacity(const name *self)                         \
    {                                                                                  \
        return ((const km_container *)&self->core)->capacity;                          \
    }                                                                                  \
    KM_TYPED_FUNCTION km_status name##_reserve(name *self, size_t capacity)            \
    {                                                                                  \
        return km_container_reserve_with((km_container *)&self->core, capacity, false, \
                                         prefix##_reserve);                            \
    }                                                                                  \
    KM_TYPED_FUNCTION km_status name##_reserve_compacting(name *self, size_t capacity) \
    {                                                                                  \
        return km_container_reserve_with((km_container *)&self->core, capacity, true,  \
                                         prefix##_reserve);                            \
    }                                                                                  \
    KM_TYPED_FUNCTION km_status name##_grow_compacting_(name **self)                   \
    {                                                                                  \
        km_resize_request request;                                                     \
        km_resize_request_init(&request, (km_container *)&(*self)->core, true);        \
        const km_status status = prefix##_grow(&request);                              \
        *self = (name *)request.container;                                             \
        return status;                                                                 \
    }

/* Defines the compacting form of name##call, a call that adds one item if `adds_item` is true.
 * `parameters` and `arguments` are parenthesised lists that begin with `self`. */
#define KM_DEFINE_COMPACTING_FORM(name, call, adds_item, parameters, arguments)        \
    KM_TYPED_FUNCTION km_status name##call##_compacting parameters                     \
    {                                                                                  \
        if (KM_UNLIKELY(name##_count(self) == name##_capacity(self)) && (adds_item)) { \
            const km_status status = name##_grow_compacting_(&self);                   \
            if (status != KM_OK)                                                       \
                return status;                                                         \
        }                                                                              \
        return name##call arguments;                                                   \
    }

/* The calls of a container whose items are indexed from 0, given its name##_at(). */
#define KM_DEFINE_SEQUENCE_CALLS(name)                                                         \
    KM_TYPED_FUNCTION size_t name##_count(const name *self)                                    \
    {                                                                                          \
        return ((const km_container *)&self->core)->count;                                     \
    }                                                                                          \
    KM_TYPED_FUNCTION void name##_clear(name *self)                                            \
    {                                                                                          \
        ((km_container *)&self->core)->count = 0;                                              \
    }                                                                                          \
    KM_TYPED_FUNCTION km_iterator name##_begin(const name *self)                               \
    {                                                                                          \
        return (void)self, km_iterator_make(0);                                                \
    }                                                                                          \
    KM_TYPED_FUNCTION name##_item *name##_next(const name *self, km_iterator *iterator)        \
    {                                                                                          \
        return iterator->position < name##_count(self) ? name##_at(self, iterator->position++) \
                                                       : NULL;                                 \
    }

#define KM_DEFINE_MAP_ITEM(name, key_type, value_type) \
    typedef key_type name##_key;                       \
    typedef value_type name##_value;                   \
    typedef struct name##_item {                       \
        name##_key key;                                \
        name##_value value;                            \
    } name##_item;

#define KM_DEFINE_CONTAINS(name)                                             \
    KM_TYPED_FUNCTION bool name##_contains(const name *self, name##_key key) \
    {                                                                        \
        return name##_lookup_(self, &key) != NULL;                           \
    }

/* Completes an add or a put, whose search for `key` returned `status` and `item` (or NULL). */
#define KM_DEFINE_MAP_ASSIGN(name)                                                      \
    KM_INLINE KM_MAYBE_UNUSED km_status name##_assign_(                                 \
        km_status status, void *item, const name##_key *key, const name##_value *value, \
        bool may_replace)                                                               \
    {                                                                                   \
        if (status == KM_OK)                                                            \
            ((name##_item *)item)->key = *key;                                          \
        else if (!item || !may_replace)                                                 \
            return status;                                                              \
        ((name##_item *)item)->value = *value;                                          \
        return KM_OK;                                                                   \
    }

/* The calls of a map, given its name##_lookup_() and name##_store_(). */
#define KM_DEFINE_MAP_CALLS(name)                                                          \
    KM_TYPED_FUNCTION name##_value *name##_find(const name *self, name##_key key)          \
    {                                                                                      \
        name##_item *const item = name##_lookup_(self, &key);                              \
        return item ? &item->value : NULL;                                                 \
    }                                                                                      \
    KM_TYPED_FUNCTION km_status name##_add(name *self, name##_key key, name##_value value) \
    {                                                                                      \
        return name##_store_(self, key, value, false);                                     \
    }                                                                                      \
    KM_TYPED_FUNCTION km_status name##_put(name *self, name##_key key, name##_value value) \
    {                                                                                      \
        return name##_store_(self, key, value, true);                                      \
    }                                                                                      \
    KM_DEFINE_COMPACTING_FORM(name, _add, !name##_contains(self, key),                     \
                              (name * self, name##_key key, name##_value value),           \
                              (self, key, value))                                          \
    KM_DEFINE_COMPACTING_FORM(name, _put, !name##_contains(self, key),                     \
                              (name * self, name##_key key, name##_value value),           \
                              (self, key, value))

/* The iterator of an intrusive container, given expressions for the first item and for the
 * successor of `item`. It stores the successor, so that the current item may be removed. */
#define KM_DEFINE_LINKED_ITERATOR(name, first_item, next_item)                          \
    KM_TYPED_FUNCTION km_iterator name##_begin(const name *self)                        \
    {                                                                                   \
        return km_iterator_make((uintptr_t)(first_item));                               \
    }                                                                                   \
    KM_TYPED_FUNCTION name##_item *name##_next(const name *self, km_iterator *iterator) \
    {                                                                                   \
        name##_item *const item = (name##_item *)iterator->position;                    \
        if (item)                                                                       \
            iterator->position = (uintptr_t)(next_item);                                \
        return (void)self, item;                                                        \
    }

/* The object whose `member` is at `address`; NULL for NULL. */
#define KM_OWNER(type, member, address) ((type *)km_get_owner(address, offsetof(type, member)))

KM_INLINE void *km_get_owner(void *member, size_t offset)
{
    return member ? (char *)member - offset : NULL;
}

KM_END_C

#endif
