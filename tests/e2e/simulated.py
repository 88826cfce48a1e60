"""A saved machine whose PMU is the simulation in tests/lab/simulated_pmu.c."""
from lab import BUILD
from machines import Disguised

AGENT = BUILD / "sanitized/simulated-agent"
GENERIC, RAW = 0, 4


class Simulated(Disguised):
    """`lines` describe the PMU, as that file explains."""

    def __init__(self, folder, name, *lines, **settings):
        super().__init__(folder, name, **settings)
        self.simulate(*lines)

    def simulate(self, *lines):
        self.env["SONDE_SIMULATED_PMU"] = "\n".join(lines)

    def collecting(self, target, *options, **settings):
        arguments, result = super().collecting(target, *options, **settings)
        if "-agent" in arguments:
            at = arguments.index("-agent")
            del arguments[at:at + 2]
        return [arguments[0], arguments[1], "-agent", AGENT, *arguments[2:]], result
