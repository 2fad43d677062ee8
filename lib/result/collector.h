/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of weir_result_collect() share. */
#pragma once

#include <math.h>

#include "result/collect.h"
#include "result/fields_json.h"

/* The result so far, and the sums that its totals are made from. */
struct weir_collector {
	const struct weir_observed *observed;
	bool failed; /* something could not be added */
	json_t *shortfalls;
	json_t *zero_drop_reasons; /* borrowed from the first port that dropped nothing; or NULL */

	double worst_balance; /* the greatest max_over_mean of any router; or NAN */
	bool has_switches;
	bool verifies_icrc;
	bool may_have_overrun; /* a port obeyed pauses in software, and perhaps not soon enough */
	struct weir_port_counters ports;
	uint64_t drops[WEIR_DROPS];
	uint64_t lossless_link_drops;
	bool hides_classes; /* a port has lost frames on its link, where MACsec hides their class */
	uint64_t storms;
	uint64_t pause_lapses;

	struct weir_traffic_counters traffic;
	bool has_unfinished_jobs;
	uint64_t lost_frames;
	uint64_t lossless_lost_frames;
	bool may_hide_loss; /* a job with a peer may have lost frames that no host saw missing */
	bool sends_messages; /* some job does */
	double wait_share; /* of a job's mean latency or message time that was a wait for weir */
	const char *most_waiting_job; /* the job for which that share is greatest */
	double achieved_load; /* of the stream that was furthest short; NAN without one */
};

/* Each takes over the value. NAN and infinities are null. */
void weir_put(struct weir_collector *collector, json_t *object, const char *key, json_t *value);
void weir_put_count(struct weir_collector *collector, json_t *object, const char *key,
		    uint64_t count);
void weir_put_real(struct weir_collector *collector, json_t *object, const char *key, double value);
/* Null unless it was observed. */
void weir_put_count_if(struct weir_collector *collector, json_t *object, const char *key,
		       bool observed, uint64_t count);
/* Adds an empty object, and lends it. */
json_t *weir_put_object(struct weir_collector *collector, json_t *object, const char *key);
/* Adds each field of the table that a result shows. */
void weir_put_fields(struct weir_collector *collector, json_t *object, enum weir_field_owner owner,
		     const void *stats, bool on_switch);
/* Adds the least, the mean, the usual quantiles and the greatest of some times. */
void weir_put_times(struct weir_collector *collector, json_t *object, const char *key,
		    const struct weir_histogram *times_ps);

/* Notes a way in which weir itself fell short. */
void weir_add_shortfall(struct weir_collector *collector, const char *kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

void weir_collect_jobs(struct weir_collector *collector, json_t *jobs);
/*
 * Adds a job's goodput, with and without its warm-up. Both are null unless its arrivals were
 * `seen`.
 */
void weir_collect_goodput(struct weir_collector *collector, json_t *job,
			  const struct weir_job_spec *spec, const struct weir_job_report *report,
			  bool seen);
/* Adds what only a job of RC messages has. */
void weir_collect_messages(struct weir_collector *collector, json_t *job,
			   const struct weir_job_report *report);
/* Adds what a job with a fixed rate has. */
void weir_collect_rate(struct weir_collector *collector, json_t *job,
		       const struct weir_job_spec *spec, const struct weir_job_report *report);
void weir_collect_replay(struct weir_collector *collector, json_t *job,
			 const struct weir_job_spec *spec, const struct weir_job_report *report);
/* Notes how much of a job's times is weir's own lateness. */
void weir_collect_job_lateness(struct weir_collector *collector, const struct weir_job_spec *spec,
			       const struct weir_job_report *report);
/* After the jobs: adds to `tester` how late weir was, and a shortfall if that distorts figures. */
void weir_collect_lateness(struct weir_collector *collector, json_t *object);
/* Adds `exact`, if the lab has such rules. */
void weir_collect_exact(struct weir_collector *collector, json_t *result);
void weir_collect_nodes(struct weir_collector *collector, json_t *nodes);
/* After the jobs and the nodes. */
uint64_t weir_collect_unplanned_drops(const struct weir_collector *collector);
/* Likewise: adds a shortfall if those drops may come of weir obeying pauses too late. */
void weir_collect_late_pauses(struct weir_collector *collector);
/* After the jobs and the events: adds `warnings`. */
void weir_collect_warnings(struct weir_collector *collector, json_t *result);
/* After the nodes. */
void weir_collect_bottleneck(struct weir_collector *collector, json_t *bottleneck);
void weir_collect_series(struct weir_collector *collector, json_t *object);
