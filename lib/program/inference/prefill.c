/* SPDX-License-Identifier: BSD-3-Clause */
/* A prefill replica takes requests as they arrive. Each of its ranks then sends its shards. */
#include "program/inference/replica.h"

static bool has_arrived(const struct weir_replica *replica, uint32_t nth, uint64_t now_ps)
{
	return replica->rank->start_ps + weir_replica_request(replica, nth)->arrival_ps <= now_ps;
}

/* It is of the last step, since no step begins while a cache waits to be handed over. */
static void send_kv_cache(struct weir_replica *replica, uint32_t nth)
{
	const struct weir_inference *inference = replica->inference;
	const uint32_t request = weir_replica_request_number(replica, nth);
	const uint64_t bytes = inference->plan.kv_bytes * replica->requests[request].prompt_tokens;
	const uint32_t shards = weir_replica_shards(replica);

	for (uint32_t shard = replica->place * shards; shard < (replica->place + 1) * shards;
	     shard++)
		weir_program_add(replica->rank,
				 &(struct weir_op){
					 .kind = WEIR_OP_CALL,
					 .communicator = *weir_route_of(inference, request) + shard,
					 .time_ps = replica->prefill.computed_ps,
					 .bytes = weir_even_split(bytes, inference->shards, shard),
					 .name = "send KV cache",
					 .tag = request,
				 });
}

static bool hand_over(struct weir_replica *replica, uint64_t now_ps)
{
	struct weir_prefill *prefill = &replica->prefill;

	if (replica->done < prefill->computed) {
		send_kv_cache(replica, replica->done++);
		return true;
	}
	if (prefill->awaits_arrival || prefill->admitted == replica->request_count ||
	    has_arrived(replica, prefill->admitted, now_ps))
		return false;
	prefill->awaits_arrival = true;
	weir_program_add(
		replica->rank,
		&(struct weir_op){
			.kind = WEIR_OP_WAIT_UNTIL,
			.time_ps = weir_replica_request(replica, prefill->admitted)->arrival_ps});
	return true;
}

static void handed_over(struct weir_replica *replica, const struct weir_op *op, uint64_t now_ps)
{
	if (op->kind == WEIR_OP_WAIT_UNTIL) {
		replica->prefill.awaits_arrival = false;
		return;
	}
	weir_histogram_add(&replica->figures->kv_transfer_ps, now_ps - op->time_ps);
}

static uint64_t admit(struct weir_replica *replica, uint64_t now_ps)
{
	struct weir_prefill *prefill = &replica->prefill;
	uint64_t tokens = 0;

	while (prefill->admitted < replica->request_count &&
	       prefill->admitted - prefill->computed < replica->pool->batch &&
	       has_arrived(replica, prefill->admitted, now_ps))
		tokens += weir_replica_request(replica, prefill->admitted++)->prompt_tokens;
	return tokens;
}

static void end_step(struct weir_replica *replica, uint64_t now_ps)
{
	struct weir_inference_figures *figures = replica->figures;
	const uint64_t end_ps = now_ps - replica->rank->start_ps;

	replica->prefill.computed_ps = now_ps;
	while (replica->prefill.computed < replica->prefill.admitted) {
		const struct weir_request *request =
			weir_replica_request(replica, replica->prefill.computed++);

		if (replica->place == 0) {
			figures->requests++;
			figures->until_handover_s += weir_seconds(end_ps - request->arrival_ps);
			figures->first_exchange_s += weir_seconds(replica->step.exchange_ps);
		}
	}
}

const struct weir_gpu_pool_role weir_prefill_role = {
	.hand_over = hand_over,
	.handed_over = handed_over,
	.admit = admit,
	.end_step = end_step,
};
