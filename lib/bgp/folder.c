/* SPDX-License-Identifier: BSD-3-Clause */
#include "bgp/folder.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "os/system.h"

/* FRR reads its files after it has given up root. */
#define FOLDER_MODE 0755
#define FILE_MODE 0644
/* What weir-frr appends to a speaker's folder for the longest name of FRR's sockets. */
#define LONGEST_SOCKET ".frr/zebra.vty"

/* The link goes first, so that the script stops FRR. A weir that was killed has left these. */
static void empty(int fd)
{
	static const char *const names[] = {"netns", "netns.id", "zebra.conf", "bgpd.conf"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		unlinkat(fd, names[i], 0);
}

/* Root runs FRR on what is in these folders, so nobody else may be able to change them. */
static int open_own(const char *path, struct weir_error *err)
{
	const bool is_new = mkdir(path, FOLDER_MODE) == 0;
	const int fd = is_new || errno == EEXIST ? open(path, O_DIRECTORY | O_CLOEXEC) : -1;
	struct stat status;

	if (fd < 0)
		return WEIR_FAIL_ERRNO(err, "cannot make the folder %s", path);
	if (is_new)
		fchmod(fd, FOLDER_MODE);
	if (fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
	    (status.st_mode & (S_IWGRP | S_IWOTH)) == 0)
		return fd;
	close(fd);
	return WEIR_FAIL(err, EPERM, "other users can write to %s; give another --frr", path);
}

/* Whoever can write to a folder above can replace this one, unless it is sticky as /tmp is. */
static int check_above(const char *folder, struct weir_error *err)
{
	g_autofree char *path = g_strdup(folder);
	struct stat status;

	for (char *slash; (slash = strrchr(path, '/')) != NULL && slash != path;) {
		*slash = '\0';
		if (stat(path, &status) != 0 || status.st_uid != geteuid() ||
		    ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 &&
		     (status.st_mode & S_ISVTX) == 0))
			return WEIR_FAIL(err, EPERM,
					 "other users can write to %s, and so replace %s; give "
					 "another --frr",
					 path, folder);
	}
	return 0;
}

static int check_length(const char *path, struct weir_error *err)
{
	const size_t most_bytes = sizeof((struct sockaddr_un){0}.sun_path) - sizeof(LONGEST_SOCKET);

	if (strlen(path) <= most_bytes)
		return 0;
	return WEIR_FAIL(err, ENAMETOOLONG,
			 "FRR's sockets need a folder of at most %zu characters, and %s is longer; "
			 "give another --frr",
			 most_bytes, path);
}

int weir_frr_folder_open(struct weir_frr_folder *folder, const char *parent, const char *name,
			 struct weir_error *err)
{
	int fd = open_own(parent, err);

	if (fd < 0)
		return fd;
	close(fd);

	g_autofree char *real_parent = realpath(parent, NULL);

	if (real_parent == NULL)
		return WEIR_FAIL_ERRNO(err, "cannot find the folder %s", parent);

	g_autofree char *path = g_build_filename(real_parent, name, NULL);

	fd = check_above(real_parent, err) ?: check_length(path, err) ?: open_own(path, err);
	if (fd < 0)
		return fd;
	if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
		close(fd);
		return WEIR_FAIL(err, EBUSY, "another weir is using %s; give another --frr", path);
	}
	empty(fd);
	folder->fd = fd;
	folder->bgpd_socket = g_strconcat(path, ".frr/bgpd.vty", NULL);
	folder->path = g_steal_pointer(&path);
	return 0;
}

static int put(const struct weir_frr_folder *folder, const char *name, const char *text,
	       struct weir_error *err)
{
	g_autofree char *path = g_build_filename(folder->path, name, NULL);
	g_autoptr(GError) error = NULL;

	if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, FILE_MODE, &error))
		return WEIR_FAIL(err, EIO, "%s", error->message);
	chmod(path, FILE_MODE);
	return 0;
}

/* The link of a weir that was killed may come to lead elsewhere, so the script checks the ID. */
int weir_frr_folder_fill(const struct weir_frr_folder *folder, const char *zebra_config,
			 const char *bgpd_config, int netns, struct weir_error *err)
{
	g_autofree char *target = g_strdup_printf("/proc/%d/fd/%d", getpid(), netns);
	g_autofree char *id = g_file_read_link(target, NULL);
	const int rc = put(folder, "zebra.conf", zebra_config, err)
			       ?: put(folder, "bgpd.conf", bgpd_config, err)
			       ?: put(folder, "netns.id", id ?: "", err);

	if (rc == 0 && symlinkat(target, folder->fd, "netns") != 0)
		return WEIR_FAIL_ERRNO(err, "cannot make the link %s/netns", folder->path);
	return rc;
}

void weir_frr_folder_close(struct weir_frr_folder *folder)
{
	if (folder->path == NULL)
		return;
	empty(folder->fd);
	rmdir(folder->path);
	close(folder->fd);
	g_free(folder->path);
	g_free(folder->bgpd_socket);
	*folder = (struct weir_frr_folder){0};
}
