/* FreeRTOS's heap on a km_heap: build this in place of heap_4.c or heap_5.c.
 *
 * As in heap_4, the memory is an array of configTOTAL_HEAP_SIZE bytes. As in heap_5, it is instead
 * what vPortDefineHeapRegions() names; leave configTOTAL_HEAP_SIZE undefined then, and there is no
 * array. Like them, it suspends the scheduler, so it needs no KM_LOCKS and is not for interrupts.
 * It also makes libc's malloc lock suspend the scheduler. */
#define MPU_WRAPPERS_INCLUDED_FROM_API_FILE
#include "FreeRTOS.h"
#include "task.h"
#undef MPU_WRAPPERS_INCLUDED_FROM_API_FILE

#include "km_freertos.h"
#include <kernel_mem/bytes.h>
#include <stdlib.h> /* identifies the C library */

#if configSUPPORT_DYNAMIC_ALLOCATION == 0
#error "configSUPPORT_DYNAMIC_ALLOCATION is 0, so leave this file out of the build"
#endif

#if defined(configENABLE_HEAP_PROTECTOR) && configENABLE_HEAP_PROTECTOR == 1
#error "This heap does not obfuscate its links: set configENABLE_HEAP_PROTECTOR to 0"
#endif

#if configUSE_MALLOC_FAILED_HOOK == 1
void vApplicationMallocFailedHook(void); /* NOLINT: older kernels do not declare it */
#endif

#ifdef configTOTAL_HEAP_SIZE
#if configAPPLICATION_ALLOCATED_HEAP == 1
extern uint8_t ucHeap[configTOTAL_HEAP_SIZE];
#else
PRIVILEGED_DATA static uint8_t ucHeap[configTOTAL_HEAP_SIZE];
#endif
#endif

PRIVILEGED_DATA static struct {
    km_heap *volatile heap;
    /* The same until the program has its address; then NULL. Meanwhile only this file changes the
     * heap, and adds up the free bytes itself, which is faster than km_heap_free_bytes(). */
    km_heap *volatile unshared_heap;
    size_t allocation_count;
    size_t free_count;
    /* Copies that the getters read in one load, so that like heap_4's they work in any context. */
    volatile size_t free_bytes;
    volatile size_t min_free_bytes;
} state;

/* Call it after a change to the heap, with the scheduler still suspended. */
KM_INLINE void store_free_bytes(size_t free_bytes)
{
    state.free_bytes = free_bytes;
    if (KM_UNLIKELY(free_bytes < state.min_free_bytes))
        state.min_free_bytes = free_bytes;
}

KM_INLINE_FOR_SPEED void recount_free_bytes(void)
{
    store_free_bytes(km_heap_free_bytes(state.heap, KM_MEMORY_ANY));
}

/* Call it after memory is added to the heap. */
static void reset_free_bytes(void)
{
    recount_free_bytes();
    state.min_free_bytes = state.free_bytes;
}

/* Stores `heap` last, so that km_freertos_heap() on another core clears `unshared_heap` later. */
static bool create_heap(void *memory, size_t bytes)
{
    km_heap *heap = km_heap_init(memory, bytes);
    state.unshared_heap = heap;
    state.heap = heap;
    return heap != NULL;
}

/* Call it with the scheduler suspended. */
static KM_NOINLINE km_heap *initialize_heap(void)
{
#ifdef configTOTAL_HEAP_SIZE
    (void)create_heap(ucHeap, sizeof ucHeap);
    reset_free_bytes();
#endif
    const bool heap_has_memory = state.heap != NULL;
    configASSERT(heap_has_memory);
    (void)heap_has_memory;
    return state.heap;
}

km_heap *km_freertos_heap(void)
{
    km_heap *heap = state.heap;
#ifdef configTOTAL_HEAP_SIZE
    if (!heap) {
        vTaskSuspendAll();
        if (!state.heap) /* another task may have been first */
            (void)initialize_heap();
        (void)xTaskResumeAll();
        heap = state.heap;
    }
#endif
    state.unshared_heap = NULL;
    return heap;
}

void vPortDefineHeapRegions(const HeapRegion_t *regions)
{
    for (const HeapRegion_t *region = regions; region->xSizeInBytes > 0; region++) {
        uint8_t *start = region->pucStartAddress;
        bool region_is_usable;
        if (state.heap) {
            region_is_usable =
                km_heap_add_bank(state.heap, start, region->xSizeInBytes, NULL) == KM_OK;
        } else {
            region_is_usable = create_heap(start, region->xSizeInBytes);
        }
        configASSERT(region_is_usable);
        (void)region_is_usable;
    }
    reset_free_bytes();
}

KM_INLINE void *allocate_block(km_heap *heap, size_t size)
{
    return portBYTE_ALIGNMENT > KM_ALIGNMENT ? km_heap_alloc_aligned(heap, size, portBYTE_ALIGNMENT)
                                             : km_heap_alloc(heap, size);
}

/* allocate() in a heap that is shared, or is not initialised yet. */
KM_INLINE void *allocate_slow_path(size_t size)
{
    km_heap *heap = state.heap;
    if (KM_UNLIKELY(!heap))
        heap = initialize_heap();
    void *block = KM_LIKELY(heap) ? allocate_block(heap, size) : NULL;
    recount_free_bytes();
    return block;
}

/* Updates the free bytes after a request in the unshared heap, and returns its `block`. */
KM_INLINE void *count_allocation(char *block)
{
    if (KM_LIKELY(block))
        store_free_bytes(state.free_bytes - km_block_get_used_bytes(block));
    else
        recount_free_bytes();
    return block;
}

/* Allocates a block and updates the free bytes. */
KM_INLINE void *allocate(size_t size)
{
    km_heap *heap = state.unshared_heap;
    if (KM_UNLIKELY(!heap))
        return allocate_slow_path(size);
#if KM_HEAP_HAS_INLINE_PATHS
    if (portBYTE_ALIGNMENT <= KM_ALIGNMENT) {
        char *node = NULL, *block = NULL;
        if (KM_UNLIKELY(!km_heap_find_first_node(heap, size - 1, &node) ||
                        !km_node_allocate(heap, node, &block)))
            return count_allocation(km_heap_alloc_slow(size - 1, heap));
        KM_ASSUME(block);
        store_free_bytes(state.free_bytes - km_node_get_allocated_bytes(node));
        return block;
    }
#endif
    return count_allocation(allocate_block(heap, size));
}

void *pvPortMalloc(size_t size)
{
    vTaskSuspendAll();
    void *block = allocate(size);
    if (KM_LIKELY(block))
        state.allocation_count++;
    KM_RECORD_SITE(state.heap, block);
    traceMALLOC(block, block ? km_heap_size(state.heap, block) : 0);
    (void)xTaskResumeAll();
#if configUSE_MALLOC_FAILED_HOOK == 1
    if (KM_UNLIKELY(!block))
        vApplicationMallocFailedHook();
#endif
    return block;
}

void *pvPortCalloc(size_t count, size_t size)
{
    if (size != 0 && count > SIZE_MAX / size)
        return NULL;
    void *block = pvPortMalloc(count * size);
    if (block)
        km_bytes_fill(block, 0, count * size);
#if KM_RECORDING
    vTaskSuspendAll();
    KM_RECORD_SITE(state.heap, block);
    (void)xTaskResumeAll();
#endif
    return block;
}

/* The scheduler runs meanwhile, so that the time for which it is suspended stays bounded. */
KM_INLINE void clear_if_configured(void *block)
{
#if defined(configHEAP_CLEAR_MEMORY_ON_FREE) && configHEAP_CLEAR_MEMORY_ON_FREE == 1
    vTaskSuspendAll();
    const size_t size = state.heap ? km_heap_size(state.heap, block) : 0;
    (void)xTaskResumeAll();
    km_bytes_fill(block, 0, size);
#endif
    (void)block;
}

/* deallocate() in a shared heap, in an instrumented build, or outside the first bank. */
static KM_NOINLINE bool deallocate_slow_path(void *block)
{
    km_heap *heap = state.heap;
    if (KM_UNLIKELY(!heap))
        return false;
    const bool must_recount = KM_HEAP_IS_INSTRUMENTED || !state.unshared_heap;
    const uint32_t old_used = km_heap_get_used(heap);
    if (KM_UNLIKELY(km_heap_free(heap, block) != KM_OK))
        return false;
    if (must_recount)
        recount_free_bytes();
    else /* A later bank has no slabs, so the heap's counter has changed by the block's bytes. */
        state.free_bytes += old_used - km_heap_get_used(heap);
    return true;
}

/* Frees `block` and updates the free bytes; false if it is not an allocated block. It takes the
 * branches of km_heap_free(), and so reads through no header that the heap would reject. */
KM_INLINE bool deallocate(char *block)
{
    km_heap *heap = state.unshared_heap;
    if (KM_HEAP_IS_INSTRUMENTED || KM_UNLIKELY(!heap || !km_bank_contains(&heap->bank, block)))
        return deallocate_slow_path(block);
    const uint32_t header = km_block_get_header(block), offset = km_header_get_slot_offset(header);
    if (KM_HEAP_CACHE && offset < KM_SLOT_OFFSET_LIMIT) {
        state.free_bytes += km_state_get_used_bytes(km_node_get_state(block - offset));
        (void)km_heap_free_slot(heap, block, header);
        return true;
    }
    if (KM_UNLIKELY(km_heap_free_non_slot(heap, block, header) != KM_OK))
        return false;
    state.free_bytes += km_header_get_size(header);
    return true;
}

void vPortFree(void *block)
{
    if (KM_UNLIKELY(!block))
        return;
    clear_if_configured(block);
    vTaskSuspendAll();
    traceFREE(block, km_heap_size(state.heap, block));
    const bool block_was_live = deallocate(block);
    if (KM_LIKELY(block_was_live))
        state.free_count++;
    (void)xTaskResumeAll();
    configASSERT(block_was_live);
    (void)block_was_live;
}

size_t xPortGetFreeHeapSize(void)
{
    return state.free_bytes;
}

size_t xPortGetMinimumEverFreeHeapSize(void)
{
    return state.min_free_bytes;
}

void xPortResetHeapMinimumEverFreeHeapSize(void)
{
    state.min_free_bytes = state.free_bytes;
}

static void count_free_block(const km_block *block, void *context)
{
    HeapStats_t *report = context;
    if (block->is_live)
        return;
    if (report->xNumberOfFreeBlocks++ == 0 || block->size < report->xSizeOfSmallestFreeBlockInBytes)
        report->xSizeOfSmallestFreeBlockInBytes = block->size;
}

void vPortGetHeapStats(HeapStats_t *report)
{
    vTaskSuspendAll();
    report->xSizeOfLargestFreeBlockInBytes = km_heap_largest_free(state.heap);
    report->xSizeOfSmallestFreeBlockInBytes = 0;
    report->xNumberOfFreeBlocks = 0;
    if (state.heap)
        km_heap_walk(state.heap, count_free_block, report);
    recount_free_bytes();
    report->xAvailableHeapSpaceInBytes = state.free_bytes;
    report->xMinimumEverFreeBytesRemaining = state.min_free_bytes;
    report->xNumberOfSuccessfulAllocations = state.allocation_count;
    report->xNumberOfSuccessfulFrees = state.free_count;
    (void)xTaskResumeAll();
}

/* The kernel declares it for heap_1's sake, and heap_4 does nothing either. */
void vPortInitialiseBlocks(void) {}

void vPortHeapResetState(void)
{
    state.heap = NULL;
    state.unshared_heap = NULL;
    state.allocation_count = 0;
    state.free_count = 0;
    reset_free_bytes();
}

/* ---- libc's malloc lock ----
 *
 * libc's own may be a stub that locks nothing. The hooks are weak, so the program's own take
 * precedence. */

#if defined(_NEWLIB_VERSION) || defined(_PICOLIBC__) || defined(__PICOLIBC__)
#include "libc_lock.h"

/* Before the first task exists there is no other thread, and xTaskResumeAll() would leave
 * interrupts masked until the scheduler starts. */
KM_INLINE void lock_libc(void)
{
    if (uxTaskGetNumberOfTasks() != 0)
        vTaskSuspendAll();
}

KM_INLINE void unlock_libc(void)
{
    if (uxTaskGetNumberOfTasks() != 0)
        (void)xTaskResumeAll();
}
#endif
