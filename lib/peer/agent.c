/* SPDX-License-Identifier: BSD-3-Clause */
/* Accepts and authenticates clients. One without the token delays nobody, and reaches no NIC. */
#include "peer/agent.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"
#include "base/wall_clock.h"
#include "peer/session.h"
#include "peer/token.h"

#define MAX_CLIENTS 16
#define TIMEOUT_S 10
#define IDLE_WAIT_MS 200

enum state {
	CHALLENGED,
	SERVED,
	/*
	 * Closing with requests unread would reset the connection, and might lose our last message.
	 */
	CLOSING,
};

struct client {
	struct weir_channel channel;
	enum state state;
	double deadline_s; /* for the handshake, or for closing */
	struct weir_challenges challenges;
	char name[WEIR_SERVICE_TEXT_BYTES];
};

struct agent {
	const struct weir_agent_options *options;
	struct weir_peer_limits limits;
	struct weir_token token;
	int listener;
	struct client clients[MAX_CLIENTS];
	struct client *generator; /* the client being served; NULL when `session` is */
	struct weir_agent_session *session;
};

__attribute__((format(printf, 2, 3))) static void log_line(const struct agent *agent,
							   const char *format, ...)
{
	char *line;
	va_list args;

	va_start(args, format);
	if (agent->options->notice != NULL && vasprintf(&line, format, args) >= 0) {
		agent->options->notice(line);
		free(line);
	}
	va_end(args);
}

static void name_address(const struct sockaddr_storage *address, char name[WEIR_SERVICE_TEXT_BYTES])
{
	struct weir_service service = {.host = "?"};
	char port[sizeof("65535")] = "0";

	getnameinfo((const struct sockaddr *)address, sizeof(*address), service.host,
		    sizeof(service.host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	service.port = (uint16_t)strtoul(port, NULL, 10);
	weir_service_format(&service, name);
}

static int bind_to(struct agent *agent, const struct addrinfo *address)
{
	const int on = 1;

	agent->listener = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (agent->listener < 0)
		return -errno;
	setsockopt(agent->listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	if ((address->ai_family == AF_INET6 &&
	     setsockopt(agent->listener, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on)) != 0) ||
	    bind(agent->listener, address->ai_addr, address->ai_addrlen) != 0 ||
	    listen(agent->listener, MAX_CLIENTS) != 0)
		return -errno;
	return 0;
}

/* getaddrinfo() would take "0", which may be meant as a port, for every address of the machine. */
static bool is_shorthand(const char *host)
{
	return strchr(host, ':') == NULL && inet_pton(AF_INET, host, &(struct in_addr){0}) != 1;
}

static int start_listening(struct agent *agent, struct weir_error *err)
{
	const struct weir_service *service = &agent->options->address;
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
				       .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
	char name[WEIR_SERVICE_TEXT_BYTES], port[sizeof("65535")], size[WEIR_QUANTITY_BYTES];
	struct sockaddr_storage bound = {0};
	struct addrinfo *address;

	snprintf(port, sizeof(port), "%u", service->port);
	if (is_shorthand(service->host) || getaddrinfo(service->host, port, &hints, &address) != 0)
		return WEIR_FAIL(err, EINVAL, "cannot listen on \"%s\": it is not an IP address",
				 service->host);

	const int rc = bind_to(agent, address);

	freeaddrinfo(address);
	if (rc != 0)
		return WEIR_FAIL(err, -rc, "cannot listen on %s: %s",
				 weir_service_format(service, name), strerror(-rc));
	getsockname(agent->listener, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)});
	name_address(&bound, name);
	log_line(agent, "listening on %s, with up to %u queue pairs and %s of memory", name,
		 agent->limits.qps, weir_format_size((double)agent->limits.memory_bytes, size));
	return 0;
}

/* Offers no more than an ordinary user may pin. The NIC's queues are pinned too. */
static void heed_memory_lock(struct agent *agent)
{
	struct rlimit limit;

	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		return;
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
		limit.rlim_cur = limit.rlim_max;
	if (limit.rlim_cur / 4 * 3 >= agent->limits.memory_bytes)
		return;
	agent->limits.memory_bytes = limit.rlim_cur / 4 * 3;
	log_line(agent, "ulimit -l allows less memory than --max-memory");
}

static void end_session(struct agent *agent)
{
	weir_agent_session_destroy(agent->session);
	agent->session = NULL;
	agent->generator = NULL;
}

static void begin_closing(struct client *client)
{
	client->state = CLOSING;
	client->deadline_s = weir_wall_s() + TIMEOUT_S;
}

static void disconnect(struct agent *agent, struct client *client, const struct weir_error *why)
{
	struct weir_peer_message message = {.type = WEIR_PEER_ERROR};

	if (client->state == SERVED)
		end_session(agent);
	log_line(agent, "%s %s: %s", client->state == SERVED ? "gave up on" : "refused",
		 client->name, why->text);
	snprintf(message.text, sizeof(message.text), "%.*s", (int)sizeof(message.text) - 1,
		 why->text);
	weir_channel_send(&client->channel, &message);
	begin_closing(client);
}

static int admit(struct agent *agent, struct client *client, const struct weir_peer_message *proof,
		 struct weir_error *err)
{
	struct weir_peer_message welcome = {.type = WEIR_PEER_WELCOME,
					    .greeting.limits = agent->limits};

	if (proof->type != WEIR_PEER_PROOF)
		return WEIR_FAIL(err, EACCES, "the agent wants the token first");
	if (proof->greeting.version != WEIR_PEER_VERSION)
		return WEIR_FAIL(err, EPROTO, "the agent speaks version %d of the protocol, not %u",
				 WEIR_PEER_VERSION, proof->greeting.version);
	memcpy(client->challenges.generator, proof->greeting.nonce, WEIR_PEER_SECRET_BYTES);
	if (!weir_token_is_proved(&agent->token, WEIR_PROVER_GENERATOR, &client->challenges,
				  proof->greeting.proof))
		return WEIR_FAIL(err, EACCES, "the token is not the agent's");
	if (agent->generator != NULL)
		return WEIR_FAIL(err, EBUSY, "the agent is busy with %s", agent->generator->name);

	const int rc = weir_token_prove(&agent->token, WEIR_PROVER_AGENT, &client->challenges,
					welcome.greeting.proof, err);

	if (rc != 0)
		return rc;
	agent->session = weir_agent_session_create(&client->channel, &agent->limits);
	agent->generator = client;
	client->state = SERVED;
	weir_channel_send(&client->channel, &welcome);
	log_line(agent, "serving %s", client->name);
	return 0;
}

/* Returns 1 if the session is finished. Keepalives go out between slow requests. */
static int serve(struct agent *agent, struct client *client, struct weir_error *err)
{
	struct weir_peer_message request;
	int rc;

	weir_agent_session_poll(agent->session);
	while ((rc = weir_channel_receive(&client->channel, &request, err)) > 0 &&
	       (rc = weir_agent_session_handle(agent->session, &request, err)) == 0) {
		if (request.type == WEIR_PEER_POST)
			weir_agent_session_poll(agent->session);
		weir_channel_keep_alive(&client->channel);
	}
	weir_channel_keep_alive(&client->channel);
	return rc;
}

static void close_when_drained(struct client *client)
{
	char unread[4096];

	if (weir_channel_flush(&client->channel) == 0)
		shutdown(client->channel.socket, SHUT_WR);

	const ssize_t bytes = read(client->channel.socket, unread, sizeof(unread));

	if (bytes == 0 || (bytes < 0 && errno != EAGAIN) || weir_wall_s() > client->deadline_s)
		weir_channel_close(&client->channel);
}

static void serve_client(struct agent *agent, struct client *client)
{
	struct weir_peer_message message;
	struct weir_error why;
	int rc = 0;

	if (client->state == CHALLENGED) {
		weir_channel_flush(&client->channel);
		rc = weir_channel_receive(&client->channel, &message, &why);
		if (rc > 0)
			rc = admit(agent, client, &message, &why);
		else if (rc == 0 && weir_wall_s() > client->deadline_s)
			rc = WEIR_FAIL(&why, ETIMEDOUT, "no token came in time");
	}
	if (client->state == SERVED)
		rc = serve(agent, client, &why);
	if (rc > 0) {
		end_session(agent);
		log_line(agent, "finished with %s", client->name);
		begin_closing(client);
	} else if (rc < 0) {
		disconnect(agent, client, &why);
	}
	if (client->state == CLOSING)
		close_when_drained(client);
}

/* Finds a free slot. If there is none, it drops the unserved client whose deadline is first. */
static struct client *make_room(struct agent *agent)
{
	struct client *oldest = agent->clients + (agent->generator == agent->clients);

	for (struct client *client = agent->clients; client < agent->clients + MAX_CLIENTS;
	     client++) {
		if (!weir_channel_is_open(&client->channel))
			return client;
		if (client != agent->generator && client->deadline_s < oldest->deadline_s)
			oldest = client;
	}
	weir_channel_close(&oldest->channel);
	return oldest;
}

static void accept_client(struct agent *agent)
{
	struct weir_peer_message hello = {
		.type = WEIR_PEER_HELLO,
		.greeting = {.magic = WEIR_PEER_MAGIC, .version = WEIR_PEER_VERSION},
	};
	struct sockaddr_storage address = {0};
	struct weir_error why;
	const int socket = accept4(agent->listener, (struct sockaddr *)&address,
				   &(socklen_t){sizeof(address)}, SOCK_NONBLOCK | SOCK_CLOEXEC);

	if (socket < 0)
		return;

	struct client *client = make_room(agent);

	*client = (struct client){.deadline_s = weir_wall_s() + TIMEOUT_S};
	name_address(&address, client->name);
	if (weir_channel_open(&client->channel, socket, TIMEOUT_S) != 0)
		return;
	client->channel.other = "the generator";
	if (weir_challenge_draw(client->challenges.agent, &why) != 0) {
		disconnect(agent, client, &why);
		return;
	}
	memcpy(hello.greeting.nonce, client->challenges.agent, WEIR_PEER_SECRET_BYTES);
	weir_channel_send(&client->channel, &hello);
}

static void poll_once(struct agent *agent)
{
	struct pollfd wanted[1 + WEIR_SESSION_DESCRIPTORS + MAX_CLIENTS] = {
		{.fd = agent->listener, .events = POLLIN},
	};
	nfds_t count = 1 + WEIR_SESSION_DESCRIPTORS;

	weir_agent_session_descriptors(agent->session, &wanted[1]);
	for (unsigned int i = 0; i < MAX_CLIENTS; i++) {
		if (weir_channel_is_open(&agent->clients[i].channel))
			wanted[count++] = weir_channel_poll(&agent->clients[i].channel);
	}
	poll(wanted, count,
	     agent->generator != NULL ? weir_channel_wait_ms(&agent->generator->channel)
				      : IDLE_WAIT_MS);

	/* Serve the generator first: if it has left, the next client is not refused as busy. */
	if (agent->generator != NULL)
		serve_client(agent, agent->generator);
	for (struct client *client = agent->clients; client < agent->clients + MAX_CLIENTS;
	     client++) {
		if (weir_channel_is_open(&client->channel) && client != agent->generator)
			serve_client(agent, client);
	}
	if (wanted[0].revents != 0)
		accept_client(agent);
}

int weir_agent_serve(const struct weir_agent_options *options, struct weir_error *err)
{
	struct agent agent = {.options = options, .limits = options->limits, .listener = -1};
	int rc = weir_token_read(&agent.token, options->token_path, err);

	if (rc != 0)
		return rc;
	heed_memory_lock(&agent);
	rc = start_listening(&agent, err);
	while (rc == 0 && !*options->stop)
		poll_once(&agent);
	if (agent.generator != NULL) {
		struct client *generator = agent.generator;

		disconnect(&agent, generator, &(struct weir_error){"the agent was told to stop"});
		close_when_drained(generator);
	}
	for (unsigned int i = 0; i < MAX_CLIENTS; i++)
		weir_channel_close(&agent.clients[i].channel);
	if (agent.listener >= 0)
		close(agent.listener);
	weir_token_forget(&agent.token);
	return rc;
}
