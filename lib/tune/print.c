/* SPDX-License-Identifier: BSD-3-Clause */
/* A tuning's result for a terminal. */
#include <glib.h>

#include "report/text/columns.h"
#include "report/text/summary.h"
#include "result/value.h"
#include "tune/tune.h"

/* A SONiC table with more entries is of every port, and would fill the screen. */
#define MAX_SONIC_ENTRIES 16

static const char *text_at(const json_t *array, size_t index)
{
	return json_string_value(json_array_get(array, index)) ?: "";
}

static void add_share(struct weir_table *table, const json_t *key, const char *name)
{
	if (json_is_number(json_object_get(key, name)))
		weir_table_add(table, "%.0f%%", 100 * weir_result_real(key, name));
	else
		weir_table_add(table, "%s", "");
}

static void write_keys(const json_t *tuning, const json_t *best_trial, FILE *out)
{
	const char *const titles[] = {
		"key", "tried",
		json_is_true(json_object_get(best_trial, "feasible")) ? "best" : "closest",
		">effect on objective", ">on expect"};
	struct weir_table table = WEIR_TABLE(titles);
	const json_t *key;
	size_t index;

	json_array_foreach(json_object_get(tuning, "keys"), index, key) {
		weir_table_add(&table, "%s", weir_result_text(key, "path"));
		weir_table_add(&table, "%s", weir_result_text(key, "given"));
		weir_table_add(&table, "%s", text_at(json_object_get(best_trial, "values"), index));
		add_share(&table, key, "importance");
		add_share(&table, key, "constraint_importance");
	}
	weir_table_finish(&table, out);
}

/* A row for each of the trial's runs. */
static void add_runs(struct weir_table *table, const json_t *tuning, const json_t *trial)
{
	const char *path = weir_result_text(json_object_get(tuning, "objective"), "path");
	const json_t *profiles = json_object_get(tuning, "profiles"), *run;
	g_autofree char *name =
		json_object_get(trial, "trial") != NULL
			? g_strdup_printf("trial %lld", weir_result_count(trial, "trial"))
			: g_strdup("as given");
	char text[WEIR_QUANTITY_BYTES];
	size_t index;

	json_array_foreach(json_object_get(trial, "runs"), index, run) {
		const json_t *metrics = json_object_get(run, "metrics");
		g_autofree char *profile = g_path_get_basename(text_at(profiles, index));

		weir_table_add(table, "%s", index == 0 ? name : "");
		weir_table_add(table, "%s", index == 0 ? WEIR_SHOW(trial, "seed") : "");
		weir_table_add(table, "%s", json_array_size(profiles) > 1 ? profile : "");
		weir_table_add(table, "%s",
			       weir_result_format(path, json_object_get(run, "objective"), text));
		weir_table_add(table, "%s", WEIR_SHOW(metrics, "peak_queue_bytes"));
		weir_table_add(table, "%s", WEIR_SHOW(metrics, "totals.drops"));
		weir_table_add(table, "%s", WEIR_SHOW(metrics, "totals.pfc_rx_frames"));
		weir_table_add(table, "%s", WEIR_SHOW(metrics, "totals.ecn_marked_frames"));
		weir_table_add(table, "%s", weir_result_text(run, "verdict"));
	}
}

static void write_runs(const json_t *tuning, const json_t *best_trial, FILE *out)
{
	static const char *const titles[] = {"settings",   ">seed",	  "profile",
					     ">objective", ">peak queue", ">drops",
					     ">pauses",	   ">marks",	  "verdict"};
	struct weir_table table = WEIR_TABLE(titles);

	add_runs(&table, tuning, json_object_get(tuning, "baseline"));
	add_runs(&table, tuning, best_trial);
	weir_table_finish(&table, out);
}

static void write_sonic(json_t *sonic, FILE *out)
{
	json_auto_t *shown = json_object();
	const char *name;
	json_t *table;

	json_object_foreach(sonic, name, table) {
		if (json_object_size(table) <= MAX_SONIC_ENTRIES)
			json_object_set(shown, name, table);
	}
	fprintf(out, "SONiC%s:\n",
		json_object_size(shown) < json_object_size(sonic)
			? ", without the ports' entries, which --sonic FILE writes too"
			: "");
	json_dumpf(shown, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	fputs("\n\n", out);
}

static void write_mlx5(json_t *mlx5, FILE *out)
{
	static const char *const titles[] = {"mlx5 cc_params", "mlxconfig", ">value"};
	struct weir_table table = WEIR_TABLE(titles);
	json_t *at_boot = json_object_get(mlx5, "mlxconfig"), *value;
	void *other = json_object_iter(at_boot);
	const char *name;

	json_object_foreach(json_object_get(mlx5, "cc_params"), name, value) {
		weir_table_add(&table, "%s", name);
		weir_table_add(&table, "%s_P1", json_object_iter_key(other));
		weir_table_add(&table, "%lld", json_integer_value(value));
		other = json_object_iter_next(at_boot, other);
	}
	weir_table_finish(&table, out);
}

void weir_tuning_sonic(json_t *result, FILE *out)
{
	const json_t *best = json_object_get(json_object_get(result, "tuning"), "best");

	if (json_is_object(json_object_get(best, "sonic")))
		json_dumpf(json_object_get(best, "sonic"), out, JSON_INDENT(2));
	else
		fputs("{}", out);
}

void weir_tuning_write(json_t *result, FILE *out)
{
	const json_t *tuning = json_object_get(result, "tuning");
	const json_t *best = json_object_get(tuning, "best");

	if (json_is_object(best)) {
		const json_t *trial = json_array_get(json_object_get(tuning, "trials"),
						     (size_t)weir_result_count(best, "trial") - 1);

		if (json_is_object(json_object_get(best, "sonic")))
			write_sonic(json_object_get(best, "sonic"), out);
		write_mlx5(json_object_get(best, "mlx5"), out);
		write_keys(tuning, trial, out);
		write_runs(tuning, trial, out);
	}
	weir_summary_write_findings(result, out);
	weir_summary_write_verdict(result, out);
}
