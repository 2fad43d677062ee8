/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/recording.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "result/output.h"
#include "run/capture.h"
#include "run/system.h"

/* What a file's name may add to its folder's. */
#define NAME_BYTES (2 * WEIR_NAME_BYTES + 32)
#define FOLDER_BYTES (PATH_MAX - NAME_BYTES)

static const char *temporary_path(const char *folder, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%.*s/.weir-%d.pcap.tmp", FOLDER_BYTES, folder, getpid());
	return path;
}

int weir_recording_check_folder(const char *folder, struct weir_error *err)
{
	char path[PATH_MAX];

	if (strlen(folder) > FOLDER_BYTES)
		return WEIR_FAIL(err, ENAMETOOLONG, "the recorder's folder has too long a path");
	if (mkdir(folder, ACCESSPERMS) < 0 && errno != EEXIST)
		return WEIR_FAIL_ERRNO(err, "cannot make the recorder's folder %s", folder);

	const int rc = weir_output_check(temporary_path(folder, path), NULL, 0, err);

	return rc == 0 ? 0
		       : WEIR_FAIL(err, -rc, "cannot write in the recorder's folder %s: %s", folder,
				   strerror(-rc));
}

static int write_frames(const struct weir_recording *recording, const char *path, uint64_t epoch_ns,
			struct weir_error *err)
{
	struct weir_capture *capture;
	const int rc = weir_capture_open(&capture, path, err);

	if (rc != 0)
		return rc;
	for (uint64_t n = weir_recording_first(recording); n < recording->frames; n++) {
		const struct weir_recorded_frame *frame = weir_recording_frame(recording, n);

		weir_capture_write_head(capture, frame->data, frame->held_bytes, frame->bytes,
					epoch_ns + frame->time_ps / WEIR_NS);
	}
	return weir_capture_close(capture, err);
}

static int sync_file(const char *path, struct weir_error *err)
{
	const int fd = open(path, O_WRONLY | O_CLOEXEC);
	const int rc = fd < 0 || fsync(fd) < 0
			       ? WEIR_FAIL_ERRNO(err, "cannot write the capture %s", path)
			       : 0;

	if (fd >= 0)
		close(fd);
	return rc;
}

/* As rename(), but it fails with EEXIST and does not replace. NFS has only the second way. */
static int rename_to_new(const char *from, const char *to)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return 0;
	return errno == EINVAL && link(from, to) == 0 ? unlink(from) : -1;
}

int weir_recording_save(const struct weir_recording *recording, const char *name, uint64_t epoch_ns,
			char path[PATH_MAX], struct weir_error *err)
{
	const char *folder = recording->spec->folder;
	char temporary[PATH_MAX];
	int rc = write_frames(recording, temporary_path(folder, temporary), epoch_ns, err);

	rc = rc ?: sync_file(temporary, err);
	for (unsigned int number = 1; rc == 0; number++) {
		snprintf(path, PATH_MAX, "%.*s/%.*s-%u.pcap", FOLDER_BYTES, folder,
			 2 * WEIR_NAME_BYTES, name, number);
		if (rename_to_new(temporary, path) == 0)
			return 0;
		if (errno != EEXIST)
			rc = WEIR_FAIL_ERRNO(err, "cannot write the capture %s", path);
	}
	unlink(temporary);
	return rc;
}
