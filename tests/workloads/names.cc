// Spends its time in a function whose mangled name is some thousands of bytes long.
#include <utility>

#include "work.h"

namespace shapes
{
template <int N> struct tag {
};

template <class... T> struct solver {
	KEPT static void solve(double seconds, const char *)
	{
		SPIN_FOR(seconds);
	}
};

template <int... N> void run(std::integer_sequence<int, N...>)
{
	solver<tag<N>...>::solve(0.2, "");
}
} // namespace shapes

int main()
{
	shapes::run(std::make_integer_sequence<int, 200>());
}
