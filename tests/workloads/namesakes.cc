// Pairs of inlined functions with one short name. The second of each takes three times as long.
#include "work.h"

#define INLINED __attribute__((always_inline))

struct Reader {
	INLINED void run()
	{
		SPIN_FOR(0.04);
	}
};

struct Writer {
	INLINED void run()
	{
		SPIN_FOR(0.12);
	}
};

int main()
{
	Reader().run();
	Writer().run();
	[]() INLINED { SPIN_FOR(0.04); }();
	[]() INLINED { SPIN_FOR(0.12); }();
}
