"""Kernel frames, on the board, whose settings the tests may change."""
import subprocess

import pytest

from lab import BUILD

pytestmark = pytest.mark.unsanitized
# Time in the kernel itself, and in a module.
WORK = ["sh", "-c", "dd if=/dev/urandom of=/dev/null bs=64k count=500; "
        "dd if=/dev/hwrng of=/dev/null bs=4k count=200"]


@pytest.fixture
def hidden(board):
    board.sh("echo 2 >/proc/sys/kernel/kptr_restrict", user="root")
    yield board
    board.sh("echo 0 >/proc/sys/kernel/kptr_restrict", user="root")


def test_root_sees_the_kernel_and_its_modules(sonde, board):
    result = sonde.collect(board, *WORK, user="root")
    assert result.share_through("ksys_read", "vfs_read") > 70
    assert result.share_through("rng_dev_read", "virtio_read") > 1
    modules = {row["Function Stack"].strip(): row["Module"] for row in result.rows("top-down")}
    assert (modules["vfs_read"], modules["virtio_read"]) == ("[kernel]", "[virtio_rng]")


def test_ordinary_user_gets_one_row(sonde, board):
    result = sonde.collect(board, "dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
    assert result.shares()["[kernel, not sampled]"] > 85
    assert "perf_event_paranoid=1" in result.warnings()


def vmlinux_from(board, folder):
    """The real one is gigabytes. This wraps the board's own image, symbols and build id."""
    board.sh("echo 0 >/proc/sys/kernel/kptr_restrict", user="root")
    lines = [line.split() for line in board.sh("cat /proc/kallsyms", user="root").splitlines()]
    symbols = {words[2]: int(words[0], 16) for words in lines if len(words) == 3}
    start = symbols["_stext"] - 0x10000
    notes = bytes.fromhex(board.sh("xxd -p /sys/kernel/notes"))
    identity = notes[notes.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12:][:20]
    (folder / "image.s").write_text(
        f'.text\nimage: .incbin "{BUILD}/lab/arm64/kernel"\n' + "".join(
            f'.set "from_vmlinux_{name}", image + {address - start}\n'
            for name, address in symbols.items() if start < address < symbols["_etext"]))
    subprocess.run(["aarch64-linux-gnu-gcc", "-nostdlib", "-static", "image.s", "-o", "vmlinux",
                    f"-Wl,-e,0,-Ttext=0xffff800008000000,--build-id=0x{identity.hex()}"],
                   cwd=folder, check=True)


def test_hidden_symbols_are_one_row_until_a_vmlinux_is_given(sonde, hidden, tmp_path):
    result = sonde.collect(hidden, *WORK, user="root")
    assert result.shares()["[kernel, no names]"] > 50 and "kptr_restrict" in result.warnings()
    assert all(frames.count("[kernel, no names]") <= 1 for frames, _ in result.stacks())
    (tmp_path / "kernel").mkdir()
    vmlinux_from(hidden, tmp_path / "kernel")
    sonde.run("finalize", "-search-dir", tmp_path / "kernel")
    assert result.share_through("from_vmlinux_ksys_read", "from_vmlinux_vfs_read") > 70
