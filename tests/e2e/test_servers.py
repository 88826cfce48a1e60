"""Servers and accounts that are set up in the ways that trouble other tools."""
import random
import socket
import subprocess

import pytest

from driver import assert_refusal, assert_split
from lab import HOME, TESTER_ID, free_port, public_key, wait_until
from test_program import AWKWARD, QUIET


def test_locked_down_server(sonde, make_server, build):
    """No SFTP, no forwarding, one session, a banner, a read-only home and a full /tmp."""
    server = make_server(
        sshd=["MaxSessions 1", "DisableForwarding yes", "PermitTTY no", "Banner /run/lab/passwd"],
        prepare="""mount -o remount,bind,ro /home
            mount -t tmpfs -o size=64k small /tmp
            cat /dev/zero >/tmp/full 2>/dev/null || true""")
    assert_split(sonde.collect(server, build("split.c"), "0.6", options=["-upload"]), within=5)
    assert [path.rstrip("0123456789abcdef") for path in server.files()] == [
        "/tmp/full", f"/var/tmp/sonde-{TESTER_ID}/sonde-agent-"]


@pytest.mark.parametrize("shell, start_up", [("/usr/bin/fish", ".config/fish/config.fish"),
                                             ("/usr/bin/zsh", ".zshenv")])
def test_other_login_shells(sonde, make_server, shell, start_up):
    server = make_server(shell=shell, prepare=f"""mkdir -p {HOME}/.config/fish
        echo "echo Welcome; echo Warning >&2; printf 'no newline'" >{HOME}/{start_up}
        chown -R tester {HOME}""")
    done = sonde.collect(server, "printf", "%s\\0", *AWKWARD, options=QUIET).run
    assert done.stdout == b"".join(word + b"\0" for word in AWKWARD)


def test_rekeying_in_mid_stream(sonde, make_server):
    server = make_server(sshd=["RekeyLimit 200K"])
    data = random.Random(1).randbytes(4_000_000)
    result = sonde.collect(server, "cat", options=QUIET, stdin=data)
    assert result.run.stdout == data and result.summary()["reconnections"] == 0
    log = server.log.read_text()
    assert "version libssh" in log and log.count("SSH2_MSG_NEWKEYS received") > 4


def test_dropbear_with_only_busybox(sonde, make_server, build, as_root):
    port = free_port()
    server = make_server(prepare=f"""cd /run/lab
        install -D -o tester -m 600 authorized_keys {HOME}/.ssh/authorized_keys
        dropbearkey -t ed25519 -f bear | grep ^ssh- >bear.pub
        mkdir bin; cp /bin/busybox bin; bin/busybox --install bin
        unshare -m sh -c 'mount --bind bin /usr/bin; [ -h /bin ] || mount --bind bin /bin
            exec /usr/sbin/dropbear -FE -r bear -P bear.pid -p 127.0.0.1:{port}' &""")
    server.port = port
    server.trust(public_key(server.path("/run/lab/bear")))
    server.configure()
    wait_until(server.path("/run/lab/bear.pid").exists, "dropbear")
    assert "BusyBox" in server.sh("head --help 2>&1 || true")
    assert_split(sonde.collect(server, build("split.c"), "0.6", options=["-upload"]), within=5)


def test_user_certificate(sonde, server, tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "authority"],
                   check=True)
    server.path("/run/lab/authorized_keys").write_text(
        f"cert-authority {public_key(tmp_path / 'authority')}\n")
    sonde.collect(server, "true", status=1)
    subprocess.run(["ssh-keygen", "-q", "-s", tmp_path / "authority", "-I", "me", "-n", "tester",
                    f"{server.key}.pub"], check=True)
    assert sonde.collect(server, "echo", "in", options=QUIET).run.out == "in\n"


def test_account_without_a_shell(sonde, make_server):
    server = make_server(shell="/usr/sbin/nologin")
    assert_refusal(sonde.collect(server, "true", status=1).run, "account is currently not")


def test_silent_server_is_greeted_first_and_not_waited_for(sonde, tmp_path):
    (tmp_path / "config").write_text("ConnectTimeout 1\nGlobalKnownHostsFile /dev/null\n"
                                     "UserKnownHostsFile /dev/null\nIdentityFile none\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = sonde.run("collect", "hotspots", "-ssh-config", tmp_path / "config", "-t",
                         f"127.0.0.1:{listener.getsockname()[1]}", "true", status=1)
        assert_refusal(done, "said nothing for 1 s")
        with listener.accept()[0] as connection:
            assert connection.recv(100).startswith(b"SSH-2.0-")


def test_cards_are_hosts_of_the_config(sonde, server):
    server.config.write_text(server.config.read_text().replace("Host *", "Host mic2")
                             + "Host *\n  HostName 127.0.0.1\n  Port 1\n")
    for card in ("2", "mic2", "tester@2"):
        done = sonde.run("collect", "hotspots", f"--target-system=mic-native:{card}", "-ssh-config",
                         server.config, *QUIET, "--", "id", "-un")
        assert done.out == "tester\n"
    for target, phrase in (("mic-native:two", "give its number"), ("mic-native:", "its number"),
                           ("mic-host-launch:x", "give its number")):
        assert_refusal(sonde.run("collect", "hotspots", "-t", target, "true", status=2), phrase)
