"""Keeps the credentials in carried logs, texts and files from reaching a tracker.

A log or a text is for reading, and is masked. Any other file may be for a program, which a mask
would break unseen, so it is left out and named.
"""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from logbridge._attachment import Attachment, label_of
from logbridge._content import Spool, is_at_hand, opened
from logbridge._report import listed
from logbridge._runs.draft import ParsedLog
from logbridge._secrets import has_known_token, is_secret_key, mask_file_text
from logbridge._source.compression import compression_of, decompressing

_WITHHELD = "they hold credentials"
_CONSOLE = "output.log"
_BLOCK = 2**20
_LONGEST_BLOCK = 16 * _BLOCK
# Larger ones are weights and data. A small one may be a pickle of the training's arguments.
_LARGEST_BINARY = 16 * 2**20
_ONE_DIGIT = str.maketrans("0123456789", "1" * 10)
_CODE = r"(?i)\.(?:py|pyi|ipynb|r|jl|js|ts|java|scala|go|rs|c|cc|cpp|cu|h|hpp|m|lua)$"


def screen_attachments(log: ParsedLog, *, may_download: bool) -> None:
    if log.input.options.unmasked:
        return
    masked: list[str] = []
    withheld: list[str] = []
    for draft in log.drafts:
        kept = []
        for each in draft.run.attachments:
            is_searched = each.kind in ("log", "text", "tables", "files", "system")
            can_read = may_download or is_at_hand(each.content)
            safe = _screened(each) if is_searched and can_read else each
            if safe is None:
                withheld.append(label_of(each))
                draft.left_behind[each.kind, _WITHHELD] += 1
                what = f"{each.kind} ({_WITHHELD})"
                log.report.left_out[what] = log.report.left_out.get(what, 0) + 1
            else:
                kept.append(safe)
                masked += [label_of(each)] * (safe is not each)
        if draft.run.attachments:
            draft.run = replace(draft.run, attachments=kept)
            draft.report.attachments = dict(Counter(each.kind for each in kept))
    way_out = "--unmasked carries them as they are"
    if masked:
        log.report.warnings.append(f"credentials are masked in {listed(masked)}; {way_out}")
    if withheld:
        log.report.warnings.append(f"left out for their credentials: {listed(withheld)}; {way_out}")


def _screened(attachment: Attachment) -> Attachment | None:
    """The attachment itself if it is clean, else a masked copy, or None."""
    content = attachment.content
    with opened(content) as stream:
        start = stream.read(1024)
    is_compressed = bool(_compression(attachment, start))
    if _is_binary(start) and not (is_compressed or _is_utf_16(start) or attachment.kind == "log"):
        is_small = content.size <= _LARGEST_BINARY
        return None if is_small and has_known_token(content.read()) else attachment
    is_code = bool(re.search(_CODE, attachment.key))
    if not is_code and _is_named_for_a_credential(attachment):
        return None
    try:
        if all(_masked(text, is_code) == text for text in _blocks(attachment)):
            return attachment
    except EOFError:
        # A compressed log that was cut off, and is clean as far as it goes.
        return attachment
    is_plain_text = not is_compressed and b"\0" not in start and not start.startswith(b"PK")
    is_for_reading = attachment.kind in ("log", "text") or attachment.key == _CONSOLE
    if not (is_for_reading and is_plain_text):
        return None
    spool = Spool()
    masked = (_masked(text, is_code) for text in _blocks(attachment))
    parts = [spool.add(text.encode("latin-1")) for text in masked]
    return replace(attachment, content=parts[0].part(0, sum(part.size for part in parts)))


def _masked(text: str, is_code: bool) -> str:
    """Most lines of a log differ only in their digits, so one of each is searched first."""
    lines = text.translate(_ONE_DIGIT).splitlines(keepends=True)
    firsts = dict(zip(reversed(lines), reversed(range(len(lines))), strict=True)).values()
    # A value's key may stand a few lines above it.
    chosen = sorted({max(at - above, 0) for at in firsts for above in range(4)})
    sample = "".join(lines[at] for at in chosen)
    if 2 * len(sample) < len(text) and mask_file_text(sample, is_code=is_code) == sample:
        return text
    return mask_file_text(text, is_code=is_code)


def _compression(attachment: Attachment, start: bytes) -> str | None:
    """Other compressed files are data, which would take long to search."""
    is_a_log = attachment.kind == "log" or re.search(r"\.(?:log|out|err)\.\w+$", attachment.key)
    return compression_of(start) if is_a_log else None


def _is_named_for_a_credential(attachment: Attachment) -> bool:
    """As `.pgpass` and `wandb_key.txt` are, in which nothing else says what the value is."""
    name = attachment.key.rpartition("/")[2].lstrip(".").partition(".")[0]
    return attachment.kind == "files" and 0 < attachment.content.size < 4096 and is_secret_key(name)


def _is_binary(start: bytes) -> bool:
    """One compressed file in fifty has no NUL in its first KiB, but each has many control bytes."""
    return b"\0" in start or len(re.findall(rb"[\x01-\x06\x0e-\x1a]", start)) > 32


def _is_utf_16(start: bytes) -> bool:
    return start.startswith((b"\xff\xfe", b"\xfe\xff"))


def _blocks(attachment: Attachment) -> Iterator[str]:
    """Whole lines. Read as Latin-1, every byte that is not masked is written back as it was."""
    with opened(attachment.content) as stream:
        start = stream.peek(8)
        module = _compression(attachment, start)
        with decompressing(stream, module) as plain:
            encoding = "utf-16" if _is_utf_16(start) else "latin-1"
            text = io.TextIOWrapper(plain, encoding, "replace", newline="")
            while block := text.read(_BLOCK) + text.readline(_LONGEST_BLOCK):
                # A private key takes many lines.
                if block.rfind("-----BEGIN") > block.rfind("-----END"):
                    block += text.read(2**14) + text.readline(_LONGEST_BLOCK)
                yield block
