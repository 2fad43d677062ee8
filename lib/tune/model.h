/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A guess at what an untried point would give, and how sure that guess is: a Gaussian process with
 * a Matern 5/2 kernel (Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006).
 * It learns a length for each key, over which the figure changes, and how noisy the figure is.
 */
#pragma once

#include "tune/key.h"

/* The most samples that it is fitted to, since its work grows with their cube. */
#define WEIR_MODEL_MAX_SAMPLES 160

struct weir_sample {
	struct weir_tune_point point;
	double value; /* with a mean of about 0, and a spread of about 1 */
};

struct weir_guess {
	double mean;
	double deviation;
};

struct weir_model;

/* `spare` is how many samples weir_model_add() may add after each fit. */
struct weir_model *weir_model_create(const struct weir_tune_keys *keys, unsigned int spare);
void weir_model_destroy(struct weir_model *model);

/* Forgets earlier samples. Without two that differ, it guesses 0 everywhere, and is unsure. */
void weir_model_fit(struct weir_model *model, const struct weir_sample *samples,
		    unsigned int count);
/* Adds a sample, and keeps the lengths and the noise as they are. */
void weir_model_add(struct weir_model *model, const struct weir_sample *sample);

struct weir_guess weir_model_guess(const struct weir_model *model,
				   const struct weir_tune_point *point);
