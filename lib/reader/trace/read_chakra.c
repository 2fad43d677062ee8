/* SPDX-License-Identifier: BSD-3-Clause */
/* Chakra's execution traces: which files they are, and what each node means. */
#include <inttypes.h>

#include "base/macros.h"
#include "base/rng.h"
#include "reader/trace/chakra_file.h"
#include "reader/trace/chakra_groups.h"
#include "reader/trace/chakra_order.h"

#define ABSENT WEIR_CHAKRA_ABSENT
#define CPU_CHAIN 1
/* So many of a pair's tags get queue pairs of their own. The others share some, in order. */
#define MAX_PAIR_TAGS 16
#define OTHER_TAGS ABSENT

#define REFUSE(r, ...) WEIR_FAIL((r)->builder->err, EINVAL, __VA_ARGS__)

/* By comm_type. A barrier is an all-reduce of nothing. */
#define BARRIER 9
static const enum weir_pattern patterns[] = {
	WEIR_PATTERN_ALLREDUCE,	 WEIR_PATTERN_REDUCE,	      WEIR_PATTERN_ALL_GATHER,
	WEIR_PATTERN_GATHER,	 WEIR_PATTERN_SCATTER,	      WEIR_PATTERN_BROADCAST,
	WEIR_PATTERN_ALL_TO_ALL, WEIR_PATTERN_REDUCE_SCATTER, WEIR_PATTERN_REDUCE_SCATTER,
	WEIR_PATTERN_ALLREDUCE,
};

/* One kind of call that a file makes. */
struct call {
	uint32_t index; /* into the rank's communicators */
	uint32_t communicator;
	uint32_t total;
	uint32_t chain;
	uint32_t pieces; /* weir's size is so many times its comm_size */
	double bytes;
	uint64_t most_bytes;
};

struct pair {
	uint32_t ranks[2];
	unsigned int tag_count;
	int64_t tags[MAX_PAIR_TAGS];
	/* Of the other tags, as sent and as received: a hash of their order, and the first node. */
	uint64_t other_hashes[2];
	uint64_t other_counts[2];
	uint64_t first_other_node;
};

struct chakra_reader {
	struct weir_trace_builder *builder;
	struct weir_chakra_groups groups;
	GHashTable *pairs;
	GString *digests;
	/* Of the present file. */
	uint32_t rank;
	GHashTable *calls; /* by what tells them apart, as text */
	GHashTable *chains; /* likewise */
	uint32_t call_count;
};

/* The key is the two ranks. */
static unsigned int hash_pair(const void *key)
{
	return (unsigned int)weir_mix64(*(const uint64_t *)key);
}

static uint32_t find_chain(struct chakra_reader *r, const char *key)
{
	unsigned int chain = GPOINTER_TO_UINT(g_hash_table_lookup(r->chains, key));
	const unsigned int next = CPU_CHAIN + 1 + g_hash_table_size(r->chains);

	if (chain == 0 && next < WEIR_CHAKRA_MAX_CHAINS)
		g_hash_table_insert(r->chains, g_strdup(key), GUINT_TO_POINTER(chain = next));
	return chain;
}

static int add_call(struct chakra_reader *r, const char *key,
		    const struct weir_communicator *wanted, int64_t tag, const char *kind,
		    struct call **made)
{
	struct call *call = *made = g_new0(struct call, 1);
	const int rc = weir_trace_find_communicator(r->builder, wanted, tag, &call->communicator);

	call->index = r->call_count;
	call->total = weir_trace_find_total(r->builder, wanted->group, kind);
	call->pieces = 1;
	g_hash_table_insert(r->calls, g_strdup(key), call);
	WEIR_APPEND(r->builder->trace->ranks[r->rank].communicators, r->call_count,
		    call->communicator);
	return rc;
}

static int64_t settle_tag(struct chakra_reader *r, const uint32_t *ranks, unsigned int side,
			  const struct weir_chakra_node *node)
{
	struct pair *pair = g_hash_table_lookup(r->pairs, ranks);
	const int64_t tag = node->comm_tag != ABSENT ? node->comm_tag : 0;

	if (pair == NULL) {
		pair = g_memdup2(&(struct pair){.ranks = {ranks[0], ranks[1]}}, sizeof(*pair));
		g_hash_table_add(r->pairs, pair);
	}
	for (unsigned int i = 0; i < pair->tag_count; i++) {
		if (pair->tags[i] == tag)
			return tag;
	}
	if (pair->tag_count < MAX_PAIR_TAGS)
		return pair->tags[pair->tag_count++] = tag;
	pair->other_hashes[side] = weir_mix64(pair->other_hashes[side] + (uint64_t)tag);
	if (pair->other_counts[side]++ == 0 && side == 1)
		pair->first_other_node = node->id;
	return OTHER_TAGS;
}

static int find_pair(struct chakra_reader *r, const struct weir_chakra_node *node,
		     struct call **call)
{
	const bool receives = node->type == WEIR_CHAKRA_RECEIVE;
	const char *attribute = receives ? "comm_src" : "comm_dst";
	const char *kind = receives ? "receive" : "send";
	const int64_t peer = receives ? node->comm_src : node->comm_dst;
	_Alignas(int64_t) uint32_t ranks[2] = {r->rank, r->rank};
	char key[64];

	if (peer == ABSENT)
		return REFUSE(r, "this %s names no peer in %s, so the trace cannot be replayed",
			      kind, attribute);
	if (!r->builder->ranks_differ)
		return REFUSE(r, "a %s needs a file for each rank; give their common prefix", kind);
	if (peer < 0 || peer >= r->builder->trace->rank_count)
		return REFUSE(r, "its %s is %" PRId64 ", but the trace's ranks are 0 to %u",
			      attribute, peer, r->builder->trace->rank_count - 1);
	ranks[!receives] = (uint32_t)peer;

	const int64_t tag = settle_tag(r, ranks, receives, node);
	const struct weir_communicator wanted = {.pattern = WEIR_PATTERN_SEND_RECEIVE,
						 .members = ranks,
						 .member_count = peer == r->rank ? 1 : 2,
						 .group = "pairs"};

	snprintf(key, sizeof(key), "%s %" PRId64 " %" PRId64, kind, peer, tag);
	*call = g_hash_table_lookup(r->calls, key);
	return *call != NULL ? 0 : add_call(r, key, &wanted, tag, kind, call);
}

static int64_t root_of(const struct weir_chakra_node *node, enum weir_pattern pattern)
{
	if (pattern == WEIR_PATTERN_BROADCAST || pattern == WEIR_PATTERN_SCATTER)
		return node->comm_src;
	return pattern == WEIR_PATTERN_REDUCE || pattern == WEIR_PATTERN_GATHER ? node->comm_dst
										: ABSENT;
}

/* The index of a rank in a group, or the group's size. */
static uint32_t place_in(const GArray *group, int64_t rank)
{
	uint32_t place = 0;

	while (place < group->len && g_array_index(group, uint32_t, place) != rank)
		place++;
	return place;
}

static int add_collective(struct chakra_reader *r, const struct weir_chakra_node *node,
			  const char *key, struct call **call)
{
	const GArray *group = weir_chakra_groups_find(&r->groups, node->pg_name);
	const enum weir_pattern pattern = patterns[node->comm_type];
	const int64_t root = root_of(node, pattern);
	g_autofree char *name = g_strconcat(node->pg_name[0] ? "pg" : "all", node->pg_name, NULL);

	if (group == NULL)
		return REFUSE(r,
			      "nothing says which ranks are in its process group \"%s\"; list them "
			      "in a file, and name that file in the job's \"groups\"",
			      node->pg_name);
	if (place_in(group, r->rank) == group->len)
		return REFUSE(r, "rank %u is not in its process group \"%s\"", r->rank,
			      node->pg_name);
	if (!r->builder->ranks_differ && group->len != r->builder->trace->rank_count)
		return REFUSE(r,
			      "its process group \"%s\" has only some ranks, which needs a file "
			      "for each rank; give their common prefix",
			      node->pg_name);
	if (root != ABSENT && place_in(group, root) == group->len)
		return REFUSE(r, "its root, rank %" PRId64 ", is not in its process group", root);

	const struct weir_communicator wanted = {
		.pattern = pattern,
		.members = (const uint32_t *)(const void *)group->data,
		.member_count = group->len,
		.root = root != ABSENT ? place_in(group, root) : 0,
		.group = g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-", '_'),
	};
	const int rc =
		add_call(r, key, &wanted, 0,
			 node->comm_type == BARRIER ? "barrier" : weir_pattern_name(pattern), call);

	/* NCCL runs the collectives of one group one at a time. */
	(*call)->chain = find_chain(r, name);
	/* comm_size is that of a rank's input. */
	if (pattern == WEIR_PATTERN_ALL_GATHER || pattern == WEIR_PATTERN_GATHER)
		(*call)->pieces = group->len;
	return rc;
}

static int find_collective(struct chakra_reader *r, const struct weir_chakra_node *node,
			   struct call **call)
{
	char key[128];

	if (node->comm_type < 0 || node->comm_type >= (int64_t)WEIR_DIM(patterns))
		return REFUSE(r, "a collective needs a comm_type from 0 to %d", BARRIER);
	snprintf(key, sizeof(key), "%" PRId64 " %" PRId64 " %s", node->comm_type,
		 root_of(node, patterns[node->comm_type]), node->pg_name);
	*call = g_hash_table_lookup(r->calls, key);
	return *call != NULL ? 0 : add_collective(r, node, key, call);
}

static bool is_barrier(const struct weir_chakra_node *node)
{
	return node->type == WEIR_CHAKRA_COLLECTIVE && node->comm_type == BARRIER;
}

static int read_call(struct chakra_reader *r, const struct weir_chakra_node *node,
		     struct weir_trace_record *record, uint32_t *chain)
{
	const int64_t bytes = is_barrier(node) ? 0 : node->comm_size;
	struct call *call = NULL;

	if ((node->type == WEIR_CHAKRA_COLLECTIVE ? find_collective : find_pair)(r, node, &call) <
	    0)
		return -EINVAL;
	if (bytes < 0 || (uint64_t)bytes > WEIR_TRACE_MAX_CALL_BYTES / call->pieces)
		return REFUSE(r, "it needs a comm_size, of a buffer of at most 2^40 bytes");
	record->kind = WEIR_OP_CALL;
	record->call = call->index;
	record->amount = (uint64_t)bytes * call->pieces;
	*chain = call->chain;
	call->bytes += (double)record->amount;
	call->most_bytes = MAX(call->most_bytes, record->amount);
	r->builder->trace->totals[call->total].calls++;
	r->builder->trace->totals[call->total].bytes += (uint64_t)bytes;
	return 0;
}

static int read_compute(struct chakra_reader *r, const struct weir_chakra_node *node,
			struct weir_trace_record *record, uint32_t *chain)
{
	const double flops = r->builder->settings.gpu_flops;
	const bool goes_by_ops = node->duration_us == 0 && node->num_ops > 0;
	/* Older converters give a kernel's stream as its thread. */
	const int64_t stream = node->stream != ABSENT ? node->stream : node->tid;
	char key[32];

	if (goes_by_ops && flops == 0)
		return REFUSE(r, "it has num_ops but no duration, so the job needs gpu_flops");

	const double time_s =
		goes_by_ops ? (double)node->num_ops / flops : (double)node->duration_us / 1e6;

	if (time_s > WEIR_TRACE_MAX_NODE_S)
		return REFUSE(r, "it takes more than an hour");
	record->amount = goes_by_ops ? (uint64_t)(time_s * WEIR_S) : node->duration_us * WEIR_US;
	record->kind = node->is_cpu_op > 0 ? WEIR_OP_DELAY : WEIR_OP_COMPUTE;
	if (node->is_cpu_op > 0) {
		*chain = CPU_CHAIN;
	} else if (stream != ABSENT) {
		snprintf(key, sizeof(key), "%" PRId64, stream);
		*chain = find_chain(r, key);
	}
	return 0;
}

static int read_node(struct chakra_reader *r, const struct weir_chakra_node *node,
		     struct weir_trace_record *record, uint32_t *chain)
{
	if (node->type > WEIR_CHAKRA_COLLECTIVE)
		return REFUSE(r, "its type, %u, is not a Chakra node type", node->type);
	if (strstr(node->name, "process_group:init") != NULL)
		return weir_chakra_groups_declare(&r->groups, node->inputs);
	if (node->type <= WEIR_CHAKRA_METADATA)
		return 0;
	/* PyTorch wraps each call in nodes of the CPU, which have its type and send nothing. */
	if (node->type >= WEIR_CHAKRA_SEND &&
	    (node->is_cpu_op <= 0 || node->comm_size != ABSENT || is_barrier(node)))
		return read_call(r, node, record, chain);
	return read_compute(r, node, record, chain);
}

static int read_nodes(struct chakra_reader *r, struct weir_chakra_file *file,
		      struct weir_chakra_order *order, const char *path)
{
	struct weir_trace_builder *builder = r->builder;
	struct weir_chakra_node node;
	uint64_t blamed = 0;
	int rc = 0, status = 0;

	while (rc == 0 && (status = weir_chakra_next(file, &node, builder->err)) > 0) {
		struct weir_trace_record record = {.node = blamed = node.id,
						   .name = weir_trace_name(builder, node.name),
						   .kind = WEIR_OP_DELAY};
		uint32_t chain = 0;

		builder->trace->nodes++;
		builder->trace->dependencies += node.dependency_count;
		rc = read_node(r, &node, &record, &chain);
		rc = rc
			     ?: weir_chakra_order_add(order, &record, chain, node.dependencies,
						      node.dependency_count, &blamed);
	}
	if (status < 0) {
		weir_error_prefix(builder->err, "%.300s", path);
		return status;
	}
	if ((rc = rc ?: weir_chakra_order_finish(order, &blamed)) < 0) {
		g_autofree char *place = weir_trace_locate(builder, r->rank, blamed);

		weir_error_prefix(builder->err, "%s", place);
	}
	return rc;
}

static int use_call(G_GNUC_UNUSED void *key, void *value, void *context)
{
	const struct call *call = value;
	struct weir_trace_builder *builder = context;
	const uint32_t copies = builder->ranks_differ ? 1 : builder->trace->rank_count;

	weir_trace_use_communicator(builder, call->communicator, call->bytes * copies,
				    call->most_bytes);
	return true;
}

static int read_file(struct chakra_reader *r, const char *path)
{
	struct weir_trace_builder *builder = r->builder;
	struct weir_trace_rank *rank = &builder->trace->ranks[r->rank];
	struct weir_chakra_order *order = weir_chakra_order_create(builder);
	struct weir_chakra_file file;
	int rc = weir_chakra_open(&file, path, builder->err);

	if (rc < 0)
		weir_error_prefix(builder->err, "%.300s", path);
	r->call_count = 0;
	rank->first_record = builder->record_count;
	rc = rc ?: read_nodes(r, &file, order, path);
	rank->record_count = builder->record_count - rank->first_record;
	weir_chakra_close(&file);
	weir_chakra_order_destroy(order);
	builder->reader->job->data_digest = file.digest;
	g_string_append_printf(r->digests, "%s\n", file.digest.hex);
	g_hash_table_foreach_remove(r->calls, use_call, builder);
	g_hash_table_remove_all(r->chains);
	g_hash_table_remove_all(r->groups.declared);
	return rc;
}

/* Where one side has more calls than the other, weir_trace_check_calls() says so. */
static int has_other_order(void *key, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context)
{
	const struct pair *pair = key;

	return pair->other_counts[0] == pair->other_counts[1] &&
	       pair->other_hashes[0] != pair->other_hashes[1];
}

static int check_tags(const struct chakra_reader *r)
{
	const struct pair *pair = g_hash_table_find(r->pairs, has_other_order, NULL);

	if (pair == NULL)
		return 0;

	g_autofree char *place =
		weir_trace_locate(r->builder, pair->ranks[1], pair->first_other_node);

	return REFUSE(
		r,
		"%s: past its first %d tags, a pair must receive its messages in the order in "
		"which they are sent; from here on, those from rank %u are not",
		place, MAX_PAIR_TAGS, pair->ranks[0]);
}

static int read_files(struct chakra_reader *r)
{
	const GPtrArray *paths = r->builder->paths;
	struct weir_trace *trace = r->builder->trace;
	int rc = 0;

	for (r->rank = 0; rc == 0 && r->rank < paths->len; r->rank++)
		rc = read_file(r, paths->pdata[r->rank]);
	for (uint32_t rank = paths->len; rank < trace->rank_count; rank++) {
		trace->ranks[rank] = trace->ranks[0];
		trace->ranks[rank].communicators =
			g_memdup2(trace->ranks[0].communicators, r->call_count * sizeof(uint32_t));
	}
	/* Several files have the digest of their digests. */
	g_string_append(r->digests, r->groups.digest.hex);
	if (paths->len > 1 || r->groups.digest.hex[0] != '\0')
		weir_digest_bytes(r->digests->str, r->digests->len,
				  &r->builder->reader->job->data_digest);
	return rc ?: check_tags(r);
}

/* NULL if that rank has no file. */
static char *find_rank_file(const char *prefix, uint32_t rank)
{
	for (unsigned int is_gzipped = 0; is_gzipped < 2; is_gzipped++) {
		g_autofree char *path = g_strdup_printf("%s%s%u.et%s", prefix,
							g_str_has_suffix(prefix, ".") ? "" : ".",
							rank, is_gzipped ? ".gz" : "");

		if (g_file_test(path, G_FILE_TEST_EXISTS))
			return g_steal_pointer(&path);
	}
	return NULL;
}

/* Whether a rank from `first` on has a file. */
static bool has_later_file(const char *prefix, uint32_t first, uint32_t job_ranks)
{
	for (uint32_t rank = first; rank <= MAX(first, job_ranks); rank++) {
		g_autofree char *path = find_rank_file(prefix, rank);

		if (path != NULL)
			return true;
	}
	return false;
}

static int list_files(struct weir_trace_builder *builder, const char *prefix)
{
	const struct weir_job_reader *reader = builder->reader;
	GPtrArray *paths = builder->paths;

	for (char *path; (path = find_rank_file(prefix, paths->len)) != NULL;)
		g_ptr_array_add(paths, path);
	if (paths->len == 0 && g_file_test(prefix, G_FILE_TEST_IS_DIR))
		return WEIR_REFUSE(weir_job_given(reader, "file"), builder->err,
				   "%.300s is a folder; for NAME.0.et, NAME.1.et and so on in it, "
				   "give FOLDER/NAME",
				   prefix);
	if (paths->len == 0 || has_later_file(prefix, paths->len + 1, reader->job->from.count))
		return WEIR_REFUSE(weir_job_given(reader, "file"), builder->err,
				   "%.300s is not a file, and %.300s.%u.et is missing", prefix,
				   prefix, paths->len);
	builder->ranks_differ = paths->len > 1;
	return 0;
}

int weir_read_chakra(struct weir_trace_builder *builder, const char *path)
{
	int rc = 0;

	builder->trace->format = "chakra";
	if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
		g_ptr_array_add(builder->paths, g_strdup(path));
	else
		rc = list_files(builder, path);
	rc = rc
		     ?: weir_trace_set_rank_count(
				builder, builder->ranks_differ ? builder->paths->len
							       : builder->reader->job->from.count);
	if (rc < 0)
		return rc;

	g_autoptr(GHashTable) pairs = g_hash_table_new_full(hash_pair, g_int64_equal, g_free, NULL);
	g_autoptr(GHashTable) calls =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GHashTable) chains = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) digests = g_string_new(NULL);
	struct chakra_reader r = {builder, .pairs = pairs, .digests = digests, .calls = calls,
				  .chains = chains};

	rc = weir_chakra_groups_init(&r.groups, builder) ?: read_files(&r);
	weir_chakra_groups_free(&r.groups);
	return rc;
}
