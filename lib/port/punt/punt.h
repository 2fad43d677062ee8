/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The punt path of one port: control frames go up to a routing daemon, and its frames come down.
 * Each way is a ring of copies between the port's worker and the main thread, at a limited rate.
 * So a slow daemon holds no mbuf, and a flood costs the worker little.
 */
#pragma once

#include "port/shim.h"
#include "wire/parse.h"

struct weir_punt;

/* `second_ps` is a second of the wall clock, in the lab's time. */
struct weir_punt *weir_punt_create(uint64_t second_ps);
/* Once it is off its port, or that port's shims have been destroyed. Accepts NULL. */
void weir_punt_free(struct weir_punt *punt);

/*
 * For a host, before it is attached: adds an address for which BGP goes up. A host has no local
 * delivery, so its shim picks out the frames itself.
 */
void weir_punt_add_address(struct weir_punt *punt, const struct weir_ip *address);

/* These three are for the port's worker, or for a time when none runs. */

/* Does nothing if it is on a port already. */
void weir_punt_attach(struct weir_punt *punt, struct weir_port *port);
void weir_punt_detach(struct weir_punt *punt);
/*
 * Offers a parsed frame that was addressed to the port's router. Returns true if it has taken the
 * frame over, and counted it as punted or dropped.
 */
bool weir_punt_offer(struct weir_port *port, struct rte_mbuf *frame,
		     const struct weir_headers *headers, uint64_t now_ps);

/* The rest is for the main thread. */

/* Takes the next frame that has come up, and returns its length. 0 if there is none. */
uint32_t weir_punt_take(struct weir_punt *punt, uint8_t frame[WEIR_MAX_FRAME_BYTES]);
/* Whether there is room to inject a frame of any length. */
bool weir_punt_has_room(const struct weir_punt *punt);
bool weir_punt_has_sent_all(const struct weir_punt *punt);
/* Queues a frame that the port is to send. */
void weir_punt_inject(struct weir_punt *punt, const uint8_t *frame, uint32_t bytes);
