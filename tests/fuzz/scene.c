/* SPDX-License-Identifier: BSD-3-Clause */
/* It polls its nodes as the live runner does, so that frames come and go in bursts. */
#include "scene.h"

#include "mend.h"
#include "port/protocol.h"
#include "port/shim.h"
#include "reader/loader.h"
#include "report/text/summary.h"
#include "result/judge.h"
#include "switch/switch.h"
#include "wire/icrc.h"
#include "wire/lldp.h"
#include "wire/mad.h"
#include "wire/neighbour.h"
#include "wire/pfc.h"

#define TICK_PS WEIR_US
#define RECORDED_TICKS 100
#define CLOSING_TICKS 4
#define MAX_FRAMES 512
/* Of the wait. From here on it doubles, up to 36 minutes, and the nodes are polled only once. */
#define LONG_WAIT 224
/* Of the first byte. */
#define WITH_RESULT 0x80

enum flag {
	PORT_MASK = SCENE_PORTS - 1,
	JOIN = 1 << 2, /* the next frame is of the same burst */
	FIT = 1 << 3,
	FIX_UP = 1 << 4,
	SEAL = 1 << 5,
	COPIES_SHIFT = 6, /* 1, 4, 16 or 64 of it */
};

struct play {
	const struct scene *scene;
	struct weir_network network;
	struct weir_pool pool;
	struct weir_port *fed[SCENE_PORTS];
	unsigned int fed_count;
	uint64_t now_ps;
	uint64_t given_frames; /* to all ports */
	/* While a seed is recorded, the lab's own frames do reach those ports. */
	bool is_recording;
	struct weir_fifo arriving[SCENE_PORTS];
	uint64_t recorded_ps;
	/* From the input, and not yet given. */
	struct rte_mbuf *burst[WEIR_BURST];
	unsigned int burst_count;
};

static struct scene *scenes;
static unsigned int scene_count;

static void give(struct play *play, struct weir_port *port, struct rte_mbuf **frames,
		 unsigned int count)
{
	play->given_frames += count;
	if (count > 0)
		weir_port_rx(port, frames, count, play->now_ps);
}

/* Whatever a host has been sent, what it sends is sound. */
static void check_sent(const struct weir_port *port, struct rte_mbuf *frame, bool by_host)
{
	uint8_t scratch[WEIR_WHOLE_ROOM_BYTES];
	const uint32_t bytes = weir_frame_bytes(frame);
	struct weir_headers h;

	CHECK(bytes >= WEIR_ETHER_BYTES && bytes <= sizeof(scratch));
	CHECK(frame->data_off + frame->data_len <= frame->buf_len);
	if (!by_host || port->spec->macsec.enabled)
		return;

	const uint8_t *data = weir_frame_whole(frame, scratch);
	const enum weir_frame_kind kind = weir_parse(data, bytes, bytes, &h);

	CHECK(kind != WEIR_FRAME_MALFORMED);
	CHECK(kind != WEIR_FRAME_ROCE ||
	      weir_icrc_get(data + h.end_at - WEIR_ICRC_BYTES) ==
		      weir_icrc(data + h.l3_at, h.end_at - h.l3_at - WEIR_ICRC_BYTES));
}

static void poll_port(struct play *play, struct weir_port *port)
{
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int fed = 0;

	if (port->node->step_ps <= play->now_ps)
		port->node->ops->step(port->node, play->now_ps);
	if (port->spec->peer == WEIR_NO_PORT)
		return;
	if (port->shims != NULL)
		weir_shims_step(port, play->now_ps);

	struct weir_port *peer = play->network.ports[port->spec->peer];
	const unsigned int count = weir_port_tx(port, frames, WEIR_BURST, play->now_ps);

	for (unsigned int i = 0; i < count; i++)
		check_sent(port, frames[i], play->network.hosts[port->spec->node] != NULL);
	/* A foreign QP reads the payload. It exists only live, where no frame is elided. */
	for (unsigned int i = 0; play->scene->add_qps != NULL && i < count; i++)
		frames[i] = weir_pool_make_whole(&play->pool, frames[i]);
	while (fed < play->fed_count && play->fed[fed] != peer)
		fed++;
	if (fed == play->fed_count) {
		give(play, peer, frames, count);
	} else if (play->is_recording) {
		for (unsigned int i = 0; i < count; i++)
			weir_fifo_push(&play->arriving[fed], frames[i]);
	} else {
		weir_pool_put_burst(&play->pool, frames, count);
	}
}

static void tick(struct play *play, uint64_t length_ps)
{
	play->now_ps += length_ps;
	for (uint32_t i = 0; i < play->scene->spec.lab.port_count; i++) {
		poll_port(play, play->network.ports[i]);
		weir_workload_poll(play->network.run.workload, 0, play->now_ps);
	}
}

static void begin(struct play *play, const struct scene *scene)
{
	static const struct weir_run_options run = {
		.seed = 1, .duration_ps = WEIR_NEVER, .scope = WEIR_SCOPE_ALL, .slowdown = 1};
	const struct weir_lab *lab = &scene->spec.lab;
	struct weir_placement *placements = calloc(lab->port_count, sizeof(*placements));
	const struct weir_network_options options = {
		.placements = placements,
		.workers = 1,
		.switch_pool = &play->pool,
		.hosts = {.pool = &play->pool, .patience_ps = WEIR_S},
	};
	struct weir_error err;

	*play = (struct play){.scene = scene, .pool = weir_pool_for_lab(lab)};
	CHECK(placements != NULL);
	for (uint32_t i = 0; i < lab->port_count; i++)
		placements[i] = (struct weir_placement){
			.ours = true,
			.options = {.linked = lab->ports[i].peer != WEIR_NO_PORT},
			.attachment = {.catch_up_ps = TICK_PS},
		};
	must(weir_network_create(&play->network, &scene->spec, &run, &options, &err), &err);
	free(placements);
	if (scene->add_qps != NULL)
		scene->add_qps(&play->network);
	for (uint32_t port; play->fed_count < SCENE_PORTS && scene->ports[play->fed_count];) {
		must(weir_lab_find_port(lab, scene->ports[play->fed_count], &port, &err), &err);
		play->fed[play->fed_count++] = play->network.ports[port];
	}
}

static void audit(const struct play *play)
{
	const struct weir_lab *lab = &play->scene->spec.lab;
	uint64_t held = 0, came = play->given_frames, counted = 0;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (play->network.switches[i] == NULL)
			continue;

		const struct weir_switch_audit audit = weir_switch_audit(play->network.switches[i]);

		CHECK(audit.frames && audit.cells);
		held += audit.held_frames;
	}
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port *port = play->network.ports[i];

		came += port->counters.duplicated_frames;
		counted += port->counters.rx_frames + weir_shims_held_frames(port);
		held += weir_shims_held_frames(port);
	}
	CHECK(came == counted);
	CHECK((uint64_t)play->pool.in_use == held);
}

/* Text and numbers from the frames reach the result. */
static void conclude(struct play *play)
{
	struct weir_observed observed = weir_network_observe(&play->network);
	struct weir_error err = {0};
	json_t *result = NULL;

	observed.tester = (struct weir_tester){.slowdown = 1, .workers = 1, .links = "virtual"};
	observed.elapsed_ps = play->now_ps;
	if (succeeded(weir_network_finish(&play->network, &observed, &result, &err), &err)) {
		must(weir_result_judge(result, &play->scene->spec.profile, &err), &err);
		weir_summary_write(result, nowhere());
		render(result);
	}
	json_decref(result);
}

static void end(struct play *play)
{
	weir_network_destroy(&play->network);
	CHECK(play->pool.in_use == 0);
	weir_pool_destroy(&play->pool);
}

/* ASan cannot see where a frame ends in its mbuf, so the readers also get one that fits exactly. */
static void read_exactly(const uint8_t *data, uint32_t bytes)
{
	uint8_t *frame = exact_copy((struct bytes){data, bytes});
	struct weir_neighbour_message message;
	struct weir_cm_message mad;
	struct weir_sectag tag;
	struct weir_lldpdu pdu;
	struct weir_headers h;
	struct weir_pfc pfc;
	struct weir_credit_frame credit;
	struct weir_bfd_control control;
	struct weir_lacpdu lacpdu;
	struct weir_marker marker;
	const enum weir_frame_kind kind = weir_parse(frame, bytes, bytes, &h);

	weir_sectag_read(frame, bytes, &tag);
	weir_slow_read(frame, bytes, &lacpdu, &marker);
	CHECK(!weir_is_link_protocol(frame, bytes) || bytes >= WEIR_ETHER_BYTES);
	if (kind == WEIR_FRAME_UDP)
		weir_bfd_read(frame, bytes, &h, &control);
	if (kind != WEIR_FRAME_MALFORMED) {
		weir_neighbour_read(frame, bytes, &h, &message);
		if (h.bth_at != 0 && weir_is_mad(frame, &h))
			weir_cm_read(frame, bytes, &h, &mad);
		if (h.ether_type == WEIR_ETHER_MAC_CONTROL)
			weir_pfc_read(frame, bytes, &pfc);
		if (weir_is_credit_frame(frame, bytes))
			weir_credit_frame_read(frame, bytes, &credit);
		if (h.ether_type == WEIR_ETHER_LLDP)
			weir_lldp_read(frame + h.l3_at, bytes - h.l3_at, 0, &pdu);
	}
	free(frame);
}

static void give_burst(struct play *play, struct weir_port *port)
{
	give(play, port, play->burst, play->burst_count);
	play->burst_count = 0;
}

static void feed(struct play *play, struct bytes part)
{
	const unsigned int flags = next_byte(&part), wait = next_byte(&part);
	struct weir_port *port = play->fed[(flags & PORT_MASK) % play->fed_count];
	const uint32_t bytes = RTE_MIN(part.size, (size_t)WEIR_MAX_FRAME_BYTES);
	uint8_t data[WEIR_MAX_FRAME_BYTES];

	if (wait >= LONG_WAIT)
		tick(play, TICK_PS << (wait - LONG_WAIT));
	for (unsigned int i = 0; wait < LONG_WAIT && i < wait % 64; i++)
		tick(play, TICK_PS);
	memcpy(data, part.at, bytes);
	fix_up_frame(data, bytes, flags & FIT, flags & FIX_UP);
	if ((flags & SEAL) != 0)
		seal_frame(data, bytes, &port->spec->macsec);
	read_exactly(data, bytes);
	for (unsigned int copies = 1U << 2 * (flags >> COPIES_SHIFT); copies > 0; copies--) {
		struct rte_mbuf *frame = weir_pool_get_whole(&play->pool);

		CHECK(frame != NULL);
		memcpy(weir_frame_data(frame), data, bytes);
		weir_frame_set_held(frame, bytes);
		play->burst[play->burst_count++] = frame;
		if (play->burst_count == WEIR_BURST)
			give_burst(play, port);
	}
	if ((flags & JOIN) == 0)
		give_burst(play, port);
}

bool scenes_run(struct bytes input)
{
	struct bytes head = next_part(&input);
	const unsigned int first = next_byte(&head);
	struct play play;

	begin(&play, &scenes[(first & ~WITH_RESULT) % scene_count]);
	while (input.at != NULL && play.given_frames < MAX_FRAMES && play.now_ps < 86400 * WEIR_S)
		feed(&play, next_part(&input));
	give_burst(&play, play.fed[0]);
	for (unsigned int i = 0; i < CLOSING_TICKS; i++)
		tick(&play, TICK_PS);

	const bool delivered =
		weir_workload_progress(play.network.run.workload, 0, play.now_ps).jobs_done >=
		play.scene->spec.profile.job_count;

	weir_workload_stop(play.network.run.workload);
	tick(&play, TICK_PS);
	audit(&play);
	if ((first & WITH_RESULT) != 0)
		conclude(&play);
	end(&play);
	return delivered;
}

static void write_frame(unsigned int flags, unsigned int wait, const uint8_t *frame, uint32_t bytes)
{
	fprintf(seed_stream(), SEPARATOR "%c%c", flags | FIT | FIX_UP | SEAL, wait);
	fwrite(frame, 1, bytes, seed_stream());
}

void add_frame(unsigned int port, const uint8_t *frame, uint32_t bytes)
{
	write_frame(port, 0, frame, bytes);
}

static void record(struct play *play, unsigned int fed)
{
	struct weir_fifo *arriving = &play->arriving[fed];

	while (!weir_fifo_is_empty(arriving)) {
		struct rte_mbuf *frame = weir_fifo_pop(arriving);
		const uint32_t bytes = weir_frame_bytes(frame);
		uint8_t data[WEIR_WHOLE_ROOM_BYTES];

		memmove(data, weir_frame_whole(frame, data), bytes);
		/* Sealing again decrypts. */
		seal_frame(data, bytes, &play->fed[fed]->spec->macsec);
		write_frame(fed | (weir_fifo_is_empty(arriving) ? 0 : JOIN),
			    (play->now_ps - play->recorded_ps) / TICK_PS, data, bytes);
		play->recorded_ps = play->now_ps;
		play->burst[play->burst_count++] = frame;
	}
	give_burst(play, play->fed[fed]);
}

static void record_seed(unsigned int first)
{
	const struct scene *scene = &scenes[first & ~WITH_RESULT];
	struct play play;

	fputc((int)first, seed_stream());
	if (scene->add_frames != NULL)
		scene->add_frames(&scene->spec.lab);
	begin(&play, scene);
	play.is_recording = true;
	for (unsigned int i = 0; i < RECORDED_TICKS; i++) {
		tick(&play, TICK_PS);
		for (unsigned int fed = 0; fed < play.fed_count; fed++)
			record(&play, fed);
	}
	end(&play);
	add_seed();
}

void scenes_seed(void)
{
	for (unsigned int i = 0; i < scene_count; i++)
		record_seed(i);
	record_seed(WITH_RESULT);
}

void scenes_start(struct scene *given, unsigned int count)
{
	scenes = given;
	scene_count = count;
	for (struct scene *scene = scenes; scene < scenes + count; scene++) {
		const struct weir_spec_source source = {.lab_text = scene->lab,
							.profile_text = scene->profile};
		struct weir_error err;

		must(weir_spec_load(&scene->spec, &source, &err), &err);
	}
}

void scenes_stop(void)
{
	for (unsigned int i = 0; i < scene_count; i++)
		weir_spec_free(&scenes[i].spec);
}
