/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets the watchers report on one interval of a live run, such as one profile of `weir serve`,
 * while the workers go on. All of these are for the main thread, while it supervises.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct weir_live;

/*
 * Begins an interval. From now on, qps, the recorders, sFlow and captures report only what is new,
 * and each exact rule starts over, as if the run had just begun. Microbursts and depths are part of
 * a snapshot, and count from the baseline that weir_live_snapshot() takes.
 */
void weir_live_restart_watchers(struct weir_live *live);

/*
 * Ends the interval for the recorders: one that has been triggered waits for no more frames. Their
 * files are then written in the background, and the second function says when all of them are.
 */
void weir_live_finish_recordings(struct weir_live *live);
bool weir_live_recordings_are_saved(struct weir_live *live);

/*
 * Does what weir_network_annotate() does once the workers have stopped. It changes no watcher, so
 * it may be called any number of times. Returns false without memory.
 */
bool weir_live_annotate(struct weir_live *live, json_t *result);
