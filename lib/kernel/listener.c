/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/listener.h"

#include <event2/event.h>
#include <linux/nexthop.h>

#include "ethdev/netlink.h"
#include "kernel/devices.h"
#include "os/system.h"

/* For some 30,000 routes. After more than that, a dump is as quick as reading them one by one. */
#define SOCKET_BYTES (16 << 20)
/* The most datagrams that are read before other events get a turn. */
#define BATCH_DATAGRAMS 2048

/* Linux makes no longer datagram of a dump. */
union datagram {
	struct nlmsghdr header;
	char bytes[32768];
};

/* Applies the notifications that are waiting; or while the tables are stale, discards them. */
static void read_notifications(struct weir_kernel_listener *listener, unsigned int most)
{
	union datagram datagram;

	while (most-- > 0) {
		const ssize_t bytes =
			mnl_socket_recvfrom(listener->notifications, &datagram, sizeof(datagram));

		if (bytes < 0 && errno != ENOBUFS && errno != ENOSPC)
			return;
		if (bytes < 0) {
			listener->overruns++;
			listener->tables.is_stale = true;
		} else if (!listener->tables.is_stale) {
			weir_kernel_tables_read(&listener->tables, &datagram, (size_t)bytes);
		}
	}
}

static void on_readable(G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short events,
			void *listener)
{
	read_notifications(listener, BATCH_DATAGRAMS);
}

/* Linux makes each part of a dump as the one before is read, so this never waits. */
static bool dump(struct weir_kernel_listener *listener, uint16_t type, size_t header_bytes)
{
	union datagram datagram;
	struct nlmsghdr *request = mnl_nlmsg_put_header(&datagram);
	int rc = 1;

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
	mnl_nlmsg_put_extra_header(request, header_bytes);
	if (mnl_socket_sendto(listener->dumps, request, request->nlmsg_len) < 0)
		return false;
	while (rc > 0) {
		const ssize_t bytes =
			mnl_socket_recvfrom(listener->dumps, &datagram, sizeof(datagram));

		rc = bytes < 0
			     ? -errno
			     : weir_kernel_tables_read(&listener->tables, &datagram, (size_t)bytes);
	}
	return rc == 0;
}

/*
 * Notifications from before the dump are discarded. Those from during it are applied after it,
 * which mends whatever it read too early.
 */
bool weir_kernel_listener_sync(struct weir_kernel_listener *listener)
{
	struct weir_kernel_tables *tables = &listener->tables;

	if (!tables->is_stale)
		return true;
	read_notifications(listener, UINT_MAX);
	weir_kernel_tables_clear(tables);
	if (!dump(listener, RTM_GETNEXTHOP, sizeof(struct nhmsg)) ||
	    !dump(listener, RTM_GETROUTE, sizeof(struct rtmsg)) ||
	    !dump(listener, RTM_GETNEIGH, sizeof(struct ndmsg)))
		tables->is_stale = true;
	read_notifications(listener, BATCH_DATAGRAMS);
	return !tables->is_stale;
}

int weir_kernel_listener_open(struct weir_kernel_listener *listener, struct event_base *base,
			      struct weir_error *err)
{
	int groups[] = {RTNLGRP_LINK, RTNLGRP_NEIGH, RTNLGRP_IPV4_ROUTE, RTNLGRP_IPV6_ROUTE,
			RTNLGRP_NEXTHOP};

	weir_kernel_tables_init(&listener->tables);
	if ((listener->notifications = weir_kernel_open_netlink()) == NULL ||
	    (listener->dumps = weir_kernel_open_netlink()) == NULL)
		return WEIR_FAIL_ERRNO(err, "cannot open a netlink socket");
	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
		if (mnl_socket_setsockopt(listener->notifications, NETLINK_ADD_MEMBERSHIP,
					  &groups[i], sizeof(groups[i])) != 0)
			return WEIR_FAIL_ERRNO(err, "cannot follow Linux's routes and next hops");
	}

	const int fd = mnl_socket_get_fd(listener->notifications);

	/* A smaller buffer only overruns sooner. */
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){SOCKET_BYTES}, sizeof(int));
	listener->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, listener);
	return listener->readable == NULL || event_add(listener->readable, NULL) != 0
		       ? WEIR_NO_MEMORY(err)
		       : 0;
}

void weir_kernel_listener_close(struct weir_kernel_listener *listener)
{
	g_clear_pointer(&listener->readable, event_free);
	g_clear_pointer(&listener->notifications, mnl_socket_close);
	g_clear_pointer(&listener->dumps, mnl_socket_close);
	weir_kernel_tables_free(&listener->tables);
}
