# clang-format, clang-tidy, ruff, mypy and the layer check.

HELP += 'lint|check formatting, layers and types, and run the linters; FILES=... narrows it' \
        'format|format the C, C++ and Python, or FILES'
PACKAGES += $(call for_goals,lint% format,clang-format-22 clang-tidy-22)
.PHONY: lint format lint-format lint-tidy lint-python lint-types lint-layers

FILES = boards conanfile.py examples kernel_mem make platformio tests_qemu tools zephyr
LINT_FILES := $(if $(filter lint% format,$(MAKECMDGOALS)),$(shell find $(FILES) -name node_modules -prune -o -type f -print))
LINT_C := $(filter %.c %.h %.cpp %.hpp,$(LINT_FILES))
LINT_PYTHON := $(filter %.py tools/km,$(LINT_FILES))
TYPED_PYTHON := $(filter-out tools/km tools/tests/% tests_qemu/integration/% tests_qemu/compile_fail/% %/conftest.py,$(LINT_PYTHON))

# Each runs the tool on its files, if there are any. $1 is the tool's options.
run_clang_format = $(if $(LINT_C),$(call need,clang-format-22)clang-format-22 $1 $(LINT_C))
run_ruff = $(if $(LINT_PYTHON),$(call python_tool,ruff) $1 --quiet $(LINT_PYTHON))

format:
	$(Q)$(call run_clang_format,-i)
	$(Q)$(call run_ruff,check --select=I --fix)
	$(Q)$(call run_ruff,format)

lint:
	$(Q)$(MAKE) --keep-going --output-sync $(JOBS_OPTION) \
	    lint-format lint-python lint-types lint-tidy $(if $(filter file,$(origin FILES)),lint-layers)

lint-format:
	$(Q)$(call run_clang_format,--dry-run --Werror)
	$(Q)$(call run_ruff,format --check)

lint-python:
	$(Q)$(call run_ruff,check)

lint-types:
	$(Q)$(if $(TYPED_PYTHON),MYPYPATH=tools:tests_qemu/harness:tests_qemu/bench \
	    $(call python_tool,mypy) --strict --no-error-summary $(TYPED_PYTHON))

# Unoptimised objects keep every reference that the sources make.
library/layers.FLAGS := -O0 -g0 -DKM_DEBUG=1 -DKM_LOCKS=1 -DKM_RECORDING=1
lint-layers: $$(call get_objects,library/layers,$$(libkernel_mem.SOURCES))
	$(Q)$(RUN_PYTHON) make/check_layers.py --nm=$(CROSS)nm . $^

# ---- clang-tidy. A file is read as Cortex-M4 firmware on picolibc, unless it is listed here. ----

TIDY_M4 := --target=arm-none-eabi -mcpu=cortex-m4 -mthumb -fshort-enums
TIDY_TARGET := $(TIDY_M4) -isystem /usr/lib/picolibc/arm-none-eabi/include
$(addprefix tidy/,%.cpp %/race.c %/fuzz/target.c %/plugin.c boards/host/% tools/replay/% tools/snapshot/%): \
    TIDY_TARGET := -DBOARD_IS_HOST=1
$(addprefix tidy/%/,shared/newlib.c counting_lock.c pico_lock.c vendor/start.c): \
    TIDY_TARGET := $(TIDY_M4) -isystem /usr/include/newlib
tidy/boards/cpu/riscv/% tidy/%_riscv.c: TIDY_TARGET := --target=riscv32-unknown-elf -march=rv32imac \
    -isystem /usr/lib/picolibc/riscv64-unknown-elf/include -DBOARD_CLINT_ADDRESS=0x02000000
tidy/%/aarch64/main.c: TIDY_TARGET := --target=aarch64-none-elf -ffreestanding

# Every image's include path, and a value for each macro that the build would define.
TIDY_FLAGS := $(WARNINGS) -Ikernel_mem/include $(FIRMWARE_FLAGS) -Iboards/shared -Itools/replay -I$(REPLAY) \
    -I$(DOOM_PORT)/zones $(BENCH_FLAGS) $(SDK_MOCKS) $(filter -%,$(FREERTOS_ADAPTER)) \
    -DBOARD_COUNTER_ADDRESS=4
tidy/tests_qemu/unit/% tidy/tests_qemu/models/% tidy/%/record_all.c: TIDY_FLAGS += -DKM_LOCKS=1 -DKM_RECORDING=1
tidy/tests_qemu/bench/%: TIDY_FLAGS += -DBENCH_AT_O2=1 -DBUDGET=4096 -DSLIDES=16
tidy/tests_qemu/fuzz/%: TIDY_FLAGS += -DOPERATIONS=1 -DSEED=1 -DSOAKED=any_model -DFUZZED=any_model
tidy/%/bench/hash_map.c: TIDY_FLAGS += $(bench/hash_map.FLAGS)

# These include headers that `make lint` should not have to download: Zephyr's, Lua's and Doom's.
TIDY_EXCLUDED := zephyr/% $(DRIVERS)/% $(patsubst %,$(DOOM_PORT)/port/%.c,main null_drivers wad_file)
lint-tidy: $(addprefix tidy/,$(filter-out %.h %.hpp $(TIDY_EXCLUDED),$(LINT_C)))

# The library is checked a second time with every option changed.
TIDY = $(call need,clang-tidy-22)clang-tidy-22 --quiet $* -- -std=$(if $(filter %.cpp,$*),c++23,c23) \
    $(TIDY_TARGET) $(TIDY_FLAGS) -fno-caret-diagnostics
tidy/%: FORCE
	$(Q)$(TIDY) $(if $(filter kernel_mem/src/%,$*),&& $(TIDY) -DKM_DEBUG=1 -DKM_LOCKS=1 -DKM_RECORDING=1 -DKM_HANDLES_64=0)
