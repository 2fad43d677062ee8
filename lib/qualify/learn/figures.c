/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/learn/figures.h"

#include <glib.h>

#define KIB 1024.0
#define MIB (KIB * KIB)

struct weir_learn_owner weir_learn_switch_owner(const struct weir_case *c)
{
	struct weir_learn_owner owner = {0};

	snprintf(owner.path, sizeof(owner.path), "switches.%s", c->tester->dut->name);
	return owner;
}

struct weir_learn_owner weir_learn_class_owner(const struct weir_case *c)
{
	struct weir_learn_owner owner;

	snprintf(owner.path, sizeof(owner.path), "classes.%s", weir_learn_class(c)->name);
	snprintf(owner.label, sizeof(owner.label), "%s_", weir_learn_class(c)->name);
	return owner;
}

struct weir_learn_owner weir_learn_port_owner(const struct weir_case *c, uint32_t host,
					      bool of_class)
{
	const struct weir_lab *lab = c->tester->lab;
	const char *port = lab->ports[lab->ports[lab->nodes[host].first_port].peer].name;
	const char *class = of_class ? weir_learn_class(c)->name : "";
	struct weir_learn_owner owner;

	snprintf(owner.path, sizeof(owner.path), "switches.%s.ports.%s%s%s", c->tester->dut->name,
		 port, of_class ? ".classes." : "", class);
	snprintf(owner.label, sizeof(owner.label), "%s_%s%s", port, class, of_class ? "_" : "");
	return owner;
}

static double nearest_multiple(double value, double step)
{
	return round(value / step) * step;
}

double weir_learn_round(enum weir_learn_unit unit, double value, double rounding)
{
	const double finest = unit == WEIR_LEARN_BYTES ? 1 : 1e-12;

	if (value <= rounding && unit != WEIR_LEARN_ALPHA)
		return 0;
	if (unit == WEIR_LEARN_ALPHA && fabs(exp2(round(log2(value))) - value) <= rounding)
		return exp2(round(log2(value)));
	for (int exponent = (int)floor(log10(value)); pow(10, exponent) > finest; exponent--) {
		const double decimal = nearest_multiple(value, pow(10, exponent));
		const double binary = nearest_multiple(value, exponent == 6 ? MIB : KIB);

		if (fabs(decimal - value) <= rounding)
			return decimal;
		if (unit == WEIR_LEARN_BYTES && (exponent == 6 || exponent == 3) &&
		    fabs(binary - value) <= rounding)
			return binary;
	}
	return nearest_multiple(value, finest);
}

static json_t *size_setting(double bytes)
{
	static const struct {
		double bytes;
		const char *name;
	} units[] = {{MIB, "MiB"}, {1e6, "MB"}, {1e3, "KB"}, {KIB, "KiB"}};

	for (size_t i = 0; bytes >= 10 * KIB && i < G_N_ELEMENTS(units); i++) {
		if (fmod(bytes, units[i].bytes) == 0)
			return json_sprintf("%.0f%s", bytes / units[i].bytes, units[i].name);
	}
	return json_integer(llround(bytes));
}

static json_t *setting_of(enum weir_learn_unit unit, double value)
{
	if (unit == WEIR_LEARN_BYTES)
		return size_setting(value);
	if (unit == WEIR_LEARN_SECONDS)
		return value >= 1e-3   ? json_sprintf("%.9gms", value * 1e3)
		       : value >= 1e-6 ? json_sprintf("%.9gus", value * 1e6)
				       : json_sprintf("%.9gns", value * 1e9);
	if (unit == WEIR_LEARN_ALPHA && value < 1 && value == exp2(round(log2(value))))
		return json_sprintf("1/%.0f", 1 / value);
	return value == round(value) ? json_integer(llround(value)) : json_real(value);
}

void weir_learn_set(struct weir_learner *learner, const char *group_path, const char *key,
		    json_t *value)
{
	g_autofree char *path = g_strconcat(group_path, ".", key, NULL);
	json_t *group = learner->settings;
	char *rest = path;
	const char *name = strsep(&rest, ".");

	for (; rest != NULL; name = strsep(&rest, ".")) {
		if (json_object_get(group, name) == NULL)
			json_object_set_new(group, name, json_object());
		group = json_object_get(group, name);
	}
	json_object_set_new(group, name, value);
}

/* The key in `measured`. The caller frees it. */
static char *result_key(const struct weir_learn_owner *owner, const char *key,
			enum weir_learn_unit unit)
{
	const char *suffix = unit == WEIR_LEARN_BYTES	  ? "_bytes"
			     : unit == WEIR_LEARN_SECONDS ? "_s"
							  : "";

	return g_strdelimit(g_strconcat(owner->label, key, suffix, NULL), ".", '_');
}

static json_t *describe(const struct weir_learn_figure *figure, const char *key)
{
	static const char *const bases[] = {"measured", "at least", "unseen"};
	const double most = figure->unit == WEIR_LEARN_SHARE ? 1 : INFINITY;
	const bool is_known = figure->basis != WEIR_LEARN_UNSEEN && !isnan(figure->value);

	return json_pack(
		"{s:O, s:s, s:s, s:o?, s:o?, s:s?}", "value", figure->setting, "basis",
		bases[figure->basis], "figure", key, "low",
		is_known ? json_real(fmax(figure->value - figure->error - figure->excess, 0))
			 : NULL,
		"high",
		is_known && figure->basis == WEIR_LEARN_MEASURED
			? json_real(fmin(figure->value + figure->error, most))
			: NULL,
		"remark", figure->remark);
}

double weir_learn_record(struct weir_case *c, struct weir_learn_owner owner,
			 struct weir_learn_figure figure)
{
	struct weir_learner *learner = weir_learner_of(c);
	g_autofree char *path = g_strconcat(owner.path, ".", figure.key, NULL);
	g_autofree char *key = result_key(&owner, figure.key, figure.unit);
	const double rounded =
		isnan(figure.value) ? NAN
				    : weir_learn_round(figure.unit, figure.value, figure.rounding);

	figure.setting = figure.setting ?: setting_of(figure.unit, rounded);
	json_object_set_new(learner->figures, path, describe(&figure, key));
	weir_learn_set(learner, owner.path, figure.key, figure.setting);
	if (!isnan(figure.value))
		weir_case_measured(c, key, figure.basis == WEIR_LEARN_UNSEEN ? NAN : figure.value,
				   figure.basis == WEIR_LEARN_MEASURED && figure.error > 0
					   ? figure.error
					   : NAN);
	if (figure.basis != WEIR_LEARN_MEASURED)
		weir_case_note(c, "%s is %s: %s", path,
			       figure.basis == WEIR_LEARN_UNSEEN ? "not seen" : "a lower bound",
			       figure.remark);
	return rounded;
}

void weir_learn_record_flag(struct weir_case *c, struct weir_learn_owner owner, const char *key,
			    bool value, bool usual)
{
	g_autofree char *name = result_key(&owner, key, WEIR_LEARN_NUMBER);

	json_object_set_new(json_object_get(c->test, "measured"), name, json_boolean(value));
	if (value != usual)
		weir_learn_record(c, owner,
				  (struct weir_learn_figure){.key = key,
							     .value = NAN,
							     .setting = json_boolean(value)});
}

void weir_learn_report(struct weir_case *c, const char *key, double value, double error)
{
	g_autofree char *name = g_strconcat(weir_learn_class(c)->name, "_", key, NULL);

	weir_case_measured(c, name, value, error);
}
