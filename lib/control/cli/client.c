/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cli/client.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/un.h>
#include <unistd.h>

#include "control/server.h"
#include "os/curl.h"

/* A weir that is still starting up does not answer yet. */
#define TIMEOUT_S 60L
#define HTTP_STATUS_OK 200
#define HTTP_STATUS_UNAVAILABLE 503

struct request {
	const char *socket_path;
	const char *target;
	const char *body; /* of a POST; NULL for a GET */
	bool follows;
	FILE *out; /* takes the answer line by line, unless it is a refusal; or NULL */
	GString *answer; /* what has not gone to `out` */
	CURL *handle;
};

static long http_status(const struct request *request)
{
	long status = 0;

	weir_curl.getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static size_t receive(char *data, G_GNUC_UNUSED size_t one, size_t bytes, void *context)
{
	struct request *request = context;
	GString *answer = g_string_append_len(request->answer, data, (gssize)bytes);

	if (request->out == NULL || http_status(request) != HTTP_STATUS_OK)
		return bytes;

	const char *newline = strrchr(answer->str, '\n');
	const size_t whole_lines_bytes = newline != NULL ? newline + 1 - answer->str : 0;

	fwrite(answer->str, 1, whole_lines_bytes, request->out);
	g_string_erase(answer, 0, (gssize)whole_lines_bytes);
	return fflush(request->out) == 0 ? bytes : 0;
}

static CURLcode transfer(struct request *request)
{
	g_autofree char *url = g_strconcat("http://weir", request->target, NULL);
	/* A path that is too long for a socket's address is reached through a descriptor. */
	const bool is_long =
		strlen(request->socket_path) >= sizeof((struct sockaddr_un){0}.sun_path);
	const int fd = is_long ? open(request->socket_path, O_PATH | O_CLOEXEC) : -1;
	g_autofree char *address =
		is_long ? g_strdup_printf("/proc/self/fd/%d", fd) : g_strdup(request->socket_path);
	CURL *handle = request->handle;

	weir_curl.setopt(handle, CURLOPT_URL, url);
	weir_curl.setopt(handle, CURLOPT_UNIX_SOCKET_PATH, address);
	weir_curl.setopt(handle, CURLOPT_PROXY, ""); /* whatever the environment says */
	weir_curl.setopt(handle, CURLOPT_WRITEFUNCTION, receive);
	weir_curl.setopt(handle, CURLOPT_WRITEDATA, request);
	weir_curl.setopt(handle, CURLOPT_LOW_SPEED_LIMIT, request->follows ? 0L : 1L);
	weir_curl.setopt(handle, CURLOPT_LOW_SPEED_TIME, TIMEOUT_S);
	if (request->body != NULL)
		weir_curl.setopt(handle, CURLOPT_POSTFIELDS, request->body);

	const CURLcode code = weir_curl.perform(handle);

	if (fd >= 0)
		close(fd);
	return code;
}

static int check_transfer(const struct request *request, CURLcode code, struct weir_error *err)
{
	const char *path = request->socket_path;
	long cause = 0;

	/* The caller finds a write error on `out`. */
	if (code == CURLE_OK || code == CURLE_WRITE_ERROR)
		return 0;
	weir_curl.getinfo(request->handle, CURLINFO_OS_ERRNO, &cause);
	if (code == CURLE_COULDNT_CONNECT && (cause == ENOENT || cause == ECONNREFUSED))
		return WEIR_FAIL(err, ECONNREFUSED,
				 "no weir listens at %s; start one with --socket %s", path, path);
	if (code == CURLE_COULDNT_CONNECT)
		return WEIR_FAIL(err, EIO, "cannot connect to %s: %s%s", path, strerror((int)cause),
				 cause == EACCES ? "; only the user who started weir may connect"
						 : "");
	if (code == CURLE_OPERATION_TIMEDOUT)
		return WEIR_FAIL(err, ETIMEDOUT, "the weir at %s did not answer in %ld s", path,
				 TIMEOUT_S);
	if (code == CURLE_UNSUPPORTED_PROTOCOL)
		return WEIR_FAIL(err, EPROTO, "%s is not the control socket of a weir", path);
	if (request->follows && http_status(request) == HTTP_STATUS_OK)
		return WEIR_FAIL(err, ECONNRESET,
				 "the events from %s broke off: that weir was killed, or ended "
				 "while this reader was far behind",
				 path);
	return WEIR_FAIL(err, ECONNRESET, "the weir at %s ended before it had answered: %s", path,
			 weir_curl.strerror(code));
}

/* Fails for a refusal. Otherwise it sets *json, unless the answer went to `out`. */
static int read_answer(const struct request *request, json_t **json, struct weir_error *err)
{
	json_error_t error;
	json_auto_t *answer = json_loads(request->answer->str, 0, &error);
	const char *why = json_string_value(json_object_get(answer, "error"));
	int rc = 0;

	if (http_status(request) != HTTP_STATUS_OK)
		rc = why != NULL
			     ? WEIR_FAIL(err,
					 http_status(request) == HTTP_STATUS_UNAVAILABLE ? EAGAIN
											 : EINVAL,
					 "%s", why)
			     : WEIR_FAIL(err, EINVAL, "%s answered with HTTP status %ld",
					 request->socket_path, http_status(request));
	else if (json != NULL && (*json = json_incref(answer)) == NULL)
		rc = WEIR_FAIL(err, EPROTO, "the answer from %s is not JSON: %s",
			       request->socket_path, error.text);
	return rc;
}

static int ask(struct request request, json_t **json, struct weir_error *err)
{
	int rc = weir_curl_load(err);

	if (rc != 0)
		return rc;
	request.handle = weir_curl.init();
	request.answer = g_string_new("");
	rc = check_transfer(&request, transfer(&request), err) ?: read_answer(&request, json, err);
	g_string_free(request.answer, true);
	weir_curl.cleanup(request.handle);
	return rc;
}

int weir_client_get(const char *socket_path, const char *route, const char *only, json_t **answer,
		    struct weir_error *err)
{
	GString *target = g_string_new(route);

	*answer = NULL;
	if (only != NULL)
		g_string_append_uri_escaped(g_string_append(target, "?only="), only, NULL, false);

	const int rc = ask((struct request){socket_path, .target = target->str}, answer, err);

	g_string_free(target, true);
	return rc;
}

int weir_client_post(const char *socket_path, const char *route, const json_t *body,
		     json_t **answer, struct weir_error *err)
{
	char *text = json_dumps(body, JSON_COMPACT);

	*answer = NULL;

	const int rc =
		strlen(text) > WEIR_SERVER_BODY_BYTES
			? WEIR_FAIL(err, E2BIG, "a request may have at most %d bytes",
				    WEIR_SERVER_BODY_BYTES)
			: ask((struct request){socket_path, route, .body = text}, answer, err);

	free(text);
	return rc;
}

int weir_client_copy(const char *socket_path, const char *route, bool follows, FILE *out,
		     struct weir_error *err)
{
	return ask((struct request){socket_path, route, .follows = follows, .out = out}, NULL, err);
}
