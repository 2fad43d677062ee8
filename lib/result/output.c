/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/output.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_NAME_TRIES 100

static bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* The length of the folder part of a path, with its last slash. */
static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash != NULL ? (int)(slash - path) + 1 : 0;
}

static int stat_folder(const char *path, struct stat *status)
{
	char folder[PATH_MAX];

	snprintf(folder, sizeof(folder), "%.*s.", folder_length(path), path);
	return stat(folder, status);
}

bool weir_output_is_stdout(const char *path)
{
	struct stat file;
	struct stat out;

	if (path == NULL)
		return false;
	if (strcmp(path, "-") == 0)
		return true;
	/* /dev/null is nobody's in particular. */
	return stat(path, &file) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
	       same_inode(&file, &out) && (!S_ISCHR(out.st_mode) || isatty(STDOUT_FILENO));
}

bool weir_output_collides(const char *path, const char *other)
{
	struct stat a;
	struct stat b;

	if (stat(path, &a) == 0)
		return !S_ISCHR(a.st_mode) && stat(other, &b) == 0 && same_inode(&a, &b);
	return strcmp(path + folder_length(path), other + folder_length(other)) == 0 &&
	       stat_folder(path, &a) == 0 && stat_folder(other, &b) == 0 && same_inode(&a, &b);
}

static int explain(int status, const char *path, struct weir_error *err)
{
	if (status < 0)
		weir_error_set(err, "cannot write %s: %s",
			       strcmp(path, "-") == 0 ? "to standard output" : path,
			       strerror(-status));
	return status;
}

/* Creates a file in the folder of `path`. mkstemp() would ignore the umask. */
static int create_beside(const char *path, char name[PATH_MAX])
{
	for (unsigned int try = 0; try < TEMPORARY_NAME_TRIES; try++) {
		if (snprintf(name, PATH_MAX, "%.*s.weir-%d-%u.tmp", folder_length(path), path,
			     getpid(), try) >= PATH_MAX)
			return -ENAMETOOLONG;

		int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

		if (fd >= 0 || errno != EEXIST)
			return fd >= 0 ? fd : -errno;
	}
	return -EEXIST;
}

static int probe_folder(const char *path)
{
	char name[PATH_MAX];
	int fd = create_beside(path, name);

	if (fd < 0)
		return fd;
	close(fd);
	unlink(name);
	return 0;
}

/* A link to nothing is writable if its target's folder is. */
static int probe_dangling_link(const char *path)
{
	char link[PATH_MAX];
	char target[2 * PATH_MAX];
	ssize_t length = readlink(path, link, sizeof(link));

	if (length < 0)
		return -errno;
	snprintf(target, sizeof(target), "%.*s%.*s", link[0] == '/' ? 0 : folder_length(path), path,
		 (int)length, link);
	return probe_folder(target);
}

/* Opens nothing that exists: a FIFO's reader would take the close for the end. */
static int probe(const char *path)
{
	struct stat entry;
	struct stat file;

	if (lstat(path, &entry) < 0)
		return errno == ENOENT && path[0] != '\0' ? probe_folder(path) : -errno;
	if (stat(path, &file) < 0)
		return errno == ENOENT ? probe_dangling_link(path) : -errno;
	if (S_ISDIR(file.st_mode))
		return -EISDIR;
	if (access(path, W_OK) < 0)
		return -errno;
	return S_ISREG(entry.st_mode) ? probe_folder(path) : 0;
}

int weir_output_check(const char *path, const char *const *inputs, unsigned int input_count,
		      struct weir_error *err)
{
	if (path == NULL || strcmp(path, "-") == 0)
		return 0;
	for (unsigned int i = 0; i < input_count; i++) {
		if (inputs[i] != NULL && weir_output_collides(path, inputs[i]))
			return WEIR_FAIL(err, EINVAL, "cannot write %s: it is the input file %s",
					 path, inputs[i]);
	}
	return weir_output_is_stdout(path) ? 0 : explain(probe(path), path, err);
}

static int write_all(int fd, const char *text)
{
	for (size_t left = strlen(text); left > 0;) {
		ssize_t written = write(fd, text, left);

		if (written < 0 && errno == EINTR)
			continue;
		if (written < 0)
			return -errno;
		text += written;
		left -= (size_t)written;
	}
	return 0;
}

static int write_line(int fd, const char *text)
{
	int status = write_all(fd, text);

	return status < 0 ? status : write_all(fd, "\n");
}

/* Some file systems tell of a full disk only on close. */
static int close_after(int fd, int status)
{
	return close(fd) < 0 && status == 0 ? -errno : status;
}

static int write_through(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	return fd < 0 ? -errno : close_after(fd, write_line(fd, text));
}

/* `old` describes the file that is replaced, if there is one. */
static int replace(const char *path, const struct stat *old, const char *text)
{
	char name[PATH_MAX];
	int fd = create_beside(path, name);

	if (fd < 0)
		return fd;
	if (old != NULL)
		fchmod(fd, old->st_mode & ACCESSPERMS); /* not every file system has modes */

	int status = write_line(fd, text);

	if (status == 0 && fsync(fd) < 0)
		status = -errno;
	status = close_after(fd, status);
	if (status == 0 && rename(name, path) < 0)
		status = -errno;
	if (status < 0)
		unlink(name);
	return status;
}

static int write_text(const char *path, const char *text)
{
	struct stat entry;

	if (weir_output_is_stdout(path))
		return write_line(STDOUT_FILENO, text);
	if (lstat(path, &entry) < 0)
		return replace(path, NULL, text);
	return S_ISREG(entry.st_mode) ? replace(path, &entry, text) : write_through(path, text);
}

int weir_output_text(const char *path, const char *text, struct weir_error *err)
{
	return explain(write_text(path, text), path, err);
}

int weir_output_json(const char *path, const json_t *json, struct weir_error *err)
{
	/* 15 digits keep 0.2 from becoming 0.20000000000000001. */
	char *text = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(15));

	if (text == NULL)
		return WEIR_NO_MEMORY(err);

	int status = weir_output_text(path, text, err);

	free(text);
	return status;
}
