"""Run as a program, this prints every command of `helse` with what it accepts, wherever the commands are defined."""

import json
import runpy
import sys

import click


def accepted(parameter):
    if getattr(parameter, "is_flag", False):
        return ["flag"]
    traits = ["value" if parameter.nargs in (1, -1) else f"{parameter.nargs} values"]
    if parameter.multiple or parameter.nargs == -1:
        traits.append("repeats")
    if (kind := parameter.type.name.removesuffix(" range")) in ("integer", "float"):
        traits.append(kind)
    traits += [f"={getattr(choice, 'value', choice)}" for choice in getattr(parameter.type, "choices", ())]
    return traits + ([f"${parameter.envvar}"] if parameter.envvar else [])


def commands(command, context):
    shape = {"arguments": {}, "options": {}, "required": []}
    for parameter in command.get_params(context):
        if isinstance(parameter, click.Argument):
            name = f"argument {len(shape['arguments']) + 1}"
            shape["arguments"][name] = accepted(parameter)
        else:
            name = max(parameter.opts, key=len)
            for spellings in (parameter.opts, parameter.secondary_opts):
                for long in [each for each in spellings if each.startswith("--")] or spellings:
                    shape["options"][long] = accepted(parameter) + [each for each in spellings if each != long]
        if parameter.required:
            shape["required"].append(name)
    yield context.command_path, shape
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        child = command.get_command(context, name)
        yield from commands(child, click.Context(child, context, name))


def describe(self, *_, **__):
    json.dump(dict(commands(self, click.Context(self, None, "helse", **self.context_settings))), sys.stdout)


if __name__ == "__main__":
    click.Command.main = describe
    runpy.run_module("helse_desktop", run_name="__main__")
