/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/nic/nic_model.h"

#include <glib.h>

#include "reader/loader.h"
#include "spec/nics.h"

static void describe(struct weir_transport_spec *transport, const struct weir_nics_spec *nic)
{
	transport->out_of_order = nic->recovery == WEIR_RECOVERY_SELECTIVE;
	transport->retries = nic->retries;
	if (nic->timeout_ps != WEIR_ANY_TIME)
		transport->timeout_ps = nic->timeout_ps;
	if (nic->cnp_interval_ps != WEIR_ANY_TIME)
		transport->cc.feedback.cnp_interval_ps = nic->cnp_interval_ps;
}

int weir_nic_model_make(struct weir_nic_model **model, const struct weir_tester_setup *tester,
			const struct weir_lab *actual, bool long_run, struct weir_error *err)
{
	struct weir_nic_model *made = g_new0(struct weir_nic_model, 1);
	json_t *profile = json_pack(
		"{s:i, s:{s:{s:s, s:s+, s:s+, s:s, s:s, s:{s:s}}}}", "format", 1, "jobs", "nic",
		"pattern", "incast", "from", weir_tester_name(tester, 0), ":0", "to",
		weir_tester_name(tester, 1), ":0", "size", long_run ? "16MiB" : "256KiB", "message",
		"64KiB", "transport", "congestion",
		actual->nics->congestion == WEIR_NIC_DCQCN ? "dcqcn" : "none");
	const struct weir_spec_source source = {.profile_data = profile};
	const int rc = weir_profile_load(&made->spec.profile, NULL, tester->lab, &source, err);

	json_decref(profile);
	if (rc != 0) {
		g_free(made);
		return rc;
	}
	describe(&made->spec.profile.jobs[0].transport, actual->nics);
	made->spec.lab = *actual;
	*model = made;
	return 0;
}

void weir_nic_model_free(struct weir_nic_model *model)
{
	if (model == NULL)
		return;
	weir_profile_free(&model->spec.profile);
	g_free(model);
}
