/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/lateness.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "result/collector.h"
#include "result/value.h"
#include "spec/credit_plan.h"

const char *weir_lateness_advice(const char *links)
{
	/* A device keeps real time, whatever the lab's clock does. */
	return strcmp(links, "ring") == 0 || strcmp(links, "memif") == 0
		       ? "try --slowdown"
		       : "try a lower speed, or give each worker its own CPU with --lcores";
}

/* What share of the mean of `times_ps` is a wait, given the sum of all received frames' waits. */
static double wait_share(const struct weir_lateness *lateness, uint64_t wait_ps,
			 const struct weir_histogram *times_ps)
{
	if (lateness->host_frames == 0 || times_ps->count == 0)
		return 0;

	const double mean_wait_ps = (double)wait_ps / (double)lateness->host_frames;

	return mean_wait_ps / fmax(mean_wait_ps, (double)weir_histogram_mean(times_ps) + 1);
}

void weir_collect_job_lateness(struct weir_collector *c, const struct weir_job_spec *spec,
			       const struct weir_job_report *report)
{
	const struct weir_lateness *lateness = &c->observed->tester.lateness;
	const bool sends_messages = spec->pattern != WEIR_PATTERN_STREAM;
	/* A frame's latency ends when it arrives, however late its host notices it. */
	const double latency_share =
		wait_share(lateness, lateness->switch_wait_ps, &report->traffic.latency_ps);
	/* A message waits on its way there, and so does its acknowledgement. */
	const double message_share =
		sends_messages ? wait_share(lateness,
					    2 * (lateness->switch_wait_ps + lateness->host_wait_ps),
					    &report->message_ps)
			       : 0;

	c->is_paced_by_ports |=
		sends_messages ||
		(weir_lab_credited(&c->observed->spec->lab) >> spec->priority & 1) != 0;
	if (fmax(latency_share, message_share) <= c->wait_share)
		return;
	c->wait_share = fmax(latency_share, message_share);
	c->most_waiting_job = spec->name;
}

void weir_collect_lateness(struct weir_collector *c, json_t *object)
{
	const struct weir_tester *tester = &c->observed->tester;
	const struct weir_lateness *lateness = &tester->lateness;
	const char *advice = weir_lateness_advice(tester->links);
	const double lost_share = fmin(
		(double)lateness->lost_ps / ((double)weir_observed_active_ps(c->observed) + 1), 1);

	if (c->is_paced_by_ports && lost_share > WEIR_TOLERATED_PORT_LOSS)
		weir_add_shortfall(
			c, WEIR_SHORTFALL_LOAD,
			"weir could not keep up, and a port lost %.1f%% of its sending time; %s",
			100 * lost_share, advice);
	if (c->wait_share > WEIR_TOLERATED_DISTORTION)
		weir_add_shortfall(c, WEIR_SHORTFALL_LOAD,
				   "frames waited for weir, and that wait is %.0f%% of the times "
				   "measured for job %s; %s",
				   100 * c->wait_share, c->most_waiting_job, advice);
	if (c->observed->workload != NULL && lateness->overrun_frames > 0)
		weir_add_shortfall(c, WEIR_SHORTFALL_LOAD,
				   "weir was late with pauses, and accepted %" PRIu64
				   " frames that would not have fitted in the lab's switches; %s",
				   lateness->overrun_frames, advice);
	if (lateness->kept_overflows > 0)
		weir_add_shortfall(
			c, WEIR_SHORTFALL_LOAD,
			"a switch port that runs on several workers kept frames that would not "
			"have fitted in its headroom; try more headroom, or nic.queues = 1");
	weir_put(object, "lockstep", json_boolean(tester->lockstep));
	weir_put_real(object, "clock_stopped_s", tester->clock_stopped_s);
	weir_put_real(object, "lateness_s", weir_seconds(lateness->lost_ps));
	weir_put_count(object, "late_frames", lateness->late_frames);
	weir_put_real(object, "distortion", fmax(lost_share, c->wait_share));
}

void weir_collect_late_pauses(struct weir_collector *c)
{
	if (c->observed->workload == NULL || !c->may_have_overrun ||
	    weir_collect_unplanned_drops(c) == 0)
		return;
	weir_add_shortfall(c, WEIR_SHORTFALL_PAUSE_LAPSE,
			   "lossless frames were lost, and weir obeyed pauses in software, which "
			   "may be too late for the headroom; set pfc = \"hardware\" on weir's "
			   "NICs, or give the switch more headroom");
}

double weir_lateness_allowance(const json_t *result, const char *path, double value, bool too_high)
{
	const json_t *tester = json_object_get(result, "tester");
	const double late_frames = (double)weir_result_count(tester, "late_frames");
	const double distortion = weir_result_real(tester, "distortion");
	const double in_proportion = fabs(value) * distortion;
	const enum weir_meaning meaning = weir_result_meaning(path);

	/* These groups hold no measurement of the traffic. */
	if (json_is_true(json_object_get(tester, "lockstep")) ||
	    fnmatch("@(tester|lab|profile|dut).*", path, FNM_EXTMATCH) == 0)
		return 0;
	/* Lateness shortens no time, but it lowers rates and what is done in a given time. */
	if (!too_high)
		return meaning == WEIR_MEANS_TIME || meaning == WEIR_MEANS_WORST_TIME
			       ? 0
			       : in_proportion / (1 - distortion);
	switch (meaning) {
	case WEIR_MEANS_PEAK_DEPTH: /* frames that a switch takes in late come in a burst */
		return in_proportion + late_frames * WEIR_MAX_FRAME_BYTES;
	case WEIR_MEANS_CONGESTION:
		return in_proportion + late_frames;
	case WEIR_MEANS_WORST_TIME: /* one stall is enough for that */
		return in_proportion + weir_result_real(tester, "longest_poll_gap_s") /
					       weir_result_real(result, "slowdown");
	case WEIR_MEANS_TIME:
		return in_proportion;
	default:
		return 0;
	}
}
