/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/monitor/recorder.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "flow/flow.h"
#include "port/monitor/snap.h"
#include "wire/inner.h"

static_assert(sizeof(struct weir_recorded_frame) == 16, "as weir_recorded_frame_bytes() has it");

struct weir_recorder {
	struct weir_shim shim;
	_Atomic uint64_t triggers;
	_Atomic uint64_t missed_triggers;
	const char *pending; /* a trigger's cause, until a burst tells us the time */
	uint64_t end_ps; /* of the wait for the frames after a trigger; WEIR_NEVER without one */
	uint64_t armed_ps; /* the end of the holdoff */
	uint64_t next_at; /* where the next frame goes, in bytes from the start of the ring */
	unsigned int filling; /* the recording that the worker fills */
	unsigned int saving; /* the one that the main thread takes next */
	struct weir_recording recordings[WEIR_RECORDINGS];
	struct weir_recorder_spec spec;
};

static struct weir_recorder *recorder_of(struct weir_shim *shim)
{
	return WEIR_CONTAINER(shim, struct weir_recorder, shim);
}

/* Only the worker writes a counter, so this needs no locked instruction. */
static void increment(_Atomic uint64_t *counter)
{
	atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

/* Pairs with the stores in hand_over() and weir_recorder_release(). */
static bool is_complete(const struct weir_recording *recording)
{
	return atomic_load_explicit(&recording->complete, memory_order_acquire);
}

static void hand_over(struct weir_recorder *recorder)
{
	atomic_store_explicit(&recorder->recordings[recorder->filling].complete, true,
			      memory_order_release);
	recorder->filling = (recorder->filling + 1) % WEIR_RECORDINGS;
	recorder->next_at = 0;
	recorder->end_ps = WEIR_NEVER;
}

static void begin(struct weir_recorder *recorder, const char *cause, uint64_t now_ps)
{
	struct weir_recording *recording = &recorder->recordings[recorder->filling];

	if (is_complete(recording)) {
		increment(&recorder->missed_triggers);
		return;
	}
	recording->cause = cause;
	recording->frames_before = recording->frames;
	recording->trigger_ps =
		recording->frames > 0
			? weir_recording_frame(recording, recording->frames - 1)->time_ps
			: now_ps;
	recorder->end_ps = now_ps + recorder->spec.within_ps;
	recorder->armed_ps = now_ps + recorder->spec.holdoff_ps;
}

static void check_trigger(struct weir_recorder *recorder, uint64_t now_ps)
{
	const struct weir_recording *recording = &recorder->recordings[recorder->filling];

	if (unlikely(recorder->pending != NULL)) {
		if (now_ps >= recorder->armed_ps)
			begin(recorder, recorder->pending, now_ps);
		recorder->pending = NULL;
	}
	if (unlikely(recorder->end_ps != WEIR_NEVER) &&
	    (now_ps > recorder->end_ps ||
	     recording->frames - recording->frames_before == recorder->spec.after_frames))
		hand_over(recorder);
}

static void pull_trigger(struct weir_recorder *recorder, const char *cause)
{
	increment(&recorder->triggers);
	if (recorder->pending == NULL && recorder->end_ps == WEIR_NEVER)
		recorder->pending = cause;
}

static bool is_nak(struct rte_mbuf *frame)
{
	struct weir_headers h;
	const struct weir_observed_frame observed = {
		.frame = weir_frame_data(frame), .headers = &h, .held_bytes = frame->data_len};
	uint32_t vni;

	if (weir_parse_innermost(observed.frame, frame->data_len, weir_frame_bytes(frame), &h,
				 &vni) != WEIR_FRAME_ROCE)
		return false;

	const int syndrome = weir_observed_syndrome(&observed);

	return syndrome >= 0 && (syndrome & WEIR_SYNDROME_KIND_MASK) == WEIR_SYNDROME_KIND_NAK;
}

static void keep(struct weir_recorder *recorder, struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_recording *recording = &recorder->recordings[recorder->filling];

	if (unlikely(is_complete(recording)))
		return;

	struct weir_recorded_frame *slot = (void *)(recording->ring + recorder->next_at);

	slot->time_ps = now_ps;
	slot->bytes = weir_frame_bytes(frame);
	slot->held_bytes = weir_frame_snap(frame, slot->data, recorder->spec.snap_bytes);
	recording->frames++;
	recorder->next_at += weir_recorded_frame_bytes(&recorder->spec);
	if (recorder->next_at == weir_recording_bytes(&recorder->spec))
		recorder->next_at = 0;
}

static void record(struct weir_recorder *recorder, struct rte_mbuf **frames, unsigned int count,
		   uint64_t now_ps)
{
	check_trigger(recorder, now_ps);
	for (unsigned int i = 0; i < count; i++) {
		keep(recorder, frames[i], now_ps);
		if ((recorder->spec.triggers & WEIR_RECORD_ON_NAK) != 0 && is_nak(frames[i]))
			pull_trigger(recorder, "nak");
		check_trigger(recorder, now_ps);
	}
}

static void rx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int count,
	       uint64_t now_ps)
{
	record(recorder_of(shim), frames, count, now_ps);
	weir_shim_pass(shim, frames, count, now_ps);
	check_trigger(recorder_of(shim), now_ps);
}

static unsigned int tx(struct weir_shim *shim, struct rte_mbuf **frames, unsigned int max,
		       uint64_t now_ps)
{
	const unsigned int count = weir_shim_pull(shim, frames, max, now_ps);

	record(recorder_of(shim), frames, count, now_ps);
	return count;
}

void weir_recorder_destroy(struct weir_recorder *recorder)
{
	if (recorder != NULL)
		free(recorder->recordings[0].ring);
	free(recorder);
}

static void destroy(struct weir_shim *shim)
{
	weir_recorder_destroy(recorder_of(shim));
}

static void trigger_if_wanted(struct weir_shim *shim, enum weir_recorder_trigger trigger,
			      const char *cause)
{
	if ((recorder_of(shim)->spec.triggers & trigger) != 0)
		pull_trigger(recorder_of(shim), cause);
}

static const struct weir_shim_ops ops = {
	.kind = WEIR_SHIM_RECORDER,
	.rx = rx,
	.tx = tx,
	.trigger = trigger_if_wanted,
	.destroy = destroy,
};

struct weir_recorder *weir_recorder_create(const struct weir_recorder_spec *spec, bool touch)
{
	const size_t bytes = weir_recording_bytes(spec);
	struct weir_recorder *recorder = calloc(1, sizeof(*recorder));
	uint8_t *rings = malloc(WEIR_RECORDINGS * bytes);

	if (recorder == NULL || rings == NULL) {
		free(recorder);
		free(rings);
		return NULL;
	}
	if (touch)
		explicit_bzero(rings, WEIR_RECORDINGS * bytes);
	recorder->spec = *spec;
	recorder->end_ps = WEIR_NEVER;
	for (unsigned int i = 0; i < WEIR_RECORDINGS; i++) {
		recorder->recordings[i].spec = &recorder->spec;
		recorder->recordings[i].ring = rings + i * bytes;
	}
	return recorder;
}

void weir_recorder_attach(struct weir_recorder *recorder, struct weir_port *port)
{
	weir_shim_insert(&recorder->shim, &ops, port);
}

const struct weir_recording *weir_recorder_take(struct weir_recorder *recorder)
{
	const struct weir_recording *recording = &recorder->recordings[recorder->saving];

	return is_complete(recording) ? recording : NULL;
}

void weir_recorder_release(struct weir_recorder *recorder)
{
	struct weir_recording *recording = &recorder->recordings[recorder->saving];

	recording->frames = 0;
	atomic_store_explicit(&recording->complete, false, memory_order_release);
	recorder->saving = (recorder->saving + 1) % WEIR_RECORDINGS;
}

void weir_recorder_finish(struct weir_recorder *recorder, uint64_t now_ps)
{
	check_trigger(recorder, now_ps);
	if (recorder->end_ps != WEIR_NEVER)
		hand_over(recorder);
}

void weir_recorder_detach(struct weir_recorder *recorder, uint64_t now_ps)
{
	weir_recorder_finish(recorder, now_ps);
	weir_shim_remove(&recorder->shim);
}

void weir_recorder_restart(struct weir_recorder *recorder)
{
	struct weir_recording *recording = &recorder->recordings[recorder->filling];

	if (!is_complete(recording))
		recording->frames = 0;
	recorder->next_at = 0;
	recorder->pending = NULL;
	recorder->end_ps = WEIR_NEVER;
	recorder->armed_ps = 0;
	recorder->triggers = 0;
	recorder->missed_triggers = 0;
}

struct weir_recorder_counters weir_recorder_counters(const struct weir_recorder *recorder)
{
	return (struct weir_recorder_counters){recorder->triggers, recorder->missed_triggers};
}

const struct weir_recorded_frame *weir_recording_frame(const struct weir_recording *recording,
						       uint64_t number)
{
	const struct weir_recorder_spec *spec = recording->spec;

	return (const void *)(recording->ring + number %
							(spec->before_frames + spec->after_frames) *
							weir_recorded_frame_bytes(spec));
}
