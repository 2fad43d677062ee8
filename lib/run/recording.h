/* SPDX-License-Identifier: BSD-3-Clause */
/* Saves a recorder's recordings as nanosecond pcap files. */
#pragma once

#include "base/error.h"
#include "port/recorder.h"

/* Makes the folder if it is not there, and fails unless files can be made in it. */
int weir_recording_check_folder(const char *folder, struct weir_error *err);

/*
 * Writes FOLDER/NAME-N.pcap with the lowest N that is free, and sets `path` to that. The file
 * appears whole or not at all. `epoch_ns` is the Unix time at which the lab's clock began.
 */
int weir_recording_save(const struct weir_recording *recording, const char *name, uint64_t epoch_ns,
			char path[PATH_MAX], struct weir_error *err);
