"""What changed between two results, and what is only noise."""
import itertools
import json
import random
import xml.etree.ElementTree as ElementTree

import pytest

from made_up import MS, entry, make_up, running, waiting


def diff(base, new, *options, status=0):
    return base.sonde.run("diff", "-r", base.dir, "-r", new.dir, *options, status=status)


def verdicts(base, new, *options):
    rows = json.loads(diff(base, new, "-format", "json", *options).out)
    return {next(iter(row.values())): row["Verdict"] for row in rows if row["Verdict"]}


def phases(sonde, lengths, **details):
    starts = itertools.accumulate(lengths.values(), initial=0)
    return make_up(sonde, [record for (name, ms), at in zip(lengths.items(), starts)
                           for record in running(f"main;{name}", at, at + ms, **details)])


@pytest.mark.usefixtures("may_sample")
def test_equal_runs_pass_and_a_slower_one_fails(sonde, build):
    """The workload counts CPU time, so that the runs are equal on a machine of any speed. What
    the kernel does meanwhile is not: it serves other tests too."""
    gate = ["-fail-above", "10", "-filter", "module!=[kernel]", "-q"]
    equal = [sonde.collect(None, build("phases.c"), "0.8") for _ in range(5)]
    for base, new in itertools.permutations(equal, 2):
        diff(base, new, *gate)
    slower = sonde.collect(None, build("phases.c", "-O1", name="rebuilt"), "0.8", "1.6")
    failure = diff(equal[0], slower, *gate, status=4).err
    assert "regression above 10% in parse: " in failure and "solve" not in failure
    diff(slower, equal[0], *gate)


def test_many_small_functions_are_noise(sonde):
    """A thousand functions of falling weight, called so briefly that each sample is a draw."""
    draws = random.Random(1)
    names = [f"f{rank}" for rank in range(1000)]

    def run(slower=1):
        weights = [1 / (1 + rank) * (slower if rank == 2 else 1) for rank in range(1000)]
        picks = draws.choices(names, weights, k=round(2000 * sum(weights)))
        return make_up(sonde, [entry([name], at) for at, name in enumerate(picks)])
    equal = [run() for _ in range(4)]
    assert not any(verdicts(base, new) for base, new in itertools.combinations(equal, 2))
    assert verdicts(equal[0], run(1.6)) == {"f2": "slower"}


def test_table_gate_and_picture(sonde):
    base = phases(sonde, {"same": 500, "slow": 300, "fast": 200, "gone": 100, "tiny": 1})
    new = phases(sonde, {"same": 510, "slow": 390, "fast": 100, "added": 100, "tiny": 4}, tid=9)
    assert verdicts(base, new) == {"slow": "slower", "added": "slower", "fast": "faster",
                                   "gone": "faster"}
    assert verdicts(base, new, "-group-by", "thread") == {}
    assert verdicts(base, new, "-noise", "40").keys() == {"added", "fast", "gone"}
    text = diff(base, new, "-format", "csv", "-csv-delimiter", "comma").out
    assert text.startswith("Function,CPU Time:Base,CPU Time:New,CPU Time:Difference,Change,"
                           "Change:Low,Change:High,Verdict,Module\n")
    assert "\nslow,0.300000,0.390000,0.090000,30.000000,20." in text
    assert sonde.run("report", "hotspots", "-r", base.dir, "-r", new.dir).out == diff(base, new).out
    only = ["-filter", "function!=added", "-fail-above"]
    assert "in slow: 0.300 s to 0.390 s, +30.0%" in diff(base, new, *only, "10", status=4).err
    diff(base, new, *only, "25%")

    frames = {}
    for group in ElementTree.fromstring(diff(base, new, "-format", "svg").out).findall("{*}g"):
        frames[group[0].text.split("\n")[0]] = bytes.fromhex(group[1].get("fill")[1:])
    assert frames["slow"][0] > frames["slow"][2] and frames["fast"][0] < frames["fast"][2]
    assert len(set(frames["same"])) == 1 and "gone" not in frames


def test_a_slowdown_spread_thin_fails_by_the_total(sonde):
    base, new = (make_up(sonde, [entry([f"f{at % 400}"], at) for at in range(count)])
                 for count in (2000, 2600))
    assert "the total: 2.000 s to 2.600 s" in diff(base, new, "-fail-above", "10", status=4).err


def test_several_runs_show_their_own_noise(sonde):
    def side(*lengths):
        return ",".join(phases(sonde, {"work": ms}).dir.name for ms in lengths)
    gate = ["diff", "-fail-above", "10"]
    sonde.run(*gate, "-r", side(100, 190, 110, 120), "-r", side(200, 120, 180, 190))
    steady = side(130, 132, 128, 130)
    assert "mean of 4" in sonde.run(*gate, "-r", steady, "-r", side(172, 170, 175), status=4).out
    assert "mean of 4" in sonde.run(*gate, "-r", "result[1-4]", "-r", steady).out


@pytest.mark.parametrize("machine, unsteady", [(0.15, 0), (0, 8)])
def test_three_runs_a_side_seldom_fail_equal_runs(sonde, machine, unsteady):
    """Runs scatter as a whole, as on a busy machine, or some functions have two speeds, as with
    the layout of memory. Of 100 pairs of sides at most 2 may fail, and thrice the work must."""
    draws = random.Random(2)

    def run(work=1):
        speed = work * draws.lognormvariate(0, machine)
        speeds = [speed * (draws.choice([1, 1.6]) if n < unsteady else 1) for n in range(20)]
        return phases(sonde, {f"f{n}": round(120 * s) for n, s in enumerate(speeds)}).dir.name

    def gate(base, new):
        return sonde.run("diff", "-fail-above", "10", "-r", ",".join(base), "-r", ",".join(new),
                         status=(0, 4))
    equal = [run() for _ in range(24)]
    pairs = (draws.sample(equal, 6) for _ in range(100))
    assert sum(gate(six[:3], six[3:]).returncode == 4 for six in pairs) <= 2
    failure = gate(equal[:3], [run(3) for _ in range(3)])
    assert failure.returncode == 4 and "cannot tell" not in failure.err


def test_small_functions_do_not_excuse_a_large_one(sonde):
    """Forty of them scatter by a quarter from sampling alone, and one takes 40% longer."""
    draws = random.Random(3)

    def side(weight):
        weights = [weight, *[20] * 40]
        picks = (draws.choices(range(41), weights, k=sum(weights)) for _ in range(3))
        return ",".join(make_up(sonde, [entry([f"f{n}"], at) for at, n in enumerate(run)]).dir.name
                        for run in picks)
    failure = sonde.run("diff", "-fail-above", "10", "-r", side(700), "-r", side(980), status=4)
    assert "regression above 10% in f0: " in failure.err


def test_one_run_a_side_fails_and_says_what_it_cannot_tell(sonde):
    base, new = (phases(sonde, {"a": ms, "b": ms, "c": ms}) for ms in (300, 450))
    doubt = "cannot tell a slower machine from a slower program"
    failure = diff(base, new, "-fail-above", "10", "-q", status=4).err
    assert "regression above 10%" in failure and doubt in failure
    assert doubt in diff(base, base, "-fail-above", "10").err and doubt in diff(base, new).err


@pytest.mark.usefixtures("may_sample")
@pytest.mark.parametrize("end, said", [
    ("kill -SEGV $$", "crashed (the program was killed by signal 11"),
    ("sh -c 'kill -ABRT $$'; exit $?", "crashed (the program exited with status 134"),
    ("exit 1", "failed (the program exited with status 1")])
def test_a_side_that_crashed_fails_the_gate(sonde, build, end, said):
    def run(seconds, end):
        return sonde.collect(None, "sh", "-c", f"ulimit -c 0; {build('phases.c')} {seconds}; {end}")
    whole, broken = run(0.4, "true"), run(0.1, end)
    for base, new in ((whole, broken), (broken, whole)):
        failure = diff(base, new, "-fail-above", "10", status=4)
        assert f"{broken.dir} {said}" in failure.err and "not comparable" in failure.out
        assert "faster" not in failure.out and "slower" not in failure.out
    assert said in diff(whole, broken).err and verdicts(whole, broken) == {}
    several = ["-r", f"{whole.dir},{whole.dir}", "-r", f"{whole.dir},{broken.dir}"]
    assert said in sonde.run("diff", *several, "-fail-above", "10", status=4).err
    # A status that every run has is the program's way to end. A crash never is.
    diff(broken, broken, "-fail-above", "10", status=4 if "crashed" in said else 0)


@pytest.mark.usefixtures("may_sample")
def test_runs_must_be_stopped_alike(sonde, build):
    stopped = sonde.collect(None, build("phases.c"), "600", options=["-duration", "0.5"])
    ended = sonde.collect(None, build("phases.c"), "0.1")
    diff(stopped, stopped, "-fail-above", "10")
    assert "ended by itself" in diff(stopped, ended, "-fail-above", "10", status=4).err


@pytest.mark.parametrize("summary", [{"status": "partial"}, {"stopped_by": "failure"}])
def test_a_part_of_a_run_fails_the_gate(sonde, summary):
    whole = make_up(sonde, running("work", 0, 900))
    part = make_up(sonde, running("work", 0, 300), **summary)
    assert "only a part" in diff(whole, part, "-fail-above", "10", status=4).err


def test_an_end_that_nobody_saw_is_said_so(sonde):
    attached = make_up(sonde, running("work", 0, 300), stopped_by="exit", exit_code=None)
    assert "whether it crashed" in diff(attached, attached, "-fail-above", "10").err


def test_waits_and_unnamed_code(sonde):
    base = make_up(sonde, running("func@0x10", 0, 300) + waiting("lock", 300, 500))
    new = make_up(sonde, running("func@0x80", 0, 300) + waiting("lock", 300, 900))
    assert verdicts(base, new) == {} and "[unnamed code in made]" in diff(base, new).out
    assert verdicts(base, new, "-metric", "wait-time") == {"lock": "slower"}


def test_nothing_to_compare_is_no_pass(sonde):
    some, none = make_up(sonde, running("main", 0, 9)), make_up(sonde, [])
    events = make_up(sonde, [entry("main", 0, MS, "cycles", "count")])
    assert "has no samples" in diff(some, none, status=1).err
    assert "measures cycles" in diff(some, events, status=1).err
    assert "passes the filters" in diff(some, some, "-filter", "function=absent", status=1).err
    other = make_up(sonde, running("other", 0, 5))
    assert "nothing of the base side" in diff(some, other, "-filter", "function=other").err
    assert "-r BASE -r NEW" in sonde.run("diff", "-r", some.dir, status=2).err
    assert "percentage" in diff(some, some, "-fail-above", "ten", status=2).err
