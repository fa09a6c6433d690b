/* The subset of FreeRTOS that its heap needs: a configuration, and the heap's prototypes. */
#ifndef FREERTOS_MOCK_H
#define FREERTOS_MOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define configSUPPORT_DYNAMIC_ALLOCATION 1
#define configUSE_MALLOC_FAILED_HOOK 1
#define configAPPLICATION_ALLOCATED_HEAP 0
#define configTOTAL_HEAP_SIZE ((size_t)MOCK_HEAP_BYTES)
#define configASSERT(condition) ((condition) ? (void)0 : (void)mock.failed_assertions++)
#define PRIVILEGED_DATA

#ifndef MOCK_HEAP_BYTES
#define MOCK_HEAP_BYTES 4096
#endif

#ifdef MOCK_WITH_EVERY_OPTION
#define portBYTE_ALIGNMENT 32
#define configHEAP_CLEAR_MEMORY_ON_FREE 1
#define traceMALLOC(block, size) (mock.traced_bytes += (size))
#define traceFREE(block, size) (mock.traced_bytes -= (size))
#else
#define portBYTE_ALIGNMENT 8
#define traceMALLOC(block, size)
#define traceFREE(block, size)
#endif

/* The kernel's state, which a test sets, and the calls that it has received. It is volatile because
 * the compiler assumes that malloc changes no variable. */
extern volatile struct mock {
    unsigned task_count; /* 0 also means that the scheduler has not started */
    bool is_in_interrupt;
    bool left_interrupts_masked;
    int suspend_depth;
    unsigned suspend_count;
    unsigned failed_assertions;
    unsigned failure_hook_calls;
    int suspend_depth_in_failure_hook;
    size_t traced_bytes;
} mock;

typedef struct {
    uint8_t *pucStartAddress;
    size_t xSizeInBytes;
} HeapRegion_t;

typedef struct {
    size_t xAvailableHeapSpaceInBytes, xMinimumEverFreeBytesRemaining;
    size_t xSizeOfLargestFreeBlockInBytes, xSizeOfSmallestFreeBlockInBytes, xNumberOfFreeBlocks;
    size_t xNumberOfSuccessfulAllocations, xNumberOfSuccessfulFrees;
} HeapStats_t;

void *pvPortMalloc(size_t size);
void *pvPortCalloc(size_t count, size_t size);
void vPortFree(void *block);
size_t xPortGetFreeHeapSize(void);
size_t xPortGetMinimumEverFreeHeapSize(void);
void xPortResetHeapMinimumEverFreeHeapSize(void);
void vPortGetHeapStats(HeapStats_t *report);
void vPortDefineHeapRegions(const HeapRegion_t *regions);
void vPortInitialiseBlocks(void);
void vPortHeapResetState(void);

#endif
