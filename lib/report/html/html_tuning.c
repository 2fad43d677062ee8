/* SPDX-License-Identifier: BSD-3-Clause */
/* A tuning in the HTML report: what the objective costs in each constraint, and every trial. */
#include <glib.h>

#include "report/html/html_parts.h"
#include "report/html/plot.h"
#include "result/put.h"

#define MAX_CONSTRAINT_PLOTS 8
/* The colours of the trials that passed, that did not, of the best one, and of the baseline. */
#define PASSED_COLOUR 1
#define MISSED_COLOUR 0
#define BEST_COLOUR 2
#define GIVEN_COLOUR 4

/* A plot of the objective against something else that each trial has. */
struct scatter {
	const json_t *tuning;
	double (*x_of)(const struct scatter *scatter, const json_t *trial);
	size_t index; /* of the constraint or the key */
	int better; /* 1 if a higher x is better, -1 if a lower one is, and otherwise 0 */
};

static const char *text_at(const json_t *array, size_t index)
{
	return json_string_value(json_array_get(array, index)) ?: "";
}

static double objective_of(const json_t *trial)
{
	return weir_html_real(json_object_get(trial, "objective"));
}

static const char *objective_path(const json_t *tuning)
{
	return weir_result_text(json_object_get(tuning, "objective"), "path");
}

static json_t *best_trial(const json_t *tuning)
{
	return json_array_get(json_object_get(tuning, "trials"),
			      (size_t)weir_result_count(json_object_get(tuning, "best"), "trial") -
				      1);
}

static double constraint_of(const struct scatter *scatter, const json_t *trial)
{
	return weir_html_real(
		json_array_get(json_object_get(trial, "constraints"), scatter->index));
}

static double deepest_queue_of(G_GNUC_UNUSED const struct scatter *scatter, const json_t *trial)
{
	const json_t *runs = json_object_get(trial, "runs");
	double deepest = NAN;

	for (size_t i = 0; i < json_array_size(runs); i++)
		deepest = fmax(deepest,
			       weir_html_real(weir_column_value(json_array_get(runs, i),
								"metrics.peak_queue_bytes")));
	return deepest;
}

static double number_of(G_GNUC_UNUSED const struct scatter *scatter, const json_t *trial)
{
	return weir_html_real(json_object_get(trial, "trial"));
}

static const json_t *choices_of(const struct scatter *scatter)
{
	return json_object_get(
		json_array_get(json_object_get(scatter->tuning, "keys"), scatter->index),
		"choices");
}

/* A key's value, or its place among its choices. */
static double setting_of(const struct scatter *scatter, const json_t *trial)
{
	const json_t *choices = choices_of(scatter);
	const char *value = text_at(json_object_get(trial, "values"), scatter->index);

	for (size_t i = 0; i < json_array_size(choices); i++) {
		if (strcmp(text_at(choices, i), value) == 0)
			return (double)i;
	}
	return json_is_array(choices) ? NAN
				      : weir_html_real(json_array_get(
						json_object_get(trial, "numbers"), scatter->index));
}

static void add_trial(struct weir_plot *plot, const struct scatter *scatter, const json_t *trial)
{
	weir_plot_trial(plot, scatter->x_of(scatter, trial), objective_of(trial),
			(unsigned int)weir_result_count(trial, "trial"));
}

static int compare_points(const void *left, const void *right)
{
	const struct weir_point *a = left, *b = right;

	return (a->x > b->x) - (a->x < b->x) ?: (a->y < b->y) - (a->y > b->y);
}

/* The Pareto front: the trials that no other beats in both figures. */
static void add_front(struct weir_plot *plot, const struct scatter *scatter)
{
	const json_t *trials = json_object_get(scatter->tuning, "trials");
	const char *goal = weir_result_text(json_object_get(scatter->tuning, "objective"), "goal");
	const double up = strcmp(goal, "maximize") == 0 ? 1 : -1, right = -scatter->better;
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct weir_point));
	double best = -INFINITY;

	/* They are turned so that left and up are better. */
	for (size_t i = 0; i < json_array_size(trials); i++) {
		const json_t *trial = json_array_get(trials, i);
		const struct weir_point point = {.x = right * scatter->x_of(scatter, trial),
						 .y = up * objective_of(trial)};

		if (isfinite(point.x) && isfinite(point.y))
			g_array_append_val(points, point);
	}
	g_array_sort(points, compare_points);
	weir_plot_line(plot, "the best trade-offs", WEIR_STROKE_DASHED, MISSED_COLOUR);
	for (unsigned int i = 0; i < points->len; i++) {
		const struct weir_point *point = &g_array_index(points, struct weir_point, i);

		if (point->y > best)
			weir_plot_point(plot, right * point->x, up * point->y);
		best = fmax(best, point->y);
	}
}

static void put_scatter(struct weir_plot *plot, const struct scatter *scatter, FILE *out)
{
	const json_t *trials = json_object_get(scatter->tuning, "trials");
	const json_t *best = best_trial(scatter->tuning);

	plot->y_key = objective_path(scatter->tuning);
	plot->fits_y = plot->may_be_logarithmic = true;
	for (int feasible = 0; feasible <= 1; feasible++) {
		weir_plot_line(plot, feasible ? "passed" : "did not pass", WEIR_STROKE_DOTS,
			       feasible ? PASSED_COLOUR : MISSED_COLOUR);
		for (size_t i = 0; i < json_array_size(trials); i++) {
			const json_t *trial = json_array_get(trials, i);

			if (trial != best &&
			    json_is_true(json_object_get(trial, "feasible")) == feasible)
				add_trial(plot, scatter, trial);
		}
	}
	weir_plot_line(plot, "as given", WEIR_STROKE_RINGS, GIVEN_COLOUR);
	add_trial(plot, scatter, json_object_get(scatter->tuning, "baseline"));
	weir_plot_line(plot, json_is_true(json_object_get(best, "feasible")) ? "best" : "closest",
		       WEIR_STROKE_RINGS, BEST_COLOUR);
	add_trial(plot, scatter, best);
	if (scatter->better != 0)
		add_front(plot, scatter);
	weir_plot_write(plot, out);
}

/* A figure that is the same in every trial is no trade-off. */
static bool varies(const struct scatter *scatter)
{
	const json_t *trials = json_object_get(scatter->tuning, "trials");
	double least = NAN, most = NAN;

	for (size_t i = 0; i < json_array_size(trials); i++) {
		least = fmin(least, scatter->x_of(scatter, json_array_get(trials, i)));
		most = fmax(most, scatter->x_of(scatter, json_array_get(trials, i)));
	}
	return least < most;
}

static void put_constraint(const struct scatter *scatter, const json_t *constraint, FILE *out)
{
	const json_t *profiles = json_object_get(scatter->tuning, "profiles");
	g_autofree char *profile = g_path_get_basename(
		text_at(profiles, (size_t)weir_result_count(constraint, "profile")));
	g_autofree char *note =
		g_strdup_printf("The objective, against this figure of %s", profile);

	put_scatter(&(struct weir_plot){.title = weir_result_text(constraint, "expect"),
					.note = note,
					.x_key = weir_result_text(constraint, "path")},
		    scatter, out);
}

static void put_trade_offs(const json_t *tuning, FILE *out)
{
	const json_t *constraints = json_object_get(tuning, "constraints");
	const struct scatter queue = {tuning, deepest_queue_of, .better = -1};
	size_t count = 0;

	weir_html_begin_section("The trade-off", out);
	fputs("<p class=\"note\">Each dot is a trial, and its height is ", out);
	weir_html_element("code", objective_path(tuning), out);
	fputs(".</p><div class=\"plots\">", out);
	for (size_t i = 0; i < json_array_size(constraints); i++) {
		const json_t *constraint = json_array_get(constraints, i);
		const bool is_floor = strchr(weir_result_text(constraint, "expect"), '>') != NULL;
		const struct scatter scatter = {tuning, constraint_of, i, is_floor ? 1 : -1};

		if (varies(&scatter) && count++ < MAX_CONSTRAINT_PLOTS)
			put_constraint(&scatter, constraint, out);
	}
	if (varies(&queue) && strcmp(objective_path(tuning), "peak_queue_bytes") != 0)
		put_scatter(&(struct weir_plot){.title = "Peak queue",
						.note = "The objective, against the deepest queue",
						.x_key = "peak_queue_bytes"},
			    &queue, out);
	put_scatter(&(struct weir_plot){.title = "The search",
					.note = "The objective, against the trial's number",
					.x_key = "trial"},
		    &(struct scatter){tuning, .x_of = number_of}, out);
	fputs("</div>", out);
	if (count > MAX_CONSTRAINT_PLOTS)
		fprintf(out, "<p class=\"note\">Constraints without a plot: %zu.</p>",
			count - MAX_CONSTRAINT_PLOTS);
	fputs("</section>", out);
}

/* A key that ends in the unit of a range such as "50KB..2MB". */
static const char *unit_key(const char *range)
{
	if (g_str_has_suffix(range, "B"))
		return "value_bytes";
	if (g_str_has_suffix(range, "%"))
		return "share";
	if (g_str_has_suffix(range, "s") && !g_str_has_suffix(range, "/s") &&
	    !g_str_has_suffix(range, "bps"))
		return "value_s";
	return range[0] != '\0' && g_ascii_isalpha(range[strlen(range) - 1]) ? "value_bps"
									     : "value";
}

static void put_key_plot(const json_t *tuning, size_t index, FILE *out)
{
	const json_t *key = json_array_get(json_object_get(tuning, "keys"), index);
	const struct scatter scatter = {tuning, setting_of, .index = index};
	const json_t *choices = choices_of(&scatter);
	const char **names = g_new(const char *, json_array_size(choices));

	for (size_t i = 0; i < json_array_size(choices); i++)
		names[i] = text_at(choices, i);
	put_scatter(&(struct weir_plot){.title = weir_result_text(key, "path"),
					.note = "The objective, against this key",
					.x_key = unit_key(weir_result_text(key, "given")),
					.x_names = names,
					.x_name_count = (unsigned int)json_array_size(choices),
					.has_logarithmic_x =
						strcmp(weir_result_text(key, "scale"), "log") == 0},
		    &scatter, out);
	g_free(names);
}

static void put_keys(const json_t *tuning, FILE *out)
{
	const json_t *best = best_trial(tuning);
	const struct weir_column columns[] = {
		{"key", "path"},
		{json_is_true(json_object_get(best, "feasible")) ? "best" : "closest", "best"},
		{"tried", "given"},
		{">effect on objective", "importance"},
		{">on expect", "constraint_importance"},
	};
	json_auto_t *rows = json_deep_copy(json_object_get(tuning, "keys"));

	for (size_t i = 0; i < json_array_size(rows); i++)
		json_object_set(json_array_get(rows, i), "best",
				json_array_get(json_object_get(best, "values"), i));
	weir_html_table("Keys", rows, NULL, columns, WEIR_DIM(columns), out);
	fputs("<div class=\"plots\">", out);
	for (size_t i = 0; i < json_array_size(rows); i++)
		put_key_plot(tuning, i, out);
	fputs("</div>", out);
}

/* The objective goes under its own path, which gives it its unit. */
static void add_row(json_t *rows, const json_t *tuning, json_t *trial)
{
	json_t *row = json_copy(trial);

	if (!json_is_object(row)) {
		json_decref(row);
		return;
	}
	weir_put(row, "figure",
		 json_pack("{s:O?}", objective_path(tuning), json_object_get(trial, "objective")));
	weir_put(row, "name",
		 json_object_get(trial, "trial") != NULL
			 ? json_sprintf("%lld", weir_result_count(trial, "trial"))
			 : json_string("as given"));
	json_array_append_new(rows, row);
}

static void put_trials(const char *title, const json_t *tuning, json_t *rows, FILE *out)
{
	const json_t *keys = json_object_get(tuning, "keys");
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *figure = g_strconcat("figure.", objective_path(tuning), NULL);
	struct weir_column columns[WEIR_TABLE_MAX_COLUMNS] = {{"trial", "name"},
							      {">objective", figure},
							      {"verdict", "verdict"},
							      {">seed", "seed"}};
	size_t count = 4;

	for (size_t i = 0; i < json_array_size(keys) && count + 1 < WEIR_DIM(columns); i++) {
		g_ptr_array_add(texts, g_strdup_printf("values.%zu", i));
		columns[count++] = (struct weir_column){
			weir_result_text(json_array_get(keys, i), "path"), texts->pdata[i]};
	}
	columns[count++] = (struct weir_column){"why not", "reasons"};
	weir_html_table(title, rows, NULL, columns, count, out);
}

static void put_all_trials(const json_t *tuning, FILE *out)
{
	json_auto_t *trials = json_array(), *repeats = json_array();
	json_t *trial, *finalist;
	size_t index, unused;

	json_array_foreach(json_object_get(tuning, "confirmations"), unused, finalist) {
		json_array_foreach(json_object_get(finalist, "repeats"), index, trial)
			add_row(repeats, tuning, trial);
	}
	add_row(trials, tuning, json_object_get(tuning, "baseline"));
	json_array_foreach(json_object_get(tuning, "trials"), index, trial)
		add_row(trials, tuning, trial);
	put_trials("On fresh seeds", tuning, repeats, out);
	put_trials("Trials", tuning, trials, out);
}

void weir_html_tuning(const json_t *result, FILE *out)
{
	const json_t *tuning = json_object_get(result, "tuning");

	if (json_array_size(json_object_get(tuning, "trials")) == 0)
		return;
	put_trade_offs(tuning, out);
	put_keys(tuning, out);
	put_all_trials(tuning, out);
	weir_html_facts("For mlx5", weir_column_value(tuning, "best.mlx5"), out);
	weir_html_json("For SONiC", weir_column_value(tuning, "best.sonic"), false, out);
}
