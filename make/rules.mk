# The rules that compile and link. The other files only declare what there is to build:
#
#   IMAGES += NAME      $(BUILD)/NAME.elf, .map, .bin and .hex, with the board and the library
#   ARCHIVES += NAME    $(BUILD)/NAME.a; a rule of your own may use its objects instead
#
#   NAME.SOURCES      .c, .cpp and .S files, any .o or .a that another rule makes, and one-word
#                     compiler options, so that one variable can hold a component and its -I
#   NAME.FLAGS        for the compiler; this and the rest are optional
#   NAME.LIBC         picolibc (the default), newlib, newlib-nano, or none for freestanding code
#   NAME.LINK_FLAGS
#   NAME.MAP_DIR      directories whose memory.conf and memory.<board>.conf override the board's
#   NAME.SKIP         why the tests must leave it out on this board
#
# A name GROUP/MEMBER also gets the settings GROUP/SOURCES, GROUP/FLAGS and so on, in which $1 is
# MEMBER. The members that have no MAP_DIR of their own share one linker script.

# ---- Each variable here describes `name`, which comes from a rule's stem or from a foreach ----

name = $(firstword $(subst .dir/, ,$*))
get_setting = $(strip $(call $(dir $(name))$1,$(notdir $(name))) $($(name).$1))
sources = $(filter-out -%,$(call get_setting,SOURCES))
libc = $(or $(filter none,$(call get_setting,LIBC)),$(if $(CROSS),$(call get_setting,LIBC),host),picolibc)
is_cxx = $(filter %.cpp,$(sources))
unsupported_reason = $(strip $(if $(is_cxx),$(WITHOUT_CXX)) \
    $(if $(filter $(libc),$(LIBCS)),,there is no $(libc) for this board (it has $(LIBCS))))

directory = $(BUILD)/obj/$(name).dir
get_objects = $(patsubst %,$(BUILD)/obj/$1.dir/%.o,$(subst ../,@up/,$(filter %.c %.cpp %.S,$2)))
objects = $(call get_objects,$(name),$(sources))
inputs = $(objects) $(filter %.o %.a,$(sources))
flags = $(libc_flags.$(libc)) $(COMMON_FLAGS) $(if $(filter none,$(libc)),,$(FIRMWARE_FLAGS)) \
    $(filter -%,$(call get_setting,SOURCES)) $(call get_setting,FLAGS) $(CFLAGS)

map_files = $(wildcard $(foreach path,$(BOARD_DIR) $(call get_setting,MAP_DIR),$(path)/memory.conf \
    $(path)/memory.$(BOARD_NAME).conf))
map_directory = $(BUILD)/obj/$(if $($(name).MAP_DIR),$(name),$(filter-out ./,$(dir $(name)))shared-map).dir
link_inputs = $(inputs) $(map_directory)/memory.o $(call get_objects,board/$(libc),$(BOARD_DRIVERS)) \
    $(BUILD)/board/$(libc).a $(LIBRARY)

# ---- Commands. Each is saved in a file, which is rewritten only when the command changes. ----

command.compile = $(CC) $(CXX) $(flags)
command.archive = $(AR) rcs $(BUILD)/$(name).a $(inputs)
command.map = -m km_tools.linker_script --output $(directory) $(map_files) $(if $(MAP),$(call quote,$(MAP))) \
    $(call format_option,stack,STACK) $(call format_option,arena,ARENA) $(if $(CROSS),,--hosted)
command.link = $(if $(is_cxx),$(CXX_LINKER),$(C_LINKER)) $(LINKER_FLAGS) $(COMMON_FLAGS) $(CFLAGS) \
    $(if $(is_cxx),$(subst picolibc,picolibcpp,$(specs.$(libc))),$(specs.$(libc))) \
    $(if $(CROSS),-T$(map_directory)/memory.ld) \
    -Wl,-Map=$(BUILD)/$(name).map -Wl,--start-group $(link_inputs) -Wl,--end-group \
    $(call get_setting,LINK_FLAGS) $(or $(libraries.$(libc)),-lm) -o $(BUILD)/$(name).elf

command = $(strip $(command.$(notdir $*)))
force_if_different = $(if $(and $(findstring $1,$2),$(findstring $2,$1)),,FORCE)

# A pattern rule, so that only the commands of this run's goals are computed.
.PRECIOUS: $(BUILD)/obj/%.command
$(BUILD)/obj/%.command: $$(call force_if_different,$$(strip $$(file <$$@)),$$(command))
	$(shell mkdir -p $(@D))$(file >$@,$(command))

# ---- Rules ----

OBJECTS := $(sort $(foreach name,$(IMAGES) $(ARCHIVES),$(objects)))
-include $(wildcard $(OBJECTS:.o=.d))

$(OBJECTS): $(BUILD)/obj/%.o: $$(subst @up/,../,$$(subst $$(directory)/,,$$(basename $$@))) $$(directory)/compile.command
	$(call check_tools,$(libc))
	$(Q)mkdir -p $(@D) && $(if $(filter %.cpp,$<),$(CXX),$(CC)) $(flags) -MMD -MP -c $< -o $@

$(ARCHIVES:%=$(BUILD)/%.a): $(BUILD)/%.a: $$(inputs) $$(directory)/archive.command
	$(Q)$(call print_progress,AR) mkdir -p $(@D) && rm -f $@ && $(command.archive)

$(sort $(foreach name,$(IMAGES),$(map_directory)/memory.o)): $(BUILD)/obj/%.dir/memory.o: \
        $$(directory)/map.command $$(map_files) $(subst $(space),\ ,$(MAP)) boards/shared/memory_map.h \
        $(BUILD)/obj/libkernel_mem.dir/compile.command $(addprefix tools/km_tools/,linker_script.py memory_conf.py text.py)
	$(Q)$(RUN_PYTHON) $(command.map)
	$(Q)$(CC) -ffreestanding $(COMMON_FLAGS) $(CFLAGS) -Iboards/shared -c $(@:.o=.c) -o $@

$(IMAGES:%=$(BUILD)/%.elf): $(BUILD)/%.elf: $(wildcard linker/*.ld make/*.specs) \
        $$(if $$(unsupported_reason),FORCE,$$(link_inputs) $$(directory)/link.command)
	$(if $(unsupported_reason),$(error $*: $(unsupported_reason)))
	$(Q)$(call print_progress,LINK) mkdir -p $(@D) && $(command.link)

$(BUILD)/%.bin: $(BUILD)/%.elf
	$(Q)$(OBJCOPY) -O binary $< $@

$(BUILD)/%.hex: $(BUILD)/%.elf
	$(Q)$(OBJCOPY) -O ihex $< $@
