/* SPDX-License-Identifier: BSD-3-Clause */
/* The event log as JSON lines: written to a file, streamed to clients, and the latest few kept. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "control/server.h"
#include "os/spool.h"

#define WEIR_RECENT_EVENTS 256

struct weir_recent_event {
	char *line;
	char kind[24];
};

/* One that is all zeros may be closed. */
struct weir_events {
	struct weir_recent_event recent[WEIR_RECENT_EVENTS]; /* oldest first */
	unsigned int count;
	bool live;
	const char *path;
	int fd;
	struct weir_spool *spool; /* or NULL */
	uint64_t missed_lines; /* dropped since the file's last line, and not yet reported in it */
};

/*
 * `path` may be NULL. Live, a file that is far behind misses lines; a simulation waits for it,
 * until the run's `stop` is set.
 */
int weir_events_init(struct weir_events *events, const char *path, bool live,
		     const volatile sig_atomic_t *stop, struct weir_error *err);
int weir_events_close(struct weir_events *events, struct weir_error *err);

/* `server` may be NULL. */
void weir_events_add(struct weir_events *events, struct weir_server *server, const json_t *entry);

/* The lines that are kept, oldest first, each with its newline. NULL after the last. */
const char *weir_events_recent(const struct weir_events *events, unsigned int index);
