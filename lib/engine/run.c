/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/run.h"

#include <math.h>

#include "base/alloc.h"
#include "stats/log.h"

int weir_run_init(struct weir_run *run, const struct weir_profile *profile, json_t *settings,
		  unsigned int workers)
{
	*run = (struct weir_run){
		.profile = profile,
		.profile_settings = settings,
		.log = weir_log_json_new(),
		.statuses = weir_alloc_lines(workers, sizeof(*run->statuses)),
	};
	return run->log != NULL && run->statuses != NULL ? 0 : -ENOMEM;
}

void weir_run_free(struct weir_run *run)
{
	weir_series_free(&run->series);
	weir_workload_destroy(run->workload);
	json_decref(run->log);
	free(run->statuses);
	*run = (struct weir_run){0};
}

void weir_run_log(struct weir_run *run, json_t *entry)
{
	const double time_s = json_number_value(json_object_get(entry, "time_s"));
	json_t *own = json_copy(entry);

	if (json_object_set_new(own, "time_s",
				json_real(fmax(time_s - weir_seconds(run->start_ps), 0))) == 0)
		weir_log_json_add(run->log, own);
	json_decref(own);
}
