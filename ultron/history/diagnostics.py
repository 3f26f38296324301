"""Rewrites multi-line diagnostics as `path:line: message`, without the source that they quote."""

import re

# Each pattern is anchored at a line start and reads a bounded number of lines, so it is linear.
_LOCATION_BELOW = re.compile(
    r"(?m)^(?P<message>\w.*+)\n *+--> (?P<location>\S++)$"
    r"(?:(?:\n[ \d.].*+){0,30}?\n *+= help: [^#\n]*+#(?P<rule>[a-z]++_\w++)$)?"
)
_MESSAGE_BELOW = re.compile(r"(?m)^(\S++)(?<=\d) (\w++/\S++) [^━\n]*+━++\n\n? *+[×✖!] (.*+)")
_MESSAGE_AT_CARET = re.compile(r"(?m)^In (\S++) line (\d++):\n.*+\n *+\^[-^]*+ (\w++) \(\w++\): ")
_LOCATION_AFTER = re.compile(r"(?m)^ *+(\w++) • ([^•\n]++)• (\S++) • (\w++)$")
_QUOTED_SOURCE = re.compile(
    r"(?m)^(?P<frame> *+File \".*+)\n {4}.*+"  # below a stack frame
    r"|^(?!\S*:\d).*+\n[ \t]*+~*+\^[~^]*+ *+$"  # above a caret
    r"|^(?P<header>(?:@@ |Diff in ).*+)(?:\n(?:[ +-].*+|$))++"  # in a diff
)


def flatten_diagnostics(output: str) -> str:
    if "--> " in output:
        output = _LOCATION_BELOW.sub(_format_diagnostic, output)
    if "━" in output:
        output = _MESSAGE_BELOW.sub(r"\1: \3  \2", output)
    if "•" in output:
        output = _LOCATION_AFTER.sub(r"\3: \2(\4)", output)
    if "^-" in output:
        output = _MESSAGE_AT_CARET.sub(r"\1:\2:1: \3 ", output)
    return _QUOTED_SOURCE.sub(r"\g<frame>\g<header>", output)


def _format_diagnostic(match: re.Match[str]) -> str:
    rule = f" ({match['rule']})" if match["rule"] else ""
    return f"{match['location']}: {match['message']}{rule}"
