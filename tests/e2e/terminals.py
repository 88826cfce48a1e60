"""A job as it runs under an interactive shell, with pipes for its input and output."""
import contextlib
import os
import select
import subprocess
import tempfile
import threading
from pathlib import Path

from driver import TIMEOUT_S
from lab import wait_until


class Reader:
    """Collects what comes out of a pipe, while it is neither paused nor closed."""

    def __init__(self, fd):
        self.fd = fd
        self.data = b""
        self.paused = self.closing = False
        self.thread = threading.Thread(target=self.run)
        self.thread.start()

    def run(self):
        with contextlib.suppress(OSError):  # a terminal that nobody has open any more
            while not self.closing:
                if select.select([] if self.paused else [self.fd], [], [], 0.02)[0]:
                    if not (more := os.read(self.fd, 1 << 20)):
                        break
                    self.data += more
        os.close(self.fd)

    def close(self):
        self.closing = True
        self.thread.join()

    def to_end(self):
        self.paused = False
        self.thread.join(TIMEOUT_S)
        assert not self.thread.is_alive(), "something still holds the pipe"
        return self.data


class Job:
    """Use it in a `with`. With `shows` its stderr is the terminal. With `leads` it has no shell
    above it, and leads the terminal's session, as under `ssh -t`."""

    def __init__(self, build, command, cwd, env, shows=False, leads=False):
        self.keys, terminal = os.openpty()
        self.screen = Reader(os.dup(self.keys))
        (stdin, self.input), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        self.ends = [stdin, stdout, stderr, terminal]
        self.settings = dict(cwd=cwd, env=env, stdin=stdin, stdout=stdout,
                             stderr=terminal if shows else stderr)
        self.out, self.err = Reader(out), Reader(err)
        with tempfile.NamedTemporaryFile() as pid_file:
            self.process = self.beside(build("terminal_job.c"), os.ttyname(terminal),
                                       pid_file.name, "lead" if leads else "job", *command)
            self.pid = int(wait_until(Path(pid_file.name).read_text, "the job to start"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            os.killpg(self.pid, 9)
            self.process.wait()
        for reader in (self.out, self.err, self.screen):
            reader.close()
        for fd in [*self.ends, self.keys, *([] if self.input is None else [self.input])]:
            os.close(fd)

    def beside(self, *command):
        """Starts another command on the same pipes."""
        return subprocess.Popen(list(map(str, command)), **self.settings)

    def type(self, keys):
        os.write(self.keys, keys)

    def await_output(self, text, reader=None):
        def has_come():
            running = self.process.poll() is None
            if text in (reader or self.out).data:
                return True
            assert running, self.err.data + self.screen.data
        wait_until(has_come, text)

    def end_input(self, data=b""):
        os.write(self.input, data)
        os.close(self.input)
        self.input = None

    def wait(self):
        return self.process.wait(TIMEOUT_S)

    def outputs(self):
        """Stdout and stderr, once nothing can write to them any more."""
        while self.ends:
            os.close(self.ends.pop())
        return self.out.to_end(), self.err.to_end()
