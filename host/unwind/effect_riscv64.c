// Debian's capstone does not know RISC-V.
#include "host/unwind/effect.h"

enum {
	REG_ZERO,
	REG_RA,
	REG_SP,
	REG_T1 = 6,
	REG_T3 = 28
};

enum opcode {
	OP_LOAD = 0x03,
	OP_IMMEDIATE = 0x13,
	OP_AUIPC = 0x17,
	OP_IMMEDIATE_32 = 0x1b,
	OP_STORE = 0x23,
	OP_ATOMIC = 0x2f,
	OP_REGISTER = 0x33,
	OP_LUI = 0x37,
	OP_REGISTER_32 = 0x3b,
	OP_FLOAT = 0x53,
	OP_BRANCH = 0x63,
	OP_JALR = 0x67,
	OP_JAL = 0x6f,
	OP_SYSTEM = 0x73,
};

#define EBREAK 0x00100073
#define NOP 0x00000013

static unsigned field(uint32_t bits, unsigned high, unsigned low)
{
	return bits >> low & ((2U << (high - low)) - 1);
}

static void sum_add(struct effect *effect, unsigned reg, unsigned base, int64_t offset)
{
	effect_add(effect, base ? CHANGE_ADD : CHANGE_CONSTANT, reg, base, offset);
}

// Tail calls and stubs jump through t1 and t3.
static enum flow register_jump(unsigned link, unsigned reg)
{
	return link == REG_RA ? FLOW_CALL
	       : (!link && (reg == REG_RA || reg == REG_T1)) || (link == REG_T1 && reg == REG_T3)
		       ? FLOW_RETURN
		       : FLOW_COMPUTED;
}

static void wide_effect(uint32_t bits, uint64_t address, struct effect *effect)
{
	enum opcode opcode = bits & 0x7f;
	unsigned to = field(bits, 11, 7);
	unsigned from = field(bits, 19, 15);
	unsigned other = field(bits, 24, 20);
	unsigned kind = field(bits, 14, 12);
	int64_t immediate = sign_extend(bits >> 20, 12);
	if (opcode == OP_BRANCH) {
		effect->flow = FLOW_BRANCH;
		effect->target =
			address + (uint64_t)sign_extend(
					  bits_gather(bits, 31, "ca98765.............4321b"), 13);
	} else if (opcode == OP_JAL) {
		effect->flow = to == REG_RA ? FLOW_CALL : to ? FLOW_COMPUTED : FLOW_JUMP;
		effect->target = address + (uint64_t)riscv_jump_distance(bits);
	} else if (opcode == OP_JALR) {
		effect->flow = register_jump(to, from);
	} else if (bits == EBREAK || bits == NOP) {
		effect->flow = bits == NOP ? FLOW_PADDING : FLOW_TRAP;
	} else if (opcode == OP_STORE && kind == 3) {
		effect_add(effect, CHANGE_STORE, other, from,
			   sign_extend(field(bits, 31, 25) << 5 | to, 12));
	} else if (opcode == OP_LOAD && kind == 3) {
		effect_add(effect, CHANGE_LOAD, to, from, immediate);
	} else if ((opcode == OP_IMMEDIATE || opcode == OP_IMMEDIATE_32) && !kind) {
		sum_add(effect, to, from, immediate);
	} else if (opcode == OP_LUI) {
		sum_add(effect, to, REG_ZERO, sign_extend(bits & 0xfffff000, 32));
	} else if (opcode == OP_REGISTER && !kind && !(bits & 0xbe000000)) {
		effect_add(effect, bits >> 30 ? CHANGE_SUBTRACT_REGISTER : CHANGE_ADD_REGISTER, to,
			   from, other);
	} else if (opcode == OP_LOAD || opcode == OP_IMMEDIATE || opcode == OP_AUIPC ||
		   opcode == OP_IMMEDIATE_32 || opcode == OP_ATOMIC || opcode == OP_REGISTER ||
		   opcode == OP_REGISTER_32 || opcode == OP_SYSTEM ||
		   (opcode == OP_FLOAT &&
		    (bits >> 28 == 0xa || bits >> 28 == 0xc || bits >> 28 == 0xe))) {
		effect_add(effect, CHANGE_UNKNOWN, to, 0, 0);
	}
}

// c.jr, c.jalr, c.ebreak, c.mv and c.add share their opcode.
static void compressed_pair(uint32_t bits, struct effect *effect)
{
	unsigned to = field(bits, 11, 7);
	unsigned from = field(bits, 6, 2);
	bool second = bits >> 12 & 1;
	if (!from)
		effect->flow = to ? register_jump(second ? REG_RA : REG_ZERO, to) : FLOW_TRAP;
	else if (second)
		effect_add(effect, CHANGE_ADD_REGISTER, to, to, from);
	else
		sum_add(effect, to, from, 0);
}

static void compressed_effect(uint32_t bits, uint64_t address, struct effect *effect)
{
	unsigned to = field(bits, 11, 7);
	int64_t immediate = sign_extend(bits_gather(bits, 12, "5.....43210"), 6);
	switch (field(bits, 1, 0) << 4 | field(bits, 15, 13)) {
	case 0x00: // c.addi4spn
		sum_add(effect, 8 + field(bits, 4, 2), REG_SP, bits_gather(bits, 12, "54987623"));
		break;
	case 0x02: // c.lw and c.ld
	case 0x03:
		effect_add(effect, CHANGE_UNKNOWN, 8 + field(bits, 4, 2), 0, 0);
		break;
	case 0x10: // c.addi and c.addiw
	case 0x11:
		effect->flow = to ? FLOW_NEXT : FLOW_PADDING;
		sum_add(effect, to, to, immediate);
		break;
	case 0x12: // c.li
		sum_add(effect, to, REG_ZERO, immediate);
		break;
	case 0x13: // c.addi16sp and c.lui
		if (to == REG_SP)
			sum_add(effect, to, to,
				sign_extend(bits_gather(bits, 12, "9.....46875"), 10));
		else
			sum_add(effect, to, REG_ZERO, immediate * 4096);
		break;
	case 0x14: // arithmetic
		effect_add(effect, CHANGE_UNKNOWN, 8 + field(bits, 9, 7), 0, 0);
		break;
	case 0x15: // c.j
		effect->flow = FLOW_JUMP;
		effect->target =
			address + (uint64_t)sign_extend(bits_gather(bits, 12, "b498a673215"), 12);
		break;
	case 0x16: // c.beqz and c.bnez
	case 0x17:
		effect->flow = FLOW_BRANCH;
		effect->target =
			address + (uint64_t)sign_extend(bits_gather(bits, 12, "843...76215"), 9);
		break;
	case 0x20: // c.slli and c.lwsp
	case 0x22:
		effect_add(effect, CHANGE_UNKNOWN, to, 0, 0);
		break;
	case 0x23: // c.ldsp
		effect_add(effect, CHANGE_LOAD, to, REG_SP, bits_gather(bits, 12, "5.....43876"));
		break;
	case 0x24:
		compressed_pair(bits, effect);
		break;
	case 0x27: // c.sdsp
		effect_add(effect, CHANGE_STORE, field(bits, 6, 2), REG_SP,
			   bits_gather(bits, 12, "543876"));
		break;
	default:
		break;
	}
}

void riscv64_effect(uint32_t bits, uint64_t address, struct effect *effect)
{
	if ((bits & 3) == 3)
		wide_effect(bits, address, effect);
	else
		compressed_effect(bits, address, effect);
}
