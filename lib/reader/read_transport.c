/* SPDX-License-Identifier: BSD-3-Clause */
/* `transport`: the profile's, with a job's own merged over it. */
#include <sys/param.h>

#include "reader/names.h"
#include "reader/profile_reader.h"
#include "wire/roce.h"

#define MIN_PMTU_BYTES 256
/* Half of the PSNs that may be outstanding, which is also the longest message at the least PMTU. */
#define MAX_FRAMES (1 << 22)
#define MAX_PERIOD_PS (3600 * WEIR_S)
/* What NICs mark CNPs with, unless told otherwise. */
#define CNP_DSCP 48
#define MIN_RATE_BPS 1000
#define MBPS UINT64_C(1000000)

/* In the order of the choices of `preset`. */
static const struct weir_dcqcn_spec dcqcn_presets[] = {
	{
		.cnp_interval_ps = 4 * WEIR_US,
		.cut_interval_ps = 4 * WEIR_US,
		.first_cnp_share = 0.85,
		.alpha_period_ps = WEIR_US,
		.periodic_alpha = true,
		.g = 5.0 / 1024,
		.initial_alpha = 1023.0 / 1024,
		.min_cut_factor = 0.5,
		.increase_period_ps = 300 * WEIR_US,
		.increase_bytes = UINT64_C(32767) * 64,
		.fast_recovery_steps = 1,
		.additive_bps = 5 * MBPS,
		.hyper_bps = 50 * MBPS,
		.min_rate_bps = MBPS,
	},
	{
		.cnp_interval_ps = 50 * WEIR_US,
		.first_cnp_share = 1,
		.alpha_period_ps = 55 * WEIR_US,
		.g = 1.0 / 256,
		.initial_alpha = 1,
		.min_cut_factor = 0.5,
		.clamp_target = true,
		.increase_period_ps = 55 * WEIR_US,
		.increase_bytes = 10000000,
		.fast_recovery_steps = 5,
		.hyper_needs_both = true,
		.additive_bps = 40 * MBPS,
		.hyper_bps = 200 * MBPS,
		.min_rate_bps = MBPS,
	},
};

#define PRESET_KEY \
	.name = "preset", .type = WEIR_KEY_CHOICE, .choices = WEIR_CHOICES("nvidia", "paper")

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_dcqcn_spec, field)
static const struct weir_key dcqcn_keys[] = {
	{PRESET_KEY},
	{KEY("cnp_interval", TIME, cnp_interval_ps), .max = MAX_PERIOD_PS},
	{KEY("cut_interval", TIME, cut_interval_ps), .max = MAX_PERIOD_PS},
	{.name = "first_cnp_rate"},
	{KEY("alpha_period", TIME, alpha_period_ps), .min = WEIR_NS, .max = MAX_PERIOD_PS},
	{KEY("periodic_alpha", BOOL, periodic_alpha)},
	{KEY("g", REAL, g), .high = 1},
	{KEY("initial_alpha", REAL, initial_alpha), .high = 1},
	{KEY("min_cut_factor", REAL, min_cut_factor), .high = 1},
	{KEY("clamp_target", BOOL, clamp_target)},
	{KEY("increase_period", TIME, increase_period_ps), .min = WEIR_NS, .max = MAX_PERIOD_PS},
	{KEY("increase_bytes", SIZE, increase_bytes), .min = 1, .max = INT64_C(1) << 40},
	{KEY("fast_recovery_steps", INTEGER, fast_recovery_steps), .max = 1000000},
	{KEY("hyper_needs_both", BOOL, hyper_needs_both)},
	{KEY("additive", RATE, additive_bps), .max = WEIR_MAX_SPEED_BPS},
	{KEY("hyper", RATE, hyper_bps), .max = WEIR_MAX_SPEED_BPS},
	{KEY("min_rate", RATE, min_rate_bps), .min = MIN_RATE_BPS, .max = WEIR_MAX_SPEED_BPS},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_dctcp_spec, field)
static const struct weir_key dctcp_keys[] = {
	{KEY("g", REAL, g), .preset = "1/16", .high = 1},
	{KEY("initial_window", INTEGER, initial_window_frames), .preset = "64", .min = 1,
	 .max = MAX_FRAMES},
	{0},
};
#undef KEY

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_transport_spec, field)
static const struct weir_key transport_keys[] = {
	{KEY("pmtu", SIZE, pmtu_bytes), .min = MIN_PMTU_BYTES, .max = WEIR_MAX_PMTU_BYTES,
	 .power_of_two = true},
	{KEY("ack_every", INTEGER, ack_every), .preset = "64", .min = 1, .max = MAX_FRAMES},
	{KEY("window", INTEGER, window_frames), .preset = "0", .max = MAX_FRAMES},
	{KEY("timeout", TIME, timeout_ps), .preset = "67ms", .min = WEIR_US, .max = MAX_PERIOD_PS},
	{KEY("retries", INTEGER, retries), .preset = "7", .max = 1000000},
	{KEY("first_psn", INTEGER, first_psn), .preset = "random", .word = "random",
	 .max = WEIR_PSN_MASK},
	{KEY("congestion", CHOICE, congestion), .preset = "none",
	 .choices = WEIR_CHOICES("none", "dcqcn", "dctcp")},
	{.name = "cnp_class"},
	{KEY("out_of_order", BOOL, out_of_order), .preset = "false"},
	{KEY("reorder_window", INTEGER, reorder_frames), .preset = "4096", .min = 64,
	 .max = 1 << 20, .power_of_two = true},
	{KEY("reorder_timeout", TIME, reorder_ps), .preset = "auto", .word = "auto", .min = WEIR_NS,
	 .max = MAX_PERIOD_PS},
	{KEY("dctcp", GROUP, dctcp), .keys = dctcp_keys},
	{KEY("dcqcn", GROUP, dcqcn), .keys = dcqcn_keys},
	{0},
};

static const struct weir_setting *given(const struct weir_job_reader *reader, const char *path)
{
	return weir_setting_find(weir_job_given(reader, "transport"), path)
		       ?: weir_setting_find(reader->transport, path);
}

/* The most that a rank's MTU leaves for payload in the frame with the most headers. */
static int64_t payload_room(const struct weir_lab *lab, struct weir_rank rank)
{
	const struct weir_port_spec *port = weir_rank_port(lab, rank);

	return (int64_t)port->mtu_bytes - weir_rank_ip_udp_bytes(lab, rank) - WEIR_BTH_BYTES -
	       WEIR_RETH_BYTES - WEIR_IMMEDIATE_BYTES - WEIR_ICRC_BYTES;
}

/* Takes in a rank's port, and the others that may carry its data: by PXN, or on a second plane. */
static void tighten(const struct weir_lab *lab, struct weir_rank rank, struct weir_rank *tightest)
{
	const struct weir_host_spec *host = &lab->nodes[rank.node].host;
	const bool pxn = lab->scale_up.pxn && host->server_size > 1;
	const uint32_t first = pxn ? rank.node - host->rail : rank.node;

	for (uint32_t node = first; node < first + (pxn ? host->server_size : 1); node++) {
		const struct weir_rank ports[] = {{.node = node},
						  {.node = lab->nodes[node].host.twin ?: node}};

		for (unsigned int i = 0; i < 2; i++) {
			if (payload_room(lab, ports[i]) < payload_room(lab, *tightest))
				*tightest = ports[i];
		}
	}
}

static struct weir_rank tightest_rank(const struct weir_lab *lab, const struct weir_job_spec *job)
{
	struct weir_rank tightest = job->from.at[0];

	for (uint32_t i = 0; i < job->from.count; i++)
		tighten(lab, job->from.at[i], &tightest);
	for (uint32_t i = 0; i < job->to.count; i++)
		tighten(lab, job->to.at[i], &tightest);
	return tightest;
}

unsigned int weir_lab_cnp_priority(const struct weir_lab *lab)
{
	const int priority = weir_lab_find_class(lab, "cnp", NULL);

	return priority >= 0 ? (unsigned int)priority : lab->dscp_priority[CNP_DSCP];
}

static int read_cnp_class(const struct weir_job_reader *reader,
			  struct weir_transport_spec *transport)
{
	const struct weir_setting *name = given(reader, "cnp_class");
	const struct weir_lab *lab = reader->lab;
	int priority = name != NULL ? weir_read_class_name(lab, name, reader->err)
				    : weir_lab_find_class(lab, "cnp", NULL);

	if (name != NULL && priority < 0)
		return priority;
	transport->cnp_dscp = priority >= 0 ? lab->classes[priority].dscp : CNP_DSCP;
	transport->cnp_priority =
		name != NULL ? (unsigned int)priority : weir_lab_cnp_priority(lab);
	return 0;
}

static int read_first_cnp_rate(const struct weir_job_reader *reader, struct weir_dcqcn_spec *dcqcn)
{
	static const struct weir_key rate_key = {
		WEIR_KEY("first_cnp_rate", RATE, struct weir_dcqcn_spec, first_cnp_bps),
		.min = MIN_RATE_BPS, .max = WEIR_MAX_SPEED_BPS};
	const struct weir_setting *rate = given(reader, "dcqcn.first_cnp_rate");
	double percent;

	if (rate == NULL || weir_value_read(rate, &rate_key, dcqcn, reader->err) == 0)
		return 0;
	if (rate->text == NULL || !weir_value_percent(rate->text, &percent) || percent <= 0 ||
	    percent > 100)
		return weir_setting_reject(
			rate, reader->err,
			"a rate from 1 kb/s to 3.2 Tb/s, or a share of line rate above 0%% and up "
			"to 100%%, as in \"50G\" or \"85%%\"");
	dcqcn->first_cnp_share = percent / 100;
	return 0;
}

int weir_read_transport(const struct weir_job_reader *reader)
{
	const struct weir_key preset_key = {PRESET_KEY, .bytes = sizeof(uint32_t)};
	const struct weir_setting *layers[] = {reader->transport,
					       weir_job_given(reader, "transport")};
	const struct weir_setting *named = given(reader, "dcqcn.preset");
	struct weir_transport_spec *transport = &reader->job->transport;
	int64_t room = payload_room(reader->lab, tightest_rank(reader->lab, reader->job));
	uint32_t preset = 0;
	int rc = named != NULL ? weir_value_read(named, &preset_key, &preset, reader->err) : 0;

	weir_keys_preset(transport_keys, transport);
	transport->dcqcn = dcqcn_presets[preset];
	transport->pmtu_bytes = WEIR_MAX_PMTU_BYTES;
	while (transport->pmtu_bytes > MAX(room, MIN_PMTU_BYTES))
		transport->pmtu_bytes /= 2;
	for (unsigned int i = 0; i < 2; i++) {
		rc = rc ?: weir_keys_check(layers[i], WEIR_TABLES(transport_keys), reader->err);
		rc = rc ?: weir_keys_read(layers[i], transport_keys, transport, reader->err);
	}
	transport->congestion_is_given = given(reader, "congestion") != NULL;
	rc = rc ?: read_first_cnp_rate(reader, &transport->dcqcn);
	return rc ?: read_cnp_class(reader, transport);
}

int weir_check_transport(const struct weir_job_reader *reader)
{
	const struct weir_job_spec *job = reader->job;
	const struct weir_transport_spec *transport = &job->transport;
	struct weir_rank rank = tightest_rank(reader->lab, job);
	int64_t excess = transport->pmtu_bytes - payload_room(reader->lab, rank);
	uint32_t mtu_bytes = weir_rank_port(reader->lab, rank)->mtu_bytes;

	if (excess > 0)
		return WEIR_REFUSE(given(reader, "pmtu") ?: reader->group, reader->err,
				   "a pmtu of %u needs an mtu of %u, but that of %s is %u",
				   transport->pmtu_bytes, mtu_bytes + (uint32_t)excess,
				   reader->lab->nodes[rank.node].name, mtu_bytes);
	if (job->messages.verb == WEIR_VERB_READ &&
	    (transport->out_of_order || transport->congestion == WEIR_CONGESTION_DCTCP))
		return WEIR_REFUSE(weir_job_given(reader, "verb"), reader->err,
				   "%s does not work with READ; use \"write\" or \"send\"",
				   transport->out_of_order ? "out_of_order" : "dctcp");
	if (transport->congestion != WEIR_CONGESTION_DCQCN)
		return 0;
	return weir_check_marking(reader, job->to.count > 0 ? &job->to : &job->from,
				  transport->cnp_priority, transport->cnp_dscp,
				  given(reader, "cnp_class") ?: given(reader, "congestion"));
}
