/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys of an inference job. */
#include <math.h>
#include <stdlib.h>

#include "reader/trace/requests.h"

#define MAX_TP 256
#define MAX_CALL_BYTES 0x1p50
/* DeepEP sends a scale of 4 bytes for each 128 values of FP8, and 16 bytes about each token. */
#define FP8_VALUES_PER_SCALE_BYTE 32
#define TOKEN_HEADER_BYTES 16

/* The plan, and the keys from which parts of it follow. */
struct settings {
	struct weir_inference_plan plan;
	uint32_t layers, hidden, value_bytes, kv_heads, head_size, latent;
	bool fp8_dispatch;
	double rate, speedup;
};

#define OWN_KEY(key, kind, field) WEIR_KEY(key, kind, struct settings, field)
#define KEY(key, kind, field) OWN_KEY(key, kind, plan.field)
#define POOL_KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_gpu_pool, field)
#define TOKENS_KEY(key, field) \
	KEY(key, INTEGER, typical.field), .min = 1, .max = WEIR_MAX_REQUEST_TOKENS, .required = true
#define COUNT_KEY KEY("count", INTEGER, request_count), .min = 1, .max = WEIR_MAX_REQUESTS

static const struct weir_key model_keys[] = {
	{OWN_KEY("layers", INTEGER, layers), .min = 1, .max = 1024, .required = true},
	{OWN_KEY("kv_heads", INTEGER, kv_heads), .min = 1, .max = 1024},
	{OWN_KEY("head_size", INTEGER, head_size), .preset = "128", .min = 1, .max = 4096},
	{OWN_KEY("latent", INTEGER, latent), .min = 1, .max = 1 << 20},
	{OWN_KEY("value_bytes", INTEGER, value_bytes), .preset = "2", .min = 1, .max = 8},
	{OWN_KEY("hidden", INTEGER, hidden), .min = 1, .max = 1 << 20},
	{KEY("experts", INTEGER, experts), .preset = "0", .max = 1 << 16},
	{KEY("experts_per_token", INTEGER, experts_per_token), .min = 1, .max = 1 << 16},
	{KEY("expert_layers", INTEGER, expert_layers), .min = 1, .max = 1024},
	{OWN_KEY("fp8_dispatch", BOOL, fp8_dispatch), .preset = "false"},
	{0},
};

static const struct weir_key pool_keys[] = {
	{.name = "ranks", .required = true},
	{POOL_KEY("tp", INTEGER, tp), .preset = "1", .min = 1, .max = MAX_TP},
	{POOL_KEY("ep", INTEGER, ep), .preset = "1", .min = 1, .max = 1024},
	{POOL_KEY("batch", INTEGER, batch), .min = 1, .max = 1 << 16},
	{POOL_KEY("step_time", TIME, step_ps), .preset = "0", .max = 3600 * WEIR_S},
	{POOL_KEY("token_time", TIME, token_ps), .preset = "0", .max = 3600 * WEIR_S},
	{0},
};

static const struct weir_key poisson_keys[] = {
	{OWN_KEY("rate", REAL, rate), .low = 1e-3, .high = 1e12, .required = true},
	{COUNT_KEY, .preset = "1000"},
	{TOKENS_KEY("prompt", prompt_tokens)},
	{TOKENS_KEY("output", output_tokens)},
	{0},
};

static const struct weir_key file_keys[] = {
	{.name = "file", .required = true},
	{OWN_KEY("speedup", REAL, speedup), .preset = "1", .low = 1e-6, .high = 1e9},
	{COUNT_KEY},
	{0},
};

const struct weir_key weir_inference_keys[] = {
	{.name = "model", .required = true, .tables = WEIR_TABLES(model_keys)},
	{.name = "prefill", .required = true, .tables = WEIR_TABLES(pool_keys)},
	{.name = "decode", .required = true, .tables = WEIR_TABLES(pool_keys)},
	{.name = "requests", .required = true, .tables = WEIR_TABLES(poisson_keys, file_keys)},
	{0},
};

static int read_model(const struct weir_job_reader *reader, struct settings *s)
{
	const struct weir_setting *model = weir_job_given(reader, "model"), *attention;
	struct weir_inference_plan *plan = &s->plan;

	if (weir_keys_load(model, model_keys, s, reader->err) < 0 ||
	    weir_setting_either(model, "kv_heads", "latent", &attention, reader->err) < 0)
		return -EINVAL;
	if (attention == NULL)
		return WEIR_REFUSE(model, reader->err,
				   "the size of the KV cache needs kv_heads, or else latent");
	if (plan->experts > 0 && (s->hidden == 0 || plan->experts_per_token == 0))
		return WEIR_REFUSE(model, reader->err,
				   "a mixture of experts needs hidden and experts_per_token");
	if (plan->experts_per_token > plan->experts && plan->experts > 0)
		return weir_setting_reject(weir_setting_find(model, "experts_per_token"),
					   reader->err, "at most the model's %u experts",
					   plan->experts);
	if (plan->expert_layers > s->layers)
		return weir_setting_reject(weir_setting_find(model, "expert_layers"), reader->err,
					   "at most the model's %u layers", s->layers);
	plan->expert_layers = plan->expert_layers ?: s->layers;
	plan->kv_bytes = (uint64_t)s->layers * s->value_bytes *
			 (strcmp(attention->name, "latent") == 0 ? s->latent
								 : 2 * s->kv_heads * s->head_size);
	plan->combine_bytes = s->hidden * s->value_bytes;
	plan->dispatch_bytes = TOKEN_HEADER_BYTES +
			       (s->fp8_dispatch ? s->hidden + s->hidden / FP8_VALUES_PER_SCALE_BYTE
						: plan->combine_bytes);
	return 0;
}

static int check_pool(const struct weir_job_reader *reader, const struct weir_setting *group,
		      const struct weir_inference_plan *plan, const struct weir_gpu_pool *pool)
{
	const struct weir_setting *ep = weir_setting_find(group, "ep");

	if (weir_setting_find(group, "step_time") == NULL &&
	    weir_setting_find(group, "token_time") == NULL)
		return WEIR_REFUSE(group, reader->err,
				   "a pool needs the time that it computes: step_time, token_time "
				   "or both");
	if (pool->ranks % pool->tp != 0)
		return weir_setting_reject(weir_setting_find(group, "tp"), reader->err,
					   "a divisor of the pool's %u ranks", pool->ranks);
	if (pool->ep == 1)
		return 0;
	if (pool->tp > 1)
		return WEIR_REFUSE(
			weir_setting_blame(ep, weir_setting_find(group, "tp")), reader->err,
			"with ep, each rank serves requests of its own, so tp must be 1");
	if (plan->experts == 0)
		return WEIR_REFUSE(ep, reader->err, "the model has no experts");
	if (pool->ranks % pool->ep != 0 || pool->ep > plan->experts)
		return weir_setting_reject(ep, reader->err,
					   "a divisor of the pool's %u ranks, up to the %u experts",
					   pool->ranks, plan->experts);
	return 0;
}

static int read_pool(const struct weir_job_reader *reader, struct weir_inference_plan *plan,
		     enum weir_gpu_pool_kind kind)
{
	const struct weir_setting *group = weir_job_given(reader, weir_gpu_pool_names[kind]);
	struct weir_gpu_pool *pool = &plan->pools[kind];

	pool->ranks = kind == WEIR_PREFILL ? reader->job->from.count : reader->job->to.count;
	pool->batch = kind == WEIR_PREFILL ? 1 : 128;
	return weir_keys_load(group, pool_keys, pool, reader->err)
		       ?: check_pool(reader, group, plan, pool);
}

static int read_file(const struct weir_job_reader *reader, struct settings *s)
{
	const uint32_t most = s->plan.request_count ?: WEIR_MAX_REQUESTS + 1;
	struct weir_lines lines;
	const int rc = weir_lines_open(&lines, reader, "requests.file")
			       ?: weir_read_requests(&lines, most, s->speedup, &s->plan);

	weir_lines_close(&lines);
	return rc;
}

static int read_requests(const struct weir_job_reader *reader, struct settings *s)
{
	const struct weir_setting *group = weir_job_given(reader, "requests");
	const bool has_file = weir_setting_find(group, "file") != NULL;
	const struct weir_key *others = has_file ? poisson_keys : file_keys;

	if (weir_setting_need_group(group, reader->err) < 0)
		return -EINVAL;
	WEIR_FOR_EACH_SETTING(key, group) {
		if (strcmp(key->name, "count") != 0 &&
		    weir_keys_find(WEIR_TABLES(others), key->name) != NULL)
			return WEIR_REFUSE(key, reader->err,
					   "this key is only for requests %s a file",
					   has_file ? "without" : "from");
	}
	if (weir_keys_load(group, has_file ? file_keys : poisson_keys, s, reader->err) < 0)
		return -EINVAL;
	if (has_file)
		return read_file(reader, s);
	s->plan.typical.arrival_ps = (uint64_t)rint((double)WEIR_S / s->rate);
	/* Chance may make it several times as long. */
	if (s->plan.request_count / s->rate > weir_seconds(WEIR_MAX_TIME_PS))
		return WEIR_REFUSE(weir_job_blame(reader, "requests.rate", "requests.count"),
				   reader->err,
				   "the requests would take more than 30 days to come");
	return 0;
}

static int check_sizes(const struct weir_job_reader *reader, const struct weir_inference_plan *plan)
{
	const struct weir_gpu_pool *prefill = &plan->pools[WEIR_PREFILL];
	const struct weir_gpu_pool *decode = &plan->pools[WEIR_DECODE];
	const double routes =
		(double)weir_gpu_pool_replicas(prefill) * weir_gpu_pool_replicas(decode);
	double longest = plan->typical.prompt_tokens;

	if (MAX(prefill->tp, decode->tp) % MIN(prefill->tp, decode->tp) != 0)
		return WEIR_REFUSE(weir_job_blame(reader, "decode.tp", "prefill.tp"), reader->err,
				   "one pool's tp must divide the other's");
	if (routes * (MAX(prefill->tp, decode->tp) + (decode->tp > 1)) > WEIR_MAX_COMMUNICATORS)
		return WEIR_REFUSE(reader->group, reader->err,
				   "KV caches would go between more than %d pairs of ranks",
				   WEIR_MAX_COMMUNICATORS);
	for (uint32_t i = 0; plan->requests != NULL && i < plan->request_count; i++)
		longest = fmax(longest, plan->requests[i].prompt_tokens);
	if (longest * (double)plan->kv_bytes > MAX_CALL_BYTES)
		return WEIR_REFUSE(weir_job_given(reader, "requests"), reader->err,
				   "a KV cache would have more than 2^50 bytes");
	for (const struct weir_gpu_pool *pool = prefill; pool <= decode; pool++) {
		const struct weir_setting *group =
			weir_job_given(reader, weir_gpu_pool_names[pool - prefill]);
		const double tokens = (pool == prefill ? longest : 1) * pool->batch;

		if (tokens * (double)pool->token_ps > (double)WEIR_MAX_TIME_PS)
			return WEIR_REFUSE(group, reader->err,
					   "a step could take more than 30 days");
		if (pool->ep > 1 && tokens * plan->experts_per_token > 1 << 26)
			return WEIR_REFUSE(group, reader->err,
					   "a step could send tokens to experts over 2^26 times");
	}
	return 0;
}

/* The bytes of all KV caches, dispatches and combines. */
static double all_bytes(const struct weir_inference *inference)
{
	const struct weir_inference_plan *plan = &inference->plan;
	const double prompts = (double)inference->prompt_tokens;
	const double routed =
		(plan->pools[WEIR_PREFILL].ep > 1 ? prompts : 0) +
		(plan->pools[WEIR_DECODE].ep > 1 ? (double)inference->output_tokens : 0);

	return prompts * (double)plan->kv_bytes +
	       routed * plan->experts_per_token * plan->expert_layers *
		       (plan->dispatch_bytes + plan->combine_bytes);
}

/* The decode pool is in `to` until weir_finish_inference() has counted it. */
int weir_read_pools(const struct weir_job_reader *reader)
{
	struct weir_ranks *pools[] = {&reader->job->from, &reader->job->to};
	int rc = 0;

	for (unsigned int kind = 0; rc == 0 && kind < WEIR_GPU_POOLS; kind++) {
		const struct weir_setting *group =
			weir_job_given(reader, weir_gpu_pool_names[kind]);

		rc = weir_keys_load(group, pool_keys, &(struct weir_gpu_pool){0}, reader->err);
		rc = rc
			     ?: weir_read_ranks(reader->lab, weir_setting_find(group, "ranks"),
						pools[kind], reader->err);
	}
	return rc;
}

static int join_pools(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

	job->from.at = g_renew(struct weir_rank, job->from.at, job->from.count + job->to.count);
	memcpy(job->from.at + job->from.count, job->to.at, job->to.count * sizeof(*job->to.at));
	job->from.count += job->to.count;
	free(job->to.at);
	job->to = (struct weir_ranks){0};
	for (uint32_t i = 0; i < job->from.count; i++) {
		if (!g_hash_table_add(seen, &job->from.at[i]))
			return WEIR_REFUSE(weir_job_blame(reader, "decode.ranks", "prefill.ranks"),
					   reader->err, "a rank of %s is in both pools",
					   reader->lab->nodes[job->from.at[i].node].name);
	}
	return 0;
}

int weir_finish_inference(const struct weir_job_reader *reader)
{
	struct weir_job_spec *job = reader->job;
	struct settings s = {0};
	int rc = read_model(reader, &s) ?: read_pool(reader, &s.plan, WEIR_PREFILL);

	rc = rc ?: read_pool(reader, &s.plan, WEIR_DECODE) ?: join_pools(reader);
	rc = rc ?: weir_check_marking(reader, &job->from, job->priority, job->dscp, reader->group);
	rc = rc ?: read_requests(reader, &s) ?: check_sizes(reader, &s.plan);
	if (rc < 0) {
		g_free(s.plan.requests);
		return rc;
	}
	job->program = weir_inference_create(&s.plan);
	return weir_check_limits(reader, all_bytes(weir_inference_of(job->program)))
		       ?: weir_finish_program(reader);
}
