/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The buffer of a lossless class. One overflow behind a paused port shows about where XOFF is, and
 * the searches of pfc_fill.h then find it to a cell in a few trials.
 */
#include <glib.h>

#include "qualify/learn/buffer.h"
#include "spec/buffer_plan.h"

#define GROWTH 4
#define FIRST_FRAMES 512
/* Live, a stall probe may be in the buffer too. */
#define LIVE_DOUBT_STEPS 2

/* Each of the fill's senders ignores pauses. It sends a level, and then frames of one length. */
struct overflow {
	const struct weir_fill *fill;
	uint64_t level_bytes;
	uint32_t frame_bytes;
	uint64_t frames;

	/* What happened. */
	bool all_lost_some;
	uint64_t kept_frames;
	uint64_t kept_bytes;
	uint64_t unpaused_frames; /* that had come from the first sender when it was paused */
};

static uint64_t sent_before_pause(const struct weir_case *c, const struct weir_trial *trial,
				  const struct weir_stream_trace *trace)
{
	const uint64_t heard_ps =
		weir_pfc_heard_ps(&trial->ports[WEIR_PFC_SENDER], c->priority, true, 0);
	const uint64_t trip_ps = weir_pause_round_trip_ps(
		c->tester->lab, weir_tester_port(c->tester, WEIR_PFC_SENDER)->peer);
	uint32_t count = 0;

	while (count < trace->sent_count &&
	       trace->sent_ps[count] < weir_time_before(heard_ps, trip_ps))
		count++;
	return weir_time_before(count, 1);
}

/* The overflow's length, counted in the fill's long frames. */
static uint64_t long_frames(const struct overflow *o)
{
	return o->level_bytes / o->fill->charge_bytes +
	       o->frames * weir_wire_bytes(o->frame_bytes) / weir_wire_bytes(o->fill->frame_bytes) +
	       1;
}

static int try_overflow(void *context, struct weir_fill_outcome *outcome, bool *sure)
{
	struct overflow *o = context;
	const struct weir_fill *fill = o->fill;
	const struct weir_tester_setup *tester = fill->c->tester;
	const struct weir_trial_stream *tails[WEIR_FILL_MAX_SENDERS] = {0};
	const uint64_t level_ps = weir_tester_wire_ps(tester, fill->slowest, fill->frame_bytes,
						      o->level_bytes / fill->charge_bytes + 4);
	struct weir_trial trial = {0};

	weir_case_add_storm(fill->c, &trial, WEIR_PFC_RECEIVER, 0,
			    weir_fill_storm_ps(fill, long_frames(o) + 4, 1));
	for (unsigned int i = 0; i < fill->senders; i++) {
		trial.ports[fill->sender_ports[i]].ignores_pfc = true;
		weir_fill_add_level(fill, &trial, fill->sender_ports[i], WEIR_PFC_RECEIVER,
				    o->level_bytes);
		tails[i] = weir_trial_add_stream(
			&trial, (struct weir_trial_stream){.from = fill->sender_ports[i],
							   .to = WEIR_PFC_RECEIVER,
							   .priority = fill->c->priority,
							   .frame_bytes = o->frame_bytes,
							   .start_ps = fill->settle_ps + level_ps,
							   .frames = o->frames,
							   .duration_ps = 2 * fill->hold_ps,
							   .udp = true,
							   .traced = true});
	}

	const unsigned int streams = trial.stream_count;
	const int rc = weir_fill_run(fill, &trial, outcome);

	if (rc != 0)
		return rc;
	o->kept_frames = o->kept_bytes = 0;
	for (unsigned int i = 0; i < streams; i++) {
		o->kept_frames += trial.streams[i].received_frames;
		o->kept_bytes += trial.streams[i].received_frames *
				 weir_dut_charge_bytes(tester, trial.streams[i].frame_bytes);
	}
	o->all_lost_some = true;
	for (unsigned int i = 0; i < RTE_DIM(tails) && tails[i] != NULL; i++) {
		o->all_lost_some &= weir_trial_lost_frames(tails[i]) > 0;
		if (i == 0)
			o->unpaused_frames = sent_before_pause(fill->c, &trial, tails[i]->trace);
	}
	*sure = outcome->settled && !outcome->leaked && outcome->stall_ps < fill->hold_ps;
	return 0;
}

/* Sends ever more frames, until every sender loses some. */
static int overflow(struct overflow *o)
{
	const struct weir_fill *fill = o->fill;
	const uint64_t spare =
		weir_time_before(fill->limit_frames, o->level_bytes / fill->charge_bytes + 16);
	const uint64_t most = RTE_MIN(spare * weir_wire_bytes(fill->frame_bytes) /
					      weir_wire_bytes(o->frame_bytes),
				      (uint64_t)WEIR_TRIAL_TRACE_FRAMES);

	for (o->frames = RTE_MIN(o->frames, most); most > 0;
	     o->frames = RTE_MIN(GROWTH * o->frames, most)) {
		const int rc = weir_fill_repeat(fill, try_overflow, o);

		if (rc != 0 || o->all_lost_some)
			return rc;
		if (o->frames == most)
			break;
	}
	weir_case_skip(fill->c, "%s could not be filled in the %s for which a queue may be held",
		       weir_learn_class(fill->c)->name,
		       WEIR_SHOW_TIME(weir_seconds(fill->hold_ps)));
	return WEIR_LEARN_ENDED;
}

int weir_learn_lossless_frames(struct weir_case *c, uint32_t frame_bytes, uint64_t guess_frames,
			       uint64_t *frames)
{
	const struct weir_fill fill = weir_fill_plan(c, 1);
	struct overflow o = {.fill = &fill,
			     .frame_bytes = frame_bytes,
			     .frames = guess_frames + guess_frames / 16 + 1};
	const int rc = overflow(&o);

	*frames = o.kept_frames;
	return rc;
}

static int find_xoff(const struct weir_fill *fill, uint64_t guess_frames, uint64_t *level_bytes)
{
	struct overflow o = {
		.fill = fill, .frame_bytes = fill->frame_bytes, .frames = guess_frames};

	return overflow(&o)
		       ?: weir_fill_find_xoff(fill, o.unpaused_frames * fill->charge_bytes,
					      level_bytes);
}

static double doubt_bytes(const struct weir_fill *fill)
{
	return (double)fill->step_bytes * (fill->c->tester->live ? 1 + LIVE_DOUBT_STEPS : 1);
}

/* The XOFF points of one sender. */
struct levels {
	uint64_t alone_bytes;
	uint64_t each_bytes; /* while the others are at XOFF too */
	uint64_t beside_bytes; /* while they hold `others_bytes` */
	uint64_t others_bytes;
};

/*
 * The XOFF point falls in step with what the others hold beyond their reserves. Two levels of
 * theirs give that slope, and the level at which the fall begins is the reserve.
 */
static struct weir_estimate solve_reserve(const struct weir_fill *fill, const struct levels *l)
{
	const double span = (double)(l->each_bytes + fill->charge_bytes - l->others_bytes);
	const double late_fall = (double)l->beside_bytes - (double)l->each_bytes;
	const double early_fall = (double)l->alone_bytes - (double)l->beside_bytes;
	const double value = (double)l->others_bytes - early_fall * span / late_fall;
	const double error =
		doubt_bytes(fill) * (span / late_fall * (1 + early_fall / late_fall) + 2);

	return (struct weir_estimate){late_fall > 0 && value > error ? value : 0,
				      late_fall > 0 ? error : 0};
}

static void solve(const struct weir_fill *fill, const struct levels *l,
		  struct weir_learn_threshold *t)
{
	const struct weir_estimate reserve = solve_reserve(fill, l);
	const double all_bytes = (double)(fill->senders * l->each_bytes);
	struct weir_sharing found, high;

	t->held_bytes = fmax(all_bytes, (double)l->alone_bytes);
	/* The others do not move a static threshold, until they have used up the buffer. */
	t->is_static = (double)l->beside_bytes + doubt_bytes(fill) >= (double)l->alone_bytes ||
		       !weir_fill_solve_sharing(fill, l->alone_bytes, l->each_bytes, reserve.value,
						&found) ||
		       (double)(l->beside_bytes + (fill->senders - 1) * l->others_bytes +
				fill->senders * fill->charge_bytes) >= all_bytes;
	if (t->is_static) {
		const double error_bytes = fill->senders * doubt_bytes(fill);

		/* The buffer then ran out with each sender's next frame. */
		if (l->each_bytes + fill->charge_bytes < l->alone_bytes)
			t->shared_bytes = (struct weir_estimate){
				all_bytes + (double)(fill->senders * fill->charge_bytes) -
					error_bytes / 2,
				error_bytes};
		return;
	}
	weir_fill_solve_sharing(fill, l->alone_bytes, l->each_bytes,
				reserve.value + (reserve.value > 0 ? reserve.error : 0), &high);
	t->reserve_bytes = reserve;
	t->shared_bytes = (struct weir_estimate){
		found.shared_bytes,
		found.shared_error_bytes + fabs(high.shared_bytes - found.shared_bytes)};
}

int weir_learn_lossless_threshold(struct weir_case *c, struct weir_learn_threshold *t)
{
	const struct weir_fill one = weir_fill_plan(c, 1);
	struct weir_fill all = weir_fill_plan(c, WEIR_FILL_MAX_SENDERS);
	struct levels l = {0};
	int rc = find_xoff(&one, FIRST_FRAMES, &l.alone_bytes)
			 ?: find_xoff(&all, l.alone_bytes / all.charge_bytes + FIRST_FRAMES,
				      &l.each_bytes);

	if (rc != 0)
		return rc;
	all.others_bytes = l.others_bytes =
		(l.each_bytes / 2 / all.step_bytes + 1) * all.step_bytes;
	rc = weir_fill_find_xoff(&all, (l.alone_bytes + l.each_bytes) / 2, &l.beside_bytes);
	if (rc != 0)
		return rc;
	t->alone_bytes = (struct weir_estimate){(double)l.alone_bytes, doubt_bytes(&one)};
	t->each_bytes = (struct weir_estimate){(double)l.each_bytes, doubt_bytes(&all)};
	t->accounts = all.senders;
	solve(&all, &l, t);
	weir_learn_report(c, "xoff_bytes", t->alone_bytes.value, t->alone_bytes.error);
	weir_learn_report(c, "loaded_xoff_bytes", t->each_bytes.value, t->each_bytes.error);
	return 0;
}

/* A figure that is what weir would work out by itself is written so, since it then follows the
 * links. */
static json_t *auto_if_near(const struct weir_learn_figure *figure, uint64_t auto_bytes)
{
	return fabs(figure->value - (double)auto_bytes) <= figure->error ? json_string("auto")
									 : NULL;
}

int weir_learn_xon(struct weir_case *c, const struct weir_learn_threshold *t)
{
	const struct weir_fill fill = weir_fill_plan(c, 1);
	const struct weir_class_spec *class = weir_learn_class(c);
	const uint32_t port = weir_tester_port(c->tester, WEIR_PFC_SENDER)->peer;
	const uint64_t auto_bytes = weir_xon_offset_cells(c->tester->lab, port, c->priority) *
				    weir_learner_of(c)->sw->buffer.cell_bytes;
	const uint64_t xoff_bytes = (uint64_t)t->alone_bytes.value;
	/* A dynamic threshold rises as the group drains. */
	const double slope = class->limit_bytes != 0 ? 1 : 1 + class->alpha;
	struct weir_learn_figure offset = {.key = "xon_offset", .unit = WEIR_LEARN_BYTES};
	uint64_t paused_bytes;
	const int rc = weir_fill_find_xon(&fill, xoff_bytes, (uint64_t)((double)auto_bytes / slope),
					  fill.step_bytes, &paused_bytes);

	if (rc != 0)
		return rc;
	if (paused_bytes == 0 || paused_bytes == WEIR_NEVER) {
		offset.basis = WEIR_LEARN_UNSEEN;
		offset.setting = json_string("auto");
		offset.remark = paused_bytes == 0
					? "the switch sends no XON, and lets its pauses run out"
					: "there was no time to fill and drain";
		weir_learn_record(c, weir_learn_class_owner(c), offset);
		return 0;
	}

	const double xon_bytes = (double)(paused_bytes - fill.step_bytes);

	weir_learn_report(c, "xon_bytes", xon_bytes, doubt_bytes(&fill));
	offset.value = fmax(((double)xoff_bytes - (double)paused_bytes) * slope +
				    (slope > 1 ? 0 : (double)fill.step_bytes),
			    0);
	offset.error = (doubt_bytes(&fill) + (double)fill.step_bytes) * slope;
	offset.rounding = (double)fill.step_bytes * slope / 2;
	offset.setting = auto_if_near(&offset, auto_bytes);
	weir_learn_record(c, weir_learn_class_owner(c), offset);
	/* So low a point is likely to be a fixed level, which holds however far the threshold
	 * falls. */
	if (xon_bytes < (double)xoff_bytes / 2)
		weir_learn_record(c, weir_learn_class_owner(c),
				  (struct weir_learn_figure){.key = "xon",
							     .unit = WEIR_LEARN_BYTES,
							     .value = xon_bytes,
							     .error = doubt_bytes(&fill)});
	return 0;
}

static uint64_t auto_headroom_bytes(const struct weir_tester_setup *tester)
{
	return weir_needed_headroom_cells(tester->lab,
					  weir_tester_port(tester, WEIR_PFC_SENDER)->peer) *
	       tester->dut->sw.buffer.cell_bytes;
}

/* Fills each sender to `level_bytes`, and counts what the switch takes beyond that, in the shortest
 * frames. */
static int measure_beyond(const struct weir_fill *fill, uint64_t level_bytes, uint64_t guess_bytes,
			  double *bytes)
{
	struct overflow o = {
		.fill = fill,
		.level_bytes = level_bytes,
		.frame_bytes = fill->trim_frame_bytes,
		.frames = (guess_bytes + guess_bytes / 4 + fill->senders * fill->charge_bytes) /
			  fill->step_bytes};
	const int rc = overflow(&o);

	*bytes = (double)weir_time_before(o.kept_bytes, fill->senders * level_bytes);
	return rc;
}

static int measure_headroom(struct weir_case *c, uint32_t host, uint64_t xoff_bytes,
			    struct weir_learn_figure *figure)
{
	const struct weir_learner *learner = weir_learner_of(c);
	uint32_t hosts[] = {host, learner->bench_hosts[host == learner->bench_hosts[1] ? 0 : 1]};
	struct weir_tester_setup pair = weir_tester_subset(learner->tester, hosts, 2);
	struct weir_tester_setup *bench = c->tester;

	c->tester = &pair;

	const struct weir_fill fill = weir_fill_plan(c, 1);

	*figure = (struct weir_learn_figure){
		.key = "headroom", .unit = WEIR_LEARN_BYTES, .error = doubt_bytes(&fill)};

	const int rc =
		measure_beyond(&fill, xoff_bytes, auto_headroom_bytes(&pair), &figure->value);

	figure->setting = rc == 0 ? auto_if_near(figure, auto_headroom_bytes(&pair)) : NULL;
	c->tester = bench;
	return rc;
}

static bool need_same_headroom(const struct weir_lab *lab, uint32_t host, uint32_t other)
{
	const struct weir_port_spec *a = &lab->ports[lab->ports[lab->nodes[host].first_port].peer];
	const struct weir_port_spec *b = &lab->ports[lab->ports[lab->nodes[other].first_port].peer];

	return a->speed_bps == b->speed_bps && a->delay_ps == b->delay_ps &&
	       a->mtu_bytes == b->mtu_bytes;
}

/* Measures at one port of each other speed, delay or MTU, and gives that figure to all like it. */
static int learn_other_headrooms(struct weir_case *c, uint64_t xoff_bytes,
				 const struct weir_learn_figure *usual)
{
	const struct weir_learner *learner = weir_learner_of(c);
	const struct weir_tester_setup *tester = learner->tester;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		bool is_known =
			need_same_headroom(tester->lab, tester->hosts[i], learner->bench_hosts[0]);
		struct weir_learn_figure figure;

		for (unsigned int n = 0; n < i; n++)
			is_known |=
				need_same_headroom(tester->lab, tester->hosts[i], tester->hosts[n]);
		if (is_known)
			continue;

		const int rc = measure_headroom(c, tester->hosts[i], xoff_bytes, &figure);

		if (rc != 0)
			return rc;

		json_auto_t *word = figure.setting;
		const bool is_usual = usual->setting != NULL
					      ? word != NULL
					      : fabs(figure.value - usual->value) <= figure.error;

		for (unsigned int n = i; !is_usual && n < tester->port_count; n++) {
			if (!need_same_headroom(tester->lab, tester->hosts[i], tester->hosts[n]))
				continue;
			figure.setting = json_incref(word);
			weir_learn_record(c, weir_learn_port_owner(c, tester->hosts[n], true),
					  figure);
		}
	}
	return 0;
}

int weir_learn_headroom(struct weir_case *c, const struct weir_learn_threshold *t)
{
	struct weir_learn_figure figure;
	const int rc = measure_headroom(c, weir_learner_of(c)->bench_hosts[0],
					(uint64_t)t->alone_bytes.value, &figure);

	if (rc != 0)
		return rc;
	weir_learn_class(c)->headroom_bytes =
		(uint64_t)weir_learn_record(c, weir_learn_class_owner(c), figure);
	return learn_other_headrooms(c, (uint64_t)t->alone_bytes.value, &figure);
}

int weir_learn_headroom_pool(struct weir_case *c, const struct weir_learn_threshold *t)
{
	const struct weir_fill fill = weir_fill_plan(c, WEIR_FILL_MAX_SENDERS);
	const uint64_t headroom_bytes = weir_learn_class(c)->headroom_bytes;
	struct weir_learn_figure pool = {.key = "buffer.headroom_pool",
					 .unit = WEIR_LEARN_BYTES,
					 .error = (double)(fill.senders * fill.charge_bytes)};
	const int rc =
		measure_beyond(&fill, (uint64_t)t->each_bytes.value, headroom_bytes, &pool.value);

	if (rc != 0)
		return rc;

	g_autofree char *remark = g_strdup_printf(
		"%u ports filled their headroom at once, so any pool has at least %s", fill.senders,
		WEIR_SHOW_SIZE(fill.senders * headroom_bytes));

	if (pool.value + pool.error >= (double)(fill.senders * headroom_bytes)) {
		pool.basis = WEIR_LEARN_UNSEEN;
		pool.value = 0;
		pool.remark = remark;
	} else {
		/* The last frames below XOFF went to the shared buffer. */
		pool.value -= pool.error / 2;
		pool.rounding = pool.error / 2;
	}
	weir_learner_of(c)->sw->buffer.headroom_pool_bytes =
		(uint64_t)weir_learn_record(c, weir_learn_switch_owner(c), pool);
	return 0;
}
