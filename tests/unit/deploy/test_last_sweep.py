from ansible_collections.jobwarden.hpc.plugins.module_utils.node import last_sweep, storage


def test_dry_run_does_not_hide_the_failed_sweep_before_it(monkeypatch, tmp_path):
    monkeypatch.setattr(storage, "state_directory", lambda *below: str(tmp_path.joinpath(*below)))
    monkeypatch.setattr(storage, "make_directory", lambda path: None)
    seen = []
    for summary, failed, dry_run in ("a", False, True), ("b", True, False), ("c", False, True), ("d", False, False):
        last_sweep.write("root", summary, failed, dry_run)
        seen.append(last_sweep.read()["summary"])
    assert seen == ["a", "b", "b", "d"]
