/* SPDX-License-Identifier: BSD-3-Clause */
/* learn-buffer: the cell, each class's threshold, and the size of the buffer that they share. */
#include "qualify/learn/buffer.h"

#include <glib.h>

#include "base/macros.h"
#include "config/keys.h"
#include "qualify/harness/load.h"
#include "qualify/harness/search.h"
#include "spec/buffer_plan.h"

/* As a lab may have it. */
#define CELL_STEP_BYTES 16
#define LEAST_CELL_BYTES 64
#define FIRST_FRAMES 512
/* The search for the cell uses frames so short that about this many fill the class. */
#define CELL_FRAMES 4096
#define LEAST_FRAME_BYTES 96

/* The class holds fewer frames from the length at which each takes one more cell. */
struct cell_search {
	struct weir_case *c;
	uint32_t base_bytes;
	uint64_t base_frames;
	uint64_t past_frames; /* at the shortest length that has been past the step */
};

static int count_frames(struct weir_case *c, uint32_t frame_bytes, uint64_t guess_frames,
			uint64_t *frames)
{
	return (weir_learn_class(c)->lossless
			? weir_learn_lossless_frames
			: weir_learn_lossy_frames)(c, frame_bytes, guess_frames, frames);
}

static int takes_more_cells(void *context, uint64_t steps, bool *past)
{
	struct cell_search *search = context;
	/* Half of the fall that even the smallest cell would cause. */
	const double fall = 0.5 * LEAST_CELL_BYTES / (search->base_bytes + 2 * LEAST_CELL_BYTES);
	uint64_t frames = 0;
	const int rc = count_frames(search->c,
				    search->base_bytes + (uint32_t)(steps + 1) * CELL_STEP_BYTES,
				    search->base_frames, &frames);

	*past = (double)frames < (1 - fall) * (double)search->base_frames;
	if (*past)
		search->past_frames = frames;
	return rc;
}

/* Moves the base to the next length that takes more cells. *found is false if there is none. */
static int find_step(struct cell_search *search, uint32_t most_bytes, bool *found)
{
	const uint64_t lengths = (most_bytes - search->base_bytes) / CELL_STEP_BYTES;
	uint64_t steps = 0;
	const int rc = lengths == 0 ? 0
				    : weir_search_outward(takes_more_cells, search,
							  LEAST_CELL_BYTES / CELL_STEP_BYTES,
							  lengths - 1, &steps);

	*found = rc == 0 && steps < lengths;
	if (*found) {
		search->base_bytes += (uint32_t)(steps + 1) * CELL_STEP_BYTES;
		search->base_frames = search->past_frames;
	}
	return rc;
}

/* Two steps are a cell apart, whatever the switch stores with each frame. */
static int learn_cell(struct weir_case *c)
{
	const uint32_t most_bytes = weir_load_longest_frame_bytes(c->tester, c->tester->port_count);
	struct weir_buffer_spec *buffer = &weir_learner_of(c)->sw->buffer;
	struct weir_learn_figure cell = {
		.key = "buffer.cell", .unit = WEIR_LEARN_BYTES, .value = buffer->cell_bytes};
	struct cell_search search = {.c = c};
	bool has_first = false, has_second = false;
	uint64_t frames = 0;
	int rc = count_frames(c, most_bytes, FIRST_FRAMES, &frames);

	search.base_bytes = (uint32_t)RTE_MAX(RTE_MIN(frames * most_bytes / CELL_FRAMES,
						      (uint64_t)most_bytes / 4),
					      (uint64_t)LEAST_FRAME_BYTES) /
			    CELL_STEP_BYTES * CELL_STEP_BYTES;
	rc = rc
		     ?: count_frames(c, search.base_bytes, frames * most_bytes / search.base_bytes,
				     &search.base_frames);
	rc = rc ?: find_step(&search, RTE_MAX(most_bytes, search.base_bytes), &has_first);

	const uint32_t first_bytes = search.base_bytes;

	if (rc == 0 && has_first)
		rc = find_step(&search, most_bytes, &has_second);
	if (rc != 0)
		return rc;
	if (has_first)
		cell.value = has_second ? search.base_bytes - first_bytes
					: first_bytes - CELL_STEP_BYTES;
	if (!has_first || cell.value < LEAST_CELL_BYTES) {
		cell.basis = WEIR_LEARN_UNSEEN;
		cell.value = has_first ? LEAST_CELL_BYTES : cell.value;
		cell.remark = has_first ? "the switch's cells are smaller than a lab allows"
					: "the switch holds the same number of frames, whatever "
					  "their length";
	}
	buffer->cell_bytes = (uint32_t)weir_learn_record(c, weir_learn_switch_owner(c), cell);
	return 0;
}

/* The most exact figure for the shared buffer. A lossless class's is best, as it allows for a
 * reserve. */
static struct weir_estimate choose_shared(const struct weir_learn_threshold *thresholds,
					  unsigned int priorities)
{
	struct weir_estimate best = {NAN, INFINITY};

	WEIR_FOR_EACH_BIT(p, priorities) {
		if (!isnan(thresholds[p].shared_bytes.value) &&
		    thresholds[p].shared_bytes.error < best.error)
			best = thresholds[p].shared_bytes;
	}
	return best;
}

/* The reserve that two depths of a lossy class imply. Their difference gives alpha by itself. */
static double solve_lossy_reserve(double alone_bytes, double each_bytes, unsigned int n,
				  double shared_bytes)
{
	/* alone - each = shared * alpha^2 * (n - 1) / ((1 + alpha) * (1 + n * alpha)) */
	const double d = (alone_bytes - each_bytes) / shared_bytes, a = n - 1 - n * d;
	const double alpha = (d * (n + 1) + sqrt(d * d * (n + 1) * (n + 1) + 4 * a * d)) / (2 * a);

	return a > 0 ? alone_bytes - shared_bytes * alpha / (1 + alpha) : 0;
}

static void find_lossy_reserve(struct weir_learn_threshold *t, struct weir_estimate shared)
{
	const double alone = t->alone_bytes.value, each = t->each_bytes.value,
		     error = t->alone_bytes.error;
	const double value = solve_lossy_reserve(alone, each, t->accounts, shared.value);
	const double least = solve_lossy_reserve(alone + error, each - error, t->accounts,
						 shared.value + shared.error) -
			     2 * error;

	/* Queues that stop only when the buffer is used up have a static limit. */
	if (t->accounts * (each + error) + shared.error >= shared.value &&
	    alone < shared.value / 2 + each / 2)
		t->is_static = true;
	else if (least > 0)
		t->reserve_bytes = (struct weir_estimate){value, value - least};
}

static void record_threshold(struct weir_case *c, struct weir_learn_threshold *t,
			     struct weir_estimate shared, double rounded_bytes)
{
	struct weir_class_spec *class = weir_learn_class(c);
	const struct weir_learn_owner owner = weir_learn_class_owner(c);
	const double half_cell = weir_learner_of(c)->sw->buffer.cell_bytes / 2.0;

	t->is_static |= isnan(shared.value);
	if (!class->lossless && !t->is_static && t->accounts > 0)
		find_lossy_reserve(t, shared);
	if (t->is_static) {
		class->limit_bytes = (uint64_t)weir_learn_record(
			c, owner,
			(struct weir_learn_figure){.key = "limit",
						   .unit = WEIR_LEARN_BYTES,
						   .value = t->alone_bytes.value - half_cell,
						   .error = t->alone_bytes.error,
						   .rounding = class->lossless
								       ? half_cell - 1
								       : t->alone_bytes.error});
		return;
	}
	if (t->reserve_bytes.value > 0)
		class->reserve_bytes = (uint64_t)weir_learn_record(
			c, owner,
			(struct weir_learn_figure){.key = "reserve",
						   .unit = WEIR_LEARN_BYTES,
						   .value = t->reserve_bytes.value,
						   .error = t->reserve_bytes.error,
						   .rounding = t->reserve_bytes.error / 4});

	/* Alpha comes from the lab's own rounded figures, so that the twin has the threshold that
	 * was measured. */
	const double held =
		fmax(t->alone_bytes.value - half_cell - (double)class->reserve_bytes, 1);
	const double alpha = fmin(fmax(held / fmax(rounded_bytes - held, 1), 1 / WEIR_MAX_ALPHA),
				  WEIR_MAX_ALPHA);
	const double gain = alpha * (1 + alpha), own_error = t->alone_bytes.error / held;
	const double error =
		gain * (own_error + (class->reserve_bytes > 0 ? t->reserve_bytes.error / held : 0) +
			shared.error / shared.value);

	class->limit_bytes = 0;
	class->alpha = weir_learn_record(
		c, owner,
		(struct weir_learn_figure){
			.key = "alpha",
			.unit = WEIR_LEARN_ALPHA,
			.value = alpha,
			.error = error,
			.rounding = fmin(fmin(error, gain * (own_error + 0.002)), alpha / 4)});
}

/* Switches have alphas that are powers of two. Such an alpha fixes the shared size much more
 * closely. */
static double round_shared(const struct weir_learn_threshold *thresholds, unsigned int priorities,
			   struct weir_estimate shared, double cell_bytes)
{
	WEIR_FOR_EACH_BIT(p, priorities) {
		const struct weir_learn_threshold *t = &thresholds[p];
		const double held = t->alone_bytes.value - cell_bytes / 2 - t->reserve_bytes.value;
		const double implied =
			held + held / exp2(round(log2(held / (shared.value - held))));

		if (!t->is_static && t->shared_bytes.value == shared.value &&
		    fabs(implied - shared.value) <= shared.error)
			return implied;
	}
	return shared.value;
}

/* If no pool was seen, the ports may still share one that the tester's few could not use up. */
static double unproved_headroom_bytes(const struct weir_case *c, uint64_t headroom_cells)
{
	const struct weir_buffer_spec *buffer = &weir_learner_of(c)->sw->buffer;

	if (buffer->headroom_pool_bytes != 0)
		return 0;
	return (double)weir_time_before(headroom_cells * buffer->cell_bytes,
					(c->tester->port_count - 1) *
						weir_learn_class(c)->headroom_bytes);
}

/* The buffer is the shared space, and what the learned lab sets aside at all of its ports. */
static int record_size(struct weir_case *c, struct weir_learn_figure size)
{
	struct weir_learner *learner = weir_learner_of(c);
	const struct weir_learn_owner owner = weir_learn_switch_owner(c);
	const struct weir_spec_source source = {.lab_path = learner->path,
						.lab_data = learner->settings};
	struct weir_spec spec;

	weir_learn_set(learner, owner.path, "buffer.size", json_integer(WEIR_MAX_BUFFER_BYTES));

	const int rc = weir_spec_load(&spec, &source, c->err);

	if (rc != 0)
		return rc;

	const struct weir_buffer_plan plan = weir_buffer_plan(
		&spec.lab, &spec.lab.nodes[c->tester->dut - c->tester->lab->nodes]);

	weir_spec_free(&spec);

	g_autofree char *remark =
		g_strdup_printf("%s is shared; the rest is less if the ports have a headroom pool",
				WEIR_SHOW_SIZE((uint64_t)size.value));

	size.excess = unproved_headroom_bytes(c, plan.headroom_cells);
	if (size.excess > 0 && size.remark == NULL)
		size.remark = remark;
	size.value += (double)((plan.reserved_cells + plan.headroom_cells) *
			       learner->sw->buffer.cell_bytes);
	learner->sw->buffer.size_bytes = (uint64_t)weir_learn_record(c, owner, size);
	return 0;
}

static int learn_pfc(struct weir_case *c, const struct weir_learn_threshold *thresholds,
		     unsigned int lossless)
{
	int rc = 0;

	WEIR_FOR_EACH_BIT(p, lossless) {
		c->priority = p;
		rc = rc ?: weir_learn_xon(c, &thresholds[p]);
		rc = rc ?: weir_learn_headroom(c, &thresholds[p]);
	}
	return rc != 0 || lossless == 0 ? rc
					: weir_learn_headroom_pool(c, &thresholds[c->priority]);
}

static int learn_shares(struct weir_case *c, struct weir_learn_threshold *thresholds,
			unsigned int priorities)
{
	const unsigned int lossless = weir_lab_lossless(c->tester->lab) & priorities;
	const double cell_bytes = weir_learner_of(c)->sw->buffer.cell_bytes;
	struct weir_learn_figure size = {.key = "buffer.size", .unit = WEIR_LEARN_BYTES};
	struct weir_estimate shared = choose_shared(thresholds, lossless);

	if (isnan(shared.value))
		shared = choose_shared(thresholds, priorities);
	if (isnan(shared.value)) {
		size.basis = WEIR_LEARN_AT_LEAST;
		size.remark = "every threshold is static, and no class used up the buffer";
		WEIR_FOR_EACH_BIT(p, priorities)
			size.value += thresholds[p].held_bytes;
	} else {
		size.value = round_shared(thresholds, priorities, shared, cell_bytes);
		size.error = shared.error + fabs(size.value - shared.value);
		size.rounding = fmin(shared.error, size.value / 2000);
		weir_case_measured(c, "shared_bytes", shared.value, shared.error);
	}
	WEIR_FOR_EACH_BIT(p, priorities) {
		c->priority = p;
		record_threshold(c, &thresholds[p], shared, size.value);
	}

	const int rc = learn_pfc(c, thresholds, lossless);

	return rc < 0 && rc != -EAGAIN ? rc : record_size(c, size) ?: rc;
}

static void record_unfilled(struct weir_case *c)
{
	weir_learn_record(
		c, weir_learn_class_owner(c),
		(struct weir_learn_figure){.key = "estimated",
					   .value = NAN,
					   .setting = json_true(),
					   .basis = WEIR_LEARN_UNSEEN,
					   .remark = "the class could not be filled, so its "
						     "thresholds are weir's defaults"});
}

int weir_learn_buffer(struct weir_case *c)
{
	const unsigned int priorities = weir_learn_priorities(weir_learner_of(c));
	const unsigned int lossless = weir_lab_lossless(c->tester->lab);
	const unsigned int trimming = weir_learner_of(c)->trimming;
	struct weir_learn_threshold thresholds[WEIR_PRIORITIES];
	unsigned int measured = 0;
	bool has_cell = false;

	/* The first class gives the cell. Lossless ones are best, since their counts depend on no
	 * clock.
	 */
	WEIR_FOR_EACH_BIT(turn, lossless | (priorities & ~lossless & ~trimming) << WEIR_PRIORITIES |
					trimming << 2 * WEIR_PRIORITIES) {
		struct weir_learn_threshold *t = &thresholds[turn % WEIR_PRIORITIES];

		c->priority = turn % WEIR_PRIORITIES;
		*t = (struct weir_learn_threshold){.shared_bytes = {NAN, NAN}};

		int rc = has_cell ? 0 : learn_cell(c);

		has_cell = rc == 0;
		rc = rc
			     ?: weir_learn_class(c)->lossless ? weir_learn_lossless_threshold(c, t)
							      : weir_learn_lossy_threshold(c, t);
		if (rc < 0)
			return rc;
		if (rc == 0)
			measured |= 1U << c->priority;
		else
			record_unfilled(c);
	}
	return measured != 0 ? learn_shares(c, thresholds, measured) : 0;
}
