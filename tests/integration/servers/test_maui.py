"""The live Maui model beside the real `diagnose -p`."""

import re

import pytest

from tests.lab import maui_queue

SERVERS = ("maui",)
NODES = 2


def rows(text):
    return sorted(line for line in text.splitlines() if re.match(r"\d|Percent", line))


@pytest.mark.parametrize("rules", maui_queue.RULES)
def test_every_job_has_mauis_name_and_numbers(cluster, rules):
    real = maui_queue.fill(cluster, rules)

    ours = cluster.run(["jobwarden", "priority", "--format=diagnose"]).stdout

    assert len(rows(real)) > 20
    assert rows(ours) == rows(real)
