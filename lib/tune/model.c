/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/model.h"

#include <glib.h>
#include <math.h>

#include "tune/minimize.h"

/*
 * The parameters are the logarithms of each key's length, and then of the share of the variance
 * that is noise. Each has a normal prior, which keeps a fit to few samples sensible.
 */
#define MAX_PARAMETERS (WEIR_TUNE_MAX_KEYS + 1)
#define FIT_CALLS_PER_PARAMETER 20

struct prior {
	double usual, spread, least, most;
};

static const struct prior length_prior = {.usual = 0.6, .spread = 1.2, .least = 0.03, .most = 30};
static const struct prior noise_prior = {.usual = 0.01, .spread = 2.5, .least = 1e-5, .most = 2};

struct weir_model {
	const struct weir_tune_keys *keys;
	double parameters[MAX_PARAMETERS];
	double inverse_lengths[WEIR_TUNE_MAX_KEYS];
	double noise;
	double variance;
	unsigned int count;
	unsigned int capacity;
	struct weir_tune_point *points;
	double *factor; /* L, the Cholesky factor of the samples' correlations, row after row */
	double *weights; /* the samples' values, divided by L */
	double *scratch;
};

struct fitting {
	struct weir_model *model;
	const struct weir_sample *samples;
	unsigned int count;
};

static const struct prior *prior_of(const struct weir_model *model, unsigned int parameter)
{
	return parameter < model->keys->count ? &length_prior : &noise_prior;
}

struct weir_model *weir_model_create(const struct weir_tune_keys *keys, unsigned int spare)
{
	struct weir_model *model = g_new0(struct weir_model, 1);
	const size_t capacity = WEIR_MODEL_MAX_SAMPLES + spare;

	model->keys = keys;
	model->capacity = capacity;
	model->points = g_new(struct weir_tune_point, capacity);
	model->factor = g_new(double, (capacity + 1) * capacity / 2);
	model->weights = g_new(double, capacity);
	model->scratch = g_new(double, capacity);
	for (unsigned int i = 0; i <= keys->count; i++)
		model->parameters[i] = log(prior_of(model, i)->usual);
	return model;
}

void weir_model_destroy(struct weir_model *model)
{
	g_free(model->points);
	g_free(model->factor);
	g_free(model->weights);
	g_free(model->scratch);
	g_free(model);
}

static double correlation(const struct weir_model *model, const struct weir_tune_point *a,
			  const struct weir_tune_point *b)
{
	double squares = 0;

	for (unsigned int k = 0; k < model->keys->count; k++) {
		const double apart =
			weir_tune_key_distance(&model->keys->at[k], a->at[k], b->at[k]) *
			model->inverse_lengths[k];

		squares += apart * apart;
	}

	const double r = sqrt(5 * squares);

	return (1 + r + r * r / 3) * exp(-r);
}

static double dot(const double *a, const double *b, unsigned int count)
{
	double sum = 0;

	for (unsigned int i = 0; i < count; i++)
		sum += a[i] * b[i];
	return sum;
}

static double *row_of(const struct weir_model *model, size_t row)
{
	return model->factor + row * (row + 1) / 2;
}

/* Sets `solved` to the point's correlations with the samples, divided by L. */
static void solve(const struct weir_model *model, const struct weir_tune_point *point,
		  double *solved)
{
	for (unsigned int i = 0; i < model->count; i++) {
		const double *row = row_of(model, i);

		solved[i] = (correlation(model, point, &model->points[i]) - dot(row, solved, i)) /
			    row[i];
	}
}

void weir_model_add(struct weir_model *model, const struct weir_sample *sample)
{
	const unsigned int n = model->count;

	if (n == model->capacity)
		return;

	double *row = row_of(model, n);

	solve(model, &sample->point, row);
	row[n] = sqrt(fmax(1 - dot(row, row, n), 0) + model->noise);
	model->weights[n] = (sample->value - dot(row, model->weights, n)) / row[n];
	model->points[model->count++] = sample->point;
}

/* Builds the model with these parameters, and the variance that is then the most likely. */
static void build(const struct fitting *fitting, const double *parameters)
{
	struct weir_model *model = fitting->model;

	for (unsigned int k = 0; k < model->keys->count; k++)
		model->inverse_lengths[k] = exp(-parameters[k]);
	model->noise = exp(parameters[model->keys->count]);
	model->count = 0;
	for (unsigned int i = 0; i < fitting->count; i++)
		weir_model_add(model, &fitting->samples[i]);

	const double squares = dot(model->weights, model->weights, model->count);

	model->variance = squares > 0 ? squares / model->count : 1;
}

/* Less the logarithm of how probable the parameters are, given the samples. */
static double misfit(const double *parameters, void *context)
{
	const struct fitting *fitting = context;
	const struct weir_model *model = fitting->model;

	build(fitting, parameters);

	double sum = model->count * log(model->variance) / 2;

	for (unsigned int i = 0; i < model->count; i++)
		sum += log(row_of(model, i)[i]);
	for (unsigned int i = 0; i <= model->keys->count; i++) {
		const struct prior *prior = prior_of(model, i);

		sum += pow((parameters[i] - log(prior->usual)) / prior->spread, 2) / 2;
	}
	return sum;
}

static bool has_variety(const struct weir_sample *samples, unsigned int count)
{
	for (unsigned int i = 1; i < count; i++) {
		if (samples[i].value != samples[0].value)
			return true;
	}
	return false;
}

void weir_model_fit(struct weir_model *model, const struct weir_sample *samples, unsigned int count)
{
	struct fitting fitting = {model, samples, count};
	double least[MAX_PARAMETERS], most[MAX_PARAMETERS];
	const struct weir_minimization problem = {
		.algorithm = NLOPT_LN_BOBYQA,
		.function = misfit,
		.context = &fitting,
		.dimensions = model->keys->count + 1,
		.least = least,
		.most = most,
		.first_step = 0.7,
		.last_step = 0.05,
		.most_calls = FIT_CALLS_PER_PARAMETER * (int)(model->keys->count + 1),
	};

	for (unsigned int i = 0; i < problem.dimensions; i++) {
		least[i] = log(prior_of(model, i)->least);
		most[i] = log(prior_of(model, i)->most);
		model->parameters[i] = CLAMP(model->parameters[i], least[i], most[i]);
	}
	if (has_variety(samples, count))
		weir_minimize(&problem, model->parameters);
	build(&fitting, model->parameters);
}

struct weir_guess weir_model_guess(const struct weir_model *model,
				   const struct weir_tune_point *point)
{
	double *solved = model->scratch;

	solve(model, point, solved);
	return (struct weir_guess){
		.mean = dot(solved, model->weights, model->count),
		.deviation =
			sqrt(model->variance * fmax(1 - dot(solved, solved, model->count), 1e-12)),
	};
}
