/* SPDX-License-Identifier: BSD-3-Clause */
/* Holding each verdict, job, test and metric of a result to those of its baselines. */
#include <math.h>
#include <string.h>

#include "compare/compare_runs.h"
#include "result/undercount.h"
#include "result/value.h"
#include "text/json_text.h"

/* How many of the baselines' standard deviations are taken for noise. */
#define NOISE_SIGMAS 3
/* Of the baseline. A mean of equal numbers need not equal them to the last bit. */
#define ROUNDING 1e-12

enum change {
	SAME,
	BETTER,
	WORSE,
	MISSING
};

struct comparer {
	const struct weir_compared_run *baselines;
	unsigned int count;
	const struct weir_compared_run *candidate;
	struct weir_bands *bands;
	bool live;
	json_t *seen; /* the paths that have been dealt with */
	json_t *gone; /* by path: missing jobs, tests and ports, whose metrics get no rows of their
			 own */
	json_t *devices;
	json_t *rows;
};

/* The values are borrowed, and NULL where there is none. */
struct row {
	const char *path;
	enum change change;
	json_t *baseline;
	json_t *value;
	json_t *low;
	json_t *high;
	const char *undercount; /* why the value may be too low to be held under `high` */
};

const char *weir_compare_format(const char *path, const json_t *value,
				char text[WEIR_QUANTITY_BYTES])
{
	return json_string_value(value) ?: weir_result_format(path, value ?: json_null(), text);
}

static json_t *explain(const struct row *row)
{
	char texts[3][WEIR_QUANTITY_BYTES];
	const char *old = weir_compare_format(row->path, row->baseline, texts[0]);
	const char *new = weir_compare_format(row->path, row->value, texts[1]);
	const bool rose = json_number_value(row->value) > json_number_value(row->baseline);
	const json_t *limit = rose ? row->high : row->low;

	if (row->change == MISSING && row->undercount != NULL)
		return weir_json_text("%s is %s, but may be too low: %s", row->path, new,
				      row->undercount);
	if (row->change == MISSING)
		return weir_json_text("%s is missing from the result", row->path);
	if (row->change != WORSE)
		return json_null();
	if (limit == NULL)
		return weir_json_text("%s went from %s to %s", row->path, old, new);
	return weir_json_text("%s %s from %s to %s, past the limit of %s", row->path,
			      rose ? "rose" : "fell", old, new,
			      weir_compare_format(row->path, limit, texts[2]));
}

static void add_row(struct comparer *c, const struct row *row)
{
	static const char *const names[] = {"same", "better", "worse", "missing"};
	json_t *entry = json_pack("{s:s, s:O?, s:O?, s:O?, s:O?, s:s, s:s, s:o}", "path", row->path,
				  "baseline", row->baseline, "value", row->value, "low", row->low,
				  "high", row->high, "change", names[row->change], "verdict",
				  row->change >= WORSE ? "fail" : "pass", "reason", explain(row));

	json_array_append_new(c->rows, entry);
}

/* The names of the devices that any of the runs read by --dut, as the keys of a new object. */
static json_t *devices_of(const struct weir_compared_run *baselines, unsigned int count,
			  const struct weir_compared_run *candidate)
{
	json_t *names = json_object(), *figures;
	const char *name;

	for (unsigned int i = 0; i <= count; i++) {
		const json_t *result = (i < count ? &baselines[i] : candidate)->result;

		json_object_foreach(json_object_get(result, "dut"), name, figures) {
			if (weir_result_is_device(figures))
				json_object_set(names, name, json_true());
		}
	}
	return names;
}

static enum weir_dut_source source_of(const struct comparer *c, const char *path)
{
	const char *name = strncmp(path, "dut.", strlen("dut.")) == 0 ? path + strlen("dut.") : "";

	if (json_object_getn(c->devices, name, strcspn(name, ".")) == NULL)
		return WEIR_FROM_COLLECT;
	return json_object_get(c->candidate->result, "tests") != NULL ? WEIR_FROM_DUT_OF_SUITE
								      : WEIR_FROM_DUT_OF_RUN;
}

/* Whether a path is to be compared: it has not been yet, and it has a band. */
static bool take_up(struct comparer *c, const char *path, struct weir_band *band)
{
	if (json_object_get(c->seen, path) != NULL)
		return false;
	json_object_set(c->seen, path, json_true());
	return weir_bands_find(c->bands, path, source_of(c, path), c->live, band);
}

static bool is(const json_t *verdict, const char *name)
{
	return strcmp(json_string_value(verdict) ?: "", name) == 0;
}

/* A job has `finished` where a test and a run have `verdict`. */
static bool is_good(const json_t *outcome)
{
	return json_is_true(outcome) || is(outcome, "pass");
}

static bool is_bad(const json_t *outcome)
{
	return json_is_false(outcome) || is(outcome, "fail");
}

static enum change outcome_change(const json_t *old, const json_t *new)
{
	if (is_good(new))
		return is_good(old) ? SAME : BETTER;
	if (is_bad(new))
		return is_bad(old) ? SAME : WORSE;
	return new == NULL || is_good(old) || is_bad(old) ? MISSING : SAME;
}

/* What a run has at the first `length` characters of a path, or NULL. */
static json_t *value_at(const struct weir_compared_run *run, const char *path, size_t length)
{
	json_t *value = run->result;

	for (const char *step = path; step < path + length; step += strcspn(step, ".") + 1)
		value = json_object_getn(value, step, strcspn(step, "."));
	return value;
}

static bool is_gone(const struct comparer *c, const char *path)
{
	for (const char *dot = strchr(path, '.'); dot != NULL; dot = strchr(dot + 1, '.')) {
		if (json_object_getn(c->gone, path, (size_t)(dot + 1 - path)) != NULL)
			return true;
	}
	return false;
}

/* The result is held to the best that any baseline did. Takes over the path. */
static void compare_outcome(struct comparer *c, json_t *given_path)
{
	json_auto_t *path = given_path;
	const size_t length = json_string_length(path);
	struct row row = {.path = json_string_value(path)};
	struct weir_band band;

	if (!take_up(c, row.path, &band) || is_gone(c, row.path))
		return;
	row.value = value_at(c->candidate, row.path, length);
	for (unsigned int i = 0; i < c->count; i++) {
		json_t *old = value_at(&c->baselines[i], row.path, length);

		if (row.baseline == NULL || is_good(old) || (is_bad(old) && !is_good(row.baseline)))
			row.baseline = old;
	}
	row.change = outcome_change(row.baseline, row.value);
	add_row(c, &row);

	const char *last_dot = strrchr(row.path, '.');

	if (row.change == MISSING && last_dot != NULL)
		json_object_setn(c->gone, row.path, (size_t)(last_dot + 1 - row.path), path);
}

/* A test that fails at one port in the baselines must not hide a new failure at another. */
static void compare_test_outcomes(struct comparer *c, const char *name, json_t *test)
{
	bool is_first = true; /* the first priority's ports are the test's own */
	const char *priority, *port;
	json_t *figures, *unused;

	compare_outcome(c, json_sprintf("tests.%s.verdict", name));
	json_object_foreach(json_object_get(test, "by_port"), port, unused)
		compare_outcome(c, json_sprintf("tests.%s.by_port.%s.verdict", name, port));
	json_object_foreach(json_object_get(test, "priorities"), priority, figures) {
		json_t *by_port = is_first ? NULL : json_object_get(figures, "by_port");

		json_object_foreach(by_port, port, unused)
			compare_outcome(c, json_sprintf("tests.%s.priorities.%s.by_port.%s.verdict",
							name, priority, port));
		is_first = false;
	}
}

/*
 * How far a figure may be off: what qualify gives in `error_bounds`, the rounding of an imported
 * bandwidth, or else 0.
 */
static double error_bound(const struct weir_compared_run *run, const char *path)
{
	const char *measured = strstr(path, ".measured.");

	if (strstr(path, "bw_bps") != NULL && measured == NULL)
		return json_number_value(
			json_object_get(json_object_get(run->result, "imported"), "rounding_bps"));
	if (strncmp(path, "tests.", strlen("tests.")) != 0 || measured == NULL)
		return 0;

	const json_t *figures = value_at(run, path, (size_t)(measured - path));

	return json_number_value(json_object_get(json_object_get(figures, "error_bounds"),
						 measured + strlen(".measured.")));
}

/* What the baselines say of one metric. */
struct spread {
	unsigned int observed; /* by this many, in any form */
	unsigned int numbers;
	double mean;
	double squares; /* the sum of the squared distances from the mean */
	double error; /* the widest bound */
	json_t *last;
	bool has_equal; /* one of them has the result's value */
};

static struct spread spread_of(const struct comparer *c, const char *path, const json_t *value)
{
	struct spread spread = {0};

	for (unsigned int i = 0; i < c->count; i++) {
		json_t *old = json_object_get(c->baselines[i].metrics, path);

		if (old == NULL || json_is_null(old))
			continue;
		spread.observed++;
		spread.last = old;
		spread.has_equal |= json_equal(old, value);
		if (!json_is_number(old))
			continue;

		const double step = json_number_value(old) - spread.mean;

		spread.mean += step / ++spread.numbers;
		spread.squares += step * (json_number_value(old) - spread.mean);
		spread.error = fmax(spread.error, error_bound(&c->baselines[i], path));
	}
	return spread;
}

static void compare_number(struct comparer *c, struct row *row, const struct spread *spread,
			   const struct weir_band *band)
{
	const double sigma =
		spread->numbers > 1 ? sqrt(spread->squares / (spread->numbers - 1)) : 0;
	const double noise =
		fmax(NOISE_SIGMAS * sigma, spread->error + error_bound(c->candidate, row->path));
	const double width = fmax(fmax(band->share * fabs(spread->mean), band->amount), noise);
	const double moved = json_number_value(row->value) - spread->mean;

	if (fabs(moved) > width + ROUNDING * fabs(spread->mean))
		row->change = band->worse & (moved > 0 ? WEIR_WORSE_HIGHER : WEIR_WORSE_LOWER)
				      ? WORSE
				      : BETTER;
	row->baseline = sigma > 0 ? json_real(spread->mean) : json_incref(spread->last);
	row->low = band->worse & WEIR_WORSE_LOWER ? json_real(spread->mean - width) : NULL;
	row->high = band->worse & WEIR_WORSE_HIGHER ? json_real(spread->mean + width) : NULL;
	if (row->high != NULL && row->change != WORSE)
		row->undercount = weir_undercount_cause(c->candidate->result, row->path);
	if (row->undercount != NULL)
		row->change = MISSING;
	add_row(c, row);
	json_decref(row->baseline);
	json_decref(row->low);
	json_decref(row->high);
}

static void compare_metric(struct comparer *c, const char *path)
{
	struct row row = {.path = path, .value = json_object_get(c->candidate->metrics, path)};
	struct weir_band band;

	if (!take_up(c, path, &band) || is_gone(c, path))
		return;

	const struct spread spread = spread_of(c, path, row.value);
	const bool absent = row.value == NULL || json_is_null(row.value);

	/* What a baseline could not observe either is not demanded of the result. */
	if (spread.observed == 0 || (absent && spread.observed < c->count))
		return;
	if (spread.numbers > 0 && json_is_number(row.value)) {
		compare_number(c, &row, &spread, &band);
		return;
	}
	row.baseline = spread.last;
	if (!spread.has_equal)
		row.change = absent ? MISSING : WORSE;
	add_row(c, &row);
}

void weir_compare_metrics(const struct weir_compared_run *baselines, unsigned int count,
			  const struct weir_compared_run *candidate, struct weir_bands *bands,
			  json_t *rows)
{
	struct comparer c = {
		.baselines = baselines,
		.count = count,
		.candidate = candidate,
		.bands = bands,
		.live = strcmp(weir_result_text(candidate->result, "clock"), "virtual") != 0,
		.seen = json_object(),
		.gone = json_object(),
		.devices = devices_of(baselines, count, candidate),
		.rows = rows,
	};
	const char *key;
	json_t *test, *unused;

	compare_outcome(&c, json_string("verdict"));
	for (const struct weir_compared_run *run = baselines; run < baselines + count; run++) {
		json_object_foreach(json_object_get(run->result, "jobs"), key, unused)
			compare_outcome(&c, json_sprintf("jobs.%s.finished", key));
		json_object_foreach(json_object_get(run->result, "tests"), key, test)
			compare_test_outcomes(&c, key, test);
		json_object_foreach(run->metrics, key, unused)
			compare_metric(&c, key);
	}
	json_decref(c.seen);
	json_decref(c.gone);
	json_decref(c.devices);
}
