/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/nic/nic_reading.h"

#include <math.h>

#include "qualify/harness/samples.h"

#define MAX_SAMPLES 256

#define FOR_EACH_RECORD(record, view) \
	for (const struct weir_nic_record *(record) = (view)->records; \
	     (record) < (view)->records + (view)->count; (record)++)

static double since_s(uint64_t then_ps, const struct weir_nic_record *now)
{
	return then_ps == WEIR_NEVER ? NAN : weir_seconds(now->at_ps - then_ps);
}

static bool is_request(const struct weir_nic_record *record)
{
	return record->kind <= WEIR_EXACT_REQUEST;
}

struct sender {
	struct weir_sender_reading reading;
	const struct weir_nic_record *target;
	unsigned int rounds;
	bool faulted;
	int32_t last_psn;
	int32_t highest_psn;
	int32_t acked_psn;
	int32_t goal_psn;
	int32_t next_resent_psn; /* all from the target up to this have been sent again */
	uint64_t active_ps;
	/* Of the present round. Each may be WEIR_NEVER. */
	uint64_t rewound_ps;
	uint64_t timer_ps;
	uint64_t nak_ps;
	bool asked;
};

static void rewind_to(struct sender *s, const struct weir_nic_record *frame)
{
	struct weir_sender_reading *r = &s->reading;

	if (r->rewinds == 0) {
		r->resumed_psn = frame->psn;
		r->resend_delay_s = since_s(s->nak_ps, frame);
	}
	if (s->nak_ps == WEIR_NEVER && r->timeout_count < WEIR_NIC_TIMEOUTS)
		r->timeouts[r->timeout_count++] = (struct weir_nic_timeout){
			.length_s = since_s(s->timer_ps, frame),
			.least_s = since_s(s->active_ps, frame),
			.most_s = since_s(s->rewound_ps, frame),
		};
	if (++r->rewinds <= s->rounds)
		s->goal_psn = s->highest_psn;
	s->rewound_ps = s->timer_ps = frame->at_ps;
	s->nak_ps = WEIR_NEVER;
	s->asked = false;
}

static void take_request(struct sender *s, const struct weir_nic_record *frame)
{
	struct weir_sender_reading *r = &s->reading;

	if (frame->psn <= s->last_psn && s->faulted)
		rewind_to(s, frame);
	if (frame->psn <= s->highest_psn && r->rewinds > 0) {
		r->resent_frames++;
		s->next_resent_psn += frame->psn == s->next_resent_psn;
		r->resent_target |= frame->psn == 0;
		r->changed_target |= frame->psn == 0 && (frame->opcode != s->target->opcode ||
							 frame->bytes != s->target->bytes);
	}
	if (frame->psn >= 0 && frame->ack_request && !s->asked) {
		s->asked = true;
		s->timer_ps = frame->at_ps;
	}
	s->last_psn = frame->psn;
	s->highest_psn = RTE_MAX(s->highest_psn, frame->psn);
}

static void take_ack(struct sender *s, const struct weir_nic_record *frame)
{
	if (frame->psn > s->acked_psn) {
		s->acked_psn = frame->psn;
		s->timer_ps = frame->at_ps;
	}
	if (frame->psn >= s->goal_psn && isnan(s->reading.recovery_s))
		s->reading.recovery_s = since_s(s->target->at_ps, frame);
}

struct weir_sender_reading weir_read_sender(const struct weir_nic_view *view,
					    struct weir_nic_plan plan)
{
	struct sender s = {
		.reading = {.resend_delay_s = NAN, .recovery_s = NAN},
		.target = view->records,
		.rounds = plan.rounds,
		.last_psn = -1,
		.acked_psn = INT32_MIN,
		.rewound_ps = WEIR_NEVER,
		.timer_ps = view->records[0].at_ps,
		.nak_ps = WEIR_NEVER,
	};

	FOR_EACH_RECORD(frame, view)
	{
		if (is_request(frame))
			take_request(&s, frame);
		else if (frame->kind == WEIR_EXACT_ACK && !frame->faulted)
			take_ack(&s, frame);
		else if (frame->kind == WEIR_EXACT_NAK && !frame->faulted)
			s.nak_ps = RTE_MIN(s.nak_ps, frame->at_ps);
		if (is_request(frame) || !frame->faulted)
			s.active_ps = frame->at_ps;
		s.faulted |= frame->faulted;
	}
	s.reading.went_back_n = s.next_resent_psn > s.goal_psn;
	return s.reading;
}

struct receiver {
	struct weir_receiver_reading reading;
	bool awaits_corrupt;
	int32_t missing_psn; /* the first, from the target on, that it has not been sent */
	int32_t acked_psn;
	uint64_t gap_ps;
	uint64_t given[WEIR_NIC_RECORDS / 64 + 1];
};

static void give(struct receiver *r, const struct weir_nic_record *frame)
{
	if (frame->psn < 0 || frame->psn >= WEIR_NIC_RECORDS)
		return;
	if (frame->psn == 0 && r->awaits_corrupt) {
		r->awaits_corrupt = false;
		return;
	}
	r->given[frame->psn / 64] |= UINT64_C(1) << frame->psn % 64;
	while ((r->given[r->missing_psn / 64] >> r->missing_psn % 64 & 1) != 0)
		r->missing_psn++;
	if (r->missing_psn == 0)
		r->gap_ps = RTE_MIN(r->gap_ps, frame->at_ps);
}

static void hear_nak(struct receiver *r, const struct weir_nic_record *frame)
{
	if (weir_nic_record_is_fatal(frame)) {
		r->reading.fatal_syndrome = frame->syndrome;
	} else if (frame->syndrome != WEIR_SYNDROME_NAK_SEQUENCE) {
		r->reading.not_ready = true;
	} else if (r->reading.naks == 0) {
		r->reading.naks = 1;
		r->reading.nak_psn = frame->psn;
		r->reading.nak_delay_s = since_s(r->gap_ps, frame);
	} else {
		r->reading.naks += r->missing_psn == 0;
	}
}

struct weir_receiver_reading weir_read_receiver(const struct weir_nic_view *view,
						struct weir_nic_plan plan)
{
	struct receiver r = {
		.reading.nak_delay_s = NAN,
		.awaits_corrupt = plan.fault == WEIR_INJECT_CORRUPT_MIDDLE,
		.acked_psn = INT32_MIN,
		.gap_ps = WEIR_NEVER,
	};

	FOR_EACH_RECORD(frame, view)
	{
		if (is_request(frame)) {
			give(&r, frame);
		} else if (frame->kind == WEIR_EXACT_NAK) {
			hear_nak(&r, frame);
		} else {
			r.reading.acked_missing |= frame->psn >= r.missing_psn;
			r.reading.acks_went_back |= frame->psn < r.acked_psn;
			r.acked_psn = frame->psn;
		}
	}
	return r.reading;
}

struct samples {
	double values[MAX_SAMPLES];
	unsigned int count;
};

static void add_sample(struct samples *samples, double value)
{
	if (!isnan(value) && samples->count < MAX_SAMPLES)
		samples->values[samples->count++] = value;
}

/* NAN for fewer than two samples, since one alone could be a stall. */
static double median(struct samples *samples)
{
	weir_sort_samples(samples->values, samples->count);
	return samples->count < 2 ? NAN : samples->values[(samples->count - 1) / 2];
}

struct weir_cnp_reading weir_read_cnps(const struct weir_nic_view *view)
{
	struct weir_cnp_reading reading = {.delay_s = NAN};
	struct samples own = {0}, any = {0}, gaps = {0};
	const struct weir_nic_record *first_mark = NULL, *first_cnp = NULL;
	uint64_t own_ps = WEIR_NEVER, any_ps = WEIR_NEVER, mark_ps = WEIR_NEVER;
	bool several = false;
	double gap_s = 0;

	FOR_EACH_RECORD(frame, view)
	{
		if (frame->kind == WEIR_EXACT_DATA && frame->marked) {
			first_mark = first_mark ?: frame;
			reading.marked_frames++;
			reading.marked_s = since_s(first_mark->at_ps, frame);
			if (frame->qpn != first_mark->qpn)
				continue;
			gap_s = fmax(gap_s, since_s(mark_ps, frame));
			mark_ps = frame->at_ps;
		}
		if (frame->kind != WEIR_EXACT_CNP || first_mark == NULL)
			continue;
		first_cnp = first_cnp ?: frame;
		reading.cnps++;
		reading.delay_s = since_s(first_mark->at_ps, first_cnp);
		add_sample(&any, since_s(any_ps, frame));
		any_ps = frame->at_ps;
		several |= frame->qpn != first_cnp->qpn;
		if (frame->qpn != first_cnp->qpn)
			continue;
		add_sample(&own, since_s(own_ps, frame));
		add_sample(&gaps, own_ps != WEIR_NEVER ? gap_s : NAN);
		own_ps = frame->at_ps;
		gap_s = 0;
	}
	reading.interval_s = median(&own);
	reading.shared_interval_s = several ? median(&any) : NAN;
	reading.mark_gap_s = median(&gaps);
	return reading;
}
