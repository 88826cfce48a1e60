"""A job, a fleet and an offloading program whose every number is known."""
from made_up import (ABSENT, FAILED, FROM_DEVICE, MS, TO_DEVICE, UNFINISHED, device, entry, make_up,
                     point, running, stream, task)

HOSTILE = "<img src=x onerror=alert(1)>\x1b]0;=1"
SAFE = HOSTILE.replace("\x1b", "\\x1b")
LIBRARY = "\tlibmpi.so.40"
BARRIER = f"main;PMPI_Barrier{LIBRARY};opal_progress\tlibopen-pal.so.40"
# From Fortran, and with a call within the call.
REDUCE = f"main;mpi_allreduce_\tlibmpi_mpifh.so.40;PMPI_Allreduce{LIBRARY};PMPI_Send{LIBRARY}"


def work_ms(rank):
    return 400 if rank in (3, 10, 11) else 100


def job(sonde):
    """Ranks 0 to 11, four on each of node8 to node10, with the same ids. Rank 12 gave no data, and
    a server was watched. Only rank 0 writes, and all but rank 5 prepare."""
    records = []
    for rank in range(12):
        ms = work_ms(rank)
        own = (running("main;solve", 0, ms) + running(BARRIER, ms, 410) + running(REDUCE, 410, 420)
               + running("main;mpi_halo_", 420, 420 + rank + 1)
               + running("main;prepare", 440, 440 if rank == 5 else 500)
               + running("main;write", 500, 500 if rank else 560)
               + [point("Frequency", "GHz", 600, rank)])
        records += stream(f"node{8 + rank // 4}", own, rank)
    records += stream("node11", [], 12, state=ABSENT)
    records += stream(HOSTILE, running("main;serve", 0, 50, process="server"), watched=True)
    return make_up(sonde, records, elapsed_s=0.6)


def large_job(sonde, ranks):
    """Each rank solves for 50 or 51 of its 100 samples, and one in 250 for 90."""
    records = []
    for rank in range(ranks):
        solving = 90 if rank % 250 == 17 else 50 + rank % 2
        own = [entry("solve" if i < solving else f"PMPI_Wait{LIBRARY}", 10 * i, 10 * MS)
               for i in range(100)]
        records += stream(f"node{rank // 16:03}", own, rank)
    return make_up(sonde, records)


def offload(sonde):
    records = running("main;prepare", 0, 100) + running("main;check", 400, 500) + [device(HOSTILE)]
    records += [task("write", "main;upload", 100, 104, TO_DEVICE, bytes=8_000_000)]
    records += [task("saxpy", "main;step" if i % 4 else "main;warm", 110 + 10 * i, 115.5 + 10 * i,
                     sizes="1024 / 64") for i in range(20)]
    records += [task(HOSTILE, "worker", 200 + i, 200.0025 + i, queue=2, tid=2, sizes=f"{i + 1}")
                for i in range(3)]
    records += [task("read", "main;download", 380, 400, FROM_DEVICE, bytes=1_000_000),
                task("read", "main;download", 400, 400, FROM_DEVICE, FAILED, bytes=1_000_000),
                task("left", "main", 490, 490, state=UNFINISHED),
                point("GPU Busy (card0 render)", "%", 100, 0),
                point("GPU Busy (card0 render)", "%", 400, 50)]
    return make_up(sonde, records, elapsed_s=0.5)
