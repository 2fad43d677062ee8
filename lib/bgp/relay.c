/* SPDX-License-Identifier: BSD-3-Clause */
/* Between the TAPs and the ports: frames, their tags, and the state of the link. */
#include <event2/event.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bgp/state.h"
#include "kernel/devices.h"
#include "spec/prefix.h"

/* How long a TAP is down after BFD has failed. */
#define RESET_S 0.5
/* The most frames that are moved for one TAP or port before others get a turn. */
#define BATCH_FRAMES 256

static bool is_alive(const struct weir_bgp_options *options, uint32_t port)
{
	return !weir_liveness_has_failed(&options->ports[port]->liveness);
}

/* A LAG sends by its first member that works. NULL if no port can send. */
static struct weir_punt *choose_egress(const struct weir_tap *tap)
{
	const struct weir_bgp_options *options = &tap->bgp->options;

	for (uint32_t i = 0; i < tap->port_count; i++) {
		if (options->can_send(options->context, tap->ports[i]) &&
		    (tap->has_failed || is_alive(options, tap->ports[i])))
			return tap->bgp->punted_by_port[tap->ports[i]]->punt;
	}
	return NULL;
}

/* Adds the interface's tag to a frame that has room for one before it, and pads it. */
static void inject(const struct weir_tap *tap, struct weir_punt *punt, uint8_t *frame,
		   uint32_t bytes)
{
	if (tap->interface->tci >= 0) {
		const uint64_t dst = weir_ether_dst(frame), src = weir_ether_src(frame);
		const uint16_t type = weir_ether_type(frame);

		frame -= WEIR_VLAN_BYTES;
		bytes += WEIR_VLAN_BYTES;
		weir_ether_write(frame, dst, src, tap->interface->tci, type);
	}
	if (bytes < WEIR_MIN_FRAME_BYTES)
		memset(frame + bytes, 0, WEIR_MIN_FRAME_BYTES - bytes);
	weir_punt_inject(punt, frame, MAX(bytes, WEIR_MIN_FRAME_BYTES));
}

/* While the port has no room, frames wait in the TAP. */
static void on_readable(evutil_socket_t fd, G_GNUC_UNUSED short events, void *context)
{
	struct weir_tap *tap = context;
	struct weir_punt *punt = choose_egress(tap);
	uint8_t buffer[WEIR_MAX_FRAME_BYTES], *frame = buffer + WEIR_VLAN_BYTES;

	for (unsigned int i = 0; i < BATCH_FRAMES; i++) {
		if (punt != NULL && !weir_punt_has_room(punt)) {
			event_del(tap->readable);
			return;
		}

		const ssize_t bytes = read(fd, frame, sizeof(buffer) - WEIR_VLAN_BYTES);

		/* Any other error means that the TAP has been deleted. The next poll tries again.
		 */
		if (bytes < 0 && errno != EAGAIN)
			event_del(tap->readable);
		if (bytes < WEIR_ETHER_BYTES)
			return;
		if (punt != NULL)
			inject(tap, punt, frame, (uint32_t)bytes);
	}
}

static struct weir_punted_port *punted_port(struct weir_bgp *bgp, uint32_t index)
{
	struct weir_punted_port **port = &bgp->punted_by_port[index];

	if (*port == NULL) {
		*port = g_new(struct weir_punted_port, 1);
		**port = (struct weir_punted_port){
			index, weir_punt_create((uint64_t)(WEIR_S / bgp->options.slowdown)),
			g_ptr_array_new()};
		g_ptr_array_add(bgp->punted, *port);
	}
	return *port;
}

int weir_tap_connect(struct weir_tap *tap, bool is_of_host, struct weir_error *err)
{
	for (uint32_t i = 0; i < tap->port_count; i++) {
		struct weir_punted_port *port = punted_port(tap->bgp, tap->ports[i]);

		g_ptr_array_add(port->taps, tap);
		for (unsigned int a = 0; is_of_host && a < 2; a++)
			weir_punt_add_address(port->punt, &tap->interface->addresses[a].ip);
	}
	tap->readable =
		event_new(tap->bgp->options.base, tap->fd, EV_READ | EV_PERSIST, on_readable, tap);
	return tap->readable != NULL ? 0 : WEIR_NO_MEMORY(err);
}

/*
 * When BFD fails, the TAP goes down for a moment, which has FRR end its sessions there. It returns
 * even if BFD is still down, since a neighbour may start BFD only once BGP is up.
 */
void weir_tap_poll(struct weir_tap *tap, double now_s)
{
	const struct weir_bgp_options *options = &tap->bgp->options;
	bool has_link = false, has_failed = true;

	for (uint32_t i = 0; i < tap->port_count; i++) {
		const bool is_up = options->has_link(options->context, tap->ports[i]);

		has_link |= is_up;
		has_failed &= !is_up || !is_alive(options, tap->ports[i]);
	}
	if (has_failed && !tap->has_failed && tap->is_running)
		tap->reset_until_s = now_s + RESET_S;
	tap->has_failed = has_failed;
	if (tap->is_running != (has_link && now_s >= tap->reset_until_s)) {
		tap->is_running = !tap->is_running;
		weir_kernel_set_running(tap->netlink, tap->index, tap->is_running);
	}
	if (tap->readable != NULL && !event_pending(tap->readable, EV_READ, NULL))
		event_add(tap->readable, NULL);
}

/* Writes a frame to the TAP without its tag, if it is in the TAP's VLAN and for its MAC. */
static void deliver(const struct weir_tap *tap, uint8_t *frame, uint32_t bytes)
{
	const bool is_tagged = weir_ether_type(frame) == WEIR_ETHER_VLAN;
	const uint32_t type_at = WEIR_MAC_PAIR_BYTES + (is_tagged ? WEIR_VLAN_BYTES : 0);
	const int vlan = is_tagged ? weir_get16(frame + WEIR_ETHER_BYTES) & WEIR_VLAN_ID_MASK : 0;
	const struct iovec parts[] = {{frame, WEIR_MAC_PAIR_BYTES},
				      {frame + type_at, bytes - type_at}};

	if (!tap->is_running ||
	    (vlan != 0 && vlan != (MAX(tap->interface->tci, 0) & WEIR_VLAN_ID_MASK)) ||
	    (weir_ether_dst(frame) != tap->interface->mac &&
	     !weir_mac_is_group(weir_ether_dst(frame))))
		return;

	/* Linux takes no frame while the TAP is down, and then none is wanted. */
	G_GNUC_UNUSED const ssize_t written = writev(tap->fd, parts, G_N_ELEMENTS(parts));
}

void weir_punted_port_poll(const struct weir_punted_port *port)
{
	uint8_t frame[WEIR_MAX_FRAME_BYTES];
	uint32_t bytes;

	for (unsigned int n = 0;
	     n < BATCH_FRAMES && (bytes = weir_punt_take(port->punt, frame)) > 0; n++) {
		for (unsigned int i = 0; i < port->taps->len; i++)
			deliver(port->taps->pdata[i], frame, bytes);
	}
}
