"""The fields that logbridge uses of W&B's `Record`, numbered as in wandb_internal.proto.

Importing the SDK for them would take seconds, and reading a run file should not need it at all.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_ITEM = "string key 1, string* nested_key 2, string value_json 16"
_MESSAGES = {
    "Item": _ITEM,
    # The typed values of version 1, of which an item has one.
    "Cell": _ITEM + ", int32 none 3, bool boolean 4, sint64 integer 5, double number 6, "
    "string text 7, string json 8",
    "Changes": "Item* update 1, Item* remove 2",
    "Step": "int64 num 1",
    "History": "Cell* item 1, Step step 2",
    "Time": "int64 seconds 1, int32 nanos 2",
    "Run": "string run_id 1, string entity 2, string project 3, Changes config 4, "
    "Changes summary 5, string run_group 6, string job_type 7, string display_name 8, "
    "string notes 9, string* tags 10, string sweep_id 12, Time start_time 17, bool resume 24",
    "Options": "bool step_sync 1, bool hidden 2, bool defined 3",
    "Summaries": "bool min 1, bool max 2, bool mean 3, bool best 4, bool last 5, bool none 6, "
    "bool copy 7, bool first 8",
    "Metric": "string name 1, string glob_name 2, string step_metric 4, Options options 6, "
    "Summaries summary 7, int32 goal 8",
    "File": "string path 1, int32 policy 2",
    "Files": "File* files 1",
    "Exit": "int32 exit_code 1, int32 runtime 2, bool not_complete 3",
    "Stats": "Time timestamp 2, Item* item 3",
    "Output": "int32 output_type 1, bytes line 3",
    "Entry": "string path 1, string digest 2, int64 size 4, string local_path 6, bool skip_cache 8",
    "Entries": "int32 version 1, string storage_policy 2, Item* storage_policy_config 3, "
    "Entry* contents 4",
    "Artifact": "string run_id 1, string project 2, string entity 3, string type 4, string name 5, "
    "string digest 6, string* aliases 11, Entries manifest 12, bool finalize 14, "
    "string client_id 15, string sequence_client_id 16",
    "Control": "string mailbox_slot 4",
    "Record": "History history 2, Changes summary 3, Output output 4, Changes config 5, "
    "Files files 6, Stats stats 7, Artifact artifact 8, Metric metric 12, "
    "Output output_raw 13, Control control 16, Run run 17, Exit exit 18, string uuid 19",
}
_ONE_OF = {"Cell": range(3, 9), "Record": (2, 3, 4, 5, 6, 7, 8, 12, 13, 17, 18)}


def _classes() -> dict[str, Any]:
    spec = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="run.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        if name in _ONE_OF:
            message.oneof_decl.add(name="kind")
        # The members of a oneof must be declared together.
        parsed = [text.split() for text in fields.split(",")]
        for kind, key, number in sorted(parsed, key=lambda f: int(f[2]) in _ONE_OF.get(name, ())):
            label = spec.LABEL_REPEATED if kind.endswith("*") else spec.LABEL_OPTIONAL
            field = message.field.add(name=key, number=int(number), label=label)
            if (kind := kind.rstrip("*")) in _MESSAGES:
                field.type, field.type_name = spec.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(spec, f"TYPE_{kind.upper()}")
            if field.number in _ONE_OF.get(name, ()):
                field.oneof_index = 0
    return dict(message_factory.GetMessages([file], descriptor_pool.DescriptorPool()))


# Protobuf 4 crashes unless the classes of the inner messages are made too, and kept.
_CLASSES = _classes()
Record = _CLASSES["Record"]
