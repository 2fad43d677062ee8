/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A model that is served from two pools of GPUs, as a program. A replica of the prefill pool reads
 * a request's prompt, and sends the KV cache to a replica of the decode pool, which then makes one
 * token in each of its steps. The job's ranks are the prefill pool's and then the decode pool's.
 */
#pragma once

#include "base/histogram.h"
#include "program/program.h"

enum weir_gpu_pool_kind {
	WEIR_PREFILL,
	WEIR_DECODE,
	WEIR_GPU_POOLS
};

extern const char *const weir_gpu_pool_names[WEIR_GPU_POOLS];

struct weir_gpu_pool {
	uint32_t ranks;
	uint32_t tp; /* the ranks of a replica */
	uint32_t ep; /* the ranks that share the experts, and take their steps together */
	uint32_t batch; /* the most requests in a replica's step */
	/* A step computes for the first, and for the second with each token. */
	uint64_t step_ps;
	uint64_t token_ps;
};

struct weir_request {
	uint64_t arrival_ps; /* from the job's start */
	uint32_t prompt_tokens;
	uint32_t output_tokens;
};

struct weir_inference_plan {
	struct weir_gpu_pool pools[WEIR_GPU_POOLS];
	uint64_t kv_bytes; /* of a token */
	uint32_t expert_layers;
	uint32_t experts;
	uint32_t experts_per_token;
	/* For one token and one expert. */
	uint32_t dispatch_bytes;
	uint32_t combine_bytes;
	uint32_t request_count;
	struct weir_request *requests; /* in the order of arrival; or NULL, for a Poisson process */
	struct weir_request typical; /* of that process: its `arrival_ps` is the mean gap */
};

struct weir_inference {
	struct weir_program program;
	struct weir_inference_plan plan;
	uint64_t prompt_tokens; /* of all requests */
	uint64_t output_tokens;
	/* Each replica of the larger `tp` has a rank for each shard of a KV cache. */
	uint32_t shards;
	/*
	 * By prefill and decode replica, the first communicator of that route. It has one for each
	 * shard, and then, with a decode `tp`, one by which the ranks say that they have theirs.
	 */
	uint32_t *routes;
	/* The dispatch of a pool's first EP group. Its combine follows, and then its barrier. */
	uint32_t first_exchange[WEIR_GPU_POOLS];
	/* A Poisson process is drawn once for all ranks that are open, by the main thread. */
	struct weir_drawn_requests {
		struct weir_request *requests;
		uint64_t seed;
		uint32_t open_ranks;
	} * drawn;
};

/* Takes over the plan's requests. */
struct weir_program *weir_inference_create(const struct weir_inference_plan *plan);

/* What one rank has measured. Only a replica's first rank counts requests, steps and tokens. */
struct weir_inference_figures {
	uint64_t requests; /* that its pool is done with */
	uint64_t steps;
	uint64_t tokens;
	/* Sums over requests, in seconds: from arrival until the KV cache had left or had come. */
	double until_handover_s;
	/* And their time in dispatch and combine: up to their first token, and after it. */
	double first_exchange_s;
	double later_exchange_s;
	struct weir_histogram dispatch_ps;
	struct weir_histogram combine_ps;
	union {
		struct weir_histogram kv_transfer_ps; /* in the prefill pool: of each shard */
		struct weir_histogram ttft_ps;
	};
	struct weir_histogram itl_ps;
};

static inline const struct weir_inference *weir_inference_of(const struct weir_program *program)
{
	return (const struct weir_inference *)program;
}

static inline uint32_t weir_gpu_pool_replicas(const struct weir_gpu_pool *pool)
{
	return pool->ranks / pool->tp;
}
