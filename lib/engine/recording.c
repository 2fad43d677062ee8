/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/recording.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/wall_clock.h"
#include "capture/writer.h"
#include "engine/network.h"
#include "os/output.h"
#include "os/spool.h"
#include "os/system.h"

/* What a file's name may add to its folder's. */
#define NAME_BYTES (2 * WEIR_NAME_BYTES + 32)
#define FOLDER_BYTES (PATH_MAX - NAME_BYTES)
#define SLEEP_US 200

/* It has its own copy of everything, since its thread may be left behind on a stalled disk. */
struct weir_saving {
	struct weir_recording recording;
	struct weir_recorder_spec spec;
	char name[2 * WEIR_NAME_BYTES];
	uint64_t epoch_ns;
	pthread_t thread;
	/* Set by the thread as it ends, and by the caller. Whichever is second frees the struct. */
	atomic_bool is_released;
	int status;
	char path[PATH_MAX];
	struct weir_error err;
	_Alignas(uint64_t) uint8_t ring[];
};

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
	const int rc = weir_capture_open(&capture, path, NULL, err);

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

/* Like rename(), but fails with EEXIST instead of replacing. NFS needs the link() fallback. */
static int rename_to_new(const char *from, const char *to)
{
	if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
		return 0;
	return errno == EINVAL && link(from, to) == 0 ? unlink(from) : -1;
}

static int save(const struct weir_recording *recording, const char *name, uint64_t epoch_ns,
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

static void *save_in_thread(void *argument)
{
	struct weir_saving *saving = argument;

	saving->status = save(&saving->recording, saving->name, saving->epoch_ns, saving->path,
			      &saving->err);
	if (atomic_exchange(&saving->is_released, true))
		free(saving);
	return NULL;
}

int weir_saving_start(struct weir_saving **saving, const struct weir_recording *recording,
		      const char *name, uint64_t epoch_ns, struct weir_error *err)
{
	const struct weir_recorder_spec *spec = recording->spec;
	const uint64_t frames =
		RTE_MIN(recording->frames, (uint64_t)spec->before_frames + spec->after_frames);
	const size_t ring_bytes = frames * weir_recorded_frame_bytes(spec);
	struct weir_saving *made = calloc(1, sizeof(*made) + ring_bytes);

	*saving = NULL;
	if (made == NULL)
		return WEIR_NO_MEMORY(err);
	made->spec = *spec;
	made->recording = (struct weir_recording){
		.frames = recording->frames,
		.frames_before = recording->frames_before,
		.spec = &made->spec,
		.ring = memcpy(made->ring, recording->ring, ring_bytes),
	};
	made->epoch_ns = epoch_ns;
	snprintf(made->name, sizeof(made->name), "%s", name);

	const int error = pthread_create(&made->thread, NULL, save_in_thread, made);

	if (error == 0) {
		*saving = made;
		return 0;
	}
	free(made);
	return WEIR_FAIL(err, error, "cannot save a recording of %s: %s", name, strerror(error));
}

bool weir_saving_is_done(const struct weir_saving *saving)
{
	return saving->is_released;
}

int weir_saving_finish(struct weir_saving *saving, const volatile sig_atomic_t *stop,
		       char path[PATH_MAX], struct weir_error *err)
{
	const pthread_t thread = saving->thread;
	double since_s = weir_wall_s();

	while (!saving->is_released && weir_wall_s() - since_s < WEIR_SPOOL_PATIENCE_S) {
		usleep(SLEEP_US);
		if (stop == NULL || *stop == 0)
			since_s = weir_wall_s();
	}
	if (!atomic_exchange(&saving->is_released, true)) {
		pthread_detach(thread);
		return WEIR_FAIL(err, ETIME,
				 "cannot save a recording: the recorder's folder had stalled when "
				 "the run ended");
	}
	pthread_join(thread, NULL);

	const int status = saving->status;

	memcpy(path, saving->path, PATH_MAX);
	*err = saving->err;
	free(saving);
	return status;
}
