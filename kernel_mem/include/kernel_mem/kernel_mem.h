/** @file
 * Includes every public C header of the library. */
#ifndef KERNEL_MEM_H
#define KERNEL_MEM_H

#include <kernel_mem/aligned.h>
#include <kernel_mem/allocator.h>
#include <kernel_mem/arena.h>
#include <kernel_mem/array.h>
#include <kernel_mem/assertion.h>
#include <kernel_mem/base.h>
#include <kernel_mem/buffer.h>
#include <kernel_mem/bytes.h>
#include <kernel_mem/config.h>
#include <kernel_mem/container.h>
#include <kernel_mem/deque.h>
#include <kernel_mem/double_stack.h>
#include <kernel_mem/frame.h>
#include <kernel_mem/graph.h>
#include <kernel_mem/hash_map.h>
#include <kernel_mem/heap.h>
#include <kernel_mem/keys.h>
#include <kernel_mem/list.h>
#include <kernel_mem/lock.h>
#include <kernel_mem/marker.h>
#include <kernel_mem/ordered_map.h>
#include <kernel_mem/pool.h>
#include <kernel_mem/priority_queue.h>
#include <kernel_mem/recorder.h>
#include <kernel_mem/reloc.h>
#include <kernel_mem/reloc_options.h>
#include <kernel_mem/search_tree.h>
#include <kernel_mem/slots.h>
#include <kernel_mem/slots_typed.h>
#include <kernel_mem/sort.h>
#include <kernel_mem/stack.h>
#include <kernel_mem/status.h>
#include <kernel_mem/subsystems.h>
#include <kernel_mem/tracked.h>
#include <kernel_mem/tree.h>

#endif
