"""Results of many streams, put together from those of single collections as format.md has it."""
import json
import os
import shutil


def origin(number, host=None, job="one", offset_ns=0, error_ns=1000, **more):
    """That of a rank; with rank=None, of a host in a fleet."""
    return {"job": job, "host": host or f"node{number // 2:02}", "rank": number,
            "clock": {"offset_ns": offset_ns, "error_ns": error_ns, "method": "guessing"}, **more}


def add_stream(folder, number, source, described, copy=shutil.copy):
    """Without a source it gave no data."""
    stream = folder / f"data.{number}"
    if source:
        shutil.copytree(source / "data.0", stream, copy_function=copy)
    stream.mkdir(exist_ok=True)
    (stream / "origin.json").write_text(json.dumps(described))


def assemble(folder, sources, origins=None, copy=shutil.copy, **meta):
    """`sources` and `origins` are by the number of their stream, or lists."""
    sources, origins = (dict(enumerate(given)) if isinstance(given, list) else given or {}
                        for given in (sources, origins))
    real = list(dict.fromkeys(filter(None, sources.values())))
    (folder / "binaries").mkdir(parents=True)
    for path in (path for source in real for path in source.glob("binaries/*")):
        if not (folder / "binaries" / path.name).exists():
            os.link(path, folder / "binaries" / path.name)
    own = json.loads((real[0] / "sonde-result.json").read_text()) if real else {"format": 1}
    (folder / "sonde-result.json").write_text(json.dumps({**own, "job": "one", **meta}))
    for number, source in sources.items():
        add_stream(folder, number, source, origins.get(number) or origin(number), copy)
    return folder
