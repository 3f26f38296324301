"""Parses one line of a tool's error output into its location, rule and message."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Category = Literal["environment", "defect", "check"]
"""`environment`: the machine or the command is wrong. `defect`: code that is still being written
does not compile. `check`: anything else, such as a lint rule or a commit hook."""

MASK = "…"
_MIN_INFORMATIVE_WORDS = 2

# What task runners, containers and loggers put before each line.
_PREFIX = re.compile(
    r"^(?:[^\t]+\t[^\t]+\t)?(?:(?:\[[^\]]{1,40}\]:?|[\w@./-]+:[a-z][\w:-]*:|\S+/\S+ [a-z][\w:-]*:"
    r"|[\w.-]+ +\||#\d+ [\d.]+|\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z?|[✗✖×✘⚠❌●•>|│-]\ufe0f?"
    r"|E(?=  )|npm (?:ERR!|error)|\w+:\w+ hook (?:\w+ )?error:(?: \[.*?\]:)?|remote:|╰─>"
    r"|Failed to execute goal .*? on project \S+:)\s+)+"
)
_LOCATION = re.compile(
    r"^(?:\w+: )?(?P<path>(?:[A-Z]:)?[\w./\\@~\[\]()+-]*\.\w+)"
    r"(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\)|:\[\d+,\d+\])(?::| -)? +(?:\d+-\d+ (?=lines))?"
    r"|^\d+:\d+ +"
)
_SHELL_PREFIX = re.compile(
    r"^(?:\S*/)?(?:\(eval\)|(?:ba|z|da|fi)?sh)(?::(?=[a-z])|: ?(?:eval: )?(?:(?:line )?\d+: )?)"
)
_BUILTIN_LINE_NUMBER = re.compile(r"^(\w+):\d+:")
_SEVERITY = re.compile(r"^(?:(?i:error|warning)(?::| (?= )| (?=[A-Z]+\d))|ERROR\b:?) *")
_CODE = re.compile(
    r"^(?:(?:error|warning)\[(\w+)\]|([A-Z]{1,5}\d{3,5})(?:/[\w/-]+)?):? +(?:\[\*\] )?"
)
_TRAILING_RULE = re.compile(
    r"(?<=\S) +(?:\([A-Za-z@][\w@/:-]+\)|\[[A-Za-z@-][\w@/:=.,-]+\]| [a-z@][\w@]*[/-][\w/-]+)$"
)
_SUBRULE = re.compile(r"^([a-z]+(?:[A-Z]|-)[\w-]+): ")
_VARIABLE = re.compile(
    r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|‘[^’]*’|“[^”]*”|(?<=: )[\w-]+$|^[\w-]+(?=: command not)"""
    r"|(?<=current branch )\S+"
    r"|[^\s(]*(?:[/\\\d_]|\w\.\w|[a-z][A-Z](?!rror|xception))[^\s:,)]*"
)
# One error reaches the output through different programs, each with its own label and advice.
_LABEL = re.compile(r"^\w+: (?=(?:\S+ ){4})")
_FIRST_CLAUSE = re.compile(r"^((?:\S+ ){2,}?\S+?)(?:[.,;] |\.$| \[|$)")
_MASK_RUN = re.compile(rf"{MASK}(?:[\W_]*{MASK})+")
# Failing tests are ordinary work; logs, stack frames and quoted source are not errors at all.
_IGNORED = re.compile(
    r"^(?:-* ?FAIL|not ok\b|PASS|ok\b|Error Trace|Traceback|File \"|Caused by:$|\w+ \|)"
    r"|(?i:assert|\bexpect(?:ed)?\(|^(?:expected|received|actual|not equal|tests?( \w+)?:)"
    r"|\bwant(?:ed)?\b|\bgot\b|\bshould (?:be|have|not be|equal|return)\b(?!.*[\])]$))"
    r"|\b(?:INFO|DEBUG|TRACE)\b|\+0x[\da-f]+$|[{;]$|^(?:return|if|const|let|def|func|//|#)\s"
    r"|\S ?:= ?\S|\) ?=>|^[\w.]+\(.*\)$| › |^CONFLICT|(?i:merge conflict|automatic merge|hint:)"
    r"|(?i:complete log|for more information|--help|^usage:|\bsee above|too many errors)"
)
# Totals, progress and a runner's own status, which follow every error of that runner.
_SUMMARY = re.compile(
    r"(?i)(?<![\w.:-])\d+ (?:previous |source )?(?:error|warning|problem|violation|offense|failure"
    r"|example|file|issue)s?\b|\*\*\* \[|\btests? (?:failed|failures)|failing tests|panicked at"
    r"|(?: > .*|\.\.\. )FAILED$|\w\.\.\.$|^execution failed for task|errors were emitted|^re-?run "
    r"|: in (?:\w+ )?function|treated as errors|^to see |^please visit|^at line:|^\+ "
    r"|build failed with|^run with --|^\* (?:try|what went wrong):"
    r"|^failed \S+ \[[^\]]*s\]$|test timeout of|^error context:|^compilation error|^https?:"
    r"|^a failure occurred while|\t(?:pass|fail|pending|skipping)\t"
)
# Without an error line, a failed output's last lines are stored, which may report nothing wrong.
_PROBLEM = re.compile(
    r"(?i)err|fail|fatal|warn|exception|n['’]t\b|[^\x00-\x7f]|\b(?:no|not|none|never|cannot|but"
    r"|must|should|would|only|already|too|please|instead|diff|pending|missing|ignored|expired"
    r"|(?:un|in)(?:able|known|valid|authori|support|expect|used|check|sort|format|sufficient)\w*"
    r"|(?:den|refus|reject|block|forbid|requir|exceed|violat|deprecat|conflict|abort|illegal)\w*"
    r"|bad|unterminated|outdated|stale|locked|timed out|out of)\b"
)
# Failures of a client's own file tools, which say nothing about the project.
_CLIENT_ERROR = re.compile(
    r"(?i)file has (?:not been read|been (?:unexpectedly )?modified)|(?:file|path|directory) does"
    r" not exist|string to replace|old_string|sibling tool|cancelled: parallel|doesn't want to"
    r"|(?:rejected|interrupted|refused|aborted) by (?:the )?user|user (?:refused|rejected|denied)"
    r"|failed to find expected lines|EISDIR|no (?:task|shell) found|InputValidationError"
)
_STATUS_WORDS = re.compile(
    r"(?i)\b(?:err(?:or)?s?|fail(?:ed|ures?|ing|s)?|warn(?:ing)?s?|exit(?:ed)?|code|status|with"
    r"|tasks?|commands?|scripts?|process|build|setup|compil\w+|tests?|suites?|files?|problems?"
    r"|issues?|found|passed|total|run|in|at|of|to|the|an?|and|was|is|no|output|due|previous|fatal"
    r"|lifecycle|elifecycle|finished|non-zero|returned|result|location|path|workspace|make|npm"
    r"|potentially|fixable|could|not|some|execution|recursive|first|skipped|because|from|reverting"
    r"|original|state|exiting|aborting)\b"
)
_ENVIRONMENT = re.compile(
    r"(?i)not found|not recognized|no module named|cannot find (?:module|package)|no such file"
    r"|no matches found|(?:unknown|unrecognized|invalid|illegal|unexpected) (?:\w+ )?(?:option"
    r"|flag|argument|command|switch|field)|missing script|no rule to make|permission denied|eacces"
    r"|eresolve|eaddrinuse|externally.managed|connection refused|econnrefused|cannot connect"
    r"|already in use|is not set|must be set|environment variable|not installed|unsupported"
    r"|certificate|out of memory|shared librar|no such table|not a git|did not match any"
    r"|could not resolve|no tests (?:found|ran|to run)"
    r"|matched no|read-only|not permitted|bad substitution|parse error near"
)
_INVALID_OPTION = re.compile(r"^[\w./-]+: (?:illegal|invalid|unrecognized) option\b")
_DEFECT = re.compile(
    r"(?i)undefined|not defined|undeclared|unresolved|cannot find (?:name|symbol|value|type"
    r"|function)|not assignable|mismatched|incompatible|cannot (?:use|convert|infer|borrow|read"
    r" prop)|has no (?:attribute|field|member|exported)|does not (?:exist on|implement)|redeclared"
    r"|no (?:method|field|overload|new variables)|not a function|(?:many|enough|positional)"
    r" (?:argument|return)|syntax ?error|\bexpected|missing (?:in type|return)|could not import"
    r"|unexpected (?:token|end|eof|char|indent|keyword|newline|name)|in (?:this )?scope"
    r"|in the current context|no matching (?:member )?function|does not contain a definition"
    r"|nil pointer|null ?pointer|(?:key|index|value|type|attribute)error|^panic|is possibly"
    r"|unknown field|mismatch|timeout ?error|timed out"
)


class ErrorLine(NamedTuple):
    text: str
    """The line without its prefix, location and severity."""
    message: str
    """`text` without the rule."""
    template: str
    """`message` with `MASK` for each name, path, number and quotation."""
    path: str
    rule: str
    """As the line spells it, with brackets if it has them."""
    subrule: str
    category: Category
    is_warning: bool
    reports_problem: bool


@lru_cache(maxsize=8192)
def parse_error_line(line: str) -> ErrorLine | None:
    """Return None for a line that names no cause: a status, a failing test or a stack frame."""
    text = line.strip()
    if not (location := _LOCATION.match(text)):
        location = _LOCATION.match(text := _PREFIX.sub("", text))
    text = text[location.end() :] if location else text
    if shell_prefix := _SHELL_PREFIX.match(text):
        text = _BUILTIN_LINE_NUMBER.sub(r"\1:", text[shell_prefix.end() :])
    severity = _SEVERITY.match(text)
    message = text = text[severity.end() :] if severity else text
    rule = subrule = ""
    if trailing := _TRAILING_RULE.search(message):
        is_named = location or re.search("[a-z][/-][a-z]", trailing[0])
        if is_named:
            rule, message = trailing[0].strip(), message[: trailing.start()]
    if code := _CODE.match(message) or (rule and _SUBRULE.match(message)):
        name, message = next(filter(None, code.groups())), message[code.end() :]
        rule, subrule = (rule, name) if rule else (name, "")
    template = _build_template(message)
    if _CLIENT_ERROR.search(text) or (not rule and _IGNORED.search(text)):
        return None
    if not (rule or location) and _SUMMARY.search(text):
        return None
    # A namespaced rule is a linter's, even if its message reads like a compiler's.
    category = "check" if "/" in rule else _classify_message(message, has_location=bool(location))
    if not _is_informative(template, category, has_rule=bool(rule)):
        return None
    # Test frameworks and loggers print `file:line:`; compilers add a column or a severity.
    if location and not (rule or severity or re.search(r"\d[:,]\d", location[0])):
        return None
    if _INVALID_OPTION.search(message):  # one cause, an old or a different build, in any program
        template = MASK
    path = (location and location["path"]) or ""
    is_warning = bool(re.match(r"(?i)(?:\w+: )?warning", severity[0] if severity else text))
    text = " ".join(text.split())
    is_problem = bool(rule or location or category != "check" or _PROBLEM.search(line))
    return ErrorLine(text, message, template, path, rule, subrule, category, is_warning, is_problem)


def _build_template(message: str) -> str:
    masked = _VARIABLE.sub(MASK, _LABEL.sub("", " ".join(message.split())))
    clause = _FIRST_CLAUSE.match(masked)
    return _MASK_RUN.sub(MASK, clause[1] if clause else masked)


def _classify_message(message: str, *, has_location: bool) -> Category:
    is_defect = _DEFECT.search(message)
    if _ENVIRONMENT.search(message) and not (has_location and is_defect):
        return "environment"
    return "defect" if is_defect else "check"


def _is_informative(template: str, category: Category, *, has_rule: bool) -> bool:
    words = re.findall(r"[^\W\d_]{2,}", _STATUS_WORDS.sub("", template))
    if has_rule or category != "check":
        return bool(words) or category == "environment"
    # A script without spaces has one long "word".
    return len(words) >= _MIN_INFORMATIVE_WORDS or (bool(words) and not template.isascii())


def has_identifier(line: ErrorLine) -> bool:
    """Return whether `line` names something in the code, unlike "mismatched types"."""
    return any(re.search("[A-Za-z]", match[0]) for match in _VARIABLE.finditer(line.message))


def get_longest_literal(template: str) -> str:
    """Return the longest part of `template` that every line of it contains."""
    return max((part.strip(" ,()") for part in template.split(MASK)), key=len).lstrip(": ")
