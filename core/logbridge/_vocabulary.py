"""The words by which home-made logs name their counters, clocks, splits and results.

Words break ties and choose names. What is read is decided by how numbers behave.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# In order of preference.
STEP_WORDS = _words(
    "global_step global_steps globalstep trainer_global_step train_global_step global_iter "
    "global_iteration step train_step training_step optimizer_step opt_step optim_step "
    "current_step current_steps step_num step_idx step_id iteration iter iter_num train_iter itr "
    "num_updates total_timesteps timesteps_total time_total_timesteps"
)
# These often hold a size or a length, so they count only where they rise steadily.
LOOSE_STEP_WORDS = _words(
    "steps iterations iters it update updates timestep timesteps env_step env_steps train_steps "
    "batch batch_idx batch_index batch_id batch_num minibatch minibatches"
)
EPOCH_WORDS = _words(
    "global_epoch global_episode global_round epoch epochs train_epoch current_epoch epoch_num "
    "epoch_idx epoca época epoche époque ep round episode generation"
)
COUNTER_WORDS = frozenset(STEP_WORDS + LOOSE_STEP_WORDS + EPOCH_WORDS)
_NO_COUNTER = 1000
RANK_WORDS = _words("rank global_rank local_rank")
# Numbers that say which one, and never how much.
ID_WORDS = frozenset((*RANK_WORDS, *_words("v_num pid seed line lineno fold trial")))

DATE_WORDS = _words("timestamp datetime date_time time_stamp date created_at logged_at asctime")
ELAPSED_WORDS = _words(
    "elapsed elapsed_time time_elapsed time_time_elapsed total_elapsed uptime time_total "
    "total_time relative_time cumulative_time wall_time walltime wall_clock wallclock"
)
# These may as well hold the time that one step took.
LOOSE_CLOCK_WORDS = _words("time ts t runtime wall unix_time")
CLOCK_WORDS = DATE_WORDS + ELAPSED_WORDS + LOOSE_CLOCK_WORDS
LOG_CLOCK = "log clock"
"""The key for the seconds since a console log's first stamp, where stamps have no year."""
_UNITS = {
    **dict.fromkeys(_words("s sec secs seconds utc iso unix"), 1.0),
    **dict.fromkeys(_words("m min mins minutes"), 60.0),
    **dict.fromkeys(_words("h hr hrs hours"), 3600.0),
    "ms": 1e-3,
    "us": 1e-6,
    "ns": 1e-9,
}

SPLITS = {
    **dict.fromkeys(_words("train training"), "train"),
    **dict.fromkeys(_words("val valid validation eval"), "eval"),
    "test": "test",
}
DECORATION = frozenset(_words("percentage remaining_time eta eta_seconds"))
NAME_WORDS = _words("metric metric_name tag key name variable")
VALUE_WORDS = _words("value metric_value scalar val")
RUN_WORDS = _words("run run_name run_id")
SETTINGS_WORDS = frozenset(_words("config cfg args hparams hyperparameters hyperparams settings"))

_METRIC = (
    r"(?:^|_)(?:loss(?:es)?|acc\d*|accuracy|rew|rewards?|lr|learning_rate|ppl|perplexity|auc|f1|bleu"
    r"|wer|mse|rmse|mae|m?iou|m_?ap\d*|dice|psnr|top\d|grad_norm|nll|elbo|kl)(?:_|$)"
)
# A server or a listing may have these too, so they alone make no training log.
_LOOSE_RESULT = (
    r"loss|accura|score|reward|precision|recall|ssim|entropy"
    r"|(?:^|_)(?:err|error|cost|return|prec|bp[bcd]|cer|rouge|ndcg|hr|mrr|fid|auroc)(?![a-z])"
)
_RATE = r"(?:^|_)(?:l_?r\d*|learning_?rate)(?:_|$)"
_USUAL_SETTING = (
    r"lr\d?|learning_?rate|batch_?size|bs|n?epochs|max_(?:epoch|steps|iters?)|weight_decay|wd"
    r"|momentum|dropout|seed"
)
_DATA = (
    r"(?:^|_)(?:text|prompt|messages|conversations|instruction|question|answer|completion|response"
    r"|input|output|sentence\d?|labels?|target|id|ids|idx|tokens|image|caption|file_?name|class)$"
)
# These rise too, but count what was consumed.
_TOTAL = (
    r"sample|token|example|episodes|image|img|word|seen|sec|time(?!_?step)|elapsed|flo|byte|mem"
    r"|size|_count|(?:^|_)(?:sen|id|pid)$|^total_(?!.*(?:step|it|update|frame|batch|interact))"
)
_SPEED = r"runtime|speed|throughput|(?:^|_)(?:[ftsw]ps|s_it|s|sec|seconds?)$"
_BEST = r"best|improv|decreased|increased|(?:^|_)(?:max|min|highest|lowest)(?:imum)?(?:_|$)"
_SPLIT_FORMS = r"(?i)(?:(val)idat|(eval)uat|(test)|(train))(?:e|ed|ing|ion|set)|(dev|vali)"
# These say that a list holds a log, and nothing of what is in it.
_HISTORY = r"(?:^|_)(?:hist(?:ory|ories)?|curves?|logs?|progress|trace|per_epoch|over_time)(?:_|$)"
_WRAPPERS = frozenset(
    _words(
        "history histories hist curve curves log logs metric metrics result results stats "
        "statistics data records rows entries series progress learning all full per by level list "
        "step steps epoch epochs batch batches iter iters iteration iterations episode episodes "
        "round rounds payload record evals evaluations"
    )
)
# These say where logs are kept, and nothing of which training they are.
LOG_FOLDERS = frozenset(_words("log logs logdir logging tb tf tensorboard events lightning"))
STORAGE = LOG_FOLDERS | frozenset(
    _words(
        "runs summaries csv output outputs results metrics history checkpoints ckpt artifacts files"
    )
)
_OF_ANY_JOB = frozenset(
    _words(
        "slurm job run out nohup stdout stderr console trainer state rate json wandb summary "
        "checkpoint saved"
    )
)
_NO_CURVE = (
    r"(?:^|_)(?:y(?:_true|_pred|_test|_val|_score)\w*|preds?|predictions?|predicted|labels?|targets"
    r"|true|truths?|actuals?|prob(?:s|as?|abilities)|logits|confusion|conf_mat\w*|cm|matrix|weights"
    r"|biases|embeddings?|importances?|indices|ids|support|report|shape|pr_curve|roc)(?:_\d+)?$|^confusion_mat"
)
_BY_CLASS = (
    r"(?:^|_)(?:class(?:es|wise)?|per_(?!epoch|step|ep|iter|batch|round|sec|gen|update"
    r"|fold|seed|run)[a-z]+)(?:_|$)"
)
_RUN = (
    r"(?:^|_)(?:run|fold|seed|trial|task|model|method|algo(?:rithm)?|variant|exp(?:eriment)?"
    r"|optimizer|arch(?:itecture)?|repeat|rep)(?:_(?:name|id|idx|index|num|no|type))?$|^name$"
)
_CHECKPOINT = (
    r"(?i)(?<![a-z])(?:checkpoint|ckpt|step|iter|epoch|model(?=_\d+\.))[-_ =]?(\d{1,15})"
    r"(?:\.[a-z]\w+|/)?$"
)
_LOWER = (
    r"loss|^(?:err(?:or)?s?\d*|ppl|perplexity|[wc]er|r?ms[el]e?|map?e|nll|fid|bp[bcd]|cost|lpips"
    r"|brier)$"
)
_HIGHER = (
    r"accura|reward|precision|recall|^(?:acc\d*|f1|aucs?|auroc|bleu\d*|rouge\w*|m?iou|m?ap\d*"
    r"|dice|psnr|ssim|ndcg|mrr|returns?|r2|success)$"
)
_SPAN = r"(?:^|_)(?:av(?:g|e|erage)?|mean|running|total|current|epoch|step|batch)(?=_|$)"
_WEIGHS = r"(?:^|_)(?:lambda|weight|w|alpha|beta|coef|target|max|min|init|tol|thresh\w*)_"
_PART = (
    r"^(?:total|gen(?:erator)?|disc(?:riminator)?|g|d|actor|critic|policy|recon\w*|mean|std|avg)$"
    r"|^column_\d+$"
)
# What may stand before a counter's name without changing its meaning, as in `End of epoch`.
COUNTER_LEAD = (
    r"(?i)(?:start|begin|end|finish|complet|runn|curr?|this|now|mini|global|done)\w*|of|\W+"
)
COUNTER_AS_MEASURE = r"(?i)/|\b(?:best|last|per|max|total|num|warm|next|time|mean|av[eg])|s$"
NO_HEADING = r"(?i)[/\\]|\b(?:load|read|sav|creat|build|prepar|done|finish|complet|improv|best)"
# Quick tests of raw text, which spare most files in a folder a closer look.
RESULT_IN_TEXT = r"(?:oss|cc|uracy|eward|auc|rmse|timesteps)[^\w\n]{1,24}\d"
IN_A_TRAINING_LOG = r"loss|epoch|step|iter|acc|reward|episode|batch|train|round|val|\bep\b"
OF_A_TRAINING_JOB = r"train|epoch|torch|cuda|tensorflow|jax|%\|"
BEFORE_A_WINDOW = "last|past|top|first|per"
TIME_LEFT = ("eta", "remaining", "remain", "left")
OF_THE_WHOLE_RUN = r"(?i)lr\b|learning.?rate|best|grad|mem|elapsed"
TRAINING_IS_DONE = (
    r"(?i)\btraining (?:has |is )?(?:complete|finish|done|ended)|\b(?:finished|completed) training"
)
COUNTING_LINE = r"(?i)\W{0,9}(?:epoch|step|iter|iteration|episode)\W{1,3}\d+ ?(?:[/|,:\]]|\w.*\d)"
TRACKERS_CHATTER = r"\W{0,9}(?:wandb:|COMET [A-Z]+:|neptune\]|ClearML |swanlab:)"
BEFORE_A_SETTING = r"(?i)^.*\b(?:with|using|trying|running) "
# These begin a message, and look like the key of a pair.
NO_SETTING = frozenset(_words("warning error info note hint usage wandb http https file"))
_RESUMED = (
    r"(?i)^(?!.*(?:\b(?:no|not|cannot|failed|unable) |n't |from scratch))"
    r"(?:.*\bresum(?:ed\b|ing\b|e from|e training)"
    r"|(?!.*pre-?trained).*\b(?:restor(?:ed|ing)\b|loaded checkpoint))"
)


@lru_cache(maxsize=4096)
def plain(key: str) -> str:
    """`Global Step`, `globalStep` and `_global_step` in one spelling."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", key).strip("_").lower()


@lru_cache(maxsize=4096)
def clock_word(key: str) -> tuple[str, float]:
    """A key less its unit, and the seconds in that unit: `elapsed (min)` gives 60."""
    stem, _, unit = plain(key).rpartition("_")
    return (stem, _UNITS[unit]) if stem and unit in _UNITS else (plain(key), 1.0)


@lru_cache(maxsize=4096)
def split_of(key: str) -> tuple[str, str] | None:
    """`val_loss` as ("eval", "loss"). A result may have its split last, as in `Loss/val`."""
    last = re.fullmatch(r"(.+?)[_/.: -]+([A-Za-z]+)", key, re.DOTALL)
    match = re.fullmatch(
        r"([A-Z]?[a-z]+|[A-Z]+)(?:[_/.: -]+|(?<=[a-z])(?=[A-Z]))(.+)", key, re.DOTALL
    )
    if match and match[1].lower() in SPLITS:
        return SPLITS[match[1].lower()], match[2]
    is_last = last and last[2].lower() in SPLITS and ends_in_a_result(last[1])
    return (SPLITS[last[2].lower()], last[1]) if last and is_last else None


@lru_cache(maxsize=4096)
def key_kind(key: str) -> str:
    """What a key usually means: step, count, epoch, clock, train, eval, test or metric; else "".

    A count, such as `batch`, may as well be a size.
    """
    word = plain(key)
    if word in STEP_WORDS:
        return "step"
    if word in COUNTER_WORDS:
        return "epoch" if word in EPOCH_WORDS else "count"
    if clock_word(key)[0] in CLOCK_WORDS or word in DECORATION:
        return "clock"
    return SPLITS.get(word) or ("metric" if is_metric(word) else "")


def _has(pattern: str) -> Callable[[str], bool]:
    return lru_cache(maxsize=4096)(lambda key: bool(re.search(pattern, plain(key))))


is_metric = _has(_METRIC)
is_data = _has(_DATA)
is_loss = _has("loss")
is_reward = _has("reward|return")
is_learning_rate = _has(_RATE)
is_total = _has(_TOTAL)
is_notice = _has(r"(?:^|_)(?:sav|load|resum|restor|checkpoint|ckpt)")
says_best = _has(_BEST)
names_a_history = _has(_HISTORY)
is_by_class = _has(_BY_CLASS)
is_by_fold = _has(r"(?:^|_)(?:folds?|cv|final|seeds?)(?:_[a-z]|$)")
names_a_copy = _has(r"^(?:copy|backups?|bak|old|final|latest|last|best)$")
names_a_run = _has(_RUN)
names_an_example = _has(r"(?:^|_)(?:id|label|target|class|pred|prediction|y_true|y_pred)$")
names_a_data_set = _has(r"^d?(?:train|training|val|valid|validation|eval|test)_?\d*$")
is_part_of_a_model = _has(_PART)
is_anonymous = _has(r"^(?:values?|y|data|history)$")
is_axis_of_a_plot = _has(r"^(?:fpr|tpr|thresholds?|bins|bin_edges)$")
is_numbered_run = _has(r"^(?:run|fold|seed|trial|task|model|split|exp|experiment)_?\d+$")
is_no_curve = _has(_NO_CURVE)
is_usual_setting = _has(f"^(?:{_USUAL_SETTING})$")
is_hyperparameter = _has(f"(?:^|_)(?:{_USUAL_SETTING})$|^lr_[a-z]$")
is_length = _has(
    r"(?:^|_)(?:n?epochs|(?:max|total|num|n)_?(?:train(?:ing)?_)?(?:epoch|step|iter|iteration)s?)$"
)
is_of_a_launch = _has(
    r"resum|restor|checkpoint|ckpt|pretrain|weights$|load|^start|^init_from|^(?:global_)?step$"
    r"|^epoch$|(?:^|_)(?:dir|path|file|out|output|url|addr|port|host|hostname|nodes?|rank|gpus?"
    r"|devices?|cuda|workers|job|id|pid|run|name|time|timestamp|date|best|last|current|slurm)(?:_|$)"
)
is_of_a_resume = _has(
    r"resum|restor|continue|checkpoint|ckpt|^load|^start|^init_from|rdzv|(?:^|_)(?:port|addr)$"
)
announces_settings = _has(
    r"(?:^|_)(?:namespace|arguments?|args|configs?|configuration|cfg|options|opts?|settings|flags"
    r"|h?params|(?:hyper_?)?parameters|hyperparams|hyp)(?:_|$)"
)
_is_loose_result = _has(_LOOSE_RESULT)


@lru_cache(maxsize=4096)
def is_result(key: str) -> bool:
    """A loss or a score, as against a learning rate, a size or a time."""
    # `costs` names a list of them, but `a pencil costs` is prose.
    known = (
        is_metric(key)
        or _is_loose_result(key if " " in key else key.removesuffix("s"))
        or is_loss(key)
    )
    return known and not (is_learning_rate(key) or is_time(key))


@lru_cache(maxsize=4096)
def ends_in_a_result(key: str) -> bool:
    """As `val_loss` and `acc@1` do, and `loss_weight` does not."""
    last = [word for word in plain(key).split("_") if not word.isdecimal()][-1:]
    return bool(last) and is_result(last[0]) and not re.search(_WEIGHS, plain(key))


def lower_is_better(key: str) -> bool | None:
    """By the last word that tells: `reward_loss` is a loss, and so is `fid_score`."""
    for word in reversed(plain(key).split("_")):
        if re.search(_LOWER, word) or re.search(_HIGHER, word):
            return bool(re.search(_LOWER, word))
    return False if "score" in key.lower() else None


def usual_meaning(key: str) -> str:
    """One word for `lr`, `optim.lr` and `Learning rate`; empty unless it is a usual setting."""
    word = plain(key.rpartition(".")[2]).replace("_", "")
    known = is_usual_setting(key.rpartition(".")[2])
    return {"learningrate": "lr", "bs": "batchsize", "wd": "weightdecay"}.get(word, word) * known


@lru_cache(maxsize=4096)
def tells_of_training(key: str) -> bool:
    """A server or a listing may well have a `cost`, an `error` or a `return`, but no `val_loss`."""
    has_split = bool(split_word(key)) and not is_speed(key)
    return is_metric(key) or is_loss(key) or "accuracy" in key.lower() or has_split


@lru_cache(maxsize=4096)
def may_count(key: str) -> bool:
    """Whether a key of no usual name could be a counter: it is no result, total or id."""
    known = key_kind(key) or is_result(key) or is_total(key)
    return not known and plain(key) not in ID_WORDS and not split_of(key)


@lru_cache(maxsize=4096)
def is_time(key: str) -> bool:
    return key_kind(key) == "clock" or bool(re.search(r"(?:^|_)time(?:_|$)|duration", plain(key)))


@lru_cache(maxsize=4096)
def is_speed(key: str) -> bool:
    """A time, or so many a second: it tells of the machine, and not of the model."""
    return is_time(key) or bool(re.search(_SPEED, plain(key)))


def with_split(key: str, split: str) -> str:
    """The key as the host knows one of that split, unless it is of the whole run."""
    if not split or split_word(key) or re.match(OF_THE_WHOLE_RUN, key):
        return key
    if key_kind(key) == "clock" and not (key.lower() == "time" and names_evaluation(split)):
        return key
    return f"{split} {key}"


@lru_cache(maxsize=4096)
def split_word(text: str) -> str:
    """The last word of the text that names a split, as a key may begin: `val` for `Validating`."""
    for word in reversed(re.findall(r"[^\W\d_]+", text)):
        if word.lower() in SPLITS:
            return str(word)
        if form := re.fullmatch(_SPLIT_FORMS, word):
            return "val" if form[5] else form[form.lastindex or 0]
    return ""


@lru_cache(maxsize=4096)
def names_evaluation(text: str) -> bool:
    return SPLITS.get(split_word(text).lower()) in ("eval", "test")


@lru_cache(maxsize=4096)
def without_split(key: str) -> str:
    return "_".join(
        word for word in plain(key).split("_") if not split_word(word) or word == "trained"
    )


@lru_cache(maxsize=4096)
def is_wrapper(key: str) -> bool:
    """A key such as `history` or `val_logs`, which names no metric and no run."""
    return set(without_split(key).split("_")) <= _WRAPPERS | {""}


@lru_cache(maxsize=4096)
def is_filler(word: str) -> bool:
    """Whether a word of a path could stand in that of any training."""
    of_any_log = word in STORAGE or word in _OF_ANY_JOB or is_wrapper(word)
    return of_any_log or is_result(word) or is_metric(word)


def counts_launches(word: str) -> bool:
    """Whether a number after this word of a path says which launch it is."""
    is_serial = word in ("version", "part", "launch", "attempt", "restart", "resume", "resumed")
    return is_serial or (is_filler(word) and not is_metric(word))


def names_a_log(file_name: str) -> bool:
    if is_no_curve(file_name):
        return False
    told = names_a_history(file_name) or is_result(file_name) or is_metric(file_name)
    return told or bool(
        re.search(r"train(?:ing)_|metric|evaluations|hist|return", file_name.lower())
    )


def metric_in(file_name: str) -> str:
    """`loss` for `losses` and for `loss_history`."""
    found = [word for word in plain(file_name).split("_") if is_result(word)]
    return (
        {"losses": "loss", "accuracies": "accuracy"}.get(found[0], found[0])
        if len(found) == 1
        else ""
    )


def leads_a_step(word: str) -> bool:
    """As `epoch` in `epoch_3`, and `checkpoint` in `checkpoint-200`."""
    return plain(word) in (*COUNTER_WORDS, "checkpoint", "ckpt", "gen")


@lru_cache(maxsize=4096)
def counter_rank(key: str) -> int:
    """Lower for a counter that is preferred. `eval_steps` and `episodes` count lists too."""
    ranked = STEP_WORDS + LOOSE_STEP_WORDS + EPOCH_WORDS
    if (word := plain(key)) in ranked:
        return ranked.index(word)
    parts = [
        part
        for part in word.split("_")
        if part not in ("list", "history", "log", "numbers", "num", "idx")
    ]
    last = parts[-1] if parts and not (says_best(key) or "per" in parts) else ""
    for spelling in (last, last.removesuffix("s"), {"x": "step", "gen": "generation"}.get(word)):
        if spelling and spelling in ranked:
            return len(ranked) + ranked.index(spelling)
    return _NO_COUNTER


def counts_something(key: str) -> bool:
    return counter_rank(key) < _NO_COUNTER


def says_resumed(line: str) -> bool:
    # The full expression goes through the line several times.
    return bool(re.search("res[ut]|loaded ch", line.casefold()) and re.search(_RESUMED, line))


def checkpoint_step(text: str) -> int | None:
    """200 for `out/checkpoint-200`, `step_200` and `model_epoch_200.pt`."""
    match = re.search(_CHECKPOINT, text[-80:])
    return int(match[1]) if match else None


@lru_cache(maxsize=4096)
def metric_of(key: str) -> str:
    """`loss` for `Train Loss`, `avg_loss` and `loss_step`, which differ only in their span."""
    stem = re.sub(_SPAN, "_", without_split(key)).strip("_")
    return stem.replace("accuracy", "acc").replace("losses", "loss")
