# Long runs of the models in tests_qemu/models/: under libFuzzer, and with seeded random choices.

HELP += 'fuzz|a short seeded pass over each model, or MODEL=name; DURATION=seconds runs longer' \
        'soak|OPERATIONS on each heap (or MODEL=name) and FRAMES of the game'
.PHONY: fuzz fuzz-models soak soak-game soak-heaps soak-models

MODELS := $(sort $(basename $(notdir $(wildcard tests_qemu/models/*.c))))
MODEL =
DURATION =
OPERATIONS = 100000000
SEED = 1

# $(call select_models,defaults)
select_models = $(if $(filter-out $(MODELS),$(MODEL)),$(error MODEL=$(MODEL): choose from $(MODELS)),$(or $(MODEL),$1))

# ---- Fuzzing, under ASan and UBSan: natively, and at 32 bits too on an x86-64 host ----

FUZZ = $(MAKE) $(JOBS_OPTION) BOARD=host CLANG=1 OPT=-O1 fuzz-models
IS_X86_64 := $(filter x86_64-%,$(MAKE_HOST))
PACKAGES += $(if $(IS_X86_64),$(call for_goals,fuzz,gcc-multilib g++-multilib))

fuzz:
	+$(Q)$(FUZZ)
	+$(Q)$(if $(IS_X86_64),$(FUZZ) CFLAGS=$(call quote,-m32 $(CFLAGS)))

# Tracing comparisons or the byte patterns would slow the runs without guiding them.
# Stack depth varies from run to run, which would keep the short pass from repeating.
CPU_FLAGS += $(call for_goals,fuzz-models,-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp$(comma)stack-depth)
FUZZERS := $(addprefix fuzz/,$(call select_models,$(MODELS)))
IMAGES += $(FUZZERS)
fuzz/SOURCES = tests_qemu/fuzz/target.c tests_qemu/harness/patterns.c $(BUILD)/models.a $(TEST_FLAGS) \
    -fno-sanitize=fuzzer-no-link -DFUZZED=$1_model
fuzz/LINK_FLAGS = -fsanitize=fuzzer

# Without seeds, libFuzzer takes long to grow inputs that fill an allocator.
$(BUILD)/fuzz/seeds: tests_qemu/fuzz/write_seeds.py
	$(Q)$(RUN_PYTHON) $< $@

fuzz-models: $(FUZZERS)
$(FUZZERS): %: $(BUILD)/%.elf $(BUILD)/fuzz/seeds FORCE
	$(Q)tests_qemu/fuzz/run $(wordlist 1,2,$^) $(call quote,$(DURATION))

# ---- Soaking: each heap's model on the host without sanitizers, and the game on the microbit ----

SOAK_IMAGES := $(addprefix soak/,$(call select_models,$(filter heap% reloc%,$(MODELS))))
IMAGES += $(SOAK_IMAGES)
soak/SOURCES = tests_qemu/fuzz/soak.c $(BUILD)/models.a $(HARNESS) \
    -DOPERATIONS=$(OPERATIONS) -DSEED=$(SEED) -DSOAKED=$1_model

soak: soak-heaps soak-game

soak-game:
	$(Q)$(MAKE) BOARD=microbit APP=examples/game BUILD_ROOT=$(BUILD_ROOT)/soak TIMEOUT=0 ICOUNT=0 \
	    FRAMES=$(or $(FRAMES),1000000) run

soak-heaps:
	$(Q)$(MAKE) BOARD=host SANITIZE= BUILD_ROOT=$(BUILD_ROOT)/soak soak-models

soak-models: $(SOAK_IMAGES)
	@echo '$(OPERATIONS) operations each: $(notdir $^)'

$(SOAK_IMAGES): TIMEOUT = 0
$(SOAK_IMAGES): %: $(BUILD)/%$(FLASH_SUFFIX) FORCE
	$(Q)$(FLASH) $(BUILD)/$*.elf
