#include "host/pmu/gauge.h"

#include "host/pmu/formula.h"

struct evaluation {
	struct gauge *gauge;
	const struct pmu *pmu; // NULL for all kinds together
	struct reading reading;
};

void gauge_deinit(struct gauge *gauge)
{
	VEC_FREE(&gauge->used);
	str_vec_deinit(&gauge->reasons);
}

struct reading gauge_lack(struct gauge *gauge, enum lack lack, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	SCOPED_FREE char *reason = str_vformat(format, args);
	va_end(args);
	size_t at = 0;
	while (at < gauge->reasons.len && !str_eq(gauge->reasons.at[at], reason))
		at++;
	if (at == gauge->reasons.len)
		VEC_PUSH(&gauge->reasons, MEM_TAKE(reason));
	return (struct reading){ .lack = lack, .reason = gauge->reasons.at[at] };
}

static bool take(struct evaluation *evaluation, const struct pmu *pmu, const char *symbol,
		 double *sum)
{
	struct reading part = gauge_symbol(evaluation->gauge, pmu, symbol);
	if (part.lack)
		evaluation->reading = part;
	evaluation->reading.coverage = MIN(evaluation->reading.coverage, part.coverage);
	*sum += part.value;
	return !part.lack;
}

static bool lookup(void *context, const char *symbol, double *value)
{
	struct evaluation *evaluation = context;
	const struct gauge *gauge = evaluation->gauge;
	*value = 0;
	if (evaluation->pmu)
		return take(evaluation, evaluation->pmu, symbol, value);
	if (str_ends(symbol, "seconds")) {
		*value = str_eq(symbol, "seconds") ? gauge->seconds : gauge->cpu_seconds;
		return true;
	}
	for (size_t kind = 0; kind < gauge->machine->core_kinds; kind++)
		if (!(gauge->unused_kinds >> kind & 1) &&
		    !take(evaluation, &gauge->machine->pmus.at[kind], symbol, value))
			return false;
	return true;
}

static struct reading evaluate(struct gauge *gauge, const struct pmu *pmu, const char *formula)
{
	struct evaluation evaluation = { gauge, pmu, { .coverage = 1 } };
	size_t used = gauge->used.len;
	double value;
	if (formula_evaluate(formula, lookup, &evaluation, &value)) {
		evaluation.reading.value = value;
		return evaluation.reading;
	}
	gauge->used.len = used;
	return evaluation.reading.lack
		       ? evaluation.reading
		       : gauge_lack(gauge, LACK_FORMULA, "its formula is malformed: %s", formula);
}

static struct reading no_formula(struct gauge *gauge, const struct pmu *pmu)
{
	return gauge_lack(
		gauge, LACK_FORMULA,
		"sonde knows no events for this on these cores (%s); 'sonde collect runsa "
		"-knob event-config=?' lists those that they have",
		pmu->family->name);
}

struct reading gauge_symbol(struct gauge *gauge, const struct pmu *pmu, const char *symbol)
{
	struct reading worst = { 0 };
	for (const struct definition *row = family_symbol(pmu->family, symbol);
	     row && row->symbol && str_eq(row->symbol, symbol); row++) {
		if (row->flags & (gauge->machine->smt ? WITHOUT_SMT : WITH_SMT))
			continue;
		struct gauge_use use = { pmu, row };
		struct reading reading =
			row->event ? gauge->read(gauge, use) : evaluate(gauge, pmu, row->text);
		if (!reading.lack && row->event)
			VEC_PUSH(&gauge->used, use);
		if (!reading.lack)
			return reading;
		if (reading.lack > worst.lack)
			worst = reading;
	}
	return worst.lack ? worst : no_formula(gauge, pmu);
}

struct reading gauge_total(struct gauge *gauge, const char *formula)
{
	return evaluate(gauge, NULL, formula);
}
