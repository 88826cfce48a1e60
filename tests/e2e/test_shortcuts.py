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
