/* SPDX-License-Identifier: BSD-3-Clause */
/* The traffic of the trimming tests. */
#include <inttypes.h>

#include "qualify/switch/trimming.h"

/* A stream's source port is this plus its index in the trial, so a trimmed frame names it. */
#define FIRST_SOURCE_PORT 0xc000
#define SPARE_FRAMES 64
/* Bursts grow to this many times what the lab says that the queue holds. */
#define REACH 16
/* A frame that has only lost its tag or its padding is not trimmed. */
#define LEAST_CUT_BYTES 8

void weir_trimming_reset(struct weir_trimming_load *load, uint32_t frame_bytes)
{
	load->frame_bytes = frame_bytes;
	load->trial = (struct weir_trial){0};
	load->trial.ports[WEIR_TRIMMING_RECEIVER].trimmed_below_bytes =
		frame_bytes - LEAST_CUT_BYTES;
}

void weir_trimming_add(struct weir_trimming_load *load, struct weir_trial_stream stream,
		       double share)
{
	stream.to = WEIR_TRIMMING_RECEIVER;
	stream.frame_bytes = load->frame_bytes;
	stream.udp = stream.traced = true;
	for (unsigned int i = 0; i < load->overload.senders; i++) {
		const unsigned int index = load->trial.stream_count;

		load->source_ports[index] = (uint16_t)(FIRST_SOURCE_PORT + index);
		stream.source_ports = &load->source_ports[index];
		stream.from = 1 + i;
		stream.rate_bps = (uint64_t)(share * (double)load->overload.rates_bps[i]);
		stream.frames = weir_ps_to_bytes(stream.duration_ps, stream.rate_bps) /
					weir_wire_bytes(stream.frame_bytes) +
				1;
		weir_trial_add_stream(&load->trial, stream);
	}
}

const struct weir_trial_stream *weir_trimming_stream_of(const struct weir_trimming_load *load,
							const struct weir_trimmed_record *frame)
{
	const unsigned int index = (uint16_t)(frame->src_port - FIRST_SOURCE_PORT);

	return index < load->trial.stream_count ? &load->trial.streams[index] : NULL;
}

uint64_t weir_trimming_queue_frames(const struct weir_case *c,
				    const struct weir_trimming_load *load, unsigned int priority)
{
	return weir_dut_threshold_bytes(c->tester, WEIR_TRIMMING_RECEIVER, priority, 1) /
	       weir_dut_charge_bytes(c->tester, load->frame_bytes);
}

uint64_t weir_trimming_fill_ps(const struct weir_case *c, const struct weir_trimming_load *load,
			       uint64_t frames)
{
	const uint64_t excess_bps =
		load->overload.total_bps - weir_tester_speed_bps(c->tester, WEIR_TRIMMING_RECEIVER);

	return weir_bytes_to_ps(frames * weir_wire_bytes(load->frame_bytes), excess_bps);
}

double weir_trimming_expected_share(const struct weir_case *c, unsigned int priority,
				    unsigned int other)
{
	const struct weir_class_spec *own =
		weir_dut_class(c->tester, WEIR_TRIMMING_RECEIVER, priority);
	const struct weir_class_spec *rival =
		weir_dut_class(c->tester, WEIR_TRIMMING_RECEIVER, other);

	if (own->strict || rival->strict)
		return own->strict && (!rival->strict || priority > other);
	return (double)own->weight / (own->weight + rival->weight);
}

const char *weir_trimming_check_rates(const struct weir_tester_setup *tester,
				      const struct weir_trial *trial)
{
	for (unsigned int i = 0; tester->live && i < trial->stream_count; i++) {
		if (trial->streams[i].fell_short)
			return "the tester could not send fast enough to keep the queue full";
	}
	return NULL;
}

int weir_trimming_run(struct weir_case *c, struct weir_trimming_load *load)
{
	load->trial.check_spoiled = weir_trimming_check_rates;
	return weir_case_run(c, &load->trial);
}

uint64_t weir_trimming_refused_frames(const struct weir_trial *trial)
{
	uint64_t frames = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		frames += weir_trial_lost_frames(&trial->streams[i]);
	return frames;
}

static double sent_bps(const struct weir_trial *trial)
{
	double sum_bps = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		sum_bps += trial->streams[i].sent_bps;
	return sum_bps;
}

/* For bursts of which nothing arrived trimmed. */
static int explain_no_trimming(struct weir_case *c, const struct weir_trimming_load *load)
{
	const char *port = weir_tester_name(c->tester, WEIR_TRIMMING_RECEIVER);
	const uint64_t lost_frames = weir_trimming_refused_frames(&load->trial);

	if (lost_frames > 0)
		weir_case_fail(c,
			       "the device dropped %" PRIu64 " frames for %s, and none arrived "
			       "trimmed",
			       lost_frames, port);
	else if (load->trial.streams[0].paused_ps > 0)
		weir_case_fail(c, "the device paused the class instead of trimming its frames");
	else if (weir_trimming_check_rates(c->tester, &load->trial) != NULL)
		return WEIR_FAIL(c->err, EAGAIN, "%s",
				 weir_trimming_check_rates(c->tester, &load->trial));
	else
		weir_case_fail(c,
			       "%s sent to %s never filled its queue: the port is faster, or its "
			       "threshold far higher, than the lab says",
			       WEIR_SHOW_RATE(sent_bps(&load->trial)), port);
	return 0;
}

/* A tester that is a little late still fills the queue, so its rates are not held to here. */
static int overflow(struct weir_case *c, struct weir_trimming_load *load)
{
	const uint64_t frames = weir_trimming_queue_frames(c, load, c->priority) + SPARE_FRAMES;

	weir_trimming_reset(load, load->frame_bytes);
	weir_trimming_add(
		load,
		(struct weir_trial_stream){
			.priority = c->priority,
			.duration_ps = weir_trimming_fill_ps(c, load, load->times * frames),
		},
		1);
	return weir_case_run(c, &load->trial);
}

int weir_trimming_begin(struct weir_case *c, struct weir_trimming_load *load)
{
	const struct weir_tester_setup *tester = c->tester;

	load->trim = &weir_dut_class(tester, WEIR_TRIMMING_RECEIVER, c->priority)->trim;
	if (!weir_overload_init(&load->overload, tester)) {
		weir_case_skip(c, "the other ports are too slow to overload %s",
			       weir_tester_name(tester, WEIR_TRIMMING_RECEIVER));
		return 0;
	}
	load->frame_bytes = weir_load_longest_frame_bytes(tester, 1 + load->overload.senders);
	if (load->frame_bytes < load->trim->size_bytes + 2U * LEAST_CUT_BYTES) {
		weir_case_skip(c, "the MTU allows no frame that is clearly longer than trim.size");
		return 0;
	}
	for (load->times = 2; load->times <= REACH; load->times *= 2) {
		const int rc = overflow(c, load);

		if (rc != 0 || weir_trimming_seen(load)->trimmed_count >= SPARE_FRAMES / 2)
			return rc;
		if (weir_trimming_refused_frames(&load->trial) >= SPARE_FRAMES / 2)
			break;
	}
	return weir_trimming_seen(load)->trimmed_count > 0 ? 0 : explain_no_trimming(c, load);
}
