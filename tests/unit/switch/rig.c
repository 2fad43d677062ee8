/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"
#include "port/shim.h"
#include "reader/loader.h"

#include <stdio.h>
#include <stdlib.h>

/* Room for frames that are too long for any port. */
#define ROOM_BYTES WEIR_MAX_FRAME_BYTES

static struct weir_spec load_lab(const struct setup *setup, unsigned int ports)
{
	char text[1024];
	struct input input = {.lab = text};
	int at = snprintf(text, sizeof(text),
			  "format = 1;\n"
			  "classes = { bulk = { priority = 0; };\n"
			  "  silver = { priority = 1; dscp = 8; };\n"
			  "  roce = { priority = 3; dscp = 24; lossless = true; };\n"
			  "  store = { priority = 4; dscp = 32; lossless = true; };\n"
			  "  cnp = { priority = 6; dscp = 48; strict = true; };\n"
			  "  urgent = { priority = 7; dscp = 56; strict = true; }; };\n"
			  "switches = { s = { mode = \"%s\"; ports = {",
			  setup->wire ? "wire" : "bridge");

	for (unsigned int i = 0; i < ports; i++)
		at += snprintf(text + at, sizeof(text) - at, " p%u = {};", i);
	snprintf(text + at, sizeof(text) - at, " }; }; };\n");
	memcpy(input.overrides, setup->overrides, sizeof(input.overrides));
	return load(&input);
}

struct rig *rig_create(const struct setup *setup)
{
	struct rig *rig = calloc(1, sizeof(*rig));
	struct weir_switch_port_options ports[MAX_PORTS];
	struct weir_pool *pools[MAX_WORKERS];
	struct weir_error err;

	assert_non_null(rig);
	rig->port_count = setup->wire ? 2 : RTE_MAX(setup->ports, 4U);
	rig->worker_count = RTE_MAX(setup->workers, 1U);
	rig->spec = load_lab(setup, rig->port_count);
	rig->plan = weir_buffer_plan(&rig->spec.lab, &rig->spec.lab.nodes[0]);
	for (unsigned int w = 0; w < rig->worker_count; w++) {
		rig->pools[w] = weir_pool_on_heap(ROOM_BYTES);
		pools[w] = &rig->pools[w];
	}
	for (unsigned int i = 0; i < rig->port_count; i++)
		ports[i] = (struct weir_switch_port_options){
			.linked = (setup->unlinked & BIT(i)) == 0,
			.worker = i % rig->worker_count,
			.shard_count = i == 0 && setup->divides_p0 ? 2 : 0,
			.shard_workers = {0, 1},
			.slack_cells = setup->slack_cells,
		};

	const struct weir_switch_options options = {
		.seed = 1,
		.workers = rig->worker_count,
		.pools = pools,
		.ports = ports,
	};

	if (weir_switch_create(&rig->sw, &rig->spec.lab, 0, &options, &err) != 0)
		fail_msg("%s", err.text);
	for (unsigned int i = 0; i < rig->port_count; i++) {
		rig->ports[i] = weir_switch_port(rig->sw, i);
		/* A frame to its own sender is learned from, and filtered. */
		if (!setup->strangers && !setup->wire)
			FEED(rig, 1, .from = i, .to = i, .bytes = WEIR_MIN_FRAME_BYTES);
		rig->ports[i]->counters = (struct weir_port_counters){0};
	}
	settle(rig);
	return rig;
}

void assert_audit(struct rig *rig)
{
	settle(rig);

	struct weir_switch_audit audit = weir_switch_audit(rig->sw);
	int64_t in_use = 0;

	for (unsigned int w = 0; w < rig->worker_count; w++)
		in_use += rig->pools[w].in_use;
	assert_true(audit.frames);
	assert_true(audit.cells);
	assert_int_equal(audit.held_frames, in_use);
}

void rig_finish(struct rig *rig)
{
	int64_t in_use = 0;

	assert_audit(rig);
	weir_shims_destroy(rig->ports[0]);
	weir_switch_destroy(rig->sw);
	for (unsigned int w = 0; w < rig->worker_count; w++) {
		in_use += rig->pools[w].in_use;
		weir_pool_destroy(&rig->pools[w]);
	}
	weir_spec_free(&rig->spec);
	free(rig);
	assert_int_equal(in_use, 0);
}

void settle(struct rig *rig)
{
	/* After the last frame is published: take it, publish its release, and take that. */
	for (int rounds = 3; rounds > 0; rounds--) {
		for (unsigned int w = 0; w < rig->worker_count; w++) {
			struct weir_node *node = weir_switch_worker(rig->sw, w);

			if (node->step_ps <= rig->now_ps)
				node->ops->step(node, rig->now_ps);
			if (node->congested)
				rounds = 4;
		}
	}
}

void advance_to(struct rig *rig, uint64_t time_ps)
{
	const struct weir_node *node = weir_switch_worker(rig->sw, 0);

	/* Several workers are always due, and so name no time. */
	while (rig->worker_count == 1 && node->step_ps <= time_ps) {
		rig->now_ps = RTE_MAX(rig->now_ps, node->step_ps);
		settle(rig);
	}
	rig->now_ps = RTE_MAX(rig->now_ps, time_ps);
	settle(rig);
}

static void write_ip(uint8_t *ip, const struct shape *shape, uint32_t packet_bytes)
{
	struct weir_ip src = {.version = shape->type == WEIR_ETHER_IPV6 ? 6 : 4};
	struct weir_ip dst = {.version = src.version, .bytes = {198, 18, 0, (uint8_t)shape->to}};
	const uint8_t experimental_protocol = 253;

	weir_put32(src.bytes, shape->serial);
	weir_ip_write(ip, &src, &dst, shape->priority << 5 | shape->ecn, experimental_protocol, 64);
	if (src.version == 6) {
		weir_put16(ip + 4, packet_bytes - WEIR_IPV6_BYTES);
		return;
	}
	weir_put16(ip + 2, packet_bytes);
	weir_put16(ip + 10, weir_checksum_finish(weir_checksum_sum(ip, WEIR_IPV4_BYTES)));
}

struct rte_mbuf *make_frame(struct weir_pool *pool, const struct shape *shape)
{
	struct rte_mbuf *frame = weir_pool_get(pool);
	uint8_t *data = weir_frame_data(frame);
	uint32_t bytes = shape->bytes != 0 ? shape->bytes : CELL_BYTES;
	unsigned int l3_at =
		weir_ether_write(data, shape->dst != 0 ? shape->dst : station(shape->to),
				 shape->src != 0 ? shape->src : station(shape->from),
				 shape->tag != 0 ? (uint16_t)shape->tag : -1,
				 shape->type != 0 ? shape->type : WEIR_ETHER_IPV4);

	if (bytes > l3_at)
		memset(data + l3_at, 0xa5, bytes - l3_at);
	write_ip(data + l3_at, shape, bytes - l3_at);
	weir_frame_set_held(frame, bytes);
	return frame;
}

struct shape shape_of(struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers h;

	weir_parse(data, frame->data_len, frame->data_len, &h);

	const uint8_t *ip = data + h.l3_at;
	const struct weir_ip src = weir_ip_src(ip);

	return (struct shape){
		.from = (uint8_t)weir_ether_src(data),
		.to = (uint8_t)weir_ether_dst(data),
		.tag = h.tci >= 0 ? TAG(0, h.tci) : 0,
		.type = h.ether_type,
		.priority = weir_ip_traffic_class(ip) >> 5,
		.ecn = weir_ip_traffic_class(ip) & WEIR_ECN_MASK,
		.bytes = frame->data_len,
		.serial = weir_get32(src.bytes),
	};
}

struct rte_mbuf *make_pfc(struct weir_pool *pool, const struct weir_pfc *pfc)
{
	struct rte_mbuf *frame = weir_pool_get(pool);

	weir_pfc_write(weir_frame_data(frame), station(0), pfc);
	weir_frame_set_held(frame, WEIR_PFC_FRAME_BYTES);
	return frame;
}

bool read_pfc(struct rte_mbuf *frame, struct weir_pfc *pfc)
{
	const uint8_t *data = weir_frame_data(frame);

	return weir_get16(data + WEIR_ETHER_TYPE_AT) == WEIR_ETHER_MAC_CONTROL &&
	       weir_pfc_read(data, frame->data_len, pfc) == WEIR_PAUSE_PFC;
}

void give(struct rig *rig, unsigned int port, struct rte_mbuf *frame)
{
	rig->ports[port]->node->ops->rx(rig->ports[port], &frame, 1, rig->now_ps);
}

void feed(struct rig *rig, unsigned int count, struct shape shape)
{
	for (; count > 0; count--, shape.serial++)
		give(rig, shape.from, make_frame(rig->ports[shape.from]->node->pool, &shape));
}

void pause_port(struct rig *rig, unsigned int port, unsigned int priority, uint16_t quanta)
{
	struct weir_pfc pfc = {.enabled = BIT(priority)};

	pfc.quanta[priority] = quanta;
	give(rig, port, make_pfc(rig->pools, &pfc));
}

struct rte_mbuf *take(struct rig *rig, unsigned int port)
{
	struct weir_port *out = rig->ports[port];
	struct rte_mbuf *frame;

	advance_to(rig, out->pacer.free_ps);

	bool promised = out->node->ops->next_tx(out, rig->now_ps) <= rig->now_ps;
	unsigned int count = out->node->ops->tx(out, &frame, 1, rig->now_ps);

	assert_int_equal(count, promised);
	return count == 1 ? frame : NULL;
}

struct shape take_shape(struct rig *rig, unsigned int port)
{
	struct rte_mbuf *frame = take(rig, port);

	assert_non_null(frame);

	struct shape shape = shape_of(frame);

	assert_int_not_equal(shape.type, WEIR_ETHER_MAC_CONTROL);
	weir_pool_put(rig->pools, frame);
	return shape;
}

static void expect_same(struct rig *rig, unsigned int port, struct rte_mbuf *wanted)
{
	struct rte_mbuf *frame = take(rig, port);

	assert_non_null(frame);
	assert_int_equal(frame->pkt_len, wanted->pkt_len);
	assert_int_equal(frame->data_len, wanted->data_len);
	assert_memory_equal(weir_frame_data(frame), weir_frame_data(wanted), wanted->data_len);
	weir_pool_put(rig->pools, frame);
	weir_pool_put(rig->pools, wanted);
}

void expect_frame(struct rig *rig, unsigned int port, struct shape shape)
{
	expect_same(rig, port, make_frame(rig->pools, &shape));
}

void expect_pfc(struct rig *rig, unsigned int port, unsigned int xoff, unsigned int xon)
{
	struct weir_pfc pfc = {.enabled = xoff | xon};

	WEIR_FOR_EACH_BIT(p, xoff)
		pfc.quanta[p] = WEIR_PFC_MAX_QUANTA;

	struct rte_mbuf *wanted = make_pfc(rig->pools, &pfc);

	weir_put_mac(weir_frame_data(wanted) + 6, rig->ports[port]->spec->mac);
	expect_same(rig, port, wanted);
}

unsigned int drain(struct rig *rig, unsigned int port)
{
	unsigned int count = 0;
	struct weir_pfc pfc;

	for (struct rte_mbuf *frame; (frame = take(rig, port)) != NULL;) {
		count += !read_pfc(frame, &pfc);
		weir_pool_put(rig->pools, frame);
	}
	return count;
}

unsigned int outlets(struct rig *rig)
{
	unsigned int mask = 0;

	for (unsigned int i = 0; i < rig->port_count; i++)
		mask |= (drain(rig, i) > 0) << i;
	return mask;
}
