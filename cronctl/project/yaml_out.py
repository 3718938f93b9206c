"""Values to YAML that people can read, and that any YAML tool reads back the same."""

import re
from typing import Any

import yaml

_AMBIGUOUS = re.compile(r"[-+.]?[0-9][0-9A-Fa-f_.:xXoO+-]*|[yYnN]")  # a number or a boolean to some YAML version
_CRON_LIKE = re.compile(r"[0-9*?][^ \n]*( [^ \n]+){4,6}")
_NEEDS_ESCAPES = re.compile("[^\n\t\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010ffff]")


class _Dumper(yaml.SafeDumper):
    """The Python emitter, because the C one escapes emoji."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        # PyYAML gives up block style over a tab or a space at the end of a line, though a block holds both exactly.
        analysis.allow_block = not _NEEDS_ESCAPES.search(scalar)
        return analysis


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    quoted = _NEEDS_ESCAPES.search(text) or _AMBIGUOUS.fullmatch(text) or _CRON_LIKE.fullmatch(text)
    padded = text != text.strip()
    is_prose = "\n" in text or (len(text) > 80 and " " in text)
    return dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, '"' if quoted or padded else "|" if is_prose else None
    )


def _list(dumper: _Dumper, items: list[Any]) -> yaml.SequenceNode:
    is_short = len(str(items)) < 80 and "\\n" not in str(items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, is_short or None)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def dump(value: Any, *, flow: bool = False) -> str:
    return yaml.dump(value, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=2**30, default_flow_style=flow)


def comment(text: str) -> str:
    """One line that stays a comment whatever `text` holds."""
    return "# " + _NEEDS_ESCAPES.sub("?", text).replace("\n", " ") + "\n"
