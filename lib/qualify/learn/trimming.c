/* SPDX-License-Identifier: BSD-3-Clause */
/* learn-trimming: whether a full lossy queue cuts frames short, and what becomes of them. */
#include "base/macros.h"
#include "qualify/learn/buffer.h"

/* The class that a trimmed frame would be in at the next switch; -1 if a lab cannot trim into it.
 */
static int find_target(const struct weir_case *c, const struct weir_trimmed_record *frame)
{
	const struct weir_lab *lab = c->tester->lab;
	const int target = weir_learner_of(c)->by_pcp
				   ? frame->pcp
				   : lab->dscp_priority[frame->traffic_class >> 2];

	return target < 0 || target == (int)c->priority || lab->classes[target].lossless ? -1
											 : target;
}

static void record(struct weir_case *c, const struct weir_trimmed_record *frame)
{
	struct weir_learner *learner = weir_learner_of(c);
	const struct weir_learn_owner owner = weir_learn_class_owner(c);
	const int target = find_target(c, frame), dscp = frame->traffic_class >> 2;

	learner->trimming |= 1U << c->priority;
	if (target < 0) {
		weir_case_skip(c,
			       "%s trims frames, but their DSCP %d does not show which queue takes "
			       "them, so the twin drops them",
			       weir_learn_class(c)->name, dscp);
		return;
	}
	learner->trimmed |= 1U << target;
	weir_learn_record(c, owner,
			  (struct weir_learn_figure){.key = "trim.size",
						     .unit = WEIR_LEARN_BYTES,
						     .value = frame->bytes});
	weir_learn_record(c, owner, (struct weir_learn_figure){.key = "trim.dscp", .value = dscp});
	weir_learn_record(c, owner,
			  (struct weir_learn_figure){
				  .key = "trim.class",
				  .value = NAN,
				  .setting = json_string(c->tester->lab->classes[target].name),
				  .basis = WEIR_LEARN_UNSEEN,
				  .remark = "it is taken to be the class that the trimmed frames' "
					    "headers map to"});
}

int weir_learn_trimming(struct weir_case *c)
{
	const unsigned int lossy =
		weir_learn_priorities(weir_learner_of(c)) & ~weir_lab_lossless(c->tester->lab);

	if (lossy == 0)
		weir_case_skip(c, "the switch has no lossy class");
	WEIR_FOR_EACH_BIT(p, lossy) {
		struct weir_trimmed_record frame = {0};

		c->priority = p;

		const int rc = weir_learn_size_lossy_queue(c, &frame);

		if (rc != 0)
			return rc;
		weir_learn_record_flag(c, weir_learn_class_owner(c), "trim", frame.bytes != 0,
				       frame.bytes != 0);
		if (frame.bytes != 0)
			record(c, &frame);
	}
	return 0;
}
