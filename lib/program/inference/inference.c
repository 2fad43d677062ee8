/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes an inference job's communicators, and gives each rank its requests. */
#include <glib.h>
#include <math.h>

#include "base/assert.h"
#include "base/macros.h"
#include "program/inference/replica.h"

/* A prefill rank that has so many KV caches still to send takes no further step. */
#define MAX_UNSENT 256
#define NO_ROUTE UINT32_MAX

const char *const weir_gpu_pool_names[] = {[WEIR_PREFILL] = "prefill", [WEIR_DECODE] = "decode"};

static uint32_t first_rank(const struct weir_inference_plan *plan, enum weir_gpu_pool_kind pool,
			   uint32_t replica)
{
	return (pool == WEIR_DECODE ? plan->pools[WEIR_PREFILL].ranks : 0) +
	       replica * plan->pools[pool].tp;
}

static uint64_t draw_gap_ps(struct weir_rng *rng, uint64_t mean_ps)
{
	return (uint64_t)(-log1p(-(double)(weir_rng_next(rng) >> 11) * 0x1p-53) * (double)mean_ps);
}

/* NULL without memory. */
static struct weir_request *draw_requests(const struct weir_inference_plan *plan, uint64_t seed)
{
	struct weir_request *requests = g_try_new(struct weir_request, plan->request_count);
	struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_JOB, UINT32_MAX);
	struct weir_request next = plan->typical;

	next.arrival_ps = 0;
	for (uint32_t i = 0; requests != NULL && i < plan->request_count; i++) {
		requests[i] = next;
		next.arrival_ps += draw_gap_ps(&rng, plan->typical.arrival_ps);
	}
	return requests;
}

static int find_requests(struct weir_replica *replica, struct weir_error *err)
{
	const struct weir_inference_plan *plan = &replica->inference->plan;
	struct weir_drawn_requests *drawn = replica->inference->drawn;

	if (drawn->open_ranks++ == 0 && plan->requests == NULL) {
		drawn->seed = replica->rank->seed;
		drawn->requests = draw_requests(plan, drawn->seed);
	}
	WEIR_ASSERT(plan->requests != NULL || drawn->seed == replica->rank->seed);
	replica->requests = plan->requests ?: drawn->requests;
	if (replica->requests == NULL)
		return WEIR_NO_MEMORY(err);
	while (weir_replica_request_number(replica, replica->request_count) < plan->request_count)
		replica->output_tokens +=
			weir_replica_request(replica, replica->request_count++)->output_tokens;
	return 0;
}

static void open_experts(struct weir_replica *replica, enum weir_gpu_pool_kind pool)
{
	const struct weir_inference *inference = replica->inference;

	replica->experts = (struct weir_experts){
		.dispatch = inference->first_exchange[pool] +
			    replica->index / replica->pool->ep * WEIR_EXCHANGE_COMMUNICATORS,
		.splits = g_new0(uint64_t, replica->pool->ep),
		.shuffled = g_new(uint32_t, inference->plan.experts),
		.rng = weir_rng_seed(replica->rank->seed, WEIR_RNG_JOB, replica->rank->index),
	};
	for (uint32_t i = 0; i < inference->plan.experts; i++)
		replica->experts.shuffled[i] = i;
}

static int open_rank(struct weir_program_rank *rank, struct weir_error *err)
{
	const struct weir_inference *inference = weir_inference_of(rank->program);
	const struct weir_inference_plan *plan = &inference->plan;
	const enum weir_gpu_pool_kind pool =
		rank->index < plan->pools[WEIR_PREFILL].ranks ? WEIR_PREFILL : WEIR_DECODE;
	const uint32_t index = rank->index - first_rank(plan, pool, 0);
	struct weir_replica *replica = rank->state;

	*replica = (struct weir_replica){
		.rank = rank,
		.inference = inference,
		.pool = &plan->pools[pool],
		.role = pool == WEIR_PREFILL ? &weir_prefill_role : &weir_decode_role,
		.figures = rank->figures,
		.index = index / plan->pools[pool].tp,
		.place = index % plan->pools[pool].tp,
		.decode = {0},
	};
	if (find_requests(replica, err) != 0)
		return -ENOMEM;
	if (replica->pool->ep > 1)
		open_experts(replica, pool);
	if (replica->role->open != NULL)
		replica->role->open(replica);
	return 0;
}

static void close_rank(struct weir_program_rank *rank)
{
	struct weir_replica *replica = rank->state;

	if (replica->role->close != NULL)
		replica->role->close(replica);
	if (--replica->inference->drawn->open_ranks == 0)
		g_clear_pointer(&replica->inference->drawn->requests, g_free);
	g_free(replica->experts.splits);
	g_free(replica->experts.shuffled);
}

static double fraction_done(const struct weir_program_rank *rank)
{
	const struct weir_replica *replica = rank->state;

	if (replica->request_count == 0)
		return 1;
	/* A batch's requests may all finish together, so the rank that decodes counts tokens. */
	if (replica->role == &weir_decode_role && replica->place == 0)
		return (double)replica->figures->tokens / (double)replica->output_tokens;
	return (double)replica->done / replica->request_count;
}

static void free_inference(struct weir_program *program)
{
	struct weir_inference *inference = (struct weir_inference *)program;

	g_free(inference->plan.requests);
	g_free(inference->routes);
	g_free(inference->drawn);
	g_free(inference);
}

/* Adds a communicator of ranks in a row. */
static void add_group(struct weir_program *program, struct weir_communicator communicator,
		      uint32_t first)
{
	g_autofree uint32_t *members = g_new(uint32_t, communicator.member_count);

	for (uint32_t i = 0; i < communicator.member_count; i++)
		members[i] = first + i;
	communicator.members = members;
	weir_program_add_communicator(program, &communicator);
}

static void add_route(struct weir_inference *inference, uint32_t request, uint64_t most_bytes)
{
	const struct weir_inference_plan *plan = &inference->plan;
	uint32_t first[WEIR_GPU_POOLS], members[WEIR_GPU_POOLS];

	*weir_route_of(inference, request) = inference->program.communicator_count;
	for (unsigned int pool = 0; pool < WEIR_GPU_POOLS; pool++)
		first[pool] = first_rank(plan, pool, weir_replica_of(plan, pool, request));
	for (uint32_t shard = 0; shard < inference->shards; shard++) {
		for (unsigned int pool = 0; pool < WEIR_GPU_POOLS; pool++)
			members[pool] =
				first[pool] + shard * plan->pools[pool].tp / inference->shards;
		weir_program_add_communicator(
			&inference->program,
			&(struct weir_communicator){
				.pattern = WEIR_PATTERN_SEND_RECEIVE,
				.members = members,
				.member_count = WEIR_GPU_POOLS,
				.most_bytes = weir_even_split(most_bytes, inference->shards, 0),
				.group = "kv"});
	}
	if (plan->pools[WEIR_DECODE].tp > 1)
		add_group(&inference->program,
			  (struct weir_communicator){.pattern = WEIR_PATTERN_GATHER,
						     .member_count = plan->pools[WEIR_DECODE].tp},
			  first[WEIR_DECODE]);
}

static void add_exchanges(struct weir_inference *inference, enum weir_gpu_pool_kind kind,
			  uint64_t request_tokens)
{
	static const char *const names[WEIR_GPU_POOLS][2] = {
		{"prefill_dispatch", "prefill_combine"}, {"decode_dispatch", "decode_combine"}};
	const struct weir_inference_plan *plan = &inference->plan;
	const struct weir_gpu_pool *pool = &plan->pools[kind];
	const uint64_t token_bytes[2] = {plan->dispatch_bytes, plan->combine_bytes};
	/* A token goes to one rank at most once for each expert that the rank has. */
	const uint64_t pair_tokens =
		request_tokens * pool->batch *
		MIN(plan->experts_per_token, WEIR_DIV_CEIL(plan->experts, pool->ep));

	inference->first_exchange[kind] = inference->program.communicator_count;
	for (uint32_t replica = 0; pool->ep > 1 && replica < pool->ranks; replica += pool->ep) {
		const uint32_t first = first_rank(plan, kind, replica);

		for (unsigned int i = 0; i < 2; i++)
			add_group(&inference->program,
				  (struct weir_communicator){
					  .pattern = WEIR_PATTERN_ALL_TO_ALL,
					  .member_count = pool->ep,
					  .most_bytes = pair_tokens * token_bytes[i] * pool->ep,
					  .group = names[kind][i]},
				  first);
		add_group(&inference->program,
			  (struct weir_communicator){.pattern = WEIR_PATTERN_ALLREDUCE,
						     .algorithm = WEIR_ALGORITHM_TREE,
						     .member_count = pool->ep},
			  first);
	}
}

/* Sets the totals of tokens, and returns the longest prompt. */
static uint64_t count_tokens(struct weir_inference *inference)
{
	const struct weir_inference_plan *plan = &inference->plan;
	uint64_t longest = 0;

	for (uint32_t i = 0; i < plan->request_count; i++) {
		const struct weir_request *request =
			plan->requests != NULL ? &plan->requests[i] : &plan->typical;

		inference->prompt_tokens += request->prompt_tokens;
		inference->output_tokens += request->output_tokens;
		longest = MAX(longest, request->prompt_tokens);
	}
	return longest;
}

static void add_communicators(struct weir_inference *inference)
{
	const struct weir_inference_plan *plan = &inference->plan;
	const size_t routes = (size_t)weir_gpu_pool_replicas(&plan->pools[WEIR_PREFILL]) *
			      weir_gpu_pool_replicas(&plan->pools[WEIR_DECODE]);
	const uint64_t longest_prompt = count_tokens(inference);

	inference->routes = g_new(uint32_t, routes);
	for (size_t i = 0; i < routes; i++)
		inference->routes[i] = NO_ROUTE;
	for (uint32_t i = 0; i < plan->request_count; i++) {
		if (*weir_route_of(inference, i) == NO_ROUTE)
			add_route(inference, i, longest_prompt * plan->kv_bytes);
	}
	add_exchanges(inference, WEIR_PREFILL, longest_prompt);
	add_exchanges(inference, WEIR_DECODE, 1);
}

struct weir_program *weir_inference_create(const struct weir_inference_plan *plan)
{
	static const struct weir_program_source source = {
		.open = open_rank,
		.close = close_rank,
		.unfold = weir_replica_unfold,
		.finished = weir_replica_finished,
		.fraction_done = fraction_done,
		.free = free_inference,
	};
	const struct weir_gpu_pool *prefill = &plan->pools[WEIR_PREFILL];
	const struct weir_gpu_pool *decode = &plan->pools[WEIR_DECODE];
	struct weir_inference *inference = g_new0(struct weir_inference, 1);
	/* The most operations of one rank for one KV cache. */
	const uint32_t ops = MAX(prefill->tp, decode->tp) / MIN(prefill->tp, decode->tp) + 1;

	inference->plan = *plan;
	inference->drawn = g_new0(struct weir_drawn_requests, 1);
	inference->shards = MAX(prefill->tp, decode->tp);
	inference->program = (struct weir_program){
		.source = &source,
		.state_bytes = sizeof(struct weir_replica),
		.figures_bytes = sizeof(struct weir_inference_figures),
		/* Beside the KV caches: a step's operation, a timer, a barrier, and room to add. */
		.window = ops * (MAX(weir_gpu_pool_replicas(prefill), MAX_UNSENT) + 4),
		.batch = ops,
	};
	add_communicators(inference);
	return &inference->program;
}
