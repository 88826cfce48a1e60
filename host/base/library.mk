HOST_LIBS := $(filter-out -lcapstone -lpfm,$(HOST_LIBS))
