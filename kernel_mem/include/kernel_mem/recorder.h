/** @file
 * Records what allocators do, as the text that `make fit` and `make view` read.
 *
 * An event goes into a queue in constant time. It becomes text later, when the queue is flushed to
 * a sink. Unless KM_RECORDING is 1, every call here compiles to nothing and init returns NULL, so a
 * program needs no `#if` of its own. */
#ifndef KERNEL_MEM_RECORDER_H
#define KERNEL_MEM_RECORDER_H

#include <kernel_mem/base.h>

KM_BEGIN_C

/** A queue of events, and the state of their text. Its fields are private. */
typedef struct km_recorder km_recorder;

/** Receives the next chunk of a trace, and sends it to a file, a UART or a log. `text` is not
 * terminated, and is valid until it returns. It must not use a watched allocator. */
typedef void km_sink(const char *text, size_t bytes, void *context);

/** The maximum number of allocators that one recorder watches. */
#define KM_RECORDER_MAX_ALLOCATORS 255

#if KM_RECORDING

/** The memory for a recorder that watches `allocators` and queues `events` between flushes. */
#define KM_RECORDER_BYTES(allocators, events) \
    (256 + (21 + 11 * (size_t)(allocators) + 5 * (size_t)(events)) * sizeof(void *))

#define km_recorder_init KM_LINK_NAME(km_recorder_init)

/** Initialises a recorder in `memory`. It has no sink yet, so it only queues. Every call below does
 * nothing to a NULL recorder.
 *
 * @return  NULL if `memory` cannot hold one event, or `max_allocators` is over the limit.
 * @cost    Constant.
 * @pointer Valid as long as `memory`, which must outlive every use of a watched allocator.
 */
km_recorder *km_recorder_init(void *memory, size_t bytes, size_t max_allocators);

/** Sets where the text goes. From then on a full queue flushes itself, from inside the allocator's
 * call, unless a lock is in use: a sink never runs with a lock held.
 * Constant cost. `context` must live as long as the sink is set. */
void km_recorder_set_sink(km_recorder *recorder, km_sink *sink, void *context);

/** Records the allocator's options, banks and live blocks, then its events from now on. No other
 * context may use the allocator, or flush, until this returns. Call it after any
 * km_base_set_lock(): the recorder guards its queue with the first lock that it sees. Live blocks
 * are flushed as they are recorded; without a sink each takes one queue entry, as does each option,
 * and a pinned one takes two. The tools rebuild the allocator from what its init was given:
 * `bytes`, and as `count` a relocatable heap's max_blocks, a frame allocator's buffers, a handle
 * pool's capacity, or else 0. For a km_heap, such as malloc's, `bytes` may be 0.
 *
 * @return  KM_FULL once `max_allocators` have been watched; KM_BAD_ARGUMENT for what is no
 *          allocator, or no name; KM_BUSY if another context is compacting it. Each is also
 *          counted as a lost event, so the trace shows it.
 * @cost    One walk of the allocator; if it has a lock, one for every 16 live blocks.
 * @pointer `name` must live until the next flush.
 */
km_status km_recorder_watch(km_recorder *recorder, km_base *allocator, const char *name,
                            size_t bytes, size_t count);

/** Records the end of a frame, then flushes. */
void km_recorder_end_frame(km_recorder *recorder);

/** Sends all that is queued to the sink, if there is one. One context at a time may flush; others
 * may go on allocating. Cost: linear in the queued events, of which each takes the lock once. */
void km_recorder_flush(km_recorder *recorder);

/** Flushes and ends the trace, after which events are ignored. Without a sink it does nothing.
 * The tools report a trace that was not finished as truncated. */
void km_recorder_finish(km_recorder *recorder);

/** How many events found the queue full. The trace records the count too. Constant cost. */
size_t km_recorder_lost(const km_recorder *recorder);

#if KM_LOCKS
/** Guards the queue with `lock`, for allocators whose locks differ: it must exclude every context
 * that uses any of them. Call it before km_recorder_watch(). Constant cost. */
void km_recorder_set_lock(km_recorder *recorder, const km_lock *lock);
#endif

#else

/** @cond PRIVATE */
#define KM_RECORDER_BYTES(allocators, events) (1 + 0 * (size_t)((allocators) + (events)))
/** @endcond */

KM_INLINE km_recorder *km_recorder_init(void *memory, size_t bytes, size_t max_allocators)
{
    (void)memory, (void)bytes, (void)max_allocators;
    return NULL;
}

KM_INLINE void km_recorder_set_sink(km_recorder *recorder, km_sink *sink, void *context)
{
    (void)recorder, (void)sink, (void)context;
}

KM_INLINE km_status km_recorder_watch(km_recorder *recorder, km_base *allocator, const char *name,
                                      size_t bytes, size_t count)
{
    (void)recorder, (void)allocator, (void)name, (void)bytes, (void)count;
    return KM_OK;
}

KM_INLINE void km_recorder_end_frame(km_recorder *recorder)
{
    (void)recorder;
}

KM_INLINE void km_recorder_flush(km_recorder *recorder)
{
    (void)recorder;
}

KM_INLINE void km_recorder_finish(km_recorder *recorder)
{
    (void)recorder;
}

KM_INLINE size_t km_recorder_lost(const km_recorder *recorder)
{
    (void)recorder;
    return 0;
}

#if KM_LOCKS
KM_INLINE void km_recorder_set_lock(km_recorder *recorder, const km_lock *lock)
{
    (void)recorder, (void)lock;
}
#endif

#endif

KM_END_C

#endif
