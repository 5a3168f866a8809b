"""Home-made `print` lines: `Epoch [2/10] Step [40/500] loss=0.31`, `step 40 | loss 0.31`, dicts.

The step is the counter on the most frequent lines of training, or on the line that heads them.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Source
from logbridge.syntax import ConsoleReader, console_lines

_DOCUMENTS = (
    r"(?i)\.(?:md|rst|tex|html?|xml|ipynb|jsonl?|ya?ml|toml|ini|cfg|csv|tsv|pyi?|sh|sbatch|slurm"
    r"|[ch](?:pp)?|cu|[jt]s|java|go|rs|lua|r|m|diff|patch)$"
)
_CAPTURES = r"(?i)\.(?:out|log|err)\b"
_WORDS = ("loss", "epoch", "step", "iter", "acc", "reward", "episode")
_FULL_HEAD = 120 * 1024


class HomeMadeReader(ConsoleReader):
    """Learns from the whole log which lines are curves."""

    def read(self, source: Source) -> Iterator[Item]:
        from logbridge_plugins.console.homemade import choice, rows, survey

        found = survey.Survey(console_lines(source))
        main = choice.main_kind(found.kinds, lenient=True)
        on_frames = found.frames_with_values and (not main or main.on_bar or main.evaluates)
        if on_frames or (_redraws(source) and not (main and len(main.records) > 1)):
            found = survey.Survey(console_lines(source, every_frame=True), every_frame=True)
            main = choice.main_kind(found.kinds, lenient=True)
        if main is None:
            return
        chosen = choice.choose(found.kinds, main)
        if any(kind.on_bar for kind in chosen.curves):
            source.warn("some values are those a progress bar showed: sampled, and maybe smoothed")
        if found.overflowed:
            source.warn("it has too many kinds of line, and later ones are left out; try a pattern")
        for what, count in (
            ("lines that another rank printed too", found.other_ranks),
            ("progress lines of an evaluation", chosen.progress_lines),
        ):
            if count:
                source.leave_out(what, count)
        yield from rows.items(found, chosen, source)


class Generic(HomeMadeReader):
    name = "console"
    priority = -70
    generic = True

    def detect(self, source: Source) -> bool:
        if not source.head_text.strip():
            return False
        if source.named or (len(source.head) > _FULL_HEAD and re.search(_CAPTURES, source.name)):
            return True
        head = source.head_text.lower()
        if re.search(_DOCUMENTS, source.name) or not any(word in head for word in _WORDS):
            return False
        from logbridge_plugins.console.homemade import choice, survey

        found = survey.Survey(self.first_lines(source))
        return found.frames_with_values or bool(choice.main_kind(found.kinds, lenient=False))


def _redraws(source: Source) -> bool:
    """Whether a loop rewrites its line of results with a carriage return."""
    return bool(
        re.search(r"(?i)\r[^\r\n]{0,200}(?:loss|acc)[^\r\n]{1,200}\r[^\n]", source.head_text)
    )
