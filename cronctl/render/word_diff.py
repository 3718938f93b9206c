"""What changed in a prompt, word by word. In scripts that use no spaces, each character is a word."""

import os
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[ \t]+|.", re.DOTALL)
_CONTEXT = 40
_MOST_WORK = 4_000_000


def word_diff(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Pieces marked `=`, `-` or `+`. Only text that did not change is shortened."""
    head = len(os.path.commonprefix([before, after]))
    tail = len(os.path.commonprefix([before[head:][::-1], after[head:][::-1]]))
    # Enough of the common ends is kept to give context, and to finish the words that the change falls in.
    head, tail = max(0, head - 2 * _CONTEXT), max(0, tail - 2 * _CONTEXT)
    old, new = (_WORD.findall(text[head : len(text) - tail]) for text in (before, after))
    steps = _steps(old, new)
    for number, (action, old_from, old_to, new_from, new_to) in enumerate(steps):
        if action == "equal":
            yield "=", _shortened("".join(old[old_from:old_to]), first=number == 0, last=number == len(steps) - 1)
            continue
        yield from (
            (sign, "".join(words))
            for sign, words in (("-", old[old_from:old_to]), ("+", new[new_from:new_to]))
            if words
        )


def _steps(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    head = len(os.path.commonprefix([old, new]))
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))
    a, b = old[head : len(old) - tail], new[head : len(new) - tail]
    found = [("replace", 0, len(a), 0, len(b))]
    if a and b and len(a) * len(b) <= _MOST_WORK:
        found = list(SequenceMatcher(str.isspace, a, b, autojunk=len(b) > 400).get_opcodes())
    steps = [("equal", 0, head, 0, head)]
    for action, *bounds in found:
        old_from, old_to, new_from, new_to = (bound + head for bound in bounds)
        # A lone space between two changes would chop one edit into many.
        joins = action != "equal" or not "".join(old[old_from:old_to]).strip(" ")
        if joins and steps[-1][0] != "equal":
            steps[-1] = ("replace", steps[-1][1], old_to, steps[-1][3], new_to)
        else:
            steps.append((action, old_from, old_to, new_from, new_to))
    return [*steps, ("equal", len(old) - tail, len(old), len(new) - tail, len(new))]


def _shortened(text: str, *, first: bool, last: bool) -> str:
    if len(text) <= (_CONTEXT if first or last else 2 * _CONTEXT) + 10:
        return text
    return f"{'' if first else text[:_CONTEXT]}…{'' if last else text[-_CONTEXT:]}"
