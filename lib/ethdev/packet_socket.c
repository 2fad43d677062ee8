/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/packet_socket.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_ether.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/system.h"

static bool is_bound_to(int fd, const void *interface)
{
	struct sockaddr_ll address = {0};

	return getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) == 0 &&
	       address.sll_family == AF_PACKET && address.sll_ifindex == *(const int *)interface;
}

bool weir_packet_socket_is_bound(int fd, unsigned int interface)
{
	return is_bound_to(fd, &interface);
}

int weir_packet_socket_find(unsigned int interface)
{
	int fd;

	return weir_system_find_sockets(is_bound_to, &interface, &fd, 1) == 1 ? fd : -1;
}

/* Where the socket's rings are mapped, or NULL unless they are of the size that we expect. */
static void *find_rings(int fd, size_t bytes)
{
	struct stat status;
	char name[32];
	char line[256];
	void *rings = NULL;
	FILE *maps = fstat(fd, &status) == 0 ? fopen("/proc/self/maps", "re") : NULL;

	if (maps == NULL)
		return NULL;
	snprintf(name, sizeof(name), " socket:[%ju]", (uintmax_t)status.st_ino);
	while (fgets(line, sizeof(line), maps) != NULL) {
		void *start;
		void *end;

		if (strstr(line, name) != NULL && sscanf(line, "%p-%p", &start, &end) == 2 &&
		    (size_t)((char *)end - (char *)start) == bytes)
			rings = start;
	}
	fclose(maps);
	return rings;
}

static bool copy_option(int from, int to, int option)
{
	int value;

	return getsockopt(from, SOL_PACKET, option, &value, &(socklen_t){sizeof(value)}) == 0 &&
	       setsockopt(to, SOL_PACKET, option, &value, sizeof(value)) == 0;
}

bool weir_packet_socket_bind(int fd, unsigned int interface)
{
	/* Unlike the interface's flag, a membership ends with the socket, however we exit. */
	const struct packet_mreq promiscuous = {.mr_ifindex = (int)interface,
						.mr_type = PACKET_MR_PROMISC};
	const struct sockaddr_ll address = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_ALL),
		.sll_ifindex = (int)interface,
	};

	return setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &promiscuous,
			  sizeof(promiscuous)) == 0 &&
	       bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
}

static bool set_up(int fd, int original, unsigned int interface, const struct tpacket_req *ring)
{
	return copy_option(original, fd, PACKET_VERSION) &&
	       copy_option(original, fd, PACKET_LOSS) &&
	       copy_option(original, fd, PACKET_QDISC_BYPASS) &&
	       setsockopt(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){1}, sizeof(int)) == 0 &&
	       setsockopt(fd, SOL_PACKET, PACKET_RX_RING, ring, sizeof(*ring)) == 0 &&
	       setsockopt(fd, SOL_PACKET, PACKET_TX_RING, ring, sizeof(*ring)) == 0 &&
	       weir_packet_socket_bind(fd, interface);
}

int weir_packet_socket_replace(unsigned int interface, const struct tpacket_req *ring,
			       struct weir_error *err)
{
	const size_t bytes = weir_packet_socket_map_bytes(ring);
	const int original = weir_packet_socket_find(interface);
	void *rings = find_rings(original, bytes);

	if (rings == NULL)
		return WEIR_FAIL(err, ENOENT, "cannot find the driver's socket in /proc/self");

	/* With no protocol it receives nothing until it is bound. */
	int fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
	int ret = original;

	if (fd < 0 || !set_up(fd, original, interface, ring) ||
	    mmap(rings, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) ==
		    MAP_FAILED ||
	    dup3(fd, original, O_CLOEXEC) < 0)
		ret = WEIR_FAIL_ERRNO(err, "cannot set up a packet socket");
	if (fd >= 0)
		close(fd);
	return ret;
}
