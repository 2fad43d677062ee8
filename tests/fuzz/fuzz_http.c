/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What clients do to the HTTP server, as parts for callers_act(). Even callers are trusted. The
 * letter 'b' broadcasts a line to the streams. Whatever they did, a newcomer is then answered.
 */
#include <signal.h>

#include "callers.h"
#include "control/server.h"

#define MAX_PARTS 64
/* A turn lets one caller in at each door, and answers one request. */
#define TURNS_PER_PART 3
#define MAX_TURNS 10000
#define LONG_ANSWER_BYTES 300000
#define NEWCOMER (CALLERS - 1)
#define GOOD "HTTP/1.1 200 "

static unsigned int answered;

static void answer(__attribute__((unused)) void *context, const struct weir_http_request *request,
		   struct weir_http_answer *answer)
{
	CHECK(request->body_bytes <= (request->trusted ? WEIR_SERVER_BODY_BYTES : 0));
	answer->status = 200;
	answer->type = "text/plain";
	answer->streams =
		request->trusted && request->may_stream && strcmp(request->path, "/stream") == 0;
	fprintf(answer->body, "%s %s %s\n", request->method, request->path, request->query ?: "");
	fwrite(request->body, 1, request->body_bytes, answer->body);
	if (strcmp(request->path, "/long") == 0)
		fprintf(answer->body, "%*s", LONG_ANSWER_BYTES, "");
	answered++;
}

static struct weir_event_loop loop;

static void take_turns(unsigned int turns)
{
	while (turns-- > 0)
		weir_event_loop_run(&loop, 0);
}

static void check_newcomer(void)
{
	static const char request[] = "GET / HTTP/1.1\r\n\r\n";
	const uint8_t hang_up[] = {'0' + NEWCOMER, 'c'};
	char text[sizeof(GOOD)] = "";

	take_turns(CALLERS / DOORS);
	callers_act((struct bytes){hang_up, sizeof(hang_up)});
	caller_say(NEWCOMER, (struct bytes){(const uint8_t *)request, sizeof(request) - 1});
	for (unsigned int i = 0; i < MAX_TURNS && text[0] == '\0'; i++) {
		weir_event_loop_run(&loop, i < CALLERS ? 0 : 1000);
		caller_hear(NEWCOMER, text, strlen(GOOD));
	}
	CHECK(strcmp(text, GOOD) == 0);
}

static bool run(struct bytes input)
{
	struct weir_server *server;
	struct weir_error err;

	answered = 0;
	must(weir_event_loop_init(&loop, &err), &err);
	server = weir_server_create(&loop, answer, NULL);
	weir_server_accept(server, open_door(), true);
	weir_server_accept(server, open_door(), false);
	for (unsigned int i = 0; i < MAX_PARTS && input.at != NULL; i++) {
		const struct bytes part = next_part(&input);

		callers_act(part);
		if (letter_of(part) == 'b')
			weir_server_broadcast(server, "a line\n");
		take_turns(letter_of(part) == 'w' ? CALLERS / DOORS : TURNS_PER_PART);
	}
	check_newcomer();
	weir_server_destroy(server);
	weir_event_loop_free(&loop);
	dismiss_callers();
	return answered > 1;
}

static void start(void)
{
	signal(SIGPIPE, SIG_IGN);
}

static void seed(void)
{
	ADD_SEED("1sGET /metrics?only=a%%20b HTTP/1.1\r\nHost: weir\r\n\r\n" SEPARATOR
		 "1h" SEPARATOR
		 "1sHEAD http://weir/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\n" SEPARATOR "1c");
	ADD_SEED("0sPOST /set HTTP/1.1\r\nContent-Length: 4\r\nExpect: "
		 "100-continue\r\n\r\n" SEPARATOR
		 "0s{}\r\nGET /long HTTP/1.1\r\nConnection: close\r\n\r\n" SEPARATOR "0e" SEPARATOR
		 "0h");
	ADD_SEED("0sPOST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n" SEPARATOR
		 "0s0\r\nTrailer: a\r\n b\r\n\r\n");
	ADD_SEED("0sGET /stream HTTP/1.1\r\n\r\n" SEPARATOR
		 "2sGET /stream HTTP/1.0\r\n\r\n" SEPARATOR "0b" SEPARATOR "2c" SEPARATOR
		 "0b" SEPARATOR "0sGET / HTTP/1.1\r\n\r\n");
	ADD_SEED("3sGET /long HTTP/1.1\r\n\r\n" SEPARATOR "0sGET /stream HTTP/1.1\r\n\r\n" SEPARATOR
		 "0w" SEPARATOR "0b");
}

const struct target target = {.start = start, .seed = seed, .run = run};
