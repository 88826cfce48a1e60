#include "host/pmu/formula.h"

#include <math.h>

#include "sonde/base.h"

#define DEPTH_MAX 32
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

struct parser {
	const char *at;
	formula_lookup *lookup;
	void *context;
	unsigned depth;
	bool failed;
};

static double sum(struct parser *parser);

static bool accept(struct parser *parser, const char *token)
{
	parser->at += strspn(parser->at, " ");
	if (parser->failed || !str_starts(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

// A sum, and the token that ends it.
static double enclosed(struct parser *parser, const char *end)
{
	parser->failed |= ++parser->depth > DEPTH_MAX;
	double value = parser->failed ? NAN : sum(parser);
	parser->depth--;
	parser->failed |= !accept(parser, end);
	return value;
}

static double extreme(struct parser *parser, bool larger)
{
	double a = enclosed(parser, ",");
	double b = enclosed(parser, ")");
	return isnan(a) || isnan(b) ? NAN : (a > b) == larger ? a : b;
}

static double operand(struct parser *parser)
{
	char symbol[32];
	double value = NAN;
	if (accept(parser, "("))
		return enclosed(parser, ")");
	if (accept(parser, "max("))
		return extreme(parser, true);
	if (accept(parser, "min("))
		return extreme(parser, false);
	if (*parser->at >= '0' && *parser->at <= '9') {
		char *end;
		value = strtod(parser->at, &end);
		parser->at = end;
		return value;
	}
	size_t len = strspn(parser->at, SYMBOL_CHARACTERS);
	snprintf(symbol, sizeof(symbol), "%.*s", (int)MIN(len, sizeof(symbol)), parser->at);
	parser->at += len;
	parser->failed = parser->failed || !len || len >= sizeof(symbol) ||
			 !parser->lookup(parser->context, symbol, &value);
	return value;
}

static double product(struct parser *parser)
{
	double value = operand(parser);
	for (;;) {
		if (accept(parser, "*")) {
			value *= operand(parser);
		} else if (accept(parser, "/")) {
			double divisor = operand(parser);
			value = divisor == 0 ? NAN : value / divisor;
		} else {
			return value;
		}
	}
}

static double sum(struct parser *parser)
{
	double value = product(parser);
	for (;;) {
		if (accept(parser, "+"))
			value += product(parser);
		else if (accept(parser, "-"))
			value -= product(parser);
		else
			return value;
	}
}

bool formula_evaluate(const char *text, formula_lookup *lookup, void *context, double *value)
{
	struct parser parser = { text, lookup, context };
	*value = sum(&parser);
	return !parser.failed && !*parser.at;
}
