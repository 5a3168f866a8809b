"""Lists the public names, flags and JSON fields, each of which the manual must mention."""

import dataclasses
import inspect

import typer

import logbridge
import logbridge.review
import logbridge.syntax
import logbridge.testing
from logbridge import _report
from logbridge._cli.app import app
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place


def parameters(path, function):
    yield f"python {path}"
    yield from (f"python {path}({name})" for name in inspect.signature(function).parameters)


def members(path, kind):
    yield f"python {path}"
    if dataclasses.is_dataclass(kind):
        yield from parameters(path, kind)
    names = {*vars(kind), *vars(kind).get("__annotations__", ())}
    if kind is logbridge.Source:
        names |= set(vars(kind(LogFile(Place("x", "x")))))
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(kind, name, None)
        yield from (
            parameters(f"{path}.{name}", member)
            if inspect.isfunction(member)
            else [f"python {path}.{name}"]
        )


def python_names():
    for module in (logbridge, logbridge.review, logbridge.syntax, logbridge.testing):
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            if inspect.isclass(thing):
                yield from members(path, thing)
            else:
                yield from (
                    parameters(path, thing) if inspect.isfunction(thing) else [f"python {path}"]
                )


def flags():
    root = typer.main.get_command(app)
    for name, command in {"logbridge": root, **root.commands}.items():
        yield from (f"flag {name} {o}" for p in command.params for o in p.opts if o.startswith("-"))


def json_fields():
    for name, kind in vars(_report).items():
        if dataclasses.is_dataclass(kind):
            yield from (f"json {name}.{field.name}" for field in dataclasses.fields(kind))
    yield from (f"json Report.{key}" for key in _report.Report().to_dict())


def surface():
    return list(dict.fromkeys([*python_names(), *flags(), *json_fields()]))
