/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of congestion controls, and the reading of their keys. */
#include "cc/cc.h"

#include "base/macros.h"

/* Each NAME stands for a `const struct weir_cc_algorithm weir_cc_NAME` and weir_NAME_keys. */
#define ALGORITHMS(X) \
	X(dcqcn) \
	X(dctcp) \
	X(hpcc) \
	X(timely) \
	X(nscc) \
	X(rccc)

#define DECLARE(id) \
	extern const struct weir_cc_algorithm weir_cc_##id; \
	extern const struct weir_key weir_##id##_keys[];
#define ADDRESS(id) &weir_cc_##id,
#define CHOICE(id) #id,
#define GROUP(id) {.name = #id, .tables = WEIR_TABLES(weir_##id##_keys)},

ALGORITHMS(DECLARE)

static const struct weir_cc_algorithm *const algorithms[] = {NULL, ALGORITHMS(ADDRESS)};
static const char *const names[] = {"none", ALGORITHMS(CHOICE) NULL};

const struct weir_key weir_cc_keys[] = {
	{.name = "congestion",
	 .type = WEIR_KEY_CHOICE,
	 .bytes = sizeof(uint32_t),
	 .choices = names},
	ALGORITHMS(GROUP){0},
};

static int read_algorithm(const struct weir_cc_algorithm *algorithm,
			  struct weir_cc_settings transport, struct weir_cc_spec *spec,
			  struct weir_error *err)
{
	const struct weir_cc_settings group = {
		weir_setting_find(transport.profile, algorithm->name),
		weir_setting_find(transport.job, algorithm->name)};
	int rc = weir_keys_check(group.profile, WEIR_TABLES(algorithm->keys), err)
			 ?: weir_keys_check(group.job, WEIR_TABLES(algorithm->keys), err);

	*spec = (struct weir_cc_spec){.algorithm = algorithm};
	weir_keys_preset(algorithm->keys, spec->config);
	if (rc == 0 && algorithm->read_special_keys != NULL)
		rc = algorithm->read_special_keys(group, spec->config, err);
	rc = rc ?: weir_keys_read(group.profile, algorithm->keys, spec->config, err);
	rc = rc ?: weir_keys_read(group.job, algorithm->keys, spec->config, err);
	spec->feedback = algorithm->feedback(spec->config);
	return rc;
}

int weir_cc_read(struct weir_cc_settings transport, const struct weir_cc_algorithm *preset,
		 struct weir_cc_spec *spec, struct weir_error *err)
{
	struct weir_cc_spec unused;
	uint32_t chosen = 0;

	while (algorithms[chosen] != preset)
		chosen++;

	int rc = weir_keys_read(transport.profile, weir_cc_keys, &chosen, err)
			 ?: weir_keys_read(transport.job, weir_cc_keys, &chosen, err);

	*spec = (struct weir_cc_spec){0};
	for (size_t i = 1; rc == 0 && i < WEIR_DIM(algorithms); i++)
		rc = read_algorithm(algorithms[i], transport, i == chosen ? spec : &unused, err);
	return rc;
}

struct weir_cc *weir_cc_init(void *state, const struct weir_cc_spec *spec,
			     const struct weir_cc_path *path)
{
	struct weir_cc *cc = state;

	cc->algorithm = spec->algorithm;
	cc->rate_rises_ps = WEIR_NEVER;
	cc->timer_ps = WEIR_NEVER;
	cc->algorithm->init(cc, spec->config, path);
	return cc;
}
