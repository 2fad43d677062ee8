/* SPDX-License-Identifier: BSD-3-Clause */
#include "witness_reduction.h"

#include "least_time.h"
#include "wire/reduction.h"
#include "workload/state.h"

/* One PSN of one tree. */
struct chunk {
	uint64_t key;
	uint32_t ranks; /* that have sent it */
	uint64_t sum;
	uint32_t last_node; /* the rank that was the last to send it, and when */
	uint64_t last_ps;
};

/* One PSN of one rank. */
struct own_chunk {
	uint64_t key;
	bool is_sent;
	bool has_result;
};

struct tree {
	uint64_t key;
	uint32_t ranks;
};

static struct {
	const struct weir_lab *lab;
	struct testimony *testimony;
	GHashTable *trees;
	GHashTable *chunks;
	GHashTable *own_chunks;
} books;

/* An entry begins with its key, and a new one is otherwise zeros. */
static void *entry_of(GHashTable *table, uint64_t key, size_t bytes)
{
	uint64_t *entry = g_hash_table_lookup(table, &key);

	if (entry == NULL) {
		entry = g_malloc0(bytes);
		*entry = key;
		g_hash_table_add(table, entry);
	}
	return entry;
}

static struct tree *tree_of(uint32_t id)
{
	return entry_of(books.trees, id, sizeof(struct tree));
}

static struct chunk *chunk_of(const struct weir_reduction_message *message)
{
	return entry_of(books.chunks, weir_mix64((uint64_t)message->tree << 32 | message->psn),
			sizeof(struct chunk));
}

static struct own_chunk *own_chunk_of(const struct weir_host *host,
				      const struct weir_reduction_message *message, uint32_t psn)
{
	return entry_of(books.own_chunks,
			weir_mix64((uint64_t)host->index << 48 | (uint64_t)message->qpn << 24 |
				   (psn & WEIR_PSN_MASK)),
			sizeof(struct own_chunk));
}

static GHashTable *new_table(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

void witness_reduction_begin(const struct weir_network *network, struct testimony *testimony)
{
	const struct weir_workload *workload = network->run.workload;

	books.lab = &network->spec->lab;
	books.testimony = testimony;
	books.trees = new_table();
	books.chunks = new_table();
	books.own_chunks = new_table();
	for (uint32_t job = 0; job < workload->job_count; job++) {
		for (uint32_t i = 0; i < workload->jobs[job].flow_count; i++) {
			const struct weir_tree_end *end = workload->jobs[job].flows[i].tree_end;

			if (end != NULL)
				tree_of(job << WEIR_REDUCTION_TREE_BITS | end->tree)->ranks++;
		}
	}
}

void witness_reduction_end(void)
{
	g_hash_table_unref(books.trees);
	g_hash_table_unref(books.chunks);
	g_hash_table_unref(books.own_chunks);
}

static bool is_of_reduction(struct rte_mbuf *frame)
{
	return weir_mac_is_for_reduction(weir_ether_dst(weir_frame_data(frame)));
}

/* False if it was damaged. */
static bool read_message(struct rte_mbuf *frame, struct weir_reduction_message *message)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;

	return weir_parse(data, frame->data_len, weir_frame_bytes(frame), &headers) ==
		       WEIR_FRAME_ROCE &&
	       weir_frame_icrc_is_right(frame, &headers) &&
	       weir_reduction_read(data, frame->data_len, &headers, message);
}

bool witness_reduction_sent(const struct weir_host *host, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_reduction_message message;

	if (!is_of_reduction(frame))
		return false;
	if (!read_message(frame, &message))
		abort();
	/* It ends at the first switch, whose own audit accounts for it. */
	books.testimony->sent_frames++;
	books.testimony->arrived_frames++;
	if (message.opcode != WEIR_REDUCTION_CONTRIBUTION)
		return true;

	struct own_chunk *own = own_chunk_of(host, &message, message.psn);
	const struct own_chunk *earlier =
		own_chunk_of(host, &message, message.psn - message.window);
	struct chunk *chunk = chunk_of(&message);

	books.testimony->resent_chunks += own->is_sent;
	books.testimony->chunks_beyond_window += earlier->is_sent && !earlier->has_result;
	if (own->is_sent)
		return true;
	own->is_sent = true;
	chunk->ranks++;
	chunk->sum += message.sum;
	if (now_ps >= chunk->last_ps) {
		chunk->last_node = host->index;
		chunk->last_ps = now_ps;
	}
	return true;
}

bool witness_reduction_received(const struct weir_host *host, struct rte_mbuf *frame,
				uint64_t now_ps)
{
	struct testimony *testimony = books.testimony;
	struct weir_reduction_message message;

	if (!is_of_reduction(frame))
		return false;
	if (!read_message(frame, &message) || message.opcode != WEIR_REDUCTION_RESULT)
		return true;

	struct own_chunk *own = own_chunk_of(host, &message, message.psn);
	const struct chunk *chunk = chunk_of(&message);

	testimony->results++;
	testimony->wrong_sums +=
		chunk->ranks != tree_of(message.tree)->ranks || chunk->sum != message.sum;
	testimony->early_frames +=
		chunk->last_node != host->index &&
		weir_port_arrival_ps(&host->port, frame, now_ps) <
			chunk->last_ps + least_time_ps(books.lab, chunk->last_node, host->index,
						       message.payload_bytes);
	if (own->has_result)
		return true;
	own->has_result = true;
	testimony->arrived_bytes += message.payload_bytes;
	if (message.payload_bytes == WEIR_REDUCTION_LEAST_BYTES)
		testimony->padding_bytes += WEIR_REDUCTION_LEAST_BYTES;
	return true;
}
