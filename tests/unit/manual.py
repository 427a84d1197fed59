"""The examples in the manual."""

import re
import textwrap

from tests.lab.cluster import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("roles/*/README.md")])


def blocks(page, *languages):
    fenced = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```$", (ROOT / page).read_text())
    return [textwrap.dedent(text) for language, text in fenced if language in languages]
