/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which links a polling worker visits. A link that has moved no frame for some passes becomes idle,
 * and its port is no longer asked to send. If its frames come from this worker too, it is not read
 * either, and costs nothing. A kick, a frame, or the time that its port gave makes it busy again.
 *
 * A busy link's port stays `is_kicked`, so that kicking it does nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct weir_lab;
struct weir_port;
struct weir_worker;

/* Of one link. */
struct weir_link_activity {
	bool is_idle;
	uint64_t frames; /* that its port had received and sent, when they were last counted */
	uint64_t due_ps; /* while it is idle: when its port has work again */
	struct weir_port *far_port; /* at the other end of its ring, if that is on this worker */
};

struct weir_idle_links {
	uint64_t *visited; /* a bitmap of the worker's links */
	struct weir_port *kicked;
	uint64_t due_ps; /* no idle link is due before this */
	uint64_t pass_ps; /* when this pass began */
	uint64_t last_pass_ps;
	unsigned int passes;
};

/* All links start busy. */
void weir_idle_links_init(struct weir_worker *worker, const struct weir_lab *lab);
/* Call it while the ports exist. It does nothing without weir_idle_links_init(). */
void weir_idle_links_free(struct weir_worker *worker);

/* Wakes the idle links whose ports have been kicked. */
void weir_idle_links_wake_kicked(struct weir_worker *worker);
/* Wakes those that are due by `due_ps`. WEIR_NEVER wakes all. */
void weir_idle_links_wake_due(struct weir_worker *worker, uint64_t due_ps);
/* Makes idle the links that have moved no frame since the last call, and have none to move. */
void weir_idle_links_sweep(struct weir_worker *worker);
