/* SPDX-License-Identifier: BSD-3-Clause */
/* What must be true after any run, but for what its hazards excuse. */
#include <inttypes.h>
#include <string.h>

#include "outcome.h"
#include "port/credit.h"
#include "port/shim.h"
#include "result/judge.h"
#include "result/value.h"
#include "switch/inspect.h"
#include "switch/switch.h"

#define BROKEN(err, ...) WEIR_FAIL(err, EPROTO, __VA_ARGS__)

/* The hazards that excuse a drop in a lossless class. No other reason is ever excused. */
static const unsigned int excuses[WEIR_DROPS] = {
	[WEIR_DROP_link_down] = HAZARD_LINK_DOWN,
	[WEIR_DROP_no_route] = HAZARD_LINK_DOWN,
	[WEIR_DROP_no_link] = HAZARD_LINK_DOWN,
	[WEIR_DROP_not_collecting] = HAZARD_LINK_DOWN,
	[WEIR_DROP_fcs] = HAZARD_BIT_ERRORS,
	[WEIR_DROP_impair_loss] = HAZARD_LOSS,
	[WEIR_DROP_headroom_full] = HAZARD_SHORT_HEADROOM | HAZARD_WATCHDOG_FORWARDS,
	[WEIR_DROP_no_credit] = HAZARD_WATCHDOG_FORWARDS,
	[WEIR_DROP_headroom_pool_full] = HAZARD_HEADROOM_POOL,
	[WEIR_DROP_watchdog_egress] = HAZARD_WATCHDOG_DROPS,
	[WEIR_DROP_watchdog_ingress] = HAZARD_WATCHDOG_DROPS,
	[WEIR_DROP_malformed] = HAZARD_CORRUPTION,
	[WEIR_DROP_bfd_invalid] = HAZARD_CORRUPTION,
	[WEIR_DROP_lacp_invalid] = HAZARD_CORRUPTION,
	[WEIR_DROP_icrc] = HAZARD_CORRUPTION,
	[WEIR_DROP_uet_crc] = HAZARD_CORRUPTION,
	[WEIR_DROP_trimmed] = HAZARD_TRIMMING,
	[WEIR_DROP_reduction_invalid] = HAZARD_CORRUPTION,
	[WEIR_DROP_unknown_qp] = HAZARD_CORRUPTION,
	[WEIR_DROP_macsec_bad_tag] = HAZARD_CORRUPTION,
	[WEIR_DROP_macsec_unknown_sci] = HAZARD_CORRUPTION,
	[WEIR_DROP_macsec_no_key] = HAZARD_CORRUPTION,
	[WEIR_DROP_macsec_forged] = HAZARD_CORRUPTION,
	[WEIR_DROP_macsec_replayed] = HAZARD_CORRUPTION | HAZARD_DUPLICATION | HAZARD_REORDERING,
};

struct hearing {
	const struct scenario *scenario;
	const struct weir_network *network;
	struct outcome *outcome;
	bool deadlocked;
	struct weir_error *err;
};

int check_audit(const struct weir_audit *audit, struct weir_error *err)
{
	if (audit->frames && audit->cells && audit->mbufs)
		return 0;
	return BROKEN(err, "%s are not conserved",
		      !audit->frames  ? "frames"
		      : !audit->cells ? "cells"
				      : "mbufs");
}

static int blame(const struct hearing *h, const struct weir_port *port, const char *what,
		 const char *detail)
{
	return BROKEN(h->err, "%s.%s %s%s", h->network->spec->lab.nodes[port->spec->node].name,
		      port->spec->name, what, detail);
}

/* An event on its own link may lose a pause frame, or make one later than headroom allows for. */
static bool pauses_may_fail(const struct hearing *h, const struct weir_port *port)
{
	const struct weir_spec *spec = h->network->spec;

	for (uint32_t i = 0; i < spec->profile.event_count; i++) {
		const struct weir_event_spec *event = &spec->profile.events[i];

		if (event->kind != WEIR_EVENT_STUCK_PAUSE &&
		    (&spec->lab.ports[event->port] == port->spec ||
		     event->port == port->spec->peer))
			return true;
	}
	return false;
}

static bool loses_frames(const struct weir_port_spec *port)
{
	return port->impair.loss > 0 || port->impair.corrupt > 0;
}

/* No congestion, pause or stall may make BFD or LACP give up a link: only a fault of that link. */
static int check_liveness(const struct hearing *h)
{
	const struct weir_lab *lab = &h->network->spec->lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port *port = h->network->ports[i];

		if (port->counters.bfd_downs == 0 && port->liveness.changed_ps == 0)
			continue;
		h->outcome->lost_liveness = true;
		if (!pauses_may_fail(h, port) && !loses_frames(port->spec) &&
		    !loses_frames(&lab->ports[port->spec->peer]))
			return blame(h, port, "lost its BFD or LACP without a fault", "");
	}
	return 0;
}

static bool is_of_lossy_queue(unsigned int reason)
{
	return reason == WEIR_DROP_queue_limit || reason == WEIR_DROP_buffer_full ||
	       reason == WEIR_DROP_wred;
}

static int check_drops(const struct hearing *h, const struct weir_port *port)
{
	uint64_t excused = 0;

	for (unsigned int reason = 0; reason < WEIR_DROPS; reason++) {
		h->outcome->drops += port->drops[reason];
		if (is_of_lossy_queue(reason))
			continue;
		excused += port->drops[reason];
		if (reason == WEIR_DROP_headroom_full && pauses_may_fail(h, port))
			continue;
		if (port->drops[reason] != 0 && !has_any(h->scenario, excuses[reason]))
			return blame(h, port, "dropped frames as ",
				     weir_drop_list.info[reason].name);
	}
	if (port->counters.lossless_drops > excused)
		return blame(h, port, "dropped lossless frames as if they were lossy", "");
	return 0;
}

/* A pause that nobody lifts, from a storm or because an XON was lost, must at least run out. */
static int check_pauses(const struct hearing *h, const struct weir_port *port, uint64_t now_ps)
{
	const struct weir_lab *lab = &h->network->spec->lab;
	const bool lifted =
		lab->nodes[lab->ports[port->spec->peer].node].kind == WEIR_NODE_SWITCH &&
		!pauses_may_fail(h, port);
	const uint64_t end_ps = now_ps + (lifted ? port->spec->reaction_ps
						 : weir_longest_pause_ps(h->network->spec));

	h->outcome->pauses += port->counters.pfc_tx_frames;
	if (h->deadlocked)
		return 0;
	if (port->xoff.wanted != 0 || port->xoff.told != 0)
		return blame(h, port, "still pauses its peer", "");
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		if ((port->credited >> p & 1) == 0 && port->pause.spans[p].until_ps > end_ps)
			return blame(h, port, "is still paused", "");
	}
	return 0;
}

/* Whatever was lost on the way, all credit comes back in the end, and the link falls silent. */
static int check_credit_returned(const struct hearing *h, const struct weir_port *port,
				 unsigned int priority, uint64_t now_ps)
{
	const struct weir_credit_status credit = weir_credit_status(port, priority);

	if (h->deadlocked || !weir_port_has_link(port) || port->fault.silent)
		return 0;
	if (weir_credit_buffer(port, priority)->held != 0)
		return blame(h, port, "holds credit without a frame", "");
	if (credit.available_bytes != credit.limit_bytes)
		return blame(h, port, "did not get all its credit back", "");
	if (port->pause.spans[priority].until_ps > now_ps)
		return blame(h, port, "still waits for credit", "");
	if (weir_shim_find(port, WEIR_SHIM_CREDIT)->step_ps != WEIR_NEVER)
		return blame(h, port, "still asks for credit", "");
	return 0;
}

/* No loss or outage may let a neighbour send more than a buffer holds, or call for a pause. */
static int check_credits(const struct hearing *h, const struct weir_port *port, uint64_t now_ps)
{
	const struct weir_lab *lab = &h->network->spec->lab;
	const struct weir_switch *sw = h->network->switches[port->spec->node];
	const struct weir_impair_spec *impair = &port->spec->impair;
	const uint32_t place = port->spec - lab->ports - lab->nodes[port->spec->node].first_port;
	int rc = 0;

	WEIR_FOR_EACH_BIT(p, port->credited) {
		const uint64_t offered_bytes =
			weir_credit_status(h->network->ports[port->spec->peer], p).limit_bytes;

		h->outcome->waited_for_credit |= weir_pause_total_ps(&port->pause, p, now_ps) > 0;
		if (port->priorities[p].xoff_tx_frames != 0)
			return blame(h, port, "paused a class that has credits", "");
		if (sw != NULL && impair->duplicate + impair->corrupt + impair->reorder == 0 &&
		    weir_switch_watermarks(sw, place, p).group_bytes > offered_bytes)
			return blame(h, port, "held more than the credit that it offers", "");
		rc = rc ?: check_credit_returned(h, port, p, now_ps);
	}
	return rc;
}

/* No credit comes over a link that is silent for good, so what waits for it stays. */
static bool is_starved_of_credit(const struct weir_network *network)
{
	for (uint32_t i = 0; i < network->spec->lab.port_count; i++) {
		const struct weir_port *port = network->ports[i];

		if (port->fault.silent && (port->pause.paused & port->credited) != 0)
			return true;
	}
	return false;
}

static int check_buffers(struct hearing *h)
{
	const struct weir_lab *lab = &h->network->spec->lab;

	h->deadlocked = is_starved_of_credit(h->network);
	for (uint32_t i = 0; !h->deadlocked && i < lab->node_count; i++) {
		const struct weir_switch *sw = h->network->switches[i];

		if (sw == NULL || weir_switch_audit(sw).held_frames == 0)
			continue;
		h->deadlocked = true;
		if (!has_any(h->scenario, HAZARD_CYCLE))
			return BROKEN(h->err, "%s still holds frames", lab->nodes[i].name);
	}
	return 0;
}

static bool has_timed_out(const struct hearing *h)
{
	const char *name;
	json_t *job;

	json_object_foreach(json_object_get(h->outcome->result, "jobs"), name, job) {
		if (weir_result_count(job, "timeouts") > 0)
			return true;
	}
	return false;
}

static int check_wire(const struct hearing *h)
{
	const struct testimony *t = &h->outcome->testimony;

	if (t->stray_frames != 0)
		return BROKEN(h->err, "%" PRIu64 " frames reached a host of another tenant",
			      t->stray_frames);
	if (t->late_frames != 0 &&
	    !has_any(h->scenario,
		     HAZARD_BALANCING | HAZARD_REORDERING | HAZARD_DUPLICATION | HAZARD_TRIMMING))
		return BROKEN(h->err, "%" PRIu64 " frames came twice or out of order",
			      t->late_frames);
	if (t->unknown_frames != 0 && !has_any(h->scenario, HAZARD_CORRUPTION))
		return BROKEN(h->err, "%" PRIu64 " frames changed on the way", t->unknown_frames);
	if (t->early_frames != 0)
		return BROKEN(h->err, "%" PRIu64 " frames arrived before they could",
			      t->early_frames);
	if (t->extra_tries != 0)
		return BROKEN(h->err, "a request was sent again more often than its retries allow");
	/* Only loss, disorder and ACKs that a deadlock holds give cause to send so much. */
	if (h->outcome->cut_short && !h->deadlocked &&
	    h->outcome->drops + t->late_frames + t->trimmed_frames == 0)
		return BROKEN(h->err, "hosts sent without end, though nothing was lost");
	if (t->unruly_requests != 0)
		return BROKEN(h->err, "%" PRIu64 " UET requests broke its rules",
			      t->unruly_requests);
	if (t->resent_requests != 0 &&
	    h->outcome->drops + t->trimmed_frames + t->late_frames == 0 && !has_timed_out(h) &&
	    !has_any(h->scenario, HAZARD_SPRAYING | HAZARD_REORDERING | HAZARD_TRIMMING))
		return BROKEN(h->err, "%" PRIu64 " UET requests were sent again without cause",
			      t->resent_requests);
	if (t->early_acks != 0)
		return BROKEN(h->err, "%" PRIu64 " ACKs were for what had not arrived",
			      t->early_acks);
	if (!h->deadlocked &&
	    t->arrived_frames + t->trimmed_frames + h->outcome->drops < t->sent_frames)
		return BROKEN(h->err,
			      "%" PRIu64 " frames were sent, and only %" PRIu64
			      " arrived or were counted as dropped",
			      t->sent_frames, t->arrived_frames + h->outcome->drops);
	return 0;
}

static int check_reductions(const struct hearing *h)
{
	const struct testimony *t = &h->outcome->testimony;

	if (t->wrong_sums != 0)
		return BROKEN(h->err, "%" PRIu64 " results did not have each rank's chunk once",
			      t->wrong_sums);
	if (t->chunks_beyond_window != 0)
		return BROKEN(h->err, "a rank had more chunks in the network than its window");
	if (t->resent_chunks != 0 && h->outcome->drops == 0 &&
	    !has_any(h->scenario, HAZARD_REORDERING | HAZARD_CORRUPTION))
		return BROKEN(h->err, "%" PRIu64 " chunks were sent again, though none was lost",
			      t->resent_chunks);
	return 0;
}

static bool may_be_unfinished(const struct hearing *h, const char *why)
{
	if (strstr(why, "used up its retries") != NULL)
		return has_any(h->scenario, HAZARD_FEW_RETRIES | HAZARD_LINK_GONE | HAZARD_CYCLE);
	/* A client, or a server, has sent its message 16 times. */
	if (strstr(why, "connection timed out") != NULL || strstr(why, "(REJ 4)") != NULL)
		return h->outcome->drops >= 16 || has_any(h->scenario, HAZARD_CYCLE);
	if (strstr(why, "deadlock") != NULL)
		return h->deadlocked;
	return h->outcome->cut_short && strstr(why, "ended first") != NULL;
}

/* Every message arrives exactly once, or its job says why not and the run does not pass. */
static int check_jobs(const struct hearing *h, enum weir_verdict verdict)
{
	const struct weir_profile *profile = &h->network->spec->profile;
	uint64_t delivered_bytes = 0;
	bool finished = true;

	for (uint32_t i = 0; i < profile->job_count; i++) {
		const char *name = profile->jobs[i].name;
		struct weir_job_report job;

		weir_workload_report(h->network->run.workload, i, &job);
		finished &= job.finished;
		if (!job.finished && strstr(job.failure.text, "that it waits for") == NULL &&
		    !may_be_unfinished(h, job.failure.text))
			return BROKEN(h->err, "job %s did not finish: %.200s", name,
				      job.failure.text);
		if (!weir_graph_has_steps(job.graph))
			continue;

		const uint64_t bytes = job.traffic.counters.delivered_bytes;

		if (job.finished ? bytes != job.offered_bytes : bytes > job.offered_bytes)
			return BROKEN(h->err, "job %s delivered %" PRIu64 " bytes of %" PRIu64,
				      name, bytes, job.offered_bytes);
		delivered_bytes += bytes;
	}

	const uint64_t arrived_bytes = h->outcome->testimony.arrived_bytes;

	if (delivered_bytes > arrived_bytes ||
	    (finished && delivered_bytes + h->outcome->testimony.padding_bytes < arrived_bytes))
		return BROKEN(h->err,
			      "%" PRIu64 " bytes count as delivered, but %" PRIu64 " arrived",
			      delivered_bytes, arrived_bytes);
	h->outcome->unfinished = !finished && !h->outcome->cut_short;
	if (!finished && verdict == WEIR_VERDICT_PASS)
		return BROKEN(h->err, "the run passed with a job unfinished");
	return 0;
}

int check_invariants(const struct scenario *scenario, struct weir_network *network,
		     const struct weir_observed *observed, uint64_t now_ps, struct outcome *outcome,
		     struct weir_error *err)
{
	struct scenario judged = *scenario;
	struct hearing h = {&judged, network, outcome, false, err};
	int rc = check_liveness(&h) ?: check_audit(observed->audit, err)			       ?:
			 weir_network_finish(network, observed, &outcome->result, err) ?:
			 check_buffers(&h);

	/* A session may take a second to return, which is longer than some QPs retry. */
	if (outcome->lost_liveness)
		judged.hazards |= HAZARD_LINK_DOWN | HAZARD_LINK_GONE | HAZARD_BALANCING;
	for (uint32_t i = 0; rc == 0 && i < network->spec->lab.port_count; i++) {
		if (network->ports[i]->spec->peer != WEIR_NO_PORT)
			rc = check_drops(&h, network->ports[i])
				     ?: check_pauses(&h, network->ports[i], now_ps)
 ?: check_credits(&h, network->ports[i], now_ps);
	}
	if (rc != 0 || (rc = weir_result_judge(outcome->result, &network->spec->profile, err)) < 0)
		return rc;
	return check_wire(&h) ?: check_reductions(&h) ?: check_jobs(&h, (enum weir_verdict)rc);
}
