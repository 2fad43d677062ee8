/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The event log: rare things that happen at a port, and changes of the lab. A worker writes fixed
 * records into its own ring, and the main thread takes them out. docs/reference/results.md lists
 * the same kinds.
 */
#pragma once

#include <glib.h>
#include <rte_ring.h>

#define WEIR_LOG_VALUES 4
#define WEIR_LOG_PORTS 8

/*
 * X(name, help, keys...). The keys name an entry's values in order. One that ends in "_s" is given
 * in picoseconds, and "mac" is an address.
 */
#define WEIR_LOG_KINDS(X) \
	X(link_down, "the port lost its link", NULL) \
	X(link_up, "the port got its link back", NULL) \
	X(microburst, "a queue rose to the threshold and drained again", "length_s", \
	  "peak_queue_bytes", "drops", "ingress_ports") \
	X(capture_saved, "the frames around a trigger were saved", "frames", "trigger_frame") \
	X(exact, "an exact rule fired", "frame", "transmission", "qpn", "psn") \
	X(macsec_rekey, "the port began to send under another key", "an") \
	X(macsec_no_number, "the port ran out of packet numbers, and stopped sending", NULL) \
	X(lldp_neighbour_found, "LLDP heard a new neighbour", "mac") \
	X(lldp_neighbour_lost, "LLDP forgot a neighbour", "mac") \
	X(dcbx_adopted, "the port took a setting from its neighbour", NULL) \
	X(dcbx_restored, "the port went back to a setting of its own", NULL) \
	X(dcbx_mismatch, "the port and its neighbour disagree", NULL) \
	X(dcbx_resolved, "they no longer do", NULL) \
	X(bfd_up, "the port's BFD session came up", NULL) \
	X(bfd_down, "the port's BFD session went down", NULL) \
	X(bgp_up, "a BGP session on the port was established", NULL) \
	X(bgp_down, "a BGP session on the port ended", NULL) \
	X(lacp_up, "LACP put the port in its LAG", NULL) \
	X(lacp_down, "LACP took the port out of its LAG", NULL) \
	X(storm_detected, "the watchdog found a pause storm", NULL) \
	X(storm_restored, "the watchdog saw a pause storm end", NULL) \
	X(link_set, "a request shut the port, or opened it again", NULL) \
	X(lab_changed, "a set or a reload changed the running lab", NULL) \
	X(change_refused, "a set or a reload was refused", NULL)

#define WEIR_LOG_ENUMERATOR(name, ...) WEIR_LOG_##name,

enum weir_log_kind {
	WEIR_LOG_KINDS(WEIR_LOG_ENUMERATOR)
};

struct weir_log_kind_info {
	const char *name;
	const char *help;
	const char *keys[WEIR_LOG_VALUES];
};

extern const struct weir_log_kind_info weir_log_kinds[];

struct weir_log_entry {
	uint64_t time_ps;
	const struct weir_port_spec *port;
	const char *detail; /* a string constant, or NULL */
	uint64_t values[WEIR_LOG_VALUES];
	uint16_t ports[WEIR_LOG_PORTS]; /* other ports of the node that were involved */
	uint8_t port_count;
	uint8_t kind;
	bool has_priority;
	uint8_t priority;
};

/* One thread writes, and one reads. */
struct weir_log {
	struct rte_ring *ring;
	GArray *entries; /* in place of the ring, where writer and reader take turns */
	_Atomic uint64_t lost; /* entries for which the ring had no room */
};

void weir_log_init(struct weir_log *log);
/* For virtual time: a log that grows, and so loses nothing. */
void weir_log_init_growing(struct weir_log *log);
void weir_log_free(struct weir_log *log);

/* Does nothing if `log` is NULL. */
void weir_log_write(struct weir_log *log, const struct weir_log_entry *entry);
/* The same for events that can come in floods. They may fill only half of the ring. */
void weir_log_write_minor(struct weir_log *log, const struct weir_log_entry *entry);
/* Moves the entries that are there now to the end of an array. */
void weir_log_read_all(struct weir_log *log, GArray *entries);
/* Of a log with a ring: takes the oldest entry, or returns false if the log is empty. */
bool weir_log_read(struct weir_log *log, struct weir_log_entry *entry);
