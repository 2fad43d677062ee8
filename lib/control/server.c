/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_common.h>

#include "base/text_file.h"
#include "base/wall_clock.h"
#include "control/lost.h"
#include "text/json_text.h"
#include "tls/listener.h"

#define MAX_HEADER_BYTES 8192
/* The most that one listener's clients, the newest aside, may leave unread in all. */
#define MAX_OUTPUT_BYTES (64 << 20)
#define MAX_STREAM_BACKLOG_BYTES (1 << 20)
#define PATIENCE_S 30
#define FLUSH_PASSES 64
#define HTTP_UNAUTHORIZED 401

/*
 * libevent 2.1 has no limit on connections, and does not say when one ends. So we make each one's
 * bufferevent and keep a reference: when its callbacks are gone, so is the connection.
 */
struct client {
	struct bufferevent *link;
	struct evhttp_request *stream; /* or NULL */
	struct evhttp_request *deferred; /* or NULL */
	double deferred_s; /* since when */
	uint64_t missed_lines;
	uint64_t asked; /* the listener's `count` when it connected or last made a request */
};

struct listener {
	struct weir_server *server;
	bool trusted;
	const struct weir_listener *api; /* or NULL */
	size_t body_bytes;
	struct evhttp *http;
	struct evconnlistener *socket; /* NULL once it has stopped */
	struct evhttp_bound_socket *bound;
	struct client clients[WEIR_SERVER_CLIENTS + 1];
	unsigned int client_count;
	uint64_t count;
};

struct weir_server {
	struct weir_event_loop *loop;
	struct listener listeners[2]; /* by whether it is trusted */
	weir_http_handler *handler;
	void *context;
	GHook *tidying;
};

static bool is_gone(const struct client *client)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(client->link, NULL, NULL, &on_event, NULL);
	return on_event == NULL;
}

static size_t unsent_bytes(const struct client *client)
{
	return evbuffer_get_length(bufferevent_get_output(client->link));
}

/* Closes a connection by faking a timeout, upon which libevent frees it. */
static void disconnect(const struct client *client)
{
	bufferevent_trigger_event(client->link, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
}

static void free_closed_clients(struct listener *listener)
{
	for (unsigned int i = listener->client_count; i-- > 0;) {
		struct client *client = &listener->clients[i];

		if (!is_gone(client))
			continue;
		/* A request that outlives its connection is left for us to end. */
		if (client->stream != NULL)
			evhttp_send_reply_end(client->stream);
		if (client->deferred != NULL)
			evhttp_send_reply(client->deferred, HTTP_SERVUNAVAIL, NULL, NULL);
		bufferevent_decref(client->link);
		*client = listener->clients[--listener->client_count];
	}
}

/* Disconnects the idlest client, if there are too many or too much is unread. True if it did. */
static bool make_room(struct listener *listener)
{
	const bool crowded = listener->client_count > WEIR_SERVER_CLIENTS;
	const struct client *oldest = NULL;
	size_t held_bytes = 0;

	for (unsigned int i = 0; i < listener->client_count; i++) {
		const struct client *client = &listener->clients[i];

		if (client->stream != NULL || client->asked == listener->count)
			continue;
		held_bytes += unsent_bytes(client);
		if ((crowded || unsent_bytes(client) > 0) &&
		    (oldest == NULL || client->asked < oldest->asked))
			oldest = client;
	}
	if (oldest == NULL || (!crowded && held_bytes <= MAX_OUTPUT_BYTES))
		return false;
	disconnect(oldest);
	return is_gone(oldest);
}

static void tidy(struct listener *listener)
{
	if (listener->socket == NULL)
		return;
	for (unsigned int i = 0; i < listener->client_count; i++) {
		const struct client *client = &listener->clients[i];

		/* libevent has no such limit: it reads on as it answers, and takes any chunk
		 * header. */
		if (evbuffer_get_length(bufferevent_get_input(client->link)) >
		    MAX_HEADER_BYTES + MAX(listener->body_bytes, WEIR_SERVER_BODY_BYTES))
			disconnect(client);
	}
	do
		free_closed_clients(listener);
	while (make_room(listener));
	if (listener->client_count <= WEIR_SERVER_CLIENTS)
		evconnlistener_enable(listener->socket);
}

/* Accepts one connection, and then stops accepting until tidy() has enforced the limits. */
static struct bufferevent *on_connection(struct event_base *base, void *argument)
{
	struct listener *listener = argument;
	struct bufferevent *link =
		listener->api != NULL ? weir_listener_link(listener->api, base, -1)
				      : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

	evconnlistener_disable(listener->socket);
	bufferevent_incref(link);
	listener->clients[listener->client_count++] =
		(struct client){.link = link, .asked = ++listener->count};
	return link;
}

/* Such as running out of descriptors. tidy() enables the socket again, so it does not spin. */
static void on_accept_error(struct evconnlistener *socket, __rte_unused void *argument)
{
	evconnlistener_disable(socket);
}

static struct client *find_client(struct listener *listener, struct evhttp_request *request,
				  unsigned int *streams)
{
	const struct bufferevent *link =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
	struct client *found = NULL;

	*streams = 0;
	for (unsigned int i = 0; i < listener->client_count; i++) {
		*streams += listener->clients[i].stream != NULL;
		if (listener->clients[i].link == link)
			found = &listener->clients[i];
	}
	return found;
}

static struct weir_http_request read_request(struct evhttp_request *request)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const enum evhttp_cmd_type command = evhttp_request_get_command(request);
	struct evbuffer *body = evhttp_request_get_input_buffer(request);
	const char *bytes = (const char *)evbuffer_pullup(body, -1);
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);

	return (struct weir_http_request){
		.method = command == EVHTTP_REQ_GET	? "GET"
			  : command == EVHTTP_REQ_POST	? "POST"
			  : command == EVHTTP_REQ_PATCH ? "PATCH"
							: "",
		.path = evhttp_uri_get_path(uri) ?: "",
		.query = evhttp_uri_get_query(uri),
		.body = bytes ?: "",
		.body_bytes = bytes != NULL ? evbuffer_get_length(body) : 0,
		.authorization = evhttp_find_header(headers, "Authorization"),
		.content_type = evhttp_find_header(headers, "Content-Type"),
		.host = evhttp_find_header(headers, "Host"),
		.origin = evhttp_find_header(headers, "Origin"),
	};
}

static void send_answer(struct client *client, struct evhttp_request *request,
			const struct weir_http_answer *answer, struct evbuffer *body)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", answer->type);
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (answer->allow != NULL)
		evhttp_add_header(headers, "Allow", answer->allow);
	/* So that each guess at the password costs a handshake. */
	if (answer->status == HTTP_UNAUTHORIZED) {
		evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
		evhttp_add_header(headers, "Connection", "close");
	}
	if (!answer->streams) {
		evhttp_send_reply(request, answer->status, NULL,
				  evhttp_request_get_command(request) != EVHTTP_REQ_HEAD ? body
											 : NULL);
		return;
	}
	client->stream = request;
	/* A stream's client sends nothing more, so it has no timeout. Its backlog is bounded. */
	bufferevent_set_timeouts(client->link, NULL, NULL);
	evhttp_send_reply_start(request, answer->status, NULL);
	evhttp_send_reply_chunk(request, body);
}

static void on_request(struct evhttp_request *request, void *argument)
{
	struct listener *listener = argument;
	struct weir_server *server = listener->server;
	struct weir_http_request asked = read_request(request);
	unsigned int streams;
	struct client *client = find_client(listener, request, &streams);
	struct evbuffer *body = evbuffer_new();
	char *text = NULL;
	size_t bytes = 0;
	struct weir_http_answer answer = {.body = open_memstream(&text, &bytes)};

	asked.trusted = listener->trusted;
	asked.may_stream = streams < WEIR_SERVER_STREAMS;
	if (client != NULL && g_steal_pointer(&client->deferred) != NULL)
		asked.waited_s = weir_wall_s() - client->deferred_s;
	if (answer.body != NULL) {
		server->handler(server->context, &asked, &answer);
		text = weir_text_close(answer.body, &text);
	}
	if (client != NULL && answer.is_deferred) {
		client->deferred = request;
		client->deferred_s = weir_wall_s() - asked.waited_s;
	} else if (client != NULL && text != NULL) {
		evbuffer_add(body, text, bytes);
		client->asked = ++listener->count;
		send_answer(client, request, &answer, body);
	} else {
		evhttp_send_error(request, HTTP_INTERNAL, NULL);
	}
	free(text);
	evbuffer_free(body);
	event_base_loopbreak(server->loop->base);
}

void weir_server_retry(struct weir_server *server)
{
	for (struct listener *listener = server->listeners; listener < server->listeners + 2;
	     listener++) {
		for (unsigned int i = 0; i < listener->client_count; i++) {
			const struct client *client = &listener->clients[i];

			if (client->deferred != NULL && !is_gone(client))
				on_request(client->deferred, listener);
		}
	}
}

static void tidy_listeners(void *context)
{
	struct weir_server *server = context;

	tidy(&server->listeners[0]);
	tidy(&server->listeners[1]);
}

struct weir_server *weir_server_create(struct weir_event_loop *loop, weir_http_handler *handler,
				       void *context)
{
	struct weir_server *server = g_new0(struct weir_server, 1);

	/* Like our own, libevent's allocations end the process if they fail. */
	event_set_mem_functions(g_malloc, g_realloc, g_free);
	*server = (struct weir_server){.loop = loop, .handler = handler, .context = context};
	server->tidying = g_hook_alloc(&loop->after_events);
	server->tidying->func = tidy_listeners;
	server->tidying->data = server;
	g_hook_append(&loop->after_events, server->tidying);
	return server;
}

void weir_server_accept(struct weir_server *server, int fd, bool trusted)
{
	struct listener *listener = &server->listeners[trusted];
	struct evconnlistener *socket =
		evconnlistener_new(server->loop->base, NULL, NULL,
				   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);

	*listener = (struct listener){server, trusted, .http = evhttp_new(server->loop->base),
				      .socket = socket,
				      .body_bytes = trusted ? WEIR_SERVER_BODY_BYTES : 0};
	listener->bound = evhttp_bind_listener(listener->http, socket);
	evconnlistener_set_error_cb(socket, on_accept_error);
	evhttp_set_max_headers_size(listener->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(listener->http, (ev_ssize_t)listener->body_bytes);
	evhttp_set_timeout(listener->http, PATIENCE_S);
	evhttp_set_allowed_methods(listener->http, UINT16_MAX);
	evhttp_set_bevcb(listener->http, on_connection, listener);
	evhttp_set_gencb(listener->http, on_request, listener);
}

void weir_server_accept_api(struct weir_server *server, struct weir_listener *api,
			    size_t body_bytes)
{
	struct listener *listener = &server->listeners[false];

	weir_server_accept(server, weir_listener_take_socket(api), false);
	listener->api = api;
	listener->body_bytes = body_bytes;
	evhttp_set_max_body_size(listener->http, (ev_ssize_t)body_bytes);
	/* Reads a body that is too long to its end, so that the client hears why it is refused. */
	evhttp_set_flags(listener->http, EVHTTP_SERVER_LINGERING_CLOSE);
}

static void send_line(struct client *client, const char *line)
{
	if (unsent_bytes(client) >= MAX_STREAM_BACKLOG_BYTES) {
		client->missed_lines++;
		return;
	}

	struct evbuffer *chunk = evbuffer_new();

	if (client->missed_lines > 0)
		evbuffer_add_printf(chunk, WEIR_LOST_LINE, client->missed_lines);
	client->missed_lines = 0;
	evbuffer_add(chunk, line, strlen(line));
	evhttp_send_reply_chunk(client->stream, chunk);
	evbuffer_free(chunk);
}

void weir_server_broadcast(struct weir_server *server, const char *line)
{
	struct listener *listener = &server->listeners[true];

	for (unsigned int i = 0; i < listener->client_count; i++) {
		if (listener->clients[i].stream != NULL)
			send_line(&listener->clients[i], line);
	}
}

/* Closes the socket, and ends the streams. No further request reaches the handler. */
static void stop_serving(struct listener *listener)
{
	if (listener->socket == NULL)
		return;
	evhttp_del_accept_socket(listener->http, listener->bound);
	listener->socket = NULL;
	evhttp_set_gencb(listener->http, NULL, NULL);
	for (unsigned int i = 0; i < listener->client_count; i++) {
		struct client *client = &listener->clients[i];

		if (client->stream != NULL)
			evhttp_send_reply_end(client->stream);
		else if (unsent_bytes(client) == 0 && client->deferred == NULL)
			disconnect(client);
		client->stream = NULL;
	}
}

static void stop_and_flush(struct weir_server *server)
{
	stop_serving(&server->listeners[0]);
	stop_serving(&server->listeners[1]);
	for (int i = 0; i < FLUSH_PASSES && server->listeners[false].api == NULL; i++)
		event_base_loop(server->loop->base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

void weir_server_stop(struct weir_server *server)
{
	if (server == NULL)
		return;
	stop_and_flush(server);
	for (struct listener *listener = server->listeners; listener < server->listeners + 2;
	     listener++) {
		for (unsigned int i = 0; i < listener->client_count; i++) {
			if (listener->clients[i].deferred == NULL)
				disconnect(&listener->clients[i]);
		}
	}
}

void weir_server_destroy(struct weir_server *server)
{
	if (server == NULL)
		return;
	stop_and_flush(server);
	for (int i = 0; i < 2; i++) {
		if (server->listeners[i].http != NULL)
			evhttp_free(server->listeners[i].http);
		free_closed_clients(&server->listeners[i]);
	}
	g_hook_destroy_link(&server->loop->after_events, server->tidying);
	g_free(server);
}

json_t *weir_http_request_json(const struct weir_http_request *request, json_error_t *error)
{
	g_autofree char *text = NULL;
	struct weir_error unused;

	/* Only a byte order mark begins with such a byte. Any other body keeps every character. */
	if (request->body_bytes > 0 && (unsigned char)request->body[0] >= 0xef &&
	    weir_text_read_bytes(request->body, request->body_bytes, &text, &unused) == 0)
		return json_loads(text, JSON_REJECT_DUPLICATES, error);
	return json_loadb(request->body, request->body_bytes, JSON_REJECT_DUPLICATES, error);
}
