/* SPDX-License-Identifier: BSD-3-Clause */
/* A target under libFuzzer. It writes its seeds to the folder WEIR_FUZZ_SEEDS, if that is set. */
#include <limits.h>

#include "base/rng.h"
#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

struct text {
	uint8_t *at;
	size_t size;
	size_t max_size;
};

static void write_seed(struct bytes seed)
{
	static unsigned int count;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/seed-%u", getenv("WEIR_FUZZ_SEEDS"), count++);
	save(path, seed);
}

int LLVMFuzzerInitialize(__attribute__((unused)) int *argc, __attribute__((unused)) char ***argv)
{
	fuzz_start(getenv("WEIR_FUZZ_SEEDS") != NULL ? write_seed : NULL);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	target.run((struct bytes){data, size});
	return 0;
}

static void replace(struct text *text, size_t from, size_t to, const char *with)
{
	const size_t length = strlen(with);

	if (text->size - (to - from) + length > text->max_size)
		return;
	memmove(text->at + from + length, text->at + to, text->size - to);
	for (size_t i = 0; i < length; i++)
		text->at[from + i] = (uint8_t)with[i];
	text->size += length - (to - from);
}

/* The first place from `at` on whose byte is, or is not, one of `set`. */
static size_t find(const struct text *text, size_t at, const char *set, bool among)
{
	while (at < text->size && (strchr(set, text->at[at]) != NULL) != among)
		at++;
	return at;
}

static void change_number(struct text *text, size_t at, struct weir_rng *rng)
{
	static const char *const numbers[] = {
		"0",
		"1",
		"2",
		"3",
		"7",
		"8",
		"64",
		"255",
		"256",
		"4095",
		"65535",
		"65536",
		"-1",
		"0.5",
		"0.000001",
		"1e-300",
		"1e300",
		"1000000",
		"16777216",
		"2147483647",
		"4294967295",
		"4294967296",
		"999999999999",
		"9223372036854775807",
	};
	const size_t from = find(text, at, "0123456789", true);

	replace(text, from, find(text, from, "0123456789.", false),
		numbers[weir_rng_below(rng, WEIR_DIM(numbers))]);
}

/* Of libconfig and of JSON alike. A group or a list is replaced whole. */
static void change_value(struct text *text, size_t at, struct weir_rng *rng)
{
	static const char *const values[] = {
		"null",	  "true",     "false",	 "0",	     "-1",	 "1e308", "\"\"",
		"\"x\"",  "\"auto\"", "\"all\"", "\"none\"", "\"<%s&\"", "[]",	  "[0]",
		"[\"\"]", "[null]",   "[[]]",	 "{}",	     "[{}]",	 "()",
	};
	const size_t from = find(text, at, "=:", true) + 1;
	size_t to = from;

	for (int depth = 0; to < text->size; to++) {
		depth += (strchr("{[(", text->at[to]) != NULL) -
			 (strchr("}])", text->at[to]) != NULL);
		if (depth < 0 || (depth == 0 && strchr(";,\n", text->at[to]) != NULL))
			break;
	}
	if (from <= text->size)
		replace(text, from, to, values[weir_rng_below(rng, WEIR_DIM(values))]);
}

/* Blind changes mostly end at a syntax error, which is the libraries' business. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0);
	struct text text = {data, size, max_size};

	if (!target.is_text || size == 0 || weir_rng_below(&rng, 2) == 0)
		return LLVMFuzzerMutate(data, size, max_size);
	(weir_rng_below(&rng, 3) == 0 ? change_value
				      : change_number)(&text, weir_rng_below(&rng, size), &rng);
	return text.size;
}
