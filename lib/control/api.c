/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of routes, and dispatching a request. docs/reference/openapi.yaml lists the same. */
#include <event2/http.h>
#include <glib.h>

#include "base/nearest.h"
#include "control/call.h"
#include "text/json_text.h"

#define JSON_TYPE "application/json"
#define ONLY "only="

typedef void answer_fn(struct weir_control *control, const struct weir_http_request *request,
		       struct weir_http_answer *answer);

static answer_fn answer_metrics, answer_events;
static weir_route_fn get_index, get_log;

static const struct route {
	const char *method;
	const char *path;
	weir_route_fn *call; /* for an answer in JSON */
	const char *list; /* the key of its rows, if it has any */
	bool selects; /* it takes ?only=NAME */
	answer_fn *answer; /* for any other */
	bool public; /* it is offered over TCP too */
} routes[] = {
	{"GET", "/", .answer = weir_page_answer, .public = true},
	{"GET", "/metrics", .answer = answer_metrics, .public = true},
	{"GET", "/v1", get_index, .list = "routes"},
	{"GET", "/v1/status", .call = weir_get_status},
	{"GET", "/v1/lab", .call = weir_get_lab},
	{"GET", "/v1/ports", weir_get_ports, "ports", .selects = true},
	{"GET", "/v1/queues", weir_get_queues, "queues", .selects = true},
	{"GET", "/v1/buffers", weir_get_buffers, "buffers", .selects = true},
	{"GET", "/v1/watchdogs", weir_get_watchdog, "watchdogs", .selects = true},
	{"GET", "/v1/macs", weir_get_macs, "macs", .selects = true},
	{"GET", "/v1/vxlan", weir_get_vxlan, "addresses", .selects = true},
	{"GET", "/v1/routes", weir_get_routes, "routes", .selects = true},
	{"GET", "/v1/neighbours", weir_get_neighbours, "neighbours", .selects = true},
	{"GET", "/v1/bgp", weir_get_bgp, "speakers", .selects = true},
	{"GET", "/v1/lldp", weir_get_lldp, "ports", .selects = true},
	{"GET", "/v1/bfd", weir_get_bfd, "sessions", .selects = true},
	{"GET", "/v1/lacp", weir_get_lacp, "members", .selects = true},
	{"GET", "/v1/qps", weir_get_qps, "qps", .selects = true},
	{"GET", "/v1/captures", weir_get_captures, "captures", .selects = true},
	{"GET", "/v1/jobs", weir_get_jobs, .list = "jobs"},
	{"GET", "/v1/log", get_log, .list = "entries"},
	{"GET", "/v1/events", .answer = answer_events},
	{"POST", "/v1/counters/clear", .call = weir_post_clear_counters},
	{"POST", "/v1/watermarks/clear", .call = weir_post_clear_watermarks},
	{"POST", "/v1/qps/clear", .call = weir_post_clear_qps},
	{"POST", "/v1/set", .call = weir_post_set},
	{"POST", "/v1/reload", .call = weir_post_reload},
	{"POST", "/v1/link", .call = weir_post_link},
	{"POST", "/v1/captures/start", weir_post_capture_start, .list = "captures"},
	{"POST", "/v1/captures/stop", weir_post_capture_stop, .list = "captures"},
	{"POST", "/v1/jobs/load", weir_post_jobs_load, .list = "jobs"},
	{"POST", "/v1/jobs/start", weir_post_jobs_start, .list = "jobs"},
	{"POST", "/v1/jobs/stop", weir_post_jobs_stop, .list = "jobs"},
	{"POST", "/v1/jobs/result", .call = weir_post_jobs_result},
};

static void send_json(struct weir_http_answer *answer, int status, const json_t *json)
{
	answer->status = status;
	answer->type = JSON_TYPE;
	if (json_dumpf(json, answer->body, JSON_COMPACT | JSON_REAL_PRECISION(15)) != 0)
		answer->status = HTTP_INTERNAL;
	fputc('\n', answer->body);
}

static void refuse(struct weir_http_answer *answer, int status, const char *why)
{
	json_auto_t *json = json_pack("{s:o}", "error", weir_json_text("%s", why));

	send_json(answer, status, json);
}

static void answer_metrics(struct weir_control *control,
			   __rte_unused const struct weir_http_request *request,
			   struct weir_http_answer *answer)
{
	answer->type = "text/plain; version=0.0.4; charset=utf-8";
	weir_metrics_write(control, answer->body);
}

static void answer_events(struct weir_control *control, const struct weir_http_request *request,
			  struct weir_http_answer *answer)
{
	const char *line;

	if (!request->may_stream) {
		refuse(answer, HTTP_SERVUNAVAIL,
		       "too many clients are already following the events");
		return;
	}
	for (unsigned int i = 0; (line = weir_events_recent(&control->events, i)) != NULL; i++)
		fputs(line, answer->body);
	answer->type = "application/x-ndjson";
	answer->streams = true;
}

static int get_log(struct weir_call *call)
{
	const char *line;

	for (unsigned int i = 0; (line = weir_events_recent(&call->control->events, i)); i++)
		weir_call_add(call, json_loads(line, 0, NULL));
	return 0;
}

static int get_index(struct weir_call *call)
{
	for (const struct route *route = routes; route < routes + RTE_DIM(routes); route++)
		weir_call_add(call, json_pack("{s:s, s:s}", "method", route->method, "path",
					      route->path));
	return 0;
}

static int read_query(struct weir_call *call, const struct route *route, const char *query)
{
	if (query == NULL || query[0] == '\0')
		return 0;
	if (!route->selects || strncmp(query, ONLY, strlen(ONLY)) != 0 || strchr(query, '&'))
		return WEIR_FAIL(call->err, EINVAL, "%s takes no parameter%s", route->path,
				 route->selects ? " but " ONLY "NAME" : "");

	g_autofree char *name = evhttp_uridecode(query + strlen(ONLY), 0, NULL);

	return name != NULL ? weir_call_select(call, name) : WEIR_NO_MEMORY(call->err);
}

static int read_body(struct weir_call *call, const struct weir_http_request *request)
{
	json_error_t error = {0};

	call->body =
		request->body_bytes == 0 ? json_object() : weir_http_request_json(request, &error);
	return call->body != NULL
		       ? 0
		       : WEIR_FAIL(call->err, EINVAL, "the body is not JSON: %s", error.text);
}

static void answer_call(struct weir_control *control, const struct route *route,
			const struct weir_http_request *request, struct weir_http_answer *answer)
{
	struct weir_error err = {0};
	struct weir_call call = weir_call_begin(control, route->list, &err);
	int rc = read_query(&call, route, request->query);

	rc = rc ?: read_body(&call, request);
	rc = rc ?: route->call(&call);
	if (call.truncated)
		json_object_set_new(call.answer, "truncated", json_true());
	if (rc == -ENOMEM)
		refuse(answer, HTTP_INTERNAL, err.text[0] != '\0' ? err.text : "out of memory");
	else if (rc != 0)
		refuse(answer, rc == -EAGAIN ? HTTP_SERVUNAVAIL : HTTP_BADREQUEST, err.text);
	else
		send_json(answer, HTTP_OK, call.answer);
	json_decref(call.body);
	json_decref(call.answer);
}

static const struct route *find_route(const struct weir_http_request *request,
				      struct weir_error *err)
{
	struct weir_nearest nearest = {.word = request->path};

	for (const struct route *route = routes; route < routes + RTE_DIM(routes); route++) {
		if (!request->trusted && !route->public)
			continue;
		if (strcmp(route->path, request->path) == 0)
			return route;
		weir_nearest_offer(&nearest, route->path);
	}
	if (!request->trusted)
		weir_error_set(err, "only / and /metrics are offered over TCP");
	else if (weir_nearest_is_close(&nearest))
		weir_error_set(err, "there is no such route; did you mean %s?", nearest.best);
	else
		weir_error_set(err, "there is no such route; /v1 lists them");
	return NULL;
}

void weir_api_answer(void *context, const struct weir_http_request *request,
		     struct weir_http_answer *answer)
{
	struct weir_error err;
	const struct route *route = find_route(request, &err);

	if (route == NULL) {
		refuse(answer, HTTP_NOTFOUND, err.text);
	} else if (strcmp(route->method, request->method) != 0) {
		weir_error_set(&err, "%s takes only %s", route->path, route->method);
		refuse(answer, HTTP_BADMETHOD, err.text);
		answer->allow = route->method;
	} else if (route->call != NULL) {
		answer_call(context, route, request, answer);
	} else {
		answer->status = HTTP_OK;
		route->answer(context, request, answer);
	}
}
