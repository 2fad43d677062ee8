/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The state that the steps of a SONiC import share. The first error is kept in `status`, and the
 * step that met it finishes with defaults. Private to lib/import.
 */
#pragma once

#include "import/text.h"
#include "spec/lab.h"

#define WEIR_SONIC_SWITCH "dut"
#define WEIR_SONIC_MAX_BYTES 0x1p36
#define WEIR_SONIC_KEY_BYTES (WEIR_NAME_BYTES + 16)

/* A line of pg_profile_lookup.ini, or a BUFFER_PROFILE. */
struct weir_sonic_profile {
	double size_bytes;
	double xon_bytes;
	double xoff_bytes;
	double xon_offset_bytes; /* or -1 */
	double alpha; /* or 0 */
	double limit_bytes; /* or 0 */
	double pool_bytes; /* or 0 */
	bool estimated; /* the files do not give it, so it is a stand-in */
};

/* What a queue does with a packet that it has no room for. */
struct weir_sonic_trim {
	unsigned int size_bytes; /* 0 if it drops the packet */
	unsigned int priority; /* of the class that sends what is left */
	unsigned int dscp;
};

/* A queue, with the priority that pauses it and the priority group that feeds it. */
struct weir_sonic_class {
	uint64_t dscps; /* a mask */
	unsigned int queue;
	unsigned int group;
	bool used;
	bool lossless;
	bool strict;
	bool unwatched; /* the port has a watchdog, and pfcwd_sw_enable leaves this priority out */
	bool pcp_remapped; /* the PCP of its number goes to another class */
	bool takes_trimmed; /* another class's trimmed packets leave by its queue */
	struct weir_sonic_trim trim;
	double weight; /* or 0 */
	double kmin_bytes;
	double kmax_bytes; /* 0 without ECN */
	double pmax_percent;
	struct weir_sonic_profile buffer; /* of the group if lossless, else of the queue */
};

struct weir_sonic_qos {
	struct weir_sonic_class classes[WEIR_PRIORITIES];
	bool trusts_pcp;
	const char *action; /* of the watchdog; NULL if it is off */
	double detect_ms;
	double restore_ms;
};

struct weir_sonic_port {
	const char *name; /* SONiC's */
	char lab_name[WEIR_NAME_BYTES];
	const char *alias; /* or NULL */
	const char *channel; /* the port channel that it is in, or NULL */
	double speed_mbps; /* 0 if the files do not say, until a default is filled in */
	double cable_m; /* -1 in the same case */
	double mtu_bytes;
	unsigned int lanes;
	bool down;
	unsigned int vlan; /* the untagged one, or 0 */
	bool tagged[WEIR_VLANS];
	struct weir_sonic_qos qos;
	const char *host_name; /* NULL unless it is wired */
	json_t *host; /* that host's keys, borrowed from `hosts` */
	json_t *keys; /* the port's keys in the lab */
};

struct weir_sonic {
	struct weir_import *import;
	json_t *db; /* by table, key and field: strings */
	json_t *read; /* the parts of `db` that were used: "TABLE", "TABLE|key", "TABLE.field" */
	json_t *lookup; /* by "SPEED|CABLE", the numbers of a line of pg_profile_lookup.ini */
	bool has_lookup; /* such a file was given, though it may have no row */
	bool quiet; /* set while reading an unwired port: add no notes, and mark nothing read */
	struct weir_sonic_port *ports;
	unsigned int port_count;
	json_t *hosts;
	json_t *lags; /* the switch's, as the lab has them */
	bool has_wiring; /* or else the import chose the wired ports itself */
	/* The lab has the first one's DSCP map and watchdog. One host's ports are consecutive. */
	struct weir_sonic_port *wired[WEIR_MAX_SWITCH_PORTS];
	unsigned int wired_count;
	struct weir_sonic_class classes[WEIR_PRIORITIES]; /* the lab's */
	bool routes;
	unsigned int cell_bytes;
	unsigned int spectrum; /* the generation of an NVIDIA chip, or 0 */
	double shared_bytes;
	bool shared_is_estimated;
	double headroom_pool_bytes;
	int status;
	struct weir_error *err;
};

#define WEIR_SONIC_NOTE(s, ...) ((s)->quiet ? (void)0 : weir_import_note((s)->import, __VA_ARGS__))
#define WEIR_SONIC_ASSUME(s, ...) WEIR_SONIC_NOTE(s, WEIR_ASSUMED __VA_ARGS__)
#define WEIR_SONIC_LEAVE_OUT(s, ...) WEIR_SONIC_NOTE(s, WEIR_LEFT_OUT __VA_ARGS__)
#define WEIR_SONIC_WARN(s, ...) WEIR_SONIC_NOTE(s, WEIR_WARNING __VA_ARGS__)
#define WEIR_SONIC_FAIL(s, ...) \
	((void)((s)->status = (s)->status ?: WEIR_FAIL((s)->err, EINVAL, __VA_ARGS__)))

/* sonic_db.c. A key may be NULL, and then finds nothing. */
void weir_sonic_add_json(struct weir_sonic *s, const char *text);
json_t *weir_sonic_table(struct weir_sonic *s, const char *table);
/* The key of a table that should have only one, or NULL. */
const char *weir_sonic_only_key(struct weir_sonic *s, const char *table);
const char *weir_sonic_text(struct weir_sonic *s, const char *table, const char *key,
			    const char *field);
bool weir_sonic_is(struct weir_sonic *s, const char *table, const char *key, const char *field,
		   const char *value);

struct weir_sonic_range {
	double low;
	double high;
	double absent; /* for a field that is not there, or is bad */
};

#define WEIR_SONIC_RANGE(...) ((struct weir_sonic_range){__VA_ARGS__})
#define WEIR_SONIC_SIZE(absent) WEIR_SONIC_RANGE(0, WEIR_SONIC_MAX_BYTES, absent)

double weir_sonic_number(struct weir_sonic *s, const char *table, const char *key,
			 const char *field, struct weir_sonic_range range);
/* The key of `target` that a field names. NULL if it names none, or one that is missing. */
const char *weir_sonic_follow(struct weir_sonic *s, const char *table, const char *key,
			      const char *field, const char *target);
/* "PORT|INDEX". Returns `key`. */
const char *weir_sonic_key(const struct weir_sonic_port *port, unsigned int index,
			   char key[WEIR_SONIC_KEY_BYTES]);
/* Reads "3,4" or "0-2" as a mask. */
bool weir_sonic_parse_set(const char *text, uint64_t *mask);
/* If `names` has any keys, adds a note of the formatted text and a list of them. Frees `names`. */
void weir_sonic_note_names(struct weir_sonic *s, json_t *names, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void weir_sonic_note_unread(struct weir_sonic *s);

/* sonic_ports.c */
void weir_sonic_read_ports(struct weir_sonic *s);
struct weir_sonic_port *weir_sonic_find_port(struct weir_sonic *s, const char *name);
/* NULL if there are too many. The name is borrowed. */
struct weir_sonic_port *weir_sonic_add_port(struct weir_sonic *s, const char *name);
void weir_sonic_settle_ports(struct weir_sonic *s);
bool weir_sonic_is_lab_name(const struct weir_sonic *s, const char *lab_name);

/* sonic_wiring.c */
void weir_sonic_wire(struct weir_sonic *s, const struct weir_import_file *wiring);

/* sonic_forwarding.c */
void weir_sonic_plan_forwarding(struct weir_sonic *s);

/* sonic_lags.c. The channel may be NULL. Plan the LAGs once the ports have their keys. */
bool weir_sonic_is_channel_wired(const struct weir_sonic *s, const char *channel);
void weir_sonic_plan_lags(struct weir_sonic *s);

/* sonic_classes.c */
void weir_sonic_read_qos(struct weir_sonic *s, struct weir_sonic_port *port);
/* The class that has a queue: a lossless one first, then the one of that number. Or NULL. */
struct weir_sonic_class *weir_sonic_class_of(struct weir_sonic_qos *qos, unsigned int queue);

/* The DSCP that hosts send in a class that has any: the one that equals its priority, if it can. */
static inline unsigned int weir_sonic_first_dscp(uint64_t dscps, unsigned int priority)
{
	return (dscps >> priority & 1) != 0 ? priority : (unsigned int)__builtin_ctzll(dscps);
}

enum weir_sonic_aspect {
	WEIR_SONIC_MAP,
	WEIR_SONIC_WATCHDOG,
	WEIR_SONIC_CLASSES, /* PFC, scheduling, ECN and buffer profiles */
};

/* A mask of aspects. */
unsigned int weir_sonic_qos_differences(const struct weir_sonic_qos *a,
					const struct weir_sonic_qos *b);

/* sonic_trimming.c. Call it once the port's classes have their DSCPs. */
void weir_sonic_read_trimming(struct weir_sonic *s, struct weir_sonic_port *port);

/* sonic_port_classes.c */
void weir_sonic_choose_classes(struct weir_sonic *s);
/* Jobs go in the class "roce" unless they name another. Returns `name`. */
const char *weir_sonic_class_name(const struct weir_sonic *s, unsigned int priority,
				  char name[WEIR_NAME_BYTES]);
/* A new object with the class's `trim`. */
json_t *weir_sonic_trim_keys(const struct weir_sonic *s, const struct weir_sonic_class *class);
/* The class that the lab gives a port: its own if it is wired, and otherwise the lab's. */
const struct weir_sonic_class *weir_sonic_class_at(const struct weir_sonic *s,
						   const struct weir_sonic_port *port,
						   unsigned int priority);
/* A new object with the keys in which the port's class differs from the lab's. */
json_t *weir_sonic_own_class_keys(const struct weir_sonic *s, const struct weir_sonic_port *port,
				  unsigned int priority);

/* sonic_lossless.c */
void weir_sonic_add_lookup(struct weir_sonic *s, const struct weir_import_file *file);
struct weir_sonic_profile weir_sonic_lossless_profile(struct weir_sonic *s,
						      const struct weir_sonic_port *port,
						      unsigned int group);
/* The pipeline latency in bytes, which the chip reserves for each priority group. */
double weir_sonic_pipeline_bytes(struct weir_sonic *s, const struct weir_sonic_port *port);

/* sonic_buffer.c */
void weir_sonic_read_chip(struct weir_sonic *s);
/* The ingress pool of lossless traffic, or NULL. */
const char *weir_sonic_pool(struct weir_sonic *s);
bool weir_sonic_shares_headroom(struct weir_sonic *s);
struct weir_sonic_profile weir_sonic_read_profile(struct weir_sonic *s, const char *name);
void weir_sonic_plan_buffer(struct weir_sonic *s);
double weir_sonic_reserve_bytes(const struct weir_sonic_profile *profile, bool pooled);

/* sonic_write.c */
void weir_sonic_write(struct weir_sonic *s, FILE *out);
