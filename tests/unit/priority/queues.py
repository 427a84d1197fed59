"""Jobs for a Maui snapshot."""

NOW = 1_700_000_000
WINDOW = f"FS.{NOW - NOW % 43200}"


def job(name, minutes=0, user="alice", walltime=3600, tasks=1, **fields):
    """A job that has waited so many minutes."""
    own = {"name": name, "user": user, "group": "users", "qos": "DEFAULT", "class": "batch"}
    times = {"submit_time": NOW - minutes * 60, "requested_walltime": walltime}
    return {**own, **times, "requests": [{"nodes": 1, "tasks": tasks}], **fields}
