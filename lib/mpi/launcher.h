/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether mpirun or srun has started this process as one of several, and loading MPI if so. */
#pragma once

#include "base/error.h"
#include "mpi/module.h"

/* If this is set, weir acts as if it were alone. */
#define WEIR_NO_MPI_VARIABLE "WEIR_NO_MPI"

/* How many processes the launcher has started; 1 without one. Reads only the environment. */
unsigned int weir_launcher_count(void);

int weir_launcher_load(const struct weir_mpi **mpi, struct weir_error *err);
