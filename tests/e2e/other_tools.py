"""Reads exports with the tools that they are for."""
import json
import os
import re
import shutil
import subprocess

import pytest


def export(result, format, *options):
    path = result.sonde.dir / f"out.{format}"
    result.sonde.run("export", "-r", result.dir, "-format", format, "-o", path, *options)
    return path


def tool(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]}")
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8",
                          env={**os.environ, "GOFLAGS": "", "GOTOOLCHAIN": "local"}).stdout


def pprof_top(path, *options):
    text = tool("go", "tool", "pprof", "-top", "-unit=ms", "-nodefraction=0", *options, path)
    rows = re.findall(r"^ *\S+ +\S+% +\S+% +([\d.]+)(?:ms)? +\S+%  (.*)$", text, re.M)
    return {name: float(total) for total, name in rows}


def sql(path, query):
    return json.loads(tool("sqlite3", "-init", "/dev/null", "-json", path, query))
