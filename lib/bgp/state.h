/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of this folder share. */
#pragma once

#include "bgp/bgp.h"
#include "bgp/folder.h"
#include "bgp/learned.h"
#include "bgp/vty.h"
#include "kernel/listener.h"
#include "port/punt/punt.h"

struct weir_tap {
	struct weir_bgp *bgp;
	const struct weir_bgp_interface *interface;
	const uint32_t *ports; /* its own, or the members of its LAG */
	uint32_t port_count;
	int fd;
	int index; /* Linux's */
	struct mnl_socket *netlink; /* its speaker's */
	struct event *readable; /* NULL unless it has a neighbour; only then do frames pass */
	bool is_running; /* as Linux has been told */
	bool has_failed; /* BFD or LACP holds all its links to be unusable */
	double reset_until_s; /* it is down until then, so that FRR ends its sessions */
};

/* A port on which a speaker has a neighbour. */
struct weir_punted_port {
	uint32_t index;
	struct weir_punt *punt;
	GPtrArray *taps; /* several, if OTG has several peers on it */
};

struct weir_speaker {
	struct weir_bgp *bgp;
	const struct weir_bgp_spec *spec;
	struct weir_frr_folder folder;
	int netns; /* or negative */
	struct mnl_socket *netlink;
	bool has_vrfs;
	struct weir_tap *taps;
	uint32_t tap_count;

	struct weir_vty vty; /* it is open while bgpd runs */
	double ask_s; /* when bgpd is next asked for its sessions */
	struct weir_bgp_session *sessions; /* by neighbour */
	uint64_t frr_exits;
	bool must_clear; /* its sessions are to be ended, and bgpd has not been told yet */
	double cleared_s; /* when bgpd last answered a command other than that for its sessions */
	double changed_s; /* when a session or a route last changed */

	/* The rest is for a router. */
	struct weir_kernel_listener listener;
	struct weir_learned learned;
	uint64_t given_changes; /* the tables' `changes` that the RIB has been given */
	uint64_t heard_changes; /* the tables' `changes` at the last poll */
	double heard_s; /* when that last grew */
	double update_s; /* when the RIB is to be given more; 0 if nothing has changed */
	double updated_s;
	uint64_t updates;
	/* FRR has exited, so until this time no route is withdrawn. 0 at other times. */
	double keeps_routes_until_s;
};

struct weir_bgp {
	struct weir_bgp_options options;
	struct weir_speaker *speakers;
	uint32_t speaker_count;
	GPtrArray *punted; /* of weir_punted_port */
	struct weir_punted_port **punted_by_port;
	bool has_converged;
	bool is_restarting; /* a speaker that keeps its routes has not yet converged again */
	bool is_frozen; /* sessions and routes are no longer followed */
	double leaving_s; /* when weir_bgp_leave() began */
};

#define WEIR_FOR_EACH_SPEAKER(speaker, bgp) \
	for (struct weir_speaker * (speaker) = (bgp)->speakers; \
	     (speaker) < (bgp)->speakers + (bgp)->speaker_count; (speaker)++)

/* bgp.c */
void weir_bgp_notice(const struct weir_bgp *bgp, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* devices.c */
/* Inside the speaker's new namespace: makes its TAPs, and the devices that EVPN needs. */
int weir_speaker_make_devices(struct weir_speaker *speaker, struct weir_error *err);

/* relay.c */
/* Joins a TAP to the punt paths of its ports, which it makes if need be. */
int weir_tap_connect(struct weir_tap *tap, bool is_of_host, struct weir_error *err);
/* Gives the TAP the state of its ports, and reads it again if it had to wait for room. */
void weir_tap_poll(struct weir_tap *tap, double now_s);
/* Writes the frames that have come up from a port to its TAPs. */
void weir_punted_port_poll(const struct weir_punted_port *port);

/* speaker.c */
/* Set `bgp` and `spec` first. Call weir_speaker_close() even if it fails. */
int weir_speaker_open(struct weir_speaker *speaker, struct weir_error *err);
void weir_speaker_close(struct weir_speaker *speaker);
void weir_speaker_poll(struct weir_speaker *speaker, double now_s);
/* The first neighbour whose routes are not all there, or NULL. */
const struct weir_bgp_neighbour *weir_speaker_awaited(const struct weir_speaker *speaker);
/* Whether all sessions are up, and nothing has changed for a while. */
bool weir_speaker_has_converged(const struct weir_speaker *speaker, double now_s);
