import json
import shlex
import subprocess

import jinja2
import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import hooks, slurm_conf
from ansible_collections.jobwarden.hpc.plugins.module_utils.errors import JobwardenError

from tests.lab.cluster import ROOT


@pytest.mark.parametrize(
    ("own", "fallback", "hooked"),
    [
        ("NONE", "none", "/ours --inherited"),
        ("NONE", "/global $job_id", "/ours --inherited /global $job_id"),
        ("/own a b", "/global", "/ours /own a b"),
        ("/ours.old", "none", "/ours /ours.old"),
    ],
)
def test_queue_is_hooked_once_and_gets_its_own_setting_back(own, fallback, hooked):
    assert hooks.queue_epilog(own, fallback, "/ours", True) == hooked
    assert hooks.queue_epilog(hooked, fallback, "/ours", True) == hooked
    assert hooks.queue_epilog(hooked, fallback, "/ours", False) == own


def test_queue_follows_a_change_of_the_global_epilog():
    assert hooks.queue_epilog("/ours --inherited /old", "/new", "/ours", True) == "/ours --inherited /new"


@pytest.mark.parametrize(
    ("text", "replaced", "chain", "hooked"),
    [
        ("A=1\n", None, "", "A=1\nEpilog=/ours\n"),
        ("#Epilog=/old\nTaskEpilog=/t\n", None, "", "#Epilog=/old\nTaskEpilog=/t\nEpilog=/ours\n"),
        ("Epilog=/a\nEpilog=/b\n", None, "/b", "Epilog=/a\nEpilog=/ours\n"),
        ("Prolog=/p epilog = /a KillWait=5 # why\r\n", None, "/a", "Prolog=/p epilog = /ours KillWait=5 # why\r\n"),
        ('Epilog="/a b"\n', None, "/a b", "Epilog=/ours\n"),
        ("A=1\nProlog=/p Epilog=site.sh\n", "", "", "A=1\nEpilog=/ours\nProlog=/p Epilog=site.sh\n"),
        ("Epilog=/a\nEpilog=/b\n", "/a", "/a", "Epilog=/ours\nEpilog=/b\n"),
    ],
)
def test_slurm_conf_is_hooked_once_and_comes_back_byte_for_byte(text, replaced, chain, hooked):
    assert slurm_conf.hooked(text, "/ours", replaced) == hooked
    assert slurm_conf.hooked(hooked, "/ours", replaced) == hooked
    assert slurm_conf.unhooked(hooked, "/ours", chain) == text


@pytest.fixture
def slurm(monkeypatch, tmp_path):
    def plan(config, present=True, chain=None, recorded=None):
        if recorded is not None:
            (tmp_path / "record").write_text(json.dumps({"version": 1, "chain": recorded}))
        monkeypatch.setattr(hooks, "_ask", lambda *_: config)
        return hooks.plan(hooks.Request("slurm", present, chain, "/ours", str(tmp_path / "record")))

    return plan


@pytest.mark.parametrize(
    ("config", "recorded", "present", "chain", "edit"),
    [
        ("Epilog = (null)", None, True, "", "make the last Epilog line Epilog=/ours-slurm"),
        ("Epilog = /site", None, True, "/site", "make the last Epilog line"),
        ("EpilogSlurmctld[0] = /c", None, True, "", "add the line Epilog=/ours-slurm"),
        ("Epilog[0] = /a\nEpilog[1] = site.sh", None, True, "", "add the line Epilog=/ours-slurm"),
        ("Epilog[0] = /ours-slurm\nEpilog[1] = site.sh", "", False, "", "remove Epilog=/ours-slurm"),
        # As 0.1.0 hooked a Slurm that takes several.
        ("Epilog[0] = /a\nEpilog[1] = /ours-slurm", "/b", True, "/b", None),
        ("Epilog[0] = /a\nEpilog[1] = /ours-slurm", "/b", False, "/b", "change Epilog=/ours-slurm to Epilog=/b"),
        ("Epilog[0] = /b\nEpilog[1] = /ours-slurm", "/b", True, "", None),
    ],
)
def test_sites_epilog_runs_exactly_once_whichever_way_slurm_takes_ours(slurm, config, recorded, present, chain, edit):
    plan = slurm(config, present, recorded=recorded)
    assert (plan.chain, plan.obstacles) == (chain, () if edit is None else [])
    assert edit in plan.instructions[0] if edit else not plan.instructions


def test_relative_epilog_keeps_its_line_where_slurm_sends_it_to_the_nodes(slurm):
    plan = slurm("Epilog = site.sh\nSlurmctldParameters = enable_configless")
    assert "only while an Epilog line names it" in plan.obstacles[0]
    assert plan.instructions == plan.obstacles


def test_sites_epilog_is_not_dropped_when_the_record_of_it_is_lost(slurm):
    with pytest.raises(JobwardenError, match="epilog_chain"):
        slurm("Epilog = /ours-slurm\n")
    assert "to Epilog=/site" in slurm("Epilog = /ours-slurm\n", present=False, chain="/site").instructions[0]


def test_host_is_ready_by_any_of_its_names_and_never_by_part_of_an_address(monkeypatch):
    listing = "gpu1 n1.example n1.example\nn2 n2 10.0.0.2\nn3 n3 10.0.0.3\n"
    monkeypatch.setattr(hooks, "_ask", lambda *_: listing)
    assert hooks.left_out("slurm", ["N1", "10.0.0.2"]) == ["n3"]


@pytest.mark.parametrize(
    ("changes", "obstacle"),
    [
        ({"-sq q": "epilog NONE,[n1=root@/site]"}, "q@n1 runs root@/site as another user"),
        ({"-sconf": "epilog root@/site"}, "q runs root@/site as another user"),
        ({"-sconfl": "n1", "-sconf n1": "epilog /site"}, "n1 has an epilog of its own"),
        ({"-sconf": "epilog /ours-gridengine"}, "out of the global epilog"),
    ],
)
def test_grid_engine_epilog_that_cannot_be_chained_is_left_to_a_person(monkeypatch, changes, obstacle):
    replies = {"-sconf": "epilog none", "-sql": "q", "-sq q": "epilog NONE", "-sconfl": "", **changes}
    monkeypatch.setattr(hooks, "_ask", lambda _, *words, none="": replies[" ".join(words)])
    (found,) = hooks.plan(hooks.Request("gridengine", script="/ours")).obstacles
    assert obstacle in found


def run_script(tmp_path, env, state="present", **plan):
    """Run the role's script, with a jobwarden that writes down its environment."""
    command = tmp_path / "jobwarden"
    command.write_text(f"#!/bin/sh\n/usr/bin/env >{tmp_path}/seen\n")
    command.chmod(0o755)
    environment = jinja2.Environment(trim_blocks=True)
    environment.filters.update(quote=shlex.quote, bool=bool)
    template = environment.from_string((ROOT / "roles/epilog/templates/epilog.sh.j2").read_text())
    limits = {"epilog_time_limit": 60, "epilog_grace": 2}
    text = template.render(_epilog_plan=hooks.Plan(**plan), epilog_state=state, epilog_command=str(command), **limits)
    return subprocess.run(["/bin/sh", "-c", text], env=env, cwd="/", capture_output=True, text=True)


def test_script_tells_jobwarden_that_the_job_ended_where_the_scheduler_does_not(tmp_path):
    run_script(tmp_path, {"JOB_ID": "7"}, scheduler="gridengine")
    assert {"JOB_ID=7", "SGE_JOBEXIT_STAT=unknown"} <= set((tmp_path / "seen").read_text().split())


def test_script_finds_a_relative_epilog_beside_slurm_conf(tmp_path):
    (tmp_path / "site.sh").write_text("#!/bin/sh\necho ran\n")
    (tmp_path / "site.sh").chmod(0o755)
    done = run_script(tmp_path, {"SLURM_CONF": f"{tmp_path}/slurm.conf"}, scheduler="slurm", chain="site.sh")
    assert (done.returncode, done.stdout) == (0, "ran\n")
