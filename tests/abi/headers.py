"""Reads the public headers' declarations, and asks the compiler for their layouts and values."""

import re

from testing import run

DECLARATOR = r"(?P<type>[\w ]+?) (?P<stars>(?:\*(?:const )?)*)(?P<name>\w+)(?P<dims>(?:\[\w*\])*)"
DECORATIONS = {"WF_API"}


def declarations(text):
    text = re.sub(r"/\*.*?\*/", "", text.replace("\\\n", ""), flags=re.DOTALL)
    macros = re.findall(r"^#define ((?:WF|WINOFUSE)_\w+)\b(.+)", text, re.MULTILINE)
    text = re.sub(r'^(#.*|extern "C" \{|\})$', "", text, flags=re.MULTILINE)
    statements = re.findall(r"((?:[^;{]|\{[^}]*\})+);", text)
    return [" ".join(statement.split()) for statement in statements], macros


def split_declarator(text):
    match = re.fullmatch(DECLARATOR, text.strip())
    assert match, f"tests/abi/headers.py cannot read '{text}'"
    return match["name"], f"{match['type']} {match['stars']}{match['dims']}".strip()


def signature(result, parameters):
    types = [p if p == "void" else split_declarator(p)[1] for p in parameters.split(",")]
    return f"{result.strip()} ({', '.join(types)})"


def fields(body):
    for line in body.split(";")[:-1]:
        first, *others = line.split(",")
        yield split_declarator(first)
        base = re.fullmatch(DECLARATOR, first.strip())["type"]
        yield from (split_declarator(f"{base} {other.strip()}") for other in others)


def struct_facts(name, body):
    yield f"struct {name}", "%lld bytes, aligned to %lld", f"sizeof({name})", f"_Alignof({name})"
    for field, kind in fields(body):
        offset, size = f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"
        yield f"field {name}.{field}", f"{kind}, at %lld, %lld bytes", offset, size


def statement_facts(statement):
    """Each fact is a key, a printf format, and the C expressions that it takes."""
    if match := re.fullmatch(r"WF_API (.*?)(\w+)\((.*)\)", statement):
        yield f"function {match[2]}", signature(match[1], match[3])
    elif match := re.fullmatch(r"typedef (.*?)\(\*(\w+)\)\((.*)\)", statement):
        yield f"callback {match[2]}", signature(match[1], match[3])
    elif match := re.fullmatch(r"typedef enum \w* ?\{(.*)\} (\w+)", statement):
        for name in re.findall(r"(?:^|,) (\w+)", match[1]):
            yield f"enum {match[2]}.{name}", "%lld", name
    elif match := re.fullmatch(r"typedef struct \w* ?\{(.*)\} (\w+)", statement):
        yield from struct_facts(match[2], match[1])
    elif not re.fullmatch(r"struct \w+", statement):  # which names another library's type
        assert statement.startswith("typedef "), f"tests/abi/headers.py cannot read '{statement}'"
        name, kind = split_declarator(statement.removeprefix("typedef "))
        yield f"type {name}", kind


def macro_fact(name, body):
    if body.strip().startswith("{"):  # it grows with its struct
        return f"macro {name}", "an initialiser"
    if body.startswith("(") or '"' in body:
        return f"macro {name}", " ".join(body.split()).replace("%", "%%").replace('"', r"\"")
    return f"macro {name}", "%lld", name


def describe(include, compiler, folder):
    """Returns a dictionary of facts. `folder` takes the program that prints them."""
    headers, facts = sorted(include.glob("winofuse/*.h")), []
    for header in headers:
        statements, macros = declarations(header.read_text())
        facts.append((f"header {header.name}", "installed"))
        facts += [macro_fact(*macro) for macro in macros if macro[0] not in DECORATIONS]
        facts += [fact for statement in statements for fact in statement_facts(statement)]
    lines = [f"#include <winofuse/{header.name}>" for header in headers]
    lines += ["#include <stdio.h>", "int main(void) {"]
    for key, form, *values in facts:
        arguments = "".join(f", (long long)({value})" for value in values)
        lines.append(f'printf("{key}: {form}\\n"{arguments});')
    program = folder / "describe"
    run(*compiler, f"-I{include}", "-xc", "-", "-o", program, input="\n".join([*lines, "}"]))
    return dict(line.split(": ", 1) for line in run(program).splitlines())
