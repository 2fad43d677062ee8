/* SPDX-License-Identifier: BSD-3-Clause */
/* The tenants of a fabric with VXLAN: their ECN, their isolation, and their effect on each other.
 */
#include <inttypes.h>

#include "qualify/fabric/blame.h"
#include "qualify/fabric/fill.h"
#include "qualify/fabric/marking.h"
#include "qualify/fabric/tests.h"
#include "spec/buffer_plan.h"
#include "spec/vxlan.h"

#define PROBES 8
#define MOST_TENANTS 8
#define AGGRESSORS 4
#define FLOWS 64
/* The incast sends this many times what the switches on one sender's way can hold. */
#define FILLS 3
#define MOST_SLOWDOWN 1.1

static const struct weir_tenant_spec *tenant_of(const struct weir_lab *lab, uint32_t host)
{
	return weir_port_tenant(lab, lab->nodes[host].first_port);
}

static const char *vtep_name(const struct weir_case *c, uint32_t host)
{
	return weir_node_name(c, weir_edge_switch(c->tester->lab, host));
}

static bool is_tunnelled(const struct weir_case *c, const struct weir_fabric_path *path)
{
	return tenant_of(c->tester->lab, path->from) != NULL && !weir_path_is_local(path);
}

static bool tunnels_ecn(const struct weir_case *c, const struct weir_fabric_path *path)
{
	return is_tunnelled(c, path) && weir_path_carries_ecn(c, path);
}

/* Adds to *changed the frames that an idle tunnel lost, or gave another DSCP or ECN. */
static int carry_code_points(struct weir_case *c, const struct weir_fabric_path *path,
			     uint64_t *changed)
{
	const uint8_t dscp = c->tester->lab->classes[c->priority].dscp;
	struct weir_fabric_trial t;

	weir_fabric_trial_init(&t, c);
	for (unsigned int i = 0; i < 2; i++)
		weir_fabric_make_probes(&t,
					weir_fabric_trial_add_path(
						&t, path,
						(struct weir_trial_stream){.priority = c->priority,
									   .not_ect = i == 1,
									   .traced = true}),
					PROBES, weir_tester_settle_ps(c->tester) / PROBES);

	const int rc = weir_case_run(&t.c, &t.trial);

	for (unsigned int i = 0; rc == 0 && i < 2; i++) {
		const struct weir_trial_stream *stream = &t.trial.streams[i];
		const uint8_t sent =
			(uint8_t)(dscp << 2 | (stream->not_ect ? WEIR_ECN_NOT_ECT : WEIR_ECN_ECT0));
		uint32_t right = 0;

		for (uint32_t n = 0; n < stream->trace->arrival_count; n++)
			right += stream->trace->arrivals[n].traffic_class == sent;
		*changed += PROBES - right;
		if (right < PROBES && weir_has_room_for_reason(c))
			weir_case_fail(c,
				       "the tunnel from %s to %s: only %u of %d frames from %s "
				       "reached %s with DSCP %u and %s, as they were sent",
				       vtep_name(c, path->from), vtep_name(c, path->to), right,
				       PROBES, weir_node_name(c, path->from),
				       weir_node_name(c, path->to), dscp,
				       stream->not_ect ? "Not-ECT" : "ECT(0)");
	}
	return rc;
}

int weir_fabric_test_vxlan_ecn(struct weir_case *c)
{
	uint64_t changed = 0, tunnels = 0;
	int rc = c->tester->lab->tenant_count > 0 ? weir_paths_find(c) : 0;
	const GPtrArray *all =
		rc == 0 && c->tester->lab->tenant_count > 0 ? c->tester->fabric->paths->all : NULL;

	for (unsigned int i = 0; rc == 0 && all != NULL && i < all->len; i++) {
		if (!is_tunnelled(c, all->pdata[i]))
			continue;
		tunnels++;
		rc = carry_code_points(c, all->pdata[i], &changed);
	}
	if (rc == 0 && tunnels == 0)
		weir_case_skip(c, "no tenant has hosts on two switches");
	if (rc != 0 || tunnels == 0)
		return rc;
	weir_case_expect_none(c, "changed_frames", changed);
	rc = weir_marking_run(c, tunnels_ecn);
	if (rc == 0 && !c->failed &&
	    json_object_get(json_object_get(c->test, "measured"), "queues") == NULL)
		weir_case_skip(c, "the hosts cannot congest the underlay, or the lab has "
				  "`vxlan.ecn` off, so no mark had to cross a tunnel");
	return rc;
}

/* A sender whose ARP or neighbour discovery gets no answer is isolated too. */
static int try_to_reach(struct weir_case *c, uint32_t from, uint32_t to, uint64_t *leaked)
{
	const struct weir_lab *lab = c->tester->lab;
	struct weir_fabric_trial t;

	weir_fabric_trial_init(&t, c);

	struct weir_trial_stream *stream = weir_fabric_trial_add(
		&t, from, to,
		(struct weir_trial_stream){.priority = weir_fabric_lossy_priority(c),
					   .flows = PROBES});

	weir_fabric_make_probes(&t, stream, PROBES, weir_tester_settle_ps(c->tester) / PROBES);

	const int rc = weir_case_run(&t.c, &t.trial);

	if (rc != 0 || stream->received_frames == 0)
		return rc == -EHOSTUNREACH ? 0 : rc;
	*leaked += stream->received_frames;
	c->on_failure(c->context, c);
	if (weir_has_room_for_reason(c))
		weir_case_fail(c, "%s: frames from %s, of %s, reached %s on %s, of %s",
			       weir_port_name(c, lab->ports[lab->nodes[from].first_port].peer),
			       weir_node_name(c, from),
			       tenant_of(lab, from) != NULL ? tenant_of(lab, from)->name
							    : "no tenant",
			       weir_node_name(c, to),
			       weir_port_name(c, lab->ports[lab->nodes[to].first_port].peer),
			       tenant_of(lab, to) != NULL ? tenant_of(lab, to)->name : "no tenant");
	return 0;
}

/* The next host after this port that is of another tenant, on the same switch or on another; or 0.
 */
static uint32_t stranger_to(const struct weir_tester_setup *tester, unsigned int port, bool is_near)
{
	const struct weir_lab *lab = tester->lab;
	const uint32_t own = tester->hosts[port];

	for (unsigned int n = 0; n < tester->port_count; n++) {
		const uint32_t host =
			tester->hosts[(port + tester->port_count / 2 + n) % tester->port_count];

		if (tenant_of(lab, host) != tenant_of(lab, own) &&
		    (weir_edge_switch(lab, host) == weir_edge_switch(lab, own)) == is_near &&
		    lab->nodes[host].host.ip.version == lab->nodes[own].host.ip.version &&
		    !weir_ip_equal(&lab->nodes[host].host.ip, &lab->nodes[own].host.ip))
			return host;
	}
	return 0;
}

int weir_fabric_test_isolation(struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	json_t *ports = json_array(), *failed = json_array();
	uint64_t pairs = 0, leaked = 0;
	int rc = 0;

	json_object_set_new(c->test, "ports", ports);
	json_object_set_new(c->test, "failed_ports", failed);
	for (unsigned int port = 0; rc == 0 && port < tester->port_count; port++) {
		const uint64_t pairs_before = pairs, leaked_before = leaked;

		for (int is_near = 0; rc == 0 && is_near < 2; is_near++) {
			const uint32_t stranger = stranger_to(tester, port, is_near);

			pairs += stranger != 0;
			rc = stranger != 0 ? try_to_reach(c, tester->hosts[port], stranger, &leaked)
					   : 0;
		}
		if (pairs > pairs_before)
			json_array_append_new(ports, json_string(weir_dut_port_name(tester, port)));
		if (leaked > leaked_before)
			json_array_append_new(failed,
					      json_string(weir_dut_port_name(tester, port)));
	}
	if (pairs == 0) {
		weir_case_skip(c, "no two hosts are of different tenants");
		return rc;
	}
	weir_case_measured(c, "pairs", (double)pairs, NAN);
	weir_case_expect_none(c, "leaked_frames", leaked);
	return rc;
}

/* One tenant's stream along a path, and another tenant's incast beside it. */
struct neighbours {
	const struct weir_fabric_path *victim;
	uint32_t senders[AGGRESSORS];
	unsigned int sender_count;
	uint32_t receiver;
	uint64_t length_ps;
};

struct effects {
	double slowdown; /* the worst, in the incast's class and in a lossy one */
	double lossy_slowdown;
	uint64_t lost_frames;
};

/* The incast goes to the victim's last switch if it can, and comes from its first. */
static bool find_incast(const struct weir_case *c, struct neighbours *n)
{
	const struct weir_lab *lab = c->tester->lab;
	const GPtrArray *all = c->tester->fabric->paths->all;
	const struct weir_fabric_path *best = NULL;
	int most = -1;

	for (unsigned int i = 0; i < all->len; i++) {
		const struct weir_fabric_path *path = all->pdata[i];
		int shared = 0;

		if (!is_tunnelled(c, path) ||
		    tenant_of(lab, path->from) == tenant_of(lab, n->victim->from) ||
		    !weir_path_is_lossless(lab, path, c->priority))
			continue;
		WEIR_FOR_EACH_LINK(link, path->links)
			shared += weir_path_link(n->victim, link->port) != NULL;
		best = shared > most ? path : best;
		most = MAX(most, shared);
	}
	if (best == NULL)
		return false;
	n->receiver = best->to;
	for (unsigned int i = 0; i < 2 * c->tester->port_count && n->sender_count < AGGRESSORS;
	     i++) {
		const uint32_t host = c->tester->hosts[i % c->tester->port_count];
		const bool is_first =
			weir_edge_switch(lab, host) == weir_edge_switch(lab, best->from);

		if (is_first == (i < c->tester->port_count) && host != n->receiver &&
		    c->tester->fabric->domains[host] == c->tester->fabric->domains[n->receiver])
			n->senders[n->sender_count++] = host;
	}
	n->length_ps = weir_bytes_to_ps(
		(uint64_t)FILLS * weir_path_hops(best) *
			weir_threshold_bytes(lab,
					     lab->ports[lab->nodes[best->from].first_port].peer,
					     c->priority, 1),
		weir_path_slowest_bps(lab, best));
	return n->sender_count >= 2;
}

/* Sets *time_s to how long the victim took to arrive in full, and adds what it lost. */
static int transfer(struct weir_case *c, const struct neighbours *n, struct weir_trial_stream model,
		    unsigned int senders, double *time_s, uint64_t *lost_frames)
{
	struct weir_fabric_trial t;

	weir_fabric_trial_init(&t, c);
	model.traced = true;

	struct weir_trial_stream *victim = weir_fabric_trial_add_path(&t, n->victim, model);

	weir_fabric_make_load(&t, victim, model.rate_bps, n->length_ps);
	for (unsigned int i = 0; i < senders; i++) {
		struct weir_trial_stream *stream = weir_fabric_trial_add(
			&t, n->senders[i], n->receiver,
			(struct weir_trial_stream){.priority = c->priority, .flows = FLOWS});

		weir_fabric_make_load(&t, stream, weir_tester_speed_bps(&t.ports, stream->from),
				      n->length_ps);
	}
	t.trial.check_spoiled = weir_fabric_fell_short;

	const int rc = weir_case_run(&t.c, &t.trial);

	if (rc != 0)
		return rc;
	*lost_frames += weir_trial_lost_frames(victim);
	*time_s = victim->trace->arrival_count > 0
			  ? weir_seconds(
				    victim->trace->arrivals[victim->trace->arrival_count - 1].at_ps)
			  : NAN;
	return 0;
}

static int compare(struct weir_case *c, const struct neighbours *n, struct weir_trial_stream model,
		   double *slowdown, uint64_t *lost_frames)
{
	double alone_s = NAN, together_s = NAN;
	uint64_t lost_alone = 0;

	*lost_frames = 0;

	const int rc = transfer(c, n, model, 0, &alone_s, &lost_alone)
			       ?: transfer(c, n, model, n->sender_count, &together_s, lost_frames);

	/* What it loses by itself is not the other tenant's doing. fabric-paths finds that. */
	*lost_frames = lost_alone == 0 ? *lost_frames : 0;
	*slowdown = together_s / alone_s;
	return rc;
}

/* Half of the share that the lab's weights give a lossy class beside the incast; 0 if it has none.
 */
static uint64_t lossy_rate_bps(const struct weir_case *c, const struct weir_fabric_path *path)
{
	const int lossy = weir_dut_lossy_priority(c->tester);
	double share = lossy >= 0 ? 1 : 0;

	WEIR_FOR_EACH_LINK(link, path->links) {
		const struct weir_class_spec *classes =
			weir_port_classes(c->tester->lab, link->port);

		if (lossy >= 0)
			share = classes[c->priority].strict
					? 0
					: fmin(share, (double)classes[lossy].weight /
							      (classes[lossy].weight +
							       classes[c->priority].weight));
	}
	return (uint64_t)(share / 2 * (double)weir_path_slowest_bps(c->tester->lab, path));
}

static void fail_neighbours(struct weir_case *c, const struct neighbours *n, const char *class,
			    double slowdown, uint64_t lost_frames)
{
	const struct weir_lab *lab = c->tester->lab;

	c->on_failure(c->context, c);
	weir_case_fail(c,
		       "between %s and %s: beside an incast of %s, a %s stream of %s took %.2f "
		       "times as long, and lost %" PRIu64 " frames",
		       vtep_name(c, n->victim->from), vtep_name(c, n->victim->to),
		       tenant_of(lab, n->receiver)->name, class,
		       tenant_of(lab, n->victim->from)->name, slowdown, lost_frames);
}

static int test_neighbours(struct weir_case *c, const struct neighbours *n, struct effects *effects)
{
	const struct weir_trial_stream same = {
		.priority = c->priority,
		.rate_bps = weir_path_slowest_bps(c->tester->lab, n->victim) / 2};
	const struct weir_trial_stream lossy = {.priority = weir_fabric_lossy_priority(c),
						.rate_bps = lossy_rate_bps(c, n->victim)};
	uint64_t lost_frames;
	double slowdown;
	int rc = compare(c, n, same, &slowdown, &lost_frames);

	effects->slowdown = fmax(effects->slowdown, slowdown);
	effects->lost_frames += lost_frames;
	if (rc == 0 && lost_frames > 0)
		fail_neighbours(c, n, "lossless", slowdown, lost_frames);
	if (rc != 0 || lossy.rate_bps == 0)
		return rc;
	for (unsigned int i = 0; i < weir_fabric_attempts(c); i++) {
		if ((rc = compare(c, n, lossy, &slowdown, &lost_frames)) != 0)
			return rc;
		if (lost_frames == 0 && slowdown <= MOST_SLOWDOWN)
			break;
	}
	effects->lossy_slowdown = fmax(effects->lossy_slowdown, slowdown);
	effects->lost_frames += lost_frames;
	if (lost_frames > 0 || slowdown > MOST_SLOWDOWN)
		fail_neighbours(c, n, "lossy", slowdown, lost_frames);
	return 0;
}

int weir_fabric_test_tenants(struct weir_case *c)
{
	const struct weir_lab *lab = c->tester->lab;
	const struct weir_tenant_spec *last = NULL;
	struct effects effects = {NAN, NAN, 0};
	unsigned int tenants = 0;
	int rc = lab->tenant_count > 1 ? weir_paths_find(c) : 0;
	const GPtrArray *all =
		rc == 0 && lab->tenant_count > 1 ? c->tester->fabric->paths->all : NULL;

	for (unsigned int i = 0; rc == 0 && all != NULL && i < all->len && tenants < MOST_TENANTS;
	     i++) {
		struct neighbours n = {.victim = all->pdata[i]};

		if (!is_tunnelled(c, n.victim) || tenant_of(lab, n.victim->from) == last ||
		    !weir_path_is_lossless(lab, n.victim, c->priority) || !find_incast(c, &n))
			continue;
		last = tenant_of(lab, n.victim->from);
		tenants++;
		rc = test_neighbours(c, &n, &effects);
	}
	if (rc == 0 && tenants == 0)
		weir_case_skip(c, "it needs two tenants with hosts on several switches, and three "
				  "hosts in one of them");
	if (tenants == 0)
		return rc;
	weir_case_measured(c, "slowdown", effects.slowdown, NAN);
	weir_case_measured(c, "lossy_slowdown", effects.lossy_slowdown, NAN);
	weir_case_expected(c, "lossy_slowdown", 1);
	weir_case_expect_none(c, "lost_frames", effects.lost_frames);
	return rc;
}
