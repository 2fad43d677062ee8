/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/growing_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SLEEP_US 10000

static bool is_regular(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

/* Locks the file and empties it. On a file system without locks, it only empties it. */
static int claim(int fd)
{
	if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
		return -EBUSY;
	return ftruncate(fd, 0) == 0 ? 0 : -errno;
}

static bool is_fifo(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
}

static int open_when_read(const char *path, int flags, const volatile sig_atomic_t *stop)
{
	const int nonblocking = is_fifo(path) ? O_NONBLOCK : 0;

	for (;;) {
		const int fd =
			open(path, O_WRONLY | O_CREAT | O_CLOEXEC | nonblocking | flags, 0666);

		if (fd >= 0 || errno != ENXIO || nonblocking == 0)
			return fd >= 0 ? fd : -errno;
		if (stop != NULL && *stop != 0)
			return -EINTR;
		usleep(SLEEP_US);
	}
}

int weir_growing_open(const char *path, int flags, const volatile sig_atomic_t *stop)
{
	const int fd = open_when_read(path, flags, stop);

	if (fd < 0)
		return fd;

	const int status = is_regular(fd) ? claim(fd) : 0;

	if (status == 0)
		return fd;
	close(fd);
	return status;
}

const char *weir_growing_cause(int status)
{
	if (status == -EINTR)
		return "the run was interrupted before anything read the FIFO";
	if (status == -ETIME)
		return "it had stalled when the run ended";
	return status == -EBUSY ? "another process is writing to it" : strerror(-status);
}

void weir_growing_trim(int fd, off_t (*whole_bytes)(FILE *in))
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	FILE *in = is_regular(fd) ? fopen(path, "re") : NULL;

	if (in == NULL)
		return;

	const off_t bytes = whole_bytes(in);

	/* The caller reports the write that failed, which says more than this could. */
	if (!ferror(in) && ftruncate(fd, bytes) != 0)
		errno = 0;
	fclose(in);
}
