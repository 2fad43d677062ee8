/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The PFC watchdog. A queue that has been paused without a break for the detection time is in a
 * storm. The storm ends after a restoration time without any PFC frame for its priority. Polls
 * fall on multiples of the poll time, and are skipped while no port is paused.
 */
#include "port/shim.h"
#include "switch/admission.h"

void weir_watchdog_arm(struct weir_switch_worker *worker, uint64_t now_ps)
{
	const struct weir_watchdog_spec *spec = &worker->sw->spec->watchdog;

	if (!spec->enabled || worker->watchdog_ps != WEIR_NEVER)
		return;
	worker->watchdog_ps = (now_ps / spec->poll_ps + 1) * spec->poll_ps;
	worker->node.step_ps = RTE_MIN(worker->node.step_ps, worker->watchdog_ps);
}

static void log_storm(const struct weir_switch_port *out, enum weir_log_kind kind,
		      unsigned int priority, uint64_t now_ps)
{
	weir_port_log(&out->port, (struct weir_log_entry){.time_ps = now_ps,
							  .kind = kind,
							  .has_priority = true,
							  .priority = (uint8_t)priority});
}

static void begin_storm(struct weir_switch_worker *worker, struct weir_switch_port *out,
			unsigned int priority, uint64_t now_ps)
{
	out->stormed |= 1U << priority;
	out->port.priorities[priority].storms_detected++;
	log_storm(out, WEIR_LOG_storm_detected, priority, now_ps);
	weir_shims_trigger(&out->port, WEIR_RECORD_ON_STORM, "storm");
	switch (worker->sw->spec->watchdog.action) {
	case WEIR_WATCHDOG_DROP:
		out->shut |= 1U << priority;
		weir_flush_queue(worker, out, priority, WEIR_DROP_watchdog_egress);
		if (out->monitor != NULL)
			weir_queue_monitor_fall(out->monitor, priority, 0, now_ps);
		break;
	case WEIR_WATCHDOG_FORWARD:
		out->unpausable |= 1U << priority;
		weir_port_kick(&out->port);
		break;
	case WEIR_WATCHDOG_ALERT:
		break;
	}
}

static void end_storm(struct weir_switch_port *out, unsigned int priority, uint64_t now_ps)
{
	out->stormed &= ~(1U << priority);
	out->shut &= out->stormed;
	out->unpausable &= out->stormed;
	out->port.priorities[priority].storms_restored++;
	log_storm(out, WEIR_LOG_storm_restored, priority, now_ps);
}

/* Returns whether the port needs another poll. */
static bool poll_port(struct weir_switch_worker *worker, struct weir_switch_port *out,
		      uint64_t now_ps)
{
	const struct weir_watchdog_spec *spec = &worker->sw->spec->watchdog;
	struct weir_pause *pause = &out->port.pause;
	unsigned int paused = weir_pause_mask(pause, now_ps);

	WEIR_FOR_EACH_BIT(p, paused | out->stormed) {
		if ((out->stormed >> p & 1) == 0) {
			if (out->classes[p].has_watchdog &&
			    now_ps - pause->spans[p].from_ps >= spec->detect_ps)
				begin_storm(worker, out, p, now_ps);
		} else if ((paused >> p & 1) == 0 &&
			   now_ps - pause->spans[p].heard_ps >= spec->restore_ps) {
			end_storm(out, p, now_ps);
		}
	}
	return out->stormed != 0 || pause->change_ps != WEIR_NEVER;
}

void weir_watchdog_poll(struct weir_switch_worker *worker, uint64_t now_ps)
{
	struct weir_switch *sw = worker->sw;

	worker->watchdog_ps = WEIR_NEVER;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		if (sw->port_config[i].worker == worker->index &&
		    poll_port(worker, &sw->ports[i], now_ps))
			weir_watchdog_arm(worker, now_ps);
	}
}

void weir_watchdog_restart(struct weir_switch_worker *worker, uint64_t now_ps)
{
	struct weir_switch *sw = worker->sw;

	for (unsigned int i = 0; i < sw->port_count; i++) {
		if (sw->port_config[i].worker != worker->index)
			continue;
		WEIR_FOR_EACH_BIT(p, sw->ports[i].stormed)
			end_storm(&sw->ports[i], p, now_ps);
	}
	worker->watchdog_ps = WEIR_NEVER;
	weir_watchdog_arm(worker, now_ps);
}
