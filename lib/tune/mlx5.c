/* SPDX-License-Identifier: BSD-3-Clause */
/* DCQCN's keys in the names and units of NVIDIA's NICs, as docs/reference/transport.md lists them.
 */
#include <fnmatch.h>
#include <glib.h>

#include "cc/dcqcn.h"
#include "result/put.h"
#include "tune/device.h"
#include "tune/note.h"

#define MBPS 1e6

struct parameter {
	const char *key;
	const char *cc_params_name;
	const char *mlxconfig_name;
	double usual; /* the NIC's default */
	double value;
};

static bool has_dcqcn(const struct weir_job_spec *job)
{
	return job->transport.cc.algorithm != NULL &&
	       strcmp(job->transport.cc.algorithm->name, "dcqcn") == 0;
}

/* The job that a key is tuned for, or else the first with DCQCN. */
static const struct weir_job_spec *choose_job(const struct weir_profile *profile,
					      const struct weir_tune_keys *keys)
{
	const struct weir_job_spec *first = NULL;

	for (uint32_t i = 0; i < profile->job_count; i++) {
		const struct weir_job_spec *job = &profile->jobs[i];
		g_autofree char *own = g_strconcat("jobs.", job->name, ".transport.", NULL);

		if (!has_dcqcn(job))
			continue;
		for (unsigned int k = 0; k < keys->count; k++) {
			if (g_str_has_prefix(keys->at[k].path, own))
				return job;
		}
		first = first ?: job;
	}
	return first;
}

bool weir_mlx5_has_key(const char *path)
{
	return fnmatch("?(jobs.*.)transport.dcqcn?(.*)", path, FNM_EXTMATCH) == 0;
}

/* A preset, or the whole group, may change any of them. */
static bool is_tuned(const struct weir_tune_keys *keys, const char *key)
{
	g_autofree char *pattern = g_strdup_printf("*.dcqcn?(.preset|.%s)", key);

	for (unsigned int k = 0; k < keys->count; k++) {
		if (fnmatch(pattern, keys->at[k].path, FNM_EXTMATCH) == 0)
			return true;
	}
	return false;
}

/* The NIC takes a rate, or 0 for its own 85%. */
static double first_cnp_mbps(const struct weir_dcqcn_spec *dcqcn, uint64_t line_bps)
{
	if (dcqcn->first_cnp_bps != 0)
		return (double)dcqcn->first_cnp_bps / MBPS;
	return fabs(dcqcn->first_cnp_share - 0.85) < 1e-9
		       ? 0
		       : dcqcn->first_cnp_share * (double)line_bps / MBPS;
}

static double microseconds(uint64_t ps)
{
	return (double)ps / (double)WEIR_US;
}

static void put_parameter(json_t *settings, const struct parameter *parameter, json_t *notes)
{
	/* To the NIC, 0 often means "off" or "its own choice", which a small value does not. */
	const double whole = parameter->value > 0 ? fmax(rint(parameter->value), 1) : 0;

	weir_put_count(json_object_get(settings, "cc_params"), parameter->cc_params_name,
		       (uint64_t)whole);
	weir_put_count(json_object_get(settings, "mlxconfig"), parameter->mlxconfig_name,
		       (uint64_t)whole);
	if (fabs(whole - parameter->value) > 1e-6)
		weir_tune_note(notes, "mlx5 takes whole numbers, so %s is %.0f in place of %.6g",
			       parameter->cc_params_name, whole, parameter->value);
}

static json_t *translate(const struct weir_dcqcn_spec *dcqcn, uint64_t line_bps,
			 const struct weir_tune_keys *keys, json_t *notes)
{
	const struct parameter parameters[] = {
		{"cnp_interval", "np_min_time_between_cnps", "MIN_TIME_BETWEEN_CNPS", 4,
		 microseconds(dcqcn->cnp_interval_ps)},
		{"cut_interval", "rp_rate_reduce_monitor_period", "RATE_REDUCE_MONITOR_PERIOD", 4,
		 microseconds(dcqcn->cut_interval_ps)},
		{"first_cnp_rate", "rp_rate_to_set_on_first_cnp", "RATE_TO_SET_ON_FIRST_CNP", 0,
		 first_cnp_mbps(dcqcn, line_bps)},
		{"alpha_period", "rp_dce_tcp_rtt", "DCE_TCP_RTT", 1,
		 microseconds(dcqcn->alpha_period_ps)},
		{"g", "rp_dce_tcp_g", "DCE_TCP_G", 1019, 1024 * (1 - dcqcn->g)},
		{"initial_alpha", "rp_initial_alpha_value", "INITIAL_ALPHA_VALUE", 1023,
		 1024 * dcqcn->initial_alpha},
		{"min_cut_factor", "rp_min_dec_fac", "RPG_MIN_DEC_FAC", 50,
		 100 * dcqcn->min_cut_factor},
		{"clamp_target", "rp_clamp_tgt_rate", "CLAMP_TGT_RATE", 0, dcqcn->clamp_target},
		{"increase_period", "rp_time_reset", "RPG_TIME_RESET", 300,
		 microseconds(dcqcn->increase_period_ps)},
		{"increase_bytes", "rp_byte_reset", "RPG_BYTE_RESET", 32767,
		 (double)dcqcn->increase_bytes / 64},
		{"fast_recovery_steps", "rp_threshold", "RPG_THRESHOLD", 1,
		 dcqcn->fast_recovery_steps},
		{"additive", "rp_ai_rate", "RPG_AI_RATE", 5, (double)dcqcn->additive_bps / MBPS},
		{"hyper", "rp_hai_rate", "RPG_HAI_RATE", 50, (double)dcqcn->hyper_bps / MBPS},
		{"min_rate", "rp_min_rate", "RPG_MIN_RATE", 1, (double)dcqcn->min_rate_bps / MBPS},
	};
	json_auto_t *settings = json_pack("{s:{}, s:{}}", "cc_params", "mlxconfig");

	for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
		if (parameters[i].value != parameters[i].usual || is_tuned(keys, parameters[i].key))
			put_parameter(settings, &parameters[i], notes);
	}
	if (!dcqcn->periodic_alpha || dcqcn->hyper_needs_both)
		weir_tune_note(notes,
			       "mlx5 has no setting for periodic_alpha or hyper_needs_both, so "
			       "it will not act quite as the trials did");
	return json_object_size(json_object_get(settings, "cc_params")) > 0 ? json_incref(settings)
									    : NULL;
}

json_t *weir_tune_mlx5(const struct weir_spec *spec, const struct weir_tune_keys *keys,
		       json_t *notes)
{
	const struct weir_job_spec *job = choose_job(&spec->profile, keys);

	if (job == NULL || job->from.count == 0)
		return NULL;

	const struct weir_node_spec *sender = &spec->lab.nodes[job->from.at[0].node];

	return translate((const void *)job->transport.cc.config,
			 spec->lab.ports[sender->first_port].speed_bps, keys, notes);
}
