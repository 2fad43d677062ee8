/* SPDX-License-Identifier: BSD-3-Clause */
#include "bgp/vty.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/unix_socket.h"

/* An answer ends with three zeros and a status. */
#define TRAILER_BYTES 4
#define MAX_REPLY_BYTES (64 << 20)

bool weir_vty_open(struct weir_vty *vty, const char *path)
{
	if (!weir_vty_is_open(vty) && (vty->fd = weir_unix_connect(path, SOCK_STREAM)) >= 0)
		vty->reply = g_string_new(NULL);
	return weir_vty_is_open(vty);
}

void weir_vty_close(struct weir_vty *vty)
{
	if (!weir_vty_is_open(vty))
		return;
	close(vty->fd);
	g_string_free(vty->reply, true);
	*vty = (struct weir_vty){0};
}

void weir_vty_ask(struct weir_vty *vty, const char *command)
{
	if (weir_vty_is_open(vty) && !vty->is_asking)
		vty->is_asking = send(vty->fd, command, strlen(command) + 1, MSG_NOSIGNAL) > 0;
}

json_t *weir_vty_read(struct weir_vty *vty)
{
	GString *reply = vty->reply;
	char part[16384];
	ssize_t bytes;

	if (!weir_vty_is_open(vty))
		return NULL;
	while ((bytes = read(vty->fd, part, sizeof(part))) > 0 && reply->len < MAX_REPLY_BYTES)
		g_string_append_len(reply, part, bytes);
	if (bytes >= 0 || errno != EAGAIN) {
		weir_vty_close(vty);
		return NULL;
	}
	if (reply->len < TRAILER_BYTES || reply->str[reply->len - TRAILER_BYTES] != '\0')
		return NULL;

	json_t *answer = json_loadb(reply->str, reply->len - TRAILER_BYTES, 0, NULL);

	g_string_truncate(reply, 0);
	vty->is_asking = false;
	return answer ?: json_null();
}
