/* SPDX-License-Identifier: BSD-3-Clause */
/* weir peer: lends this machine's RDMA NIC to a generator. */
#include "base/built.h"
#include "base/units.h"
#include "command.h"
#include "console.h"
#include "peer/agent.h"
#include "stop.h"

#define DEFAULT_MEMORY "1GiB"
#define DEFAULT_QPS "1024"

static int read_limits(const struct weir_options *options, struct weir_peer_limits *limits,
		       struct weir_error *err)
{
	uint64_t qps;

	if (weir_options_parse_whole(options->max_qps ?: DEFAULT_QPS, 1, WEIR_PEER_MAX_QPS, &qps,
				     err) != 0) {
		weir_error_prefix(err, "--max-qps");
		return -EINVAL;
	}
	limits->qps = (uint32_t)qps;

	const int rc =
		weir_parse_size(options->max_memory ?: DEFAULT_MEMORY, &limits->memory_bytes, err);

	if (rc != 0)
		weir_error_prefix(err, "--max-memory");
	return rc;
}

static void notice(const char *text)
{
	weir_console_notice(&(struct weir_console){0}, text);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct weir_agent_options agent = {
		.token_path = options->token_file,
		.stop = weir_stop_on_signal(),
		.notice = options->quiet ? NULL : notice,
	};

	if (!weir_service_parse(options->operands[0], WEIR_PEER_PORT, &agent.address))
		return WEIR_FAIL(err, EINVAL,
				 "\"%s\" is not an address to listen on, as in 10.0.0.5 or "
				 "10.0.0.5:%d",
				 options->operands[0], WEIR_PEER_PORT);
	if (options->token_file == NULL)
		return WEIR_FAIL(err, EINVAL, "peer needs --token-file FILE");
	if (read_limits(options, &agent.limits, err) != 0)
		return -EINVAL;
#if WEIR_HAS_VERBS
	return weir_agent_serve(&agent, err);
#else
	return WEIR_FAIL(err, ENOTSUP,
			 "this weir was built without libibverbs; install libibverbs-dev, and "
			 "build it again");
#endif
}

const struct weir_command weir_peer_command = {
	.name = "peer",
	.operands = "ADDRESS[:PORT]",
	.summary = "Lend this machine's RDMA NIC to a generator, until a signal",
	.min_operands = 1,
	.max_operands = 1,
	.options = WEIR_OPTION_PEER | WEIR_OPTION_QUIET,
	.run = run,
};
