/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files that make up weir_result_collect() share. */
#pragma once

#include <glib.h>

#include "result/collect.h"
#include "result/fields_json.h"
#include "result/put.h"
#include "result/verdict.h"

/* What has been learned so far. The jobs are collected first, then the nodes, and then the rest. */
struct weir_collector {
	const struct weir_observed *observed;
	json_t *shortfalls;
	json_t *warnings;
	uint64_t pause_lapses;

	/* From the jobs. */
	struct weir_traffic_counters traffic; /* summed */
	uint64_t lost_frames;
	uint64_t lossless_lost_frames;
	bool has_unfinished_jobs;
	bool may_hide_loss; /* a job may have lost frames that no host of ours saw missing */
	bool is_paced_by_ports; /* a job sends messages, or a stream waits for credit */
	double wait_share; /* of a job's mean latency or message time that was a wait for weir */
	const char *most_waiting_job; /* the job for which that share is greatest */
	double achieved_load; /* of the stream that was furthest short; NAN without one */
	struct {
		const char *first_job;
		unsigned int jobs;
		uint64_t frames;
	} ignored_marks; /* ECN marks on RC jobs whose profile names no congestion control */

	/* From the nodes. */
	struct weir_port_counters ports; /* summed, like the next three */
	uint64_t drops[WEIR_DROPS];
	uint64_t lossless_link_drops;
	uint64_t storms;
	double worst_balance; /* the greatest max_over_mean of any router; or NAN */
	bool has_switches;
	bool verifies_icrc;
	bool may_have_overrun; /* a port obeyed pauses in software, and perhaps not soon enough */
	bool hides_classes; /* a port has lost frames on its link, where MACsec hides their class */
	GHashTable *shared_objects; /* from the bytes of some figures to their JSON */
};

/* Notes a way in which weir itself fell short, which makes the run invalid. */
void weir_add_shortfall(struct weir_collector *collector, enum weir_shortfall kind,
			const char *format, ...) __attribute__((format(printf, 3, 4)));

void weir_collect_jobs(struct weir_collector *collector, json_t *jobs);
void weir_collect_nodes(struct weir_collector *collector, json_t *nodes);
void weir_collect_bottleneck(const struct weir_collector *collector, json_t *bottleneck);
/* Adds `causes` to a result that has its jobs, events, totals and bottleneck. */
void weir_collect_causes(const struct weir_collector *collector, json_t *result);
/* The lossless drops that none of the run's own events, impairments and exact rules explains. */
uint64_t weir_collect_unplanned_drops(const struct weir_collector *collector);
/* Adds to the object `tester` how late weir was, and a shortfall if that distorts figures. */
void weir_collect_lateness(struct weir_collector *collector, json_t *object);
/* Adds a shortfall if frames may have been lost because weir obeyed pauses too late. */
void weir_collect_late_pauses(struct weir_collector *collector);

/* The rest are the parts of a job. */

/* Its goodput, with and without its warm-up. Both are null unless its arrivals were `seen`. */
void weir_collect_goodput(json_t *job, const struct weir_job_spec *spec,
			  const struct weir_job_report *report, bool seen);
/* What only a job of RC messages has. */
void weir_collect_messages(const struct weir_lab *lab, json_t *job,
			   const struct weir_job_report *report);
/* What only a job of a program has, and busbw over algbw of a collective. */
void weir_collect_program(json_t *job, const struct weir_job_report *report);
void weir_collect_inference(json_t *job, const struct weir_job_report *report);
double weir_bus_factor(const struct weir_job_spec *spec);
/* What a job with a fixed rate has. */
void weir_collect_rate(struct weir_collector *collector, json_t *job,
		       const struct weir_job_spec *spec, const struct weir_job_report *report);
void weir_collect_replay(struct weir_collector *collector, json_t *job,
			 const struct weir_job_spec *spec, const struct weir_job_report *report);
/* Its `telemetry`, if its frames may carry a trace. */
void weir_collect_telemetry(struct weir_collector *collector, json_t *job,
			    const struct weir_job_spec *spec, const struct weir_trace_sums *traces);
/* Notes how much of the job's times was a wait for weir. */
void weir_collect_job_lateness(struct weir_collector *collector, const struct weir_job_spec *spec,
			       const struct weir_job_report *report);
