"""What only the agent can know when a collection does not start."""
import pytest

from driver import assert_refusal


@pytest.mark.parametrize("program, phrases", [
    ("orphan", ["/bin/orphan", "interpreter"]), ("plain", ["/bin/plain", "chmod +x"]),
    ("busy", ["/bin/busy", "still being written"]),
    ("A=/b", ["-env NAME=VALUE"]), ("ls -l /", ["sh -c"]), ("absent", ["no such program in PATH"]),
])
def test_program_in_its_own_path(sonde, tmp_path, may_sample, program, phrases):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, text, mode in (("orphan", "#!/no/such/interpreter\n", 0o755), ("plain", "", 0o644),
                             ("busy", "", 0o755)):
        (folder / name).write_text(text)
        (folder / name).chmod(mode)
    with open(folder / "busy", "a"):
        done = sonde.collect(None, program, options=["-env", f"PATH={folder}"], status=1).run
    assert_refusal(done, *phrases)
