"""XGBoost, `[7]\\ttrain-rmse:7.10\\tvalid-rmse:7.08`, and LightGBM, `[50]\\tvalid_0's auc: 0.768`.

Written by their Python and R packages, and by LightGBM's command line (`Iteration:1, valid_1 auc
: 0.77`). The step is the boosting round as printed. After early stopping the best round is echoed.
"""

import re
from collections.abc import Iterator

from logbridge import Facts, Item, Source
from logbridge.syntax import ConsoleReader, console_lines, key_kind, number


class _Boosting(ConsoleReader):
    field: str
    """A key, its value and, after cross-validation, its standard deviation."""

    def read(self, source: Source) -> Iterator[Item]:
        match, find_fields = re.compile(self.line).match, re.compile(self.field).findall
        echo = False
        for line in console_lines(source):
            if found := match(line.text):
                values: dict[str, str] = {}
                for key, value, deviation in find_fields(line.text, found.end()):
                    # The host knows `valid l1` for a split, but not `valid's l1`.
                    key = key.replace("'s ", " ") if key_kind(key.partition("'")[0]) else key
                    values |= {key: value} | ({f"{key}-std": deviation} if deviation else {})
                if echo:
                    best = {f"best {key}": value for key, value in values.items()}
                    yield Facts(results={"best round": int(found["step"]), **_numbers(best)})
                elif values:
                    yield line.row(found["step"], values)
                elif not source.unfinished:
                    source.skip("it holds no values")
            echo = not found and bool(
                re.search(r"(?i)best iteration(?: round)?(?: is)?:$", line.text)
            )


def _numbers(values: dict[str, str]) -> dict[str, float | None]:
    return {key: number(value) for key, value in values.items()}


_VALUE = r"(-?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf))"


class XgBoost(_Boosting):
    name = "xgboost-console"
    priority = -42
    framework = "xgboost"
    clue = r"\](?:\s{1,9}|#011)\w{1,80}-"
    line = r"\[(?P<step>\d{1,18})\](?:\s+|#011)(?=[\w.]{1,80}-[^\s:]{1,80}:[-\dni])"
    field = rf"(?<![\w.@-])([\w.@-]{{1,160}}):{_VALUE}(?:[+±]{_VALUE})?"


class LightGbm(_Boosting):
    name = "lightgbm-console"
    priority = -43
    framework = "lightgbm"
    clue = r"'s [^:\n]{1,80}: ?[-\d]|Iteration:\d"
    line = (
        r"(?:\[(?=\d+\]:?\s+[^\t:]{1,80}'s )|Iteration:(?=\d+, \S+ \S+ : ))"
        r"(?P<step>\d{1,18})(?:\]:?|,)\s+"
    )
    field = rf"(?<!\S)(\S{{1,80}}(?: \S{{1,80}}){{1,2}}?) ?: ?{_VALUE}(?: ?\+ ?{_VALUE})?"
