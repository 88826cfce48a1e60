// What the agent knows of the architecture that it is built for.
#pragma once

#if defined(__x86_64__)
#define AGENT_ARCH "x86_64"
#elif defined(__aarch64__)
#define AGENT_ARCH "aarch64"
#else
#error "no name for this architecture; see docs/architecture.md"
#endif
