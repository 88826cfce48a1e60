"""An emulated board as a target."""
import shutil
import subprocess
from collections import namedtuple

from lab import BUILD, ROOT, Target, accounts, public_key

# For gcc on x86-64. The kernel's headers serve both widths.
NARROW = ("-m32", "-idirafter", "/usr/include/x86_64-linux-gnu")
Model = namedtuple("Model", "agent triplet emulator machine cpu console bus")
# By Debian's name for the architecture. The arm64 CPU signs return addresses.
MODELS = {
    "arm64": Model("aarch64", "aarch64-linux-gnu", "aarch64", "virt", "max,pauth-impdef=on",
                   "ttyAMA0", "device"),
    "armhf": Model("armv7", "arm-linux-gnueabihf", "arm", "virt", "cortex-a15", "ttyAMA0",
                   "device"),
    "i386": Model("i686", "i686-linux-gnu", "i386", "q35", "max", "ttyS0", "pci"),
    "riscv64": Model("riscv64", "riscv64-linux-gnu", "riscv64", "virt", "rv64", "ttyS0", "device"),
    "ppc64el": Model("ppc64le", "powerpc64le-linux-gnu", "ppc64", "pseries,x-vof=on", "power9",
                     "hvc0", "pci"),
    "s390x": Model("s390x", "s390x-linux-gnu", "s390x", "s390-ccw-virtio", "max", "ttysclp0",
                   "ccw"),
}


class Board(Target):
    """Debian's kernel under QEMU, with nothing but busybox and dropbear."""

    def boot(self, cpu=None, append="", qemu=(), arch="arm64", cpus=1):
        """`append` adds to the kernel's command line, and `qemu` to the emulator's.

        The clock of a board with one CPU counts instructions, so no load here makes its timer late.
        """
        if cpus == 1 and "-icount" not in qemu:
            qemu = [*qemu, "-icount", "shift=2"]
        self.arch, self.model = arch, MODELS[arch]
        self.cc = "gcc" if arch == "i386" else f"{self.model.triplet}-gcc"
        files = BUILD / "lab" / arch
        root = self.dir / "root"
        shutil.copytree(files / "root", root, symlinks=True)
        shutil.copy(ROOT / "tests/lab/board-init.sh", root / "init")
        (root / "init").chmod(0o755)
        for name, text in zip(("passwd", "group"), accounts("*", "/bin/sh")):
            (root / "etc" / name).write_text(text)
        (root / "etc/authorized_keys").write_text(public_key(self.key) + "\n")
        printed = subprocess.check_output(
            ["dropbearkey", "-t", "ed25519", "-f", root / "etc/host_key"], text=True,
            stderr=subprocess.DEVNULL)
        self.trust(next(line for line in printed.splitlines() if line.startswith("ssh-")))
        self.configure()
        subprocess.run("chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../initrd",
                       shell=True, cwd=root, check=True)
        # Under emulation, the kernel would lower its sample rate again and again.
        self.start([
            f"qemu-system-{self.model.emulator}", "-M", self.model.machine,
            "-cpu", cpu or self.model.cpu, "-smp", str(cpus), "-m", "512",
            "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", files / "kernel", "-initrd", self.dir / "initrd", "-append",
            f"console={self.model.console} panic=-1 quiet cryptomgr.notests "
            "sysctl.kernel.perf_event_paranoid=2 "
            f"sysctl.kernel.perf_cpu_time_max_percent=0 {append}",
            "-netdev", f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self.port}-:22",
            "-device", f"virtio-net-{self.model.bus},netdev=net",
            "-device", f"virtio-rng-{self.model.bus}", *qemu,
        ], "board is ready")
        return self

    def put_glibc(self):
        """Copies the arm64 cross compiler's C library to ~/glibc, and gives its loader's path."""
        return [self.put(f"/usr/aarch64-linux-gnu/lib/{name}", f"glibc/{name}") for name in
                ("ld-linux-aarch64.so.1", "libc.so.6", "libdl.so.2", "libpthread.so.0")][0]
