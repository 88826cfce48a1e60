"""An emulated board as a target."""
import shutil
import subprocess

from lab import BUILD, ROOT, Target, accounts, public_key


class Board(Target):
    """Debian's arm64 kernel under QEMU, with nothing but busybox and dropbear."""

    def boot(self, cpu="max,pauth-impdef=on", append=""):
        files = BUILD / "lab/arm64"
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
            "qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-smp", "2", "-m", "512",
            "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", files / "kernel", "-initrd", self.dir / "initrd", "-append",
            "console=ttyAMA0 panic=-1 quiet cryptomgr.notests sysctl.kernel.perf_event_paranoid=2 "
            f"sysctl.kernel.perf_cpu_time_max_percent=0 {append}",
            "-netdev", f"user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self.port}-:22",
            "-device", "virtio-net-device,netdev=net", "-device", "virtio-rng-device",
        ], "board is ready")
        return self
