# The images of test_adapters.py, each as adapters/CASE/LIBC or adapters/CASE/VARIANT.

ADAPTER_DIR := tests_qemu/integration/adapters
ADAPTER_LIBCS := picolibc newlib newlib-nano

ARCHIVES += $(addprefix adapters/archive/,$(ADAPTER_LIBCS) boardless lock)
adapters/archive/SOURCES = $(if $(filter lock,$1),$(ADAPTER_DIR)/counting_lock.c,$(MALLOC_ADAPTER))
adapters/archive/LIBC = $(or $(filter $1,$(ADAPTER_LIBCS)),newlib-nano)
# The rename hides the board's km_malloc_make_heap().
adapters/archive/boardless.FLAGS := -Dkm_malloc_make_heap=undefined_make_heap
ADAPTER_ARCHIVE = $(BUILD)/adapters/archive/$(libc).a

# The unit tests of the family, as LIBC_OPTIMISATION.
ADAPTER_IMAGES := $(foreach level,O2 Os lto,$(ADAPTER_LIBCS:%=family/%_$(level)))
adapters/family/SOURCES = tests_qemu/unit/malloc.c $(MALLOC_ADAPTER) $(HARNESS)
adapters/family/LIBC = $(firstword $(subst _, ,$1))
adapters/family/FLAGS = $(subst -lto,-O2 -flto,-$(lastword $(subst _, ,$1)))
adapters/family/LINK_FLAGS = $(adapters/family/FLAGS) $(if $(filter picolibc,$(libc)),$(WRAP_PICOLIBC_LOCK))

ADAPTER_IMAGES += $(foreach case,from_archive unadapted freertos freertos_unadapted,$(ADAPTER_LIBCS:%=$(case)/%))
adapters/unadapted/SOURCES = $(ADAPTER_DIR)/through_libc.c
adapters/unadapted/LIBC = $1
adapters/from_archive/SOURCES = $(adapters/unadapted/SOURCES) $(ADAPTER_ARCHIVE)
adapters/from_archive/LIBC = $1
adapters/from_archive/LINK_FLAGS = -u malloc
adapters/freertos_unadapted/SOURCES = tests_qemu/unit/freertos_malloc.c $(FREERTOS_ADAPTER) $(HARNESS)
adapters/freertos_unadapted/LIBC = $1
adapters/freertos/SOURCES = $(adapters/freertos_unadapted/SOURCES) $(ADAPTER_ARCHIVE)
adapters/freertos/LIBC = $1

ADAPTER_IMAGES += lock/object lock/archive lock/over_freertos
adapters/lock/SOURCES = $(ADAPTER_DIR)/count_locks.c $(ADAPTER_ARCHIVE)
adapters/lock/LIBC = newlib
adapters/lock/object.SOURCES := $(ADAPTER_DIR)/counting_lock.c
adapters/lock/archive.SOURCES := $(BUILD)/adapters/archive/lock.a
adapters/lock/over_freertos.SOURCES := $(FREERTOS_ADAPTER) $(ADAPTER_DIR)/counting_lock.c

# The test defines the symbols of each vendor's script in turn, with adapters/bounds.LINK_FLAGS.
ADAPTER_IMAGES += bounds
adapters/bounds.SOURCES := $(ADAPTER_DIR)/double_free.c $(BUILD)/adapters/archive/boardless.a
adapters/bounds.LIBC := newlib-nano

ADAPTER_IMAGES += new
adapters/new.SOURCES = $(ADAPTER_DIR)/out_of_memory.cpp kernel_mem/adapters/new.cpp $(ADAPTER_ARCHIVE)
adapters/new.LIBC := newlib-nano

IMAGES += $(ADAPTER_IMAGES:%=adapters/%)

# As a user links it: picolibc's own start-up code and linker script, and no board.
$(BUILD)/adapters/stock.elf: $(ADAPTER_DIR)/double_free.c $(BUILD)/adapters/archive/picolibc.a $(LIBRARY)
	$(Q)$(GCC) $(specs.picolibc) --oslib=semihost --crt0=hosted $(COMMON_FLAGS) -Ikernel_mem/adapters $^ \
	    -Wl,--defsym=__flash=0,--defsym=__flash_size=1M,--defsym=__ram=0x20000000,--defsym=__ram_size=64K \
	    -Wl,-Map=$(@:.elf=.map) -o $@

# Builds them all, and prints their directory and the emulator's command.
.PHONY: adapter-images
adapter-images: $(patsubst %,$(BUILD)/adapters/%.elf,$(ADAPTER_IMAGES) stock)
	@printf '%s\n' $(BUILD)/adapters '$(EMULATOR)'
