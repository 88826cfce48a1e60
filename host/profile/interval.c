#include "host/profile/interval.h"

#include <math.h>

#define DOUBT 0.01
#define RARE_CHANCE 4.6 // three runs exceed so many times their variance once in 100

void estimate_add(struct estimate *estimate, size_t runs, double value, double variance)
{
	estimate->runs = runs;
	estimate->value += value / (double)runs;
	estimate->mean_square += value * value / (double)runs;
	estimate->variance += variance / (double)(runs * runs);
}

struct tolerance tolerance_for(size_t count, double drift)
{
	double low = 0;
	double high = 10;
	while (high - low > 1e-6) {
		double z = (low + high) / 2;
		*(erfc(z / M_SQRT2) * (double)MAX(count, 1) > DOUBT ? &low : &high) = z;
	}
	return (struct tolerance){ high, drift, 0 };
}

// Student's t for 99% confidence. Past the table, the formula is within 1% of it.
static double student(size_t freedom)
{
	static const double first[] = { 63.66, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355 };
	return freedom <= ARRAY_LEN(first) ? first[freedom - 1]
					   : 2.576 + 4.92 / ((double)freedom - 1.65);
}

// How much the runs scatter beyond `chance` times what sampling explains: the sum of their relative
// squares.
static double scatter(struct estimate side, double chance)
{
	if (side.runs < 2 || side.value <= 0)
		return 0;
	double runs = (double)side.runs;
	double squares = runs * (side.mean_square - side.value * side.value);
	return fmax(squares - chance * (runs - 1) * runs * side.variance, 0) /
	       (side.value * side.value);
}

static size_t freedom_of(struct estimate base, struct estimate now)
{
	return MAX(base.runs, 1) + MAX(now.runs, 1) - 2;
}

static double scatter_beyond(struct estimate base, struct estimate now, double chance)
{
	double pooled = (scatter(base, chance) + scatter(now, chance)) /
			(double)MAX(freedom_of(base, now), 1);
	return sqrt(pooled / (double)MAX(base.runs, 1) + pooled / (double)MAX(now.runs, 1));
}

double scatter_of_ratio(struct estimate base, struct estimate now)
{
	return scatter_beyond(base, now, RARE_CHANCE);
}

// The drift of the means, as a logarithm: the one that is allowed for, or more if the runs show it.
// Among many rows, a few runs of some will agree by luck, so that of the others counts too.
static double drift_of(struct estimate base, struct estimate now, struct tolerance tolerance)
{
	size_t freedom = freedom_of(base, now);
	double own = freedom ? student(freedom) * scatter_beyond(base, now, 1) : 0;
	return fmax(log1p(tolerance.drift), fmax(own, tolerance.z * tolerance.scatter));
}

// Moves a bound away from the ratio, as two independent errors add up.
static double widened(double bound, double ratio, double drift)
{
	double sign = bound > ratio ? 1 : -1;
	if (ratio == 0 || isinf(ratio))
		return bound * exp(sign * drift);
	return ratio * exp(sign * hypot(log(bound / ratio), drift));
}

// Counted in independent draws, the new run's part of both is binomial. Wilson's interval for that
// part holds for few draws too, and for none on one side.
struct interval interval_of_ratio(struct estimate base, struct estimate now,
				  struct tolerance tolerance)
{
	double sum = base.value + now.value;
	if (sum <= 0)
		return (struct interval){ 0, INFINITY };
	double draws = sum * sum / fmax(base.variance + now.variance, 1);
	double part = now.value / sum;
	double pull = tolerance.z * tolerance.z / draws;
	double centre = (part + pull / 2) / (1 + pull);
	double half = sqrt(pull * part * (1 - part) + pull * pull / 4) / (1 + pull);
	double ratio = base.value > 0 ? now.value / base.value : INFINITY;
	double drift = drift_of(base, now, tolerance);
	double low = (centre - half) / (1 - centre + half);
	double high = (centre + half) / (1 - centre - half);
	return (struct interval){
		now.value > 0 ? widened(fmin(low, nextafter(ratio, 0)), ratio, drift) : 0,
		base.value > 0 ? widened(fmax(high, nextafter(ratio, INFINITY)), ratio, drift)
			       : INFINITY,
	};
}
