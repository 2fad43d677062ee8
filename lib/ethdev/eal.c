/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/eal.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include "base/macros.h"
#include "ethdev/eal_arguments.h"

#define RUNTIME_VARIABLE "RUNTIME_DIRECTORY"

/* What is changed around rte_eal_init(), and put back after it. */
struct process_state {
	sigset_t signals;
	int standard_output;
	char runtime_directory[sizeof("/tmp/weir-eal-XXXXXX")];
};

/* The EAL's threads inherit this mask, which leaves the main thread to take every signal. */
static void block_signals(sigset_t *before)
{
	static const int own_thread[] = {SIGABRT, SIGBUS,  SIGFPE, SIGILL,
					 SIGPROF, SIGSEGV, SIGTRAP};
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < WEIR_DIM(own_thread); i++)
		sigdelset(&blocked, own_thread[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, before);
}

static void prepare_process(struct process_state *saved, bool needs_runtime_directory)
{
	block_signals(&saved->signals);

	/* The EAL prints its usage on standard output, which may be carrying a result. */
	fflush(stdout);
	saved->standard_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	dup2(STDERR_FILENO, STDOUT_FILENO);

	/* It makes a runtime directory even with nothing to put there, and never removes it. */
	*saved->runtime_directory = '\0';
	if (needs_runtime_directory || getenv(RUNTIME_VARIABLE) != NULL)
		return;
	snprintf(saved->runtime_directory, sizeof(saved->runtime_directory),
		 "/tmp/weir-eal-XXXXXX");
	if (mkdtemp(saved->runtime_directory) != NULL)
		setenv(RUNTIME_VARIABLE, saved->runtime_directory, 0);
	else
		*saved->runtime_directory = '\0';
}

static int remove_folder(const char *path, const struct stat *status __rte_unused,
			 int type __rte_unused, struct FTW *position __rte_unused)
{
	return rmdir(path);
}

static void restore_process(const struct process_state *saved)
{
	if (*saved->runtime_directory != '\0') {
		unsetenv(RUNTIME_VARIABLE);
		nftw(saved->runtime_directory, remove_folder, 4, FTW_DEPTH | FTW_PHYS);
	}
	fflush(stdout);
	if (saved->standard_output >= 0) {
		dup2(saved->standard_output, STDOUT_FILENO);
		close(saved->standard_output);
	}
	pthread_sigmask(SIG_SETMASK, &saved->signals, NULL);
}

static const char *advice(int code)
{
	switch (code) {
	case EINVAL:
		return "check the EAL options after \"--\"";
	case EACCES:
		return "this user cannot use huge pages; run as root";
	case ENOMEM:
		return "it could not map its memory; check ulimit -v, and the huge pages if any";
	default:
		return "DPDK's own message is above";
	}
}

static int initialise(const struct weir_eal_arguments *arguments, struct weir_error *err)
{
	const int count = (int)arguments->values->len;
	char **values = g_new0(char *, count + 1);
	struct process_state saved;

	/* The EAL reorders and overwrites the array that it is given. */
	memcpy(values, arguments->values->pdata, count * sizeof(*values));
	/* Otherwise every message goes to syslog too. */
	rte_openlog_stream(stderr);
	prepare_process(&saved, arguments->needs_runtime_directory);

	const int last = rte_eal_init(count, values);
	const int code = rte_errno > 0 ? rte_errno : EIO;
	int ret = 0;

	restore_process(&saved);
	if (last < 0) {
		ret = WEIR_FAIL(err, code, "DPDK did not start (%s): %s", rte_strerror(code),
				advice(code));
	} else if (last + 1 < count) {
		ret = WEIR_FAIL(err, EINVAL, "\"%s\" is not an EAL option", values[last + 1]);
		weir_eal_stop();
	}
	free(values);
	return ret;
}

/* The user's own EAL options may have laid the lcores out otherwise. */
static bool has_workers(int count)
{
	for (int lcore = 1; lcore <= count; lcore++)
		if (!rte_lcore_is_enabled(lcore))
			return false;
	return rte_get_main_lcore() == 0 && (int)rte_lcore_count() == count + 1;
}

int weir_eal_start(const struct weir_eal_options *options, struct weir_error *err)
{
	const int workers = weir_eal_count_workers(options->lcores, err);
	struct weir_eal_arguments arguments;

	if (workers < 0)
		return workers;

	int ret = weir_eal_arguments_make(&arguments, options, err);

	if (ret == 0)
		ret = initialise(&arguments, err);
	weir_eal_arguments_free(&arguments);
	if (ret == 0 && !has_workers(workers)) {
		weir_eal_stop();
		return WEIR_FAIL(
			err, EINVAL,
			"the EAL options must leave lcore 0 as the main one and 1 to %d as "
			"workers; choose CPUs with weir's own --lcores, before \"--\"",
			workers);
	}
	return ret;
}

void weir_eal_stop(void)
{
	/* The clean-up would close memif servers, which crashes (see never_closed). */
	if (rte_eth_dev_count_total() == 0)
		rte_eal_cleanup();
}
