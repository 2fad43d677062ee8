/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's balancing: port 0 sends to a prefix, for which the other ports are the next hops. */

#include "qualify/harness/load.h"
#include "qualify/switch/roce.h"
#include "routing/routes.h"
#include "spec/prefix.h"

#define FRAME_BYTES 256
#define SCOUT_FRAMES 64
#define FLOWS 4096
#define BURST_FRAMES 1024
/* A fair hash leaves a port this many standard deviations off less than once in a million. */
#define DEVIATIONS 5

/* In the ranges that RFC 2544 and RFC 5180 keep for benchmarks. */
static struct weir_prefix prefix_for(const struct weir_tester_setup *tester)
{
	struct weir_prefix prefix;

	weir_prefix_parse(tester->lab->nodes[tester->hosts[0]].host.ip.version == 4
				  ? "198.19.255.0/24"
				  : "2001:2:0:ffff::/64",
			  &prefix);
	return prefix;
}

static unsigned int hop_count(const struct weir_tester_setup *tester)
{
	return RTE_MIN(tester->port_count - 1, (unsigned int)WEIR_ROCE_MOST_HOPS);
}

static const struct weir_ip *address_of(const struct weir_tester_setup *tester, unsigned int port)
{
	return &tester->lab->nodes[tester->hosts[port]].host.ip;
}

int weir_qualify_add_route(struct weir_spec *actual, struct weir_error *err)
{
	struct weir_next_hop hops[WEIR_ROCE_MOST_HOPS];
	struct weir_tester_setup tester = {.spec = actual, .lab = &actual->lab};

	if (actual->lab.nics != NULL)
		return 0;

	int rc = weir_tester_find_ports(&tester, err);

	if (rc == 0 && tester.fabric == NULL && weir_node_is_router(tester.dut)) {
		for (unsigned int i = 0; i < hop_count(&tester); i++)
			hops[i] = (struct weir_next_hop){
				.via = *address_of(&tester, 1 + i),
				.port = (uint16_t)(weir_tester_port(&tester, 1 + i)->peer -
						   tester.dut->first_port),
				.weight = 1,
				.live_weight = 1};
		weir_lab_add_route(&actual->lab, (uint32_t)(tester.dut - actual->lab.nodes),
				   prefix_for(&tester), hops, hop_count(&tester));
	}
	weir_tester_free(&tester);
	return rc;
}

/* Notes `head`, the prefix, `before`, the next hops with `between` between them, and `end`. */
static void note_route(struct weir_case *c, const char *head, const char *before,
		       const char *between, const char *end)
{
	const struct weir_prefix prefix = prefix_for(c->tester);
	char text[WEIR_PREFIX_TEXT_BYTES];
	struct weir_error line = {""};

	for (unsigned int i = 1; i <= hop_count(c->tester); i++) {
		const size_t used = strlen(line.text);

		snprintf(line.text + used, sizeof(line.text) - used, "%s%s",
			 i == 1 ? before : between, weir_ip_format(address_of(c->tester, i), text));
	}
	weir_case_note(c, "%s%s%s%s", head, weir_prefix_format(&prefix, text), line.text, end);
}

static void note_routes(struct weir_case *c)
{
	const struct weir_prefix prefix = prefix_for(c->tester);
	char text[WEIR_PREFIX_TEXT_BYTES], via[WEIR_IP_TEXT_BYTES];

	note_route(c, "on Linux: ip route add ", " nexthop via ", " nexthop via ",
		   prefix.ip.version == 4 ? "; sysctl net.ipv4.fib_multipath_hash_policy=1"
					  : "; sysctl net.ipv6.fib_multipath_hash_policy=1");
	for (unsigned int i = 1; i <= hop_count(c->tester); i++)
		weir_case_note(c, "on SONiC: config route add prefix %s nexthop %s",
			       weir_prefix_format(&prefix, text),
			       weir_ip_format(address_of(c->tester, i), via));
	note_route(c, "on a weir switch: routes = ({ to = \"", "\"; via = [\"", "\", \"",
		   "\"]; });");
}

/* One stream sends, and each of the others only listens at its own port. */
static int send(struct weir_case *c, struct weir_trial *trial, uint64_t frames, uint32_t flows,
		uint64_t *received_frames)
{
	const struct weir_tester_setup *tester = c->tester;
	const struct weir_prefix prefix = prefix_for(tester);

	*trial = (struct weir_trial){0};
	for (unsigned int i = 1; i <= hop_count(tester); i++)
		weir_load_add(
			trial, tester,
			(struct weir_trial_stream){
				.to = i,
				.address = weir_ip_add(&prefix.ip, 1),
				.only_listens = i > 1,
				.frame_bytes = FRAME_BYTES,
				.rate_bps = weir_load_line_bps(tester, hop_count(tester) + 1) / 2,
				.frames = frames,
				.flows = flows,
			});

	int rc = weir_case_run(c, trial);

	*received_frames = 0;
	for (unsigned int i = 0; i < trial->stream_count; i++)
		*received_frames += trial->streams[i].received_frames;
	return rc;
}

static void judge_evenness(struct weir_case *c, const struct weir_trial *trial, double frames)
{
	const double hops = trial->stream_count, mean = frames / hops;
	const double deviation = sqrt((hops - 1) / FLOWS);
	double most = 0, squares = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++) {
		const double got = (double)trial->streams[i].received_frames;

		most = fmax(most, got);
		squares += got * got;
		if (fabs(got / mean - 1) > DEVIATIONS * deviation)
			weir_case_fail(c, "%s got %.1f%% of %d flows, and should get %.1f%%",
				       weir_tester_name(c->tester, 1 + i), 100 * got / frames,
				       FLOWS, 100 / hops);
	}
	weir_case_measured(c, "max_over_mean", most / mean, DEVIATIONS * deviation);
	weir_case_expected(c, "max_over_mean", 1);
	weir_case_measured(c, "fairness", frames * frames / (hops * squares), NAN);
}

/* Frames that came after one that was sent later, to whichever port. */
static uint64_t reordered_frames(const struct weir_trial *trial)
{
	uint64_t came_ps[BURST_FRAMES] = {0}, first_ps = WEIR_NEVER, frames = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++) {
		const struct weir_stream_trace *trace = trial->streams[i].trace;

		/* Frames of one poll share a time, and their order is their place in the trace. */
		for (uint32_t n = 0; n < trace->arrival_count; n++)
			came_ps[trace->arrivals[n].seq % BURST_FRAMES] =
				trace->arrivals[n].at_ps + n + 1;
	}
	for (size_t seq = BURST_FRAMES; seq-- > 0;) {
		frames += came_ps[seq] > first_ps;
		if (came_ps[seq] != 0)
			first_ps = RTE_MIN(first_ps, came_ps[seq]);
	}
	return frames;
}

/* Only a hash promises one path to a flow: the other modes move it by design. */
static void judge_order(struct weir_case *c, const struct weir_trial *trial)
{
	const double reordered = (double)reordered_frames(trial);
	double hops = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		hops += trial->streams[i].received_frames > 0;
	if (c->tester->dut->sw.balance.mode != WEIR_BALANCE_ECMP) {
		weir_case_measured(c, "hops_of_one_flow", hops, NAN);
		weir_case_measured(c, "reordered_frames", reordered, NAN);
		return;
	}
	weir_case_compare(c, "the number of next hops that one flow took", "hops_of_one_flow", hops,
			  NAN, 1, 0);
	weir_case_compare(c, "the number of its frames out of order", "reordered_frames", reordered,
			  NAN, 0, 0);
}

int weir_roce_next_hops(struct weir_case *c)
{
	const struct weir_balance_spec *balance = &c->tester->dut->sw.balance;
	uint64_t spread_frames, burst_frames;
	struct weir_trial trial;
	int rc;

	if (!weir_node_is_router(c->tester->dut)) {
		weir_case_skip(c, "the device does not route");
		return 0;
	}
	if (balance->mode != WEIR_BALANCE_SPRAY && (balance->fields & WEIR_HASH_SRC_PORT) == 0) {
		weir_case_skip(c,
			       "its flows differ only in source port, which the lab does not hash");
		return 0;
	}
	if ((rc = send(c, &trial, SCOUT_FRAMES, SCOUT_FRAMES, &spread_frames)) != 0)
		return rc;
	if (spread_frames == 0) {
		weir_case_skip(c, "no frame for the test's prefix arrived: apply the route in the "
				  "notes, and run it again");
		note_routes(c);
		return 0;
	}
	if ((rc = send(c, &trial, FLOWS, FLOWS, &spread_frames)) != 0)
		return rc;
	if (spread_frames > 0)
		judge_evenness(c, &trial, (double)spread_frames);
	if ((rc = send(c, &trial, BURST_FRAMES, 1, &burst_frames)) != 0)
		return rc;
	judge_order(c, &trial);
	weir_case_compare(c, "the number of frames that came", "rx_frames",
			  (double)(spread_frames + burst_frames), NAN, FLOWS + BURST_FRAMES, 0);
	if (c->failed)
		note_routes(c);
	return 0;
}
