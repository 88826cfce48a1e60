#include "host/profile/interval.h"

#include <math.h>

#define DOUBT 0.01

struct tolerance tolerance_for(size_t count, double drift)
{
	double low = 0;
	double high = 10;
	while (high - low > 1e-6) {
		double z = (low + high) / 2;
		*(erfc(z / M_SQRT2) * (double)MAX(count, 1) > DOUBT ? &low : &high) = z;
	}
	return (struct tolerance){ high, drift };
}

// Moves a bound away from the ratio, as two independent errors add up.
static double widened(double bound, double ratio, double drift)
{
	double sign = bound > ratio ? 1 : -1;
	if (ratio == 0 || isinf(ratio))
		return bound * pow(1 + drift, sign);
	return ratio * exp(sign * hypot(log(bound / ratio), log1p(drift)));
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
	double low = (centre - half) / (1 - centre + half);
	double high = (centre + half) / (1 - centre - half);
	return (struct interval){
		now.value > 0 ? widened(fmin(low, nextafter(ratio, 0)), ratio, tolerance.drift) : 0,
		base.value > 0
			? widened(fmax(high, nextafter(ratio, INFINITY)), ratio, tolerance.drift)
			: INFINITY,
	};
}
