/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A decode replica batches continuously: a request joins the first step after its KV cache has come
 * that has room, and leaves with its last token. The replica's first rank takes the steps for all.
 * Each rank keeps a receive open for the next request from each prefill replica.
 */
#include <glib.h>

#include "program/inference/replica.h"

static uint32_t source_of(const struct weir_replica *replica, uint32_t nth)
{
	return weir_replica_of(&replica->inference->plan, WEIR_PREFILL,
			       weir_replica_request_number(replica, nth));
}

static void open_decode(struct weir_replica *replica)
{
	const uint32_t sources =
		weir_gpu_pool_replicas(&replica->inference->plan.pools[WEIR_PREFILL]);
	bool *has_request = g_new0(bool, sources);
	struct weir_decode *decode = &replica->decode;

	decode->to_receive = g_new(uint32_t, sources);
	decode->queue = g_new(uint32_t, replica->place == 0 ? replica->request_count : 0);
	decode->batch = g_new(struct weir_sequence, replica->pool->batch);
	for (uint32_t nth = 0; nth < replica->request_count; nth++) {
		if (!has_request[source_of(replica, nth)])
			decode->to_receive[decode->to_receive_count++] = nth;
		has_request[source_of(replica, nth)] = true;
	}
	g_free(has_request);
}

static void close_decode(struct weir_replica *replica)
{
	g_free(replica->decode.to_receive);
	g_free(replica->decode.queue);
	g_free(replica->decode.batch);
}

/* The last of a route's communicators on which this rank makes a call. */
static uint32_t last_of_route(const struct weir_replica *replica, uint32_t request)
{
	return *weir_route_of(replica->inference, request) + replica->inference->shards -
	       (replica->pool->tp == 1);
}

static bool hand_over(struct weir_replica *replica, G_GNUC_UNUSED uint64_t now_ps)
{
	struct weir_decode *decode = &replica->decode;
	const uint32_t shards = weir_replica_shards(replica);

	if (decode->to_receive_count == 0)
		return false;

	const uint32_t request = weir_replica_request_number(
		replica, decode->to_receive[--decode->to_receive_count]);
	struct weir_op op = {
		.kind = WEIR_OP_CALL,
		.communicator =
			*weir_route_of(replica->inference, request) + replica->place * shards,
		.name = "receive KV cache",
		.tag = request,
	};

	for (uint32_t i = 0; i < shards; i++, op.communicator++)
		op.needs[0] = weir_program_add(replica->rank, &op);
	if (replica->pool->tp > 1) {
		op.communicator = last_of_route(replica, request);
		weir_program_add(replica->rank, &op);
	}
	return true;
}

static uint64_t age_ps(const struct weir_replica *replica, uint32_t nth, uint64_t now_ps)
{
	return weir_time_before(now_ps, replica->rank->start_ps +
						weir_replica_request(replica, nth)->arrival_ps);
}

static void handed_over(struct weir_replica *replica, const struct weir_op *op, uint64_t now_ps)
{
	struct weir_decode *decode = &replica->decode;
	const uint32_t nth = (uint32_t)op->tag / weir_gpu_pool_replicas(replica->pool);
	uint32_t next = nth + 1;

	if (op->communicator != last_of_route(replica, (uint32_t)op->tag))
		return;
	while (next < replica->request_count && source_of(replica, next) != source_of(replica, nth))
		next++;
	if (next < replica->request_count)
		decode->to_receive[decode->to_receive_count++] = next;
	if (replica->place != 0) {
		replica->done++;
		return;
	}
	decode->queue[decode->queued++] = nth;
	replica->figures->until_handover_s += weir_seconds(age_ps(replica, nth, now_ps));
}

static uint64_t admit(struct weir_replica *replica, G_GNUC_UNUSED uint64_t now_ps)
{
	struct weir_decode *decode = &replica->decode;

	while (decode->batch_count < replica->pool->batch && decode->admitted < decode->queued)
		decode->batch[decode->batch_count++] =
			(struct weir_sequence){.request = decode->queue[decode->admitted++]};
	return decode->batch_count;
}

static void end_step(struct weir_replica *replica, uint64_t now_ps)
{
	struct weir_inference_figures *figures = replica->figures;
	struct weir_decode *decode = &replica->decode;
	const double exchange_s = weir_seconds(replica->step.exchange_ps);

	for (uint32_t i = decode->batch_count; i-- > 0;) {
		struct weir_sequence *sequence = &decode->batch[i];

		if (sequence->tokens++ == 0) {
			weir_histogram_add(&figures->ttft_ps,
					   age_ps(replica, sequence->request, now_ps));
			figures->first_exchange_s += exchange_s;
		} else {
			weir_histogram_add(&figures->itl_ps, now_ps - decode->last_token_ps);
			figures->later_exchange_s += exchange_s;
		}
		if (sequence->tokens ==
		    weir_replica_request(replica, sequence->request)->output_tokens) {
			*sequence = decode->batch[--decode->batch_count];
			replica->done++;
			figures->requests++;
		}
	}
	decode->last_token_ps = now_ps;
}

const struct weir_gpu_pool_role weir_decode_role = {
	.open = open_decode,
	.close = close_decode,
	.hand_over = hand_over,
	.handed_over = handed_over,
	.admit = admit,
	.end_step = end_step,
};
