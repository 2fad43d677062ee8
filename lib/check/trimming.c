/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/trimming.h"

#include "base/macros.h"
#include "spec/buffer_plan.h"
#include "spec/trim.h"

void weir_find_trims_before_ecn(struct finding *f, uint32_t port)
{
	WEIR_FOR_EACH_BIT(p, weir_port_trimming(f->lab, port)) {
		const struct weir_class_spec *class = &weir_port_classes(f->lab, port)[p];
		const uint64_t full_bytes = weir_threshold_bytes(f->lab, port, p, 1);

		if (class->ecn.enabled && class->ecn.kmin_bytes >= full_bytes)
			FOUND(f,
			      "%s trims class %s once its queue reaches %s, but marks it only "
			      "above %s; lower classes.%s.ecn.kmin, or let the queue grow longer",
			      LABEL(f->lab, port), class->name, SIZE(full_bytes),
			      SIZE(class->ecn.kmin_bytes), class->name);
	}
}

void weir_find_strict_trimmed_class(struct finding *f, uint32_t port)
{
	const struct weir_class_spec *classes = weir_port_classes(f->lab, port);

	WEIR_FOR_EACH_BIT(p, weir_port_trimming(f->lab, port)) {
		const unsigned int trimmed = classes[p].trim.priority;

		if (classes[trimmed].strict && (!classes[p].strict || trimmed > p))
			FOUND(f,
			      "%s sends trimmed frames in the strict class %s, so in a large "
			      "incast they can starve class %s; put them in a class with a weight",
			      LABEL(f->lab, port), classes[trimmed].name, classes[p].name);
	}
}

void weir_find_trimmed_dscp_elsewhere(struct finding *f, uint32_t port)
{
	const struct weir_lab *lab = f->lab;
	const uint32_t peer = lab->ports[port].peer;

	if (peer == WEIR_NO_PORT || weir_port_faces_host(lab, port) ||
	    lab->ports[peer].trust != WEIR_TRUST_DSCP)
		return;
	WEIR_FOR_EACH_BIT(p, weir_port_trimming(lab, port)) {
		const struct weir_trim_spec *trim = &weir_port_classes(lab, port)[p].trim;

		if (lab->dscp_priority[trim->dscp] != trim->priority)
			FOUND(f,
			      "%s gives trimmed frames DSCP %u, which the next switch puts in "
			      "priority %u and not in class %s; add it to classes.%s.dscp",
			      LABEL(lab, port), trim->dscp, lab->dscp_priority[trim->dscp],
			      lab->classes[trim->priority].name, lab->classes[trim->priority].name);
	}
}
