"""Home-made `print` lines: `Epoch [2/10] Step [40/500] loss=0.31`, `step 40 | loss 0.31`, dicts.

The step is the counter on the most frequent lines of training, or on the line that heads them.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from logbridge import Item, Source
from logbridge.syntax import ConsoleReader, console_lines

if TYPE_CHECKING:
    from logbridge_plugins.console.homemade.survey import Kind

_CAPTURES = r"(?i)\.(?:out|log|err)\b"
_WORDS = ("loss", "epoch", "step", "iter", "acc", "reward", "episode")
_PREAMBLE = ("train", "epoch", "torch", "cuda", "tensorflow", "jax", "%|")
_FULL_HEAD = 120 * 1024


class HomeMadeReader(ConsoleReader):
    """Learns from the whole log which lines are curves."""

    def read(self, source: Source) -> Iterator[Item]:
        from logbridge_plugins.console.homemade import choice, rows, survey

        found = survey.Survey(console_lines(source))
        main = choice.main_kind(found.kinds, lenient=not source.unfinished)
        on_frames = found.frames_with_values and (not main or main.on_bar or main.evaluates)
        if on_frames or (_is_overwritten(main) and _redraws(source)):
            found = survey.Survey(console_lines(source, every_frame=True), every_frame=True)
            main = choice.main_kind(found.kinds, lenient=not source.unfinished)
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
            ("lines with metrics but no place (--explain shows them)", chosen.unread_lines),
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
        if source.named:
            return True
        head = source.head_text.lower()
        # A long preamble may push every result out of the head.
        if len(source.head) > _FULL_HEAD and re.search(_CAPTURES, source.name):
            if any(word in head for word in _PREAMBLE):
                return True
        elif not any(word in head for word in _WORDS):
            return False
        from logbridge_plugins.console.homemade import choice, survey

        found = survey.Survey(self.first_lines(source))
        return found.frames_with_values or bool(choice.main_kind(found.kinds, lenient=False))


def _is_overwritten(main: "Kind | None") -> bool:
    """Whether lines are missing: there are hardly any, or only those of each epoch's last batch."""
    return not main or len(main.records) == 1 or bool(main.shape.counters and not main.counter)


def _redraws(source: Source) -> bool:
    """Whether a loop rewrites its line of results with a carriage return."""
    return bool(
        re.search(
            r"(?i)\r(?=[^\r\n|]{0,200}(?:loss|acc))(?![^\r\n]{0,200}%\|)[^\r\n]{1,400}\r[^\n]",
            source.head_text,
        )
    )
