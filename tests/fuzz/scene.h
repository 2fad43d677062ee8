/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A small lab with traffic, in which the input takes the place of all that comes to some ports. The
 * lab repeats exactly, so a seed that was recorded from it has the right addresses, QPs and PSNs.
 *
 * An input's first part is a byte that picks the scene. Each other part is a byte of flags, a byte
 * of time to wait, and a frame.
 */
#pragma once

#include "engine/network.h"
#include "fuzz.h"

#define SCENE_PORTS 4

/* Thresholds that a few frames reach. */
#define SMALL_LAB \
	"format = 1;\n" \
	"classes = { bulk = { priority = 0; limit = \"8KB\"; };\n" \
	"  roce = { priority = 3; dscp = 26; lossless = true; limit = \"4KB\"; xon_offset = " \
	"512;\n" \
	"           ecn = { kmin = 0; kmax = \"2KB\"; pmax = 1; }; };\n" \
	"  cnp = { priority = 6; dscp = 48; strict = true; }; };\n"

/* Credits that a few frames use up, beside a class with PFC. */
#define CREDIT_LAB \
	"format = 1;\n" \
	"classes = { roce = { priority = 3; dscp = 26; flow_control = \"credit\"; credit = 1024; " \
	"};\n" \
	"  gold = { priority = 4; dscp = 34; flow_control = \"credit\"; };\n" \
	"  iron = { priority = 5; dscp = 42; lossless = true; limit = \"4KB\"; }; };\n"

#define CREDIT_TRAFFIC \
	SMALL_PROFILE("", MESSAGES("a", "h0", "h1", "class = \"roce\";") \
				  MESSAGES("b", "h1", "h0", "class = \"roce\";") \
					  STREAM("c", "h1", "h0", "class = \"gold\";"))

/* Two hosts on a cable, which is the least that a run can be. */
#define PAIR(keys) \
	SMALL_LAB "defaults = { " keys " };\n" \
		  "hosts = { h0 = { link = \"h1\"; }; h1 = {}; };\n"

#define SMALL_STAR SMALL_LAB "fabric = { topology = \"star\"; hosts = 3; };\n"

#define TELEMETRY "ip_version = 6; telemetry = { enabled = true; hops = 2; };"

#define SMALL_PROFILE(transport, jobs) \
	"format = 1; transport = { pmtu = 256; timeout = \"20us\"; " transport " };\n" \
	"jobs = { " jobs " };\n"

#define MESSAGES(name, from, to, more) \
	name " = { pattern = \"incast\"; from = \"" from "\"; to = \"" to "\"; size = 900; " more \
	     " };\n"

#define STREAM(name, from, to, more) \
	name " = { pattern = \"stream\"; from = \"" from "\"; to = \"" to "\"; frames = 2; " \
	     "frame = 120; " more " };\n"

#define BOTH_WAYS SMALL_PROFILE("", MESSAGES("a", "h0", "h1", "") MESSAGES("b", "h1", "h0", ""))

/* Two leaves with two hosts each and a spine, which have few slots and room for two trees. */
#define REDUCING_LAB(keys) \
	SMALL_LAB "fabric = { topology = \"leaf-spine\"; leaves = 2; spines = 1; " \
		  "hosts_per_leaf = 2; };\n" \
		  "defaults = { reduction = { enabled = true; trees = 2; slots = 4; }; " keys \
		  " };\n"

/* Its straggler makes the others probe. */
#define IN_NETWORK \
	SMALL_PROFILE("first_psn = 16777214; retries = 2;", \
		      "a = { pattern = \"allreduce\"; algorithm = \"in-network\"; " \
		      "ranks = \"all\"; size = 1800; channels = 2; compute = \"1us\"; " \
		      "stragglers = \"h2\"; straggler_factor = 30; };")

struct scene {
	const char *lab;
	const char *profile;
	const char *ports[SCENE_PORTS]; /* those that the input feeds */
	/* For seeds that the lab itself does not give. They arrive first. May be NULL. */
	void (*add_frames)(const struct weir_lab *lab);
	/* Adds to the hosts what no profile can. May be NULL. */
	void (*add_qps)(const struct weir_network *network);
	struct weir_spec spec; /* from scenes_start() on */
};

/* For a target's `start`. The scenes outlive the others, which are its other functions. */
void scenes_start(struct scene *given, unsigned int count);
void scenes_seed(void);
bool scenes_run(struct bytes input);
void scenes_stop(void);

/* For `add_frames`. `port` counts among the scene's. */
void add_frame(unsigned int port, const uint8_t *frame, uint32_t bytes);
