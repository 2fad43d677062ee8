/* SPDX-License-Identifier: BSD-3-Clause */
/* The figures of an inference job. */
#include "program/inference/inference.h"
#include "result/collector.h"
#include "result/fields_json.h"

static void add_rank(struct weir_inference_figures *sum, const struct weir_inference_figures *rank)
{
	sum->requests += rank->requests;
	sum->steps += rank->steps;
	sum->tokens += rank->tokens;
	sum->until_handover_s += rank->until_handover_s;
	sum->first_exchange_s += rank->first_exchange_s;
	sum->later_exchange_s += rank->later_exchange_s;
	weir_histogram_merge(&sum->dispatch_ps, &rank->dispatch_ps);
	weir_histogram_merge(&sum->combine_ps, &rank->combine_ps);
	weir_histogram_merge(&sum->ttft_ps, &rank->ttft_ps); /* or, in its place, kv_transfer_ps */
	weir_histogram_merge(&sum->itl_ps, &rank->itl_ps);
}

static void put_pool(json_t *object, const struct weir_gpu_pool *pool,
		     const struct weir_inference_figures *sum)
{
	weir_put_count(object, "ranks", pool->ranks);
	weir_put_count(object, "replicas", weir_gpu_pool_replicas(pool));
	weir_put_count(object, "steps", sum->steps);
	weir_put_count(object, "tokens", sum->tokens);
	weir_put_real(object, "step_tokens", (double)sum->tokens / (double)sum->steps);
	weir_put_times(object, "dispatch", &sum->dispatch_ps);
	weir_put_times(object, "combine", &sum->combine_ps);
}

static double sum_s(const struct weir_histogram *times_ps)
{
	return (double)times_ps->sum / (double)WEIR_S;
}

void weir_collect_inference(json_t *job, const struct weir_job_report *report)
{
	const struct weir_inference_plan *plan = &weir_inference_of(report->program->program)->plan;
	struct weir_inference_figures *sums = g_new0(struct weir_inference_figures, WEIR_GPU_POOLS);
	const struct weir_inference_figures *prefill = &sums[WEIR_PREFILL];
	const struct weir_inference_figures *decode = &sums[WEIR_DECODE];

	for (uint32_t i = 0; i < report->graph->job->from.count; i++)
		add_rank(&sums[i < plan->pools[WEIR_PREFILL].ranks ? WEIR_PREFILL : WEIR_DECODE],
			 report->program->figures[i]);

	/* The two pools' sums are of the same requests only once all have been served. */
	const double transfer_s =
		report->finished ? fdim(decode->until_handover_s, prefill->until_handover_s) : NAN;
	const double elapsed_s = weir_seconds(report->elapsed_ps);

	weir_put_count(job, "requests", decode->requests);
	weir_put_real(job, "requests_per_second", (double)decode->requests / elapsed_s);
	weir_put_real(job, "tokens_per_second", (double)decode->tokens / elapsed_s);
	weir_put_times(job, "ttft", &decode->ttft_ps);
	weir_put_real(job, "ttft_network_share",
		      (transfer_s + prefill->first_exchange_s + decode->first_exchange_s) /
			      sum_s(&decode->ttft_ps));
	weir_put_times(job, "itl", &decode->itl_ps);
	weir_put_real(job, "itl_network_share", decode->later_exchange_s / sum_s(&decode->itl_ps));
	weir_put_times(job, "kv_transfer", &prefill->kv_transfer_ps);
	for (unsigned int kind = 0; kind < WEIR_GPU_POOLS; kind++)
		put_pool(weir_put_object(job, weir_gpu_pool_names[kind]), &plan->pools[kind],
			 &sums[kind]);
	g_free(sums);
}
