"""A page is for people who never see a shell, so its sentences leave out the flags that the terminal's name.

A sentence names a flag or a command only as a hint: in brackets, just before its full stop, and complete without it.
"""

import re

# Quotes are a shell's, and may hold a user's brackets.
_HINT = re.compile(r""" \((?='?--[a-z]|crowdcost )(?:[^()'"]|'[^']*'|"'")*\)(?=\.)""")


def without_hints(text: str) -> str:
    return _HINT.sub("", text)
