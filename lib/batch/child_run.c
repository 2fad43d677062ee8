/* SPDX-License-Identifier: BSD-3-Clause */
#include "batch/child_run.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/shell.h"
#include "os/system.h"

static bool write_answer(const json_t *answer, int fd)
{
	FILE *out = fdopen(fd, "w");

	return out != NULL && json_dumpf(answer, out, JSON_COMPACT) == 0 && fclose(out) == 0;
}

int weir_child_run_start(struct weir_child_run *child, json_t *(*work)(const void *context),
			 const void *context, struct weir_error *err)
{
	const int fd = memfd_create("weir-point", MFD_CLOEXEC);

	fflush(NULL);

	const pid_t pid = fd >= 0 ? fork() : -1;

	if (pid == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		_exit(write_answer(work(context), fd) ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	if (pid < 0) {
		const int status = WEIR_FAIL_ERRNO(err, "cannot start a run");

		if (fd >= 0)
			close(fd);
		return status;
	}
	*child = (struct weir_child_run){.pid = pid, .answer_fd = fd};
	return 0;
}

bool weir_child_run_has_ended(struct weir_child_run *child, bool stop)
{
	struct rusage usage = {0};

	if (wait4(child->pid, &child->wait_status, WNOHANG, &usage) == 0) {
		if (stop && !child->was_told_to_stop)
			child->was_told_to_stop = kill(child->pid, SIGTERM) == 0;
		return false;
	}
	child->pid = 0;
	child->peak_memory_bytes = (uint64_t)usage.ru_maxrss * 1024;
	return true;
}

int weir_child_run_take_answer(struct weir_child_run *child, json_t **answer,
			       struct weir_error *err)
{
	const bool was_killed = WIFSIGNALED(child->wait_status);

	*answer = was_killed ? NULL : weir_read_child_json(child->answer_fd, 0, NULL);
	close(child->answer_fd);
	if (was_killed)
		return WEIR_FAIL(err, EIO, "the run was ended by signal %d",
				 WTERMSIG(child->wait_status));
	return *answer != NULL ? 0 : WEIR_FAIL(err, EIO, "the run ended without a result");
}

void weir_child_run_cancel(struct weir_child_run *child)
{
	if (child->pid == 0)
		return;
	kill(child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	close(child->answer_fd);
	child->pid = 0;
}
