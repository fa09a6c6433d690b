# The tests: an image for each file of tests_qemu/unit/ and each example, and pytest on the host.

QUICK_BOARDS := mps2-an386 microbit lm3s6965evb host
HELP += 'test|run the tests on $(QUICK_BOARDS), or on BOARD' \
        'test-all|run them on the other boards, at -Os, and with every option' \
        'test-adapters|the malloc adapter on each libc, at -O2, -Os and with LTO' \
        'coverage|what the tests miss in kernel_mem/src; FILE=pattern lists the gaps in those files'
.PHONY: test test-all test-plan coverage

# ---- Images ----

# Optimised tests get only line tables, which saves a quarter of their compile time.
TEST_DEBUG_INFO := $(if $(filter -O0 -Og,$(OPT)),-g,-g1)
TEST_FLAGS := -Itests_qemu/harness -Itests_qemu/models -Ikernel_mem/src $(TEST_DEBUG_INFO)
TEST_FILES := $(wildcard tests_qemu/unit/*.c tests_qemu/unit/*.cpp)
TEST_IMAGES := $(addprefix unit/,$(basename $(notdir $(TEST_FILES))))
IMAGES += $(TEST_IMAGES)
ARCHIVES += models $(addprefix harness/,$(LIBCS))

harness/SOURCES = $(wildcard tests_qemu/harness/*.c) $(TEST_FLAGS) -fno-lto
harness/LIBC = $1
HARNESS = $(BUILD)/harness/$(libc).a $(TEST_FLAGS)

models.SOURCES := $(wildcard tests_qemu/models/*.c) $(TEST_FLAGS)

unit/SOURCES = $(filter %/$1.c %/$1.cpp,$(TEST_FILES)) $(BUILD)/models.a $(HARNESS)
unit/MAP_DIR = tests_qemu/unit

include tests_qemu/unit/settings.mk tests_qemu/integration/adapters/adapters.mk
include tests_qemu/integration/programs/programs.mk

# ---- Plans: the rows that the runners read; tests_qemu/harness/plans.py has the format ----

ONLY_OPTION = --only=$(call quote,$(value ONLY))
BOARD_ROW = $(call quote,board|$(BOARD_NAME)$(addprefix /,$(VARIANT))|$(FLASH))

# $(call get_image_rows,KIND,IMAGES)
get_image_rows = $(foreach name,$2,$(call quote,$1|$(name)|$(firstword $(sources))|$(BUILD)/$(name).elf|$(or \
    $(call get_setting,SKIP),$(unsupported_reason))))

# $(call build_plan,RUNNER,ROWS,OPTIONS) builds the images that the runner selects, and prints the plan.
build_plan = plan=$$(printf '%s\n' $(BOARD_ROW) $2) && \
    images=$$(printf '%s\n' "$$plan" | $1 --list-images=$(FLASH_SUFFIX)) && \
    $(MAKE) -s $(JOBS_OPTION) ASSERTIONS=$(ASSERTIONS) $3 FORCE $$images >&2 && printf '%s\n\n' "$$plan"

RUN_TESTS = $(RUN_PYTHON) tests_qemu/harness/run_tests.py --jobs=$(JOBS) $(ONLY_OPTION)
TEST_ROWS = $(call get_image_rows,tests,$(TEST_IMAGES)) $(call get_image_rows,program,$(EXAMPLES))

test-plan:
	+@$(call build_plan,$(RUN_TESTS),$(TEST_ROWS),DEBUG_INFO=$(TEST_DEBUG_INFO))

# $(call print_plans,'OPTIONS'...) builds each configuration and prints its plan.
print_plans = for options in $1; do \
    eval "$(MAKE) $$options test-plan" || echo "failure|build with $$options"; done

# ---- Host tests. Each integration/test_NAME.py is also the target test-NAME. ----

PYTEST = $(call python_tool,pytest) --config-file=pytest.toml $(ONLY_OPTION)
HOST_TESTS := $(wildcard tests_qemu/integration/test_*.py) tests_qemu/compile_fail
SLOW_HOST_TESTS := tests_qemu/integration/test_freestanding.py
HOST_TEST_TARGETS := $(patsubst tests_qemu/integration/test_%.py,test-%,$(filter %.py,$(HOST_TESTS)))

# $(call print_host_plan,PATHS) runs pytest, and passes its report to the runner.
print_host_plan = mkdir -p $(BUILD_ROOT) && report=$(BUILD_ROOT)/$@.xml && rm -f $$report && \
    $(PYTEST) --junit-xml=$$report $1 >$$report.log; echo "junit|pytest|$$report"

.PHONY: $(HOST_TEST_TARGETS)
$(HOST_TEST_TARGETS): test-%:
	$(Q)$(PYTEST) tests_qemu/integration/test_$*.py

# ---- Suites ----

ifeq ($(origin BOARD),command line)
test:
	+@{ $(call print_plans,''); } | $(RUN_TESTS)
else
# Optimising under the sanitizers is slow, and the boards already run optimised code.
options.host := $(if $(filter file,$(origin OPT)),OPT=-O0)
test:
	+@{ $(call print_plans,$(foreach board,$(QUICK_BOARDS),'BOARD=$(board) $(options.$(board))')); \
	    $(call print_host_plan,$(filter-out $(SLOW_HOST_TESTS),$(HOST_TESTS))); } | $(RUN_TESTS)
endif

# With those of `make test`, these run every emulated board at -O2 and -Os. The options are spread
# over them, so that each is tested on several CPUs without a build of its own.
ALL_CONFIGURATIONS := \
    'BOARD=mps2-an386 OPT=-Os DEBUG=1 LOCKS=1' \
    'BOARD=microbit OPT=-Os CLANG=1 LOCKS=1' \
    'BOARD=lm3s6965evb OPT=-Os PLAIN_C=1' \
    'BOARD=netduinoplus2 HANDLES=32 LTO=1 ASSERTIONS=0'         'BOARD=netduinoplus2 OPT=-Os LTO=1' \
    'BOARD=mps2-an521 CLANG=1 LOCKS=1 RECORDING=1 ASSERTIONS=0' 'BOARD=mps2-an521 OPT=-Os HANDLES=32' \
    'BOARD=versatilepb LOCKS=1'                                 'BOARD=versatilepb OPT=-Os ASSERTIONS=0' \
    'BOARD=virt LOCKS=1 ASSERTIONS=0'                           'BOARD=virt OPT=-Os DEBUG=1 RECORDING=1' \
    'BOARD=host ASSERTIONS=0' 'BOARD=host OPT=-O0 DEBUG=1 LOCKS=1 RECORDING=1 HANDLES=32'

test-all:
	+@{ $(call print_plans,$(ALL_CONFIGURATIONS)); export FAULT_BOARDS="$(filter-out host,$(BOARDS))"; \
	    $(call print_host_plan,$(SLOW_HOST_TESTS) tests_qemu/integration/test_faults.py); } | $(RUN_TESTS)

# ---- Coverage ----

# Together these compile every line. -D__OPTIMIZE__ selects the paths of an optimised build. A
# forced inline would count as new branches at each use, and a failed assertion is never covered.
COVERAGE_ROOT := $(BUILD_ROOT)/coverage
get_coverage_options = "BOARD=host OPT=-O0 ASSERTIONS=0 BUILD_ROOT=$(COVERAGE_ROOT)/$1 $2 \
    SANITIZE='--coverage -fprofile-update=atomic -Dalways_inline=unused $3'"
COVERAGE_CONFIGURATIONS := $(call get_coverage_options,default) \
    $(call get_coverage_options,optimised,,-D__OPTIMIZE__) \
    $(call get_coverage_options,debug,DEBUG=1 LOCKS=1 RECORDING=1,-fsanitize=address) \
    $(call get_coverage_options,handles,HANDLES=32 LOCKS=1 RECORDING=1,-fsanitize=address)
COVERAGE_FILTER = $(call quote,(?=kernel_mem/src/).*(?:$(value FILE)))
# assertion.c only traps; test_library.py runs it.
GCOVR = $(call python_tool,gcovr) --root=. --exclude=kernel_mem/src/core/assertion.c \
    --merge-mode-functions=merge-use-line-min

coverage:
	$(Q)rm -rf $(COVERAGE_ROOT)
	+@{ $(call print_plans,$(COVERAGE_CONFIGURATIONS)); } | $(RUN_TESTS) --isolate --failures-only
	$(Q)$(GCOVR) -j$(JOBS) --filter=$(COVERAGE_FILTER) --gcov-ignore-errors=source_not_found \
	    --json=$(COVERAGE_ROOT)/coverage.json $(COVERAGE_ROOT)/*/host/*/obj/libkernel_mem.dir
	$(if $(value FILE),$(Q)$(GCOVR) --add-tracefile=$(COVERAGE_ROOT)/coverage.json --txt-metric=branch --txt=-)
	$(Q)$(GCOVR) --add-tracefile=$(COVERAGE_ROOT)/coverage.json --txt=- --txt-summary \
	    --fail-under-line=100 --fail-under-branch=95
