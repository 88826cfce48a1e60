# The MPI workload is built by each MPI's own compiler wrapper; the linter needs a header too.
$(BUILD)/tidy/tests/workloads/imbalance.c.ok: BASE_FLAGS += \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell mpicc.mpich -show)))
