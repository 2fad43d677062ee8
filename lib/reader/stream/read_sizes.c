/* SPDX-License-Identifier: BSD-3-Clause */
/* The sizes of a stream's frames: one, a list, a weighted mix, or a range. */
#include <math.h>

#include "reader/key_tables.h"
#include "reader/stream/stream_reader.h"

#define DEFAULT_FRAME_BYTES 1024
/* Weights that are not small whole numbers are shared out over a cycle of so many frames. */
#define WEIGHTED_CYCLE 10000
#define MAX_WEIGHTS 64

struct limits {
	uint32_t least_bytes;
	uint32_t most_bytes;
};

static int read_size(const struct weir_setting *setting, struct limits limits, uint32_t *bytes,
		     struct weir_error *err)
{
	static const struct weir_key key = {.type = WEIR_KEY_SIZE,
					    .bytes = sizeof(*bytes),
					    .min = WEIR_MIN_FRAME_BYTES,
					    .max = WEIR_MAX_FRAME_BYTES};

	if (weir_value_read(setting, &key, bytes, err) < 0)
		return -EINVAL;
	if (*bytes < limits.least_bytes || *bytes > limits.most_bytes)
		return WEIR_REFUSE(
			setting, err,
			"found %s, but the senders' headers and mtu allow %u to %u bytes",
			setting->text, limits.least_bytes, limits.most_bytes);
	return 0;
}

static struct weir_frame_sizes *new_sizes(const struct weir_job_reader *reader, uint32_t count)
{
	struct weir_frame_sizes *sizes = g_malloc0(sizeof(*sizes) + count * sizeof(*sizes->bytes));

	sizes->count = count;
	reader->job->stream.sizes = sizes;
	return sizes;
}

struct range {
	uint32_t step;
	bool random;
};

const struct weir_key weir_size_range_keys[] = {
	{.name = "min", .required = true},
	{.name = "max", .required = true},
	{WEIR_KEY("step", SIZE, struct range, step), .preset = "1", .min = 1,
	 .max = WEIR_MAX_FRAME_BYTES},
	{WEIR_KEY("random", BOOL, struct range, random), .preset = "false"},
	{0},
};

static int read_range(const struct weir_job_reader *reader, const struct weir_setting *group,
		      struct limits limits)
{
	struct range range;
	uint32_t min = 0, max = 0;
	int rc = weir_keys_load(group, weir_size_range_keys, &range, reader->err);

	rc = rc ?: read_size(weir_setting_find(group, "min"), limits, &min, reader->err);
	rc = rc ?: read_size(weir_setting_find(group, "max"), limits, &max, reader->err);
	if (rc != 0)
		return rc;
	if (min > max)
		return WEIR_REFUSE(group, reader->err, "min is above max");
	if (range.random && weir_setting_find(group, "step") != NULL)
		return WEIR_REFUSE(group, reader->err, "random sizes cannot have a step");

	struct weir_frame_sizes *sizes =
		new_sizes(reader, range.random ? 0 : (max - min) / range.step + 1);

	sizes->min_bytes = (uint16_t)min;
	sizes->max_bytes = (uint16_t)max;
	for (uint32_t i = 0; i < sizes->count; i++)
		sizes->bytes[i] = (uint16_t)(min + i * range.step);
	return 0;
}

/* Spreads each size evenly over the cycle: the one that is furthest behind its share goes next. */
static void interleave(struct weir_frame_sizes *sizes, const uint32_t *bytes, const double *weights,
		       unsigned int count, double sum)
{
	double credits[MAX_WEIGHTS] = {0};

	for (uint32_t turn = 0; turn < sizes->count; turn++) {
		unsigned int next = 0;

		for (unsigned int i = 0; i < count; i++) {
			credits[i] += weights[i];
			next = credits[i] > credits[next] ? i : next;
		}
		credits[next] -= sum;
		sizes->bytes[turn] = (uint16_t)bytes[next];
	}
}

static int read_weights(const struct weir_job_reader *reader, const struct weir_setting *list,
			const uint32_t *bytes, unsigned int count)
{
	static const struct weir_key key = {
		.type = WEIR_KEY_REAL, .bytes = sizeof(double), .high = 1e12};
	double weights[MAX_WEIGHTS] = {0}, sum = 0;
	bool are_whole = true;
	unsigned int i = 0;

	if (weir_setting_need_values(list, reader->err) < 0)
		return -EINVAL;
	if (weir_setting_count(list) != count || count > MAX_WEIGHTS)
		return WEIR_REFUSE(list, reader->err,
				   "give one weight for each size, of at most %d sizes",
				   MAX_WEIGHTS);
	WEIR_FOR_EACH_SETTING(item, list) {
		if (weir_value_read(item, &key, &weights[i], reader->err) < 0)
			return -EINVAL;
		are_whole &= weights[i] == floor(weights[i]);
		sum += weights[i++];
	}
	if (sum == 0)
		return WEIR_REFUSE(list, reader->err, "all of the weights are 0");
	interleave(new_sizes(reader, are_whole && sum <= WEIR_MAX_STREAM_SIZES ? (uint32_t)sum
									       : WEIGHTED_CYCLE),
		   bytes, weights, count, sum);
	return 0;
}

static int read_list(const struct weir_job_reader *reader, const struct weir_setting *list,
		     struct limits limits)
{
	const struct weir_setting *weights = weir_job_given(reader, "weights");
	const unsigned int count = weir_setting_count(list);
	unsigned int i = 0;

	if (weir_setting_need_values(list, reader->err) < 0)
		return -EINVAL;
	if (count == 0 || count > WEIR_MAX_STREAM_SIZES)
		return WEIR_REFUSE(list, reader->err, "give 1 to %d sizes", WEIR_MAX_STREAM_SIZES);

	uint32_t bytes[WEIR_MAX_STREAM_SIZES] = {0};

	WEIR_FOR_EACH_SETTING(item, list) {
		if (read_size(item, limits, &bytes[i++], reader->err) < 0)
			return -EINVAL;
	}
	if (weights != NULL)
		return read_weights(reader, weights, bytes, count);

	struct weir_frame_sizes *sizes = new_sizes(reader, count);

	for (i = 0; i < count; i++)
		sizes->bytes[i] = (uint16_t)bytes[i];
	return 0;
}

static void find_mean(struct weir_stream_spec *stream)
{
	struct weir_frame_sizes *sizes = stream->sizes;
	double sum = 0;

	for (uint32_t i = 0; i < sizes->count; i++)
		sum += sizes->bytes[i];
	sizes->mean_bytes =
		sizes->count > 0 ? sum / sizes->count : (sizes->min_bytes + sizes->max_bytes) / 2.0;
	stream->frame_bytes = (uint32_t)lround(sizes->mean_bytes);
}

int weir_read_stream_sizes(const struct weir_job_reader *reader, uint32_t least_bytes,
			   uint32_t most_bytes)
{
	const struct limits limits = {least_bytes, most_bytes};
	const struct weir_setting *weights = weir_job_given(reader, "weights"), *chosen;
	struct weir_stream_spec *stream = &reader->job->stream;

	if (weir_setting_either(reader->group, "frame", "sizes", &chosen, reader->err) < 0)
		return -EINVAL;

	const bool varies = chosen != NULL && chosen == weir_job_given(reader, "sizes");
	const bool is_range = varies && chosen->type == WEIR_SETTING_GROUP;

	if (weights != NULL && (is_range || weir_job_given(reader, "sizes") == NULL))
		return WEIR_REFUSE(weights, reader->err, "weights go with a list of sizes");
	if (least_bytes > most_bytes)
		return WEIR_REFUSE(reader->group, reader->err,
				   "a frame needs %u bytes, and the senders' mtu allows %u",
				   least_bytes, most_bytes);
	stream->frame_bytes = MIN(DEFAULT_FRAME_BYTES, most_bytes);
	if (!varies)
		return chosen != NULL ? read_size(chosen, limits, &stream->frame_bytes, reader->err)
				      : 0;

	const int rc = (is_range ? read_range : read_list)(reader, chosen, limits);

	if (rc == 0)
		find_mean(stream);
	return rc;
}
