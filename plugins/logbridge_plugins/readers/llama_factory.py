"""LLaMA-Factory `trainer_log.jsonl`: `{"current_steps": 10, "total_steps": 8660, "loss": 2.49}`.

Written by LLaMA-Factory 0.9, whose steps are the Trainer's. It renames three of the Trainer's keys
and leaves others out, so a `trainer_state.json` beside it is the richer log.
"""

from logbridge.syntax import JsonLinesReader


class LlamaFactory(JsonLinesReader):
    name = "llama-factory"
    priority = -11
    signature = ("current_steps", "total_steps", "percentage")
    trainer = True
    step_keys = ("current_steps",)
    time_keys = ("elapsed_time",)
    not_metrics = ("total_steps",)
    aliases = {
        "lr": "learning_rate",
        "accuracy": "rewards/accuracies",
        "total_tokens": "num_input_tokens_seen",
    }
