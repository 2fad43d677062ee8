/* SPDX-License-Identifier: BSD-3-Clause */
/* The OTG server's life, whom it admits, its table of routes, and its answers as JSON. */
#include <event2/http.h>
#include <math.h>

#include "base/wall_clock.h"
#include "otg/state.h"
#include "text/json_text.h"
#include "tls/listener.h"

#define MAX_BODY_BYTES (4 << 20)
/* Clients read it as a range. */
#define API_VERSIONS ">=1.0.0,<2.0.0"
#define MODEL_VERSION "1.61.0"
#define JSON_TYPE "application/json"
#define HTTP_UNAUTHORIZED 401
#define HTTP_FORBIDDEN 403
#define HTTP_BAD_TYPE 415
/* These times are on the wall clock. A request that is too early waits this long for its turn. */
#define PATIENCE_S 30
/* Trying such requests again takes at most this share of the main thread's time. */
#define RETRY_SHARE 0.1
#define SAMPLE_INTERVAL_S 0.5

static int get_version(struct weir_otg_call *call)
{
	call->answer = json_pack("{s:s, s:s, s:s}", "api_spec_version", API_VERSIONS, "sdk_version",
				 MODEL_VERSION, "app_version", "weir " WEIR_VERSION);
	return 0;
}

static const struct route {
	const char *method;
	const char *path;
	weir_otg_route_fn *call;
} routes[] = {
	{"POST", "/config", weir_otg_post_config},
	{"GET", "/config", weir_otg_get_config},
	{"PATCH", "/config", weir_otg_update_config},
	{"PATCH", "/config/append", weir_otg_append_config},
	{"PATCH", "/config/delete", weir_otg_delete_config},
	{"POST", "/control/state", weir_otg_post_state},
	{"POST", "/control/action", weir_otg_post_action},
	{"POST", "/monitor/metrics", weir_otg_post_metrics},
	{"POST", "/monitor/states", weir_otg_post_states},
	{"POST", "/monitor/capture", weir_otg_post_capture},
	{"GET", "/capabilities/version", get_version},
};

/* snappi reads answers as YAML 1.1, which takes 1e-05 for text. So no number has an exponent. */
// NOLINTNEXTLINE(misc-no-recursion)
static void write_json(json_t *json, FILE *out)
{
	const char *key, *separator = "";
	json_t *member;
	size_t index;

	if (json_is_real(json)) {
		const double value = json_real_value(json);
		const int whole_digits = value != 0 ? (int)floor(log10(fabs(value))) + 1 : 15;

		fprintf(out, "%.*f", CLAMP(15 - whole_digits, 1, 30), value);
	} else if (json_is_array(json)) {
		fputc('[', out);
		json_array_foreach(json, index, member) {
			fputs(index > 0 ? ", " : "", out);
			write_json(member, out);
		}
		fputc(']', out);
	} else if (json_is_object(json)) {
		fputc('{', out);
		json_object_foreach(json, key, member) {
			json_auto_t *name = json_string(key);

			fputs(separator, out);
			write_json(name, out);
			fputs(": ", out);
			write_json(member, out);
			separator = ", ";
		}
		fputc('}', out);
	} else {
		json_dumpf(json, out, JSON_ENCODE_ANY);
	}
}

static void send_json(struct weir_http_answer *answer, int status, json_t *json)
{
	answer->status = status;
	answer->type = JSON_TYPE;
	write_json(json, answer->body);
	fputc('\n', answer->body);
	json_decref(json);
}

static void refuse(struct weir_http_answer *answer, int status, const char *why)
{
	send_json(answer, status,
		  json_pack("{s:i, s:s, s:[o]}", "code", status, "kind",
			    status < HTTP_INTERNAL ? "validation" : "internal", "errors",
			    weir_json_text("%s", why)));
}

static void answer_route(struct weir_otg *otg, const struct route *route, json_t *body,
			 struct weir_http_answer *answer)
{
	struct weir_error err = {0};
	struct weir_otg_call call = {otg, .body = &call.request.root, .err = &err,
				     .file = answer->body};

	weir_otg_request_init(&call.request, body, &err);

	const int rc = route->call(&call);

	if (rc == -EAGAIN && otg->waited_s < PATIENCE_S) {
		answer->is_deferred = true;
	} else if (rc != 0) {
		refuse(answer,
		       rc == -EAGAIN		     ? HTTP_SERVUNAVAIL
		       : rc == -ENOMEM || rc == -EIO ? HTTP_INTERNAL
						     : HTTP_BADREQUEST,
		       err.text);
	} else if (route->call == weir_otg_post_capture) {
		answer->status = HTTP_OK;
		answer->type = "application/octet-stream";
	} else {
		send_json(answer, HTTP_OK,
			  call.answer ?: json_pack("{s:O}", "warnings", call.request.warnings));
	}
	weir_otg_request_free(&call.request);
}

void weir_otg_answer(void *context, const struct weir_http_request *request,
		     struct weir_http_answer *answer)
{
	struct weir_otg *otg = context;
	const struct route *route = NULL;
	struct weir_error err;
	json_error_t error = {0};

	for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
		if (strcmp(routes[i].path, request->path) == 0 &&
		    (route == NULL || strcmp(routes[i].method, request->method) == 0))
			route = &routes[i];
	}
	if (route == NULL) {
		refuse(answer, HTTP_NOTFOUND, "the OTG API has no such path");
		return;
	}
	if (strcmp(route->method, request->method) != 0) {
		answer->allow =
			route->call == weir_otg_post_config ? "GET, POST, PATCH" : route->method;
		weir_error_set(&err, "%s takes only %s", route->path, answer->allow);
		refuse(answer, HTTP_BADMETHOD, err.text);
		return;
	}

	json_auto_t *body = strcmp(route->method, "GET") == 0
				    ? json_object()
				    : weir_http_request_json(request, &error);

	if (body == NULL) {
		weir_error_set(&err, "the body is not JSON: line %d: %s", error.line, error.text);
		refuse(answer, HTTP_BADREQUEST, err.text);
		return;
	}
	otg->waited_s = request->waited_s;
	answer_route(otg, route, body, answer);
}

/* Whether it is one that no stranger's DNS can give: an address, or localhost. */
static bool is_own_name(const char *host)
{
	const bool is_ipv6 = host[0] == '[';
	g_autofree char *name =
		g_strndup(host + is_ipv6, strcspn(host + is_ipv6, is_ipv6 ? "]" : ":"));
	struct weir_ip ip;

	return g_ascii_strcasecmp(name, "localhost") == 0 || weir_ip_parse(name, &ip);
}

static bool is_json(const char *type)
{
	return type != NULL && strcspn(type, "; \t") == strlen(JSON_TYPE) &&
	       g_ascii_strncasecmp(type, JSON_TYPE, strlen(JSON_TYPE)) == 0;
}

/*
 * A web page must not drive the server through its user's browser. Browsers send an Origin with
 * each POST or PATCH, and cannot send JSON to another site without a preflight, which is refused.
 * A page whose own name has been rebound to loopback is no other site, but its Host gives it away.
 */
static void admit(void *context, const struct weir_http_request *request,
		  struct weir_http_answer *answer)
{
	const struct weir_otg *otg = context;

	if (request->origin != NULL)
		refuse(answer, HTTP_FORBIDDEN,
		       "requests with an Origin, as web pages send, are refused");
	else if (weir_listener_is_loopback(otg->listener) && request->host != NULL &&
		 !is_own_name(request->host))
		refuse(answer, HTTP_FORBIDDEN,
		       "on loopback, the Host must be localhost or an address");
	else if (!weir_listener_admits_header(otg->listener, request->authorization))
		refuse(answer, HTTP_UNAUTHORIZED, "the password is missing or wrong");
	else if ((strcmp(request->method, "POST") == 0 || strcmp(request->method, "PATCH") == 0) &&
		 !is_json(request->content_type))
		refuse(answer, HTTP_BAD_TYPE, "the Content-Type must be " JSON_TYPE);
	else
		weir_otg_answer(context, request, answer);
}

struct weir_otg *weir_otg_open(struct weir_spec *spec, struct weir_listener *listener,
			       struct weir_event_loop *loop)
{
	struct weir_otg *otg = g_new0(struct weir_otg, 1);

	otg->spec = spec;
	otg->own_lab = weir_otg_lab_copy(&spec->lab);
	otg->lab_settings = json_incref(spec->lab_settings);
	otg->ports = g_new0(struct weir_otg_port_state, spec->lab.port_count);
	otg->listener = listener;
	otg->server = weir_server_create(loop, admit, otg);
	if (listener != NULL)
		weir_server_accept_api(otg->server, listener, MAX_BODY_BYTES);
	return otg;
}

void weir_otg_accept_invalid(struct weir_otg *otg)
{
	otg->accepts_invalid = true;
}

static void attach(struct weir_otg *otg, struct weir_runtime *runtime)
{
	struct weir_otg_request nothing;
	struct weir_error unused;

	otg->runtime = runtime;
	otg->live = &runtime->live;
	weir_otg_request_init(&nothing, NULL, &unused);
	otg->config = weir_otg_config_read(&nothing.root, otg->live, &otg->own_lab);
	weir_otg_request_free(&nothing);
}

void weir_otg_supervise(struct weir_otg *otg, struct weir_runtime *runtime)
{
	const double now_s = weir_wall_s();
	struct weir_error err;

	if (otg == NULL)
		return;
	if (otg->runtime == NULL)
		attach(otg, runtime);
	weir_otg_follow_lab(otg);
	weir_bgp_poll(otg->bgp);

	const int rc = otg->wants_connections ? weir_otg_connect(otg, &err) : 0;

	otg->wants_connections = rc == -EAGAIN;
	if (rc != 0 && rc != -EAGAIN)
		weir_live_notice(otg->live, "OTG: %s", err.text);
	if (now_s >= otg->sample_s) {
		otg->sample_s = now_s + SAMPLE_INTERVAL_S;
		weir_otg_sample_rates(otg);
	}
	if (now_s >= otg->retry_s) {
		weir_server_retry(otg->server);
		otg->retry_s = now_s + (weir_wall_s() - now_s) / RETRY_SHARE;
	}
}

/* The ports have freed the shims that they had. */
void weir_otg_close(struct weir_otg *otg)
{
	if (otg == NULL)
		return;
	weir_server_destroy(otg->server);
	weir_bgp_close(otg->bgp);
	for (uint32_t i = 0; i < otg->own_lab.port_count; i++) {
		struct weir_shim *capture = otg->ports[i].capture;

		if (capture != NULL && !otg->ports[i].is_capturing)
			capture->ops->destroy(capture);
	}
	for (unsigned int i = 0; otg->config != NULL && i < otg->config->flows->len; i++)
		weir_otg_transmit_free(otg, otg->config->flows->pdata[i], false);
	weir_otg_config_free(otg->config);
	weir_otg_lab_free(&otg->own_lab);
	json_decref(otg->lab_settings);
	g_free(otg->ports);
	g_free(otg);
}
