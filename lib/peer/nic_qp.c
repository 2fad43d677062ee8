/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair of the NIC's. It is either the requester or the responder, so one queue is idle. */
#include <sys/param.h>

#include "peer/memory.h"
#include "peer/nic.h"

#define RECEIVE_DEPTH 1024
#define POLL_BATCH 32
#define HOP_LIMIT 64
/* A sender that finds no receive posted waits 0.16 ms, as often as it takes. */
#define NOT_READY_WAIT 8
#define NOT_READY_FOREVER 7

static bool takes_receives(const struct weir_nic_qp *qp)
{
	return !weir_nic_qp_requests(qp) && (qp->spec.verb == WEIR_VERB_SEND || qp->spec.immediate);
}

/* Where the next message goes to, or comes from. */
static struct ibv_sge next_buffer(const struct weir_nic_qp *qp, uint32_t bytes)
{
	return (struct ibv_sge){
		.addr = qp->own.address + weir_region_offset(&qp->own, qp->posted),
		.length = bytes,
		.lkey = (qp->sink ?: qp->nic->source)->lkey,
	};
}

static int post_receives(struct weir_nic_qp *qp, struct weir_error *err)
{
	for (; qp->posted < qp->spec.messages && qp->posted - qp->completed < qp->receive_depth;
	     qp->posted++) {
		struct ibv_sge buffer = next_buffer(qp, qp->own.stride_bytes);
		struct ibv_recv_wr request = {.sg_list = &buffer, .num_sge = 1}, *refused;
		const int rc = ibv_post_recv(qp->qp, &request, &refused);

		if (rc != 0)
			return WEIR_FAIL(err, EIO, "it cannot post a receive: %s", strerror(rc));
	}
	return 0;
}

static int make_region(struct weir_nic_qp *qp, struct weir_error *err)
{
	const struct ibv_mr *memory = qp->nic->source;

	qp->own = (struct weir_region){.stride_bytes = WEIR_PATTERN_WORD_BYTES,
				       .place_mask = WEIR_PATTERN_PLACES - 1};
	if (qp->spec.receives) {
		memory = qp->sink = weir_nic_register(
			qp->nic, weir_peer_sink_bytes(&qp->spec),
			qp->spec.verb == WEIR_VERB_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0, err);
		if (memory == NULL)
			return -ENOMEM;
		memset(memory->addr, WEIR_POISON, memory->length);
		qp->own = weir_peer_sink_layout(&qp->spec);
	}
	qp->own.address = (uintptr_t)memory->addr;
	qp->own.key = memory->rkey;
	return 0;
}

/* Moves it to INIT. The remote end gets only the access that the job's verb needs. */
static int initialise(const struct weir_nic_qp *qp)
{
	static const unsigned int access[] = {
		[WEIR_VERB_WRITE] = IBV_ACCESS_REMOTE_WRITE,
		[WEIR_VERB_READ] = IBV_ACCESS_REMOTE_READ,
	};
	struct ibv_qp_attr attributes = {
		.qp_state = IBV_QPS_INIT,
		.port_num = qp->nic->description.port,
		.qp_access_flags = weir_nic_qp_requests(qp) ? 0 : access[qp->spec.verb],
	};

	return ibv_modify_qp(qp->qp, &attributes,
			     IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

int weir_nic_qp_create(struct weir_nic_qp *qp, struct weir_error *err)
{
	const struct weir_nic *nic = qp->nic;
	const uint32_t send_depth = weir_nic_qp_requests(qp) ? qp->spec.depth : 1;
	int rc = make_region(qp, err);

	if (rc != 0)
		return rc;
	if (takes_receives(qp))
		qp->receive_depth = (uint32_t)MIN(
			qp->spec.messages, (uint64_t)MIN(nic->abilities.max_qp_wr, RECEIVE_DEPTH));
	qp->completions = ibv_create_cq(nic->context, (int)(send_depth + qp->receive_depth), qp,
					nic->events, 0);

	struct ibv_qp_init_attr attributes = {
		.send_cq = qp->completions,
		.recv_cq = qp->completions,
		.cap = {.max_send_wr = send_depth,
			.max_recv_wr = MAX(qp->receive_depth, 1),
			.max_send_sge = 1,
			.max_recv_sge = 1},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	qp->qp = qp->completions != NULL ? ibv_create_qp(nic->domain, &attributes) : NULL;
	rc = qp->qp == NULL ? errno ?: EIO : ibv_req_notify_cq(qp->completions, 0) ?: initialise(qp);
	if (rc != 0)
		return WEIR_FAIL(err, EIO, "it cannot make a queue pair on %s: %s",
				 nic->description.device, strerror(rc));
	return post_receives(qp, err);
}

void weir_nic_qp_destroy(struct weir_nic_qp *qp)
{
	if (qp->qp != NULL)
		ibv_destroy_qp(qp->qp);
	if (qp->completions != NULL)
		ibv_destroy_cq(qp->completions);
	weir_nic_release(qp->sink);
}

static int ready_to_receive(const struct weir_nic_qp *qp, const struct weir_peer_connect *to)
{
	const struct weir_peer_nic *nic = &qp->nic->description;
	struct ibv_qp_attr attributes = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = (enum ibv_mtu)__builtin_ctz(to->pmtu_bytes / 128),
		.dest_qp_num = to->other.qpn,
		.rq_psn = to->receive_psn,
		.max_dest_rd_atomic = nic->max_reads,
		.min_rnr_timer = NOT_READY_WAIT,
		.ah_attr = {.grh = {.dgid = weir_nic_gid(&to->ip),
				    .sgid_index = (uint8_t)nic->gid_index,
				    .hop_limit = HOP_LIMIT,
				    .traffic_class = to->traffic_class},
			    .sl = to->priority,
			    .is_global = 1,
			    .port_num = nic->port},
	};

	return ibv_modify_qp(qp->qp, &attributes,
			     IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				     IBV_QP_MIN_RNR_TIMER);
}

static int ready_to_send(const struct weir_nic_qp *qp, const struct weir_peer_connect *to)
{
	struct ibv_qp_attr attributes = {
		.qp_state = IBV_QPS_RTS,
		.sq_psn = to->send_psn,
		.timeout = to->timeout,
		.retry_cnt = to->retries,
		.rnr_retry = NOT_READY_FOREVER,
		.max_rd_atomic =
			(uint8_t)MIN(to->max_reads, qp->nic->abilities.max_qp_init_rd_atom),
	};

	return ibv_modify_qp(qp->qp, &attributes,
			     IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

int weir_nic_qp_connect(struct weir_nic_qp *qp, const struct weir_peer_connect *to,
			struct weir_error *err)
{
	const int rc = ready_to_receive(qp, to) ?: ready_to_send(qp, to);
	char address[WEIR_IP_TEXT_BYTES];

	if (rc != 0)
		return WEIR_FAIL(err, rc, "%s cannot connect to %s: %s",
				 qp->nic->description.device, weir_ip_format(&to->ip, address),
				 rc == ETIMEDOUT ? "its next hop does not answer; check the link, "
						   "the VLANs and the routes"
						 : strerror(rc));
	qp->other = to->other.region;
	qp->pmtu_bytes = to->pmtu_bytes;
	return 0;
}

int weir_nic_qp_post(struct weir_nic_qp *qp, uint32_t bytes, struct weir_error *err)
{
	static const enum ibv_wr_opcode opcodes[][2] = {
		[WEIR_VERB_WRITE] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM},
		[WEIR_VERB_SEND] = {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM},
		[WEIR_VERB_READ] = {IBV_WR_RDMA_READ},
	};
	struct ibv_sge buffer = next_buffer(qp, bytes);
	struct ibv_send_wr *refused,
		request = {
			.sg_list = &buffer,
			/* To some NICs a length of 0 means 2 GiB. */
			.num_sge = bytes > 0,
			.opcode = opcodes[qp->spec.verb][qp->spec.immediate],
			.imm_data = htobe32((uint32_t)qp->posted),
			.wr.rdma = {qp->other.address + weir_region_offset(&qp->other, qp->posted),
				    qp->other.key},
		};
	const int rc = qp->ended ? 0 : ibv_post_send(qp->qp, &request, &refused);

	qp->posted++;
	return rc == 0 ? 0 : WEIR_FAIL(err, EIO, "it cannot post a message: %s", strerror(rc));
}

static void note_receive(struct weir_nic_qp *qp, const struct ibv_wc *completion)
{
	const bool immediate = (completion->wc_flags & IBV_WC_WITH_IMM) != 0;

	qp->checked.errors +=
		immediate != (qp->spec.immediate != 0) ||
		(immediate && be32toh(completion->imm_data) != (uint32_t)qp->completed);
	qp->checked.receives++;
}

int weir_nic_qp_poll(struct weir_nic_qp *qp, struct weir_error *err)
{
	struct ibv_wc completions[POLL_BATCH];
	const char *failure = NULL;
	int count;

	while ((count = ibv_poll_cq(qp->completions, POLL_BATCH, completions)) > 0) {
		for (const struct ibv_wc *one = completions; one < completions + count; one++) {
			if (one->status != IBV_WC_SUCCESS) {
				failure = failure ?: ibv_wc_status_str(one->status);
				continue;
			}
			if (takes_receives(qp))
				note_receive(qp, one);
			qp->completed++;
		}
	}
	if (qp->ended)
		return 0;
	if (count < 0)
		failure = failure ?: "its completion queue cannot be read";

	const int rc =
		failure != NULL ? WEIR_FAIL(err, EIO, "%s", failure) : post_receives(qp, err);

	qp->ended = rc != 0;
	return rc;
}

void weir_nic_qp_stop(struct weir_nic_qp *qp)
{
	qp->ended = true;
	/* A responder goes on answering, as weir's own do. */
	if (weir_nic_qp_requests(qp))
		ibv_modify_qp(qp->qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
}
