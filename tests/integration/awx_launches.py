"""Launch what the stand-in holds, under ansible-runner on the test cluster, by the rules of AWX 24.6.1.

Each rule names the place in AWX's source that it follows.
"""

import itertools
import json

import yaml

from tests.integration.awx_stand_in import PROMPTS, render, require
from tests.integration.installing import copy_of_the_tree

EVENT_LIMIT = 1024  # EVENT_STDOUT_MAX_BYTES_DISPLAY


def with_prompts(template, prompts):
    """A value that the template does not ask for is dropped, and the launch goes on (_accept_or_ignore_job_kwargs)."""
    return {**template, **{name: prompts[name] for name, flag in PROMPTS.items() if name in prompts and template[flag]}}


def answered(template, form):
    """The form leaves out blank answers (getSurveyValues.js), and the API all that no question asks for."""
    questions = template.get("survey", {}).get("spec", ())
    answers = {each["variable"]: form[each["variable"]] for each in questions if form.get(each["variable"], "") != ""}
    for question in questions:
        require(question["variable"] in answers or not question["required"], f"'{question['variable']}' value missing")
    return answers


class UnsafeDumper(yaml.SafeDumper):
    pass


UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def extra_vars(own, given):
    """Every text but the template's own is tagged, at any depth, and so are artifacts (safe_yaml.py)."""
    return "".join(
        yaml.dump({name: value}, Dumper=yaml.SafeDumper if name in own and own[name] == value else UnsafeDumper)
        for name, value in {**own, **given}.items()
    )


class Job:
    def __init__(self, number, template, status, events):
        self.number, self.template, self.status, self.events = number, template, status, events
        (self.stats,) = self.data("playbook_on_stats")
        self.artifacts = self.stats.get("artifact_data", {})

    def data(self, kind):
        return [event["event_data"] for event in self.events if event["event"] == kind]

    @property
    def output(self):
        """What a person sees: long events are cut (JobEventSerializer)."""
        return "\n".join(
            event["stdout"] if event["event"].startswith("playbook_on") else event["stdout"][:EVENT_LIMIT]
            for event in self.events
        )


class Launcher:
    def __init__(self, lab, api):
        self.lab, self.api, self.numbers = lab, api, itertools.count(1)
        copy_of_the_tree(lab.file("/tmp/project"))

    def by_hand(self, template, user="admin", prompts=(), **form):
        meta = {"awx_job_launch_type": "manual", "awx_user_name": user}
        return self.run(with_prompts(template, dict(prompts)), {**answered(template, form), **meta})

    def by_schedule(self, schedule, slice_number=1):
        """Slices are the steps of a workflow that AWX makes up (JobTemplate.create_unified_job, awx_meta_vars)."""
        template = with_prompts(self.api.rows[schedule["unified_job_template"]], schedule)
        meta = {"awx_job_launch_type": "scheduled", "awx_schedule_name": schedule["name"]}
        if template["job_slice_count"] > 1:
            meta = {"awx_job_launch_type": "workflow", "awx_parent_job_schedule_name": schedule["name"]}
        return self.run(template, meta, slice_number)

    def as_step(self, template, variables, artifacts=(), user="admin"):
        """No survey is asked, and any variable gets through (WorkflowJobNode.get_job_kwargs)."""
        meta = {"awx_job_launch_type": "workflow", "awx_user_name": user}
        return self.run(template, {**dict(artifacts), **variables, **meta})

    def workflow(self, workflow, **form):
        """Yield each step of a chain: a job that has run, or an approval, which the caller gives by going on."""
        variables, artifacts = answered(workflow, form), {}
        steps = first_steps(self.api, workflow)
        while steps:
            (step,) = steps
            template = self.api.rows[step["unified_job_template"]]
            if template["kind"] == "workflow_approval_templates":
                yield template
            else:
                job = self.as_step(with_prompts(template, step), variables, artifacts)
                artifacts.update(job.artifacts)
                yield job
                if job.status != "successful":
                    return
            steps = self.api.listed(step, "success_nodes")

    def notifications(self, job):
        """The subject and the body of each that a job sends (build_notification_message)."""
        fields = {"name": job.template["name"], "status": job.status, "artifacts": job.artifacts, "job_explanation": ""}
        context = {"job": fields, "url": f"/jobs/{job.number}"}
        attached = self.api.listed(job.template, "notification_templates_error") if job.status == "failed" else []
        return [[render(each["messages"]["error"][part], context) for part in ("message", "body")] for each in attached]

    def inventory(self, slice_number, slices):
        """Hosts are dealt out by name (Inventory.get_sliced_hosts)."""
        ours = sorted(self.api.find("hosts"), key=lambda host: host["name"])[slice_number - 1 :: slices]
        return {
            group["name"]: {"hosts": {host["name"]: host["variables"] for host in ours if host["group"] == group["id"]}}
            for group in self.api.find("groups")
        }

    def run(self, template, variables, slice_number=1):
        number = next(self.numbers)
        private = f"/tmp/runner{number}"
        options = ["-u carol", "--become" * template["become_enabled"], "--check" * (template["job_type"] == "check")]
        inventory = self.inventory(slice_number, template["job_slice_count"])
        given = {**variables, "awx_job_id": number, "awx_job_template_name": template["name"]}
        self.lab.write(f"{private}/inventory/hosts.json", json.dumps(inventory), mode=0o644)
        self.lab.write(f"{private}/env/extravars", extra_vars(json.loads(template["extra_vars"]), given))
        self.lab.write(f"{private}/env/cmdline", " ".join(options))
        command = ["ansible-runner", "run", private, "--project-dir=/tmp/project", "-p", template["playbook"], "--json"]
        limit = ["--limit", template["limit"]] if template["limit"] else []
        output = self.lab.run([*command, *limit, "--ident=job"], check=False).stdout
        events = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        return Job(number, template, self.lab.file(f"{private}/artifacts/job/status").read_text(), events)


def first_steps(api, workflow):
    """AWX starts every step that has no parent."""
    steps = api.find("workflow_job_template_nodes", workflow_job_template=workflow["id"])
    children = {number for step in steps for number in step.get("success_nodes", ())}
    return [step for step in steps if step["id"] not in children]
