/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns trials into a profile, with room for their traces. */
#include "qualify/harness/trial_state.h"

#include "reader/loader.h"
#include "spec/stream_frames.h"

#define PAUSE_RECORDS 16384
#define STEP_RECORDS 16384
#define LONGEST_ROCE_BYTES \
	(WEIR_IPV4_BYTES + WEIR_UDP_BYTES + WEIR_BTH_BYTES + WEIR_RETH_BYTES + \
	 WEIR_MAX_PMTU_BYTES + WEIR_ICRC_BYTES)

static struct weir_job_spec *add_job(struct weir_trial_state *state, enum weir_pattern pattern,
				     uint32_t host, uint64_t start_ps)
{
	struct weir_profile *profile = &state->spec.profile;
	struct weir_job_spec *job = &profile->jobs[profile->job_count++];

	*job = (struct weir_job_spec){.pattern = pattern,
				      .from = {&state->ranks[host], 1},
				      .fanout = 1,
				      .start_ps = start_ps,
				      .messages.iterations = 1};
	return job;
}

static void add_field(struct weir_stream_spec *spec, enum weir_header_kind base, uint16_t byte,
		      uint8_t bits, const uint16_t *values, uint32_t count)
{
	spec->fields = g_renew(struct weir_varying_field, spec->fields, spec->field_count + 1);

	struct weir_varying_field *field = &spec->fields[spec->field_count++];

	*field = (struct weir_varying_field){.pattern = WEIR_FIELD_VALUES,
					     .base = base,
					     .byte = byte,
					     .bits = bits,
					     .count = count,
					     .values = g_new(weir_field_value, count)};
	for (uint32_t i = 0; i < count; i++)
		field->values[i] = values[i];
}

static void add_fields(struct weir_stream_spec *spec, const struct weir_tester_setup *tester,
		       const struct weir_trial_stream *stream)
{
	const bool v4 = tester->lab->nodes[tester->hosts[stream->from]].host.ip.version == 4;

	if (stream->source_ports != NULL) {
		add_field(spec, WEIR_HEADER_UDP, WEIR_OFFSET(udp, src_port), 16,
			  stream->source_ports, spec->flows);
		spec->flows = 1;
	}
	if (stream->ttl != 0)
		add_field(spec, WEIR_HEADER_IPV4,
			  v4 ? WEIR_OFFSET(ipv4, ttl) : WEIR_OFFSET(ipv6, hop_limit), 8,
			  &(uint16_t){stream->ttl}, 1);
}

static int add_stream(struct weir_trial_state *state, const struct weir_tester_setup *tester,
		      const struct weir_trial_stream *stream)
{
	struct weir_stream_trace *trace = &state->stream_traces[state->spec.profile.job_count];
	struct weir_job_spec *job =
		add_job(state, WEIR_PATTERN_STREAM, tester->hosts[stream->from], stream->start_ps);
	const bool udp = stream->udp ||
			 stream->frame_bytes >
				 weir_tester_l2_bytes(tester, stream->from) + LONGEST_ROCE_BYTES;

	job->to = (struct weir_ranks){&state->ranks[tester->hosts[stream->to]], 1};
	job->priority = (uint8_t)stream->priority;
	job->dscp = stream->other_dscp ? stream->dscp : tester->lab->classes[stream->priority].dscp;
	job->duration_ps = stream->duration_ps != 0 ? stream->duration_ps : WEIR_NEVER;
	if (stream->only_listens)
		job->duration_ps = 0;
	job->stream = (struct weir_stream_spec){
		.protocol = udp ? WEIR_STREAM_UDP : WEIR_STREAM_ROCE,
		.frame_bytes = RTE_MAX(stream->frame_bytes,
				       weir_tester_min_frame_bytes(tester, stream->from)),
		.rate_bps = stream->rate_bps != 0 ? stream->rate_bps
						  : weir_tester_speed_bps(tester, stream->from),
		.frames = stream->frames,
		.flows = RTE_MAX(stream->flows, 1U),
		.ecn_capable = !stream->not_ect,
		.address = stream->address,
	};
	add_fields(&job->stream, tester, stream);
	if (!stream->traced)
		return 0;

	const uint64_t frames =
		stream->frames != 0 ? stream->frames
				    : weir_ps_to_bytes(stream->duration_ps, job->stream.rate_bps) /
						      weir_wire_bytes(job->stream.frame_bytes) +
					      1;

	trace->capacity = (uint32_t)RTE_MIN(frames, (uint64_t)WEIR_TRIAL_TRACE_FRAMES);
	trace->sent_ps = calloc(trace->capacity, sizeof(*trace->sent_ps));
	trace->arrivals = calloc(trace->capacity, sizeof(*trace->arrivals));
	return trace->sent_ps != NULL && trace->arrivals != NULL ? 0 : -ENOMEM;
}

static void add_storm(struct weir_trial_state *state, const struct weir_tester_setup *tester,
		      const struct weir_trial_storm *storm)
{
	struct weir_job_spec *job = add_job(state, WEIR_PATTERN_PAUSE_STORM,
					    tester->hosts[storm->port], storm->start_ps);
	const uint16_t quanta = storm->quanta != 0 ? storm->quanta : WEIR_PFC_MAX_QUANTA;

	job->duration_ps = storm->duration_ps;
	job->storm = (struct weir_storm_spec){
		.priorities = storm->priorities,
		.quanta = quanta,
		.interval_ps = storm->interval_ps,
		.form = storm->form,
		.release = storm->release,
	};
	if (storm->interval_ps == 0 && tester->live)
		job->storm.interval_ps =
			weir_pfc_quanta_to_ps(quanta, weir_tester_speed_bps(tester, storm->port)) /
			WEIR_TRIAL_REFRESHES;
}

static int add_rc_jobs(struct weir_trial_state *state, const struct weir_tester_setup *tester,
		       const struct weir_trial *trial, struct weir_error *err)
{
	const struct weir_spec_source source = {
		.profile_path = "the test's traffic",
		.profile_data = json_pack("{s:i, s:o}", "format", 1, "jobs",
					  trial->describe_jobs(tester, trial)),
	};

	if (source.profile_data == NULL)
		return WEIR_NO_MEMORY(err);

	const int rc = weir_profile_load(&state->loaded, NULL, tester->lab, &source, err);

	json_decref(source.profile_data);
	assert(state->loaded.job_count <= WEIR_TRIAL_JOBS);
	for (uint32_t i = 0; i < state->loaded.job_count; i++)
		state->spec.profile.jobs[state->spec.profile.job_count++] = state->loaded.jobs[i];
	return rc;
}

static int add_ports(struct weir_trial_state *state, const struct weir_tester_setup *tester,
		     const struct weir_trial *trial)
{
	struct weir_lab *lab = &state->spec.lab;

	for (unsigned int i = 0; i < tester->port_count; i++) {
		struct weir_host_trace *trace = &state->host_traces[tester->hosts[i]];
		struct weir_port_spec *port = &lab->ports[lab->nodes[tester->hosts[i]].first_port];

		state->ranks[tester->hosts[i]] = (struct weir_rank){.node = tester->hosts[i]};
		port->obey_pfc = !trial->ports[i].ignores_pfc;
		/* A device that heard of it by DCBX might stop sending the pauses under test. */
		port->dcbx.feigns_pfc = trial->ports[i].ignores_pfc;
		trace->pauses = calloc(PAUSE_RECORDS, sizeof(*trace->pauses));
		trace->pause_capacity = PAUSE_RECORDS;
		trace->step_frames = trial->ports[i].step_frames;
		trace->step_capacity = trace->step_frames != 0 ? STEP_RECORDS : 0;
		trace->steps_ps = calloc(trace->step_capacity + 1, sizeof(*trace->steps_ps));
		trace->trimmed_below_bytes = trial->ports[i].trimmed_below_bytes;
		trace->trimmed_capacity =
			trace->trimmed_below_bytes != 0 ? WEIR_TRIAL_TRACE_FRAMES : 0;
		trace->trimmed = calloc(trace->trimmed_capacity + 1, sizeof(*trace->trimmed));
		if (trace->pauses == NULL || trace->steps_ps == NULL || trace->trimmed == NULL)
			return -ENOMEM;
	}
	return 0;
}

static void allocate(struct weir_trial_state *state, const struct weir_lab *lab, size_t jobs)
{
	state->spec.lab = *lab;
	state->spec.lab.ports = g_memdup2(lab->ports, lab->port_count * sizeof(*lab->ports));
	state->spec.profile.jobs = g_new0(struct weir_job_spec, jobs);
	state->ranks = g_new0(struct weir_rank, lab->node_count);
	state->host_traces = g_new0(struct weir_host_trace, lab->node_count);
	state->stream_traces = g_new0(struct weir_stream_trace, jobs);
	state->traces =
		(struct weir_traces){.hosts = state->host_traces, .streams = state->stream_traces};
}

static int add_trial(struct weir_trial_state *state, const struct weir_tester_setup *tester,
		     const struct weir_trial *trial, struct weir_error *err)
{
	if (add_ports(state, tester, trial) != 0)
		return WEIR_NO_MEMORY(err);
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		if (add_stream(state, tester, &trial->streams[i]) != 0)
			return WEIR_NO_MEMORY(err);
	}
	for (unsigned int i = 0; i < trial->storm_count; i++)
		add_storm(state, tester, &trial->storms[i]);
	if (trial->event != NULL) {
		state->event = *trial->event;
		state->spec.profile.events = &state->event;
		state->spec.profile.event_count = 1;
	}
	return trial->describe_jobs != NULL ? add_rc_jobs(state, tester, trial, err) : 0;
}

int weir_trial_prepare(struct weir_trial_state **state, struct weir_trial_request *const *requests,
		       unsigned int count, struct weir_error *err)
{
	struct weir_trial_state *made = g_new0(struct weir_trial_state, 1);
	size_t jobs = WEIR_TRIAL_JOBS;

	*state = made;
	for (unsigned int i = 0; i < count; i++) {
		const struct weir_trial *trial = requests[i]->trial;

		assert(count == 1 || (trial->describe_jobs == NULL && trial->limit_ps == 0));
		jobs += trial->stream_count + trial->storm_count;
	}
	allocate(made, requests[0]->tester->lab, jobs);
	for (unsigned int i = 0; i < count; i++) {
		const int rc = add_trial(made, requests[i]->tester, requests[i]->trial, err);

		if (rc != 0)
			return rc;
	}
	made->reports = g_malloc0_n(made->spec.profile.job_count + 1, sizeof(*made->reports));
	return 0;
}

void weir_trial_state_free(struct weir_trial_state *state)
{
	if (state == NULL)
		return;
	for (uint32_t i = 0; i < state->spec.profile.job_count; i++) {
		const struct weir_stream_spec *stream = &state->spec.profile.jobs[i].stream;

		for (uint32_t n = 0; n < stream->field_count; n++)
			free(stream->fields[n].values);
		free(stream->fields);
		free(state->stream_traces[i].sent_ps);
		free(state->stream_traces[i].arrivals);
	}
	for (uint32_t i = 0; i < state->spec.lab.node_count; i++) {
		free(state->host_traces[i].pauses);
		free(state->host_traces[i].steps_ps);
		free(state->host_traces[i].trimmed);
	}
	weir_profile_free(&state->loaded);
	free(state->spec.profile.jobs);
	free(state->ranks);
	free(state->stream_traces);
	free(state->host_traces);
	free(state->spec.lab.ports);
	free(state->reports);
	free(state);
}
