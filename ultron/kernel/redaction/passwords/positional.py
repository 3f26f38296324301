"""Finds passwords that have no label: their position in a command, a pair or a row marks them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ultron.kernel.redaction.passwords.shape import (
    LABEL_PATTERN,
    Shape,
    Value,
    get_group_value,
    is_literal_phrase,
    is_quoted_phrase,
    is_self_evident,
    read_value,
)

# The short option that takes a password, by the programs that use it.
PASSWORD_OPTIONS = {
    "-p": r"mysql\w*|mariadb[\w-]*|sshpass|mongo\w*|(?:docker|podman|az|oc|cf|helm|oras) .*login"
    r"|7z[az]?|(?:un)?rar|hydra|useradd|evil-winrm|crackmapexec|nxc|rdesktop|psexec|cqlsh|beeline",
    "-P": r"sqlcmd|bcp|[oit]sql|(?:un)?zip|ipmitool|mosquitto_\w+",
    "-a": r"(?:redis|valkey|keydb)-(?:cli|benchmark)",
    "-w": r"ldap\w+|security add-\w+-password",
    "-k": r"openssl",
    "-N": r"ssh-keygen",
    "-A": r"snmp\w+",
    "-X": r"snmp\w+",
    "/p:": r"\w*freerdp",
}
_USER_OPTION = r" (?:-[uUlD]|--user(?:name)?|-user(?:name)?|/u:)|\blogin\b"
_ARGUMENT = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s"'|;&]+)"""
# Commands that take the password as a positional argument, up to that argument.
_COMMAND_PREFIX = (
    rf"htpasswd +-\w*b\w*(?: +-\w(?: \d+)?)*(?: +{_ARGUMENT}){{1,2}} +"
    rf"(?={_ARGUMENT} *(?:$|[\n|>;&`]))"
    rf"|rabbitmqctl +(?:add_user|change_password|authenticate_user) +{_ARGUMENT} +"
    rf"|net use[r]? +(?:\w: +)?(?:/user:\S+ +)?{_ARGUMENT} +(?:/user:\S+ +)?(?!/)"
    rf"|wpa_passphrase +{_ARGUMENT} +|mosquitto_passwd +-b(?: +{_ARGUMENT}){{2}} +"
    rf"|AUTH +(?:[a-z]+ +(?=\S+$))?|masterauth +"
)
COMMAND_KEYWORDS = ("passwd ", "rabbitmqctl ", "net use", "wpa_pass", "AUTH ", "masterauth ")
_STDIN_READER = r"sudo\b[^|\n]* -\w*S|passwd|pass\w*-(?:stdin|fd)|kinit|cryptsetup|\blogin\b|\bsu\b"
_PASSPHRASE_READER = r"sudo\b[^|\n]* -\w*S|pass\w*-(?:stdin|fd)|kinit|cryptsetup"
PREFIXED_PASSPHRASE = (
    r""" (?:(?:-u ?|--(?:proxy-)?user[ =])["'][\w.@\\-]{1,60}|-pass(?:in|out|word)? ["']pass):"""
    r"""((?:[^"'\n]|(?<=\w)'(?=\w)){1,256})["'](?!\w)"""
)
PAIR_KEYWORD = (
    r"cred(?:s|entials?|enciales)|log(?:ged)? ?(?:in|on)|sign ?in|auth|account|cuenta|acceso|entra"
    r"|connect|user|usuario|sqlplus|expdp|impdp|账[号户]|帐号|用户|登录"
    r"| -[ua] ?|admin|root|pass|密码|base64|btoa"
)
LOGIN_INSTRUCTION = (
    r"(?:log(?:ged|s)? ?in|signs? ?in|ssh in|entra|conéctate)\b[^\n]{0,50}?"
    r" (?:as|with|como|con) \S{1,60} (?:with|using|and|con|y) "
)
_CREDENTIAL_CALL = (
    r"(?i)auth|cred|log_?[io]n|sign_?in|conn|bind|user|passw|account|ftp|smtp|ssh|pdo|mysql"
    r"|regist|sign_?up"
)
_PAIR = r"""(?x) (?<![\w/.:@%\\-]) (?P<user>[A-Za-z][\w.@+\\-]{1,60}) (?:["'`*]{1,2}(?=\ /))?
    (?P<separator>\ ?/\ ?|[:%，])"""
_DEFAULT_USER = (
    r"(?i)admin(?:istrator)?|root|sa|guest|postgres|system|scott|pi|test|demo|user|\S+@\S+\.\w+"
)
_IDENTIFIER_STEM = (
    r"(?i)(?:id|user|order|item|session|name|key|token|hash|code|abcd?|abcdef|test|commit|client"
    r"|account|product|file|task|value|sha|ref|def|device|customer|project|data|request)$"
)
STRING = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}')"""
_COLUMN_NAME = (
    rf"(?i)[\W_]*(?:\w+[ _]|[\u4e00-\u9fff]{{0,4}})?(?:{LABEL_PATTERN}|pass|pw|clave)[\W_]*"
)


def _get_line_prefix(text: str, index: int, length: int = 200) -> str:
    """Return up to `length` characters of the line before `index`, joining continuation lines."""
    return text[max(0, index - length) : index].replace("\\\n", "  ").rpartition("\n")[2]


Candidates = Iterator[tuple[Value | None, Shape]]


def find_literals(text: str, _: str) -> Candidates:
    """Yield tokens that their shape identifies, alone or after a user name or an e-mail address."""
    for match in re.finditer(
        r"(?<![!#-&)*+\--9;<?-_a-{}~])[A-Za-z!@#$%&*_-]{0,40}+\d[!#-&*\w@-]{0,40}+(?![!#-&(*+\-/-:<-_a-{}~])(?!\.\w)",
        text,
    ):
        if len(match[0]) < 7 or re.fullmatch(r"[\da-f-]+", match[0]):
            continue
        value = get_group_value(match, 0)
        prefix = text[max(0, value.start - 80) : value.start]
        is_quoted = prefix.endswith(("'", '"', "`")) and text.startswith(prefix[-1], value.end)
        is_after_email = re.search(
            r"\w@[\w.-]+\.[a-z]{2,}[\"'`]?(?:,? | ?[/|:] ?|,)[\"'`]?$", prefix
        )
        is_after_string = is_quoted and re.search(r"[\"'], ?[\"']$", prefix)
        has_counting_suffix = re.fullmatch(r"([A-Za-z]{4,})[@_]?123\d*\W?", value.text)
        is_chosen = has_counting_suffix and not re.search(_IDENTIFIER_STEM, has_counting_suffix[1])
        if (
            is_self_evident(value.text, is_quoted=is_quoted)
            or is_after_email
            or (is_after_string and is_chosen)
        ):
            yield value, Shape.STRONG if is_after_email else Shape.ALPHANUMERIC


def find_options(text: str, _: str) -> Candidates:
    for match in re.finditer(r" (-[pPawkNAX]|/p:)[ =:]?", text):
        option = match[1]
        command = re.split(r" \| |; |&&", _get_line_prefix(text, match.start()))[-1]
        value = read_value(text, match.end())
        program = re.search(
            rf"(?i)(?<![\w=:-])(?:{PASSWORD_OPTIONS[option]})(?:\.exe)?(?: |$)", command
        )
        if value is None or re.fullmatch(r"[\d.:]+:\d+(?:/\w+)?|\d{1,5}|-.*", value.text):
            continue
        if program and not re.search(
            r"\b(?:docker|podman) (?:run|create)\b(?!.*(?:sql|redis-cli))", command[: program.end()]
        ):
            is_mysql = program[0].startswith(("mysql", "mariadb"))
            if is_mysql and match[0].endswith(" "):  # `mysql -p shop` names a database
                yield value, Shape.ALPHANUMERIC
            elif not re.search(r" -p ?\S+ ssh\b", command):
                minimum = Shape.WORD if is_mysql or value.is_quoted else Shape.RARE_WORD
                yield value, Shape.NONE if is_quoted_phrase(text, value) else minimum
        elif option in ("-p", "-P", "-w", "-a") and not re.search(
            r"\b(?:ps|mkdir|ssh|nmap)\b", command
        ):
            following = text[value.end : value.end + 80].partition("\n")[0]
            if re.search(_USER_OPTION, command + following):
                is_adjacent = (
                    option == "-p"
                    and re.search(r" -u ?\S+$", command)
                    and not re.search(r"docker|journalctl|sudo", command)
                )
                yield (
                    value,
                    Shape.RARE_WORD if is_adjacent and match[0][-1] == " " else Shape.STRONG,
                )


def find_command_arguments(text: str, _: str) -> Candidates:
    if any(keyword in text for keyword in COMMAND_KEYWORDS):
        for match in re.finditer(rf"(?m)(?<![\w-])(?:{_COMMAND_PREFIX})", text):
            minimum = Shape.ALPHANUMERIC if match[0].startswith("AUTH") else Shape.RARE_WORD
            if value := read_value(text, match.end()):
                yield value, Shape.NONE if is_quoted_phrase(text, value) else minimum


def find_prefixed_passphrases(text: str, _: str) -> Candidates:
    """Yield the phrase in `-u 'bob:two words'` and `-passin 'pass:two words'`."""
    for match in re.finditer(PREFIXED_PASSPHRASE, text):
        if is_literal_phrase(match[1]):
            yield get_group_value(match, 1), Shape.NONE


def find_piped_input(text: str, _: str) -> Candidates:
    for match in (
        re.finditer(r"echo(?: -\w+)? |printf (?:['\"]%s(?:\\n)?['\"] )?|<<< ?", text)
        if "|" in text or "<<<" in text
        else ()
    ):
        value = read_value(text, match.end(), "|")
        if value is None:
            continue
        if match[0].startswith("<"):
            reader = _get_line_prefix(text, match.start())
        else:
            pipe = re.compile(r" ?\|([^|\n]{1,200})").match(text, value.token_end)
            reader = pipe[1] if pipe else ""
        if re.search(_PASSPHRASE_READER, reader) and is_quoted_phrase(text, value):
            yield value, Shape.NONE
        elif re.search(_STDIN_READER, reader):
            start = value.start + (value.text.find(":") + 1 if "chpasswd" in reader else 0)
            for line in re.compile(r"(?:\\n)*((?:(?!\\n).)+)").finditer(text, start, value.end):
                yield get_group_value(line, 1), Shape.WORD
        elif "base64" in reader:
            yield value, Shape.STRONG


def find_call_arguments(text: str, _: str) -> Candidates:
    """Yield the string that follows a user name in a call or a tuple with a credential name."""
    for match in re.finditer(rf",\s{{0,40}}(?=({STRING})\s{{0,40}}[,)\]}}])", text):
        prefix = text[max(0, match.start() - 200) : match.start()]
        opening = max(map(prefix.rfind, "([{"))
        if opening < 0 or re.search(r"[)\]}]", re.sub(STRING, "", prefix[opening:])):
            continue
        name = re.split(r"[\s(,;]", prefix[:opening].rstrip(" =:>\"'"))[-1]
        value = read_value(text, match.start(1))
        arguments = [argument.strip() for argument in prefix[opening + 1 :].split(",")]
        if value is None or re.search(r"(?i)digest|hash|user_?agent|author(?!i)", name):
            continue
        previous = arguments[-1].strip("\"'")
        is_default_user = previous != arguments[-1] and re.fullmatch(_DEFAULT_USER, previous)
        if (
            any(re.fullmatch(_DEFAULT_USER, argument[1:-1]) for argument in arguments[-2:-1])
            and is_default_user
        ):
            is_default_user = None  # `previous` is the password of the user before it
        if re.search(r"@(?:tcp|unix)\(|://", value.text):
            continue
        if re.search(_CREDENTIAL_CALL, name):
            is_pair = len(arguments) == 1 and re.search(
                r"(?i)(?:auth|authenticate|credentials?|creds|log_?in|sign_?in|token|basic|basicauth\w*)$",
                name,
            )
            is_after_user = is_default_user and (len(arguments) > 1 or text[match.end(1)] != ",")
            if (is_pair and previous != arguments[-1]) or (
                is_after_user and re.search(r"(?i)conn|pdo|mysql|ftp", name)
            ):
                yield value, Shape.RARE_WORD
            else:
                yield value, Shape.ALPHANUMERIC if is_pair or is_default_user else Shape.STRONG
        elif (is_default_user and previous not in ("test", "user", "system", "demo")) or re.search(
            r"(?i)(?:mail|user(?:_?name)?|login)$", arguments[-1]
        ):
            yield value, Shape.STRONG


def find_user_pairs(text: str, lowercase: str) -> Candidates:
    """Yield the second half of `user:password` or `user / password` after a keyword or option."""
    end = 0
    for keyword in re.finditer(PAIR_KEYWORD, lowercase):
        start = max(end, keyword.start())
        window = re.sub(r"(?s)(?<!:)\n.*", "", text[start : keyword.end() + 90])
        if not re.search(r"[/:%，]", window):
            continue
        end = start + min(len(window), 40)
        is_option = re.match(
            r" -[uUa]|user[ =]", text[keyword.start() : keyword.end() + 1]
        ) and text[keyword.start() - 1 : keyword.start() + 2].count("-")
        is_explicit = re.match(r"cred|log|sign|sqlplus|账|帐|密码|pass", keyword[0]) is not None
        for pair in re.compile(_PAIR).finditer(text, start, start + len(window)):
            is_slash = "/" in pair["separator"]
            value = read_value(text, pair.end())
            if value is None or value.text.startswith(("/", "-")):
                continue
            if not is_slash and re.search(r"@(?:tcp|unix)\(|:\d+:|:.*/", value.text):  # a DSN
                continue
            if (
                not value.is_quoted
                and (host := re.search(r"@[A-Za-z/][\w.:/-]*$", value.text))
                and keyword[0] in ("sqlplus", "connect", "expdp", "impdp")
            ):
                value = value._replace(
                    text=value.text[: host.start()], end=value.start + host.start()
                )
            is_default_user = re.fullmatch(_DEFAULT_USER, pair["user"]) is not None
            if pair["user"] == "PASS":  # a test result
                continue
            prefix = _get_line_prefix(text, pair.start())
            if is_option and re.search(r" (?:-[uUa] ?|--[a-z-]*user[ =])[\"']?$", prefix):
                is_client = re.search(r"\b(?:curl|https?|smbclient|rpcclient|xh)\b", prefix)
                yield value, Shape.WORD if is_client and not is_slash else Shape.STRONG
            elif is_explicit and is_default_user and pair["user"].lower() not in ("user", "test"):
                is_string = prefix.endswith(("'", '"')) and text.startswith(prefix[-1], value.end)
                yield value, Shape.WORD if is_string and not is_slash else Shape.RARE_WORD
            elif is_explicit and re.search(
                r"(?i)(?:cred\w+|login|with|as|are|son|con|como|sqlplus|密码)[\s:：是为*`\"'=]*$",
                prefix,
            ):
                yield value, Shape.ALPHANUMERIC
            elif "/" not in value.text:
                yield value, Shape.STRONG


def find_quoted_pairs(text: str, _: str) -> Candidates:
    """Yield the second half of a quoted or parenthesised slash pair, which is not a path."""
    for match in re.finditer(
        r"/(?:(?<=\w` /) (?=`)|(?<=\w`/)(?=`)|(?=\w{1,30}123\d{0,6}\)))", text
    ):
        value = read_value(text, match.end())
        if value and re.search(r"123|[!@#]", value.text):
            yield value, Shape.STRONG


def find_login_instructions(text: str, lowercase: str) -> Candidates:
    """Yield the value in "log in as bob with X"."""
    for match in re.finditer(LOGIN_INSTRUCTION, lowercase):
        yield read_value(text, match.end()), Shape.ALPHANUMERIC


def find_connection_strings(text: str, _: str) -> Candidates:
    """Yield the password of a DSN that has no scheme, a pgpass line or a crypt hash."""
    for match in re.finditer(r"@(?:(tcp|unix)\(|\(?/{0,2}[\w.-]{1,80}(?::\d{2,5}\b|/\w))", text):
        prefix = _get_line_prefix(text, match.start(), 120)
        pair = re.search(
            r"(?:(jdbc:\w+:\w+:)|^|[\s\"'=`(])(?!jdbc:)[\w.-]+(?(1)/|:)(?!//)([^\s\"'`]+)$", prefix
        )
        if pair:
            start = match.start() - len(pair[2])
            minimum = Shape.WORD if match[1] or pair[1] else Shape.RARE_WORD
            yield Value(pair[2], start, match.start(), match.start(), False), minimum
    for match in re.finditer(
        r":(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}|\*):(?:[A-Za-z_][\w.@-]{0,62}|\*):(?=\S)",
        text,
    ):
        yield read_value(text, match.end()), Shape.WORD


def find_table_cells(text: str, lowercase: str) -> Candidates:
    """Yield the cells under a password column in a delimited table or an SQL INSERT."""
    end = 0
    for keyword in re.finditer(rf"{LABEL_PATTERN}|pass\b|clave", lowercase):
        if keyword.start() < end:
            continue
        suffix = text[keyword.start() : keyword.start() + 400]
        if "\n" not in suffix and ")" not in suffix:  # neither a header nor a list of columns
            continue
        prefix = _get_line_prefix(text, keyword.start())
        if "(" in prefix and (insert := re.match(r"(?i)[^()]*\)\s*values\s*", suffix)):
            column_index = prefix.rpartition("(")[2].count(",")
            yield from _find_inserted_values(text, keyword.start() + insert.end(), column_index)
            continue
        suffix, newline, _ = suffix.partition("\n")
        header = prefix + suffix
        delimiter = next(
            (d for d in (r"\|", "│", r"\t", ",", ";", " {2,}") if re.search(d, header.strip())),
            None,
        )
        if not newline or delimiter is None:
            continue
        names = re.split(delimiter, header.strip())
        column_index = len(re.split(delimiter, prefix.lstrip())) - 1
        if (
            not re.fullmatch(_COLUMN_NAME, names[min(column_index, len(names) - 1)])
            or re.search(r"[=({]", header)
            or (not names[-1] and delimiter in ",;")
        ):
            continue
        end = keyword.start() + len(suffix) + 1
        has_user_column = re.search(
            r"(?i)user|login|mail|account|usuario|role|host|用户|账号", header
        )
        is_ambiguous = keyword[0] in ("pass", "secret", "clave") or not has_user_column
        while row := re.compile(r"[ \t]*([^\n]{1,2000})(?:\n|$)").match(text, end):
            cells = re.split(f"({delimiter})", row[1].rstrip())
            if len(cells) != 2 * len(names) - 1 and not re.fullmatch(r"[-+=─┼├┤| ]+", row[1]):
                break
            end = row.end()
            if len(cells) > 2 * column_index and (cell := cells[2 * column_index]).strip():
                start = row.start(1) + len("".join(cells[: 2 * column_index]))
                value = read_value(cell, len(cell) - len(cell.lstrip()))
                if value and not cell[value.token_end :].strip():
                    value = value._replace(start=start + value.start, end=start + value.end)
                    yield value, Shape.ALPHANUMERIC if is_ambiguous else Shape.RARE_WORD


def _find_inserted_values(text: str, index: int, column_index: int) -> Candidates:
    row_pattern = re.compile(
        rf"[\s,]{{0,80}}\(((?:{STRING}|\([^()]{{0,200}}\)|[^()'\"]){{1,2000}}+)\)"
    )
    while row := row_pattern.match(text, index):
        cells = re.compile(rf"(?:{STRING}|\([^()]*\)|[^,'\"(])+").finditer(text, *row.span(1))
        for cell in list(cells)[column_index : column_index + 1]:
            if string := re.compile(STRING).search(text, *cell.span()):
                yield read_value(text, string.start()), Shape.WORD
        index = row.end()
