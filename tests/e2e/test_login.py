"""Login as people have it, and host keys as OpenSSH checks them."""
import shutil
import subprocess

import pexpect
import pytest

from lab import free_port, make_key, wait_until


def login(sonde, server, status=0, options=()):
    return sonde.collect(server, "echo", "logged in", options=options, status=status).run


def by_libssh(server):
    return "remote software version libssh" in server.log.read_text()


def converse(sonde, server, *dialogue):
    """Runs on a terminal, answering each prompt. Gives the exit status and all that was shown."""
    arguments, _ = sonde.collecting(server)
    program, *words = map(str, sonde.command(*arguments, "--", "echo", "logged in"))
    child = pexpect.spawn(program, words, cwd=sonde.dir, env=sonde.env, encoding="utf-8")
    shown = ""
    for prompt, answer in dialogue:
        child.expect(prompt)
        shown += child.before + child.after
        child.sendline(answer)
    shown += child.read()
    child.close()
    return child.exitstatus, shown


def test_alias_through_include_and_match(sonde, server):
    (server.dir / "included").write_text(server.config.read_text().replace(
        "Host *", "Match originalhost lab"))
    server.config.write_text(f"Include {server.dir}/included\n")
    sonde.run("collect", "hotspots", "-t", "lab", "-ssh-config", server.config, "--", "true")
    assert by_libssh(server)


@pytest.mark.parametrize("form", ["ssh:tester@127.0.0.1:{}", "ssh://tester@127.0.0.1:{}",
                                  "tester@127.0.0.1:{}"])
def test_user_and_port_beat_the_config(sonde, server, form):
    server.configure("Port 1", "User nobody", identity=False)
    done = sonde.run("collect", "hotspots", "-t", form.format(server.port), "-ssh-config",
                     server.config, "-identity", server.key, "--", "id", "-un")
    assert done.out.startswith("tester\n")


@pytest.mark.parametrize("kind", ["rsa", "ecdsa"])
def test_key_types(sonde, server, tmp_path, kind):
    server.authorize(make_key(tmp_path / "key", kind))
    server.configure(identity=False)
    login(sonde, server, options=["-identity", tmp_path / "key"])
    assert by_libssh(server)


@pytest.fixture
def agent(sonde, tmp_path):
    socket = tmp_path / "agent"
    process = subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL)
    wait_until(socket.exists, "ssh-agent")
    sonde.env["SSH_AUTH_SOCK"] = str(socket)
    yield lambda *keys: subprocess.run(["ssh-add", "-q", *keys], env=sonde.env, check=True)
    process.kill()
    process.wait()


def test_ssh_agent(sonde, server, agent):
    agent(server.key)
    server.configure("IdentityAgent SSH_AUTH_SOCK", identity=False)
    assert "logged in" in login(sonde, server).out and by_libssh(server)


@pytest.mark.parametrize("only", ["yes", "no"])
def test_agent_with_more_keys_than_the_server_allows(sonde, server, agent, tmp_path, only):
    for number in range(8):
        make_key(tmp_path / f"other{number}")
    agent(*(tmp_path / f"other{number}" for number in range(8)), server.key)
    server.key.unlink()
    server.configure("IdentityAgent SSH_AUTH_SOCK", f"IdentitiesOnly {only}")
    assert "logged in" in login(sonde, server).out


@pytest.mark.parametrize("has_openssh", [True, False])
def test_more_key_files_than_the_server_allows(sonde, make_server, tmp_path, has_openssh):
    server = make_server(sshd=["MaxAuthTries 2"])
    for name in "ab":
        make_key(tmp_path / name)
    server.configure(f"IdentityFile {tmp_path}/a", f"IdentityFile {tmp_path}/b")
    if not has_openssh:
        sonde.env["PATH"] = str(tmp_path)
    error = login(sonde, server, status=1).err
    assert "too many" in error.lower() and "the right key with -identity" in error
    assert "logged in" in login(sonde, server, options=["-identity", server.key]).out


def test_passphrase(sonde, server, tmp_path):
    server.authorize(make_key(tmp_path / "locked", passphrase="open sesame"))
    server.configure(f"IdentityFile {tmp_path}/locked", identity=False)
    status, shown = converse(sonde, server, ("passphrase for key .*: ", "wrong"),
                             ("passphrase for key .*: ", "open sesame"))
    assert status == 0 and "logged in" in shown and "sesame" not in shown and by_libssh(server)
    assert "needs its passphrase" in login(sonde, server, status=1).err


def test_password(sonde, make_server):
    server = make_server(password="swordfish")
    server.configure(identity=False)
    prompt = "tester@lab's password: "
    status, shown = converse(sonde, server, (prompt, "wrong"), (prompt, "swordfish"))
    assert status == 0 and "logged in" in shown and "swordfish" not in shown and by_libssh(server)
    status, shown = converse(sonde, server, *[(prompt, "wrong")] * 3)
    assert status == 1 and "refused the login as tester" in shown
    assert "password (needs a terminal)" in login(sonde, server, status=1).err


def test_keyboard_interactive(sonde, make_server):
    server = make_server(
        sshd=["UsePAM yes", "KbdInteractiveAuthentication yes", "PasswordAuthentication no",
              "MaxAuthTries 2"], password="swordfish",
        prepare="""mount -t tmpfs pam /etc/pam.d
            printf '%s\\n' 'auth required pam_unix.so nodelay' 'account required pam_permit.so' \\
                'session required pam_permit.so' >/etc/pam.d/sshd""")
    server.configure(identity=False)
    prompt = r"\(tester@lab\) Password: "
    status, shown = converse(sonde, server, (prompt, "wrong"), (prompt, "swordfish"))
    assert status == 0 and "logged in" in shown and "swordfish" not in shown and by_libssh(server)
    status, shown = converse(sonde, server, *[(prompt, "wrong")] * 2)
    assert status == 1 and "after too many attempts" in shown
    assert "keyboard-interactive (needs a terminal)" in login(sonde, server, status=1).err


def test_proxy_jump(sonde, server):
    server.config.write_text("Host lab\n  ProxyJump gate\n" + server.config.read_text())
    assert "logged in" in login(sonde, server).out
    assert "direct-tcpip" in server.log.read_text()


@pytest.mark.parametrize("setting, phrases", [
    ("Port {closed}", ["Connection refused", "check that the machine is up"]),
    ("User stranger", ["Permission denied (publickey); check the user name"]),
    ("UserKnownHostsFile /dev/null", ["verification failed; check the host's key"]),
    ("Ciphers aes128-cbc", ["no matching cipher", "allow one of the server's algorithms"]),
])
def test_what_stops_openssh_gets_a_remedy(sonde, server, setting, phrases):
    server.configure(setting.format(closed=free_port()), "BindAddress 127.0.0.1")
    error = sonde.run("collect", "hotspots", "-t", "lab", "-ssh-config", server.config, "--",
                      "true", status=1).err
    assert all(phrase in error for phrase in ["cannot log in to lab: ", *phrases]), error


def test_proxy_that_fails_is_not_gone_around(sonde, server):
    server.configure("ProxyCommand false")
    login(sonde, server, status=1)
    assert "remote software version" not in server.log.read_text()


def test_without_openssh_on_the_host(sonde, server, tmp_path):
    sonde.env["PATH"] = str(tmp_path)
    (tmp_path / "included").write_text(server.config.read_text().replace(
        "Host *", "Match originalhost lab").replace("Port ", "port = "))
    server.config.write_text(f"""Host * !lab
        Port 1
        ProxyJump elsewhere
        Host other l?b
        StrictHostKeyChecking accept-new # the first value wins
        StrictHostKeyChecking yes
        IdentityFile "{tmp_path}/no such key"
        Include {tmp_path}/incl*""")
    server.known_hosts.unlink()
    assert "logged in" in login(sonde, server).out
    server.known_hosts.write_text("@revoked " + server.known_hosts.read_text())
    assert "revoked" in login(sonde, server, status=1).err


KNOWN_HOSTS = {
    "known": "{name} {ed25519}",
    "known under another type": "{name} {ecdsa}",
    "known among others": "other,{name} {wrong}\n# comment\n\n{name} {ed25519} comment",
    "known by a pattern": "[127.0.0.?]:* {ed25519}",
    "known without the port": "127.0.0.1 {ed25519}",
    "excluded from a pattern": "*,!{name},!127.0.0.1 {ed25519}",
    "unknown": "",
    "changed": "{name} {wrong}",
    "changed to another type": "{name} {wrong_rsa}",
    "revoked": "@revoked * {ed25519}\n{name} {ed25519}",
}


@pytest.mark.parametrize("hashed", [False, True])
def test_host_keys_get_the_verdict_of_openssh(sonde, make_server, tmp_path, hashed):
    server = make_server(host_keys=("ed25519", "ecdsa"))
    keys = dict(server.host_keys, name=f"[127.0.0.1]:{server.port}",
                wrong=make_key(tmp_path / "wrong"), wrong_rsa=make_key(tmp_path / "rsa", "rsa"))
    verdicts = set()
    for case, text in KNOWN_HOSTS.items():
        if hashed and case not in ("known", "changed"):
            continue
        for policy in ("yes", "accept-new"):
            def prepare():
                server.known_hosts.write_text(text.format(**keys) + "\n")
                if hashed:
                    subprocess.run(["ssh-keygen", "-H", "-f", server.known_hosts], check=True,
                                   capture_output=True)
            server.configure(f"StrictHostKeyChecking {policy}", "UpdateHostKeys no")
            prepare()
            refused = subprocess.run(["ssh", "-F", server.config, "lab", "true"],
                                     capture_output=True).returncode != 0
            prepare()
            assert (login(sonde, server, status=(0, 1)).returncode != 0) == refused, (case, policy)
            verdicts.add(refused)
    assert verdicts == {False, True}


def test_unknown_host_key_is_asked_about_and_remembered(sonde, server):
    server.known_hosts.write_text("other ssh-ed25519 AAAA")
    assert "is not known (ssh-ed25519 SHA256:" in login(sonde, server, status=1).err
    assert converse(sonde, server, (r"\(yes/no.*\? ", "no"))[0] == 1
    assert converse(sonde, server, (r"\(yes/no.*\? ", "y"), ("Please type", "yes"))[0] == 0
    assert server.sh("echo same") == "same\n"


def test_changed_host_key_names_the_line_and_the_remedy(sonde, server, tmp_path):
    server.trust(make_key(tmp_path / "wrong"))
    error = login(sonde, server, status=1).err
    assert "has changed" in error and f"{server.known_hosts}:1" in error and "ssh-keygen" in error
    assert not server.files() and not list(sonde.dir.iterdir())


def test_second_known_hosts_file_and_key_alias(sonde, server, tmp_path):
    (tmp_path / "second").write_text(f"board7 {server.host_keys['ed25519']}\n")
    server.configure(f"UserKnownHostsFile {tmp_path}/first {tmp_path}/second",
                     "HostKeyAlias board7")
    login(sonde, server)
    assert by_libssh(server)


def test_host_certificate(sonde, make_server, tmp_path):
    authority = make_key(tmp_path / "authority")
    server = make_server(sshd=["HostCertificate /run/lab/ed25519-cert.pub"], prepare="")
    subprocess.run(["ssh-keygen", "-q", "-s", tmp_path / "authority", "-I", "lab", "-h",
                    server.dir / "server/ed25519.pub"], check=True)
    shutil.copy(server.dir / "server/ed25519-cert.pub", server.path("/run/lab"))
    server.known_hosts.write_text(f"@cert-authority * {authority}\n")
    assert "logged in" in login(sonde, server).out
