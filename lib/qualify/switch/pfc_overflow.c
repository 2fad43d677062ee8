/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device does past XOFF: the pause frames that it sends, and what it still takes in. */
#include <inttypes.h>

#include "base/macros.h"
#include "qualify/switch/pfc_fill.h"

#define GROWTH 4
#define VECTOR_AT 16

/* One sender overfills its priority group. */
struct overflow {
	struct weir_fill fill;
	uint64_t frames;
	bool ignores_pfc;
	uint64_t enough_frames; /* the frames that fill XOFF and the lab's headroom */
	struct weir_trial trial;
};

/* How many frames had surely reached the device when the storm ended. */
static uint64_t held_frames(const struct overflow *o)
{
	const struct weir_stream_trace *trace = o->trial.streams[0].trace;
	uint32_t count = trace->sent_count;

	while (count > 0 &&
	       weir_trial_handled_ps(o->fill.c->tester, &o->trial, trace->sent_ps[count - 1]) >=
		       o->trial.storms[0].last_ps)
		count--;
	return count;
}

/* A loss after the storm says nothing of the headroom. */
static bool lost_in_storm(const struct overflow *o)
{
	return weir_pfc_arrived_unbroken(&o->trial.streams[0]) < held_frames(o);
}

static int try_overflow(void *context, struct weir_fill_outcome *outcome, bool *sure)
{
	struct overflow *o = context;

	o->trial = (struct weir_trial){.ports[WEIR_PFC_SENDER].ignores_pfc = o->ignores_pfc};
	weir_case_add_storm(o->fill.c, &o->trial, WEIR_PFC_RECEIVER, 0,
			    weir_fill_storm_ps(&o->fill, o->frames, 1));
	weir_fill_add_level(&o->fill, &o->trial, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER,
			    o->frames * o->fill.charge_bytes);

	int rc = weir_fill_run(&o->fill, &o->trial, outcome);

	if (rc != 0)
		return rc;

	const bool has_overflowed = o->ignores_pfc
					    ? lost_in_storm(o) || held_frames(o) >= o->enough_frames
					    : o->trial.ports[WEIR_PFC_SENDER].pause_count > 0;

	/* A long enough stall would have let the watchdog drop the queue. */
	*sure = !outcome->leaked && outcome->stall_ps < o->fill.hold_ps &&
		(outcome->settled || has_overflowed);
	return 0;
}

/* What is wrong with a pause frame, given that only `priority` is congested; or NULL. */
static const char *flaw_of(const struct weir_pause_record *record, unsigned int priority)
{
	const uint64_t source = weir_ether_src(record->frame);
	struct weir_pfc pfc;
	const enum weir_pause_kind kind = weir_pfc_read(record->frame, record->bytes, &pfc);

	if (record->bytes < WEIR_PFC_FRAME_BYTES)
		return "is shorter than 60 bytes";
	if (kind != WEIR_PAUSE_PFC)
		return kind == WEIR_PAUSE_LINK ? "is an 802.3x pause"
					       : "has the wrong destination or opcode";
	if (source == 0 || weir_mac_is_group(source))
		return "has a source that is no port's address";
	if (record->frame[VECTOR_AT] != 0)
		return "sets reserved bits of its enable vector";
	if (pfc.enabled == 0)
		return "enables no priority";
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if (pfc.quanta[p] != 0 && (pfc.enabled >> p & 1) == 0)
			return "has a time for a priority that it does not enable";
		if (pfc.quanta[p] != 0 && p != priority)
			return "pauses a priority that was idle";
	}
	return NULL;
}

static void judge_frames(struct weir_case *c, const struct weir_trial_port *port)
{
	unsigned int flawed = 0;

	for (uint32_t i = 0; i < port->pause_count; i++) {
		const char *flaw = flaw_of(&port->pauses[i], c->priority);

		if (flaw != NULL && flawed++ == 0)
			weir_case_fail(c, "a pause frame to %s %s",
				       weir_tester_name(c->tester, WEIR_PFC_SENDER), flaw);
	}
	weir_case_measured(c, "pfc_frames", port->pause_count, NAN);
	weir_case_expect_none(c, "malformed_frames", flawed);
}

int weir_pfc_frames(struct weir_case *c)
{
	struct overflow o = {.fill = weir_fill_plan(c, 1)};
	const struct weir_trial_port *sender = &o.trial.ports[WEIR_PFC_SENDER];
	const uint64_t xoff_frames =
		weir_dut_threshold_bytes(c->tester, WEIR_PFC_SENDER, c->priority, 1) /
			o.fill.charge_bytes +
		2;

	if (xoff_frames > o.fill.limit_frames) {
		weir_case_skip(c,
			       "a port cannot reach XOFF in half of the watchdog's detection time");
		return 0;
	}
	for (uint64_t frames = xoff_frames + xoff_frames / 4;
	     sender->pause_count == 0 && o.frames < o.fill.limit_frames; frames *= GROWTH) {
		o.frames = RTE_MIN(frames, o.fill.limit_frames);

		int rc = weir_fill_repeat(&o.fill, try_overflow, &o);

		if (rc != 0)
			return RTE_MIN(rc, 0);
	}
	judge_frames(c, sender);
	if (sender->pause_count == 0)
		weir_case_fail(
			c, "the device sent no pause for %" PRIu64 " frames that could not leave",
			o.frames);
	return 0;
}

static void judge_headroom(const struct overflow *o, uint64_t xoff_frames, double expected_bytes)
{
	struct weir_case *c = o->fill.c;
	const bool filled = lost_in_storm(o);
	const uint64_t frames =
		filled ? weir_pfc_arrived_unbroken(&o->trial.streams[0]) : held_frames(o);
	const double frame_bytes = (double)o->fill.charge_bytes;
	const double bytes = (double)weir_time_before(frames, xoff_frames) * frame_bytes;

	weir_case_expected(c, "headroom_bytes", expected_bytes);
	if (!filled) {
		if (bytes + frame_bytes >= expected_bytes)
			weir_case_measured(c, "least_headroom_bytes", bytes, frame_bytes);
		weir_case_note(c,
			       "the headroom is at least %.0f bytes, limited by the tester: it "
			       "could send no more while the queue may be held",
			       bytes);
		return;
	}
	/* More than the lab says is no fault, and a live weir switch has its slack. */
	if (bytes >= expected_bytes)
		weir_case_measured(c, "headroom_bytes", bytes, frame_bytes);
	else
		weir_case_compare(c, "the headroom", "headroom_bytes", bytes, frame_bytes,
				  expected_bytes, 0);
}

int weir_pfc_headroom(struct weir_case *c)
{
	struct overflow o = {.fill = weir_fill_plan(c, 1), .ignores_pfc = true};
	const uint64_t expected_bytes =
		weir_dut_headroom_bytes(c->tester, WEIR_PFC_SENDER, c->priority);
	uint64_t xoff_bytes, extra_frames = 2 * expected_bytes / o.fill.charge_bytes + 4;

	weir_case_measured(c, "headroom_bytes", NAN, NAN);

	int rc = weir_fill_find_xoff(
		&o.fill, weir_dut_threshold_bytes(c->tester, WEIR_PFC_SENDER, c->priority, 1),
		&xoff_bytes);

	if (rc != 0)
		return RTE_MIN(rc, 0);

	const uint64_t xoff_frames = WEIR_DIV_CEIL(xoff_bytes, o.fill.charge_bytes);

	o.enough_frames = xoff_frames + WEIR_DIV_CEIL(expected_bytes, o.fill.charge_bytes);
	do {
		o.frames = RTE_MIN(xoff_frames + extra_frames, o.fill.limit_frames);
		extra_frames *= GROWTH;
		rc = weir_fill_repeat(&o.fill, try_overflow, &o);
		if (rc != 0)
			return RTE_MIN(rc, 0);
	} while (!lost_in_storm(&o) && o.frames < o.fill.limit_frames);
	judge_headroom(&o, xoff_frames, (double)expected_bytes);
	return 0;
}
