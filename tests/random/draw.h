/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing a scenario's files at random. A statement draws once, so that no compiler reorders. */
#pragma once

#include <stdio.h>

#include <rte_common.h>

#include "base/macros.h"
#include "base/rng.h"
#include "scenario.h"

struct pen {
	struct scenario *scenario;
	struct weir_rng rng;
	FILE *out;
	bool faulty; /* faults may be drawn */
	bool squeezes; /* it is made to need all of a headroom */
	/* What the lab leaves the profile to work with. */
	unsigned int hosts; /* h0 and up */
	unsigned int first_tenant_hosts; /* so many reach only each other, as do the rest; or 0 */
	unsigned int mtu_bytes;
	bool has_liveness; /* BFD is quick enough to notice a silent link */
	bool has_credits; /* in place of PFC, in the class roce and maybe in gold */
	bool has_uet; /* most jobs use it */
	bool reduces; /* its switches take part in in-network all-reduces */
	bool has_gold; /* a second lossless class */
	bool has_bonds; /* each host has a LAG */
	bool has_servers;
	bool has_whole_traces; /* telemetry, with room for every hop */
	bool is_large;
	bool has_detours; /* there is more than one path */
	unsigned int balancing; /* the hazard that its balancer is, if so */
};

#define SAY(pen, ...) fprintf((pen)->out, __VA_ARGS__)

static inline bool chance(struct pen *pen, unsigned int percent)
{
	return weir_rng_below(&pen->rng, 100) < percent;
}

/* Both ends included. */
static inline unsigned int between(struct pen *pen, unsigned int least, unsigned int most)
{
	return least + (unsigned int)weir_rng_below(&pen->rng, most - least + 1);
}

/* The same, with every power of two about as likely. */
static inline unsigned int spread(struct pen *pen, unsigned int least, unsigned int most)
{
	const unsigned int halvings = between(pen, 0, __builtin_clz(least) - __builtin_clz(most));

	return between(pen, RTE_MAX(least, most >> halvings >> 1),
		       RTE_MAX(least, most >> halvings));
}

#define ONE_OF(pen, ...) \
	((const char *[]){__VA_ARGS__})[weir_rng_below(&(pen)->rng, \
						       WEIR_DIM(((const char *[]){__VA_ARGS__})))]

/* Whether to draw a fault, which then counts as these hazards. */
static inline bool fault(struct pen *pen, unsigned int percent, unsigned int hazards)
{
	if (!pen->faulty || !chance(pen, percent))
		return false;
	pen->scenario->hazards |= hazards;
	return true;
}

/* Each switch gets `fixed_bytes` for reserves and headroom, and some more to share. */
void draw_lab(struct pen *pen, uint64_t fixed_bytes);
/* Returns a `fabric`, which the caller frees, and how many channels its classes are to have. */
char *draw_direct_fabric(struct pen *pen, unsigned int *channels);
void draw_profile(struct pen *pen, const struct weir_lab *lab);

struct hosts {
	unsigned int first, last;
};

/* The hosts of a job: those of one tenant, or all. */
struct hosts draw_tenancy(struct pen *pen);
/* Writes a job's `transport`, and returns its PMTU. */
unsigned int draw_pmtu_and_transport(struct pen *pen, const struct weir_lab *lab);
/* A divisor of `whole`, of at most `most`. `whole` is left with the rest. */
unsigned int draw_ways(struct pen *pen, unsigned int *whole, unsigned int most);
void draw_inference(struct pen *pen, const struct weir_lab *lab);
/* A trace, a matrix or background flows. Only one job of a profile may be such. */
void draw_job_with_file(struct pen *pen, const struct weir_lab *lab);

/* A topology of draw_lab(), and the parts of a lab that it shares with the others. */
void draw_deployed(struct pen *pen);
void draw_macsec(struct pen *pen);
void draw_quirks(struct pen *pen);
void draw_impairment(struct pen *pen);

/* Within the lab's defaults. */
void draw_reduction(struct pen *pen);
/* Whether a job's all-reduce is to be in the network. Never, if the lab cannot have one. */
bool draws_in_network(struct pen *pen, const struct weir_lab *lab, unsigned int percent);
