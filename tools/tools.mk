# The host tools. Each target passes its options to tools/km; see docs/tuning.md.

PACKAGES += clang-22 lld-22 wasi-libc libclang-rt-22-dev-wasm32 binutils gdb-multiarch \
    python3-pyelftools python3-tqdm
# Only the viewer's tests need a browser: `make setup test-tools`.
PACKAGES += $(call for_goals,test-tools,chromium)
HELP += 'map|show where flash and RAM go, and the peaks of a run; ELF=file for other firmware' \
        'trace|record APP, or ELF=file, into TRACE=file' \
        'fit|the minimum RAM for TRACE=file; ALLOCATOR=, REGION= and BUDGET= narrow it; CHECK=1 tests the map' \
        'report|leaks and failed requests by site in TRACE=file; LINE=, GROWTH=100-200, JSON=1' \
        'view|draw TRACE=file as HTML=file; also takes RAM= and the options of fit' \
        'debug|start gdb on APP or ELF=file; GDB_FLAGS= adds options' \
        'test-tools|test those six'
.PHONY: map trace fit report view debug test-tools record-trace

# Users' text reaches the shell as it was typed: make must not expand a $ in it, even to export it.
unexport TRACE ELF HTML REGION ALLOCATOR BUDGET RAM GDB_FLAGS LINE GROWTH
get_path = $(call quote,$(or $(call get_literal,$1),$2))
is_overridden = $(filter command environment,$(origin $1))

KM = $(call need,$(PYTHON),python3)exec env KM_CACHE=$(BUILD_ROOT)/tools $(PYTHON) tools/km
TRACE_FILE = $(call get_path,TRACE,$(BUILD_ROOT)/$(BOARD_NAME)/$(notdir $(APP_IMAGE)).trace)

# ---- Replays. A trace names its own target, so only what the user has set overrides it. ----

BOARD_LAYOUT = pointer=$(shell echo __SIZEOF_POINTER__ | $(CC) $(CPU_FLAGS) -E -P -xc - | tail -1) \
    $(if $(filter arm-%,$(CROSS)),alignment=8 enum=1,alignment=16 enum=4)
LAYOUT = $(if $(call is_overridden,BOARD),$(BOARD_LAYOUT)) $(if $(call is_overridden,LOCKS),locks=$(LOCKS)) \
    $(if $(call is_overridden,DEBUG),debug=$(DEBUG)) $(if $(call is_overridden,HANDLES),handles=$(HANDLES)) \
    $(if $(call is_overridden,RECORDING),recording=$(RECORDING)) \
    $(patsubst -DKM_HEAP_CACHE=%,cache=%,$(filter -DKM_HEAP_CACHE=%,$(CFLAGS)))
REPLAY_OPTIONS = --layout='$(strip $(LAYOUT))' $(call format_option,allocator,ALLOCATOR) \
    $(call format_option,region,REGION) $(call format_option,budget,BUDGET)
ANALYSIS_OPTIONS = $(REPLAY_OPTIONS) $(call format_option,ram,RAM) $(call format_option,elf,ELF)
# A trace from elsewhere says nothing about the default application's memory map.
IS_APP_TRACE = $(or $(call is_overridden,APP),$(if $(call get_literal,TRACE),,yes))
MAP_OPTIONS = $(if $(IS_APP_TRACE),$(foreach name,$(APP_IMAGE),$(map_files:%=--map=%))) \
    $(call format_option,map,MAP)

fit report view: $(if $(call get_literal,TRACE),,trace)

fit:
	$(Q)$(KM) fit $(REPLAY_OPTIONS) $(MAP_OPTIONS) $(call when,CHECK,--check) -- $(TRACE_FILE)

report:
	$(Q)$(KM) report $(ANALYSIS_OPTIONS) $(call format_option,line,LINE) \
	    $(call format_option,frames,GROWTH) $(call when,JSON,--json) -- $(TRACE_FILE)

view:
	$(Q)$(KM) view $(ANALYSIS_OPTIONS) --output=$(call get_path,HTML,$(BUILD)/heap-view.html) -- $(TRACE_FILE)

# ---- Runs ----

TOOL_ELF = $(call get_path,ELF,$(APP_ELF))
BOARD_FLASH = $(shell sed -n 's/^flash.* at  *\([0-9A-Fa-fx]*\).*/\1/p' $(BOARD_DIR)/memory.conf)
RUN_OPTIONS = --emulator=$(call quote,$(EMULATOR)) --loader-options=$(LOADER_OPTIONS) \
    $(call format_option,arguments,ARGS) $(if $(call get_literal,ELF),$(addprefix --flash=,$(BOARD_FLASH)))
TOOL_TIMEOUT = $(if $(call is_overridden,TIMEOUT),--timeout=$(TIMEOUT))

map debug record-trace: $(if $(call get_literal,ELF),,$(APP_ELF))

map:
	$(Q)$(KM) map $(RUN_OPTIONS) $(TOOL_TIMEOUT) -- $(TOOL_ELF)

debug:
	$(Q)$(KM) debug $(RUN_OPTIONS) $(call format_option,gdb,GDB_FLAGS) -- $(TOOL_ELF)

trace:
	$(Q)$(MAKE) RECORDING=1 record-trace

record-trace:
	$(Q)$(KM) trace $(RUN_OPTIONS) $(TOOL_TIMEOUT) --output=$(TRACE_FILE) -- $(TOOL_ELF)

PLAYWRIGHT := tools/tests/node_modules/.package-lock.json
$(PLAYWRIGHT): tools/tests/package-lock.json
	$(call need,npm,nodejs 26)$(Q)cd tools/tests && npm ci --silent

# ONLY may match tests of one runner alone; status 5 is pytest's for no match.
test-tools: $(PLAYWRIGHT)
	$(call need,chromium)
	$(Q)$(PYTEST) tools/tests $(if $(ONLY),|| [ $$? = 5 ])
	$(Q)cd tools/tests && npx playwright test $(if $(ONLY),--pass-with-no-tests --grep=$(call quote,$(ONLY)))
