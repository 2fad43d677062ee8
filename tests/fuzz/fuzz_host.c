/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames into a host whose queue pairs and streams are at work. */
#include "scene.h"

/* Two hosts on a cable, which is the least that a run can be. */
#define PAIR(keys) \
	SMALL_LAB "defaults = { " keys " };\n" \
		  "hosts = { h0 = { link = \"h1\"; }; h1 = {}; };\n"

#define LOSSY(keys) \
	SMALL_LAB "defaults = { " keys " };\n" \
		  "hosts = { h0 = { link = \"h1\"; }; h1 = { impair = { mark = 0.5; }; }; };\n" \
		  "exact = { a = { port = \"h1\"; frame = 2; action = \"drop\"; };\n" \
		  "  b = { port = \"h1\"; qp = 2; frame = 2; action = \"drop\"; }; };\n"

#define EACH_WAY(transport, more) \
	SMALL_PROFILE(transport, MESSAGES("a", "h0", "h1", more) MESSAGES("b", "h1", "h0", more))

#define SCENE(lab, profile) \
	{ \
		lab, profile, .ports = { "h0" } \
	}

static struct scene scenes[] = {
	SCENE(PAIR(""), EACH_WAY("first_psn = 16777214;", "message = 600; immediate = true;")),
	SCENE(PAIR("resolve = false; verify_icrc = \"off\";"), EACH_WAY("", "iterations = 2;")),
	SCENE(PAIR("ip_version = 6; vlan = 10;"),
	      EACH_WAY("window = 2; ack_every = 1;", "verb = \"send\";")),
	SCENE(PAIR(""), EACH_WAY("", "verb = \"read\"; message = 600;")),
	SCENE(LOSSY("resolve = false;"), EACH_WAY("congestion = \"dcqcn\";", "verb = \"read\";")),
	SCENE(LOSSY("resolve = false;"), EACH_WAY("congestion = \"dcqcn\";", "")),
	SCENE(LOSSY("resolve = false;"),
	      EACH_WAY("congestion = \"dctcp\"; out_of_order = true; reorder_window = 64; "
		       "reorder_timeout = \"3us\";",
		       "message = 600;")),
	SCENE(PAIR("endpoints = 2;"),
	      SMALL_PROFILE("", STREAM("a", "h1:0", "h0:1", "")
					STREAM("b", "h1:1", "h0:0", "protocol = \"udp\";"))),
	SCENE(PAIR("resolve = false;"),
	      SMALL_PROFILE("",
			    "a = { pattern = \"allreduce\"; ranks = \"all\"; size = 1024; };"
			    "b = { pattern = \"rpc\"; from = \"h1\"; to = \"h0\"; request = 64; "
			    "response = 300; calls = 2; };")),
};

static void start(void)
{
	scenes_start(scenes, WEIR_DIM(scenes));
}

const struct target target = {
	.start = start, .seed = scenes_seed, .run = scenes_run, .stop = scenes_stop};
