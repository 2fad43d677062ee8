/* SPDX-License-Identifier: BSD-3-Clause */
/* The causes of pauses and of waits for credit: where they began, why, and which jobs suffered. */
#include "base/macros.h"
#include "reader/names.h"
#include "result/causes.h"
#include "spec/credit_plan.h"

/* Pauses matter once they hold a port for this share of the run, or a job for this of its time. */
#define PAUSED_SHARE 0.05
/* A job can be called a victim only if this share of all pauses began at hosts that it never uses.
 */
#define FOREIGN_SHARE 0.9
#define MAX_VICTIMS 2
/* An origin with less than this share of all pauses is only one of many. */
#define LEADING_SHARE 0.25

/* Where most pauses began. */
struct origin {
	uint32_t port; /* of a switch: a congested one, or one that a host paused */
	bool is_host;
	const struct weir_node_spec *host; /* beyond that port, or NULL */
	unsigned int priority;
	bool stands_out;
	uint32_t others; /* ports at which pauses began too */
};

/* A stuck host with credits sends no pause, so only the profile tells why its switch waited. */
static bool host_kept_credit(const struct weir_diagnosis *d, uint32_t port)
{
	const struct weir_profile *profile = &d->observed->spec->profile;

	for (uint32_t i = 0; d->ports[port].credit_wait_ps > 0 && i < profile->event_count; i++) {
		const struct weir_event_spec *event = &profile->events[i];

		if (event->kind == WEIR_EVENT_STUCK_PAUSE &&
		    event->port == d->lab->ports[port].peer &&
		    (event->priorities & weir_port_credited(d->lab, port)) != 0)
			return true;
	}
	return false;
}

/* The pauses that began at a switch's port: those of its queue, and those that its host sent. */
static uint64_t pauses_of_host(const struct weir_diagnosis *d, uint32_t port)
{
	uint64_t pauses = 0;

	if (weir_node_beyond(d->lab, port, WEIR_NODE_HOST) == NULL || !d->ports[port].on_switch)
		return 0;
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		pauses += d->ports[port].priorities[p].counters.xoff_rx_frames;
	/*
	 * It takes the blame for all that its port's queue then held back. With PFC it would have
	 * kept renewing its pause, so each repair period of the wait counts as one too.
	 */
	if (host_kept_credit(d, port))
		pauses += WEIR_DIV_CEIL(d->ports[port].credit_wait_ps, WEIR_CREDIT_REPAIR_PS) +
			  d->ports[port].egress.pauses_caused +
			  d->ports[port].egress.pauses_relayed;
	return pauses;
}

static uint64_t pauses_begun(const struct weir_diagnosis *d, uint32_t port)
{
	return pauses_of_host(d, port) + d->ports[port].egress.pauses_caused;
}

/* The lossless priority that a host paused longest, or whose queue was deepest. */
static unsigned int priority_at(const struct weir_port_stats *port, bool is_host)
{
	unsigned int worst = 0;
	uint64_t most = 0;

	WEIR_FOR_EACH_BIT(p, port->lossless) {
		const uint64_t amount = is_host ? port->priorities[p].paused_ps
						: port->priorities[p].usage.peak.queue_bytes;

		if (amount > most) {
			most = amount;
			worst = p;
		}
	}
	return worst;
}

static bool find_origin(const struct weir_diagnosis *d, struct origin *origin)
{
	uint64_t most = 0, all = 0;
	uint32_t count = 0;

	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		const uint64_t pauses = pauses_begun(d, port);

		all += pauses;
		count += pauses > 0;
		if (pauses > most) {
			most = pauses;
			origin->port = port;
		}
	}
	if (most == 0)
		return false;
	origin->stands_out = (double)most >= LEADING_SHARE * (double)all;
	origin->others = count - 1;
	origin->is_host = pauses_of_host(d, origin->port) > most / 2;
	origin->host = weir_node_beyond(d->lab, origin->port, WEIR_NODE_HOST);
	origin->priority = priority_at(&d->ports[origin->port], origin->is_host);
	return true;
}

static double paused_share(const struct weir_diagnosis *d, const json_t *job)
{
	const double time_s = weir_result_real(job, "completion_s");

	return weir_result_real(job, "paused_s") /
	       (time_s > 0 ? time_s : weir_seconds(d->observed->elapsed_ps));
}

static uint32_t longest_paused_port(const struct weir_diagnosis *d)
{
	uint32_t longest = 0;

	for (uint32_t port = 0; port < d->lab->port_count; port++)
		longest = d->ports[port].paused_ps > d->ports[longest].paused_ps ? port : longest;
	return longest;
}

static bool has_host(const struct weir_ranks *ranks, uint32_t node)
{
	for (uint32_t i = 0; i < ranks->count; i++) {
		if (ranks->at[i].node == node)
			return true;
	}
	return false;
}

static bool uses_host(const struct weir_job_spec *job, uint32_t node)
{
	return has_host(&job->from, node) || has_host(&job->to, node);
}

/* Whether nearly all pauses began at the links of hosts that are not the job's. */
static bool is_innocent(const struct weir_diagnosis *d, const struct weir_job_spec *job)
{
	uint64_t all = 0, foreign = 0;

	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		const uint64_t pauses = pauses_begun(d, port);
		const struct weir_node_spec *host = weir_node_beyond(d->lab, port, WEIR_NODE_HOST);

		all += pauses;
		if (pauses > 0 && host != NULL && !uses_host(job, (uint32_t)(host - d->lab->nodes)))
			foreign += pauses;
	}
	return (double)foreign >= FOREIGN_SHARE * (double)all;
}

/* The job that delivered most, of those that use the origin's host and priority. Or NULL. */
static const struct weir_job_spec *find_culprit(const struct weir_diagnosis *d,
						const struct origin *origin)
{
	const struct weir_profile *profile = &d->observed->spec->profile;
	const json_t *jobs = json_object_get(d->result, "jobs");
	const struct weir_job_spec *culprit = NULL;
	double most = -1;

	for (const struct weir_job_spec *job = profile->jobs;
	     job < profile->jobs + profile->job_count; job++) {
		const double bytes =
			weir_result_real(json_object_get(jobs, job->name), "delivered_bytes");

		if (job->priority == origin->priority && bytes > most &&
		    job->pattern != WEIR_PATTERN_PAUSE_STORM &&
		    uses_host(job, (uint32_t)(origin->host - d->lab->nodes))) {
			most = bytes;
			culprit = job;
		}
	}
	return culprit;
}

static void tell_victim(const struct weir_diagnosis *d, const struct origin *origin,
			const struct weir_job_spec *spec, const json_t *job)
{
	const struct weir_job_spec *culprit = find_culprit(d, origin);
	const char *class = d->lab->classes[origin->priority].name;

	weir_cause_begin(d, "victim");
	weir_cause_say(d,
		       "Job %s suffered from pauses that spread from the link to %s, a host "
		       "that it does not use. The job was paused for %s, %.0f%% of its time, "
		       "because it shares ",
		       spec->name, origin->host->name, WEIR_SHOW(job, "paused_s"),
		       100 * paused_share(d, job));
	if (class[0] != '\0')
		weir_cause_say(d, "class %s (priority %u)", class, origin->priority);
	else
		weir_cause_say(d, "priority %u", origin->priority);
	if (culprit != NULL)
		weir_cause_say(d, " with job %s.", culprit->name);
	else
		weir_cause_say(d, " with the traffic to that host.");
}

/* Returns whether pauses held up any job, be it a victim or not. */
static bool tell_victims(const struct weir_diagnosis *d, const struct origin *origin)
{
	const struct weir_profile *profile = &d->observed->spec->profile;
	unsigned int victims = 0;
	bool is_held_up = false;

	for (const struct weir_job_spec *spec = profile->jobs;
	     spec < profile->jobs + profile->job_count && victims < MAX_VICTIMS; spec++) {
		const json_t *job = json_object_get(json_object_get(d->result, "jobs"), spec->name);

		if (!(paused_share(d, job) >= PAUSED_SHARE))
			continue;
		is_held_up = true;
		if (origin->host != NULL && spec->priority == origin->priority &&
		    !uses_host(spec, (uint32_t)(origin->host - d->lab->nodes)) &&
		    is_innocent(d, spec)) {
			tell_victim(d, origin, spec, job);
			victims++;
		}
	}
	return is_held_up;
}

static void tell_spread(const struct weir_diagnosis *d)
{
	uint32_t paused = 0, relays = 0;

	for (uint32_t port = 0; port < d->lab->port_count; port++) {
		paused += d->ports[port].paused_ps > 0;
		relays += d->ports[port].egress.pauses_relayed > 0;
	}
	weir_cause_say(d, " In all, %s paused %u port%s", weir_cause_flow_control(d), paused,
		       paused == 1 ? "" : "s");
	if (relays > 0)
		weir_cause_say(d, ", and spread back through %u switch port%s", relays,
			       relays == 1 ? "" : "s");
	weir_cause_say(d, ".");
}

static void tell_storm(const struct weir_diagnosis *d, const struct origin *origin)
{
	const struct weir_priority_stats *held =
		&d->ports[origin->port].priorities[origin->priority];
	const struct weir_node_spec *node = weir_node_of_port(d->lab, origin->port);

	weir_cause_begin(d, "host_pause");
	weir_cause_say(d, "Host %s itself paused %s for %s, on priority %u.", origin->host->name,
		       weir_cause_port(d, origin->port), WEIR_TIME_TEXT(held->paused_ps),
		       origin->priority);
	if (held->counters.storms_detected > 0)
		weir_cause_say(d, " The watchdog of %s took that for a pause storm.", node->name);
	else if (!node->sw.watchdog.enabled)
		weir_cause_say(d, " The watchdog of %s, which ends a pause storm, is off.",
			       node->name);
	tell_spread(d);
}

static void tell_congestion(const struct weir_diagnosis *d, const struct origin *origin)
{
	const struct weir_port_stats *port = &d->ports[origin->port];
	const uint32_t peer = d->lab->ports[origin->port].peer;

	weir_cause_begin(d, "congestion");
	if (!origin->stands_out) {
		weir_cause_say(
			d, "Congestion was widespread: pauses began at %u ports, most often at %s.",
			origin->others + 1, weir_cause_port(d, origin->port));
		tell_spread(d);
		return;
	}
	weir_cause_say(d, "More was sent to %s than its link", weir_cause_port(d, origin->port));
	if (peer != WEIR_NO_PORT)
		weir_cause_say(d, " to %s", weir_node_of_port(d->lab, peer)->name);
	weir_cause_say(d, " carries, and its queue reached %s.",
		       WEIR_SIZE_TEXT(port->peak_queue_bytes));
	tell_spread(d);
}

static void diagnose_ecn(const struct weir_diagnosis *d, const struct origin *origin)
{
	const struct weir_ecn_spec *ecn =
		&weir_port_classes(d->lab, origin->port)[origin->priority].ecn;
	const struct weir_priority_stats *queue =
		&d->ports[origin->port].priorities[origin->priority];
	const json_t *totals = json_object_get(d->result, "totals");

	/* One of many origins speaks for the rest only if none of them marked. */
	if (!origin->stands_out && weir_result_count(totals, "ecn_marked_frames") > 0)
		return;
	if (!ecn->enabled || queue->counters.ecn_marked_frames > 0 ||
	    queue->usage.peak.queue_bytes > ecn->kmin_bytes)
		return;
	weir_cause_begin(d, "ecn_too_high");
	weir_cause_say(d,
		       "The ECN threshold is too high: %s held the queue of %s to %s, below its "
		       "kmin of %s. So it marked no frame, and no sender was told to slow down.",
		       weir_cause_flow_control(d), weir_cause_port(d, origin->port),
		       WEIR_SIZE_TEXT(queue->usage.peak.queue_bytes),
		       WEIR_SIZE_TEXT(ecn->kmin_bytes));
}

/* Tells of the first of the result's `credit_waits`, if it mattered and its credit is too small. */
static void diagnose_small_credit(const struct weir_diagnosis *d)
{
	const json_t *wait = json_array_get(
		json_object_get(json_object_get(d->result, "bottleneck"), "credit_waits"), 0);
	struct weir_error unused;
	uint32_t port;

	if (!json_is_number(json_object_get(wait, "allowed_bps")) ||
	    weir_result_real(wait, "credit_wait_s") <
		    PAUSED_SHARE * weir_seconds(d->observed->elapsed_ps) ||
	    weir_lab_find_port(d->lab, weir_result_text(wait, "port"), &port, &unused) != 0)
		return;

	const uint32_t peer = d->lab->ports[port].peer;
	const uint64_t cell_bytes = weir_credit_cell_bytes(d->lab, peer);
	const unsigned int priority = (unsigned int)weir_result_count(wait, "priority");

	weir_cause_begin(d, "small_credit");
	weir_cause_say(d, "%s waited %s for credit.", weir_cause_port(d, port),
		       WEIR_SHOW(wait, "credit_wait_s"));
	weir_cause_say(d, " %s offers %s of credit, which allows only %s; line rate needs %s.",
		       weir_cause_port(d, peer),
		       WEIR_SIZE_TEXT(weir_credit_cells(d->lab, peer, priority) * cell_bytes),
		       WEIR_SHOW(wait, "allowed_bps"),
		       WEIR_SIZE_TEXT(weir_credit_needed_cells(d->lab, peer) * cell_bytes));
}

/* With too little credit, a queue fills though less is sent to it than its link carries. */
static bool lacked_credit(const struct weir_diagnosis *d, const struct origin *origin)
{
	const struct weir_port_spec *port = &d->lab->ports[origin->port];

	return (weir_port_credited(d->lab, origin->port) >> origin->priority & 1) != 0 &&
	       weir_credit_allowed_bps(d->lab, port->peer, origin->priority) < port->speed_bps;
}

void weir_diagnose_pauses(const struct weir_diagnosis *d, uint32_t explained)
{
	struct origin origin = {0};

	diagnose_small_credit(d);
	if (!find_origin(d, &origin))
		return;

	const double longest_ps = (double)d->ports[longest_paused_port(d)].paused_ps;

	if (!tell_victims(d, &origin) &&
	    longest_ps < PAUSED_SHARE * (double)d->observed->elapsed_ps)
		return;
	if (origin.is_host) {
		tell_storm(d, &origin);
		return;
	}
	diagnose_ecn(d, &origin);
	if (origin.port != explained && !lacked_credit(d, &origin))
		tell_congestion(d, &origin);
}
