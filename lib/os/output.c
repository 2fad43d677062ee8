/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/output.h"

#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40
#define BLOCK_BYTES 65536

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

static const char *folder_of(const char *path, char folder[PATH_MAX])
{
	snprintf(folder, PATH_MAX, "%.*s.", folder_length(path), path);
	return folder;
}

static int stat_folder(const char *path, struct stat *status)
{
	char folder[PATH_MAX];

	return stat(folder_of(path, folder), status);
}

bool weir_output_is_stdout(const char *path)
{
	struct stat file;
	struct stat out;

	if (path == NULL)
		return false;
	if (strcmp(path, "-") == 0)
		return true;
	/* /dev/null does not count, even if standard output goes there too. */
	return stat(path, &file) == 0 && fstat(STDOUT_FILENO, &out) == 0 &&
	       same_inode(&file, &out) && (!S_ISCHR(out.st_mode) || isatty(STDOUT_FILENO));
}

bool weir_output_is_stream(const char *path)
{
	struct stat file;

	return stat(path, &file) == 0 && !S_ISREG(file.st_mode);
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
	if (snprintf(name, PATH_MAX, "%.*s.weir-XXXXXX.tmp", folder_length(path), path) >= PATH_MAX)
		return -ENAMETOOLONG;

	const int fd = g_mkstemp_full(name, O_WRONLY | O_CLOEXEC, 0666);

	return fd >= 0 ? fd : -errno;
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

/* A link in /proc, such as /dev/fd/3, refers to an open file and must not be followed by name. */
static bool is_in_proc(const char *path)
{
	char folder[PATH_MAX];
	struct statfs system;

	return statfs(folder_of(path, folder), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

/* The name that symbolic links lead to, which need not exist. */
static int follow_links(const char *path, char name[PATH_MAX])
{
	char link[PATH_MAX];

	if (snprintf(name, PATH_MAX, "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	for (unsigned int hop = 0; hop < MAX_LINKS; hop++) {
		const ssize_t length = readlink(name, link, sizeof(link));

		if (length < 0 || is_in_proc(name))
			return 0;

		const int kept = link[0] == '/' ? 0 : folder_length(name);

		if (snprintf(name + kept, PATH_MAX - kept, "%.*s", (int)length, link) >=
		    PATH_MAX - kept)
			return -ENAMETOOLONG;
	}
	return -ELOOP;
}

/* Checks that a path is writable without opening it: closing a FIFO would give its reader EOF. */
static int probe(const char *path)
{
	struct stat entry;
	struct stat file;

	if (lstat(path, &entry) < 0)
		return errno == ENOENT && path[0] != '\0' ? probe_folder(path) : -errno;
	if (stat(path, &file) < 0)
		return -errno;
	if (S_ISDIR(file.st_mode))
		return -EISDIR;
	if (access(path, W_OK) < 0)
		return -errno;
	return S_ISREG(entry.st_mode) ? probe_folder(path) : 0;
}

int weir_output_check(const char *path, const char *const *inputs, unsigned int input_count,
		      struct weir_error *err)
{
	char name[PATH_MAX];

	if (path == NULL || strcmp(path, "-") == 0)
		return 0;
	for (unsigned int i = 0; i < input_count; i++) {
		if (inputs[i] != NULL && weir_output_collides(path, inputs[i]))
			return WEIR_FAIL(err, EINVAL, "cannot write %s: it is the input file %s",
					 path, inputs[i]);
	}
	if (weir_output_is_stdout(path))
		return 0;
	return explain(follow_links(path, name) ?: probe(name), path, err);
}

/* What is to be written: text, or else JSON, which is rendered a block at a time. */
struct content {
	const char *text;
	const json_t *json;
	json_t *object; /* in the place of `json`, if it has lazy rows */
	const struct weir_lazy_rows *rows;
};

struct writer {
	int fd;
	int status; /* the first failure */
	int indent; /* spaces to add to each line of the JSON that is being written */
	GString *block;
};

static void flush(struct writer *w)
{
	for (size_t at = 0; w->status == 0 && at < w->block->len;) {
		const ssize_t written =
			TEMP_FAILURE_RETRY(write(w->fd, w->block->str + at, w->block->len - at));

		w->status = written < 0 ? -errno : 0;
		at += (size_t)written;
	}
	g_string_truncate(w->block, 0);
}

/* jansson hands over each line end by itself. */
static int put(const char *bytes, size_t length, void *context)
{
	struct writer *w = context;

	g_string_append_len(w->block, bytes, (gssize)length);
	for (int i = 0; length == 1 && bytes[0] == '\n' && i < w->indent; i++)
		g_string_append_c(w->block, ' ');
	if (w->block->len >= BLOCK_BYTES)
		flush(w);
	return w->status;
}

static void put_json(struct writer *w, const json_t *json, int depth)
{
	/* 15 digits keep 0.2 from becoming 0.20000000000000001. */
	const size_t flags = JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENCODE_ANY;

	w->indent = 2 * depth;
	if (json_dump_callback(json, put, w, flags) != 0)
		w->status = w->status ?: -ENOMEM;
}

static void put_rows(struct writer *w, const struct weir_lazy_rows *rows)
{
	for (size_t i = 0; w->status == 0 && i < json_array_size(rows->array); i++) {
		json_t *row = weir_lazy_row(rows, i);

		g_string_append(w->block, i == 0 ? "[\n    " : ",\n    ");
		put_json(w, row, 2);
		json_decref(row);
	}
	g_string_append(w->block, "\n  ]");
}

static void put_object_with_rows(struct writer *w, const struct content *content)
{
	const char *separator = "{", *key;
	json_t *value;

	json_object_foreach(content->object, key, value) {
		g_string_append_printf(w->block, "%s\n  \"%s\": ", separator, key);
		if (value == content->rows->array)
			put_rows(w, content->rows);
		else
			put_json(w, value, 1);
		separator = ",";
	}
	g_string_append(w->block, "\n}");
}

static int write_content(int fd, const struct content *content)
{
	struct writer w = {.fd = fd, .block = g_string_new(content->text)};

	if (content->object != NULL)
		put_object_with_rows(&w, content);
	else if (content->text == NULL)
		put_json(&w, content->json, 0);
	g_string_append_c(w.block, '\n');
	flush(&w);
	g_string_free(w.block, TRUE);
	return w.status;
}

/* Some file systems tell of a full disk only on close. */
static int close_after(int fd, int status)
{
	return close(fd) < 0 && status == 0 ? -errno : status;
}

static int write_through(const char *path, const struct content *content)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

	return fd < 0 ? -errno : close_after(fd, write_content(fd, content));
}

/* `old` describes the file that is replaced, if there is one. */
static int replace(const char *path, const struct stat *old, const struct content *content)
{
	char name[PATH_MAX];
	int fd = create_beside(path, name);

	if (fd < 0)
		return fd;
	if (old != NULL)
		fchmod(fd, old->st_mode & ACCESSPERMS); /* not every file system has modes */

	int status = write_content(fd, content);

	if (status == 0 && fsync(fd) < 0)
		status = -errno;
	status = close_after(fd, status);
	if (status == 0 && rename(name, path) < 0)
		status = -errno;
	if (status < 0)
		unlink(name);
	return status;
}

static int write_file(const char *path, const struct content *content)
{
	struct stat entry;

	if (lstat(path, &entry) < 0)
		return replace(path, NULL, content);
	return S_ISREG(entry.st_mode) ? replace(path, &entry, content)
				      : write_through(path, content);
}

static int output(const char *path, struct content content, struct weir_error *err)
{
	char name[PATH_MAX];

	if (weir_output_is_stdout(path))
		return explain(write_content(STDOUT_FILENO, &content), path, err);
	return explain(follow_links(path, name) ?: write_file(name, &content), path, err);
}

int weir_output_text(const char *path, const char *text, struct weir_error *err)
{
	return output(path, (struct content){.text = text}, err);
}

int weir_output_json(const char *path, const json_t *json, struct weir_error *err)
{
	return output(path, (struct content){.json = json}, err);
}

int weir_output_json_rows(const char *path, json_t *json, const struct weir_lazy_rows *rows,
			  struct weir_error *err)
{
	if (rows == NULL || json_array_size(rows->array) == 0)
		return weir_output_json(path, json, err);
	return output(path, (struct content){.object = json, .rows = rows}, err);
}
