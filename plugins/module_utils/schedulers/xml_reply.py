# SPDX-License-Identifier: GPL-3.0-or-later
"""Schedulers' replies in XML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import cast
from xml.etree import ElementTree

from ..errors import SchedulerError

# Grid Engine copies users' control characters into its XML, and some versions write a tag with no name.
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|</?>")
# Small, so that elements die young: those that outlive a collection make a long listing take quadratic time.
_CHUNK = 1 << 12


def elements(xml: str, tag: str, roots: tuple[str, ...], program: str = "qstat") -> Iterator[ElementTree.Element]:
    """Each element with this tag. It is emptied afterwards, so a long queue is never one tree in memory."""
    if "<!DOCTYPE" in xml or "<!ENTITY" in xml:
        raise SchedulerError(f"{program}'s reply declares XML entities, which no scheduler does")
    xml = _NOT_XML.sub("", xml)
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser()
    last = ""
    try:
        for start in range(0, len(xml), _CHUNK):
            parser.feed(xml[start : start + _CHUNK])
            for event in parser.read_events():
                element = cast(ElementTree.Element, event[-1])  # only the ends of elements are asked for
                last = element.tag
                if last == tag:
                    yield element
                    element.clear()
        parser.close()
    except ElementTree.ParseError as error:
        raise SchedulerError(f"{program}'s reply is cut short or is not XML ({error})") from None
    if last not in roots:
        raise SchedulerError(f"{program} answered with <{last}>, which is not a listing")
