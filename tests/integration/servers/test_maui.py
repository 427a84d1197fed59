"""The live Maui model beside the real `diagnose -p`."""

from tests.lab import maui_queue

SERVERS = ("maui",)
NODES = 2


def test_every_job_has_mauis_name_and_numbers(cluster):
    maui_queue.fill(cluster)
    for rules in maui_queue.RULES:
        real = maui_queue.rows(maui_queue.diagnose(cluster, rules))

        ours = maui_queue.rows(cluster.run(["jobwarden", "priority", "--format=diagnose"]).stdout)

        assert len(real) > 20
        assert ours == real
