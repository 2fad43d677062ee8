/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * qos-dscp-map: which class each code point lands in. A lossless class is known by the pause that
 * holds it. A lossy class is known by its queue, which keeps one sender's frames in order: a probe
 * of another class overtakes a backlog of this one, or is left behind by it.
 */
#include "qualify/switch/qos.h"

#define PROBER 0
#define RECEIVER 1
#define FIRST_HELPER 2
#define UNKNOWN WEIR_PRIORITIES
#define FILLER_BYTES 1024U
/* The probes overtake this much even if their class has a hundredth of the filler's weight. */
#define MOST_BACKLOG_BYTES UINT64_C(2000000)
/*
 * Live, a stall can misplace a probe. A trial at odds with the lab must repeat this often to count.
 */
#define LEAST_ALIKE 6
#define LIVE_ATTEMPTS 24

struct map {
	struct weir_case *c;
	unsigned int count; /* of code points */
	uint64_t left_out; /* the code points that get no probe */
	unsigned int found[WEIR_DSCPS]; /* a priority, or UNKNOWN */
	uint8_t shown; /* the priorities whose code points could be picked out */
	bool by_pcp;
	bool doubtful; /* every probe seemed to be in the class, as after a stall */
};

static unsigned int expected_priority(const struct map *map, unsigned int code)
{
	return map->by_pcp ? code : map->c->tester->lab->dscp_priority[code];
}

/* The lab cannot say which class a remapped PCP should land in. */
static bool is_judged(const struct map *map, unsigned int code)
{
	return !map->by_pcp || !weir_dut_class(map->c->tester, PROBER, code)->pcp_remapped;
}

/* Adds a probe for each code point, as the first streams. They differ only in the trusted field. */
static void add_probes(const struct map *map, struct weir_trial *trial, unsigned int priority,
		       uint64_t start_ps)
{
	for (unsigned int code = 0; code < map->count; code++)
		weir_trial_add_stream(trial,
				      (struct weir_trial_stream){
					      .from = PROBER,
					      .to = RECEIVER,
					      .priority = map->by_pcp ? code : priority,
					      .other_dscp = true,
					      .dscp = map->by_pcp ? 0 : code,
					      .udp = true,
					      .start_ps = start_ps,
					      .frames = 1,
					      .duration_ps = WEIR_S,
					      .traced = true,
					      .only_listens = (map->left_out >> code & 1) != 0,
				      });
}

/* WEIR_NEVER if none arrived. */
static uint64_t last_arrival_ps(const struct weir_trial_stream *stream)
{
	const struct weir_stream_trace *trace = stream->trace;

	return trace->arrival_count > 0 ? trace->arrivals[trace->arrival_count - 1].at_ps
					: WEIR_NEVER;
}

/* Assigns to the class each unassigned probe that arrived between these times. */
static void claim(struct map *map, const struct weir_trial *trial, unsigned int priority,
		  uint64_t from_ps, uint64_t until_ps)
{
	map->shown |= 1U << priority;
	map->doubtful = trial->longest_gap_ps > 2 * weir_tester_settle_ps(map->c->tester);
	for (unsigned int code = 0; code < map->count; code++) {
		const uint64_t at_ps = last_arrival_ps(&trial->streams[code]);

		if (at_ps < from_ps || at_ps >= until_ps)
			map->doubtful = false;
		else if (map->found[code] == UNKNOWN)
			map->found[code] = priority;
	}
}

static int find_by_pause(struct map *map, unsigned int priority)
{
	const struct weir_tester_setup *tester = map->c->tester;
	const uint64_t settle_ps = weir_tester_settle_ps(tester);
	const uint64_t probes_ps = weir_tester_wire_ps(
		tester, PROBER, weir_tester_min_frame_bytes(tester, PROBER), map->count);
	struct weir_trial trial = {0};
	struct weir_trial_storm *storm = weir_case_add_storm(
		map->c, &trial, RECEIVER, 0,
		RTE_MIN(4 * settle_ps + probes_ps, weir_dut_hold_limit_ps(tester)));

	storm->priorities = 1U << priority;
	add_probes(map, &trial, priority, settle_ps);

	const int rc = weir_case_run(map->c, &trial);

	if (rc == 0)
		claim(map, &trial, priority, storm->last_ps, WEIR_NEVER);
	return rc;
}

/* Adds senders to congest the receiver. None is faster than the prober, so its frames queue too. */
static void add_helpers(const struct weir_tester_setup *tester, struct weir_trial *trial,
			const struct weir_trial_stream *filler)
{
	uint64_t offered_bps = filler->rate_bps;

	for (unsigned int port = FIRST_HELPER;
	     port < tester->port_count && offered_bps < 2 * weir_tester_speed_bps(tester, RECEIVER);
	     port++) {
		struct weir_trial_stream *stream = weir_trial_add_stream(trial, *filler);

		stream->from = port;
		stream->frame_bytes = RTE_MIN(filler->frame_bytes,
					      weir_tester_max_frame_bytes(tester, port, RECEIVER));
		stream->rate_bps = RTE_MIN(filler->rate_bps, weir_tester_speed_bps(tester, port));
		offered_bps += stream->rate_bps;
	}
}

/*
 * Several senders build a backlog of the class. One of them then sends the probes, and more frames
 * of the class after them. Probes that share the queue arrive between the two. If no backlog forms,
 * nothing is learned.
 */
static int find_by_order(struct map *map, unsigned int priority)
{
	const struct weir_tester_setup *tester = map->c->tester;
	const uint64_t backlog_bytes = RTE_MIN(
		weir_dut_threshold_bytes(tester, RECEIVER, priority, 1) / 2, MOST_BACKLOG_BYTES);
	struct weir_trial_stream filler = {
		.from = PROBER,
		.to = RECEIVER,
		.priority = priority,
		.frame_bytes = RTE_MIN(weir_tester_max_frame_bytes(tester, PROBER, RECEIVER),
				       FILLER_BYTES),
		.rate_bps = RTE_MIN(weir_tester_speed_bps(tester, PROBER),
				    weir_tester_speed_bps(tester, RECEIVER)),
		.traced = true,
	};
	const uint64_t frames =
		backlog_bytes / weir_dut_charge_bytes(tester, filler.frame_bytes) + 2;
	const uint64_t fill_ps = weir_tester_wire_ps(tester, RECEIVER, filler.frame_bytes, frames);
	struct weir_trial trial = {0};

	add_probes(map, &trial, priority, fill_ps);
	filler.duration_ps = fill_ps;

	const struct weir_trial_stream *before = weir_trial_add_stream(&trial, filler);

	add_helpers(tester, &trial, &filler);

	struct weir_trial_stream *after = weir_trial_add_stream(&trial, filler);

	after->start_ps = fill_ps + 1;
	after->frames = frames / 2 + 1;
	after->duration_ps = WEIR_S + fill_ps;

	const int rc = weir_case_run(map->c, &trial);

	if (rc == 0 && last_arrival_ps(before) != WEIR_NEVER &&
	    last_arrival_ps(before) > before->trace->arrivals[0].at_ps + fill_ps + fill_ps / 2)
		claim(map, &trial, priority, last_arrival_ps(before), last_arrival_ps(after));
	return rc;
}

static bool agrees(const struct map *map, unsigned int priority)
{
	for (unsigned int code = 0; code < map->count; code++) {
		if (is_judged(map, code) &&
		    (map->found[code] == priority) != (expected_priority(map, code) == priority) &&
		    (map->found[code] == UNKNOWN || map->found[code] == priority))
			return false;
	}
	return (map->shown >> priority & 1) != 0;
}

/*
 * Takes the commonest outcome of the attempts. If none is common, most must have shown no backlog.
 */
static int vote(struct map *map, const struct map *tried)
{
	const unsigned int shown_before = map->shown;
	unsigned int most = LEAST_ALIKE - 1, unshown = 0;

	for (unsigned int i = 0; i < LIVE_ATTEMPTS; i++) {
		unsigned int alike = 0;

		for (unsigned int n = 0; n < LIVE_ATTEMPTS; n++)
			alike += tried[n].shown != shown_before && !tried[n].doubtful &&
				 memcmp(tried[i].found, tried[n].found, sizeof(map->found)) == 0;
		if (tried[i].shown == shown_before) {
			unshown++;
		} else if (alike > most) {
			most = alike;
			*map = tried[i];
		}
	}
	if (most < LEAST_ALIKE && unshown < LIVE_ATTEMPTS / 2)
		return WEIR_FAIL(map->c->err, EAGAIN,
				 "the traffic was too uneven to place the probes");
	return 0;
}

static int try_class(struct map *map, unsigned int priority)
{
	return weir_dut_class(map->c->tester, RECEIVER, priority)->lossless
		       ? find_by_pause(map, priority)
		       : find_by_order(map, priority);
}

static int find_class(struct map *map, unsigned int priority)
{
	const struct weir_tester_setup *tester = map->c->tester;
	struct map tried[LIVE_ATTEMPTS];

	for (unsigned int i = 0; i < LIVE_ATTEMPTS; i++) {
		tried[i] = *map;

		const int rc = try_class(&tried[i], priority);

		if (rc != 0 || !tester->live || agrees(&tried[i], priority)) {
			*map = tried[i];
			return rc;
		}
	}
	return vote(map, tried);
}

static int measure(struct map *map)
{
	const struct weir_tester_setup *tester = map->c->tester;
	const unsigned int lossless = weir_dut_lossless(tester, RECEIVER);
	int rc = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if ((lossless >> p & 1) != 0)
			rc = rc ?: find_class(map, p);
	}
	for (unsigned int p = 0; p < WEIR_PRIORITIES && tester->port_count > FIRST_HELPER; p++) {
		if ((lossless >> p & 1) == 0 && weir_tester_can_send(tester, p))
			rc = rc ?: find_class(map, p);
	}
	return rc;
}

static bool is_misplaced(const struct map *map, unsigned int code)
{
	const unsigned int expected = expected_priority(map, code);

	if (!is_judged(map, code))
		return false;
	return map->found[code] == UNKNOWN ? (map->shown >> expected & 1) != 0
					   : map->found[code] != expected;
}

static bool is_unseen(const struct map *map, unsigned int code)
{
	return is_judged(map, code) && map->found[code] == UNKNOWN && !is_misplaced(map, code);
}

static unsigned int count(const struct map *map,
			  bool (*is)(const struct map *map, unsigned int code))
{
	unsigned int total = 0;

	for (unsigned int code = 0; code < map->count; code++)
		total += is(map, code);
	return total;
}

static void explain(const struct map *map, unsigned int code)
{
	const char *field = map->by_pcp ? "PCP" : "DSCP";
	const unsigned int expected = expected_priority(map, code);

	if (map->found[code] != UNKNOWN)
		weir_case_fail(map->c, "%s %u is in priority %u, and should be in %u", field, code,
			       map->found[code], expected);
	else if (weir_dut_class(map->c->tester, RECEIVER, expected)->lossless)
		weir_case_fail(map->c, "%s %u is not held by a pause of priority %u", field, code,
			       expected);
	else
		weir_case_fail(map->c, "%s %u does not share the queue of priority %u", field, code,
			       expected);
}

static void report(const struct map *map)
{
	struct weir_case *c = map->c;
	const unsigned int unseen = count(map, is_unseen);
	json_t *list = json_array();

	for (unsigned int code = 0; code < map->count; code++) {
		json_array_append_new(
			list,
			json_pack("{s:i, s:o, s:o}", map->by_pcp ? "pcp" : "dscp", code, "priority",
				  map->found[code] != UNKNOWN ? json_integer(map->found[code])
							      : json_null(),
				  "expected",
				  is_judged(map, code) ? json_integer(expected_priority(map, code))
						       : json_null()));
		if (!is_judged(map, code))
			weir_case_note(c, "PCP %u is not judged: the device remaps it", code);
		if (is_misplaced(map, code))
			explain(map, code);
	}
	json_object_set_new(c->test, "map", list);
	weir_case_expect_none(c, "misplaced_code_points", count(map, is_misplaced));

	const char *why = c->tester->port_count > FIRST_HELPER ? "no backlog formed in the device"
							       : "a backlog takes three ports";

	if (map->shown == 0)
		weir_case_skip(c, "the lab has no lossless class, and %s", why);
	else if (unseen > 0)
		weir_case_note(
			c, "for %u code points, the test shows only that they are not lossless: %s",
			unseen, why);
}

static struct map empty_map(struct weir_case *c)
{
	const bool by_pcp = weir_dut_port(c->tester, PROBER)->trust == WEIR_TRUST_PCP;
	struct map map = {.c = c, .by_pcp = by_pcp, .count = by_pcp ? WEIR_PRIORITIES : WEIR_DSCPS};

	for (unsigned int code = 0; code < map.count; code++)
		map.found[code] = UNKNOWN;
	return map;
}

int weir_qos_find_members(struct weir_case *c, unsigned int priority, uint64_t candidates,
			  uint64_t *members)
{
	struct map map = empty_map(c);

	map.left_out = ~candidates;

	const int rc = try_class(&map, priority);

	*members = 0;
	for (unsigned int code = 0; code < map.count && !map.doubtful; code++)
		*members |= (uint64_t)(map.found[code] == priority) << code;
	return rc;
}

int weir_qos_test_map(struct weir_case *c)
{
	struct map map = empty_map(c);
	const int rc = measure(&map);

	if (rc == 0)
		report(&map);
	return rc;
}
