/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/rc_load.h"

#include <inttypes.h>

#include "base/assert.h"
#include "qualify/harness/fabric.h"
#include "qualify/harness/nic_limits.h"
#include "wire/roce.h"

#define LEAST_PMTU_BYTES 256
/* What the profile's reader wants an MTU to have beyond the PMTU, with IPv6. */
#define PMTU_MARGIN_BYTES 84
#define PROBE_FRAMES 400
#define LEAST_SHARE 0.9
#define LIVE_LEAST_SHARE 0.8
#define TOLERATED_LATENESS 0.05

/* How many switches a frame may cross. */
static uint64_t switches_of(const struct weir_tester_setup *tester)
{
	return weir_tester_crosses_fabric(tester) ? tester->fabric->hops + 1 : 1;
}

uint64_t weir_rc_slowest_bps(const struct weir_tester_setup *tester)
{
	return RTE_MIN(weir_load_line_bps(tester, tester->port_count),
		       weir_tester_crosses_fabric(tester) ? tester->fabric->speed_bps : UINT64_MAX);
}

/* An RC timeout so long that neither a full buffer nor a stall causes a retransmission. */
static uint64_t timeout_ps(const struct weir_tester_setup *tester)
{
	return 20 * weir_load_span_ps(tester) +
	       2 * switches_of(tester) *
		       weir_bytes_to_ps(tester->dut->sw.buffer.size_bytes,
					weir_rc_slowest_bps(tester));
}

static uint64_t retransmitted_frames(const struct weir_rc_load *load)
{
	uint64_t frames = 0;

	for (unsigned int i = 0; i < load->job_count; i++)
		frames += load->trial.jobs[i].traffic.counters.retransmitted_frames;
	return frames;
}

const char *weir_rc_overran_pause(const struct weir_tester_setup *tester,
				  const struct weir_trial *trial)
{
	for (unsigned int i = 0; i < tester->port_count; i++) {
		if (weir_tester_capabilities(tester, i).obeys_late &&
		    trial->ports[i].pause_count > 0)
			return "frames were lost, and the tester obeys pauses in software, which "
			       "may be too late for the headroom: give its NICs pfc = \"hardware\"";
	}
	return NULL;
}

static const char *overran_pause(const struct weir_tester_setup *tester,
				 const struct weir_trial *trial)
{
	return retransmitted_frames((const struct weir_rc_load *)trial) > 0
		       ? weir_rc_overran_pause(tester, trial)
		       : NULL;
}

json_t *weir_rc_describe_transport(const struct weir_tester_setup *tester)
{
	const bool is_reordered = weir_tester_crosses_fabric(tester) && tester->fabric->reorders;

	/* A test's frames are plain RoCE, whether or not the lab's hosts have telemetry. */
	return json_pack("{s:i, s:o, s:b, s:o*}", "pmtu", (int)weir_rc_pmtu_bytes(tester),
			 "timeout", json_sprintf("%" PRIu64 "ns", timeout_ps(tester) / WEIR_NS),
			 "out_of_order", is_reordered, "telemetry",
			 tester->lab->telemetry_bytes != 0 ? json_false() : NULL);
}

static json_t *describe_job(const struct weir_tester_setup *tester, const char *class,
			    const struct weir_rc_job *job)
{
	json_t *senders = json_array(), *transport = weir_rc_describe_transport(tester);

	for (unsigned int i = job->first; i < job->first + job->count; i++)
		json_array_append_new(senders, json_sprintf("%s:0", weir_tester_name(tester, i)));
	if (job->describe_transport != NULL)
		json_object_update_new(transport, job->describe_transport(tester));
	return json_pack(
		"{s:s, s:s, s:o, s:o*, s:I, s:o, s:o}", "class", class, "pattern",
		job->allreduce ? "allreduce" : "incast", job->allreduce ? "ranks" : "from", senders,
		"to", job->allreduce ? NULL : json_sprintf("%s:0", weir_tester_name(tester, 0)),
		"size", (json_int_t)job->size_bytes, "start",
		json_sprintf("%" PRIu64 "ns", job->start_ps / WEIR_NS), "transport", transport);
}

static json_t *describe_jobs(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct weir_rc_load *load = (const struct weir_rc_load *)trial;
	const char *class = tester->lab->classes[load->priority].name;
	json_t *jobs = json_object();

	for (unsigned int i = 0; i < load->job_count; i++) {
		char name[WEIR_NAME_BYTES];

		snprintf(name, sizeof(name), "job%u", i);
		json_object_set_new(jobs, name, describe_job(tester, class, &load->jobs[i]));
	}
	return jobs;
}

void weir_rc_add(struct weir_rc_load *load, const struct weir_case *c, struct weir_rc_job job)
{
	WEIR_ASSERT(load->job_count < WEIR_TRIAL_JOBS);
	load->jobs[load->job_count++] = job;
	load->priority = c->priority;
	load->trial.describe_jobs = describe_jobs;
	load->trial.check_spoiled = overran_pause;
}

uint32_t weir_rc_pmtu_bytes(const struct weir_tester_setup *tester)
{
	const struct weir_load_sizes sizes =
		weir_load_sizes(tester, tester->port_count, UINT32_MAX);
	uint32_t bytes = WEIR_MAX_PMTU_BYTES;

	while (bytes > LEAST_PMTU_BYTES &&
	       weir_tester_l2_bytes(tester, 0) + PMTU_MARGIN_BYTES + bytes > sizes.bytes[0])
		bytes /= 2;
	return bytes;
}

double weir_rc_efficiency(const struct weir_tester_setup *tester)
{
	const uint32_t bytes = weir_rc_pmtu_bytes(tester);
	const bool v4 = tester->lab->nodes[tester->hosts[0]].host.ip.version == 4;

	return (double)bytes /
	       weir_wire_bytes(weir_tester_l2_bytes(tester, 0) +
			       (v4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES) + WEIR_UDP_BYTES +
			       WEIR_BTH_BYTES + bytes + WEIR_ICRC_BYTES);
}

void weir_rc_watch(struct weir_rc_load *load, const struct weir_tester_setup *tester,
		   uint64_t length_ps)
{
	const uint32_t frame_bytes = weir_tester_min_frame_bytes(tester, 0);

	load->trial.limit_ps = 20 * length_ps + timeout_ps(tester);
	if (!tester->live || load->trial.stream_count > 0)
		return;
	weir_load_add(&load->trial, tester,
		      (struct weir_trial_stream){
			      .to = 1,
			      .frame_bytes = frame_bytes,
			      .frames = PROBE_FRAMES,
			      .rate_bps = RTE_MIN(weir_muldiv(UINT64_C(8) * PROBE_FRAMES *
								      weir_wire_bytes(frame_bytes),
							      WEIR_S, length_ps) +
							  1,
						  weir_load_line_bps(tester, 2) / 100),
		      });
}

bool weir_rc_tester_was_late_for(const struct weir_tester_setup *tester,
				 const struct weir_trial *trial, uint64_t sending_ps)
{
	for (unsigned int i = 0; tester->live && i < tester->port_count; i++) {
		if ((double)trial->ports[i].counters->late_ps >
		    TOLERATED_LATENESS * (double)sending_ps)
			return true;
	}
	return false;
}

bool weir_rc_tester_was_late(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	return weir_rc_tester_was_late_for(tester, trial, trial->jobs[0].elapsed_ps);
}

double weir_rc_goodput_bps(const struct weir_job_report *job)
{
	return 8 * (double)job->traffic.counters.delivered_bytes / weir_seconds(job->elapsed_ps);
}

static bool was_fast(const struct weir_tester_setup *tester, const struct weir_rc_load *load)
{
	return weir_rc_goodput_bps(&load->trial.jobs[0]) >=
	       (tester->live ? LIVE_LEAST_SHARE : LEAST_SHARE) * load->ceiling_bps;
}

bool weir_rc_went_well(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct weir_job_report *job = &trial->jobs[0];

	return job->finished && job->traffic.counters.retransmitted_frames == 0 &&
	       (was_fast(tester, (const struct weir_rc_load *)trial) ||
		weir_rc_tester_was_late(tester, trial));
}

void weir_rc_judge_loss(struct weir_case *c, const struct weir_rc_load *load)
{
	const uint64_t frames = retransmitted_frames(load);

	weir_case_expect_none(c, "retransmitted_frames", frames);
	if (frames > 0)
		weir_case_fail(c, "a lossless class lost frames, and %" PRIu64 " were sent again",
			       frames);
}

void weir_rc_judge(struct weir_case *c, const struct weir_rc_load *load, const char *what,
		   const char *key, unsigned int ranks)
{
	const struct weir_job_report *job = &load->trial.jobs[0];

	weir_case_measured(c, key, weir_rc_goodput_bps(job) / ranks, NAN);
	weir_case_expected(c, key, load->ceiling_bps / ranks);
	weir_rc_judge_loss(c, load);
	if (!job->finished) {
		weir_case_fail(c, "the writes did not finish: %s", job->failure.text);
		return;
	}
	if (was_fast(c->tester, load))
		return;

	const char *found = WEIR_SHOW_RATE(weir_rc_goodput_bps(job) / ranks);

	if (weir_rc_tester_was_late(c->tester, &load->trial))
		weir_case_skip(c, "%s is at least %s, limited by the tester", what, found);
	else
		weir_case_fail(c, "%s is %s, and the ports allow %s", what, found,
			       WEIR_SHOW_RATE(load->ceiling_bps / ranks));
}

uint64_t weir_rc_add_incast(struct weir_rc_load *load, const struct weir_case *c,
			    unsigned int first, unsigned int count)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint64_t egress_bps = RTE_MIN(weir_tester_speed_bps(tester, 0),
					    count * weir_load_line_bps(tester, first + count));
	/* A sender is paused only once each switch on its way is full. */
	const uint64_t size_bytes =
		RTE_MAX((2 + 2 * switches_of(tester)) *
				weir_dut_threshold_bytes(tester, first, c->priority, count),
			weir_ps_to_bytes(4 * weir_load_span_ps(tester), egress_bps) / count);

	weir_rc_add(load, c,
		    (struct weir_rc_job){.first = first, .count = count, .size_bytes = size_bytes});
	load->ceiling_bps = weir_rc_efficiency(tester) * (double)egress_bps;
	return weir_bytes_to_ps(count * size_bytes, (uint64_t)load->ceiling_bps);
}
