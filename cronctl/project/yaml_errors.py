"""libyaml's complaints, turned into the mistake that was probably made."""

import re

from yaml import MarkedYAMLError

from cronctl.project.yaml_in import MOST_DEPTH, YamlError


def explain_syntax(error: MarkedYAMLError, text: str) -> YamlError:
    mark = error.problem_mark or error.context_mark
    problem, context = error.problem or "", error.context or ""
    if error.context_mark and ("quoted scalar" in context or "simple key" in context or "alias" in context):
        mark = error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    lines = [*text.splitlines(), ""]
    line = min(line, len(lines) - 1)
    source = lines[line][:2000]

    if "depth" in problem or "nest" in problem:  # libyaml's scanner looks ahead, and can meet its own limit before ours
        return YamlError("limit", f"nested more than {MOST_DEPTH} levels deep", "flatten it", line, column)

    def found(message: str, hint: str, at: int = column) -> YamlError:
        return YamlError("syntax", message, hint, line, at)

    if (start := re.search(r"(?:: +|- +|[\[,] *)([*@`%&])", source[: column + 2])) and start.start(1) >= column - 2:
        rest = source[start.start(1) :]
        value = re.split(r" +#|, +\w+:|}", rest)[0].strip()
        return found(f"a value that starts with {start[1]} must be quoted", f'write "{value}"', start.start(1))
    if source.startswith("```"):
        return found("a Markdown code fence was pasted with the YAML", "remove the lines that start with ```")
    if "\t" in source[: column + 1] and not source[: source.index("\t")].strip():
        return found("a tab is used for indentation", "indent with spaces", source.index("\t"))
    if "flow" in context and "${" in source:
        return found("${…} must be quoted inside { } or [ ]", 'write "${env:NAME}"', source.index("${"))
    for index in range(line, max(line - 2, -1), -1):
        if odd := re.match(r"[ -]*(?:[A-Za-z]+:)?([\xa0\u3000])", lines[index]):
            hint = "it often comes with pasted text; type a plain space"
            return YamlError("syntax", "this is a no-break or full-width space", hint, index, odd.start(1))
        if wide := re.match(r"\s*[A-Za-z]+(：)", lines[index]):
            hint = "type an ASCII colon and a space"
            return YamlError("syntax", "a full-width colon does not end a key", hint, index, wide.start(1))
    if "mapping values are not allowed" in problem:
        return found("a colon and a space start a new key here", "quote the whole value, or check the indentation")
    if "quoted scalar" in context:
        return found(f"in this quoted text: {problem}", "close the quote; inside double quotes, write \\ as \\\\")
    return found(f"not valid YAML: {problem} {context}".strip(), "check the indentation, quotes and brackets")
