from ansible_collections.jobwarden.hpc.plugins.filter.deploy_summary import deploy_summary


def logs(host, **more):
    result = {"changed": True, "changes": [f"make /srv/jobwarden/{host}"], "dry_run": True, "advice": [], **more}
    return {"_logs_result": result}


def test_hosts_that_are_alike_share_a_line_and_every_step_that_is_left_is_named():
    hostvars = {"n1": logs("n1"), "n2": logs("n2", advice=["Install logrotate."]), "n3": logs("n3", changed=False)}
    assert deploy_summary(["n1", "n2", "n3", "n4"], list(hostvars), hostvars) == [
        "n[1-2]: would change logs",
        "  make /srv/jobwarden/HOST",
        "n3: nothing to change",
        "Left to do:",
        "  n4: failed or could not be reached, as shown above. Mend that, and deploy again.",
        "  n2: Install logrotate.",
    ]
