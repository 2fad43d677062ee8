/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Requests to the control API of a live run on rings. Each part is a line "METHOD PATH?QUERY", and
 * a body. One that begins with a space comes as if over TCP. HTTP itself has a target of its own.
 *
 * The one worker runs on this thread, for a moment after each change.
 */
#include <event2/http.h>

#include "control/state.h"
#include "live/change.h"
#include "reader/loader.h"
#include "scene.h"

#define MAX_REQUESTS 8
#define TURN_PS (5 * WEIR_US)
#define WARMING_TURNS 100

static const char lab[] = SMALL_LAB
	"defaults = { speed = \"10G\"; mac_entries = 8; buffer = { size = \"1MB\"; }; };\n"
	"switches = { s = { dcbx = {}; ports = { a = {}; b = {}; c = { link = \"r.a\"; }; }; };\n"
	"  r = { mode = \"router\"; ports = { a = {}; b = {}; }; }; };\n"
	"hosts = { h0 = { link = \"s.a\"; dcbx = { willing = true; }; }; h1 = { link = \"s.b\"; "
	"};\n"
	"  h2 = { link = \"r.b\"; }; };\n"
	"watch = { qps = { ports = [\"s.a\"]; limit = 4; }; microbursts = {}; };\n";

static const char profile[] =
	"format = 1; transport = { congestion = \"dcqcn\"; retries = 1000000; };\n"
	"jobs = { a = { pattern = \"incast\"; from = \"h1,h2\"; to = \"h0\"; size = \"1TB\"; };\n"
	"  b = { pattern = \"stream\"; from = \"h1\"; to = \"h0\"; duration = \"1d\"; }; };\n";

static const struct weir_run_options options = {
	.is_live = true,
	.seed = 1,
	.duration_ps = WEIR_NEVER,
	.scope = WEIR_SCOPE_ALL,
	.serves_metrics = true,
	.slowdown = 10,
};

static struct weir_spec spec;
static struct weir_runtime runtime;
static struct weir_control *control;

static void let_it_run(void)
{
	struct weir_worker *worker = runtime.live.workers;
	const uint64_t until_ps = weir_live_now_ps(&runtime.live) + TURN_PS;

	/* The worker is never launched, so the main thread also serves the requests to it. */
	weir_worker_begin(worker);
	while (worker->now_ps < until_ps)
		weir_worker_pass(worker);
	weir_links_watch(&runtime.live);
	weir_pools_watch(&runtime.live);
	weir_network_read_logs(&runtime.live.network);
}

static void start(void)
{
	const struct weir_control_options given = {
		.live = true,
		.source = {.lab_path = save("lab.cfg",
					    (struct bytes){(const uint8_t *)lab, sizeof(lab) - 1}),
			   .profile_text = profile},
	};
	struct weir_error err;

	must(weir_spec_load(&spec, &given.source, &err), &err);
	must(weir_control_open(&control, &spec, &given, &err), &err);
	must(weir_runtime_open(&runtime, &spec, &options, &err), &err);
	CHECK(runtime.live.plan.workers == 1);
	weir_control_attach(control, &runtime);
	runtime.live.worker_control.takes_samples = true;
	runtime.live.worker_control.duration_ps = WEIR_NEVER;
	weir_clock_start(&runtime.live.worker_control.clock, options.slowdown);
	for (unsigned int i = 0; i < WARMING_TURNS; i++)
		let_it_run();
}

static void stop(void)
{
	struct weir_error err;

	must(weir_control_stop(control, &err), &err);
	weir_control_close(control, NULL);
	weir_runtime_close(&runtime);
	weir_spec_free(&spec);
}

static void check_answer(const struct weir_http_answer *answer, const char *text, size_t bytes)
{
	CHECK(answer->status == HTTP_OK || answer->status == HTTP_BADREQUEST ||
	      answer->status == HTTP_NOTFOUND || answer->status == HTTP_BADMETHOD);
	if (strcmp(answer->type, "application/json") != 0)
		return;

	json_t *json = json_loadb(text, bytes, 0, NULL);

	CHECK(json_is_object(json));
	CHECK((answer->status == HTTP_OK) ==
	      (json_string_length(json_object_get(json, "error")) == 0));
	if (answer->status != HTTP_OK && getenv("WEIR_FUZZ_VERBOSE") != NULL)
		fputs(text, stderr);
	json_decref(json);
}

static bool ask(struct bytes part)
{
	char *whole = text_copy(part), *body = whole, *text = NULL;
	char *query = strsep(&body, "\n");
	struct weir_http_request request = {.trusted = *query != ' ', .may_stream = true};
	size_t bytes = 0;
	struct weir_http_answer answer = {.body = open_memstream(&text, &bytes)};

	query += !request.trusted;
	request.method = strsep(&query, " ");
	request.path = strsep(&query, "?") ?: "";
	request.query = query;
	request.body = body ?: "";
	request.body_bytes = body != NULL ? part.size - (size_t)(body - whole) : 0;
	weir_api_answer(control, &request, &answer);
	CHECK(fclose(answer.body) == 0);
	check_answer(&answer, text, bytes);
	if (answer.status == HTTP_OK && strcmp(request.method, "POST") == 0)
		let_it_run();
	free(text);
	free(whole);
	return answer.status == HTTP_OK;
}

static void undo_changes(void)
{
	struct weir_error err = {0};

	for (uint32_t i = 0; i < spec.lab.port_count; i++) {
		if (runtime.live.link_states[i].shut)
			must(weir_live_set_link(&runtime.live, i, true, &err), &err);
		if (runtime.live.network.captures[i] == NULL)
			continue;
		for (unsigned int n = 0; n < runtime.live.workers->link_count; n++)
			runtime.live.workers->links[n].capture = NULL;
		remove(weir_capture_path(runtime.live.network.captures[i]));
		succeeded(weir_capture_close(runtime.live.network.captures[i], &err), &err);
		runtime.live.network.captures[i] = NULL;
	}
	if (json_array_size(control->settings.changed) == 0)
		return;
	/* A capture may have been written over it. */
	save("lab.cfg", (struct bytes){(const uint8_t *)lab, sizeof(lab) - 1});
	must(weir_control_reload(control, &err), &err);
}

static bool run(struct bytes input)
{
	bool answered = true;

	for (unsigned int i = 0; i == 0 || (i < MAX_REQUESTS && input.at != NULL); i++)
		answered &= ask(next_part(&input));
	undo_changes();
	return answered;
}

static void seed(void)
{
	static const char *const whole[] = {"",	      "metrics", "v1",	     "v1/status",
					    "v1/lab", "v1/log",	 "v1/events"};
	static const char *const selected[] = {
		"ports?only=s.a", "queues?only=s", "buffers?only=%73", "watchdogs", "macs?only=s",
		"routes?only=r",  "neighbours",	   "lldp?only=h0",     "qps",
	};
	static const char *const changes[] = {
		"\"classes.roce.ecn.kmax=4KB\", \"classes.roce.weight=3\", "
		"\"classes.roce.alpha=2\"",
		"\"switches.s.watchdog={ detect = \\\"1ms\\\"; poll = \\\"10us\\\"; action = "
		"\\\"alert\\\"; }\"",
		"\"hosts.h0.impair={ loss = 0.1; delay = \\\"1us\\\"; duplicate = 0.1; limit = 64; "
		"}\"",
		"\"switches.s.ports.a.obey_pfc=false\", \"classes.bulk.limit=9000\"",
	};

	for (unsigned int i = 0; i < WEIR_DIM(whole); i++)
		ADD_SEED("GET /%s", whole[i]);
	for (unsigned int i = 0; i < WEIR_DIM(selected); i++)
		ADD_SEED("GET /v1/%s", selected[i]);
	for (unsigned int i = 0; i < WEIR_DIM(changes); i++)
		ADD_SEED("POST /v1/set\n{\"set\": [%s]}", changes[i]);
	ADD_SEED(" GET /metrics");
	ADD_SEED("POST /v1/counters/clear" SEPARATOR "POST /v1/qps/clear\n{}");
	ADD_SEED("POST /v1/watermarks/clear\n{\"only\": \"s\"}");
	ADD_SEED("POST /v1/reload");
	ADD_SEED("POST /v1/link\n{\"port\": \"r.b\", \"up\": false}" SEPARATOR "GET /v1/routes");
	ADD_SEED("POST /v1/captures/start\n{\"port\": \"s.a\", \"file\": \"c\", \"limit_bytes\": "
		 "999}" SEPARATOR "GET /v1/captures" SEPARATOR
		 "POST /v1/captures/stop\n{\"port\": \"s.a\"}");
}

const struct target target = {
	.is_text = true, .start = start, .seed = seed, .run = run, .stop = stop};
