"""A head whose commands give prepared answers."""

from ansible_collections.jobwarden.hpc.plugins.module_utils import schedulers
from ansible_collections.jobwarden.hpc.plugins.module_utils.hosts.head import Head
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import Output
from ansible_collections.jobwarden.hpc.plugins.module_utils.schedulers.dialect import Files
from ansible_collections.jobwarden.hpc.plugins.module_utils.submit import policy, profiles, script

GRID_ENGINE_SITE = {
    "qconf -sq": "pe_list serial \\\n  smp,mpi four\n",
    "qconf -sp smp": "allocation_rule $pe_slots\ncontrol_slaves TRUE\n",
    "qconf -sp mpi": "allocation_rule $fill_up\ncontrol_slaves TRUE\n",
    "qconf -sp four": "allocation_rule 4\ncontrol_slaves TRUE\n",
    "qconf -sp serial": "allocation_rule $fill_up\ncontrol_slaves FALSE\n",
    "qconf -sc": "#name\ngpu g INT <= YES HOST 0 0\nexcl x BOOL EXCL YES YES 0 0\n",
}
TORQUE_SITE = {
    "qstat -B": "Server: s\n    query_other_jobs = True\n",
    "qstat": "",
    "pbsnodes": "<Data>" + "<Node><np>8</np><properties>fast</properties></Node>" * 4 + "</Data>",
}


class ScriptedHead(Head):
    """Each answer is for the commands that begin with its key. A list gives one answer after another."""

    def __init__(self, answers):
        super().__init__()
        self.answers, self.asked = answers, []

    def _execute(self, commands):
        lines = [" ".join(command.argv) for command in commands]
        self.asked += lines
        return [self._answer(line) for line in lines]

    def _answer(self, line):
        answer = next((a for start, a in self.answers.items() if line.startswith(start)), Output(1, "", "no such"))
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        return answer if isinstance(answer, Output) else Output(0, answer, "")


def scripted(name, answers=None):
    return schedulers.back_end(name)(ScriptedHead({**GRID_ENGINE_SITE, **(answers or {})}))


def prepared(site, directory="/run/dir", **request):
    """The script and the submit command for a request, at a site or a bare scheduler."""
    profile = profiles.Profile(site, site) if site in schedulers.NAMES else profiles.load(site)
    dialect = scripted(profile.scheduler, TORQUE_SITE if profile.scheduler == "torque" else {}).dialect()
    job = policy.fit({"command": ["prog"], "directory": directory, **request}, profile, dialect.packs)
    text = script.render(job, Files(directory), dialect)
    return text, list(dialect.command(job, Files(directory), text).argv)
