/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each frame is a Bernoulli trial at its depth. Given Kmax, the log-likelihood is concave in the
 * ramp's slope and intercept, so nested searches in one dimension find its peak. Given the ramp,
 * Kmax is a change point. The fit takes turns at the two. Depths here are in the tally's steps.
 */
#include "qualify/switch/ecn_fit.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* Half of the 99.9% point of chi-squared with one degree of freedom. */
#define INTERVAL_DROP 5.414
/* The chance of an unmarked frame beyond Kmax, so that one upset round cannot move Kmax. */
#define STRAY 1e-6
/* A bin is as wide as this share of its depth, since the errors that matter are relative. */
#define BINS_PER_DEPTH 96
#define MAX_BINS 2048
#define PEAK_STEPS 22
#define EDGE_STEPS 14
#define TURNS 4
/* What it takes to believe that every frame is marked from some depth on. */
#define SATURATED_FRAMES 16
#define SATURATED_SPAN 1.04

struct bin {
	double depth; /* the mean, which is all that a straight ramp depends on */
	double marked;
	double unmarked;
};

struct ramp {
	struct bin bins[MAX_BINS];
	unsigned int bin_count;
	double first_mark; /* the depth of the first bin that has one; NAN without any */
	double kmin;
	uint32_t kmax;
	double pmax;
};

/* These set one of the ramp's parameters, and return the log-likelihood. */
typedef double likelihood(struct ramp *ramp, double value);

void weir_ecn_tally_reach(struct weir_ecn_tally *tally, uint64_t depth_bytes)
{
	const uint32_t length = (uint32_t)(depth_bytes / tally->step_bytes + 1);

	if (length <= tally->length)
		return;
	tally->at = g_renew(struct weir_ecn_count, tally->at, length);
	memset(tally->at + tally->length, 0, (length - tally->length) * sizeof(*tally->at));
	tally->length = length;
}

/*
 * Bins the depths up to Kmax. Those just below it are left out if depths are inexact: they hold
 * frames that were really beyond Kmax, whose marks would pass for a higher Pmax.
 */
static void gather(struct ramp *ramp, const struct weir_ecn_tally *tally)
{
	const uint64_t margin = 2 * tally->error_bytes / tally->step_bytes;

	ramp->bin_count = 0;
	ramp->first_mark = NAN;
	for (uint64_t depth = 0; depth + margin <= ramp->kmax;) {
		const uint64_t last = depth + depth / BINS_PER_DEPTH;
		double frames = 0, marked = 0, depths = 0;

		for (; depth <= last && depth + margin <= ramp->kmax; depth++) {
			frames += tally->at[depth].frames;
			marked += tally->at[depth].marked;
			depths += (double)depth * tally->at[depth].frames;
		}
		if (frames == 0)
			continue;
		ramp->bins[ramp->bin_count++] =
			(struct bin){depths / frames, marked, frames - marked};
		if (marked > 0 && isnan(ramp->first_mark))
			ramp->first_mark = depths / frames;
	}
}

static double probability(const struct ramp *ramp, double depth)
{
	return fmin(ramp->pmax * (depth - ramp->kmin) / (ramp->kmax - ramp->kmin), 1 - STRAY);
}

static double log_likelihood(const struct ramp *ramp)
{
	double sum = 0;

	for (unsigned int i = ramp->bin_count; i-- > 0 && ramp->bins[i].depth > ramp->kmin;) {
		const struct bin *bin = &ramp->bins[i];
		const double p = probability(ramp, bin->depth);

		sum += bin->marked * log(p) + bin->unmarked * log(1 - p);
	}
	return sum;
}

/* Golden-section search, which never tries either end. It leaves the ramp at the peak. */
static double peak(struct ramp *ramp, likelihood *with, double low, double high)
{
	const double ratio = (sqrt(5) - 1) / 2;
	double near = low + ratio * (high - low), best = with(ramp, near);

	/* `near` is the inner point on the side of `high`, and the two ends change places. */
	for (int i = 0; i < PEAK_STEPS; i++) {
		const double far = low + ratio * (near - low), other = with(ramp, far);

		if (other > best) {
			high = near;
			near = far;
			best = other;
		} else {
			low = high;
			high = far;
		}
	}
	return with(ramp, near);
}

static double with_kmin(struct ramp *ramp, double kmin)
{
	ramp->kmin = kmin;
	return log_likelihood(ramp);
}

static double with_log_pmax(struct ramp *ramp, double log_pmax)
{
	ramp->pmax = exp(log_pmax);
	return log_likelihood(ramp);
}

/* Profile likelihoods: each sets one parameter, and maximizes over the other. */
static double best_with_kmin(struct ramp *ramp, double kmin)
{
	ramp->kmin = kmin;
	return peak(ramp, with_log_pmax, log(STRAY), 0);
}

static double best_with_pmax(struct ramp *ramp, double pmax)
{
	ramp->pmax = pmax;
	return peak(ramp, with_kmin, -1, ramp->first_mark);
}

/* How far from `inside` towards `outside` a profile stays above `floor`, rounded outward. */
static double reach(struct ramp *ramp, likelihood *with, double floor, double inside,
		    double outside)
{
	const double start = inside;

	for (int i = 0; i < EDGE_STEPS; i++) {
		const double middle = (inside + outside) / 2;

		*(with(ramp, middle) > floor ? &inside : &outside) = middle;
	}
	return fabs(outside - start);
}

/*
 * The change in log-likelihood if these frames are on the ramp, at probability p, and not beyond
 * it.
 */
static double gain_below(const struct weir_ecn_count *count, double p)
{
	if (count->frames == 0)
		return 0;
	p = fmax(p, STRAY);
	return count->marked * log(p / (1 - STRAY)) +
	       (count->frames - count->marked) * log((1 - p) / STRAY);
}

/*
 * Finds the likeliest Kmax. Without a `ramp`, frames below it are taken to be marked half the time.
 */
static uint32_t find_kmax(const struct weir_ecn_tally *tally, const struct ramp *ramp)
{
	double gain = 0, best = 0;
	uint32_t kmax = 0;

	for (uint32_t depth = 0; depth < tally->length; depth++) {
		gain += gain_below(&tally->at[depth],
				   ramp != NULL ? probability(ramp, depth) : 0.5);
		if (gain > best) {
			best = gain;
			kmax = depth;
		}
	}
	return kmax;
}

/* The estimate is the last depth with an unmarked frame, so the truth can only be deeper. */
static double kmax_error(const struct weir_ecn_tally *tally, const struct ramp *ramp, bool ramps)
{
	double gain = 0;
	uint32_t depth = ramp->kmax;

	while (++depth < tally->length) {
		const double p = ramps ? probability(ramp, depth) : 0;

		gain += gain_below(&tally->at[depth], p);
		if (gain < -INTERVAL_DROP || p >= 1 - STRAY)
			break;
	}
	return depth - ramp->kmax;
}

static bool saturates(const struct weir_ecn_tally *tally, uint32_t kmax)
{
	uint64_t beyond = 0;

	for (uint32_t depth = kmax + 1; depth < tally->length; depth++)
		beyond += tally->at[depth].marked;
	return beyond >= SATURATED_FRAMES && tally->length - 1 >= SATURATED_SPAN * kmax;
}

/* Returns the log-likelihood at the peak, or NAN if no frame below Kmax was marked. */
static double fit_ramp(struct ramp *ramp, const struct weir_ecn_tally *tally)
{
	uint32_t kmax = find_kmax(tally, NULL);

	for (int turn = 1;; turn++) {
		ramp->kmax = kmax;
		gather(ramp, tally);
		if (isnan(ramp->first_mark))
			return NAN;

		const double best = peak(ramp, best_with_kmin, -1, ramp->first_mark);

		kmax = find_kmax(tally, ramp);
		if (kmax == ramp->kmax || turn == TURNS)
			return best;
	}
}

void weir_ecn_fit(const struct weir_ecn_tally *tally, struct weir_ecn_fit *fit)
{
	const double step_bytes = (double)tally->step_bytes;
	struct ramp ramp = {0};
	const double floor = fit_ramp(&ramp, tally) - INTERVAL_DROP;

	fit->ramps = !isnan(floor);
	fit->saturates = saturates(tally, ramp.kmax);
	fit->kmax_bytes = (struct weir_estimate){ramp.kmax * step_bytes,
						 kmax_error(tally, &ramp, fit->ramps) * step_bytes};
	fit->kmin_bytes = fit->kmax_bytes;
	fit->pmax = (struct weir_estimate){NAN, NAN};
	if (!fit->ramps)
		return;

	const double kmin = ramp.kmin, pmax = ramp.pmax;
	/* The ramp goes on rising for as far as Kmax may be deeper. */
	const double rise = pmax * fit->kmax_bytes.error / step_bytes / (ramp.kmax - kmin);

	fit->kmin_bytes = (struct weir_estimate){
		fmax(kmin, 0) * step_bytes,
		fmax(reach(&ramp, best_with_kmin, floor, kmin, -1),
		     reach(&ramp, best_with_kmin, floor, kmin, ramp.first_mark)) *
			step_bytes};
	fit->pmax = (struct weir_estimate){
		pmax, fmax(reach(&ramp, best_with_pmax, floor, pmax, 0),
			   reach(&ramp, best_with_pmax, floor, pmax, 1) + fmin(rise, 1 - pmax))};
}
