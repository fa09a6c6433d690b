# `make run FRAMES=1000` plays for that many frames each time.
APP_FLAGS := $(if $(FRAMES),-DGAME_FRAMES=$(FRAMES))
