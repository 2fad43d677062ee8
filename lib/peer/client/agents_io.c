/* SPDX-License-Identifier: BSD-3-Clause */
/* Exchanges messages with the agents. Each answer is checked against what was asked. */
#include "peer/client/agents_state.h"

#define AWAIT_US 10000

int weir_agent_name_in_error(const struct weir_agent *agent, int rc, struct weir_error *err)
{
	char address[WEIR_SERVICE_TEXT_BYTES];

	if (rc != 0)
		weir_error_prefix(err, "peer %s at %s", agent->node->name,
				  weir_service_format(&agent->node->host.peer->address, address));
	return rc;
}

void weir_agent_ask(struct weir_agent *agent, const struct weir_peer_message *request,
		    enum weir_peer_type answer)
{
	weir_channel_send(&agent->channel, request);
	agent->awaited = answer;
	agent->awaited_count += answer == WEIR_PEER_CHECKED ? agent->qp_count : 1;
}

/* Takes the answer, if it is the one that is due. */
static bool is_due(struct weir_agent *agent, const struct weir_peer_message *message, bool for_qp)
{
	if (agent->awaited_count == 0 || message->type != agent->awaited ||
	    (for_qp && message->qp != agent->qp_count - agent->awaited_count))
		return false;
	agent->awaited_count--;
	return true;
}

static bool note_counter(const struct weir_agent *agent, const struct weir_peer_counter *counter)
{
	json_t *counters = json_object_get(agent->result, "counters");
	const bool is_final = agent->awaited == WEIR_PEER_FINISHED;

	return (is_final || agent->awaited == WEIR_PEER_OPENED) && agent->awaited_count > 0 &&
	       json_object_set_new(counters, counter->name,
				   is_final ? json_integer(counter->change) : json_null()) == 0 &&
	       json_object_size(counters) <= WEIR_PEER_MAX_COUNTERS;
}

static void note_checked(struct weir_agent *agent, const struct weir_agent_qp *qp,
			 const struct weir_peer_checked *checked)
{
	struct weir_peer_flow *flow = qp->flow;
	const struct weir_messages_spec *spec = &flow->job->messages;

	if (qp->side == 1) {
		flow->checked_bytes = checked->bytes;
		flow->data_errors = checked->errors;
		/* Each acknowledged SEND or immediate must also have completed a receive. */
		if ((spec->verb == WEIR_VERB_SEND || spec->immediate) &&
		    checked->receives < flow->retired)
			flow->data_errors += flow->retired - checked->receives;
	}
	if (agent->awaited_count == 0) {
		agent->awaited = WEIR_PEER_FINISHED;
		agent->awaited_count = 1;
	}
}

static void note_failure(const struct weir_agent *agent, struct weir_peer_flow *flow,
			 const char *why)
{
	if (flow->failure != NULL)
		return;
	snprintf(flow->failure_text, sizeof(flow->failure_text), "%s says: %s", agent->node->name,
		 why);
	flow->failure = flow->failure_text;
}

static bool handle_for_qp(struct weir_agents *peers, struct weir_agent *agent,
			  const struct weir_peer_message *message)
{
	const struct weir_agent_qp *qp = &agent->qps[message->qp];
	struct weir_peer_flow *flow = qp->flow;

	switch (message->type) {
	case WEIR_PEER_COMPLETED:
		if (message->completed <= flow->completed || message->completed > qp->relayed)
			return false;
		flow->completed = message->completed;
		weir_workload_wake_workers(peers->workload);
		return true;
	case WEIR_PEER_FAILED:
		note_failure(agent, flow, message->text);
		weir_workload_wake_workers(peers->workload);
		return true;
	default:
		break;
	}
	if (!is_due(agent, message, true))
		return false;
	if (message->type == WEIR_PEER_CREATED)
		flow->ends[qp->side].identity = (struct weir_qp_identity){
			message->created.qpn, agent->nic.max_reads, message->created.region};
	else if (message->type == WEIR_PEER_CHECKED)
		note_checked(agent, qp, &message->checked);
	return true;
}

/* Returns false if the message breaks the protocol. */
static bool handle(struct weir_agents *peers, struct weir_agent *agent,
		   const struct weir_peer_message *message)
{
	switch (message->type) {
	case WEIR_PEER_COUNTER:
		return note_counter(agent, &message->counter);
	case WEIR_PEER_OPENED:
		if (!is_due(agent, message, false))
			return false;
		agent->nic = message->nic;
		return true;
	case WEIR_PEER_FINISHED:
		if (!is_due(agent, message, false))
			return false;
		weir_channel_close(&agent->channel);
		return true;
	default:
		return message->qp < agent->qp_count && handle_for_qp(peers, agent, message);
	}
}

static int receive_from(struct weir_agents *peers, struct weir_agent *agent, struct weir_error *err)
{
	struct weir_peer_message message;
	int rc = 0;

	while (weir_channel_is_open(&agent->channel) &&
	       (rc = weir_channel_receive(&agent->channel, &message, err)) > 0) {
		if (message.type == WEIR_PEER_ERROR)
			return WEIR_FAIL(err, ECONNABORTED, "%s", message.text);
		if (!handle(peers, agent, &message))
			return WEIR_FAIL(err, EPROTO,
					 "a message of type %u from it broke the protocol",
					 message.type);
	}
	return RTE_MIN(rc, 0);
}

int weir_agents_poll(struct weir_agents *peers, unsigned int wait_us, struct weir_error *err)
{
	nfds_t count = 0;
	int rc = 0;

	FOR_EACH_AGENT(agent, peers) {
		if (weir_channel_is_open(&agent->channel)) {
			weir_channel_keep_alive(&agent->channel);
			peers->sockets[count++] = weir_channel_poll(&agent->channel);
		}
	}
	ppoll(peers->sockets, count, &(struct timespec){.tv_nsec = 1000L * wait_us}, NULL);
	FOR_EACH_AGENT(agent, peers)
		rc = rc ?: weir_agent_name_in_error(agent, receive_from(peers, agent, err), err);
	return rc;
}

/* A signal interrupts set-up. Later it only ends the traffic, and the results are still fetched. */
static bool is_called_off(const struct weir_agents *peers)
{
	const volatile sig_atomic_t *stop = peers->options->stop;

	return peers->quitting || (!peers->starting && stop != NULL && *stop != 0);
}

int weir_agents_await(struct weir_agents *peers, struct weir_error *err)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < peers->agent_count;) {
		if (peers->agents[i].awaited_count == 0)
			i++;
		else if (is_called_off(peers))
			rc = WEIR_FAIL(err, EINTR, "interrupted while waiting for peer %s",
				       peers->agents[i].node->name);
		else
			rc = weir_agents_poll(peers, AWAIT_US, err);
	}
	return rc;
}
