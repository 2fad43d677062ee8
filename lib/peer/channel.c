/* SPDX-License-Identifier: BSD-3-Clause */
#include "peer/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include <event2/buffer.h>

#include "base/units.h"
#include "base/wall_clock.h"

#define READ_BYTES 4096
/* A limit on unsent bytes, above the answers to all the requests that may be outstanding. */
#define MAX_QUEUE_BYTES (32 << 20)
#define KEEPALIVES_PER_TIMEOUT 5
#define LONGEST_WAIT_MS 100

int weir_channel_open(struct weir_channel *channel, int socket, double timeout_s)
{
	struct evbuffer *in = evbuffer_new(), *out = in != NULL ? evbuffer_new() : NULL;
	const double now_s = weir_wall_s();

	if (out == NULL) {
		if (in != NULL)
			evbuffer_free(in);
		close(socket);
		return -ENOMEM;
	}
	setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
	*channel = (struct weir_channel){.socket = socket,
					 .in = in,
					 .out = out,
					 .other = "it",
					 .timeout_s = timeout_s,
					 .last_rx_s = now_s,
					 .last_tx_s = now_s};
	return 0;
}

void weir_channel_close(struct weir_channel *channel)
{
	if (!weir_channel_is_open(channel))
		return;
	close(channel->socket);
	evbuffer_free(channel->in);
	evbuffer_free(channel->out);
	*channel = (struct weir_channel){0};
}

void weir_channel_send(struct weir_channel *channel, const struct weir_peer_message *message)
{
	uint8_t data[WEIR_PEER_MAX_BYTES];

	channel->overflowed = channel->overflowed ||
			      evbuffer_get_length(channel->out) > MAX_QUEUE_BYTES ||
			      evbuffer_add(channel->out, data, weir_peer_write(data, message)) != 0;
}

size_t weir_channel_flush(struct weir_channel *channel)
{
	struct evbuffer_iovec part;

	while (evbuffer_get_length(channel->out) > 0 &&
	       evbuffer_peek(channel->out, -1, NULL, &part, 1) > 0) {
		const ssize_t sent =
			send(channel->socket, part.iov_base, part.iov_len, MSG_NOSIGNAL);

		if (sent < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		/* The other end may have said why it hung up, so reading is what reports this. */
		evbuffer_drain(channel->out,
			       sent > 0 ? (size_t)sent : evbuffer_get_length(channel->out));
		channel->last_tx_s = weir_wall_s();
	}
	return evbuffer_get_length(channel->out);
}

size_t weir_channel_keep_alive(struct weir_channel *channel)
{
	if (evbuffer_get_length(channel->out) == 0 &&
	    weir_wall_s() - channel->last_tx_s >= channel->timeout_s / KEEPALIVES_PER_TIMEOUT)
		weir_channel_send(channel, &(struct weir_peer_message){.type = WEIR_PEER_BEAT});
	return weir_channel_flush(channel);
}

/* Returns 1 if it read anything. The clock is read first, so a stall of ours causes no timeout. */
static int read_more(struct weir_channel *channel, struct weir_error *err)
{
	const double now_s = weir_wall_s();
	const int bytes = evbuffer_read(channel->in, channel->socket, READ_BYTES);
	char text[WEIR_QUANTITY_BYTES];

	if (bytes > 0) {
		channel->last_rx_s = weir_wall_s();
		return 1;
	}
	if (bytes == 0 || errno == ECONNRESET)
		return WEIR_FAIL(err, EPIPE, "%s closed the connection", channel->other);
	if (errno != EAGAIN && errno != EINTR)
		return WEIR_FAIL(err, EIO, "the connection to %s failed: %s", channel->other,
				 strerror(errno));
	if (now_s - channel->last_rx_s > channel->timeout_s)
		return WEIR_FAIL(err, ETIMEDOUT, "%s has been silent for %s", channel->other,
				 weir_format_time(channel->timeout_s, text));
	return 0;
}

int weir_channel_receive(struct weir_channel *channel, struct weir_peer_message *message,
			 struct weir_error *err)
{
	if (channel->overflowed)
		return WEIR_FAIL(err, ENOBUFS, "%s does not read what it is sent", channel->other);
	/* One read at most, so that a flood of keepalives cannot keep the caller here. */
	for (bool has_read = false;;) {
		uint8_t data[WEIR_PEER_MAX_BYTES];
		const ssize_t held = evbuffer_copyout(channel->in, data, sizeof(data));
		int rc = weir_peer_parse(data, (size_t)MAX(held, 0), message);

		if (rc < 0)
			return WEIR_FAIL(err, EPROTO, "%s does not speak the protocol of weir peer",
					 channel->other);
		if (rc > 0) {
			evbuffer_drain(channel->in, (size_t)rc);
			if (message->type != WEIR_PEER_BEAT)
				return 1;
			continue;
		}
		rc = has_read ? 0 : read_more(channel, err);
		if (rc <= 0)
			return rc;
		has_read = true;
	}
}

struct pollfd weir_channel_poll(const struct weir_channel *channel)
{
	return (struct pollfd){
		.fd = channel->socket,
		.events = POLLIN | (evbuffer_get_length(channel->out) > 0 ? POLLOUT : 0),
	};
}

int weir_channel_wait_ms(const struct weir_channel *channel)
{
	return (int)MIN(1e3 * channel->timeout_s / KEEPALIVES_PER_TIMEOUT + 1, LONGEST_WAIT_MS);
}
