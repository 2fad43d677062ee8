/* SPDX-License-Identifier: BSD-3-Clause */
#include "kernel/devices.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* After <net/if.h>, with which it otherwise clashes. */
#include <linux/if.h>

#include "ethdev/netlink.h"
#include "os/system.h"
#include "spec/prefix.h"

#define VXLAN_UDP_PORT 4789

int weir_kernel_add_tap(const char *name, int *index, struct weir_error *err)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
	const int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return WEIR_FAIL_ERRNO(err, "cannot open /dev/net/tun");
	g_strlcpy(request.ifr_name, name, sizeof(request.ifr_name));
	if (ioctl(fd, TUNSETIFF, &request) != 0 || (*index = (int)if_nametoindex(name)) == 0) {
		const int rc = WEIR_FAIL_ERRNO(err, "cannot make the TAP %s", name);

		close(fd);
		return rc;
	}
	return fd;
}

struct mnl_socket *weir_kernel_open_netlink(void)
{
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (netlink != NULL && mnl_socket_bind(netlink, 0, MNL_SOCKET_AUTOPID) != 0)
		g_clear_pointer(&netlink, mnl_socket_close);
	return netlink;
}

/* Begins a request in a buffer of zeros, and returns the header of its family. */
static void *begin(union weir_netlink_message *request, uint16_t type, uint16_t flags,
		   size_t header_bytes)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(request);

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return mnl_nlmsg_put_extra_header(header, header_bytes);
}

static int submit(const union weir_netlink_message *request, const char *action, const char *object,
		  struct weir_error *err)
{
	union weir_netlink_message answer;
	const int rc = weir_netlink_ask(&request->header, &answer);

	return rc != 0 ? WEIR_FAIL(err, -rc, "cannot %s %s: %s", action, object, strerror(-rc)) : 0;
}

/* It fails only for a device that has been deleted, so its answer is read and ignored. */
void weir_kernel_set_running(struct mnl_socket *netlink, int index, bool is_running)
{
	union weir_netlink_message message = {.bytes = {0}};
	struct ifinfomsg *link = begin(&message, RTM_SETLINK, 0, sizeof(*link));

	link->ifi_index = index;
	mnl_attr_put_u8(&message.header, IFLA_OPERSTATE, is_running ? IF_OPER_UP : IF_OPER_DORMANT);
	if (mnl_socket_sendto(netlink, &message, message.header.nlmsg_len) > 0)
		mnl_socket_recvfrom(netlink, &message, sizeof(message));
}

/* A request for a new device. Its caller adds the attributes of the device's kind. */
struct new_device {
	union weir_netlink_message request;
	const char *name;
	struct nlattr *info;
	struct nlattr *data;
};

static struct nlmsghdr *begin_device(struct new_device *device, const char *name, const char *kind)
{
	struct nlmsghdr *header = &device->request.header;

	*device = (struct new_device){.name = name};
	begin(&device->request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, sizeof(struct ifinfomsg));
	mnl_attr_put_strz(header, IFLA_IFNAME, name);
	device->info = mnl_attr_nest_start(header, IFLA_LINKINFO);
	mnl_attr_put_strz(header, IFLA_INFO_KIND, kind);
	device->data = mnl_attr_nest_start(header, IFLA_INFO_DATA);
	return header;
}

static int finish_device(struct new_device *device, struct weir_error *err)
{
	mnl_attr_nest_end(&device->request.header, device->data);
	mnl_attr_nest_end(&device->request.header, device->info);
	return submit(&device->request, "make the device", device->name, err)
		       ?: (int)if_nametoindex(device->name);
}

int weir_kernel_add_bridge(const char *name, struct weir_error *err)
{
	struct new_device device;

	begin_device(&device, name, "bridge");
	return finish_device(&device, err);
}

int weir_kernel_add_vrf(const char *name, uint32_t table, struct weir_error *err)
{
	struct new_device device;

	mnl_attr_put_u32(begin_device(&device, name, "vrf"), IFLA_VRF_TABLE, table);
	return finish_device(&device, err);
}

int weir_kernel_add_vxlan(const char *name, uint32_t vni, const struct weir_ip *source,
			  struct weir_error *err)
{
	struct new_device device;
	struct nlmsghdr *header = begin_device(&device, name, "vxlan");

	mnl_attr_put_u32(header, IFLA_VXLAN_ID, vni);
	mnl_attr_put(header, IFLA_VXLAN_LOCAL, weir_ip_bytes(source), source->bytes);
	mnl_attr_put_u16(header, IFLA_VXLAN_PORT, g_htons(VXLAN_UDP_PORT));
	mnl_attr_put_u8(header, IFLA_VXLAN_LEARNING, false);
	return finish_device(&device, err);
}

int weir_kernel_raise(int index, struct weir_device_settings settings, struct weir_error *err)
{
	union weir_netlink_message request = {.bytes = {0}};
	struct ifinfomsg *link = begin(&request, RTM_NEWLINK, 0, sizeof(*link));
	char name[IF_NAMESIZE] = "";
	uint8_t mac[6];

	link->ifi_index = index;
	link->ifi_flags = link->ifi_change = IFF_UP;
	weir_put_mac(mac, settings.mac);
	if (settings.mac != 0)
		mnl_attr_put(&request.header, IFLA_ADDRESS, sizeof(mac), mac);
	if (settings.mtu_bytes != 0)
		mnl_attr_put_u32(&request.header, IFLA_MTU, settings.mtu_bytes);
	if (settings.master != 0)
		mnl_attr_put_u32(&request.header, IFLA_MASTER, (uint32_t)settings.master);
	if_indextoname((unsigned int)index, name);
	return submit(&request, "bring up", name, err);
}

int weir_kernel_add_address(int index, const struct weir_prefix *address, struct weir_error *err)
{
	union weir_netlink_message request = {.bytes = {0}};
	struct ifaddrmsg *header = begin(&request, RTM_NEWADDR, NLM_F_CREATE, sizeof(*header));
	char text[WEIR_PREFIX_TEXT_BYTES];

	if (address->ip.version == 0)
		return 0;
	header->ifa_family = address->ip.version == 4 ? AF_INET : AF_INET6;
	header->ifa_prefixlen = address->bits;
	header->ifa_index = (uint32_t)index;
	mnl_attr_put(&request.header, IFA_LOCAL, weir_ip_bytes(&address->ip), address->ip.bytes);
	return submit(&request, "add the address", weir_prefix_format(address, text), err);
}
