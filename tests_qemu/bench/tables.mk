# The measured tables of the manual. Each `table_run.NAME` holds the arguments of one `make bench`,
# whose results manual_tables.py reads from $(TABLE_RESULTS)/NAME.csv.

HELP += 'tables|run the benchmark in every configuration that the manual shows, and rewrite its tables'
.PHONY: tables
TABLE_RESULTS := $(BUILD_ROOT)/tables

OUR_REPLAYS := /(heap|malloc|on-demand)/2x
table_run.Cortex-M4 :=
table_run.Cortex-M0 := BOARD=microbit
table_run.RV32 := BOARD=virt ONLY='^(?!replay)'
table_run.Cortex-M4-locks := LOCKS=1 ONLY='^(locks|slots)|$(OUR_REPLAYS)'
table_run.Cortex-M0-locks := BOARD=microbit LOCKS=1 ONLY='^(locks|slots)'
table_run.RV32-locks := BOARD=virt LOCKS=1 ONLY='^(locks|slots)'
table_run.Os := OPT=-Os ONLY='$(OUR_REPLAYS)'
table_run.thumb1 := CFLAGS=-mcpu=cortex-m0 ONLY='$(OUR_REPLAYS)|/newlib/2x'
table_run.no-cache := CFLAGS=-DKM_HEAP_CACHE=0 ONLY='^replay/.*/heap/'
table_run.cycles := CYCLES=1 ONLY='$(OUR_REPLAYS)|/newlib/2x'

# The rows of docs/configuration.md, with - for =.
OPTION_RUN := flash-row/heap flash-row/on-demand ONLY='^replay/lvgl/(heap|on-demand)/'
table_run.None := $(OPTION_RUN)
table_run.KM_LOCKS-1 := $(OPTION_RUN) LOCKS=1
table_run.KM_RECORDING-1 := $(OPTION_RUN) RECORDING=1
table_run.KM_ASSERTIONS-1 := $(OPTION_RUN) ASSERTIONS=1
# A debug step moves every block, so the search for the relocatable heap's minimum RAM is left out.
table_run.KM_DEBUG-1 := $(OPTION_RUN) DEBUG=1 ONLY='^replay/lvgl/(heap/|on-demand/2x)'
table_run.KM_HANDLES_64-0 := $(OPTION_RUN) HANDLES=32
table_run.KM_HEAP_CACHE-0 := $(OPTION_RUN) CFLAGS=-DKM_HEAP_CACHE=0
table_run.KM_PLAIN_C-1 := $(OPTION_RUN) PLAIN_C=1
table_run.KM_ALIGNMENT-16 := $(OPTION_RUN) CFLAGS=-DKM_ALIGNMENT=16U

# Several runs share a build directory.
ifeq ($(MAKECMDGOALS),tables)
.NOTPARALLEL:
endif

tables: $(patsubst table_run.%,$(TABLE_RESULTS)/%.csv,$(filter table_run.%,$(.VARIABLES))) \
        $(patsubst %,$(TABLE_RESULTS)/%.size,Cortex-M4/O2 Cortex-M4/Os Cortex-M0/Os RV32/Os)
	$(Q)$(RUN_PYTHON) tests_qemu/bench/manual_tables.py $(TABLE_RESULTS) README.md docs/*.md

.PRECIOUS: $(TABLE_RESULTS)/%.csv
$(TABLE_RESULTS)/%.csv: FORCE
	$(Q)$(MAKE) bench CSV=$@ BOARD=mps2-an386 $(table_run.$*)

$(TABLE_RESULTS)/%.size: FORCE
	$(Q)mkdir -p $(@D) && $(MAKE) -s $(JOBS_OPTION) size BOARD=mps2-an386 $(table_run.$(*D)) OPT=-$(*F) >$@

# Adds a row to the benchmark's CSV file: the flash of a subject's calls, in a link of them alone.
flash-row/%: bench
	$(Q)$(CC) $(CPU_FLAGS) -nostdlib -Wl,-e0,--gc-sections $(BUILD)/obj/subject/$*.o $(LIBRARY) -lgcc \
	    $(addprefix -u subject_,init alloc resize free get frame) -o $(BUILD)/$*-calls.elf
	$(Q)$(CROSS)size $(BUILD)/$*-calls.elf | awk 'NR == 2 { print "flash/$*," $$1 ",0" }' >>$(CSV)
