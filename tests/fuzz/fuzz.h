/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a fuzz target is, and what it may use. It is linked with engine.c for libFuzzer, or with
 * replay.c as an ordinary test. Either way it runs in a scratch folder, and can open no file
 * outside it and no socket.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/macros.h"

struct bytes {
	const uint8_t *at;
	size_t size;
};

struct target {
	bool is_text; /* its inputs gain from changes to whole values and lines */
	void (*start)(void); /* or NULL. It may still read the checkout */
	void (*seed)(void); /* calls add_seed(), and may read the checkout too */
	/* Returns whether the input got deep, as every seed must. */
	bool (*run)(struct bytes input);
	void (*stop)(void); /* or NULL */
};

/* Each target defines this. */
extern const struct target target;

/* An input has parts, with this between them. Unlike a length, it survives insertions. */
#define SEPARATOR "\n====\n"

/* Takes the first part off. Past the last one, `at` is NULL. */
struct bytes next_part(struct bytes *input);
/* Takes the first byte off, or gives 0. */
uint8_t next_byte(struct bytes *input);
/* To free(). The first has no byte more, so that ASan sees a read beyond it. */
uint8_t *exact_copy(struct bytes bytes);
char *text_copy(struct bytes bytes);

/* A seed is written to this stream, and then added. */
FILE *seed_stream(void);
void add_seed(void);
#define ADD_SEED(...) (fprintf(seed_stream(), __VA_ARGS__), add_seed())
/* Calls `visit` with the text of each file in the checkout that fits a pattern of glob(). */
void for_each_shipped(const char *pattern, void (*visit)(const char *text));
/* To free(). */
char *read_shipped(const char *path);

/* Writes a file in the scratch folder, and returns its name. */
const char *save(const char *name, struct bytes bytes);
/* Where text goes that nobody reads. */
FILE *nowhere(void);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
_Noreturn void check_failed(const char *what, const char *file, int line);

/* Whether `rc` is no failure. A failure must have named its cause in `err`, which is then wiped. */
bool succeeded(int rc, struct weir_error *err);
/* For what a target does with inputs of its own. */
void must(int rc, const struct weir_error *err);

/* Renders a judged result of any kind as JSON, JUnit and HTML. */
void render(json_t *result);

/* For the two mains. */

/* Makes the scratch folder and starts the target. `take` is given each seed, and may be NULL. */
void fuzz_start(void (*take)(struct bytes seed));
/* The whole of a file, with a NUL after it, to free(). */
char *read_whole(const char *path, size_t *size);
