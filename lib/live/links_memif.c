/* SPDX-License-Identifier: BSD-3-Clause */
/* How the main threads of `weir switch` and `weir gen` use the memory that the two share. */
#include <unistd.h>

#include "base/wall_clock.h"
#include "live/live.h"
#include "text/json_text.h"

/* A switch that takes longer than this to connect a link has exited, or is stopped. */
#define CONNECT_PATIENCE_S 2.0
#define CONNECT_POLL_US 1000

#define FOR_EACH_MEMIF_LINK(link, live) \
	for (const struct weir_timed_link *(link) = (live)->timed_links; \
	     (link) < (live)->timed_links + (live)->spec->lab.port_count; (link)++) \
		if ((link)->shared != NULL)

static json_t *list_shut_ports(const struct weir_live *live)
{
	const struct weir_lab *lab = &live->spec->lab;
	json_t *names = json_array();

	for (uint32_t i = 0; live->link_states != NULL && i < lab->port_count; i++) {
		if (live->link_states[i].shut)
			json_array_append_new(
				names, json_sprintf("%s.%s", lab->nodes[lab->ports[i].node].name,
						    lab->ports[i].name));
	}
	return names;
}

int weir_memif_describe_switch(struct weir_live *live, struct weir_error *err)
{
	if (live->session == NULL || live->options->scope != WEIR_SCOPE_SWITCHES)
		return 0;

	json_t *faults = json_array();

	for (unsigned int i = 0; i < live->options->fault_count; i++)
		json_array_append_new(faults, weir_json_text("%s", live->options->faults[i]));

	json_t *description = json_pack("{s:O, s:o, s:o, s:I}", "lab", live->spec->lab_settings,
					"faults", faults, "shut_ports", list_shut_ports(live),
					"seed", (json_int_t)live->options->seed);
	const int rc = weir_session_describe_switch(live->session, description, err);

	json_decref(description);
	return rc;
}

void weir_memif_finish_connecting(struct weir_live *live)
{
	const double deadline_s = weir_wall_s() + CONNECT_PATIENCE_S;

	for (uint32_t i = 0; live->devices != NULL && i < live->spec->lab.port_count; i++) {
		while (live->plan.kinds[i] == WEIR_LINK_MEMIF && live->devices[i].open &&
		       !weir_device_link_is_up(&live->devices[i]) && weir_wall_s() < deadline_s)
			usleep(CONNECT_POLL_US);
	}
}

/* Runs while all workers wait, so that none gets past the generator's time zero. */
static void admit(void *context, struct weir_worker *caller __rte_unused)
{
	struct weir_live *live = context;
	struct weir_link_clock *shared = weir_session_link_clock(live->session);
	uint64_t now_ps = 0;

	for (unsigned int w = 0; w < live->plan.workers; w++) {
		now_ps = RTE_MAX(now_ps, live->workers[w].now_ps);
		live->workers[w].parked = false;
	}
	FOR_EACH_MEMIF_LINK(link, live)
		shared->quiet_until_ps[0][link->number] = now_ps + link->lookahead_ps;
	live->worker_control.park = false;
	shared->clock = live->worker_control.clock;
	shared->joined_ps = now_ps;
}

void weir_memif_admit_generator(struct weir_live *live)
{
	weir_live_ask_together(live, admit, live);
}

void weir_memif_forget_generator(struct weir_live *live)
{
	weir_session_link_clock(live->session)->joined_ps = WEIR_NEVER;
}

static struct weir_lateness read_lateness(const struct weir_timed_link *link)
{
	const struct weir_shared_lateness *shared = &link->shared->lateness[link->number];

	return (struct weir_lateness){.lost_ps = shared->lost_ps,
				      .switch_wait_ps = shared->switch_wait_ps,
				      .late_frames = shared->late_frames,
				      .overrun_frames = shared->overrun_frames};
}

void weir_memif_read_switch_lateness(const struct weir_live *live, struct weir_live_baseline *into)
{
	FOR_EACH_MEMIF_LINK(link, live)
		into->switch_lateness[link->number] = read_lateness(link);
}

bool weir_memif_follow_switch(struct weir_live *live)
{
	live->worker_control.lockstep.joined_ps = weir_session_link_clock(live->session)->joined_ps;
	weir_memif_read_switch_lateness(live, &live->baseline);
	return live->worker_control.lockstep.joined_ps != WEIR_NEVER;
}

void weir_memif_add_switch_lateness(const struct weir_live *live,
				    const struct weir_live_baseline *baseline,
				    struct weir_lateness *sum)
{
	FOR_EACH_MEMIF_LINK(link, live) {
		const struct weir_lateness *before = &baseline->switch_lateness[link->number];
		struct weir_lateness since = read_lateness(link);

		since.lost_ps -= before->lost_ps;
		since.switch_wait_ps -= before->switch_wait_ps;
		since.late_frames -= before->late_frames;
		since.overrun_frames -= before->overrun_frames;
		if (!link->of_switch)
			weir_lateness_add(sum, &since);
	}
}
