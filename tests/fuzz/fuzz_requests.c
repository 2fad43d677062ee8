/* SPDX-License-Identifier: BSD-3-Clause */
/* The requests of an inference job, from Azure or from Mooncake. Each further part is a --set. */
#include "rehearse.h"
#include "scene.h"

#define MAX_OVERRIDES 8

static const char profile[] =
	"format = 1;\njobs = { j = { pattern = \"inference\"; requests = { file = \"r\"; };\n"
	"model = { layers = 2; latent = 4; hidden = 32; experts = 4; experts_per_token = 2; };\n"
	"prefill = { ranks = \"h0-h1\"; tp = 2; token_time = \"10ns\"; };\n"
	"decode = { ranks = \"h2-h3\"; ep = 2; step_time = \"1us\"; }; }; };\n";

static bool run(struct bytes input)
{
	char *overrides[MAX_OVERRIDES];
	struct weir_spec_source source = {
		.lab_text = SMALL_LAB "fabric = { topology = \"star\"; hosts = 4; };\n"
				      "defaults = { mac_entries = 32; resolve = false; };\n",
		.profile_path = save("profile.cfg",
				     (struct bytes){(const uint8_t *)profile, strlen(profile)}),
		.overrides = (const char *const *)overrides,
	};

	save("r", next_part(&input));
	while (input.at != NULL && source.override_count < MAX_OVERRIDES)
		overrides[source.override_count++] = text_copy(next_part(&input));

	const bool accepted = rehearse(&source);

	while (source.override_count > 0)
		free(overrides[--source.override_count]);
	return accepted;
}

static void seed(void)
{
	ADD_SEED("TIMESTAMP,ContextTokens,GeneratedTokens\r\n2023-11-16 18:17:03.9799600,48,3\r\n"
		 "2023-11-16 18:17:03.9799650+00:00,\"31\",2\r\n" SEPARATOR
		 "jobs.j.prefill.batch=2");
	ADD_SEED(
		"{\"timestamp\": 0, \"input_length\": 67, \"output_length\": 5, \"hash_ids\": []}\n"
		"{\"timestamp\": 1, \"input_length\": 7, \"output_length\": 1}\n" SEPARATOR
		"jobs.j.requests.speedup=1000" SEPARATOR "jobs.j.decode.ep=1" SEPARATOR
		"jobs.j.decode.tp=2");
}

const struct target target = {.is_text = true, .seed = seed, .run = run};
