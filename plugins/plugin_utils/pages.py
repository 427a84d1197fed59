# SPDX-License-Identifier: GPL-3.0-or-later
"""Self-contained HTML pages. Every value is escaped, and a page runs no script and loads nothing."""

from __future__ import annotations

import os

import jinja2

from ..module_utils.text import printable


def render(template: str, **values: object) -> str:
    """Fill a file of templates/, which extends page.html.j2."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.join(os.path.dirname(__file__), "templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(template).render(values)
