"""What makes finalizing quick must not change what it finds."""
import subprocess

import pytest

from lab import BUILD


@pytest.mark.parametrize("cc", ["g++", "aarch64-linux-gnu-gcc"])
@pytest.mark.parametrize("name", ["libc.so.6", "libm.so.6"])
def test_quick_rules_are_those_of_libdw(cc, name):
    path = subprocess.check_output([cc, f"-print-file-name={name}"], text=True).strip()
    printed = subprocess.check_output([BUILD / "tools/plain_rules", path], text=True)
    agree, left, differ = map(int, printed.split())
    assert agree > 5000 and left < 0.1 * agree and differ == 0


def test_kept_expansions_change_nothing(sonde, may_sample):
    """libc's debug file is compressed. Its sections are kept expanded, and checked when used."""
    result = sonde.collect(None, "sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done")

    def lines():
        sonde.run("finalize", "-r", result.dir)
        return [result.rows(name, "-group-by", "source-line") for name in ("hotspots", "top-down")]
    kept = list(sonde.cache.glob("sonde/binaries/*.expanded"))
    warm = lines()
    assert len(kept) >= 3 and "libc-start.c" in str(warm)
    for path in kept:
        data = path.read_bytes()
        path.unlink()
        path.write_bytes(bytes(len(data) // 2) + data[len(data) // 2:])
    assert lines() == warm
    for path in kept:
        path.unlink()
    assert lines() == warm
