/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/dial.h"

#include <glib.h>

#include "base/wall_clock.h"
#include "peer/tcp.h"
#include "peer/token.h"

struct call {
	struct weir_channel *channel;
	const struct weir_peer_spec *spec;
	const volatile sig_atomic_t *stop;
	struct weir_error *err;
};

static int check_stop(void *context)
{
	const struct call *call = context;

	return call->stop != NULL && *call->stop ? -EINTR : 0;
}

static int open_channel(struct call *call)
{
	const struct weir_tcp_patience patience = {weir_seconds(call->spec->timeout_ps), check_stop,
						   call};
	const int fd = weir_tcp_connect(&call->spec->address, &patience, call->err);

	if (fd == -ECONNREFUSED)
		g_strlcat(call->err->text, "; is weir peer running there?",
			  sizeof(call->err->text));
	if (fd < 0)
		return fd;
	return weir_channel_open(call->channel, fd, patience.timeout_s) == 0
		       ? 0
		       : WEIR_NO_MEMORY(call->err);
}

/* Waits for a message of this type. Keepalives do not extend the deadline. */
static int expect(struct call *call, enum weir_peer_type type, struct weir_peer_message *message)
{
	const double deadline_s = weir_wall_s() + weir_seconds(call->spec->timeout_ps);
	int rc;

	weir_channel_flush(call->channel);
	while ((rc = weir_channel_receive(call->channel, message, call->err)) == 0) {
		const bool is_late = weir_wall_s() > deadline_s;
		struct pollfd wanted = weir_channel_poll(call->channel);

		if (check_stop(call) != 0)
			return WEIR_FAIL(call->err, EINTR, "interrupted while waiting for it");
		poll(&wanted, 1, weir_channel_wait_ms(call->channel));
		if (is_late)
			return WEIR_FAIL(call->err, ETIMEDOUT, "it did not answer in time");
		weir_channel_flush(call->channel);
	}
	if (rc < 0)
		return rc;
	if (message->type == WEIR_PEER_ERROR)
		return WEIR_FAIL(call->err, EACCES, "%s", message->text);
	return message->type == type
		       ? 0
		       : WEIR_FAIL(call->err, EPROTO, "it sent an unexpected message");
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

	rc = rc ?: open_channel(&call);
	rc = rc ?: shake_hands(&call, &token, limits);
	weir_token_forget(&token);
	return rc;
}
