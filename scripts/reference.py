"""Write the reference pages from the schemas and the command line. `make docs` runs this; a test checks the result."""

from pathlib import Path

import typer

from cronctl.cli import COMMANDS, app
from cronctl.jobs.schema import job_schema, project_schema

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- The rest of this page is written by `make docs`. -->\n"
TYPES = {
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "object": "mapping",
    "array": "list",
}
COMMON = ("--directory", "--env", "--store", "--gateway")


def cell(text):
    return str(text).replace("|", "\\|").replace("*", "\\*").replace("${env:NAME}", "`${env:NAME}`")


def table(headers, rows):
    return "".join("| " + " | ".join(row) + " |\n" for row in (headers, ["---"] * len(headers), *rows))


def field_rows(field, prefix=""):
    for key, child in field.fields.items():
        if child.read_only:
            continue
        schema, declared = child.schema, child.schema["type"]
        names = [TYPES[name] for name in ([declared] if isinstance(declared, str) else declared) if name != "null"]
        kind = " or ".join(["text"] if names[:2] == ["text", "number"] else names)
        if "enum" in schema:
            kind = ", ".join(f"`{choice}`" for choice in schema["enum"] if choice is not None)
        text = cell(schema["description"])
        if child.default is not None:
            text += f" Default: `{str(child.default).lower() if isinstance(child.default, bool) else child.default}`."
        if child.kinds and key not in field.implied_by:
            text += f" For {', '.join(f'`{kind}`' for kind in child.kinds)}."
        yield f"`{prefix}{key}`", kind, text
        if key not in ("defaults", "environments"):
            yield from field_rows(child, f"{prefix}{key}.")
            if child.item and key != "agents":
                yield from field_rows(child.item, f"{prefix}{key}.NAME.")


def commands():
    group = typer.main.get_command(app.build(COMMANDS))
    for name, command in group.commands.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        usage = " ".join([name, *(argument_usage(argument) for argument in arguments)])
        options = [p for p in command.params if p not in arguments and not set(p.opts) & set(COMMON)]
        if name == "edit":
            options = [p for p in options if p.rich_help_panel is None]
        more = " It takes the field options of `add`." if name == "edit" else ""
        yield f"\n### `cronctl {usage}`\n\n{command.help}{more}\n\n"
        yield table(("Option", "Meaning"), [(option_usage(option), cell(option.help)) for option in options])


def argument_usage(argument):
    text = (argument.metavar or argument.name.upper().removesuffix("S")) + "…" * (argument.nargs == -1)
    return text if argument.required else f"[{text}]"


def option_usage(option):
    return ", ".join(
        f"`{flag}{f' {option.metavar}' if option.metavar else ''}`" for flag in option.opts + option.secondary_opts
    )


def pages():
    generated = {
        "jobs.md": "\n" + table(("Field", "Type", "Meaning"), field_rows(job_schema())),
        "project.md": "\n" + table(("Setting", "Type", "Meaning"), field_rows(project_schema())),
        "commands.md": "".join(commands()),
    }
    return {
        DOCS / name: (DOCS / name).read_text("utf-8").partition(MARKER)[0] + MARKER + text
        for name, text in generated.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
