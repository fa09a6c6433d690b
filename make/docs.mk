# The API reference. docs/Doxyfile selects the headers, and make/doxygen_filter.py prepares them.

HELP += 'docs|generate the API reference in build/docs; an undocumented public symbol is an error'
DOCS = $(BUILD_ROOT)/docs

# Doxygen does not remove the pages of an earlier run.
.PHONY: docs
docs:
	$(call need,doxygen,doxygen from conda-forge)$(call need,$(PYTHON),python3)
	$(Q)rm -rf $(DOCS) && mkdir -p $(DOCS) && KM_VERSION=$(VERSION) KM_OUTPUT_DIRECTORY=$(DOCS) \
	    KM_FILTER='$(PYTHON) -IS make/doxygen_filter.py' doxygen docs/Doxyfile
	@echo $(DOCS)/html/index.html
