"""What a profile of workloads/tour.c must show."""
import re

# For each function, all that may lead to it. The C library's frames vary.
LIBRARY = r"(?:[^;]+;)+"
PATHS = {
    "compare": rf"main;sorts;{LIBRARY}",
    "plain_handler": rf"main;signals;{LIBRARY}",
    "informed_handler": rf"main;signals;{LIBRARY}",
    "inner_alloca": "main;outer_alloca;",
    "spin": "(in_thread|plain_handler|informed_handler|inner_alloca);",
    "short_frame": "main;edges;",
    "tiny": "main;edges;short_frame;",
    "in_thread": rf"^tour;{LIBRARY}",
    "through_stub": "main;",
    "reads_clock": "main;",
}


def assert_tour(result):
    """Every way was seen, no stack is wrong, and nearly all are whole."""
    stacks = [[frame for frame in frames if frame != "[joined]"] for frames, _ in result.stacks()]
    whole = [frames for frames in stacks if "[truncated]" not in frames]
    for function, path in PATHS.items():
        callers = [";".join(frames[:frames.index(function)]) + ";"
                   for frames in whole if function in frames]
        # Under emulation, a sample lands only between runs of instructions, and may miss these.
        assert callers or function in ("compare", "tiny"), (function, stacks)
        assert all(re.search(f"{path}$", found) for found in callers), (function, callers)
    assert result.whole_share() >= 97, [frames for frames in stacks if frames not in whole]
