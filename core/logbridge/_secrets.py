"""Masks credentials in settings and other text on its way to a tracker or a report."""

from __future__ import annotations

import re
from typing import Any

MASK = "***"

_SECRET_KEY = (
    r"(?:^|_)(?:secrets?|pwd|credentials?|authorization|auth|cookie|webhook(?:_url)?|dsn"
    r"|connection_string|(?:hf|auth|api|access)?token|(?:db|pg|mysql|redis|smtp|ftp|proxy|user)_pass"
    r"|(?:access|private|account|license|signing|wandb|openai|comet|neptune)_?keys?(?:_id)?)$"
    r"|(?:^|_)(?:secret|api_?keys?|(?:hf|hub|auth|api|access)_token)(?:_|$)"
    r"|password|passwd|passphrase"
)
# Tokenizer settings end in "token" too, and are worth keeping.
_VOCABULARY_KEY = (
    r"(?:^|_)(?:bos|eos|eot|pad|unk|sep|cls|mask|image|video|audio|start|end|stop|special|per"
    r"|placeholder|instance|class|modifier|initializer)_token$"
)
_SECRET_TEXT = (
    r"(?<=://)(?:[^\s/@:]{0,256}:(?!\d+/)\S{1,512}|[^\s/]{1,512})(?=@)"
    r"|\b(?:(?:hf_|sk-)[A-Za-z0-9]{20,}|sk-(?:proj|ant|or|svcacct|admin)-[\w-]{20,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,}|wandb_v1_\w{20,}"
    r"|dapi[0-9a-f]{32}|eyJ[\w-]{10,2000}\.[\w-]{10,}\.[\w-]+)"
    r"|(?:(?<=Bearer )|(?<=: Basic ))[\w.~+/=-]{8,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\s\S]*"
)
_ASSIGNMENT = (
    r"""(?<![\w-])(--[\w-]{1,64} +|[\w-]{1,64}["']?(?: ?= ?|: ?))(["']?)"""
    r"""(?=((?<=")[^"]{1,512}|(?<=')[^']{1,512}|[^\s&;,"']{1,512}))"""
)


def is_secret_key(key: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", key).strip("_").lower()
    return bool(re.search(_SECRET_KEY, words)) and not re.search(_VOCABULARY_KEY, words)


def mask_text(text: str) -> str:
    """Mask known token formats, the login in a URL, and values assigned to a secret's name."""
    text = text.encode("utf-8", "replace").decode()
    if len(text) < 8:
        return text
    text = re.sub(_SECRET_TEXT, MASK, text)
    pieces, done = [], 0
    for match in re.finditer(_ASSIGNMENT, text):
        signed = match[1].lower().endswith(("signature=", "sig="))
        if match.start() >= done and (signed or is_secret_key(match[1])):
            pieces += [text[done : match.end()], MASK]
            done = match.end(3)
    return "".join(pieces) + text[done:]


def mask(key: str, value: Any) -> Any:
    """A setting's value, fit to be stored. Switches and unset values give nothing away."""
    if value is None or isinstance(value, bool) or value == "":
        return value
    is_count = isinstance(value, int | float) and key.lower().endswith("token")
    if is_secret_key(key) and not is_count:
        return MASK
    if isinstance(value, dict):
        # As in a list of environment variables: {"name": "HF_TOKEN", "value": ...}.
        if "value" in value and is_secret_key(str(value.get("name") or value.get("key"))):
            value = value | {"value": MASK}
        return {mask_text(str(name)): mask(str(name), inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        # In an argument list, the item after `--token` is its value.
        flags = [v if isinstance(v, str) and re.fullmatch(r"--[\w-]+", v) else "" for v in value]
        return [mask(before, item) for before, item in zip(["", *flags], value, strict=False)]
    return value if isinstance(value, int | float) else mask_text(str(value))
