/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a page shows beyond a result: the wiring, the history of every port and job, and timelines.
 * It travels as the result's member `page`, which --json leaves out. Its only readers are
 * report/html and the scripts of the same weir, so its form may change.
 */
#pragma once

#include <jansson.h>

#include "spec/spec.h"
#include "stats/series.h"

/* The most text that a report's history takes. */
#define WEIR_HISTORY_BYTES 4000000

/* A new `page` with only the paths of the `lab` and the `profile`. */
json_t *weir_page_data_of_files(const struct weir_spec *spec);
/* Of a run, once its workload has stopped and its series is finished. */
void weir_page_data_add(json_t *result, const struct weir_spec *spec,
			const struct weir_series *series, uint64_t end_ps);
/* Of a qualification: only the lab's `links`. */
void weir_page_data_add_links(json_t *result, const struct weir_lab *lab);

/*
 * `nodes` has [name, whether it is a switch, how many ports] for each. The other three lists have
 * an item for each port, node by node: `ports` its name, `peers` an index or -1, and `speeds_mbps`.
 */
json_t *weir_wiring_json(const struct weir_lab *lab);
/* A row for each link, from the switch's side: `port`, `to`, `speed_bps`, `mtu_bytes`, `device`. */
json_t *weir_links_json(const struct weir_lab *lab);

/*
 * Every port and job over time, in about `most_bytes` of text. `ports` has a list for each measure,
 * with a line for each port of the wiring, and `jobs` has a line of goodput for each job by name.
 *
 * A line is null if it was not observed or was left out, and empty if it is all zeros. Otherwise it
 * is a step, a space, and two base64 digits for each value, which count such steps. To fit, all but
 * the `detailed_ports` have one value for `merged` intervals. If that is not enough, there are
 * `left_out_ports` and `left_out_jobs`.
 */
json_t *weir_history_json(const struct weir_series *series, const struct weir_profile *profile,
			  uint64_t end_ps, size_t most_bytes);

/*
 * A list with an object for each job that kept spans. Each of its `rows` is a rank, whose `spans`
 * are five numbers each: indexes into `lanes` and `names`, a start and a length in ns, and bytes.
 * `cut_s` is the time from which spans were left out, if any were. `jobs` are the result's.
 */
json_t *weir_timelines_json(const struct weir_spec *spec, const struct weir_workload *workload,
			    const json_t *jobs);
