/** @file
 * The heap behind freertos.c. A program needs this header only to inspect that heap.
 *
 * freertos.c defines pvPortMalloc, pvPortCalloc, vPortFree, vPortGetHeapStats,
 * xPortGetFreeHeapSize, xPortGetMinimumEverFreeHeapSize, xPortResetHeapMinimumEverFreeHeapSize,
 * vPortDefineHeapRegions, vPortInitialiseBlocks and vPortHeapResetState, and needs the headers of a
 * kernel that has HeapStats_t. It honours configUSE_MALLOC_FAILED_HOOK,
 * configHEAP_CLEAR_MEMORY_ON_FREE, portBYTE_ALIGNMENT, traceMALLOC and traceFREE.
 *
 * The two free-byte getters only read a variable, so they work in a handler and before the
 * scheduler starts. The trace macros get a block's usable size, without its header, and
 * xSizeOfLargestFreeBlockInBytes is the largest request that would succeed. In picolibc the file
 * has to define every `__retarget_lock_` function; those for streams remain stubs. */
#ifndef KERNEL_MEM_FREERTOS_H
#define KERNEL_MEM_FREERTOS_H

#include <kernel_mem/heap.h>

KM_BEGIN_C

/** Returns the heap that pvPortMalloc uses. Suspend the scheduler round your own calls on it.
 * Blocks that you allocate or free directly reach xPortGetFreeHeapSize() at the next pvPortMalloc
 * or vPortFree. For that, those two recount the free bytes from this call on, which takes up to
 * about 100 more instructions in a heap that has slabs.
 *
 * @return  NULL if it has no memory yet: see vPortDefineHeapRegions().
 * @cost    Constant.
 * @pointer Valid until vPortHeapResetState().
 */
km_heap *km_freertos_heap(void);

KM_END_C

#endif
