/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "reader/loader.h"
#include "wire/icrc.h"

static void describe_roce(struct sent *sent, const uint8_t *bth)
{
	const uint8_t *extension = bth + WEIR_BTH_BYTES;

	sent->opcode = weir_bth_opcode(bth);
	sent->pad_bytes = (uint8_t)weir_bth_pad_bytes(bth);
	sent->ack_request = weir_bth_ack_request(bth);
	sent->qpn = weir_bth_qpn(bth);
	sent->psn = weir_bth_psn(bth);
	if ((weir_opcodes[sent->opcode].flags & WEIR_OPF_RETH) != 0)
		sent->reth_bytes = weir_reth_length(extension);
	if ((weir_opcodes[sent->opcode].flags & WEIR_OPF_AETH) != 0) {
		sent->syndrome = extension[0];
		sent->msn = weir_get32(extension) & WEIR_PSN_MASK;
	}
}

static bool is_to_be_lost(struct rig *rig, const struct sent *sent)
{
	for (size_t i = 0; sent->kind == WEIR_FRAME_ROCE && i < RTE_DIM(rig->losses); i++) {
		struct loss *loss = &rig->losses[i];

		if (loss->times > 0 && loss->opcode == sent->opcode && loss->psn == sent->psn) {
			loss->times--;
			return true;
		}
	}
	return false;
}

static bool filter(void *context, uint32_t port, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct rig *rig = context;
	const struct weir_node_spec *node = &rig->spec.lab.nodes[rig->spec.lab.ports[port].node];
	const uint8_t *data = weir_frame_data(frame);

	if (node->kind != WEIR_NODE_HOST)
		return true;
	if (rig->count == rig->capacity) {
		rig->capacity = 2 * rig->capacity + 64;
		rig->trace = reallocarray(rig->trace, rig->capacity, sizeof(*rig->trace));
		assert_non_null(rig->trace);
	}

	struct sent *sent = &rig->trace[rig->count++];

	*sent = (struct sent){
		.time_ps = now_ps,
		.host = (uint32_t)strtoul(node->name + 1, NULL, 10),
		.dst_mac = weir_ether_dst(data),
	};
	sent->kind = weir_parse(data, frame->data_len, weir_frame_bytes(frame), &sent->headers);
	assert_int_not_equal(sent->kind, WEIR_FRAME_MALFORMED);
	if (sent->kind == WEIR_FRAME_ROCE)
		describe_roce(sent, data + sent->headers.bth_at);
	sent->lost =
		is_to_be_lost(rig, sent) || (rig->meddle != NULL && !rig->meddle(rig, sent, frame));
	return !sent->lost;
}

struct rig *rig_create(uint64_t seed, const char *lab, const char *profile,
		       const char *const *overrides)
{
	struct rig *rig = calloc(1, sizeof(*rig));
	struct weir_spec_source source = {
		.lab_path = "lab.cfg",
		.lab_text = lab,
		.profile_path = "profile.cfg",
		.profile_text = profile,
		.overrides = overrides,
	};
	struct weir_error err;

	assert_non_null(rig);
	while (overrides[source.override_count] != NULL)
		source.override_count++;
	rig->options = (struct weir_run_options){.seed = seed, .duration_ps = WEIR_NEVER};
	rig->rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0);
	if (weir_spec_load(&rig->spec, &source, &err) != 0 ||
	    weir_sim_create(&rig->sim, &rig->spec, &rig->options, &err) != 0)
		fail_msg("%s", err.text);
	rig->sim.filter = filter;
	rig->sim.filter_context = rig;
	return rig;
}

void rig_destroy(struct rig *rig)
{
	weir_sim_destroy(&rig->sim);
	weir_spec_free(&rig->spec);
	free(rig->trace);
	free(rig);
}

void rig_run_until(struct rig *rig, uint64_t until_ps)
{
	weir_sim_advance(&rig->sim, until_ps, UINT64_MAX);
	if (!weir_workload_has_stopped(rig->sim.network.run.workload))
		weir_sim_stop(&rig->sim, until_ps);
	weir_sim_advance(&rig->sim, WEIR_NEVER, UINT64_MAX);

	struct weir_audit audit = weir_sim_audit(&rig->sim);

	assert_true(audit.frames);
	assert_true(audit.cells);
	assert_true(audit.mbufs);
	weir_workload_report(rig->sim.network.run.workload, 0, &rig->report);
	rig->counters = rig->report.traffic.counters;
}

void rig_deliver(struct rig *rig)
{
	rig_run_until(rig, 60 * WEIR_S);
	if (!rig->report.finished)
		fail_msg("seed %" PRIu64 ": %s", rig->options.seed, rig->report.failure.text);
	assert_int_equal(rig->counters.delivered_bytes, rig->report.offered_bytes);
	for (size_t i = 0; i < RTE_DIM(rig->losses); i++)
		assert_int_equal(rig->losses[i].times, 0);
}

struct weir_port *rig_port(const struct rig *rig, const char *host)
{
	struct weir_error err;
	uint32_t port = 0;

	if (weir_lab_find_port(&rig->spec.lab, host, &port, &err) != 0)
		fail_msg("%s", err.text);
	return rig->sim.network.ports[port];
}

const struct sent *rig_roce(const struct rig *rig, uint32_t host, size_t index)
{
	for (const struct sent *sent = rig->trace; sent < rig->trace + rig->count; sent++) {
		if (sent->kind == WEIR_FRAME_ROCE && sent->host == host && index-- == 0)
			return sent;
	}
	return NULL;
}

void assert_psns(const struct rig *rig, uint32_t host, const char *expected)
{
	char text[256] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");
	const struct sent *first, *next;

	assert_non_null(out);
	for (size_t i = 0; (first = rig_roce(rig, host, i)) != NULL;) {
		uint32_t last = first->psn;

		fprintf(out, "%s%" PRIu32, i > 0 ? " " : "", first->psn);
		while ((next = rig_roce(rig, host, ++i)) != NULL && next->psn == last + 1)
			last++;
		if (last != first->psn)
			fprintf(out, "-%" PRIu32, last);
	}
	fclose(out);
	assert_string_equal(text, expected);
}

uint32_t true_icrc(struct rte_mbuf *frame, const struct weir_headers *headers)
{
	uint8_t scratch[WEIR_MAX_FRAME_BYTES];

	return weir_icrc(weir_frame_whole(frame, scratch) + headers->l3_at,
			 headers->end_at - headers->l3_at - WEIR_ICRC_BYTES);
}

uint8_t *icrc_of(struct rte_mbuf *frame, const struct weir_headers *headers)
{
	return weir_frame_data(frame) + headers->end_at - WEIR_ICRC_BYTES -
	       weir_frame_meta(frame)->elided_bytes;
}

const char *format_setting(char text[64], const char *path, uint64_t number)
{
	snprintf(text, 64, "%s=%" PRIu64, path, number);
	return text;
}
