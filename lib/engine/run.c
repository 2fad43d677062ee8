/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/run.h"

#include <math.h>

#include "base/alloc.h"
#include "stats/log.h"
#include "stats/snapshot.h"

void weir_run_init(struct weir_run *run, const struct weir_profile *profile, json_t *settings,
		   unsigned int workers)
{
	*run = (struct weir_run){
		.profile = profile,
		.profile_settings = settings,
		.log = weir_log_json_new(),
		.statuses = weir_new_lines(workers, sizeof(*run->statuses)),
	};
}

void weir_run_free(struct weir_run *run)
{
	weir_series_free(&run->series);
	weir_workload_destroy(run->workload);
	json_decref(run->log);
	free(run->statuses);
	*run = (struct weir_run){0};
}

bool weir_run_misses_frames(const struct weir_run *run, unsigned int workers)
{
	uint64_t tx_frames = 0, rx_frames = 0;

	for (unsigned int w = 0; w < workers; w++) {
		rx_frames += run->statuses[w].rx_frames;
		tx_frames += run->statuses[w].tx_frames;
	}
	return rx_frames < tx_frames;
}

void weir_run_read_end(struct weir_run *run, unsigned int worker, uint64_t now_ps)
{
	if (run->statuses[worker].read_end_ps != 0)
		return;
	run->statuses[worker].read_end_ps = now_ps;
	run->series.parts[worker].has_left_ports = true;
	weir_snapshot_read_ports(run->ports_at_end, worker, 0, run->series.lab->port_count, now_ps);
}

void weir_run_log(struct weir_run *run, json_t *entry, unsigned int kept_changes)
{
	const double time_s = json_number_value(json_object_get(entry, "time_s"));
	json_t *own = json_copy(entry);

	json_object_set_new(own, "time_s",
			    json_real(fmax(time_s - weir_seconds(run->start_ps), 0)));
	weir_log_json_add(run->log, own, kept_changes);
	json_decref(own);
}
