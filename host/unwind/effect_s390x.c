// Only what prologues and epilogues use is followed.
#include "host/unwind/effect.h"

enum {
	REG_LINK = 14,
	REG_SP,
	REG_F0
};

#define ALWAYS 15

static unsigned nibble(uint64_t bits, unsigned at)
{
	return bits >> (44 - 4 * at) & 15;
}

// DWARF lists the even ones first. Only the first eight are free for saving other registers.
static unsigned float_register(unsigned number)
{
	return number < 8 ? REG_F0 + number / 2 + number % 2 * 4 : DWARF_REGS;
}

static void flow_set(struct effect *effect, enum flow flow, uint64_t target, unsigned mask)
{
	effect->flow = mask ? flow : FLOW_PADDING;
	effect->target = target;
	effect->skip = mask && mask != ALWAYS ? effect->next : 0;
}

// `code` is the opcode, which has a second part in one of several places.
static bool flow_find(uint64_t bits, unsigned code, uint64_t address, struct effect *effect)
{
	unsigned first = nibble(bits, 2);
	uint64_t near = address + 2 * (uint64_t)sign_extend(bits >> 16, 16);
	uint64_t far = address + 2 * (uint64_t)sign_extend(bits, 32);
	switch (code) {
	case 0x0700: // bcr
		flow_set(effect, nibble(bits, 3) == REG_LINK ? FLOW_RETURN : FLOW_COMPUTED, 0,
			 nibble(bits, 3) ? first : 0);
		return true;
	case 0x4700: // bc
		flow_set(effect, FLOW_COMPUTED, 0, first);
		return true;
	case 0xa704: // brc and brcl
	case 0xc004:
		flow_set(effect, FLOW_JUMP, code == 0xa704 ? near : far, first);
		return true;
	case 0x0d00: // basr, bras and brasl; with another register, they step over constants
		flow_set(effect, FLOW_CALL, 0, nibble(bits, 3) ? ALWAYS : 0);
		return true;
	case 0xa705:
	case 0xc005:
		flow_set(effect, first == REG_LINK ? FLOW_CALL : FLOW_JUMP,
			 code == 0xa705 ? near : far, ALWAYS);
		return true;
	case 0xa706: // count or compare, and branch
	case 0xa707:
	case 0x8400:
	case 0x8500:
	case 0xec44:
	case 0xec45:
	case 0xec64:
	case 0xec65:
	case 0xec76:
	case 0xec77:
	case 0xec7c:
	case 0xec7d:
	case 0xec7e:
	case 0xec7f:
		flow_set(effect, FLOW_BRANCH, near, ALWAYS);
		return true;
	default:
		return false;
	}
}

// From `first` to `last`, with the base at the end, since the others count from its old value.
static void range_add(struct effect *effect, enum change_kind kind, unsigned first, unsigned last,
		      unsigned base, int64_t offset)
{
	for (int pass = 0; pass < 2; pass++)
		for (unsigned reg = first; reg <= last; reg++)
			if ((reg == base) == pass)
				effect_add(effect, kind, reg, base,
					   offset + 8 * (int64_t)(reg - first));
}

static void changes_add(uint64_t bits, unsigned code, struct effect *effect)
{
	unsigned reg = nibble(bits, 2);
	unsigned base = nibble(bits, 4);
	unsigned plain_base = base && !nibble(bits, 3) ? base : DWARF_REGS; // with no index
	int64_t near = (int64_t)(bits >> 16 & 0xfff);
	int64_t far = sign_extend(bits >> 8, 8) * 4096 + near;
	if (code == 0xeb24 || code == 0xeb04) // stmg and lmg
		range_add(effect, code == 0xeb24 ? CHANGE_STORE : CHANGE_LOAD, reg, nibble(bits, 3),
			  base, far);
	else if (code == 0xe324 || code == 0xe304) // stg and lg
		effect_add(effect, code == 0xe324 ? CHANGE_STORE : CHANGE_LOAD, reg, plain_base,
			   far);
	else if (code == 0x4100 || code == 0xe371) // la and lay
		effect_add(effect, CHANGE_ADD, reg, plain_base, code == 0x4100 ? near : far);
	else if (code == 0xa70b || code == 0xc208) // aghi and agfi
		effect_add(effect, CHANGE_ADD, reg, reg,
			   code == 0xa70b ? sign_extend(bits >> 16, 16) : sign_extend(bits, 32));
	else if (code == 0xecd9) // aghik
		effect_add(effect, CHANGE_ADD, reg, nibble(bits, 3), sign_extend(bits >> 16, 16));
	else if (code == 0xb904) // lgr
		effect_add(effect, CHANGE_ADD, nibble(bits, 6), nibble(bits, 7), 0);
	else if (code == 0xb3c1) // ldgr
		effect_add(effect, CHANGE_ADD, float_register(nibble(bits, 6)), nibble(bits, 7), 0);
	else if (code == 0xb3cd) // lgdr
		effect_add(effect, CHANGE_ADD, nibble(bits, 6), float_register(nibble(bits, 7)), 0);
	else if (code == 0xb908 || code == 0xb909 || code == 0xb9e8 || code == 0xb9e9) // agr, sgr
		effect_add(effect, CHANGE_UNKNOWN, nibble(bits, 6), 0, 0);
}

void s390x_effect(uint64_t bits, uint64_t address, struct effect *effect)
{
	bits <<= 8 * (6 - (effect->next - address));
	unsigned first = (unsigned)(bits >> 40);
	unsigned second = first == 0xa7 || first == 0xc0 || first == 0xc2 ? nibble(bits, 3)
			  : first == 0xb3 || first == 0xb9		  ? bits >> 32 & 0xff
			  : first >= 0xe3				  ? bits & 0xff
									  : 0;
	if (!flow_find(bits, first << 8 | second, address, effect))
		changes_add(bits, first << 8 | second, effect);
}
