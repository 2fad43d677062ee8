/* SPDX-License-Identifier: BSD-3-Clause */
/* Saves a recorder's recordings as nanosecond pcap files. */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "port/monitor/recorder.h"

/* Makes the folder if it is not there, and fails unless files can be made in it. */
int weir_recording_check_folder(const char *folder, struct weir_error *err);

struct weir_saving;

/*
 * Copies a recording, and has a thread of its own write FOLDER/NAME-N.pcap with the lowest N that
 * is free, so that a slow disk holds nothing up. The file appears whole or not at all. `epoch_ns`
 * is the Unix time at which the lab's clock began. Only one may be under way at a time.
 */
int weir_saving_start(struct weir_saving **saving, const struct weir_recording *recording,
		      const char *name, uint64_t epoch_ns, struct weir_error *err);
bool weir_saving_is_done(const struct weir_saving *saving);

/*
 * Waits for the file, sets `path` to its name, and frees `saving`. Once `stop`, which may be NULL,
 * is set, it gives up after WEIR_SPOOL_PATIENCE_S with -ETIME.
 */
int weir_saving_finish(struct weir_saving *saving, const volatile sig_atomic_t *stop,
		       char path[PATH_MAX], struct weir_error *err);
