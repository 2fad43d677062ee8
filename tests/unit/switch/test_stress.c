/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Random traffic through a buffer that is too small for it, from peers that obey pauses and send
 * some of their own. The workers run interleaved in one thread, and then in threads of their own.
 */
#include <pthread.h>
#include <sched.h>

#include "rig.h"

#include "switch/state.h"

/* A worker's clock moves by up to this in each round, which the headroom covers. */
#define ROUND_PS WEIR_US

struct peer {
	unsigned int index;
	struct weir_pacer pacer;
	struct weir_pause pause;
	unsigned int unsent;
	uint32_t sent[MAX_PORTS][WEIR_PRIORITIES]; /* by receiver */
	uint32_t expected[MAX_PORTS][WEIR_PRIORITIES]; /* by sender */
	uint64_t received;
	uint64_t faults; /* counted, because only the main thread may fail a test */
};

struct player {
	struct game *game;
	unsigned int worker;
	struct weir_rng rng;
	uint64_t now_ps;
	uint64_t ended_frames; /* delivered or dropped at its ports */
	uint64_t declared_cells;
	uint64_t peak_cells; /* of all the players together */
};

struct game {
	struct rig *rig;
	struct peer peers[MAX_PORTS];
	struct player players[MAX_WORKERS];
	_Atomic uint64_t frames_left;
	_Atomic uint64_t declared_cells;
};

static void hear(struct player *player, struct peer *peer, struct rte_mbuf *frame)
{
	const struct weir_port *port = player->game->rig->ports[peer->index];
	struct weir_pfc pfc;

	if (read_pfc(frame, &pfc)) {
		WEIR_FOR_EACH_BIT(p, pfc.enabled)
			weir_pause_set(&peer->pause, p,
				       weir_pfc_quanta_to_ps(pfc.quanta[p], port->spec->speed_bps),
				       0, player->now_ps);
		return;
	}

	const struct shape shape = shape_of(frame);
	uint32_t *expected = &peer->expected[shape.from][shape.priority];

	peer->faults += shape.to != peer->index || shape.serial < *expected ||
			(shape.serial > *expected && (port->lossless & BIT(shape.priority)) != 0);
	*expected = shape.serial + 1;
	peer->received++;
}

/* NULL if the class that it drew is paused. Half of all frames go to two of the ports. */
static struct rte_mbuf *speak(struct player *player, struct peer *peer, struct weir_pool *pool)
{
	static const unsigned int priorities[] = {ROCE,	 ROCE, ROCE,   STORE,
						  STORE, BULK, SILVER, CNP};
	struct weir_rng *rng = &player->rng;
	struct shape shape = {
		.from = peer->index,
		.to = weir_rng_below(rng, weir_rng_below(rng, 2) == 0 ? 2 : MAX_PORTS),
		.priority = priorities[weir_rng_below(rng, WEIR_DIM(priorities))],
		.ecn = weir_rng_below(rng, 3),
		.bytes = 60 + weir_rng_below(rng, weir_rng_below(rng, 2) == 0 ? 300 : 4155),
	};

	if (weir_rng_below(rng, 2000) == 0)
		return make_pfc(pool,
				&(struct weir_pfc){.enabled = BIT(ROCE), .quanta[ROCE] = 9000});
	if (shape.to == shape.from)
		shape.to ^= 1;
	if ((weir_pause_mask(&peer->pause, player->now_ps) & BIT(shape.priority)) != 0)
		return NULL;
	shape.serial = peer->sent[shape.to][shape.priority]++;
	peer->unsent--;
	return make_frame(pool, &shape);
}

static void poll_port(struct player *player, struct peer *peer)
{
	struct weir_port *port = player->game->rig->ports[peer->index];
	struct weir_node *node = port->node;
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int max = 1 + weir_rng_below(&player->rng, WEIR_BURST);
	unsigned int count = node->ops->tx(port, frames, max, player->now_ps);

	for (unsigned int i = 0; i < count; i++)
		hear(player, peer, frames[i]);
	weir_pool_put_burst(node->pool, frames, count);

	weir_pacer_limit_credit(&peer->pacer, player->now_ps, ROUND_PS);
	for (count = 0; count < max && peer->unsent > 0 && !node->congested &&
			weir_pacer_allows(&peer->pacer, player->now_ps) &&
			(frames[count] = speak(player, peer, node->pool)) != NULL;
	     count++)
		weir_pacer_charge(&peer->pacer, weir_wire_bytes(frames[count]->pkt_len));
	if (count > 0)
		node->ops->rx(port, frames, count, player->now_ps);
}

/* What the accounts of one port have taken of the shared pool. */
static uint64_t shared_cells(const struct weir_switch *sw, unsigned int port)
{
	uint64_t cells = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		uint32_t reserve_cells = sw->ports[port].classes[p].limits.reserve_cells;

		cells += weir_cells_over(sw->ports[port].groups[p].cells, reserve_cells) +
			 weir_cells_over(sw->ports[port].queues[p].lossy_cells, reserve_cells);
	}
	return cells;
}

/*
 * A player declares its cells only between its rounds, when it can give none up. So the sum of the
 * declarations never overstates what is in use. Returns whether any frame came to its end.
 */
static bool play_round(struct player *player)
{
	struct game *game = player->game;
	struct weir_node *node = weir_switch_worker(game->rig->sw, player->worker);
	const uint64_t ended_before = player->ended_frames;

	game->declared_cells -= player->declared_cells;
	player->declared_cells = player->ended_frames = 0;
	player->now_ps += weir_rng_below(&player->rng, ROUND_PS);
	if (node->step_ps <= player->now_ps)
		node->ops->step(node, player->now_ps);
	for (unsigned int i = player->worker; i < MAX_PORTS; i += game->rig->worker_count)
		poll_port(player, &game->peers[i]);
	for (unsigned int i = player->worker; i < MAX_PORTS; i += game->rig->worker_count) {
		player->declared_cells += shared_cells(game->rig->sw, i);
		player->ended_frames +=
			game->peers[i].received +
			weir_counters_total(&weir_drop_list, game->rig->ports[i]->drops);
	}

	uint64_t all_cells = atomic_fetch_add(&game->declared_cells, player->declared_cells) +
			     player->declared_cells;

	player->peak_cells = RTE_MAX(player->peak_cells, all_cells);
	game->frames_left -= player->ended_frames - ended_before;
	return player->ended_frames > ended_before;
}

static void begin(struct game *game, unsigned int workers, uint64_t seed, unsigned int frames)
{
	print_message("%u workers, seed %u\n", workers, (unsigned int)seed);
	*game = (struct game){
		.rig = RIG(.ports = MAX_PORTS, .workers = workers,
			   .overrides = {"switches.s.buffer={size=\"4MB\"; alpha=16}",
					 "classes.store.reserve=10KB", "classes.silver.reserve=5KB",
					 "classes.silver.ecn={kmin=0; kmax=\"100KB\"; pmax=0.5}",
					 /* As large as all of the groups' headroom. */
					 seed % 2 != 0 ? "switches.s.buffer.headroom_pool=2.9MB"
						       : NULL}),
		.frames_left = (uint64_t)frames * MAX_PORTS,
	};
	for (unsigned int i = 0; i < MAX_PORTS; i++) {
		game->peers[i] = (struct peer){.index = i, .unsent = frames};
		weir_pacer_set_rate(&game->peers[i].pacer, game->rig->ports[i]->spec->speed_bps);
		game->rig->ports[i]->attachment.catch_up_ps = ROUND_PS;
	}
	for (unsigned int w = 0; w < workers; w++)
		game->players[w] = (struct player){
			.game = game, .worker = w, .rng = weir_rng_seed(seed, WEIR_RNG_TEST, w)};
}

/* Returns the most shared cells that were seen in use, in per cent. */
static uint64_t judge(struct game *game)
{
	struct rig *rig = game->rig;
	uint64_t pauses = 0, peak_cells = 0;

	for (unsigned int i = 0; i < MAX_PORTS; i++) {
		assert_int_equal(game->peers[i].faults, 0);
		assert_int_equal(rig->ports[i]->counters.lossless_drops, 0);
		assert_int_equal(rig->ports[i]->counters.pause_lapses, 0);
		for (unsigned int from = 0; from < MAX_PORTS; from++) {
			WEIR_FOR_EACH_BIT(p, rig->ports[i]->lossless)
				assert_int_equal(game->peers[i].expected[from][p],
						 game->peers[from].sent[i][p]);
		}
		pauses += rig->ports[i]->counters.pfc_tx_frames;
	}
	assert_true(pauses > 0);
	for (unsigned int w = 0; w < rig->worker_count; w++) {
		peak_cells = RTE_MAX(peak_cells, game->players[w].peak_cells);
		rig->now_ps = RTE_MAX(rig->now_ps, game->players[w].now_ps);
	}
	assert_in_range(peak_cells, 1, rig->plan.shared_cells);
	settle(rig);
	assert_int_equal(weir_switch_audit(rig->sw).held_frames, 0);

	uint64_t percent = 100 * peak_cells / rig->plan.shared_cells;

	rig_finish(rig);
	return percent;
}

static void interleaved_workers_lose_nothing(void **state UNUSED)
{
	for (unsigned int seed = 0; seed < 4 * MAX_WORKERS; seed++) {
		const unsigned int workers = 1 + seed / 4;
		struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_TEST, MAX_WORKERS);
		struct game game;

		begin(&game, workers, seed, 4000);
		for (unsigned int turns = 0; game.frames_left > 0; turns++) {
			struct player *player = &game.players[weir_rng_below(&rng, workers)];
			/* Now and then the others stall for long enough to fill the rings. */
			unsigned int rounds = weir_rng_below(&rng, 200) == 0 ? 300 : 1;

			assert_true(turns < 1000000);
			while (rounds-- > 0)
				play_round(player);
		}
		assert_in_range(judge(&game), 95, 100);
	}
}

static void *play(void *context)
{
	struct player *player = context;

	while (player->game->frames_left > 0) {
		if (!play_round(player))
			sched_yield();
	}
	return NULL;
}

static void threads_lose_nothing(void **state UNUSED)
{
	for (unsigned int workers = 2; workers <= MAX_WORKERS; workers++) {
		pthread_t threads[MAX_WORKERS];
		struct game game;

		begin(&game, workers, workers, 20000);
		for (unsigned int w = 0; w < workers; w++)
			assert_int_equal(pthread_create(&threads[w], NULL, play, &game.players[w]),
					 0);
		for (unsigned int w = 0; w < workers; w++)
			assert_int_equal(pthread_join(threads[w], NULL), 0);
		judge(&game);
	}
}

/* scripts/races.sh names the one with threads. */
int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interleaved_workers_lose_nothing),
		cmocka_unit_test(threads_lose_nothing),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
