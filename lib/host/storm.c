/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/storm.h"

#include "host/state.h"
#include "wire/pfc.h"

struct weir_storm {
	struct weir_flow_end end;
	struct weir_sender sender;
	const struct weir_job_spec *job;
	uint64_t pause_ps;
	uint64_t interval_ps;
	uint64_t last_ps; /* of its last frame, or its start */
	uint64_t end_ps;
	struct weir_storm_report report;
	void (*finished)(void *context, uint64_t now_ps);
	void *context;
};

static void note_gap(struct weir_storm *storm, uint64_t until_ps)
{
	uint64_t gap_ps = until_ps - storm->last_ps;

	storm->report.longest_gap_ps = RTE_MAX(storm->report.longest_gap_ps, gap_ps);
	/* In virtual time a late pause is not a lapse: a real NIC's would be delayed too. */
	storm->report.lapses += storm->end.host->port.attachment.may_be_late &&
				storm->interval_ps < storm->pause_ps && gap_ps > storm->pause_ps;
	storm->last_ps = until_ps;
}

static struct rte_mbuf *make(struct weir_storm *storm, uint16_t quanta, uint64_t now_ps)
{
	const struct weir_storm_spec *spec = &storm->job->storm;
	struct rte_mbuf *frame = weir_port_make_pfc(&storm->end.host->port, spec->priorities,
						    spec->priorities, quanta);

	if (frame == NULL)
		return NULL;
	if (spec->form == WEIR_STORM_LINK_PAUSE)
		weir_pfc_make_link_pause(weir_frame_data(frame), quanta);
	else if (spec->form == WEIR_STORM_EMPTY_VECTOR)
		weir_pfc_clear_vector(weir_frame_data(frame));
	else if (spec->form == WEIR_STORM_ZERO_SOURCE)
		WEIR_PUT(weir_frame_data(frame), ether, src, 0);
	if (storm->report.frames++ == 0)
		storm->report.first_ps = now_ps;
	storm->report.last_ps = now_ps;
	return frame;
}

static uint64_t send(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_storm *storm = WEIR_CONTAINER(sender, struct weir_storm, sender);
	const struct weir_storm_spec *spec = &storm->job->storm;
	/* However late weir is, a storm has at least one frame. */
	const bool over = now_ps >= storm->end_ps && storm->report.frames > 0;

	if (!over || spec->release) {
		*frame = make(storm, over ? 0 : spec->quanta, now_ps);
		if (*frame == NULL)
			return weir_no_mbuf_retry_ps(now_ps);
	}
	note_gap(storm, over && !spec->release ? RTE_MAX(storm->end_ps, storm->last_ps) : now_ps);
	if (!over)
		return RTE_MIN(now_ps + storm->interval_ps, storm->end_ps);
	storm->finished(storm->context, storm->end_ps);
	return WEIR_NEVER;
}

static struct weir_storm *storm_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_storm, end);
}

static void start(struct weir_flow_end *end, uint64_t start_ps, uint64_t now_ps)
{
	struct weir_storm *storm = storm_of(end);

	storm->last_ps = start_ps;
	storm->end_ps = start_ps + storm->job->duration_ps;
	weir_sender_wake(end->host, &storm->sender, start_ps, now_ps);
}

static void cut_short(struct weir_flow_end *end, uint64_t now_ps)
{
	struct weir_storm *storm = storm_of(end);

	storm->end_ps = RTE_MIN(storm->end_ps, now_ps);
	weir_sender_wake(end->host, &storm->sender, now_ps, now_ps);
}

static void stop(struct weir_flow_end *end)
{
	weir_sender_stop(end->host, &storm_of(end)->sender);
}

static const struct weir_flow_end_ops ops = {.start = start, .cut_short = cut_short, .stop = stop};

struct weir_flow_end *weir_storm_create(struct weir_host *host, const struct weir_job_spec *job,
					void (*finished)(void *context, uint64_t now_ps),
					void *context)
{
	struct weir_storm *storm = weir_host_add_flow_end(host, &ops, sizeof(*storm));
	uint64_t pause_ps = weir_pfc_quanta_to_ps(job->storm.quanta, host->port.spec->speed_bps);

	if (storm == NULL)
		return NULL;
	*storm = (struct weir_storm){
		.end = storm->end,
		.sender = {.poll = send,
			   .class = WEIR_CONTROL_CLASS,
			   .subqueue = WEIR_SUBQUEUE_DATA},
		.job = job,
		.pause_ps = pause_ps,
		.interval_ps = job->storm.interval_ps != 0 ? job->storm.interval_ps : pause_ps / 4,
		.finished = finished,
		.context = context,
	};
	return &storm->end;
}

struct weir_storm_report weir_storm_report(const struct weir_flow_end *storm)
{
	return ((const struct weir_storm *)storm)->report;
}
