/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/watchers.h"

#include "engine/port_captures.h"
#include "live/live.h"
#include "live/qps.h"
#include "port/impair/exact_rules.h"

struct restart {
	struct weir_network *network;
	uint32_t port;
};

static void restart_port(void *context, struct weir_worker *worker)
{
	const struct restart *restart = context;
	struct weir_port *port = restart->network->ports[restart->port];

	if (port->attachment.worker != worker->index)
		return;
	if (restart->network->watch.ports != NULL)
		weir_watch_restart_port(restart->network, restart->port);
	weir_exact_rules_restart(port);
}

static bool has_anything_to_restart(const struct weir_lab *lab, uint32_t port)
{
	for (uint32_t i = 0; i < lab->exact_count; i++) {
		if (lab->exact_rules[i].port == port)
			return true;
	}
	return (lab->ports[port].watched & (WEIR_WATCH_QPS | WEIR_WATCH_RECORDER)) != 0;
}

void weir_live_restart_watchers(struct weir_live *live)
{
	struct weir_network *network = &live->network;
	const struct weir_lab *lab = &live->spec->lab;

	/* One port in each request, since a worker polls no link while it clears a table. */
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (network->ports[i] != NULL && has_anything_to_restart(lab, i))
			weir_live_ask_each(live, restart_port, &(struct restart){network, i});
		network->capture_totals[i] = (struct weir_capture_totals){0};
	}
	weir_watch_restart(network);
}

static void finish_recordings(void *context, struct weir_worker *worker)
{
	const struct weir_network *network = context;

	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		struct weir_recorder *recorder = network->watch.ports[i].recorder.active;

		if (recorder != NULL && network->ports[i]->attachment.worker == worker->index)
			weir_recorder_finish(recorder, worker->now_ps);
	}
}

void weir_live_finish_recordings(struct weir_live *live)
{
	if (live->network.watch.has_recorders)
		weir_live_ask_each(live, finish_recordings, &live->network);
}

bool weir_live_recordings_are_saved(struct weir_live *live)
{
	return weir_watch_save_recordings(&live->network, false);
}

bool weir_live_annotate(struct weir_live *live, json_t *result)
{
	struct weir_tracker *copies = weir_live_copy_qps(live);

	weir_watch_poll(&live->network);
	if (copies == NULL)
		return false;
	weir_watch_report(&live->network, copies, result);
	weir_port_captures_report(&live->network, result);
	weir_bgp_annotate(live->network.bgp, result);
	weir_live_free_qps(live, copies);
	return true;
}
