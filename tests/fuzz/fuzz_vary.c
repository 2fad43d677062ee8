/* SPDX-License-Identifier: BSD-3-Clause */
/* The values of `weir tune --vary`. */
#include "fuzz.h"
#include "tune/key.h"

static void check_positions(const struct weir_tune_key *key)
{
	double previous = 0;

	for (int i = 0; i <= 16; i++) {
		const double position = weir_tune_key_snap(key, i / 16.0);
		json_auto_t *value = weir_tune_key_value(key, position);

		CHECK(position >= previous - 1e-6 && position <= 1 + 1e-6);
		CHECK(json_string_length(value) > 0);
		previous = position;
	}
}

static bool run(struct bytes input)
{
	struct weir_tune_keys keys = {0};
	struct weir_error err = {0};
	char *text = text_copy(input);
	const bool accepted = succeeded(weir_tune_keys_add(&keys, "key", text, &err), &err);

	if (accepted)
		check_positions(&keys.at[0]);
	weir_tune_keys_free(&keys);
	free(text);
	return accepted;
}

static void seed(void)
{
	ADD_SEED("50KB..2MiB");
	ADD_SEED("0..1.5 ms..100us");
	ADD_SEED("1/1024..1e3");
	ADD_SEED("0.5%%..20%%");
	ADD_SEED("5M,1G,[1,2],\"a,\\\"b\",{x=1;}");
}

const struct target target = {.is_text = true, .seed = seed, .run = run};
