/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Watching and steering a run: the control socket, the TCP listener and the event stream. All of it
 * is for the main thread, through the run's observer. docs/reference/control.md describes it.
 */
#pragma once

#include <signal.h>

#include "engine/options.h"
#include "reader/loader.h"

struct weir_control;

/* Each of the three paths and addresses may be NULL. */
struct weir_control_options {
	const char *socket_path;
	const char *listen_address;
	const char *events_path; /* "-" is standard output */
	bool live;
	struct weir_event_loop *loop; /* needed with a socket or an address */
	const volatile sig_atomic_t *stop; /* the run's, or NULL */
	struct weir_spec_source source; /* of the spec; what it points to outlives the control */
};

/* `spec` is the run's own, and requests change it. Call the next two even on failure. */
int weir_control_open(struct weir_control **control, struct weir_spec *spec,
		      const struct weir_control_options *options, struct weir_error *err);
/* Takes no more requests. Fails if the file of events could not be written. Accepts NULL. */
int weir_control_stop(struct weir_control *control, struct weir_error *err);
/* After that: tells the open live pages of the judged result, which may be NULL. Accepts NULL. */
void weir_control_close(struct weir_control *control, json_t *result);

/* Such as "http://127.0.0.1:9100"; empty without a TCP listener. */
const char *weir_control_url(const struct weir_control *control);

/* Gives it the live runtime that requests are about. Call it before the event loop first runs. */
void weir_control_attach(struct weir_control *control, struct weir_runtime *runtime);
/* Passes an entry of the event log to the events file and to the clients that follow it. */
void weir_control_logged(struct weir_control *control, const json_t *entry);

/* Once attached: reads the lab's file again. If that fails, nothing has changed. */
int weir_control_reload(struct weir_control *control, struct weir_error *err);
