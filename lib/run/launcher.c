/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/launcher.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/built.h"
#include "base/macros.h"

unsigned int weir_launcher_count(void)
{
	/* Slurm's comes last, since mpirun uses srun. SLURM_NTASKS is set in a batch script too. */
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

/* The module lies beside a weir that is not installed, and on the run path of one that is. */
static void *open_module(void)
{
	char program[PATH_MAX] = "";
	char path[PATH_MAX + sizeof(WEIR_POST_MODULE)] = "";

	if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0)
		snprintf(path, sizeof(path), "%s/" WEIR_POST_MODULE, dirname(program));
	/* An MPI's own plug-ins may count on finding its symbols. */
	return dlopen(access(path, F_OK) == 0 ? path : WEIR_POST_MODULE, RTLD_NOW | RTLD_GLOBAL);
}

int weir_launcher_load(const struct weir_post **post, struct weir_error *err)
{
	if (!WEIR_HAS_MPI)
		return WEIR_FAIL(err, ENOTSUP,
				 "a launcher has started %u processes, and this weir was built "
				 "without MPI; install libopenmpi-dev or another MPI, and build it "
				 "again",
				 weir_launcher_count());

	void *module = open_module();

	*post = module != NULL ? dlsym(module, WEIR_POST_SYMBOL) : NULL;
	if (*post == NULL)
		return WEIR_FAIL(err, ENOENT, "cannot load MPI: %s", dlerror());
	if (strcmp((*post)->version, WEIR_VERSION) != 0)
		return WEIR_FAIL(err, EPROTO,
				 WEIR_POST_MODULE " is of weir %s, and this is weir %s",
				 (*post)->version, WEIR_VERSION);
	return 0;
}
