"""A target for the tests: a real sshd in namespaces of its own."""
import os
import shlex
import shutil
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
IS_ROOT = os.geteuid() == 0
# Locked memory is accounted by user, so runs at the same time need different ones.
TESTER_ID = 42424 + os.getpid() % 16384
HOME = "/home/tester"


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", path],
                   check=True)
    return public_key(path)


def public_key(path):
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


def accounts(password_hash, shell):
    passwd = (f"root:{password_hash}:0:0::/home/root:/bin/sh\n"
              f"tester:{password_hash}:{TESTER_ID}:{TESTER_ID}::{HOME}:{shell}\n"
              "sshd:*:102:65534::/run/sshd:/usr/sbin/nologin\n")
    return passwd, f"root:x:0:\ntester:x:{TESTER_ID}:\nnogroup:x:65534:\n"


class Target:
    """What both kinds have: a key, a port, and an SSH configuration with the alias `lab`."""

    def __init__(self, folder):
        self.dir = folder
        self.dir.mkdir()
        self.port = free_port()
        self.key = folder / "user_key"
        self.known_hosts = folder / "known_hosts"
        self.config = folder / "ssh_config"
        self.log = folder / "log"
        self.process = None
        self.enter = []  # a command that runs another where this target can be reached
        make_key(self.key)

    def configure(self, *first, identity=True):
        """Writes the client's configuration. Lines in `first` override the usual ones."""
        key = self.key if identity else "none"
        lines = [*first, "HostName 127.0.0.1", f"Port {self.port}", "User tester",
                 f"IdentityFile {key}", "IdentityAgent none", "GlobalKnownHostsFile /dev/null",
                 f"UserKnownHostsFile {self.known_hosts}"]
        self.config.write_text("Host *\n" + "".join(f"  {line}\n" for line in lines))

    def trust(self, host_key):
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {host_key}\n")

    def options(self, user="tester"):
        return ["-target-system", f"ssh:{user}@lab", "-ssh-config", self.config]

    def sh(self, script, user="tester", stdin=b""):
        return subprocess.run([*self.enter, "ssh", "-F", self.config, f"{user}@lab", script],
                              input=stdin, stdout=subprocess.PIPE, check=True,
                              timeout=120).stdout.decode()

    def put(self, source, name=None):
        """Copies a file to the tester's home, and gives its path there."""
        path = os.path.join(HOME, name or Path(source).name)
        quoted = shlex.quote(path)
        self.sh(f'mkdir -p "$(dirname {quoted})"; cat >{quoted}; chmod 755 {quoted}',
                stdin=Path(source).read_bytes())
        return path

    def start(self, command, ready):
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen([*self.enter, *command], stdin=subprocess.DEVNULL,
                                            stdout=log, stderr=log, start_new_session=True)

        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            return ready in self.log.read_text(errors="replace")
        wait_until(is_ready, "the target to start", 180)

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()


class Server(Target):
    """OpenSSH. Every process on it ends with it."""

    def boot(self, sshd=(), prepare="", shell="/bin/sh", password=None, host_keys=("ed25519",),
             unshare=()):
        """`unshare` has options for more namespaces."""
        files = self.dir / "server"
        files.mkdir()
        self.host_keys = {kind: make_key(files / kind, kind) for kind in host_keys}
        hashed = "*" if password is None else subprocess.check_output(
            ["openssl", "passwd", "-6", password], text=True).strip()
        for name, text in zip(("passwd", "group"), accounts(hashed, shell)):
            (files / name).write_text(text)
        (files / "authorized_keys").write_text(public_key(self.key) + "\n")
        (files / "prepare").write_text(prepare)
        log = "log_path=/run/sanitizer/report"
        (files / "sshd_config").write_text("\n".join([
            *sshd, f"ListenAddress 127.0.0.1:{self.port}", "PidFile none", "UsePAM no",
            *(f"HostKey /run/lab/{kind}" for kind in host_keys), "StrictModes no",
            "AuthorizedKeysFile /run/lab/authorized_keys", "KbdInteractiveAuthentication no",
            f"PasswordAuthentication {'no' if password is None else 'yes'}", "LogLevel DEBUG1",
            f"SetEnv ASAN_OPTIONS={log} UBSAN_OPTIONS={log} TSAN_OPTIONS={log}", ""]))
        for name in ("passwd", "group", "authorized_keys"):
            (files / name).chmod(0o644)
        self.trust(self.host_keys[host_keys[0]])
        self.configure()
        user = [] if IS_ROOT else [f"--map-user={TESTER_ID}", f"--map-group={TESTER_ID}",
                                   "--keep-caps"]
        self.start(["unshare", *user, *unshare, "--mount", "--pid", "--mount-proc", "--kill-child",
                    "sh", ROOT / "tests/lab/server.sh", files], "Server listening")
        pid = self.process.pid
        self.root = Path(f"/proc/{Path(f'/proc/{pid}/task/{pid}/children').read_text().strip()}"
                         "/root")
        return self

    def path(self, inside):
        """Where the tests, unlike sonde, can see a file of the target."""
        return self.root / inside.lstrip("/")

    def put(self, source, name=None):
        inside = os.path.join(HOME, name or Path(source).name)
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self.path(inside))
        if IS_ROOT:
            os.chown(self.path(inside), TESTER_ID, TESTER_ID)
        return inside

    def authorize(self, key):
        with open(self.path("/run/lab/authorized_keys"), "a") as keys:
            keys.write(key + "\n")

    def files(self):
        """Every file that a login could have left."""
        return sorted(str(path)[len(str(self.root)):]
                      for top in (HOME, "/tmp", "/var/tmp", "/dev/shm")
                      for path in self.path(top).rglob("*") if not path.is_dir())

    def processes(self):
        """The names of the running processes other than sshd's, by their pid on the target."""
        names = {}
        for stat in self.path("/proc").glob("[0-9]*/stat"):
            try:
                name, _, rest = stat.read_text(errors="replace").partition("(")[2].rpartition(") ")
            except OSError:
                continue
            if not name.startswith("sshd") and not rest.startswith("Z"):
                names[int(stat.parent.name)] = name
        return names

    def stop(self):
        running = self.process and self.process.poll() is None
        reports = [path.read_text() for path in self.path("/run/sanitizer").iterdir()
                   ] if running else []
        super().stop()
        assert not reports, "\n".join(reports)
