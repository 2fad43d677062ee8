/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/data/page_data.h"

#include "result/put.h"
#include "text/json_text.h"

json_t *weir_page_data_of_files(const struct weir_spec *spec)
{
	return json_pack("{s:o, s:o}", "lab", weir_json_text("%s", spec->lab.path ?: ""), "profile",
			 weir_json_text("%s", spec->profile.path ?: ""));
}

void weir_page_data_add(json_t *result, const struct weir_spec *spec,
			const struct weir_series *series, uint64_t end_ps)
{
	json_t *page = weir_put(result, "page", weir_page_data_of_files(spec));

	weir_put(page, "wiring", weir_wiring_json(&spec->lab));
	weir_put(page, "history",
		 weir_history_json(series, &spec->profile, end_ps, WEIR_HISTORY_BYTES));
	if (series->workload != NULL)
		weir_put(page, "timelines",
			 weir_timelines_json(spec, series->workload,
					     json_object_get(result, "jobs")));
}

void weir_page_data_add_links(json_t *result, const struct weir_lab *lab)
{
	weir_put(weir_put_object(result, "page"), "links", weir_links_json(lab));
}
