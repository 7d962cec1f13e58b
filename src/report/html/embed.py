#!/usr/bin/env python3
"""Joins the page's HTML, CSS and scripts into two C strings.

usage: embed.py OUTPUT.c SOURCE...
"""

import base64
import hashlib
import sys
from pathlib import Path


def joined(suffix: str) -> str:
    paths = [Path(name) for name in sys.argv[2:] if name.endswith(suffix)]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def policy_source(text: str) -> str:
    """What lets just this text past the Content-Security-Policy."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def definition(name: str, text: str) -> str:
    return f"const unsigned char {name}[] = {{{','.join(map(str, text.encode()))},0}};\n"


def main() -> None:
    page = joined(".html")
    for part, text in ("STYLE", joined(".css")), ("SCRIPT", "'use strict';\n" + joined(".js")):
        page = page.replace(f"@{part}_HASH@", policy_source(text)).replace(f"@{part}@", text)
    head, tail = page.split("@DATA@\n")
    Path(sys.argv[1]).write_text(
        definition("kt_page_head", head) + definition("kt_page_tail", tail)
    )


main()
