/* SPDX-License-Identifier: BSD-3-Clause */
/* What a lab's `watch` adds to a network, as the main thread sees it. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "engine/sflow_agent.h"
#include "flow/tracker.h"
#include "port/log.h"
#include "port/port.h"

struct weir_network;

/* Each is NULL unless the port has it. */
struct weir_watched_port {
	struct weir_tracker *tracker;
	struct weir_recorder *recorder;
	struct weir_queue_monitor
		*monitor; /* every switch port has one in a run that serves metrics */
	json_t *files; /* that its recorder has saved */
	uint64_t unsaved; /* recordings */
};

struct weir_watch {
	struct weir_watched_port *ports; /* by index in the lab; NULL if the run is unwatched */
	bool is_live;
	/* A live runner sets these two once its clock runs. */
	uint64_t epoch_ns; /* the date of time zero */
	struct weir_link_status links;
	struct weir_sflow_agent *agent; /* or NULL */
	unsigned int recorders;
	unsigned int files;
	struct weir_saving *saving; /* the recording that is being written, or NULL */
	struct weir_log_entry saved; /* what to log once it is */
	bool is_stalled; /* its disk is, so no more are tried */
	int failure; /* the first, of saving a recording */
	struct weir_error why;
};

/* Returns 0 or -ENOMEM. */
int weir_watch_init(struct weir_network *network, bool live);
/* Takes one that is all zeros. */
void weir_watch_free(struct weir_network *network);

/* Gives a port of ours what the lab asks for. */
int weir_watch_attach(struct weir_network *network, uint32_t index, struct weir_error *err);

/* Saves the recordings that are complete, live without waiting, and sends the samples that wait. */
void weir_watch_poll(struct weir_network *network);
/* Once no worker runs, and after a poll: ends what is still open. */
void weir_watch_finish(struct weir_network *network, uint64_t now_ps);

/* Adds to a result of weir_result_collect(). Returns false without memory. */
bool weir_watch_report(const struct weir_network *network, json_t *result);
/* A port's `qps` in a result, from a settled tracker. NULL without memory. */
json_t *weir_qps_json(const struct weir_tracker *tracker, const struct weir_qps_spec *spec);
