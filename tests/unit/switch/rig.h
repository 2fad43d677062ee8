/* SPDX-License-Identifier: BSD-3-Clause */
/* A real switch with made-up times, and a station on each of its ports. */
#pragma once

#include "support/load.h"

#include "switch/inspect.h"
#include "wire/parse.h"
#include "wire/pfc.h"

#define MAX_PORTS 8
#define MAX_WORKERS 4
#define CELL_BYTES 256

/* The priorities of the labs' classes. The DSCP of each is eight times that. */
enum {
	BULK = 0,
	SILVER = 1,
	ROCE = 3, /* lossless */
	STORE = 4, /* lossless */
	CNP = 6, /* strict */
	URGENT = 7, /* strict */
};

struct setup {
	/* The switch is `s`, with the ports p0 and up at 100G. */
	const char *overrides[MAX_OVERRIDES];
	bool wire;
	unsigned int ports; /* by default 4, or 2 of a wire */
	unsigned int workers; /* they own the ports in turn */
	unsigned int unlinked; /* a mask of ports */
	uint32_t slack_cells;
	bool divides_p0; /* worker 1 receives a further shard of it */
	bool strangers; /* do not teach it the stations */
};

struct rig {
	struct weir_spec spec;
	struct weir_buffer_plan plan;
	struct weir_pool pools[MAX_WORKERS];
	struct weir_switch *sw;
	struct weir_port *ports[MAX_PORTS];
	unsigned int port_count;
	unsigned int worker_count;
	uint64_t now_ps;
};

struct rig *rig_create(const struct setup *setup);
#define RIG(...) rig_create(&(struct setup){__VA_ARGS__})
/* Fails the test unless the audit holds and every mbuf comes back. */
void rig_finish(struct rig *rig);
void assert_audit(struct rig *rig);

/* Lets time pass, and runs the timers that fall due. */
void advance_to(struct rig *rig, uint64_t time_ps);
/* Steps the workers until nothing is on its way between them. */
void settle(struct rig *rig);

static inline uint64_t station(unsigned int port)
{
	return UINT64_C(0x020000000100) + port;
}

#define TAG(pcp, vlan) (1 << 16 | (pcp) << WEIR_VLAN_PCP_SHIFT | (vlan))

/* An IP frame from one station to another. */
struct shape {
	unsigned int from, to;
	uint64_t src, dst; /* in place of the stations' addresses */
	uint32_t tag; /* TAG(), or 0 for none */
	uint16_t type; /* by default IPv4 */
	unsigned int priority; /* by its DSCP */
	enum weir_ecn ecn;
	uint32_t bytes; /* by default one cell */
	uint32_t serial;
};

struct rte_mbuf *make_frame(struct weir_pool *pool, const struct shape *shape);
/* The shape that a frame of make_frame() has now, but for `src` and `dst`. */
struct shape shape_of(struct rte_mbuf *frame);
struct rte_mbuf *make_pfc(struct weir_pool *pool, const struct weir_pfc *pfc);
/* Returns false if it is not a PFC frame. */
bool read_pfc(struct rte_mbuf *frame, struct weir_pfc *pfc);

void give(struct rig *rig, unsigned int port, struct rte_mbuf *frame);
/* Gives `count` frames at this instant, with serials that count up. */
void feed(struct rig *rig, unsigned int count, struct shape shape);
#define FEED(rig, count, ...) feed((rig), (count), (struct shape){__VA_ARGS__})
void pause_port(struct rig *rig, unsigned int port, unsigned int priority, uint16_t quanta);

/* Waits for the wire to be free, and returns what the port then sends, or NULL. */
struct rte_mbuf *take(struct rig *rig, unsigned int port);
/* The next frame must be data. */
struct shape take_shape(struct rig *rig, unsigned int port);
/* The next frame must be `shape`, byte for byte. */
void expect_frame(struct rig *rig, unsigned int port, struct shape shape);
#define EXPECT_FRAME(rig, port, ...) expect_frame((rig), (port), (struct shape){__VA_ARGS__})
/* The next frame must pause the priorities `xoff` and resume `xon`. Both are masks. */
void expect_pfc(struct rig *rig, unsigned int port, unsigned int xoff, unsigned int xon);
/* Takes all that the port will send, and returns how many data frames that was. */
unsigned int drain(struct rig *rig, unsigned int port);
/* Drains every port, and returns a mask of those that sent data. */
unsigned int outlets(struct rig *rig);

static inline struct weir_port_usage usage_of(struct rig *rig, unsigned int port)
{
	struct weir_port_usage usage;

	weir_switch_read_usage(rig->ports[port], &usage);
	return usage;
}

static inline uint64_t queued_cells(struct rig *rig, unsigned int port, unsigned int priority)
{
	return usage_of(rig, port).priorities[priority].now.queue_bytes / CELL_BYTES;
}

#define DROPS(rig, port, reason) ((rig)->ports[port]->drops[WEIR_DROP_##reason])
#define BIT(n) (1U << (n))
