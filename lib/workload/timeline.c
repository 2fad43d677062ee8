/* SPDX-License-Identifier: BSD-3-Clause */
#include "workload/timeline.h"

#include <glib.h>
#include <stdlib.h>

#include "port/credit.h"
#include "rib/rib.h"
#include "spec/link_group.h"

enum action {
	ACTION_BEGIN,
	ACTION_UNDO,
	ACTION_REROUTE,
};

struct entry {
	uint64_t at_ps;
	uint32_t order; /* among those at one time */
	enum action action;
	uint32_t event;
	uint32_t node; /* the router to reroute, and its table */
	uint32_t table;
	uint64_t cause_ps; /* of a reroute: the time of the link change that causes it */
};

/* What one worker has seen of one event. */
struct record {
	uint64_t began_ps; /* WEIR_NEVER if it has not */
	uint64_t recovered_ps;
	struct weir_fault_tally tally;
};

/* How far one worker has come. */
struct cursor {
	uint32_t next; /* entry */
	/* Once its jobs have stopped, events from this time on never begin. Else WEIR_NEVER. */
	uint64_t cutoff_ps;
};

struct weir_timeline {
	const struct weir_lab *lab;
	const struct weir_profile *profile;
	const struct weir_workload_options *options;
	struct entry *entries;
	uint32_t count;
	bool has_outages; /* for which the RIB holds tables */
	struct cursor *cursors; /* by worker */
	struct record *records; /* by worker and event */
};

static int compare(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->at_ps != b->at_ps)
		return a->at_ps < b->at_ps ? -1 : 1;
	return a->order < b->order ? -1 : a->order > b->order;
}

static void add(struct weir_timeline *timeline, struct entry entry)
{
	entry.order = timeline->count;
	timeline->entries[timeline->count++] = entry;
}

static bool sets_link_state(const struct weir_event_spec *event)
{
	return event->kind == WEIR_EVENT_LINK_DOWN || event->kind == WEIR_EVENT_LINK_UP;
}

/* Whether the event is in effect at `at_ps`. None is at WEIR_NEVER. */
static bool lasts_at(const struct weir_event_spec *event, uint64_t at_ps)
{
	return at_ps != WEIR_NEVER && event->at_ps <= at_ps &&
	       at_ps - event->at_ps < event->duration_ps;
}

static bool touches(const struct weir_lab *lab, const struct weir_event_spec *event, uint32_t port)
{
	if (sets_link_state(event))
		return weir_link_group_has(lab, event->port, port);
	return port == event->port ||
	       (event->kind != WEIR_EVENT_STUCK_PAUSE && port == lab->ports[event->port].peer);
}

/*
 * The latest event in effect that sets the same property of the same link as the entry; or NULL.
 * Only events that begin before `cutoff_ps` count.
 */
static const struct weir_event_spec *in_force(const struct weir_timeline *timeline,
					      const struct entry *entry, uint64_t cutoff_ps)
{
	const struct weir_profile *profile = timeline->profile;
	const struct weir_event_spec *event = &profile->events[entry->event], *latest = NULL;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct weir_event_spec *other = &profile->events[i];

		if ((sets_link_state(event) ? sets_link_state(other)
					    : other->kind == event->kind) &&
		    touches(timeline->lab, event, other->port) && lasts_at(other, entry->at_ps) &&
		    other->at_ps < cutoff_ps && (latest == NULL || other->at_ps >= latest->at_ps))
			latest = other;
	}
	return latest;
}

static bool takes_down(const struct weir_event_spec *event)
{
	return event != NULL && event->kind == WEIR_EVENT_LINK_DOWN;
}

/* Has each switch turn to a table for the links that are `down`, after its failover time. */
static void add_reroutes(struct weir_timeline *timeline, const bool *down, uint64_t at_ps)
{
	struct weir_rib *rib = timeline->options->rib;
	const uint32_t table = weir_rib_plan_outage(rib, down);

	timeline->has_outages = true;
	for (uint32_t node = 0; node < timeline->lab->node_count; node++) {
		const uint64_t failover_ps = weir_rib_failover_ps(rib, node);

		if (failover_ps != WEIR_NEVER)
			add(timeline, (struct entry){.at_ps = at_ps + failover_ps,
						     .action = ACTION_REROUTE,
						     .node = node,
						     .table = table,
						     .cause_ps = at_ps});
	}
}

/* Goes through the links' changes in order, and has the routers follow each. */
static void plan_routes(struct weir_timeline *timeline)
{
	const struct weir_lab *lab = timeline->lab;
	const uint32_t changes = timeline->count;
	bool *down = g_new0(bool, lab->port_count);

	for (uint32_t i = 0; i < changes; i++) {
		const struct entry *entry = &timeline->entries[i];
		const struct weir_event_spec *event = &timeline->profile->events[entry->event];

		if (!sets_link_state(event) ||
		    down[event->port] == takes_down(in_force(timeline, entry, WEIR_NEVER)))
			continue;
		WEIR_FOR_EACH_IN_LINK_GROUP(member, lab, event->port)
			down[member.port] = !down[member.port];
		add_reroutes(timeline, down, entry->at_ps);
	}
	g_free(down);
}

static int add_event(struct weir_timeline *timeline, uint32_t index, struct weir_error *err)
{
	const struct weir_event_spec *event = &timeline->profile->events[index];
	struct weir_port *const *ports = timeline->options->ports;

	WEIR_FOR_EACH_IN_LINK_GROUP(member, timeline->lab, event->port) {
		if (event->kind != WEIR_EVENT_STUCK_PAUSE && ports[member.port] == NULL &&
		    touches(timeline->lab, event, member.port))
			return WEIR_FAIL(err, EINVAL,
					 "%s: event %s needs both ends of its link in one process: "
					 "use weir run or weir sim",
					 timeline->profile->path, event->name);
	}
	add(timeline,
	    (struct entry){.at_ps = event->at_ps, .action = ACTION_BEGIN, .event = index});
	if (event->duration_ps != WEIR_NEVER)
		add(timeline, (struct entry){.at_ps = event->at_ps + event->duration_ps,
					     .action = ACTION_UNDO,
					     .event = index});
	return 0;
}

int weir_timeline_create(struct weir_timeline **timeline, const struct weir_lab *lab,
			 const struct weir_profile *profile,
			 const struct weir_workload_options *options, struct weir_error *err)
{
	const size_t events = profile->event_count;
	struct weir_timeline *made = g_new(struct weir_timeline, 1);

	*timeline = made;
	*made = (struct weir_timeline){
		.lab = lab,
		.profile = profile,
		.options = options,
		.entries = g_new0(struct entry, 2 * events * (1 + lab->node_count) + 1),
		.cursors = g_new(struct cursor, options->worker_count),
		.records = g_new0(struct record, options->worker_count * events),
	};
	for (unsigned int w = 0; w < options->worker_count; w++)
		made->cursors[w] = (struct cursor){.cutoff_ps = WEIR_NEVER};
	for (size_t i = 0; i < options->worker_count * events; i++)
		made->records[i].began_ps = WEIR_NEVER;
	for (uint32_t i = 0; i < events; i++) {
		int rc = add_event(made, i, err);

		if (rc != 0)
			return rc;
	}
	qsort(made->entries, made->count, sizeof(*made->entries), compare);
	plan_routes(made);
	qsort(made->entries, made->count, sizeof(*made->entries), compare);
	return 0;
}

void weir_timeline_destroy(struct weir_timeline *timeline)
{
	if (timeline == NULL)
		return;
	if (timeline->has_outages)
		weir_rib_forget_outages(timeline->options->rib);
	free(timeline->entries);
	free(timeline->cursors);
	free(timeline->records);
	free(timeline);
}

static struct record *record_of(const struct weir_timeline *timeline, unsigned int worker,
				uint32_t event)
{
	return &timeline->records[(size_t)worker * timeline->profile->event_count + event];
}

/* The priorities that a host is stuck on at `at_ps`. */
static uint8_t stuck_priorities(const struct weir_profile *profile, uint32_t port, uint64_t at_ps)
{
	uint8_t priorities = 0;

	for (uint32_t i = 0; i < profile->event_count; i++) {
		const struct weir_event_spec *event = &profile->events[i];

		if (event->kind == WEIR_EVENT_STUCK_PAUSE && event->port == port &&
		    lasts_at(event, at_ps))
			priorities |= event->priorities;
	}
	return priorities;
}

/* A stuck host pauses its neighbour, or returns no credit to it. */
static void set_stuck(struct weir_port *port, unsigned int priorities)
{
	port->xoff.wanted = priorities & ~port->credited;
	if (port->credit != NULL)
		weir_credit_set_stuck(port, priorities & port->credited);
}

/* Events may overlap, so the port gets the state that is in force at the entry's time. */
static void apply(struct weir_timeline *timeline, unsigned int worker, const struct entry *entry,
		  uint32_t at, uint64_t now_ps)
{
	const struct weir_profile *profile = timeline->profile;
	const struct weir_event_spec *current =
		in_force(timeline, entry, timeline->cursors[worker].cutoff_ps);
	struct weir_port *port = timeline->options->ports[at];
	struct weir_fault_tally *tally =
		current != NULL ? &record_of(timeline, worker, current - profile->events)->tally
				: NULL;

	if (port == NULL || port->attachment.worker != worker)
		return;
	switch (profile->events[entry->event].kind) {
	case WEIR_EVENT_LINK_DOWN:
	case WEIR_EVENT_LINK_UP:
		weir_fault_set_down(port, takes_down(current), tally, now_ps);
		break;
	case WEIR_EVENT_LINK_SILENT:
		weir_fault_set_silent(port, current != NULL, tally, now_ps);
		break;
	case WEIR_EVENT_LINK_SPEED:
		weir_port_set_speed(port,
				    current != NULL ? current->speed_bps : port->spec->speed_bps);
		break;
	case WEIR_EVENT_BIT_ERRORS:
		weir_fault_set_errors(port, current != NULL ? current->bit_error_rate : 0,
				      weir_rng_seed(timeline->options->seed, WEIR_RNG_FAULT,
						    (uint64_t)entry->order << 32 | at),
				      tally, now_ps);
		break;
	case WEIR_EVENT_STUCK_PAUSE:
		set_stuck(port, stuck_priorities(profile, at, entry->at_ps));
		break;
	}
	weir_port_kick(port);
}

static void run_entry(struct weir_timeline *timeline, unsigned int worker,
		      const struct entry *entry, uint64_t now_ps)
{
	if (entry->action == ACTION_REROUTE) {
		if (worker < timeline->options->switch_worker_count)
			weir_switch_use_routes(
				weir_switch_worker(timeline->options->switches[entry->node],
						   worker),
				entry->table);
		return;
	}

	const struct weir_event_spec *event = &timeline->profile->events[entry->event];

	if (entry->action == ACTION_BEGIN)
		record_of(timeline, worker, entry->event)->began_ps = now_ps;
	WEIR_FOR_EACH_IN_LINK_GROUP(member, timeline->lab, event->port) {
		if (touches(timeline->lab, event, member.port))
			apply(timeline, worker, entry, member.port, now_ps);
	}
}

uint64_t weir_timeline_next_ps(const struct weir_timeline *timeline, unsigned int worker,
			       uint64_t start_ps)
{
	const uint32_t next = timeline->cursors[worker].next;

	return next < timeline->count ? start_ps + timeline->entries[next].at_ps : WEIR_NEVER;
}

/*
 * Whether an entry still applies after the jobs have stopped. Frames are then still on their way,
 * so an event that has begun must end on time, and routers must follow it.
 */
static bool applies_after_stop(const struct weir_timeline *timeline, const struct entry *entry,
			       uint64_t cutoff_ps)
{
	const struct weir_event_spec *event = &timeline->profile->events[entry->event];

	/* A reroute's table assumes all earlier events, so it is wrong once one is cancelled. */
	if (entry->action == ACTION_REROUTE)
		return entry->cause_ps < cutoff_ps;
	return event->at_ps < cutoff_ps && event->kind != WEIR_EVENT_STUCK_PAUSE;
}

static void skip_cancelled(const struct weir_timeline *timeline, struct cursor *cursor)
{
	while (cursor->cutoff_ps != WEIR_NEVER && cursor->next < timeline->count &&
	       !applies_after_stop(timeline, &timeline->entries[cursor->next], cursor->cutoff_ps))
		cursor->next++;
}

uint64_t weir_timeline_run(struct weir_timeline *timeline, unsigned int worker, uint64_t start_ps,
			   uint64_t now_ps)
{
	struct cursor *cursor = &timeline->cursors[worker];
	uint64_t next_ps;

	while ((next_ps = weir_timeline_next_ps(timeline, worker, start_ps)) <= now_ps) {
		run_entry(timeline, worker, &timeline->entries[cursor->next++], now_ps);
		skip_cancelled(timeline, cursor);
	}
	return next_ps;
}

void weir_timeline_stop(struct weir_timeline *timeline, unsigned int worker)
{
	struct cursor *cursor = &timeline->cursors[worker];

	cursor->cutoff_ps = WEIR_NEVER - 1;
	for (uint32_t i = 0; i < timeline->profile->event_count; i++) {
		const struct weir_event_spec *event = &timeline->profile->events[i];
		struct weir_port *port = timeline->options->ports[event->port];

		if (record_of(timeline, worker, i)->began_ps == WEIR_NEVER)
			cursor->cutoff_ps = RTE_MIN(cursor->cutoff_ps, event->at_ps);
		if (event->kind == WEIR_EVENT_STUCK_PAUSE && port != NULL &&
		    port->attachment.worker == worker) {
			set_stuck(port, 0);
			weir_port_kick(port);
		}
	}
	skip_cancelled(timeline, cursor);
}

void weir_timeline_undo(struct weir_timeline *timeline, unsigned int worker, uint64_t now_ps)
{
	for (uint32_t i = 0; i < timeline->cursors[worker].next; i++) {
		struct entry undo = timeline->entries[i];

		if (undo.action != ACTION_REROUTE &&
		    record_of(timeline, worker, undo.event)->began_ps == WEIR_NEVER)
			continue;
		undo.at_ps = WEIR_NEVER;
		undo.table = 0;
		if (undo.action == ACTION_BEGIN)
			undo.action = ACTION_UNDO;
		run_entry(timeline, worker, &undo, now_ps);
	}
	timeline->cursors[worker].next = timeline->count;
}

/* A link that comes up loses nothing, but it reorders frames, which RC takes for a loss. */
static bool causes_retransmissions(const struct weir_event_spec *event)
{
	return event->kind != WEIR_EVENT_LINK_SPEED;
}

/* Attributes the loss to the latest earlier event that can cause one. */
void weir_timeline_note_recovery(struct weir_timeline *timeline, unsigned int worker,
				 uint64_t noticed_ps, uint64_t now_ps)
{
	struct record *cause = NULL;

	for (uint32_t i = 0; i < timeline->profile->event_count; i++) {
		struct record *record = record_of(timeline, worker, i);

		if (causes_retransmissions(&timeline->profile->events[i]) &&
		    record->began_ps <= noticed_ps &&
		    (cause == NULL || record->began_ps > cause->began_ps))
			cause = record;
	}
	if (cause != NULL)
		cause->recovered_ps = now_ps;
}

struct weir_event_report weir_timeline_report(const struct weir_timeline *timeline, uint32_t event)
{
	uint64_t began_ps = WEIR_NEVER, recovered_ps = 0, lost_frames = 0;

	for (unsigned int w = 0; w < timeline->options->worker_count; w++) {
		const struct record *record = record_of(timeline, w, event);

		began_ps = RTE_MIN(began_ps, record->began_ps);
		recovered_ps = RTE_MAX(recovered_ps, record->recovered_ps);
		recovered_ps = RTE_MAX(recovered_ps, atomic_load(&record->tally.last_ps));
		lost_frames += record->tally.frames;
	}
	return (struct weir_event_report){
		.happened = began_ps != WEIR_NEVER,
		.lost_frames = lost_frames,
		.recovery_ps = weir_time_before(recovered_ps, began_ps),
	};
}

void weir_timeline_export(const struct weir_timeline *timeline, FILE *out)
{
	for (uint32_t i = 0; i < timeline->profile->event_count; i++) {
		const struct weir_event_report report = weir_timeline_report(timeline, i);
		const uint64_t figures[] = {report.lost_frames, report.recovery_ps};

		fwrite(figures, sizeof(figures), 1, out);
	}
}

int weir_timeline_import(struct weir_timeline *timeline, FILE *in)
{
	for (uint32_t i = 0; i < timeline->profile->event_count; i++) {
		struct record *record = record_of(timeline, 0, i);
		uint64_t figures[2];

		if (fread(figures, sizeof(figures), 1, in) != 1)
			return -EPROTO;
		record->tally.frames += figures[0];
		if (record->began_ps != WEIR_NEVER && figures[1] > 0)
			record->recovered_ps =
				RTE_MAX(record->recovered_ps, record->began_ps + figures[1]);
	}
	return 0;
}
