/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes complete recordings from the ports' recorders, has them saved, and logs their files. */
#include "engine/network.h"
#include "engine/notice.h"
#include "engine/recording.h"
#include "stats/log.h"

static void announce(struct weir_network *network, struct weir_watched_port *port, const char *path)
{
	json_t *entry = weir_log_entry_json(&network->spec->lab, &network->watch.saved);

	json_array_append_new(port->recorder.files, json_string(path));
	json_object_set_new(entry, "file", json_string(path));
	weir_network_log(network, entry);
}

/* Only the first failure is told to the user. Later recordings are still tried. */
static void fail_to_save(struct weir_network *network, struct weir_watched_port *port, int status,
			 const struct weir_error *why)
{
	struct weir_watch *watch = &network->watch;

	port->recorder.earlier.missed_triggers++;
	if (watch->failure != 0)
		return;
	watch->failure = status;
	watch->why = *why;
	if (watch->is_live)
		weir_notice(&network->options->observer, "%s", why->text);
}

static void start_saving(struct weir_network *network, uint32_t index,
			 const struct weir_recording *recording)
{
	const struct weir_lab *lab = &network->spec->lab;
	const uint64_t first = weir_recording_first(recording);
	struct weir_watch *watch = &network->watch;
	char name[2 * WEIR_NAME_BYTES];
	struct weir_error why;

	if (watch->files >= recording->spec->max_files || watch->is_stalled) {
		watch->ports[index].recorder.earlier.missed_triggers++;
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

/* Saves a recorder's complete recordings. Returns false if it must wait for the disk. */
static bool save_from(struct weir_network *network, uint32_t index, struct weir_recorder *recorder,
		      bool may_wait)
{
	/* No more than it can hold at once, so that a busy worker cannot keep us here. */
	for (unsigned int n = 0; recorder != NULL && n < WEIR_RECORDINGS; n++) {
		const struct weir_recording *recording = weir_recorder_take(recorder);

		if (recording == NULL)
			break;
		if (!finish_saving(network, may_wait))
			return false;
		start_saving(network, index, recording);
		weir_recorder_release(recorder);
	}
	return true;
}

bool weir_watch_save_recordings(struct weir_network *network, bool may_wait)
{
	const struct weir_watch *watch = &network->watch;

	for (uint32_t i = 0; watch->has_recorders && i < network->spec->lab.port_count; i++) {
		struct weir_watched_recorder *recorder = &watch->ports[i].recorder;

		if (!save_from(network, i, recorder->retired, may_wait))
			return false;
		weir_recorder_destroy(recorder->retired);
		recorder->retired = NULL;
		if (!save_from(network, i, recorder->active, may_wait))
			return false;
	}
	return finish_saving(network, may_wait);
}
