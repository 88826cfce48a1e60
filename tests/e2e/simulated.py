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
        return super().collecting(target, *options, "-agent", AGENT, **settings)
