/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One rank of a replica, as it runs. Private to this folder.
 *
 * Ranks share no state, so requests are dealt out by their numbers, which every rank can work out.
 * How they are batched depends on when they reach a replica, which alone need know.
 */
#pragma once

#include "base/rng.h"
#include "program/inference/inference.h"

#define WEIR_EXCHANGE_COMMUNICATORS 3

struct weir_replica {
	struct weir_program_rank *rank;
	const struct weir_inference *inference;
	const struct weir_gpu_pool *pool;
	const struct weir_gpu_pool_role *role;
	struct weir_inference_figures *figures;
	uint32_t index; /* among the pool's replicas */
	uint32_t place; /* of this rank in the replica */
	const struct weir_request *requests; /* the job's */
	/* These two are of the replica's own requests. */
	uint64_t output_tokens;
	uint32_t request_count;
	uint32_t done; /* those with which this rank has nothing more to do */

	struct weir_batch_step {
		bool is_open;
		bool has_open_op;
		uint32_t next_op;
		uint64_t tokens;
		uint64_t compute_ps; /* what is left of it */
		uint64_t exchange_ps;
	} step;

	struct weir_experts {
		uint32_t dispatch; /* the communicator; see `first_exchange` */
		uint64_t *splits; /* by member; NULL without an EP group */
		uint32_t *shuffled; /* the experts' numbers */
		struct weir_rng rng;
		bool has_entered_barrier;
		bool has_left_barrier;
	} experts;

	union {
		struct weir_prefill {
			uint32_t admitted;
			uint32_t computed;
			uint64_t computed_ps; /* when its last step ended */
			bool awaits_arrival;
		} prefill;
		struct weir_decode {
			uint32_t *to_receive; /* a stack of requests whose receives are due */
			uint32_t to_receive_count;
			uint32_t *queue; /* the requests whose KV caches have come, in that order */
			uint32_t queued;
			uint32_t admitted;
			struct weir_sequence {
				uint32_t request;
				uint32_t tokens; /* made so far */
			} * batch;
			uint32_t batch_count;
			uint64_t last_token_ps;
		} decode;
	};
};

/* What differs between the pools. */
struct weir_gpu_pool_role {
	/* These two may be NULL. */
	void (*open)(struct weir_replica *replica);
	void (*close)(struct weir_replica *replica);
	/* Adds what is due beside the steps, such as a KV cache's sends. Returns whether it did. */
	bool (*hand_over)(struct weir_replica *replica, uint64_t now_ps);
	/* One of those has finished. */
	void (*handed_over)(struct weir_replica *replica, const struct weir_op *op,
			    uint64_t now_ps);
	/* Fills the next step's batch, and returns its tokens. */
	uint64_t (*admit)(struct weir_replica *replica, uint64_t now_ps);
	void (*end_step)(struct weir_replica *replica, uint64_t now_ps);
};

extern const struct weir_gpu_pool_role weir_prefill_role, weir_decode_role;

/* steps.c: the source's functions of these names. */
enum weir_unfolded weir_replica_unfold(struct weir_program_rank *rank, uint64_t now_ps);
void weir_replica_finished(struct weir_program_rank *rank, const struct weir_op *op,
			   uint64_t start_ps, uint64_t now_ps);

/*
 * Each run of as many requests as a pool has replicas gives one to each. In the decode pool each
 * run begins one replica further on, so that a prefill replica does not always feed the same ones.
 */
static inline uint32_t weir_prefill_request(const struct weir_inference_plan *plan,
					    uint32_t replica, uint32_t nth)
{
	return nth * weir_gpu_pool_replicas(&plan->pools[WEIR_PREFILL]) + replica;
}

static inline uint32_t weir_decode_request(const struct weir_inference_plan *plan, uint32_t replica,
					   uint32_t nth)
{
	const uint32_t replicas = weir_gpu_pool_replicas(&plan->pools[WEIR_DECODE]);

	return nth * replicas + (replica + replicas - nth % replicas) % replicas;
}

/* The job's number for the nth request of a replica. */
static inline uint32_t weir_replica_request_number(const struct weir_replica *replica, uint32_t nth)
{
	return (replica->role == &weir_prefill_role ? weir_prefill_request : weir_decode_request)(
		&replica->inference->plan, replica->index, nth);
}

static inline const struct weir_request *weir_replica_request(const struct weir_replica *replica,
							      uint32_t nth)
{
	return &replica->requests[weir_replica_request_number(replica, nth)];
}

static inline uint32_t weir_replica_of(const struct weir_inference_plan *plan,
				       enum weir_gpu_pool_kind pool, uint32_t request)
{
	const uint32_t replicas = weir_gpu_pool_replicas(&plan->pools[pool]);

	return (request + (pool == WEIR_DECODE ? request / replicas : 0)) % replicas;
}

static inline uint32_t *weir_route_of(const struct weir_inference *inference, uint32_t request)
{
	const struct weir_inference_plan *plan = &inference->plan;

	return &inference->routes[(size_t)weir_replica_of(plan, WEIR_PREFILL, request) *
					  weir_gpu_pool_replicas(&plan->pools[WEIR_DECODE]) +
				  weir_replica_of(plan, WEIR_DECODE, request)];
}

/* A rank has a run of so many of a KV cache's shards. */
static inline uint32_t weir_replica_shards(const struct weir_replica *replica)
{
	return replica->inference->shards / replica->pool->tp;
}
