# The settings of the unit tests that need more than their own file: those of the adapters.

MALLOC_ADAPTER := kernel_mem/adapters/malloc.c
NEW_ADAPTER := kernel_mem/adapters/new.cpp $(MALLOC_ADAPTER)
FREERTOS_MOCK := tests_qemu/integration/adapters/freertos_mock
FREERTOS_ADAPTER := kernel_mem/adapters/freertos.c $(FREERTOS_MOCK)/mock.c -I$(FREERTOS_MOCK)
SDK_MOCKS := $(addprefix -Itests_qemu/integration/build_systems/,. sdk_mocks)

unit/malloc.SOURCES := $(MALLOC_ADAPTER)
unit/new.SOURCES := $(NEW_ADAPTER) -fexceptions
unit/std_allocator.FLAGS := -fexceptions
unit/memory_resource.FLAGS := -fexceptions
unit/freertos.SOURCES := $(FREERTOS_ADAPTER)
unit/freertos_options.SOURCES := $(FREERTOS_ADAPTER) -DMOCK_WITH_EVERY_OPTION
unit/freertos_malloc.SOURCES := $(FREERTOS_ADAPTER) $(MALLOC_ADAPTER) -DMOCK_HEAP_BYTES=256
unit/interrupt_lock.SOURCES := kernel_mem/adapters/interrupt_lock.c $(MALLOC_ADAPTER) $(SDK_MOCKS)
unit/pico_lock.SOURCES := kernel_mem/adapters/pico_lock.c $(MALLOC_ADAPTER) $(SDK_MOCKS)
unit/esp_idf.SOURCES := kernel_mem/adapters/esp_idf.c $(SDK_MOCKS)

unit/new.MAP_DIR := tests_qemu/integration/adapters/cpp
unit/pico_lock.LIBC := newlib

# The tests observe picolibc's lock by wrapping it, since replacing it takes a dozen functions.
WRAP_PICOLIBC_LOCK := -Wl,--wrap=__retarget_lock_acquire_recursive,--wrap=__retarget_lock_release_recursive
unit/malloc.LINK_FLAGS := $(WRAP_PICOLIBC_LOCK)
unit/new.LINK_FLAGS := $(WRAP_PICOLIBC_LOCK)

unit/SKIP = $(if $(CROSS),,$(if $(filter $(MALLOC_ADAPTER),$(sources)),the host keeps its own malloc))
unit/pico_lock.SKIP := $(if $(filter mps2-an521 host,$(BOARD_NAME)),,the mock needs the two cores of mps2-an521)
unit/esp_idf.SKIP := $(if $(filter host virt,$(BOARD_NAME)),,the host and virt cover this portable code)
