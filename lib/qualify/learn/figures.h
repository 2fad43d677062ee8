/* SPDX-License-Identifier: BSD-3-Clause */
/* Puts a figure into the learned lab, with its bounds, and into the step's entry of the result. */
#pragma once

#include "qualify/learn/learner.h"

#define WEIR_LEARN_PATH_BYTES (5 * WEIR_NAME_BYTES)

enum weir_learn_unit {
	WEIR_LEARN_NUMBER,
	WEIR_LEARN_SHARE, /* a number that is at most 1 */
	WEIR_LEARN_BYTES,
	WEIR_LEARN_SECONDS,
	WEIR_LEARN_ALPHA, /* a number that is likely to be a power of two */
};

enum weir_learn_basis {
	WEIR_LEARN_MEASURED,
	WEIR_LEARN_AT_LEAST,
	WEIR_LEARN_UNSEEN, /* the value is only assumed */
};

/* The group of the lab that a setting is in. */
struct weir_learn_owner {
	char path[WEIR_LEARN_PATH_BYTES];
	char label[3 * WEIR_NAME_BYTES]; /* begins its keys in `measured`; may be empty */
};

struct weir_learn_owner weir_learn_switch_owner(const struct weir_case *c);
struct weir_learn_owner weir_learn_class_owner(const struct weir_case *c);
/* The switch's port that faces a host, or the case's class at that port. */
struct weir_learn_owner weir_learn_port_owner(const struct weir_case *c, uint32_t host,
					      bool of_class);

struct weir_learn_figure {
	const char *key; /* under its owner, such as "ecn.kmin" */
	enum weir_learn_unit unit;
	enum weir_learn_basis basis;
	double value;
	double error;
	double excess; /* the value may be too high by this much, beyond its error */
	double rounding; /* the lab gets the roundest number that is this near to the value */
	json_t *setting; /* what the lab gets in place of a number, which is taken over; or NULL */
	const char *remark; /* says why, if it was not measured or has an excess */
};

/* Returns the number as the lab has it. */
double weir_learn_record(struct weir_case *c, struct weir_learn_owner owner,
			 struct weir_learn_figure figure);
/* The same for a flag that was measured. The lab gets it only if it is not weir's `usual` one. */
void weir_learn_record_flag(struct weir_case *c, struct weir_learn_owner owner, const char *key,
			    bool value, bool usual);
/* Puts a figure into the result alone, under the case's class. `key` ends in its unit. */
void weir_learn_report(struct weir_case *c, const char *key, double value, double error);
/* Puts a value into the lab alone, and takes it over. */
void weir_learn_set(struct weir_learner *learner, const char *group_path, const char *key,
		    json_t *value);

/* The roundest number that is within `rounding` of the value. */
double weir_learn_round(enum weir_learn_unit unit, double value, double rounding);
