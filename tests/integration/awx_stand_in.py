"""Enough of AWX's REST API for the real awx.awx modules to declare things in it. awx_launches.py runs them.

Its refusals follow the validators in the source of AWX 24.6.1. As a program, it serves on the given port.
"""

import itertools
import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import jinja2
import jinja2.sandbox

TOKEN = "sesame"
PROJECT = Path(__file__).resolve().parents[2]
# The flag of its template that lets a launch, a schedule or a workflow's step set each of these.
PROMPTS = {name: f"ask_{name}_on_launch" for name in ("job_type", "limit", "job_slice_count")}
QUESTION = {"variable": str, "question_name": str, "type": str, "required": bool}
DEFAULTS = {"job_templates": {"limit": "", "extra_vars": "{}"}, "schedules": {"enabled": True}}
# What goes when the row that it names goes.
PARENTS = {"schedules": "unified_job_template", "workflow_job_template_nodes": "workflow_job_template"}
# Each kind's lists of other rows.
LISTS = {
    "job_templates": ("credentials", "notification_templates_error"),
    "workflow_job_templates": ("notification_templates_approvals",),
    "workflow_job_template_nodes": ("success_nodes",),
}
# A notification's text is tried on a job like this one, with no artifacts, before it is accepted.
STUB = {"job": {"name": "Stub", "status": "running", "artifacts": {}, "job_explanation": "Sample"}, "url": "/jobs/1"}


class Refused(Exception):
    pass


def require(condition, complaint):
    if not condition:
        raise Refused(complaint)


def render(text, context, undefined=jinja2.ChainableUndefined):
    return jinja2.sandbox.ImmutableSandboxedEnvironment(undefined=undefined).from_string(text).render(context)


class Api:
    def __init__(self):
        self.ids = itertools.count(1)
        self.rows = {}
        self.after_each_change = lambda: None
        self.add("organizations", {"name": "Default"})
        self.add("projects", {"name": "jobwarden", "organization": 1})
        self.add("inventories", {"name": "cluster"})
        self.add("credentials", {"name": "cluster ssh"})
        self.add("execution_environments", {"name": "jobwarden-ee"})

    def add(self, kind, fields):
        fields = {**DEFAULTS.get(kind, {}), **fields}
        self.check(kind, fields)
        number = next(self.ids)
        url = f"/api/v2/{kind}/{number}/"
        related = {"survey_spec": f"{url}survey_spec/"}
        self.rows[number] = {"id": number, "kind": kind, "type": kind[:-1], "url": url, "related": related, **fields}
        return self.rows[number]

    def find(self, kind, **filters):
        rows = [row for row in self.rows.values() if row["kind"] == kind.removeprefix("unified_")]
        return [row for row in rows if all(str(row.get(name)) == str(value) for name, value in filters.items())]

    def listed(self, row, name):
        return [self.rows[number] for number in row.get(name, ()) if number in self.rows]

    def delete(self, row):
        for kind, field in PARENTS.items():
            for child in self.find(kind, **{field: row["id"]}):
                del self.rows[child["id"]]
        del self.rows[row["id"]]

    def check(self, kind, row):
        match kind:
            case "job_templates":
                playbook = PROJECT / row["playbook"]
                require(playbook.is_file() and re.search(r"(?m)^[ -]*hosts:", playbook.read_text()), "no such playbook")
            case "schedules":
                self.check_schedule(row)
            case "notification_templates":
                self.check_notification(row)
            case "hosts":
                require(not self.find("groups", name=row["name"]), "A Group with that name already exists.")
            case "groups":
                require(not self.find("hosts", name=row["name"]), "A Host with that name already exists.")

    def check_schedule(self, row):
        template = self.rows[row["unified_job_template"]]
        require(re.fullmatch(r"DTSTART:\d{8}T\d{6}Z RRULE:FREQ=(?!SECONDLY)\w+;INTERVAL=\d+", row["rrule"]), "bad rule")
        require(not any(question["required"] for question in template.get("survey", {}).get("spec", ())), "no answer")
        for name, flag in PROMPTS.items():
            require(name not in row or template.get(flag), f"the template does not ask for {name}")

    def check_notification(self, row):
        require(row.get("notification_type") and row.get("notification_configuration"), "no type or configuration")
        for texts in filter(None, row["messages"].values()):
            require("\n" not in texts["message"], "Messages cannot contain newlines")
            for text in texts.values():
                try:
                    render(text, STUB, jinja2.StrictUndefined)
                except jinja2.TemplateError as error:
                    raise Refused(f"Unable to render {text}: {error}") from None

    def check_survey(self, survey):
        require(all(isinstance(survey.get(name), str) for name in ("name", "description")), "unnamed survey")
        require(survey["spec"] and len({each["variable"] for each in survey["spec"]}) == len(survey["spec"]), "spec")
        for question in survey["spec"]:
            require(all(isinstance(question.get(name), kind) for name, kind in QUESTION.items()), "bad question")
            require(all(isinstance(question.get(name, 0), int) for name in ("min", "max")), "bad bound")

    def answer(self, method, path, filters, body):
        """The status and the body of the reply."""
        kind, *rest = path.removeprefix("/api/v2/").strip("/").split("/")
        row = self.rows[int(rest[0])] if rest else None
        match method, rest[1:] if row else None:
            case "GET", None:
                return page(self.find(kind, **filters))
            case "POST", None:
                return 201, self.add(kind, body)
            case "GET", []:
                return 200, row
            case "PATCH", []:
                self.check(kind, {**row, **body})
                row.update(body)
                return 200, row
            case "DELETE", []:
                self.delete(row)
                return 204, None
            case "GET", ["survey_spec"]:
                return 200, row.get("survey", {})
            case "POST", ["survey_spec"]:
                self.check_survey(body)
                row["survey"] = body
                return 200, None
            case "POST", ["create_approval_template"]:
                approval = self.add("workflow_approval_templates", {**body, "timeout": int(body["timeout"])})
                row["unified_job_template"], row["related"]["unified_job_template"] = approval["id"], approval["url"]
                return 201, approval
            case "GET", [name] if name in LISTS.get(kind, ()):
                return page(self.listed(row, name))
            case "POST", [name] if name in LISTS.get(kind, ()):
                others = [number for number in row.get(name, ()) if number != body["id"]]
                row[name] = others if body.get("disassociate") else [*others, body["id"]]
                return 204, None
        return 405, None


def page(rows):
    return 200, {"count": len(rows), "next": None, "results": rows}


def server(address):
    api = Api()

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            url = urlsplit(self.path)
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            try:
                status, result = 401, None
                if self.headers.get("Authorization") == f"Bearer {TOKEN}":
                    status, result = api.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
            except Refused as refusal:
                status, result = 400, {"error": str(refusal)}
            if self.command != "GET":
                api.after_each_change()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(b"" if result is None else json.dumps(result).encode())

        do_GET = do_POST = do_PATCH = do_DELETE = reply

        def log_message(self, *_):
            pass

    listening = HTTPServer(address, Handler)
    listening.api = api
    return listening


if __name__ == "__main__":
    with server(("127.0.0.1", int(sys.argv[1]))) as listening:
        print("ready", flush=True)
        listening.serve_forever()
