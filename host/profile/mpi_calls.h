// Which MPI call a stack is in: the outermost of its frames that enters MPI, from C or Fortran.
#pragma once

#include "host/profile/profile.h"
#include "sonde/buf.h"

// A call is one of the functions that enter it, the same for all of them; or one of these.
#define MPI_CALL_NONE 0
#define MPI_CALL_UNKNOWN UINT32_MAX // in an MPI library, and no frame says through which call
#define MPI_CALL_UNSAMPLED (UINT32_MAX - 1) // with no stack, so in MPI or outside it

static inline bool mpi_call_is_in_mpi(uint32_t call)
{
	return call != MPI_CALL_NONE && call != MPI_CALL_UNSAMPLED;
}

#define MPI_CALL_NONE_LABEL "[outside MPI]"

// Gives the call of each stack, which the caller frees.
uint32_t *mpi_calls_by_stack(const struct profile *profile);

// Appends the call's name in C, which is not yet safe to print.
void mpi_call_label(const struct profile *profile, uint32_t call, struct buf *out);

// Whether any frame of the profile is in MPI.
bool profile_has_mpi(const struct profile *profile);
