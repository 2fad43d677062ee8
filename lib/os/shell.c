/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/shell.h"

#include <fcntl.h>
#include <glib.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "base/wall_clock.h"
#include "os/system.h"

#define SLEEP_US 5000
/* From SIGTERM to SIGKILL. */
#define GRACE_S 1.0

/* These return a positive errno, as posix_spawn() does. */
static int spawn_with(const struct weir_shell_command *command, const posix_spawnattr_t *attributes,
		      pid_t *pid)
{
	char name[] = "sh", flag[] = "-c";
	char *argv[] = {name, flag, g_strdup(command->text), NULL};
	posix_spawn_file_actions_t files;

	posix_spawn_file_actions_init(&files);

	/* DPDK's descriptors are not all closed on exec, and a daemon would keep a port open. */
	int code = posix_spawn_file_actions_adddup2(&files, command->output_fd, STDOUT_FILENO);

	code = code ?: posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
	code = code ?: posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
	code = code ?: posix_spawn(pid, "/bin/sh", &files, attributes, argv, environ);
	posix_spawn_file_actions_destroy(&files);
	free(argv[2]);
	return code;
}

static int spawn(const struct weir_shell_command *command, pid_t *pid)
{
	posix_spawnattr_t attributes;
	sigset_t signals;

	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigfillset(&signals);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	/* Without a terminal, a prompt for a password fails at once and does not hang. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);

	const int code = spawn_with(command, &attributes, pid);

	posix_spawnattr_destroy(&attributes);
	return code;
}

/* Does not reap the process, so that the id of its group cannot be reused before we signal it. */
static bool has_ended(pid_t pid)
{
	siginfo_t info = {0};

	return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || info.si_pid != 0;
}

static bool overflows(int fd)
{
	struct stat file;

	return fd != STDERR_FILENO && fstat(fd, &file) == 0 &&
	       file.st_size > WEIR_SHELL_MAX_OUTPUT_BYTES;
}

static int watch(const struct weir_shell_command *command, pid_t pid, struct weir_error *err)
{
	const double deadline_s = weir_wall_s() + command->timeout_s;
	char text[WEIR_QUANTITY_BYTES];

	for (;; usleep(SLEEP_US)) {
		const bool ended = has_ended(pid);

		if (overflows(command->output_fd))
			return WEIR_FAIL(err, EFBIG, "printed more than %s",
					 weir_format_size(WEIR_SHELL_MAX_OUTPUT_BYTES, text));
		if (ended)
			return 0;
		if (command->stop != NULL && *command->stop)
			return WEIR_FAIL(err, EINTR, "was interrupted");
		if (weir_wall_s() > deadline_s)
			return WEIR_FAIL(err, ETIMEDOUT, "did not end in %s; see --hook-timeout",
					 weir_format_time(command->timeout_s, text));
	}
}

static void end_group(pid_t pid, double grace_s)
{
	const double deadline_s = weir_wall_s() + grace_s;

	kill(-pid, SIGTERM);
	while (!has_ended(pid) && weir_wall_s() < deadline_s)
		usleep(SLEEP_US);
	kill(-pid, SIGKILL);
}

int weir_shell_run(const struct weir_shell_command *command, struct weir_error *err)
{
	pid_t pid = 0;
	int ending;
	const int code = spawn(command, &pid);

	if (code != 0)
		return WEIR_FAIL(err, code, "could not be started: %s", strerror(code));

	const int status = watch(command, pid, err);

	if (status < 0)
		end_group(pid, status == -EFBIG ? 0 : GRACE_S);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &ending, 0)) < 0)
		return WEIR_FAIL_ERRNO(err, "could not be waited for");
	if (status < 0)
		return status;
	if (WIFSIGNALED(ending))
		return WEIR_FAIL(err, EIO, "was ended by signal %d", WTERMSIG(ending));
	if (WEXITSTATUS(ending) != 0)
		return WEIR_FAIL(err, EIO, "exited with status %d", WEXITSTATUS(ending));
	return 0;
}

/* json_loadfd() would make a system call for each byte. */
static size_t read_block(void *block, size_t bytes, void *fd)
{
	return (size_t)read(*(int *)fd, block, bytes);
}

json_t *weir_read_child_json(int fd, size_t flags, json_error_t *error)
{
	lseek(fd, 0, SEEK_SET);
	return json_load_callback(read_block, &fd, flags, error);
}
