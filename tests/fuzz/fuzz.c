/* SPDX-License-Identifier: BSD-3-Clause */
#include "fuzz.h"

#include <glob.h>
#include <limits.h>

#include "confine.h"
#include "report/html/html.h"
#include "report/junit.h"
#include "text/json_text.h"

static struct {
	FILE *stream;
	char *text;
	size_t size;
	void (*take)(struct bytes seed);
} seed;

static FILE *null_stream;

void check_failed(const char *what, const char *file, int line)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
	abort();
}

void must(int rc, const struct weir_error *err)
{
	if (rc < 0)
		check_failed(err->text, __FILE__, __LINE__);
}

bool succeeded(int rc, struct weir_error *err)
{
	if (rc < 0 && getenv("WEIR_FUZZ_VERBOSE") != NULL)
		fprintf(stderr, "refused: %s\n", err->text);
	/* Memory is not short here, so that would be a wrong cause. */
	if (rc < 0 && (err->text[0] == '\0' || strcmp(err->text, "out of memory") == 0))
		check_failed("an error names its cause", __FILE__, __LINE__);
	err->text[0] = '\0';
	return rc >= 0;
}

struct bytes next_part(struct bytes *input)
{
	const uint8_t *end = input->at != NULL
				     ? memmem(input->at, input->size, SEPARATOR, strlen(SEPARATOR))
				     : NULL;
	struct bytes part = *input;

	*input = (struct bytes){0};
	if (end != NULL) {
		input->at = end + strlen(SEPARATOR);
		input->size = part.size - (size_t)(input->at - part.at);
		part.size = (size_t)(end - part.at);
	}
	return part;
}

uint8_t next_byte(struct bytes *input)
{
	if (input->size == 0)
		return 0;
	input->size--;
	return *input->at++;
}

static void *copy_into(size_t room, struct bytes bytes)
{
	void *copy = calloc(1, room > 0 ? room : 1);

	CHECK(copy != NULL);
	return bytes.size > 0 ? memcpy(copy, bytes.at, bytes.size) : copy;
}

uint8_t *exact_copy(struct bytes bytes)
{
	return copy_into(bytes.size, bytes);
}

char *text_copy(struct bytes bytes)
{
	return copy_into(bytes.size + 1, bytes);
}

FILE *seed_stream(void)
{
	if (seed.stream == NULL)
		seed.stream = open_memstream(&seed.text, &seed.size);
	CHECK(seed.stream != NULL);
	return seed.stream;
}

void add_seed(void)
{
	CHECK(fclose(seed_stream()) == 0);
	seed.stream = NULL;
	seed.take((struct bytes){(const uint8_t *)seed.text, seed.size});
	free(seed.text);
}

char *read_whole(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re");

	CHECK(file != NULL && fseek(file, 0, SEEK_END) == 0);
	*size = (size_t)ftell(file);

	char *text = copy_into(*size + 1, (struct bytes){0});

	CHECK(fseek(file, 0, SEEK_SET) == 0 && fread(text, 1, *size, file) == *size);
	fclose(file);
	return text;
}

char *read_shipped(const char *path)
{
	char whole[PATH_MAX];
	size_t size;

	snprintf(whole, sizeof(whole), SOURCE_ROOT "/%s", path);
	return read_whole(whole, &size);
}

void for_each_shipped(const char *pattern, void (*visit)(const char *text))
{
	char whole[PATH_MAX];
	glob_t found;

	snprintf(whole, sizeof(whole), SOURCE_ROOT "/%s", pattern);
	CHECK(glob(whole, GLOB_BRACE, NULL, &found) == 0);
	for (size_t i = 0, size; i < found.gl_pathc; i++) {
		char *text = read_whole(found.gl_pathv[i], &size);

		visit(text);
		free(text);
	}
	globfree(&found);
}

const char *save(const char *name, struct bytes bytes)
{
	/* A file system may flush a file that is cut and written again. */
	remove(name);

	FILE *file = fopen(name, "we");

	CHECK(file != NULL);
	CHECK(bytes.size == 0 || fwrite(bytes.at, 1, bytes.size, file) == bytes.size);
	CHECK(fclose(file) == 0);
	return name;
}

FILE *nowhere(void)
{
	return null_stream;
}

void render(json_t *result)
{
	char *texts[] = {json_dumps(result, 0), weir_text_render(weir_result_junit, result),
			 weir_text_render(weir_result_html, result)};

	for (unsigned int i = 0; i < WEIR_DIM(texts); i++) {
		CHECK(texts[i] != NULL);
		free(texts[i]);
	}
}

void fuzz_start(void (*take)(struct bytes seed))
{
	null_stream = fopen("/dev/null", "we");
	CHECK(null_stream != NULL);
	enter_scratch_folder();
	if (target.start != NULL)
		target.start();
	if (target.stop != NULL)
		atexit(target.stop);
	seed.take = take;
	if (take != NULL)
		target.seed();
	confine();
}
