/** @file
 * C++17 objects in the relocatable heap: a smart pointer that follows its object, and a scoped pin.
 * Header only; it needs neither exceptions nor RTTI. Failures reach the heap's hook and last
 * failure as the C calls' do, and leave a null pointer.
 *
 * With a lock, use these only in the context that compacts: a destructor cannot report KM_BUSY. */
#ifndef KERNEL_MEM_MOVABLE_HPP
#define KERNEL_MEM_MOVABLE_HPP

#include <cstddef>
#include <kernel_mem/tracked.h>
#include <new>
#include <type_traits>
#include <utility>

/** Inside a class that is not trivially copyable, such as one that holds a km::tracked_ptr, says
 * that it may still be moved by copying its bytes: KM_MOVABLE(enemy, health, target). Name every
 * data member. The compiler checks that none is left out and that each is movable; you promise that
 * nothing else keeps the object's address. A derived class does not inherit it. */
#define KM_MOVABLE(type, ...)                                                                  \
    [[maybe_unused]] friend auto km_bind_members(const type &object_, km_reloc *heap_to_bind_) \
    {                                                                                          \
        KM_ALLOWING_SHADOWS_(const auto &[__VA_ARGS__] = object_;)                             \
        return ::km::detail::bind_members<type>(heap_to_bind_, __VA_ARGS__);                   \
    }                                                                                          \
    static_assert(true)

#ifdef __clang__
/* clang-format off */
#define KM_ALLOWING_SHADOWS_(...)                                                      \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wshadow\"") \
    __VA_ARGS__ _Pragma("clang diagnostic pop")
/* clang-format on */
#else
#define KM_ALLOWING_SHADOWS_(...) __VA_ARGS__
#endif

namespace km
{

template <class T>
class tracked_ptr;

namespace detail
{

/* What KM_MOVABLE's function returns. Its type is the result of the check. */
template <class T, bool are_members_movable>
struct movable_declaration {
};

template <class T>
using declaration_of = decltype(km_bind_members(std::declval<const T &>(), nullptr));

template <class T, class = void>
inline constexpr bool is_declared_movable = false;

template <class T>
inline constexpr bool is_declared_movable<T, std::void_t<declaration_of<T>>> =
    std::is_same_v<declaration_of<T>, movable_declaration<T, true>>;

} // namespace detail

/** Whether the heap may move a T. It holds for trivially copyable types, km::tracked_ptr and
 * classes with KM_MOVABLE. Specialise it for a class that KM_MOVABLE cannot describe, such as one
 * with data in a base class; nothing then checks that its km::tracked_ptr members point into its
 * own heap. */
template <class T>
struct is_movable
    : std::bool_constant<std::is_trivially_copyable_v<T> || detail::is_declared_movable<T>> {
};

/** A tracked pointer may move, since the heap patches its links. */
template <class T>
struct is_movable<tracked_ptr<T>> : std::true_type {
};

/** km::is_movable for a T without its qualifiers and array extents. */
template <class T>
inline constexpr bool is_movable_v =
    is_movable<std::remove_cv_t<std::remove_all_extents_t<T>>>::value;

namespace detail
{

template <class T>
void bind_to_heap(km_reloc *heap, const tracked_ptr<T> &pointer);

/* Tells each tracked_ptr in `object` that it lies in a block of `heap`. */
template <class T>
void bind_to_heap([[maybe_unused]] km_reloc *heap, [[maybe_unused]] const T &object)
{
    if constexpr (std::is_array_v<T> && !std::is_trivially_copyable_v<T>) {
        for (const auto &element : object)
            detail::bind_to_heap(heap, element);
    } else if constexpr (is_declared_movable<T>) {
        km_bind_members(object, heap);
    }
}

template <class T, class... Members>
movable_declaration<T, (is_movable_v<Members> && ...)> bind_members(km_reloc *heap,
                                                                    const Members &...members)
{
    (detail::bind_to_heap(heap, members), ...);
    return {};
}

template <class T>
constexpr void require_movable()
{
    static_assert(is_movable_v<T>,
                  "this type cannot be moved by copying its bytes: it must be "
                  "trivially copyable, or declare KM_MOVABLE over movable members");
}

/* Whether a T can lie `offset` bytes into a live block; if not, the hook is called. A stale block
 * passes, and is left to the call that follows. */
template <class T>
bool check_fit(km_reloc *heap, km_handle block, std::size_t offset)
{
    const auto start = reinterpret_cast<uintptr_t>(km_reloc_get(heap, block));
    const std::size_t size = km_reloc_size(heap, block);
    if (!start ||
        (offset <= size && sizeof(T) <= size - offset && (start + offset) % alignof(T) == 0))
        return true;
    km_base_report_failure(km_reloc_base(heap), KM_BAD_ARGUMENT,
                           static_cast<uintptr_t>(block.bits));
    return false;
}

/* Selects the constructors that leave out check_fit(), for a block that was allocated for its T. */
struct skip_size_check {
};

} // namespace detail

/** A pointer that follows its object through compaction and becomes null when the object is freed.
 * It does not own the object. It may lie in any memory that does not move, or in a trackable block
 * of the heap that it points into, such as one from km::make(). It must not outlive that heap.
 *
 * In an object from km::make() it refuses a target in another heap, which could not see the object
 * move: it becomes null, and the hook of the object's heap gets KM_FOREIGN_POINTER.
 *
 * @cost    Reading it is one load. Assignment is constant; the first also registers it, at the cost
 *          of km_tracked_init().
 * @pointer What get(), * and -> give lives as km_reloc_get()'s result does. Pin an object whose
 *          member function may compact.
 */
template <class T>
class tracked_ptr
{
public:
    /** A null pointer, which is registered with no heap. */
    tracked_ptr() noexcept = default;

    /** The same from `nullptr`. */
    tracked_ptr(std::nullptr_t) noexcept {}

    /** Points `offset` bytes into a trackable block, where a whole, aligned T must fit. */
    tracked_ptr(km_reloc *heap, km_handle block, std::size_t offset = 0) noexcept
    {
        if (detail::check_fit<T>(heap, block, offset))
            point(heap, block, offset);
    }

    /** @cond */
    tracked_ptr(detail::skip_size_check, km_reloc *heap, km_handle block) noexcept
    {
        if (block.bits != 0)
            point(heap, block, 0);
    }
    /** @endcond */

    /** Points at `part`, which lies in the same block as what `whole` points at. */
    template <class U>
    tracked_ptr(const tracked_ptr<U> &whole, T *part) noexcept
    {
        point_within(whole, part);
    }

    /** Points where `other` points. */
    tracked_ptr(const tracked_ptr &other) noexcept { copy(other); }

    /** Converts as a `U *` converts to a `T *`. */
    template <class U, class = std::enable_if_t<std::is_convertible_v<U *, T *>>>
    tracked_ptr(const tracked_ptr<U> &other) noexcept
    {
        point_within(other, other.get());
    }

    /** Points where `other` points. */
    tracked_ptr &operator=(const tracked_ptr &other) noexcept
    {
        if (this != &other)
            copy(other);
        return *this;
    }

    /** Unregisters it. The object lives on. */
    ~tracked_ptr()
    {
        detail::require_movable<T>();
        reset();
    }

    /** Makes it null and unregisters it, after which it may outlive the heap. */
    void reset() noexcept { unregister(); }

    /** The object's present address, or NULL. */
    T *get() const noexcept { return static_cast<T *>(pointer_.address); }
    /** The object; the pointer must not be null. */
    T &operator*() const noexcept { return *get(); }
    /** The same as get(). */
    T *operator->() const noexcept { return get(); }
    /** Whether it points at an object. */
    explicit operator bool() const noexcept { return get() != nullptr; }

    /** The heap that it points into; NULL if it is null. */
    km_reloc *heap() const noexcept { return get() ? heap_ : nullptr; }
    /** The block that it points into; the null handle if it is null. */
    km_handle block() const noexcept
    {
        return get() ? km_tracked_target(heap_, &pointer_) : km_handle{};
    }

    /** Whether both point at the same address. */
    friend bool operator==(const tracked_ptr &a, const tracked_ptr &b)
    {
        return a.get() == b.get();
    }
    /** Whether they point at different addresses. */
    friend bool operator!=(const tracked_ptr &a, const tracked_ptr &b)
    {
        return a.get() != b.get();
    }

private:
    friend void detail::bind_to_heap<T>(km_reloc *, const tracked_ptr &);

    void unregister() const noexcept
    {
        if (heap_)
            km_tracked_release(heap_, &pointer_);
        heap_ = nullptr;
    }

    /* Whether it may point into `heap`. If not, it becomes null and the hook is called. */
    bool check_target_heap(const km_reloc *heap) const noexcept
    {
        if (!host_heap_ || heap == host_heap_)
            return true;
        unregister();
        km_base_report_failure(km_reloc_base(host_heap_), KM_FOREIGN_POINTER,
                               reinterpret_cast<uintptr_t>(this));
        return false;
    }

    bool register_with(km_reloc *heap) noexcept
    {
        if (heap != heap_) {
            if (!check_target_heap(heap))
                return false;
            reset();
            if (km_tracked_init(heap, &pointer_, km_handle{}) != KM_OK)
                return false;
            heap_ = heap;
        }
        return true;
    }

    void point(km_reloc *heap, km_handle block, std::size_t offset) noexcept
    {
        if (register_with(heap) && km_tracked_point(heap, &pointer_, block, offset) != KM_OK)
            reset();
    }

    void clear_target() noexcept
    {
        if (get())
            km_tracked_point(heap_, &pointer_, km_handle{}, 0);
    }

    void copy(const tracked_ptr &other) noexcept
    {
        if (!other)
            clear_target();
        else if (register_with(other.heap_) &&
                 km_tracked_copy(heap_, &pointer_, &other.pointer_) != KM_OK)
            reset();
    }

    template <class U>
    void point_within(const tracked_ptr<U> &whole, T *part) noexcept
    {
        if (!whole || !part)
            return clear_target();
        const km_handle block = whole.block();
        const auto start = reinterpret_cast<uintptr_t>(km_reloc_get(whole.heap(), block));
        point(whole.heap(), block, reinterpret_cast<uintptr_t>(part) - start);
    }

    /* Mutable, since the heap changes a const pointer too. */
    mutable km_tracked pointer_{};
    mutable km_reloc *heap_ = nullptr;      /* set while it is registered */
    mutable km_reloc *host_heap_ = nullptr; /* that it lies in, if km::make() has said */
};

template <class T>
void detail::bind_to_heap(km_reloc *heap, const tracked_ptr<T> &pointer)
{
    pointer.host_heap_ = heap;
    if (pointer)
        pointer.check_target_heap(pointer.heap_);
    else
        pointer.unregister();
}

/** Prevents an object from moving until the end of the scope. It is false, and holds nothing, if
 * the pointer or handle is null or km_reloc_pin() fails.
 *
 * @cost    Constant.
 * @pointer What get(), * and -> give lives as long as the pin.
 */
template <class T>
class pin
{
public:
    /** Pins the block that `object` points into. */
    explicit pin(const tracked_ptr<T> &object) noexcept
        : heap_(object.heap()), block_(object.block())
    {
        if (heap_ && km_reloc_pin(heap_, block_))
            object_ = object.get();
    }

    /** For any block, trackable or not, that starts with a T. */
    pin(km_reloc *heap, km_handle block) noexcept : heap_(heap), block_(block)
    {
        if (block.bits != 0 && detail::check_fit<T>(heap, block, 0))
            object_ = static_cast<T *>(km_reloc_pin(heap, block));
    }

    /** @cond */
    pin(detail::skip_size_check, km_reloc *heap, km_handle block) noexcept
        : heap_(heap), block_(block)
    {
        object_ = static_cast<T *>(km_reloc_pin(heap, block));
    }
    /** @endcond */

    /** A pin cannot be copied. */
    pin(const pin &) = delete;
    /** A pin cannot be assigned. */
    pin &operator=(const pin &) = delete;

    /** Unpins the block. */
    ~pin()
    {
        detail::require_movable<T>();
        if (object_)
            km_reloc_unpin(heap_, block_);
    }

    /** The object's address, or NULL. */
    T *get() const noexcept { return object_; }
    /** The object; the pin must be true. */
    T &operator*() const noexcept { return *object_; }
    /** The same as get(). */
    T *operator->() const noexcept { return object_; }
    /** Whether it holds a pin. */
    explicit operator bool() const noexcept { return object_ != nullptr; }

private:
    km_reloc *heap_;
    km_handle block_;
    T *object_ = nullptr;
};

namespace detail
{

template <class T>
km_reloc_options get_options()
{
    km_reloc_options options{};
    options.alignment = alignof(T);
    options.is_trackable = true;
    return options;
}

/* Frees the block unless it is kept, so that a constructor that throws leaks nothing. */
struct block_owner {
    km_reloc *heap;
    km_handle block;
    ~block_owner()
    {
        if (block.bits != 0)
            km_reloc_free(heap, block);
    }
};

template <class T, class... Arguments>
void construct_at(km_reloc *heap, T *address, Arguments &&...arguments)
{
    void *storage = const_cast<std::remove_cv_t<T> *>(address);
    if constexpr (std::is_constructible_v<T, Arguments...>)
        detail::bind_to_heap(heap, *::new (storage) T(std::forward<Arguments>(arguments)...));
    else
        detail::bind_to_heap(heap, *::new (storage) T{std::forward<Arguments>(arguments)...});
}

template <class T, class... Arguments>
tracked_ptr<T> construct(km_reloc *heap, km_handle block, Arguments &&...arguments)
{
    block_owner owner{heap, block};
    tracked_ptr<T> object(skip_size_check{}, heap, block);
    if (object) {
        if constexpr (std::is_trivially_constructible_v<T, Arguments...>) {
            detail::construct_at(heap, object.get(), std::forward<Arguments>(arguments)...);
            owner.block = km_handle{};
        } else if (const pin<T> pinned{skip_size_check{}, heap, block}) { /* it may compact */
            detail::construct_at(heap, pinned.get(), std::forward<Arguments>(arguments)...);
            owner.block = km_handle{};
        }
    }
    return object;
}

} // namespace detail

/** Constructs a T in a new trackable block. Returns null if it does not fit. The cost is that of
 * km_reloc_alloc_with(), and no other block moves. A constructor that is not trivial runs with the
 * object pinned. */
template <class T, class... Arguments>
tracked_ptr<T> make(km_reloc *heap, Arguments &&...arguments)
{
    const km_reloc_options options = detail::get_options<T>();
    return detail::construct<T>(heap, km_reloc_alloc_with(heap, sizeof(T), &options),
                                std::forward<Arguments>(arguments)...);
}

/** The same through km_reloc_alloc_with_compacting(). The arguments are copied first, so they may
 * come from blocks that it moves. */
template <class T, class... Arguments>
tracked_ptr<T> make_compacting(km_reloc *heap, Arguments... arguments)
{
    const km_reloc_options options = detail::get_options<T>();
    return detail::construct<T>(heap, km_reloc_alloc_with_compacting(heap, sizeof(T), &options),
                                std::move(arguments)...);
}

/** Destroys an object from km::make() and frees its block, so that every pointer to it becomes
 * null. A null pointer is KM_OK. A destructor that is not trivial runs with the object pinned.
 *
 * @return  KM_PINNED, or KM_FOREIGN_POINTER for a pointer into the middle; the object lives on.
 * @cost    The destructor's, and km_reloc_free()'s.
 */
template <class T>
km_status destroy(const tracked_ptr<T> &object)
{
    if (!object)
        return KM_OK;
    km_reloc *const heap = object.heap();
    const km_handle block = object.block();
    const auto subject = static_cast<uintptr_t>(block.bits);
    if (object.get() != km_reloc_get(heap, block))
        return km_base_report_failure(km_reloc_base(heap), KM_FOREIGN_POINTER, subject);
    if constexpr (!std::is_trivially_destructible_v<T>) {
        if (km_reloc_is_pinned(heap, block))
            return km_base_report_failure(km_reloc_base(heap), KM_PINNED, subject);
        if (const pin<T> pinned{detail::skip_size_check{}, heap, block}) /* it may compact */
            pinned->~T();
        else
            return km_base_last_failure(km_reloc_base(heap));
    }
    return km_reloc_free(heap, block);
}

} // namespace km

#endif
