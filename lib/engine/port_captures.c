/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/port_captures.h"
#include "engine/notice.h"
#include "reader/loader.h"

#include <inttypes.h>

static int plan(struct weir_network *network, const char *name, struct weir_error *err)
{
	uint32_t port;
	const int rc = weir_lab_find_port(&network->spec->lab, name, &port, err);

	if (rc != 0)
		return rc;
	if (network->ports[port] == NULL)
		return WEIR_FAIL(err, EINVAL, "this command does not run that node");
	if (network->capture_totals[port].is_reported)
		return WEIR_FAIL(err, EINVAL, "that port is captured twice");
	network->capture_totals[port].is_reported = true;
	return 0;
}

int weir_port_captures_plan(struct weir_network *network, struct weir_error *err)
{
	const struct weir_run_options *run = network->options;
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < run->capture_count; i++) {
		rc = plan(network, run->captures[i].port, err);
		if (rc != 0)
			weir_error_prefix(err, "--capture %s", run->captures[i].port);
	}
	return rc;
}

int weir_port_captures_open(struct weir_network *network, bool live, struct weir_error *err)
{
	const struct weir_run_options *run = network->options;
	const struct weir_capture_options options = {
		.waits = !live, .limit_bytes = UINT64_MAX, .stop = run->stop};
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < run->capture_count; i++) {
		const struct weir_capture_request *request = &run->captures[i];
		uint32_t port;

		rc = weir_lab_find_port(&network->spec->lab, request->port, &port, err);
		rc = rc
			     ?: weir_capture_open(&network->captures[port], request->path, &options,
						  err);
		if (rc != 0)
			weir_error_prefix(err, "--capture %s", request->port);
	}
	return rc;
}

int weir_port_capture_close(struct weir_network *network, uint32_t port,
			    struct weir_capture_tally *tally, struct weir_error *err)
{
	struct weir_capture_totals *totals = &network->capture_totals[port];
	const int rc = weir_capture_finish(network->captures[port], tally, err);

	network->captures[port] = NULL;
	totals->is_reported = true;
	totals->frames += tally->frames;
	totals->missed_frames += tally->missed_frames;
	return rc;
}

static int close_and_tell(struct weir_network *network, uint32_t port, struct weir_error *err)
{
	struct weir_capture_tally tally;
	struct weir_error name;

	weir_error_set(&name, "%s", weir_capture_path(network->captures[port]));

	const int rc = weir_port_capture_close(network, port, &tally, err);

	if (tally.missed_frames > 0)
		weir_notice(&network->options->observer,
			    "the capture %s lacks %" PRIu64
			    " frames: it reached its size limit, or its disk or its reader was too "
			    "slow",
			    name.text, tally.missed_frames);
	return rc;
}

int weir_port_captures_close(struct weir_network *network, struct weir_error *err)
{
	struct weir_error later;
	int rc = 0;

	for (uint32_t i = 0; network->captures != NULL && i < network->spec->lab.port_count; i++) {
		if (network->captures[i] == NULL)
			continue;

		const int closed = close_and_tell(network, i, rc == 0 ? err : &later);

		rc = rc ?: closed;
	}
	return rc;
}

void weir_port_captures_report(const struct weir_network *network, json_t *result)
{
	const struct weir_lab *lab = &network->spec->lab;

	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_capture_totals *totals = &network->capture_totals[i];
		json_t *port = totals->is_reported ? weir_port_in_result(result, lab, i) : NULL;

		if (port != NULL)
			json_object_set_new(port, "capture",
					    json_pack("{s:I, s:I}", "frames",
						      (json_int_t)totals->frames, "missed_frames",
						      (json_int_t)totals->missed_frames));
	}
}
