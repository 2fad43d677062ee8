/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/offloads.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/ethtool.h>
#include <linux/net_namespace.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_string_fns.h>

#include "ethdev/netlink.h"
#include "os/system.h"

/* An interface, and a socket of its namespace through which to ask about it. */
struct handle {
	int socket;
	char name[IF_NAMESIZE];
};

static bool ethtool(const struct handle *handle, void *command)
{
	struct ifreq request = {.ifr_data = command};

	rte_strscpy(request.ifr_name, handle->name, sizeof(request.ifr_name));
	return ioctl(handle->socket, SIOCETHTOOL, &request) == 0;
}

static bool is_on(const struct handle *handle, uint32_t get)
{
	struct ethtool_value value = {.cmd = get};

	return ethtool(handle, &value) && value.data != 0;
}

static bool turn(const struct handle *handle, uint32_t set, bool on)
{
	return ethtool(handle, &(struct ethtool_value){.cmd = set, .data = on});
}

/* For ioctl(), which works on any socket and acts in that socket's namespace. */
static int route_socket(void)
{
	return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
}

static struct handle open_handle(const char *interface)
{
	struct handle handle = {.socket = route_socket()};

	rte_strscpy(handle.name, interface, sizeof(handle.name));
	return handle;
}

/* A 32-bit attribute of the kernel's answer, whose family's header has `header_bytes`; or -1. */
static int32_t ask_number(const struct nlmsghdr *request, size_t header_bytes, uint16_t type)
{
	union weir_netlink_message answer;

	if (weir_netlink_ask(request, &answer) != 0)
		return -1;

	const struct nlattr *number = weir_netlink_find(&answer.header, header_bytes, type);

	if (number == NULL || mnl_attr_validate(number, MNL_TYPE_U32) != 0)
		return -1;
	return (int32_t)mnl_attr_get_u32(number);
}

static int32_t link_attribute(const char *interface, uint16_t type)
{
	union weir_netlink_message message = {.bytes = ""};
	struct nlmsghdr *request = mnl_nlmsg_put_header(&message);
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(request, sizeof(*link));

	request->nlmsg_type = RTM_GETLINK;
	request->nlmsg_flags = NLM_F_REQUEST;
	link->ifi_index = (int)if_nametoindex(interface);
	return ask_number(request, sizeof(*link), type);
}

/* The number by which our namespace knows the one that is open as `namespace`, or -1. */
static int32_t namespace_id(int namespace)
{
	union weir_netlink_message message = {.bytes = ""};
	struct nlmsghdr *request = mnl_nlmsg_put_header(&message);

	request->nlmsg_type = RTM_GETNSID;
	request->nlmsg_flags = NLM_F_REQUEST;
	mnl_nlmsg_put_extra_header(request, sizeof(struct rtgenmsg));
	mnl_attr_put_u32(request, NETNSA_FD, (uint32_t) namespace);
	return ask_number(request, sizeof(struct rtgenmsg), NETNSA_NSID);
}

/* Linux gives only a namespace's number, so look among the named ones and those of processes. */
static int open_namespace(int32_t id)
{
	glob_t paths = {0};
	int found = -1;

	glob("{/run/netns/*,/proc/[0-9]*/ns/net}", GLOB_BRACE | GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; found < 0 && i < paths.gl_pathc; i++) {
		const int namespace = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		if (namespace >= 0 && namespace_id(namespace) == id)
			found = namespace;
		else if (namespace >= 0)
			close(namespace);
	}
	globfree(&paths);
	return found;
}

struct visit {
	int namespace;
	int socket;
};

/* A socket stays in the namespace that it was made in. */
static void *make_socket_inside(void *context)
{
	struct visit *visit = context;

	if (setns(visit->namespace, CLONE_NEWNET) == 0)
		visit->socket = route_socket();
	return NULL;
}

/* A thread of its own enters the namespace, so that no other can be left there. */
static int socket_in_namespace(int32_t id)
{
	struct visit visit = {.namespace = open_namespace(id), .socket = -1};
	pthread_t thread;

	if (visit.namespace < 0)
		return -1;
	if (pthread_create(&thread, NULL, make_socket_inside, &visit) == 0)
		pthread_join(thread, NULL);
	close(visit.namespace);
	return visit.socket;
}

/* Its socket is -1 if the interface is no veth, or its far end is out of reach. */
static struct handle open_veth_peer(const struct handle *handle)
{
	struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
	struct handle peer = {.socket = -1};

	if (!ethtool(handle, &driver) || strcmp(driver.driver, "veth") != 0)
		return peer;

	struct ifreq request = {.ifr_ifindex = link_attribute(handle->name, IFLA_LINK)};
	const int32_t id = link_attribute(handle->name, IFLA_LINK_NETNSID);

	peer.socket = id < 0 ? route_socket() : socket_in_namespace(id);
	if (ioctl(peer.socket, SIOCGIFNAME, &request) == 0)
		rte_strscpy(peer.name, request.ifr_name, sizeof(peer.name));
	return peer;
}

static void close_handles(const struct handle *own, const struct handle *peer)
{
	if (own->socket >= 0)
		close(own->socket);
	if (peer->socket >= 0)
		close(peer->socket);
}

/* Turning checksum offload off turns TSO off too. */
int weir_offloads_turn_off(const char *interface, struct weir_offloads *offloads,
			   struct weir_error *err)
{
	const struct handle own = open_handle(interface), peer = open_veth_peer(&own);
	int rc = 0;

	*offloads = (struct weir_offloads){
		.gro = is_on(&own, ETHTOOL_GGRO),
		.peer_checksums = is_on(&peer, ETHTOOL_GTXCSUM),
	};
	if (offloads->gro && !turn(&own, ETHTOOL_SGRO, false))
		rc = WEIR_FAIL_ERRNO(err, "cannot do the equivalent of ethtool -K %s gro off",
				     own.name);
	else if (offloads->peer_checksums && !turn(&peer, ETHTOOL_STXCSUM, false))
		rc = WEIR_FAIL_ERRNO(
			err, "at its far end, cannot do the equivalent of ethtool -K %s tx off",
			peer.name);
	close_handles(&own, &peer);
	return rc;
}

/* The handles are not kept meanwhile, since a socket would keep a deleted namespace alive. */
void weir_offloads_restore(const char *interface, const struct weir_offloads *offloads)
{
	if (!offloads->gro && !offloads->peer_checksums)
		return;

	const struct handle own = open_handle(interface), peer = open_veth_peer(&own);

	if (offloads->gro)
		turn(&own, ETHTOOL_SGRO, true);
	if (offloads->peer_checksums)
		turn(&peer, ETHTOOL_STXCSUM, true);
	close_handles(&own, &peer);
}
