/* SPDX-License-Identifier: BSD-3-Clause */
/* weir peer: lends this machine's RDMA NIC to a generator. */
#include "base/built.h"
#include "command.h"
#include "console.h"
#include "peer/agent.h"
#include "stop.h"

static const char *token_file;
static uint64_t max_memory_bytes = UINT64_C(1) << 30;
static uint64_t max_qps = 1024;

static int parse_max_qps(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 1, WEIR_PEER_MAX_QPS, err);
}

static void notice(const char *text)
{
	weir_console_notice(&(struct weir_console){0}, text);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct weir_agent_options agent = {
		.token_path = token_file,
		.limits = {.memory_bytes = max_memory_bytes, .qps = (uint32_t)max_qps},
		.stop = weir_stop_on_signal(),
		.notice = options->quiet ? NULL : notice,
	};

	if (!weir_service_parse(options->operands[0], WEIR_PEER_PORT, &agent.address))
		return WEIR_FAIL(err, EINVAL,
				 "\"%s\" is not an address to listen on, as in 10.0.0.5 or "
				 "10.0.0.5:%d",
				 options->operands[0], WEIR_PEER_PORT);
	if (token_file == NULL)
		return WEIR_FAIL(err, EINVAL, "peer needs --token-file FILE");
#if WEIR_HAS_VERBS
	return weir_agent_serve(&agent, err);
#else
	return WEIR_FAIL(err, ENOTSUP,
			 "this weir was built without libibverbs; install libibverbs-dev, and "
			 "build it again");
#endif
}

static const struct weir_option option_table[] = {
	WEIR_OPTION("token-file", "FILE", weir_option_text, token_file,
		    "the file with the secret that generators must know; required"),
	WEIR_OPTION("max-memory", "SIZE", weir_option_size, max_memory_bytes,
		    "register at most this much memory with the NIC (default 1GiB)"),
	WEIR_OPTION("max-qps", "N", parse_max_qps, max_qps,
		    "create at most N queue pairs (default 1024)"),
	WEIR_OPTION_QUIET,
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_peer_command = {
	.name = "peer",
	.operands = "ADDRESS[:PORT]",
	.summary = "Let a weir generator use this machine's RDMA NIC, until stopped",
	.min_operands = 1,
	.max_operands = 1,
	.options = option_table,
	.run = run,
};
