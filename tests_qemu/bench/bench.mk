# The benchmarks: an image for each file in this directory, and one for each subject of the replays.

HELP += 'bench|count instructions on BOARD; PEER=file.c replays your allocator too' \
        'bench-firmware|build the benchmark as one image, to flash on a real BOARD' \
        'bench-run|run that image in QEMU, and print its raw output' \
        'bench CAPTURE=file|print the table from the UART output of that image' \
        'heap-paths|print the longest paths through the heap on a Cortex-M BOARD'
PACKAGES += uthash-dev
.PHONY: bench bench-firmware bench-run heap-paths

BENCH_FLAGS := $(TEST_FLAGS) -Itests_qemu/bench
BENCH_FILES := $(wildcard tests_qemu/bench/*.c tests_qemu/bench/*.cpp)
BENCH_IMAGES := $(addprefix bench/,$(basename $(notdir $(BENCH_FILES))))
IMAGES += $(BENCH_IMAGES)
ARCHIVES += rig

# LTO would remove the calls between the trampoline and the counter. Limits apply to release builds.
rig.SOURCES := $(wildcard tests_qemu/bench/rig/*.[cS]) $(BENCH_FLAGS) -fno-lto \
    -DBENCH_AT_O2=$(if $(filter -O2/0,$(OPT)/$(ASSERTIONS)),1,0)
RIG = $(BUILD)/rig.a $(HARNESS) -Itests_qemu/bench

bench/SOURCES = $(filter %/$1.c %/$1.cpp,$(BENCH_FILES)) $(RIG)
bench/MAP_DIR = tests_qemu/unit

bench/malloc.SOURCES := $(MALLOC_ADAPTER) $(FREERTOS_ADAPTER)
bench/new.SOURCES := $(NEW_ADAPTER)
# The default picolibc copies a byte at a time, which would bias the comparison in our favour.
bench/bytes.LINK_FLAGS := --picolibc-buildtype=release
# uthash is one portable header. The host's directory comes last, so it hides no target header.
bench/hash_map.FLAGS := -idirafter /usr/include

# One image of the objects of every C topic, less the two that replace a part of libc.
FIRMWARE_TOPICS := $(filter-out %/malloc.c %/bytes.c %.cpp,$(BENCH_FILES))
IMAGES += benchmark
benchmark.SOURCES = $(foreach file,$(FIRMWARE_TOPICS),$(call get_objects,bench/$(basename $(notdir $(file))),$(file))) $(RIG)
benchmark.MAP_DIR := tests_qemu/unit

bench-firmware: $(addprefix $(BUILD)/benchmark.,elf bin hex)

bench-run: bench-firmware
	$(Q)$(FLASH) $(BUILD)/benchmark.elf

include tests_qemu/bench/replay/subjects.mk

# CYCLES=1 runs the replays, and only those, under the cycle model.
CYCLE_MODEL := $(call when,CYCLES,$(BUILD_ROOT)/cycle_model.so)
$(BUILD_ROOT)/cycle_model.so: tests_qemu/bench/cycle_model/plugin.c tests_qemu/bench/rig/trampoline.h
	$(Q)mkdir -p $(@D) && gcc -std=c23 -O2 $(WARNINGS) -Ikernel_mem/include -shared -fPIC $< -o $@

CSV = $(BUILD)/bench.csv
RUN_BENCH = $(RUN_PYTHON) tests_qemu/bench/run.py --jobs=$(JOBS) $(ONLY_OPTION) --csv=$(CSV) \
    $(addprefix --cycle-model=,$(CYCLE_MODEL))
BENCH_ROWS = $(if $(CYCLE_MODEL),,$(call get_image_rows,rows,$(BENCH_IMAGES))) \
    $(call get_image_rows,subject,$(REPLAY_IMAGES))

ifneq ($(CAPTURE),)
bench:
	$(Q)$(RUN_PYTHON) tests_qemu/bench/run.py --capture=$(call quote,$(CAPTURE)) --csv=$(BUILD)/capture.csv
else
bench: $(CYCLE_MODEL)
	$(if $(CYCLE_MODEL),$(call require_board,mps2-an386,CYCLES=1 models the Cortex-M4))
	$(if $(filter 1,$(if $(QEMU),$(ICOUNT))),,$(error Counting instructions needs an emulated BOARD, with ICOUNT=1))
	$(if $(filter 0,$(SEMIHOSTING)),$(error The runner needs SEMIHOSTING=1; `make bench-run SEMIHOSTING=0` prints a capture))
	$(if $(word 2,$(PEER)),$(error PEER is one file, and make cannot take a path with a space in it))
	$(if $(PEER),$(if $(filter %.c,$(wildcard $(PEER))),,$(error PEER=$(PEER) is not a .c file that exists)))
	+@plan=$$($(call build_plan,$(RUN_BENCH),$(BENCH_ROWS))) && printf '%s\n' "$$plan" | $(RUN_BENCH)
# A whole run has compiled the objects, so it also checks that they link together.
	$(if $(and $(filter mps2-an386,$(BOARD_NAME)),$(if $(value ONLY),,whole)),$(Q)$(MAKE) -s bench-firmware)
endif

heap-paths: $(BUILD)/bench/heap.elf
	$(Q)$(RUN_PYTHON) tests_qemu/bench/heap_paths.py $(CROSS)objdump $<
