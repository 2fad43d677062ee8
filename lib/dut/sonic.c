/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * SONiC serves its Redis databases as they are. The target is the database, and an answer is a
 * table: rows by key, each with fields whose values are strings. Pollers copy the chip's counters
 * there, each at its own interval, and a database keeps the last values of one that is disabled.
 */
#include <glib.h>
#include <math.h>
#include <string.h>

#include "dut/dialect.h"

/* What fills a field. */
enum poller {
	AT_ONCE,
	PORTS,
	QUEUES,
	MARKS,
	WATCHDOG,
	QUEUE_WATERMARKS,
	GROUP_WATERMARKS,
	MODULES,
};

static const struct {
	const char *row; /* of FLEX_COUNTER_TABLE */
	double default_s;
} pollers[] = {
	[AT_ONCE] = {"", 0},
	[PORTS] = {"PORT", 1},
	[QUEUES] = {"QUEUE", 10},
	[MARKS] = {"WRED_ECN_QUEUE", 10},
	[WATCHDOG] = {"PFCWD", 1},
	[QUEUE_WATERMARKS] = {"QUEUE_WATERMARK", 60},
	[GROUP_WATERMARKS] = {"PG_WATERMARK", 60},
	[MODULES] = {"", 60},
};

struct field {
	const char *name; /* a # stands for one digit, which is the number of the part */
	enum weir_dut_part part;
	const char *figure;
	enum poller poller;
};

#define PORT_STAT(name, figure) \
	{ \
		"SAI_PORT_STAT_" name, WEIR_DUT_PORT, figure, PORTS \
	}

/* Of rows that are named for a port. */
static const struct field port_fields[] = {
	PORT_STAT("IF_IN_UCAST_PKTS", "rx_unicast"),
	PORT_STAT("IF_IN_NON_UCAST_PKTS", "rx_not_unicast"),
	PORT_STAT("IF_IN_MULTICAST_PKTS", "rx_multicast"),
	PORT_STAT("IF_IN_BROADCAST_PKTS", "rx_broadcast"),
	PORT_STAT("IF_OUT_UCAST_PKTS", "tx_unicast"),
	PORT_STAT("IF_OUT_NON_UCAST_PKTS", "tx_not_unicast"),
	PORT_STAT("IF_OUT_MULTICAST_PKTS", "tx_multicast"),
	PORT_STAT("IF_OUT_BROADCAST_PKTS", "tx_broadcast"),
	PORT_STAT("IF_IN_OCTETS", "rx_bytes"),
	PORT_STAT("IF_OUT_OCTETS", "tx_bytes"),
	PORT_STAT("IF_IN_DISCARDS", "rx_drops"),
	PORT_STAT("IF_OUT_DISCARDS", "tx_drops"),
	PORT_STAT("IF_IN_ERRORS", "rx_errors"),
	PORT_STAT("IF_OUT_ERRORS", "tx_errors"),
	PORT_STAT("ETHER_STATS_CRC_ALIGN_ERRORS", "fcs_errors"),
	PORT_STAT("PAUSE_RX_PKTS", "link_pause_rx_frames"),
	PORT_STAT("PAUSE_TX_PKTS", "link_pause_tx_frames"),
	PORT_STAT("IF_IN_FEC_CORRECTABLE_FRAMES", "fec_corrected_blocks"),
	PORT_STAT("IF_IN_FEC_NOT_CORRECTABLE_FRAMES", "fec_uncorrectable_blocks"),
	PORT_STAT("TRIM_PACKETS", "trimmed_frames"),
	PORT_STAT("TX_TRIM_PACKETS", "trimmed_tx_frames"),
	PORT_STAT("DROPPED_TRIM_PACKETS", "trimmed_drops"),
	{"SAI_PORT_STAT_PFC_#_RX_PKTS", WEIR_DUT_PRIORITY, "pfc_rx_frames", PORTS},
	{"SAI_PORT_STAT_PFC_#_TX_PKTS", WEIR_DUT_PRIORITY, "pfc_tx_frames", PORTS},
	{"FEC_PRE_BER", WEIR_DUT_PORT, "pre_fec_ber", PORTS},
	{"FEC_POST_BER", WEIR_DUT_PORT, "post_fec_ber", PORTS},
	{"oper_status", WEIR_DUT_PORT, "up", AT_ONCE},
	{"flap_count", WEIR_DUT_PORT, "link_flaps", AT_ONCE},
	{"temperature", WEIR_DUT_PORT, "temperature_c", MODULES},
	{"voltage", WEIR_DUT_PORT, "voltage_v", MODULES},
	{"rx#power", WEIR_DUT_LANE, "rx_power_dbm", MODULES},
	{"tx#power", WEIR_DUT_LANE, "tx_power_dbm", MODULES},
	{"tx#bias", WEIR_DUT_LANE, "bias_ma", MODULES},
	{0},
};

/* Of rows such as Ethernet0:3. SONiC's lossless queues and groups have their priority's number. */
static const struct field numbered_fields[] = {
	{"SAI_QUEUE_STAT_PACKETS", WEIR_DUT_QUEUE, "tx_frames", QUEUES},
	{"SAI_QUEUE_STAT_BYTES", WEIR_DUT_QUEUE, "tx_bytes", QUEUES},
	{"SAI_QUEUE_STAT_DROPPED_PACKETS", WEIR_DUT_QUEUE, "drops", QUEUES},
	{"SAI_QUEUE_STAT_TRIM_PACKETS", WEIR_DUT_QUEUE, "trimmed_frames", QUEUES},
	{"SAI_QUEUE_STAT_TX_TRIM_PACKETS", WEIR_DUT_QUEUE, "trimmed_tx_frames", QUEUES},
	{"SAI_QUEUE_STAT_DROPPED_TRIM_PACKETS", WEIR_DUT_QUEUE, "trimmed_drops", QUEUES},
	{"SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS", WEIR_DUT_QUEUE, "ecn_marked_frames", MARKS},
	{"SAI_QUEUE_STAT_SHARED_WATERMARK_BYTES", WEIR_DUT_QUEUE, "watermark_bytes",
	 QUEUE_WATERMARKS},
	{"PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED", WEIR_DUT_PRIORITY, "storms_detected", WATCHDOG},
	{"PFC_WD_QUEUE_STATS_DEADLOCK_RESTORED", WEIR_DUT_PRIORITY, "storms_restored", WATCHDOG},
	{"PFC_WD_STATUS", WEIR_DUT_PRIORITY, "stormed", WATCHDOG},
	{"SAI_INGRESS_PRIORITY_GROUP_STAT_SHARED_WATERMARK_BYTES", WEIR_DUT_PRIORITY,
	 "watermark_ingress_bytes", GROUP_WATERMARKS},
	{"SAI_INGRESS_PRIORITY_GROUP_STAT_XOFF_ROOM_WATERMARK_BYTES", WEIR_DUT_PRIORITY,
	 "watermark_headroom_bytes", GROUP_WATERMARKS},
	{0},
};

/* A leaf as a field of a row. Returns false if it is not one. */
static bool split(const struct weir_dut_leaf *leaf, const char **row, const char **field)
{
	if (leaf->step_count < 2)
		return false;
	*row = leaf->steps[leaf->step_count - 2].name;
	*field = leaf->steps[leaf->step_count - 1].name;
	return true;
}

/* Sets *digit to the one that stands in the place of a #. */
static const struct field *find_field(const struct field *fields, const char *name, char *digit)
{
	for (; fields->name != NULL; fields++) {
		const char *ours = fields->name, *theirs = name;

		for (;
		     *ours != '\0' && (*ours == '#' ? g_ascii_isdigit(*theirs) : *ours == *theirs);
		     ours++, theirs++) {
			if (*ours == '#')
				*digit = *theirs;
		}
		if (*ours == '\0' && *theirs == '\0')
			return fields;
	}
	return NULL;
}

static void take_poller(void *context, const struct weir_dut_leaf *leaf)
{
	const struct weir_dut_draft *draft = context;
	const char *row, *field;

	if (split(leaf, &row, &field) && row[0] != '\0')
		json_object_set_new(weir_dut_note(weir_dut_note(draft->notes, "pollers"), row),
				    field, json_deep_copy(leaf->value));
}

/* In answer to a wildcard, COUNTERS_DB names ports by their aliases. */
static void take_alias(void *context, const struct weir_dut_leaf *leaf)
{
	const struct weir_dut_draft *draft = context;
	const char *row, *field;

	if (split(leaf, &row, &field) && strcmp(field, "alias") == 0 && json_is_string(leaf->value))
		json_object_set_new(weir_dut_note(draft->notes, "aliases"),
				    json_string_value(leaf->value), json_string(row));
}

static const char *poller_setting(const struct weir_dut_draft *draft, enum poller poller,
				  const char *field)
{
	const json_t *row =
		json_object_get(json_object_get(draft->notes, "pollers"), pollers[poller].row);

	return json_string_value(json_object_get(row, field)) ?: "";
}

/* `number` is that of the port's part, if the field is of one. */
static void put(const struct weir_dut_draft *draft, json_t *port, const struct field *field,
		const char *number, const json_t *value)
{
	const struct weir_dut_figure *figure = weir_dut_figure(field->part, field->figure);
	struct weir_dut_reading *reading = draft->reading;
	double *age_s =
		figure->kind == WEIR_DUT_COUNTER ? &reading->counter_age_s : &reading->gauge_age_s;
	guint64 interval_ms;

	if (strcmp(poller_setting(draft, field->poller, "FLEX_COUNTER_STATUS"), "disable") == 0 ||
	    strcmp(json_string_value(value) ?: "", "N/A") == 0)
		return;

	json_t *entry = field->part == WEIR_DUT_PORT
				? port
				: weir_dut_reading_part(reading, port, field->part, number);

	if (!weir_dut_reading_put(entry, figure, value))
		return;
	*age_s = fmax(*age_s, g_ascii_string_to_unsigned(
				      poller_setting(draft, field->poller, "POLL_INTERVAL"), 10, 1,
				      G_MAXUINT64, &interval_ms, NULL)
				      ? (double)interval_ms / 1e3
				      : pollers[field->poller].default_s);
}

static json_t *port_of_alias(const struct weir_dut_draft *draft, const char *alias)
{
	const json_t *name = json_object_get(json_object_get(draft->notes, "aliases"), alias);

	return weir_dut_reading_part(draft->reading, draft->reading->device, WEIR_DUT_PORT,
				     json_string_value(name) ?: alias);
}

static void take_port_field(const struct weir_dut_draft *draft, const struct weir_dut_leaf *leaf,
			    bool by_alias)
{
	const json_t *ports = json_object_get(draft->reading->device, "ports");
	const struct field *field;
	const char *row, *name;
	char number[] = "0";

	if (split(leaf, &row, &name) && (field = find_field(port_fields, name, number)) != NULL)
		put(draft, by_alias ? port_of_alias(draft, row) : json_object_get(ports, row),
		    field, number, leaf->value);
}

static void take_counter(void *context, const struct weir_dut_leaf *leaf)
{
	take_port_field(context, leaf, true);
}

/* These tables have rows that are not ports, such as PortInitDone, so they add none. */
static void take_state(void *context, const struct weir_dut_leaf *leaf)
{
	take_port_field(context, leaf, false);
}

/*
 * A queue's own row has only the last poll's watermark. One such as Ethernet0:3:periodic has the
 * highest of several polls, so the higher of the two counts.
 */
static void take_numbered(void *context, const struct weir_dut_leaf *leaf)
{
	const struct weir_dut_draft *draft = context;
	const struct field *field;
	const char *row, *name;
	char unused;

	if (!split(leaf, &row, &name) ||
	    (field = find_field(numbered_fields, name, &unused)) == NULL)
		return;

	g_auto(GStrv) words = g_strsplit(row, ":", 3);

	if (g_strv_length(words) < 2)
		return;

	json_t *port = port_of_alias(draft, words[0]);
	const json_t *queue = json_object_get(json_object_get(port, "queues"), words[1]);
	const json_int_t held = json_integer_value(json_object_get(queue, "watermark_bytes"));

	if (field->poller != QUEUE_WATERMARKS ||
	    g_ascii_strtoll(json_string_value(leaf->value) ?: "", NULL, 10) >= held)
		put(draft, port, field, words[1], leaf->value);
}

/* A row is VRF|INTERFACE|PEER. */
static void take_session(void *context, const struct weir_dut_leaf *leaf)
{
	const struct weir_dut_draft *draft = context;
	const char *row, *field;

	if (!split(leaf, &row, &field) || strcmp(field, "state") != 0)
		return;

	g_auto(GStrv) words = g_strsplit(row, "|", 3);
	json_auto_t *session = json_object();

	weir_dut_reading_put(session, weir_dut_figure(WEIR_DUT_BFD_SESSION, "up"), leaf->value);
	if (g_strv_length(words) == 3)
		weir_dut_reading_add_session(draft->reading, words[1], words[2], session);
}

static const struct weir_dut_query queries[] = {
	{.target = "CONFIG_DB", .path = "FLEX_COUNTER_TABLE", .take = take_poller},
	{.target = "CONFIG_DB", .path = "PORT", .take = take_alias},
	{.target = "COUNTERS_DB",
	 .path = "COUNTERS/Ethernet*",
	 .take = take_counter,
	 .is_required = true},
	{.target = "COUNTERS_DB", .path = "COUNTERS/Ethernet*/Queues", .take = take_numbered},
	{.target = "COUNTERS_DB", .path = "COUNTERS/Ethernet*/Pfcwd", .take = take_numbered},
	{.target = "COUNTERS_DB",
	 .path = "PERIODIC_WATERMARKS/Ethernet*/PriorityGroups",
	 .take = take_numbered},
	{.target = "COUNTERS_DB", .path = "RATES/Ethernet*", .take = take_counter},
	{.target = "APPL_DB", .path = "PORT_TABLE", .take = take_state},
	{.target = "STATE_DB",
	 .path = "TRANSCEIVER_DOM_SENSOR",
	 .take = take_state,
	 .may_vanish = true},
	{.target = "STATE_DB",
	 .path = "BFD_SESSION_TABLE",
	 .take = take_session,
	 .may_vanish = true},
	{0},
};

const struct weir_dut_dialect weir_dut_sonic = {.name = "sonic", .queries = queries};
