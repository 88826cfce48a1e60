# pprof's messages lie here, and not in proto/, so that no agent holds them.

PPROF := $(GEN)/host/export/pprof.pb-c
HOST_SOURCES += $(PPROF).c
GEN_HEADERS += $(PPROF).h

$(BUILD)/sonde: $(BUILD)/obj/$(PPROF).o
$(BUILD)/obj/host/export/pprof.o $(BUILD)/sanitized/host/export/pprof.o: $(PPROF).h
