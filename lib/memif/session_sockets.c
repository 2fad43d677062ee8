/* SPDX-License-Identifier: BSD-3-Clause */
#include "memif/session_sockets.h"

#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rng.h"
#include "os/system.h"
#include "os/unix_socket.h"

#define MEMIF_SUFFIX ".memif"
/* What sun_path leaves beside "/proc/self/fd/N/" and the suffix. */
#define MAX_NAME_BYTES 75

/* It ignores XDG_RUNTIME_DIR and TMPDIR, which often differ between the two commands' shells. */
static int derive_path(struct weir_session_sockets *sockets, const char *lab_path,
		       struct weir_error *err)
{
	char lab[PATH_MAX];
	char folder[32];
	struct stat status;
	uint64_t digest = 0;

	snprintf(folder, sizeof(folder), "/tmp/weir-%u", geteuid());
	if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
		return WEIR_FAIL_ERRNO(err, "no --link-socket is given, and cannot make %s",
				       folder);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0)
		return WEIR_FAIL(
			err, EACCES,
			"%s is not a folder that only this user can enter; remove it, or give "
			"--link-socket",
			folder);
	/* A lab that came through a pipe has no real path. */
	for (const char *c = realpath(lab_path, lab) != NULL ? lab : lab_path; *c != '\0'; c++)
		digest = weir_mix64(digest + (unsigned char)*c);
	snprintf(sockets->path, sizeof(sockets->path), "%s/%016" PRIx64 ".sock", folder, digest);
	return 0;
}

static void set_address(struct sockaddr_un *address, int folder, const char *name,
			const char *suffix)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%.*s%s", folder,
		 MAX_NAME_BYTES, name, suffix);
}

static int resolve(struct weir_session_sockets *sockets, struct weir_error *err)
{
	const char *slash = strrchr(sockets->path, '/');
	const char *name = slash != NULL ? slash + 1 : sockets->path;
	g_autofree char *folder = g_path_get_dirname(sockets->path);

	/* The name becomes part of a DPDK device's arguments, which have no way to quote. */
	if (*name == '\0' || strlen(name) > MAX_NAME_BYTES || strpbrk(name, ",=[]") != NULL)
		return WEIR_FAIL(
			err, EINVAL,
			"the link socket \"%s\" needs a file name of 1 to %d bytes, without any "
			"of , = [ ]",
			sockets->path, MAX_NAME_BYTES);
	sockets->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (sockets->folder < 0)
		return WEIR_FAIL_ERRNO(err, "cannot open the folder of the link socket %s",
				       sockets->path);
	set_address(&sockets->address, sockets->folder, name, "");
	set_address(&sockets->memif_address, sockets->folder, name, MEMIF_SUFFIX);
	return 0;
}

int weir_session_sockets_open(struct weir_session_sockets *sockets, const char *path,
			      const char *lab_path, struct weir_error *err)
{
	int ret = 0;

	*sockets = (struct weir_session_sockets){.folder = -1, .listener = -1, .lock = -1};
	if (path == NULL)
		ret = derive_path(sockets, lab_path, err);
	else if (snprintf(sockets->path, sizeof(sockets->path), "%s", path) >= PATH_MAX)
		ret = WEIR_FAIL(err, ENAMETOOLONG, "the path of the link socket is too long");
	return ret < 0 ? ret : resolve(sockets, err);
}

static bool is_other_file(const struct sockaddr_un *address)
{
	struct stat status;

	return lstat(address->sun_path, &status) == 0 && !S_ISSOCK(status.st_mode);
}

static void remove_socket(const struct sockaddr_un *address)
{
	if (!is_other_file(address))
		unlink(address->sun_path);
}

void weir_session_sockets_close(struct weir_session_sockets *sockets)
{
	if (sockets->listener >= 0) {
		remove_socket(&sockets->memif_address);
		remove_socket(&sockets->address);
		close(sockets->listener);
	}
	if (sockets->lock >= 0)
		close(sockets->lock);
	if (sockets->folder >= 0)
		close(sockets->folder);
}

static int remove_stale(const struct weir_session_sockets *sockets,
			const struct sockaddr_un *address, const char *suffix,
			struct weir_error *err)
{
	const int ret = weir_unix_remove_stale(address->sun_path, SOCK_SEQPACKET);

	if (ret == -EEXIST)
		return WEIR_FAIL(err, EEXIST,
				 "%s%s exists and is not a socket; give another --link-socket",
				 sockets->path, suffix);
	if (ret == -EADDRINUSE)
		return WEIR_FAIL(
			err, EADDRINUSE,
			"another switch is already running at %s%s; stop it, or give another "
			"--link-socket",
			sockets->path, suffix);
	if (ret != 0)
		return WEIR_FAIL(err, -ret, "cannot take over %s%s: %s", sockets->path, suffix,
				 strerror(-ret));
	return 0;
}

/*
 * systemd-tmpfiles removes old files from /tmp, and cannot tell that sockets which were bound
 * through /proc are in use. It leaves a locked folder alone. The switch can run without the lock.
 */
static void lock_folder(struct weir_session_sockets *sockets)
{
	sockets->lock = openat(sockets->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (sockets->lock >= 0)
		flock(sockets->lock, LOCK_SH | LOCK_NB);
}

int weir_session_sockets_listen(struct weir_session_sockets *sockets, struct weir_error *err)
{
	int ret = remove_stale(sockets, &sockets->address, "", err);

	ret = ret ?: remove_stale(sockets, &sockets->memif_address, MEMIF_SUFFIX, err);
	if (ret != 0)
		return ret;
	ret = weir_unix_listen(sockets->address.sun_path, SOCK_SEQPACKET, ACCESSPERMS);
	if (ret < 0)
		return WEIR_FAIL(err, -ret, "cannot listen at the link socket %s: %s",
				 sockets->path, strerror(-ret));
	sockets->listener = ret;
	lock_folder(sockets);
	return 0;
}

int weir_session_sockets_connect(const struct weir_session_sockets *sockets, struct weir_error *err)
{
	if (is_other_file(&sockets->address))
		return WEIR_FAIL(err, ENOTSOCK, "%s is not a socket; give another --link-socket",
				 sockets->path);

	int ret = weir_unix_connect(sockets->address.sun_path, SOCK_SEQPACKET);

	if (ret >= 0)
		return ret;
	if (ret == -ENOENT || ret == -ECONNREFUSED || ret == -EAGAIN)
		return -EAGAIN;
	return WEIR_FAIL(err, -ret, "cannot connect to the link socket %s: %s", sockets->path,
			 strerror(-ret));
}
