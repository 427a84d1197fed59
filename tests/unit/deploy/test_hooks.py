import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.deploy import hooks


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


@pytest.fixture
def slurm(monkeypatch, tmp_path):
    def plan(config, present=True, chain=None):
        monkeypatch.setattr(
            hooks, "_ask", lambda program, *_: config if program == "scontrol" else "a n1.example\nn2 n2\n"
        )
        return hooks.plan(hooks.Request("slurm", present, "/ours", str(tmp_path / "record"), chain, ["N1"]))

    return plan


def test_of_several_slurm_epilogs_only_the_one_that_ours_replaces_is_chained(slurm):
    plan = slurm("Epilog[0]   = /a\nEpilog[1]   = /b\nEpilogSlurmctld[0] = /c\nPrologEpilogTimeout = 8\n")
    assert (plan.chain, plan.line, plan.timeout, plan.left_out) == ("/b", "Epilog=/ours-slurm", 8, ["n2"])


def test_sites_epilog_is_not_dropped_when_the_record_of_it_is_lost(slurm):
    with pytest.raises(hooks.Refusal, match="epilog_chain"):
        slurm("Epilog = /ours-slurm\n")
    assert slurm("Epilog = /ours-slurm\n", present=False, chain="/site").line == "Epilog=/site"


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
    replies = {"-sconf": "epilog none", "-sql": "q", "-sq q": "epilog NONE", "-sconfl": "", "-sel": "n1", **changes}
    monkeypatch.setattr(hooks, "_ask", lambda _, *words, none="": replies[" ".join(words)])
    (found,) = hooks.plan(hooks.Request("gridengine", True, "/ours", "", None, ["n1"])).obstacles
    assert obstacle in found
