/* SPDX-License-Identifier: BSD-3-Clause */
/* Loading labs and profiles from strings, for the tests in this folder. */
#pragma once

#include <stdbool.h>

#include "support/unit.h"

#include "base/macros.h"
#include "base/time.h"
#include "reader/loader.h"

#define STAR \
	"format = 1;\n" \
	"classes = { roce = { priority = 3; dscp = [26, 3]; lossless = true;\n" \
	"                     ecn = { kmin = \"400KB\"; kmax = \"1600KB\"; pmax = 0.2; }; };\n" \
	"            cnp = { priority = 6; dscp = 48; strict = true; }; };\n" \
	"fabric = { topology = \"star\"; hosts = 9; };\n"

#define INCAST \
	"format = 1;\n" \
	"jobs = { j = { pattern = \"incast\"; from = \"h1-h8\"; to = \"h0\"; size = \"16MB\"; }; " \
	"};\n"

#define MAX_OVERRIDES 8

/* The texts are named lab.cfg and profile.cfg. */
struct input {
	const char *lab;
	const char *profile;
	const char *overrides[MAX_OVERRIDES];
};

struct refusal {
	const char *cause; /* a part of the error */
	struct input input;
};

int try_load(struct weir_spec *spec, const struct input *input, struct weir_error *err);

/* Fails the test if the input is refused. The caller frees the spec. */
struct weir_spec load(const struct input *input);
#define LOAD(lab, profile, ...) load(&(struct input){(lab), (profile), {__VA_ARGS__}})

void assert_refused(const struct refusal *refusals, size_t count);

const struct weir_port_spec *port_of(const struct weir_spec *spec, const char *name);
const struct weir_host_spec *host_of(const struct weir_spec *spec, const char *name);
uint32_t node_of(const struct weir_spec *spec, const char *name);
bool reaches(const struct weir_spec *spec, const char *from, const char *to);
