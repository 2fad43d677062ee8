/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpi/launcher.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/built.h"
#include "base/macros.h"
#include "os/system.h"

unsigned int weir_launcher_count(void)
{
	/* Slurm's is last, since mpirun uses srun. A batch script has SLURM_NTASKS as well. */
	static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
						"SLURM_STEP_NUM_TASKS"};

	for (size_t i = 0; getenv(WEIR_NO_MPI_VARIABLE) == NULL && i < WEIR_DIM(variables); i++) {
		const char *text = getenv(variables[i]);
		const long count = text != NULL ? strtol(text, NULL, 10) : 0;

		if (count > 0 && count <= INT_MAX)
			return (unsigned int)count;
	}
	return 1;
}

/* Looks beside the program first, which is where a build that is not installed has it. */
static void *open_module(void)
{
	char path[PATH_MAX];

	weir_system_path_from_program(path, WEIR_MPI_MODULE);
	if (access(path, F_OK) != 0)
		weir_system_path_from_program(path, WEIR_MODULE_FOLDER WEIR_MPI_MODULE);
	/* An MPI's own plug-ins may count on finding its symbols. */
	return dlopen(path[0] != '\0' ? path : WEIR_MPI_MODULE, RTLD_NOW | RTLD_GLOBAL);
}

int weir_launcher_load(const struct weir_mpi **mpi, struct weir_error *err)
{
	if (!WEIR_HAS_MPI)
		return WEIR_FAIL(err, ENOTSUP,
				 "a launcher has started %u processes, and this weir was built "
				 "without MPI; install libopenmpi-dev or another MPI, and build it "
				 "again",
				 weir_launcher_count());

	void *module = open_module();

	*mpi = module != NULL ? dlsym(module, WEIR_MPI_SYMBOL) : NULL;
	if (*mpi == NULL)
		return WEIR_FAIL(err, ENOENT, "cannot load MPI: %s", dlerror());
	if (strcmp((*mpi)->version, WEIR_VERSION) != 0)
		return WEIR_FAIL(err, EPROTO, WEIR_MPI_MODULE " is of weir %s, and this is weir %s",
				 (*mpi)->version, WEIR_VERSION);
	return 0;
}
