/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/watch.h"

#include <stdlib.h>

#include "engine/network.h"
#include "engine/recording.h"
#include "engine/sflow_agent.h"
#include "port/monitor/qps.h"
#include "stats/log.h"
#include "switch/queue_monitor.h"

int weir_watch_init(struct weir_network *network, bool live)
{
	if (network->options->unwatched)
		return 0;
	network->watch.is_live = live;
	network->watch.ports =
		calloc(network->spec->lab.port_count, sizeof(struct weir_watched_port));
	return network->watch.ports != NULL ? 0 : -ENOMEM;
}

void weir_watch_free(struct weir_network *network)
{
	struct weir_watch *watch = &network->watch;
	char path[PATH_MAX];
	struct weir_error unreported;

	if (watch->saving != NULL)
		weir_saving_finish(watch->saving, network->options->stop, path, &unreported);
	for (uint32_t i = 0; watch->ports != NULL && i < network->spec->lab.port_count; i++) {
		free(watch->ports[i].monitor);
		json_decref(watch->ports[i].files);
	}
	free(watch->ports);
	weir_sflow_agent_destroy(watch->agent);
}

static int attach_qps(struct weir_network *network, uint32_t index, struct weir_error *err)
{
	struct weir_tracker *tracker =
		weir_qps_attach(network->ports[index], &network->spec->lab.watch.qps);

	if (tracker == NULL)
		return WEIR_NO_MEMORY(err);
	if (network->watch.is_live)
		weir_tracker_touch(tracker);
	network->watch.ports[index].tracker = tracker;
	return 0;
}

static int attach_recorder(struct weir_network *network, uint32_t index, struct weir_error *err)
{
	const struct weir_recorder_spec *spec = &network->spec->lab.watch.recorder;
	struct weir_watch *watch = &network->watch;
	struct weir_watched_port *port = &watch->ports[index];

	port->files = json_array();
	port->recorder = weir_recorder_attach(network->ports[index], spec, watch->is_live);
	if (port->files == NULL || port->recorder == NULL)
		return WEIR_NO_MEMORY(err);
	return watch->recorders++ == 0 ? weir_recording_check_folder(spec->folder, err) : 0;
}

static int attach_sampler(struct weir_network *network, uint32_t index, struct weir_error *err)
{
	struct weir_sflow_agent **agent = &network->watch.agent;
	const int rc = *agent != NULL ? 0
				      : weir_sflow_agent_create(agent, &network->spec->lab,
								network->workers, err);

	if (rc != 0 ||
	    weir_sflow_agent_attach(*agent, network->ports[index], network->options->seed) == 0)
		return rc;
	return WEIR_NO_MEMORY(err);
}

static int attach_monitor(struct weir_network *network, uint32_t index, struct weir_error *err)
{
	const struct weir_lab *lab = &network->spec->lab;
	const bool microbursts = (lab->ports[index].watched & WEIR_WATCH_MICROBURSTS) != 0;
	struct weir_queue_monitor *monitor = weir_queue_monitor_attach(
		network->ports[index], microbursts ? &lab->watch.microbursts : NULL);

	network->watch.ports[index].monitor = monitor;
	return monitor != NULL ? 0 : WEIR_NO_MEMORY(err);
}

int weir_watch_attach(struct weir_network *network, uint32_t index, struct weir_error *err)
{
	const struct weir_port_spec *port = &network->spec->lab.ports[index];
	unsigned int watched = port->watched;
	int rc = 0;

	if (network->watch.ports == NULL)
		return 0;
	if (network->watch.is_live && network->options->serves_metrics &&
	    network->switches[port->node] != NULL)
		watched |= WEIR_WATCH_DEPTHS;
	if ((watched & WEIR_WATCH_QPS) != 0)
		rc = attach_qps(network, index, err);
	if (rc == 0 && (watched & WEIR_WATCH_RECORDER) != 0)
		rc = attach_recorder(network, index, err);
	if (rc == 0 && (watched & WEIR_WATCH_SFLOW) != 0)
		rc = attach_sampler(network, index, err);
	if (rc == 0 && (watched & (WEIR_WATCH_MICROBURSTS | WEIR_WATCH_DEPTHS)) != 0)
		rc = attach_monitor(network, index, err);
	return rc;
}

static void announce(struct weir_network *network, struct weir_watched_port *port, const char *path)
{
	json_t *entry = weir_log_entry_json(&network->spec->lab, &network->watch.saved);

	json_array_append_new(port->files, json_string(path));
	json_object_set_new(entry, "file", json_string(path));
	weir_network_log(network, entry);
}

/* A failure is told once, and later recordings are still tried. */
static void fail_to_save(struct weir_network *network, struct weir_watched_port *port, int status,
			 const struct weir_error *why)
{
	const struct weir_run_observer *observer = &network->options->observer;
	struct weir_watch *watch = &network->watch;

	port->unsaved++;
	if (watch->failure != 0)
		return;
	watch->failure = status;
	watch->why = *why;
	if (watch->is_live && observer->notice != NULL)
		observer->notice(observer->context, why->text);
}

static void start_saving(struct weir_network *network, uint32_t index,
			 const struct weir_recording *recording)
{
	const struct weir_lab *lab = &network->spec->lab;
	const uint64_t first = weir_recording_first(recording);
	struct weir_watch *watch = &network->watch;
	char name[2 * WEIR_NAME_BYTES];
	struct weir_error why;

	if (watch->files >= lab->watch.recorder.max_files || watch->is_stalled) {
		watch->ports[index].unsaved++;
		return;
	}
	snprintf(name, sizeof(name), "%s.%s", lab->nodes[lab->ports[index].node].name,
		 lab->ports[index].name);
	watch->saved = (struct weir_log_entry){
		.time_ps = recording->trigger_ps,
		.port = &lab->ports[index],
		.detail = recording->cause,
		.values = {recording->frames - first, recording->frames_before - first},
		.kind = WEIR_LOG_capture_saved,
	};

	const int rc = weir_saving_start(&watch->saving, recording, name, watch->epoch_ns, &why);

	if (rc != 0)
		fail_to_save(network, &watch->ports[index], rc, &why);
}

/* Returns false if a recording is still being written. */
static bool finish_saving(struct weir_network *network, bool may_wait)
{
	struct weir_watch *watch = &network->watch;
	char path[PATH_MAX];
	struct weir_error why;

	if (watch->saving == NULL)
		return true;
	if (!may_wait && !weir_saving_is_done(watch->saving))
		return false;

	struct weir_watched_port *port =
		&watch->ports[watch->saved.port - network->spec->lab.ports];
	const int rc = weir_saving_finish(watch->saving, network->options->stop, path, &why);

	watch->saving = NULL;
	watch->is_stalled = rc == -ETIME;
	watch->files += rc == 0;
	if (rc == 0)
		announce(network, port, path);
	else
		fail_to_save(network, port, rc, &why);
	return true;
}

static void save_recordings(struct weir_network *network, uint32_t index, bool may_wait)
{
	struct weir_recorder *recorder = network->watch.ports[index].recorder;
	const struct weir_recording *recording;

	for (unsigned int n = 0; finish_saving(network, may_wait) && n < WEIR_RECORDINGS &&
				 (recording = weir_recorder_take(recorder)) != NULL;
	     n++) {
		start_saving(network, index, recording);
		weir_recorder_release(recorder);
	}
}

void weir_watch_poll(struct weir_network *network)
{
	const struct weir_watch *watch = &network->watch;

	if (watch->agent != NULL)
		weir_sflow_agent_poll(watch->agent, &watch->links);
	for (uint32_t i = 0; watch->recorders > 0 && i < network->spec->lab.port_count; i++) {
		if (watch->ports[i].recorder != NULL)
			save_recordings(network, i, !watch->is_live);
	}
}

void weir_watch_finish(struct weir_network *network, uint64_t now_ps)
{
	const struct weir_watch *watch = &network->watch;

	for (uint32_t i = 0; watch->ports != NULL && i < network->spec->lab.port_count; i++) {
		if (watch->ports[i].monitor != NULL)
			weir_queue_monitor_finish(watch->ports[i].monitor, now_ps);
		if (watch->ports[i].recorder != NULL) {
			weir_recorder_finish(watch->ports[i].recorder, now_ps);
			save_recordings(network, i, true);
		}
	}
	if (watch->agent != NULL)
		weir_sflow_agent_finish(watch->agent, &watch->links, now_ps);
}
