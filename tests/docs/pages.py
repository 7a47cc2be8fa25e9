"""Finds the examples, commands and links in the project's Markdown pages."""

import re
import textwrap
from dataclasses import dataclass

from testing import SOURCE

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```\n", re.MULTILINE | re.DOTALL)
INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")
SHELLS = ("sh", "bash", "console")

VARIABLES = r"(?:[A-Z_]+=\S+ )*"
OURS = r"winofuse [a-z-]|(?:build[\w-]*|scripts|bench|examples|tests|\.ci)/|test_\w+ "
TOOLS = r"(?:sudo|apt-get|cmake|ctest|cpack|cd|cc|export|pip|python3?|git|micromamba|oclgrind)\b"
COMMAND = re.compile(rf"{VARIABLES}(?:{OURS}|{TOOLS})")


@dataclass
class Example:
    page: str
    text: str
    output: str = ""  # what follows a command that has a prompt

    def __str__(self):
        return f"{self.page}: {self.text.splitlines()[0]}"


def pages():
    return sorted(
        [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md"), *SOURCE.glob("integrations/*/*.md")]
    )


def examples(language):
    for page in pages():
        for fence in FENCE.finditer(page.read_text()):
            if fence[1] == language:
                yield Example(page.stem, textwrap.dedent(fence[2]))


def prose(page):
    return INDENTED.sub("", FENCE.sub("", page.read_text()))


def commands_in(page, block):
    lines = re.sub(r" *\\\n *", " ", textwrap.dedent(block)).splitlines()
    if lines[0].startswith("$ "):
        for exchange in re.split(r"^\$ ", "\n".join(lines), flags=re.MULTILINE)[1:]:
            command, _, output = exchange.partition("\n")
            yield Example(page.stem, command, output)
    else:
        # A comment or a description follows a command after two spaces.
        texts = [line.split("  ")[0] for line in lines if COMMAND.match(line)]
        yield from (Example(page.stem, text) for text in texts)


def commands(page):
    """Those of blocks, in order, and then those within sentences."""
    text = FENCE.sub(
        lambda fence: textwrap.indent(fence[2], " " * 4) if fence[1] in SHELLS else "",
        page.read_text(),
    )
    for block in INDENTED.findall(text):
        yield from commands_in(page, block)
    for span in re.findall(r"`([^`]+)`", prose(page)):
        span = " ".join(span.split())
        if " " in span and COMMAND.match(span):
            yield Example(page.stem, span)


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
