HOST_LIBS += -llz4
