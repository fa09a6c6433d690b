# Functions that every other file may call.

comma := ,
space := $() $()
Q := $(if $(filter 1,$(V)),,@)
print_progress = $(if $(Q),$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo '  $1' $@ >&2;))
JOBS_OPTION = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

# $(call when,SWITCH,text) is the text if the switch is 1.
when = $(if $(filter 1,$($1)),$2)

# $(call for_goals,patterns,text) is the text if a goal of this run matches.
for_goals = $(if $(filter $1,$(MAKECMDGOALS)),$2)

# $(call check_choice,VARIABLE,values) stops make unless the variable has one of the values.
check_choice = $(if $(filter-out 1,$(words $($1)))$(filter-out $2,$($1)), \
    $(error $1=$($1): choose from $2))

# $(call require_board,BOARD,reason) stops make on any other board.
require_board = $(if $(filter $1,$(BOARD_NAME)),,$(error $2 of BOARD=$1))

# $(call quote,text) is one word for the shell, whatever the text holds.
quote = '$(subst ','\'',$1)'

# $(call get_literal,VARIABLE) is the user's text as it was typed, with no $ expanded.
# $(call format_option,option,VARIABLE) passes it to a program, if it is set.
get_literal = $(if $(filter-out environment,$(origin $1)),$(value $1))
format_option = $(if $(call get_literal,$2),--$1=$(call quote,$(call get_literal,$2)))

# $(call need,program,package), in a recipe, stops make with one line if the program is missing.
need = $(call need_output,$1,$(or $2,$1),command -v $1)
need_output = $(if $(shell PATH=$(call quote,$(PATH)); $3; true),,$(error $1 is missing: install the package $2, or run `make setup`))

# $(call get_usable_path,directory): make cannot use a path with a space, so that gets a symlink.
get_usable_path = $(if $(word 2,$1),$(shell make/link-directory $(call quote,$1) $(BUILD_ROOT)/links),$(patsubst ./%,%,$(1:/=)))
