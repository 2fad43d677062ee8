/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The counters that the packet path keeps come into this table from their lists, in
 * port/counters.h and host/traffic.h. A line there is all that a new one needs.
 */
#include "stats/fields.h"

#include "stats/snapshot.h"

#define RESULT WEIR_IN_RESULT
#define CTL WEIR_IN_CTL
#define METRICS WEIR_IN_METRICS
#define ALL (RESULT | CTL | METRICS)
#define SWITCHES WEIR_SWITCHES_ONLY

#define PORT(member) offsetof(struct weir_port_stats, member)
#define PRIORITY(member) offsetof(struct weir_priority_stats, member)
#define BUFFER(member) offsetof(struct weir_switch_stats, member)

#define COUNTER(name, offset, help) {name, offset, WEIR_COUNTER, WEIR_UNIT_COUNT, ALL, help},
#define PORT_COUNTER(name, help) COUNTER(#name, PORT(counters.name), help)
#define PRIORITY_COUNTER(name, help) COUNTER(#name, PRIORITY(counters.name), help)
#define DROP_COUNTER(name, help) COUNTER(#name, WEIR_DROP_##name * sizeof(uint64_t), help)
#define JOB_COUNTER(name, help) COUNTER(#name, offsetof(struct weir_traffic_counters, name), help)

/* clang-format off */
static const struct weir_field port_fields[] = {
	{"up", PORT(up), WEIR_GAUGE, WEIR_UNIT_FLAG, METRICS,
	 "1 if the port has a link, and is not shut"},
	{"speed_bps", PORT(lab_speed_bps), WEIR_GAUGE, WEIR_UNIT_BPS, RESULT,
	 "the speed that the lab gives"},
	{"speed_bps", PORT(speed_bps), WEIR_GAUGE, WEIR_UNIT_BPS, CTL | METRICS,
	 "what the port can now send in a second of the lab's clock"},
	WEIR_PORT_COUNTERS(PORT_COUNTER)
	{"paused_s", PORT(paused_ps), WEIR_COUNTER, WEIR_UNIT_PS, ALL,
	 "how long the port has been paused, for the priority with the most"},
	{"credit_wait_s", PORT(credit_wait_ps), WEIR_COUNTER, WEIR_UNIT_PS, ALL,
	 "how long the port has lacked credit, for the priority with the most"},
	{"queue_bytes", PORT(queue_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, CTL,
	 "what waits to leave by the port"},
	{"peak_queue_bytes", PORT(peak_queue_bytes), WEIR_PEAK, WEIR_UNIT_COUNT, RESULT,
	 "the most that has waited to leave by the port"},
	{"utilization", PORT(utilization), WEIR_GAUGE, WEIR_UNIT_SHARE, RESULT,
	 "the share of the run that its frames took, at the speed that the lab gives"},
	{"queue", PORT(queue), WEIR_PEAK, WEIR_UNIT_BYTE_QUANTILES, RESULT | SWITCHES,
	 "what was left waiting after each burst that the port sent"},
	{"balanced_bytes", PORT(egress.balanced_bytes), WEIR_COUNTER, WEIR_UNIT_COUNT, ALL | SWITCHES,
	 "bytes for which a router chose this port among several"},
	{"pauses_caused", PORT(egress.pauses_caused), WEIR_COUNTER, WEIR_UNIT_COUNT, ALL | SWITCHES,
	 "pauses that the switch began because of this port's queue, while it was free to send"},
	{"pauses_relayed", PORT(egress.pauses_relayed), WEIR_COUNTER, WEIR_UNIT_COUNT, ALL | SWITCHES,
	 "pauses that the switch began because of this port's queue, while it was itself paused"},
	/* The metrics have this one by reason instead. */
	{"drops", PORT(drops), WEIR_COUNTER, WEIR_UNIT_COUNT, RESULT | CTL,
	 "frames dropped, for any reason"},
	{0},
};

static const struct weir_field priority_fields[] = {
	WEIR_PRIORITY_COUNTERS(PRIORITY_COUNTER)
	{"paused_s", PRIORITY(paused_ps), WEIR_COUNTER, WEIR_UNIT_PS, ALL,
	 "how long the port's peer has had it paused, on the lab's clock"},
	{"credit_wait_s", PRIORITY(credit_wait_ps), WEIR_COUNTER, WEIR_UNIT_PS, ALL,
	 "how much of that time it was paused for want of credit"},
	{"credit_bytes", PRIORITY(credit_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, CTL | METRICS,
	 "the credit that the port's peer offers it"},
	{"available_credit_bytes", PRIORITY(available_credit_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT,
	 CTL | METRICS, "what is left of the credit that the port's peer offers"},
	{"paused", PRIORITY(paused), WEIR_GAUGE, WEIR_UNIT_FLAG, CTL | METRICS,
	 "1 while the port's peer has it paused"},
	{"pausing", PRIORITY(pausing), WEIR_GAUGE, WEIR_UNIT_FLAG, CTL | METRICS,
	 "1 while the port pauses its peer"},
	{"stormed", PRIORITY(stormed), WEIR_GAUGE, WEIR_UNIT_FLAG, CTL | METRICS | SWITCHES,
	 "1 from when the watchdog finds a pause storm until it ends"},
	{"queue_bytes", PRIORITY(usage.now.queue_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT,
	 CTL | METRICS | SWITCHES, "the bytes that wait to leave by this queue"},
	{"ingress_bytes", PRIORITY(usage.now.group_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT,
	 CTL | METRICS | SWITCHES, "what the priority group holds, headroom aside"},
	{"used_headroom_bytes", PRIORITY(usage.now.headroom_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT,
	 CTL | METRICS | SWITCHES, "what the priority group holds in its headroom"},
	{"watermark_queue_bytes", PRIORITY(usage.since_clear.queue_bytes), WEIR_PEAK, WEIR_UNIT_COUNT,
	 CTL | SWITCHES, "the most that has waited to leave here since watermarks were cleared"},
	{"watermark_ingress_bytes", PRIORITY(usage.since_clear.group_bytes), WEIR_PEAK,
	 WEIR_UNIT_COUNT, CTL | SWITCHES,
	 "the most that the priority group has held since watermarks were cleared"},
	{"watermark_headroom_bytes", PRIORITY(usage.since_clear.headroom_bytes), WEIR_PEAK,
	 WEIR_UNIT_COUNT, CTL | SWITCHES,
	 "the most that its headroom has held since watermarks were cleared"},
	{"peak_queue_bytes", PRIORITY(usage.peak.queue_bytes), WEIR_PEAK, WEIR_UNIT_COUNT,
	 ALL | SWITCHES, "the most that has waited to leave by this queue"},
	{"peak_ingress_bytes", PRIORITY(usage.peak.group_bytes), WEIR_PEAK, WEIR_UNIT_COUNT,
	 ALL | SWITCHES, "the most that the priority group has held"},
	{"peak_headroom_bytes", PRIORITY(usage.peak.headroom_bytes), WEIR_PEAK, WEIR_UNIT_COUNT,
	 ALL | SWITCHES, "the most that the priority group has held in its headroom"},
	{0},
};

static const struct weir_field buffer_fields[] = {
	{"size_bytes", BUFFER(size_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, RESULT | CTL,
	 "the size of a switch's whole buffer"},
	{"cell_bytes", BUFFER(cell_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, CTL,
	 "the size of each of its cells"},
	{"shared_bytes", BUFFER(shared_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, ALL,
	 "the size of a switch's shared pool"},
	{"headroom_bytes", BUFFER(headroom_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, RESULT | CTL,
	 "what is set aside as headroom"},
	{"reserved_bytes", BUFFER(reserved_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, RESULT | CTL,
	 "what is reserved for single queues and priority groups"},
	{"used_shared_bytes", BUFFER(pool.used_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, CTL | METRICS,
	 "what is in use of the shared pool"},
	{"used_headroom_bytes", BUFFER(used_headroom_bytes), WEIR_GAUGE, WEIR_UNIT_COUNT, CTL,
	 "what is in use of the headroom"},
	{"watermark_shared_bytes", BUFFER(pool.since_clear_bytes), WEIR_PEAK, WEIR_UNIT_COUNT, CTL,
	 "the most that has been in use of the shared pool since watermarks were cleared"},
	{"peak_shared_bytes", BUFFER(pool.peak_bytes), WEIR_PEAK, WEIR_UNIT_COUNT, ALL,
	 "the most that has been in use of the shared pool"},
	{0},
};

static const struct weir_field drop_fields[] = {WEIR_DROP_REASONS(DROP_COUNTER) {0}};
static const struct weir_field job_fields[] = {WEIR_TRAFFIC_COUNTERS(JOB_COUNTER) {0}};
/* clang-format on */

const struct weir_field *const weir_fields[] = {
	[WEIR_OF_PORT] = port_fields,	      [WEIR_OF_DROP_REASONS] = drop_fields,
	[WEIR_OF_PRIORITY] = priority_fields, [WEIR_OF_BUFFER] = buffer_fields,
	[WEIR_OF_JOB] = job_fields,
};
