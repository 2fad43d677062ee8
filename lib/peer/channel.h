/* SPDX-License-Identifier: BSD-3-Clause */
/* Messages over a non-blocking TCP connection, with keepalives and a timeout. */
#pragma once

#include <poll.h>

#include "base/error.h"
#include "peer/protocol.h"

struct evbuffer;

/* All zeros while it is closed. */
struct weir_channel {
	int socket;
	struct evbuffer *in;
	struct evbuffer *out;
	const char *other; /* what errors call the other end: "it", unless this is changed */
	double timeout_s;
	double last_rx_s;
	double last_tx_s;
	bool overflowed;
};

/* Takes over a socket that does not block, even if it fails. Returns 0 or -ENOMEM. */
int weir_channel_open(struct weir_channel *channel, int socket, double timeout_s);
void weir_channel_close(struct weir_channel *channel);

static inline bool weir_channel_is_open(const struct weir_channel *channel)
{
	return channel->in != NULL;
}

/* Queues a message. A failure to send shows when the channel is next read. */
void weir_channel_send(struct weir_channel *channel, const struct weir_peer_message *message);
/* Writes as much of the queue as the socket takes. Returns how many bytes are left. */
size_t weir_channel_flush(struct weir_channel *channel);
/* The same, after queueing a BEAT if one is due. */
size_t weir_channel_keep_alive(struct weir_channel *channel);

/*
 * Returns 1 with a message other than a BEAT, or 0 if none has come. Fails with -EPIPE if the
 * other end has hung up, -ETIMEDOUT if it is silent, and -EPROTO.
 */
int weir_channel_receive(struct weir_channel *channel, struct weir_peer_message *message,
			 struct weir_error *err);

/* What to poll() for, once weir_channel_receive() has returned 0. */
struct pollfd weir_channel_poll(const struct weir_channel *channel);
/* The longest that such a poll() may wait, for keepalives to be on time. */
int weir_channel_wait_ms(const struct weir_channel *channel);
