"""promises.py names|results: adds to what tests/promises holds every later version to.

Neither changes what is there already. Results come from an emulated board, so that they hold
nothing of the machine that made them.
"""
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections import namedtuple

from pathlib import Path

from board import Board
from driver import Sonde
from lab import BUILD, ROOT

STORE = ROOT / "tests/promises"
NAMES = STORE / "names.txt"

GROUPS = ("module", "process", "thread", "source-file", "source-line", "address", "cpuid", "host",
          "rank", "computing-task", "mpi-call", "program")
VIEWS = ["report summary -format json", "export -format folded",
         *(f"report {name} -format csv" for name in
           ("hotspots", "top-down", "callstacks", "gprof-cc", "timeline -limit 1")),
         *(f"report hotspots -group-by {group} -format csv" for group in GROUPS),
         "report hotspots -inline-mode off -time-filter 0.1:0.3 -format csv",
         "report top-down -limit 3 -format json"]
Collection = namedtuple("Collection", "options program more_views", defaults=["./tiny", []])
COLLECTIONS = {
    "hotspots": Collection("hotspots -t board"),
    "threading": Collection("threading -t board"),
    "fleet": Collection("hotspots -t one,two",
                        more_views=["report imbalance -format csv", "report mpi -format csv"]),
    "events": Collection("runsa -t board -knob event-config=cpu-clock:sa=8000000,page-faults:sa=1",
                         more_views=["report hw-events -format csv"]),
    "offload": Collection("gpu-offload -t board -env LD_LIBRARY_PATH=glibc -k sampling-interval=99",
                          "./launches count=5 launch=2 cells=128 launch",
                          ["export -format folded -metric device-time"]),
}

# Their keys are data, such as the names of a target's facts.
OPEN_OBJECTS = ("facts", "unavailable")


def stored_results():
    return sorted(meta.parent for meta in STORE.glob("format-*/*/sonde-result.json"))


def expectations(result):
    return result.with_suffix(".json")


def without_prose(value):
    """Sentences are for people, and may be reworded."""
    if isinstance(value, dict):
        return {key: without_prose(item) for key, item in value.items()
                if key not in ("warnings", "unavailable")}
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    return "(a sentence)" if isinstance(value, str) and len(value.split()) > 6 else value


def stored_form(view, text):
    return without_prose(json.loads(text)) if view.endswith("json") else text.splitlines()


def views_of(name):
    return VIEWS + COLLECTIONS[name].more_views


def outputs(sonde, result, views):
    return {view: sonde.run(*view.split(), "-r", result).out for view in views}


def key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}[]")
    elif isinstance(value, dict) and path.rpartition(".")[2] not in OPEN_OBJECTS:
        for key, item in value.items():
            inner = f"{path}.{'*' if path == '.analyses' else key}"
            yield inner
            yield from key_paths(item, inner)


def output_names(view, text):
    if view.endswith("json"):
        return {f"key of {view}: {path}" for path in key_paths(json.loads(text))}
    columns = text.partition("\n")[0].split("\t") if view.endswith("csv") else []
    return {f"column of {view}: {column}" for column in columns}


def database_names(sonde, result):
    sonde.run("export", "-format", "sqlite", "-r", result, "-o", "names.db")
    database = sqlite3.connect(sonde.dir / "names.db")
    rows = database.execute("SELECT t.name, c.name FROM sqlite_master AS t, "
                            "pragma_table_info(t.name) AS c").fetchall()
    database.close()
    return {f"column of export -format sqlite: {table}.{column}" for table, column in rows}


def grammar_names():
    lines = subprocess.check_output([BUILD / "package/describe"], input="@LIST@\n", text=True)
    return {line for line in lines.splitlines()
            if not re.match(r"(options|values) any |subjects help |actions ", line)}


def current_names(sonde):
    names = grammar_names()
    for result in stored_results():
        copy = shutil.copytree(result, sonde.dir / f"{result.parent.name}-{result.name}")
        texts = outputs(sonde, copy, views_of(result.name))
        for view in ("diff -format csv", "diff -format json", "command status -format json"):
            sides = ["-r", copy] * (2 if view.startswith("diff") else 1)
            texts[view] = sonde.run(*view.split(), *sides).out
        names.update(database_names(sonde, copy), *map(output_names, texts, texts.values()))
    sonde.env["TMPDIR"] = str(sonde.dir)
    for view in ("self-check -format json",
                 "collect runsa -knob event-config=page-faults -dry-run -format json"):
        program = ["--", "true"] if view.startswith("collect") else []
        names |= output_names(view, sonde.run(*view.split(), *program).out)
    return names


def add_names(sonde):
    old = set(NAMES.read_text().splitlines()) if NAMES.exists() else set()
    new = current_names(sonde) - old
    NAMES.write_text("".join(f"{name}\n" for name in sorted(old | new)))
    print(f"{NAMES.relative_to(ROOT)} has {len(new)} more names")


def install_programs(sonde, board):
    def compile_for_board(name, source, *flags):
        subprocess.run([board.cc, "-O2", f"-ffile-prefix-map={ROOT}=.", "-Wl,-z,max-page-size=4096",
                        f"tests/workloads/{source}", *flags, "-o", sonde.dir / name],
                       cwd=ROOT, check=True)
        return sonde.dir / name
    (sonde.dir / "CL").symlink_to("/usr/include/CL")
    opencl = ["-D_GNU_SOURCE", f"-isystem{sonde.dir}"]
    stub = compile_for_board("libOpenCL.so.1", "opencl_stub.c", *opencl, "-DLAYERS", "-shared",
                             "-fPIC", "-Wl,-soname,libOpenCL.so.1")
    board.put(compile_for_board("tiny", "tiny.c", "-g", "-static", "-nostdlib", "-Wl,-n"))
    board.put(compile_for_board("launches", "opencl_launches.c", *opencl, stub,
                                f"-Wl,--dynamic-linker={board.put_glibc()}"))
    board.put(stub, f"glibc/{stub.name}")


def store_result(sonde, name, folder):
    analysis, *options = COLLECTIONS[name].options.split()
    program = COLLECTIONS[name].program.split()
    sonde.run("collect", analysis, "-knob", "sampling-interval=8", *options, "-r", name,
              "--", *program)
    # The other binaries, such as the vDSO and the C library, are not ours to store.
    ours = [path.read_bytes() for path in (sonde.dir / program[0],
                                           BUILD / "agent/aarch64/libsonde-inject.so")]
    for binary in (sonde.dir / name / "binaries").iterdir():
        if binary.read_bytes() not in ours:
            binary.unlink()
    shutil.rmtree(sonde.cache)
    sonde.run("finalize", "-r", name)
    views = {view: stored_form(view, text)
             for view, text in outputs(sonde, name, views_of(name)).items()}
    shutil.copytree(sonde.dir / name, folder / name)
    expectations(folder / name).write_text(json.dumps(views, indent=1) + "\n")
    print(f"stored {(folder / name).relative_to(ROOT)}")


def add_results(sonde):
    folder = STORE / ("format-" + re.search(r"result format (\d+)", sonde.run("version").out)[1])
    missing = [name for name in COLLECTIONS if not (folder / name).exists()]
    if not missing:
        return print(f"{folder.relative_to(ROOT)} is stored already")
    board = Board(sonde.dir / "board")
    try:
        board.boot()
        install_programs(sonde, board)
        board.sh("hostname board", user="root")
        sonde.env["SONDE_SSH_CONFIG"] = str(board.config)
        for name in missing:
            store_result(sonde, name, folder)
    finally:
        board.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"names": add_names, "results": add_results}[sys.argv[1]](Sonde(Path(scratch)))
