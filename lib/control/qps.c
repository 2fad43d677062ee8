/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes about queue pairs: the hosts' own, and the flows of those that ports watch. */
#include "live/qps.h"
#include "control/call.h"
#include "host/bond.h"
#include "host/inspect.h"

#define PAGE_QPS 128

static int read_qps(const struct weir_network *network, uint32_t port, size_t first,
		    unsigned int count, void *entries, uint64_t now_ps)
{
	return weir_host_read_qps(
		weir_host_member(network->hosts[network->spec->lab.ports[port].node], port), first,
		count, entries, now_ps);
}

static void add_qp(struct weir_call *call, uint32_t port, const void *entry)
{
	const struct weir_qp_status *qp = entry;
	char ip[WEIR_IP_TEXT_BYTES], remote_ip[WEIR_IP_TEXT_BYTES];

	weir_call_add_at(
		call, port,
		json_pack("{s:i, s:s, s:i, s:s, s:i, s:s, s:i, s:i, s:I, s:I, s:f, s:o?}", "qpn",
			  (int)qp->qpn, "ip", weir_ip_format(&qp->ip, ip), "remote_qpn",
			  (int)qp->remote_qpn, "remote_ip",
			  weir_ip_format(&qp->remote_ip, remote_ip), "priority", qp->priority,
			  "state", qp->state, "next_psn", (int)qp->next_psn, "expected_psn",
			  (int)qp->expected_psn, "unacked_frames",
			  weir_json_count(qp->unacked_frames), "delivered_bytes",
			  weir_json_count(qp->delivered_bytes), "paused_s",
			  weir_seconds(qp->paused_ps), "rate_bps",
			  qp->rate_bps != 0 ? json_integer(weir_json_count(qp->rate_bps)) : NULL));
}

static int put_flows(struct weir_call *call)
{
	json_auto_t *watched = weir_live_qps(call->live, call->first_port, call->end_port);
	json_t *flows = json_object_get(watched, "flows");

	if (watched == NULL)
		return WEIR_NO_MEMORY(call->err);
	call->truncated |= json_array_size(flows) > WEIR_CALL_MAX_ROWS;
	while (json_array_size(flows) > WEIR_CALL_MAX_ROWS)
		json_array_remove(flows, json_array_size(flows) - 1);
	json_object_update_new(call->answer,
			       json_pack("{s:O, s:O, s:O}", "flows", flows, "watched_ports",
					 json_object_get(watched, "ports"), "untracked_frames",
					 json_object_get(watched, "untracked_frames")));
	return 0;
}

int weir_post_clear_qps(struct weir_call *call)
{
	const int rc = weir_call_unpack(call, "{}");

	if (rc == 0)
		weir_live_clear_qps(call->live);
	return rc;
}

int weir_get_qps(struct weir_call *call)
{
	static const struct weir_pages pages = {sizeof(struct weir_qp_status), PAGE_QPS, read_qps,
						add_qp, NULL};

	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		if (call->live->network.hosts[call->lab->ports[i].node] != NULL)
			weir_call_add_pages(call, i, &pages);
	}
	return put_flows(call);
}
