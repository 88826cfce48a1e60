// What the agent knows of the architecture that it is built for.
#pragma once

#if defined(__k1om__) || defined(__MIC__)
#define AGENT_ARCH "k1om"
#elif defined(__x86_64__)
#define AGENT_ARCH "x86_64"
#elif defined(__i386__)
#define AGENT_ARCH "i686"
#elif defined(__aarch64__)
#define AGENT_ARCH "aarch64"
#elif defined(__arm__)
#define AGENT_ARCH "armv7"
#elif defined(__riscv) && __riscv_xlen == 64
#define AGENT_ARCH "riscv64"
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#define AGENT_ARCH "ppc64le"
#elif defined(__s390x__)
#define AGENT_ARCH "s390x"
#else
#error "no name for this architecture; see docs/targets.md"
#endif
