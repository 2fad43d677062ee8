/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/dial.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/wall_clock.h"
#include "peer/token.h"

struct call {
	struct weir_channel *channel;
	const struct weir_peer_spec *spec;
	const volatile sig_atomic_t *stop;
	double deadline_s;
	struct weir_error *err;
};

static void set_deadline(struct call *call)
{
	call->deadline_s = weir_wall_s() + weir_seconds(call->spec->timeout_ps);
}

/* Returns 1 if the socket is ready, 0 if it is not yet, -ETIMEDOUT or -EINTR. */
static int await(const struct call *call, struct pollfd wanted)
{
	const double now_s = weir_wall_s();

	if (call->stop != NULL && *call->stop)
		return -EINTR;
	if (poll(&wanted, 1, weir_channel_wait_ms(call->channel)) > 0)
		return 1;
	return now_s > call->deadline_s ? -ETIMEDOUT : 0;
}

static int connect_to(struct call *call, const struct addrinfo *address)
{
	const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int rc =
		fd >= 0 ? weir_channel_open(call->channel, fd, weir_seconds(call->spec->timeout_ps))
			: -errno;
	int failure = 0;

	if (rc != 0)
		return rc;
	if (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)
		return -errno;
	set_deadline(call);
	while ((rc = await(call, (struct pollfd){.fd = fd, .events = POLLOUT})) == 0)
		continue;
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
	return rc < 0 ? rc : -failure;
}

static int connect_to_any(struct call *call)
{
	const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	struct addrinfo *addresses;
	char port[sizeof("65535")];

	snprintf(port, sizeof(port), "%u", call->spec->address.port);

	int rc = getaddrinfo(call->spec->address.host, port, &hints, &addresses);

	if (rc != 0)
		return WEIR_FAIL(call->err, EINVAL, "cannot look up its name: %s",
				 gai_strerror(rc));
	for (const struct addrinfo *address = addresses; address != NULL;
	     address = address->ai_next) {
		weir_channel_close(call->channel);
		rc = connect_to(call, address);
		if (rc == 0 || rc == -EINTR)
			break;
	}
	freeaddrinfo(addresses);
	if (rc == 0)
		return 0;
	return WEIR_FAIL(call->err, -rc, "cannot connect: %s%s", strerror(-rc),
			 rc == -ECONNREFUSED ? "; is weir peer running there?" : "");
}

/* Waits for a message of this type. Keepalives do not extend the deadline. */
static int expect(struct call *call, enum weir_peer_type type, struct weir_peer_message *message)
{
	int rc;

	set_deadline(call);
	weir_channel_flush(call->channel);
	while ((rc = weir_channel_receive(call->channel, message, call->err)) == 0) {
		const bool is_late = weir_wall_s() > call->deadline_s;

		if (await(call, weir_channel_poll(call->channel)) == -EINTR)
			return WEIR_FAIL(call->err, EINTR, "interrupted while waiting for it");
		if (is_late)
			return WEIR_FAIL(call->err, ETIMEDOUT, "it did not answer in time");
		weir_channel_flush(call->channel);
	}
	if (rc < 0)
		return rc;
	if (message->type == WEIR_PEER_ERROR)
		return WEIR_FAIL(call->err, EACCES, "%s", message->text);
	return message->type == type ? 0 : WEIR_FAIL(call->err, EPROTO, "it spoke out of turn");
}

static int shake_hands(struct call *call, const struct weir_token *token,
		       struct weir_peer_limits *limits)
{
	struct weir_peer_message message;
	struct weir_peer_greeting *greeting = &message.greeting;
	struct weir_challenges challenges;
	int rc = expect(call, WEIR_PEER_HELLO, &message);

	if (rc != 0)
		return rc;
	if (greeting->version != WEIR_PEER_VERSION)
		return WEIR_FAIL(call->err, EPROTO,
				 "it speaks version %u of the protocol, and this weir version %d",
				 greeting->version, WEIR_PEER_VERSION);
	memcpy(challenges.agent, greeting->nonce, sizeof(challenges.agent));
	rc = weir_challenge_draw(challenges.generator, call->err);
	rc = rc
		     ?: weir_token_prove(token, WEIR_PROVER_GENERATOR, &challenges, greeting->proof,
					 call->err);
	if (rc != 0)
		return rc;
	message.type = WEIR_PEER_PROOF;
	memcpy(greeting->nonce, challenges.generator, sizeof(challenges.generator));
	weir_channel_send(call->channel, &message);
	rc = expect(call, WEIR_PEER_WELCOME, &message);
	if (rc != 0)
		return rc;
	if (!weir_token_is_proved(token, WEIR_PROVER_AGENT, &challenges, greeting->proof))
		return WEIR_FAIL(call->err, EACCES, "it does not have the token");
	*limits = greeting->limits;
	return 0;
}

int weir_peer_dial(struct weir_channel *channel, const struct weir_peer_spec *spec,
		   const volatile sig_atomic_t *stop, struct weir_peer_limits *limits,
		   struct weir_error *err)
{
	struct call call = {.channel = channel, .spec = spec, .stop = stop, .err = err};
	struct weir_token token;
	int rc = weir_token_read(&token, spec->token_path, err);

	rc = rc ?: connect_to_any(&call);
	rc = rc ?: shake_hands(&call, &token, limits);
	weir_token_forget(&token);
	return rc;
}
