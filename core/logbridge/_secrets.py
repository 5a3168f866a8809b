"""Masks credentials in settings and other text on its way to a tracker or a report.

The key says how much the value matters:

    password, api_key, hf_token    any value is masked
    ssh_pass, creds, cls_pw        any value but a fraction, a small count or a switch
    slack_token, batch_token       any value but a count, a switch or a marker such as <think>
    deploy_key, sort_key           only a value that looks random
"""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from typing import Any

MASK = "***"


class _Masked(Enum):
    ALWAYS = auto()
    UNLESS_MEASURE = auto()
    UNLESS_PLAIN = auto()
    IF_RANDOM = auto()
    NEVER = auto()


# The first five are searched in a key's words, in lower case and joined by "_".
_SECRET_KEY = (
    r"(?:^|_)(?:secrets?|pwd|credentials?|authorization|auth|cookie|webhook(?:_url)?|dsn"
    r"|connection_string|(?:hf|auth|api|access)token|(?:db|pg|mysql|redis|smtp|ftp|proxy|user)_pass"
    r"|(?:access|private|account|license|signing|wandb|openai|comet|neptune|kaggle)_?keys?(?:_id)?)$"
    r"|(?:^|_)(?:secret|api_?keys?|(?:hf|hub|auth|api|access)_token)(?:_|$)"
    r"|password|passwd|passphrase"
)
# These may also be a class's weight, as in YOLO's cls_pw, or a pass over the data.
_PASSWORD_KEY = r"(?:pass|pwd?|pswd?|passcode|(?:^|_)(?:creds?|login))\d{0,3}$"
_QUANTITY = r"^(?:num|n|min|max|lambda)_|_(?:size|length|len|dim|count|weight)$"
_PASS_OF_TRAINING = (
    r"(?:^|_)(?:forward|backward|first|second|last|single|multi|one|two|per|low|high|band|num"
    r"|by|com)_?pass$"
)
# Tokenizer settings and lengths end in "token" too, and are worth keeping.
_VOCABULARY_KEY = (
    r"(?:^|_)(?:bos|eos|eot|pad|unk|sep|cls|mask|image|video|audio|start|end|stop|special|per"
    r"|placeholder|instance|class|modifier|initializer|max|min|num)_token$"
)
# One more word may follow, as in KAGGLE_KEY_PROD, unless it says that the value only identifies.
_POSSIBLE_KEY = (
    r"(?:key|token|(?:^|_)(?:pat|pass|pw|cred|sas|jwt|bearer|api))s?\d{0,3}"
    r"(?:_(?!id|hash|sha|md5|digest|name|file|path|dir)[a-z\d]{1,16})?$"
)
_KNOWN_TOKEN = (
    r"(?:(?:hf_|sk-)[A-Za-z0-9]{20,}|sk-(?:proj|ant|or|svcacct|admin)-[\w-]{20,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,}|wandb_v1_\w{20,}"
    r"|dapi[0-9a-f]{32}|eyJ[\w-]{10,2000}\.[\w-]{10,}\.[\w-]+)"
)
_SECRET_TEXT = (
    r"(?<=://)(?:[^\s/@:]{0,256}:(?!\d+/)\S{1,512}|[^\s/]{1,512})(?=@)"
    rf"|\b{_KNOWN_TOKEN}|(?:(?<=Bearer )|(?<=: Basic ))[\w.~+/=-]{{8,}}"
    r"|(?i:(?<=pwd%3d)|(?<=password%3d))[^\s&]{1,512}"
    r"|(?:(?<=sshpass -p )|(?<=curl -u ))\S{1,512}"
    r"|(?<=\w:)[^\s@/:]{1,128}(?=@[\w.-]+:\d{2,5}\b)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]{0,20}KEY-----|\Z)"
)
_ASSIGNMENT = (
    r"""(?<![\w-])(--[\w-]{1,64} +|[\w-]{1,64}["']?(?: ?= ?|: ?))(["']?)"""
    r"""(?=((?<=")[^"]{1,512}|(?<=')[^']{1,512}|[^\s&;,"']{1,512}))"""
)
# Files also have settings in tables, tags, lists of pairs, W&B's config.yaml and .netrc.
_ASSIGNMENT_IN_A_FILE = (
    r"""(?<![\w-])(--[\w-]{1,64} +|password +(?=\S+\s*$)|[\w-]{1,64}(?:\\?["'],[ \t]*(?=\\?["'])"""
    r"""|(?:\\?["'])?(?:[ \t]*(?:[:=|│┃]|\xe2\x94[\x82\x83])[ \t]*(?:\{?\s*"?value"?: *)?"""
    r"""| \.{3,} |>|\t(?!\d))))(b?\\?["']|)"""
    r"""(?!-?\d+\.\d+\b)(?=((?<=")[^"\\\n]{1,512}|(?<=')[^'\n]{1,512}|[^\s&;,"'|]{1,512}))"""
)
_NO_VALUE = (
    r"(?:(?i:none|null|true|false)|\W+|<[\w -]+>|\$[A-Z_][A-Z_\d]*|\$?[{(].*|[=,)].*)[)\]}]*"
)
_WORD_OR_FIGURE = r"[^\W\d_]+|\d{1,4}(?:%|/\d+)?"
_REST_OF_VALUE = r"""[^\s&;,"']*"""
# Nothing quotes a password in a log, so it may have any sign in it, or be several words.
_REST_IN_A_FILE = r"""[^\s,"']*(?:(?: [^\s:=|,"']+){1,8}(?=\r?$))?"""
# Whatever the syntax, a random word that closely follows one of these is taken for its value.
_NAMES_A_CREDENTIAL = (
    r"(?i)api.?key|access.?key|secret|passw(?:or)?d|(?:hf|hub|auth|api|access).?token|credential"
    r"|wandb.?(?:key|login)"
)
_ONLY_IDENTIFIES = r"(?i)commit|revision|hash|sha\d*\b|md5|digest|checksum|(?<![a-z])(?:uu)?id\b"
_LONG_WORD = re.compile(r"(?<![\w/.+-])[A-Za-z\d][A-Za-z\d+-]{19,512}(?![\w/]|\.\w)")
_CLOSELY = 100
# More may follow a count in a path, as in batch_token=4k_seed1/log.txt.
_PLAIN = (
    r"(?i)\d{1,7}(?:e\d{1,2}|[kmb])?(?![a-z\d+]|-\d|:\S)"
    r"|(?:true|false|none|null|<[^\s<>]{1,40}>|\[[a-z_]{1,20}\])(?:$|/)"
)
_MEASURE = r"(?i)(?:-?\d{1,3}(?:\.\d+)?(?:e-?\d+)?|true|false|none|null)$"
# Hex digits, a UUID, or a longer stretch in one case than a word is.
_CODE = r"[\da-fA-F]{16}|[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}|[a-z\d]{21}|[A-Z\d]{21}"
_CHANGE_OF_KIND = r"[a-z](?=[A-Z\d])|[A-Z](?=\d|[A-Z][a-z])|\d(?=[A-Za-z])"
_URL = r"""(https?://[^\s/?"'<>,;]{1,300})/[^\s"'<>,;()]+"""
_HOOK = r"(?i)[/.](?:(?:web)?hooks?|(?:ro)?bot|triggers?)(?![a-z])(.*)"


def is_secret_key(key: str) -> bool:
    """Whether all text that is nested under this key is a secret."""
    return _when_masked(key) not in (_Masked.IF_RANDOM, _Masked.NEVER)


def mask(key: str, value: Any) -> Any:
    """A setting's value, fit to be stored. Switches and unset values give nothing away."""
    if value is None or isinstance(value, bool) or value == "":
        return value
    if isinstance(value, int | float):
        is_password = _when_masked(key) in (_Masked.ALWAYS, _Masked.UNLESS_MEASURE)
        return MASK if is_password and _is_secret(_when_masked(key), str(value)) else value
    if not isinstance(value, dict | list | tuple):
        is_secret = _is_secret(_when_masked(key), str(value))
        return MASK if is_secret else _without_keys_near_their_names(mask_text(str(value)))
    if is_secret_key(key):
        return MASK
    if isinstance(value, dict):
        # As in a list of environment variables: {"name": "HF_TOKEN", "value": ...}.
        keys = {"value": str(value.get("name") or value.get("key") or key)}
        return {
            mask_text(str(name)): mask(keys.get(name, str(name)), inner)
            for name, inner in value.items()
        }
    # In an argument list, the item after `--token` is its value.
    flags = [v if isinstance(v, str) and re.fullmatch(r"--[\w-]+", v) else "" for v in value]
    return [mask(flag or key, item) for flag, item in zip(["", *flags], value, strict=False)]


def mask_text(text: str) -> str:
    """Mask known token formats, webhooks, the login in a URL, and secrets assigned to a key."""
    text = text.encode("utf-8", "replace").decode()
    return text if len(text) < 4 else _masked(text, _ASSIGNMENT, _REST_OF_VALUE)


def mask_file_text(text: str, *, is_code: bool) -> str:
    """As `mask_text`, but what only stands for a credential stays, as `token=None` does."""

    def is_harmless(key: str, quote: str, value: str) -> bool:
        if not quote and (is_code or (value.rstrip("}]").isdecimal() and '"' in key)):
            # A variable, or a word's number in a vocabulary.
            return True
        word = key.strip("\"':=|, \t\\").lower()
        is_prose = word in ("token", "pass", "login") and re.fullmatch(_WORD_OR_FIGURE, value)
        is_a_folder = word.endswith("pwd") and value.startswith("/")
        return bool(is_prose or is_a_folder or re.fullmatch(_NO_VALUE, value))

    text = _masked(text, _ASSIGNMENT_IN_A_FILE, _REST_IN_A_FILE, is_harmless)
    return _without_keys_near_their_names(text)


def mask_log_text(text: str) -> str:
    """For a log's own lines, where they are shown."""
    return mask_file_text(mask_text(text), is_code=False)


def has_known_token(data: bytes) -> bool:
    return bool(re.search(_KNOWN_TOKEN.encode(), data))


def _without_keys_near_their_names(text: str) -> str:
    def judged(word: re.Match[str]) -> str:
        *earlier, between = re.split(
            _NAMES_A_CREDENTIAL, text[max(word.start() - _CLOSELY, 0) : word.start()]
        )
        is_near = earlier and not re.search(_ONLY_IDENTIFIES, between) and MASK not in between
        return MASK if is_near and re.search(r"\d", word[0]) and _is_random(word[0]) else word[0]

    return _LONG_WORD.sub(judged, text) if len(text) > 20 else text


def _masked(
    text: str,
    assignment: str,
    rest_of_value: str,
    is_harmless: Callable[[str, str, str], bool] = lambda *parts: False,
) -> str:
    text = re.sub(_URL, _without_webhook, re.sub(_SECRET_TEXT, MASK, text))
    pieces, done = [], 0
    for match in re.finditer(assignment, text, re.MULTILINE):
        key, quote, value = match.groups()
        when = _Masked.ALWAYS if key.lower().endswith(("signature=", "sig=")) else _when_masked(key)
        if match.start() < done or not _is_secret(when, value) or is_harmless(key, quote, value):
            continue
        pieces += [text[done : match.end()], MASK]
        done = match.end(3)
        # A hex key has no slash in it, so what follows one is the rest of a path.
        if hex_key := re.match(r"[\da-f-]{16,}(?=/)", value):
            done = match.end() + hex_key.end()
        # Only the start of a long value was judged.
        elif rest := re.compile(rest_of_value, re.MULTILINE).match(text, done):
            done = rest.end()
    return "".join(pieces) + text[done:]


@lru_cache(maxsize=1024)
def _when_masked(key: str) -> _Masked:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", key).strip("_").lower()
    # W&B wraps each setting, as in {"password": {"value": ...}}.
    words = words.removesuffix("_value")
    if re.search(_VOCABULARY_KEY, words) or re.search(_PASS_OF_TRAINING, words):
        return _Masked.IF_RANDOM
    if re.search(_SECRET_KEY, words):
        return _Masked.UNLESS_MEASURE if re.search(_QUANTITY, words) else _Masked.ALWAYS
    if re.search(_PASSWORD_KEY, words):
        return _Masked.UNLESS_MEASURE
    if re.search(r"(?:^|_)token$", words):
        return _Masked.UNLESS_PLAIN
    return _Masked.IF_RANDOM if re.search(_POSSIBLE_KEY, words) else _Masked.NEVER


def _is_secret(when: _Masked, value: str) -> bool:
    if when in (_Masked.ALWAYS, _Masked.NEVER):
        return when is _Masked.ALWAYS
    if when is _Masked.UNLESS_MEASURE:
        return not re.match(_MEASURE, value.rstrip(")]}"))
    if when is _Masked.UNLESS_PLAIN and not re.match(_PLAIN, value):
        return True
    # What follows an "=" is another setting's value, as in sort_key=length_commit=<hash>.
    return any(map(_is_random, value.partition("=")[0].split()))


def _is_random(word: str) -> bool:
    """Capitals, small letters and digits take turns in a key far more often than in a name."""
    # A slash is part of base64, which is rich in capitals. Otherwise it starts another folder.
    if 6 * sum(map(str.isupper, word)) < len(word):
        word = word.partition("/")[0]
    changes, breaks = len(re.findall(_CHANGE_OF_KIND, word)), len(re.findall(r"[^\w+/]|_", word))
    return (
        bool(re.search(_CODE, word))
        or 16 <= len(word) <= 5 * (changes - breaks)
        or 10 <= len(word) <= 2 * (changes - breaks)
    )


def _without_webhook(url: re.Match[str]) -> str:
    """Whoever has a webhook's address can post to it, so only its host is kept."""
    hook = re.search(_HOOK, url[0])
    has_key = hook and any(map(_is_random, re.split(r"[/?&=]", hook[1])))
    return f"{url[1]}/{MASK}" if has_key or "//hooks." in url[1] else url[0]
