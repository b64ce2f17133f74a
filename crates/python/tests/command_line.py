"""Translates a command line of the program to a Python call. The benchmarks use it too."""

import csv
import re

from clinfit._schema import list_commands

COMMANDS = {command.name: command for command in list_commands()}
ALIASES = {"above": "below", "ci": "band", "cutoffs": "cutoff", "lambda": "lambda_"}


def split_list(text):
    return [item.strip() for item in next(csv.reader([text]))]


def parse_value(annotation, keyword, text):
    """The Python value of one occurrence of an option."""
    if keyword == "missing":
        name, _, code = text.partition("=")
        return [{name: code} if code else text]
    if keyword == "predict":
        return [dict(pair.split("=", 1) for pair in re.split(r",(?=[^,=]*=)", text))]
    if annotation.startswith(("Mapping", "Labels")):
        name, value = text.rsplit("=", 1) if keyword in ("label", "prior") else text.split("=", 1)
        if "OneOrMore" in annotation:
            return {name: split_list(value)}
        return {name: float(value) if "float" in annotation else value}
    if "Pair" in annotation:
        pair = tuple(float(number) for number in re.split("[,/]", text))
        return [pair] if "OneOrMore" in annotation else pair
    if annotation.startswith("OneOrMore[float]"):
        return [float(number) for number in text.split(",")]
    if annotation.startswith("OneOrMore"):
        return [text] if keyword in ("keep", "partial", "where") else split_list(text)
    return {"int": int, "float": float}.get(annotation.split(" ")[0], str)(text)


def translate_command_line(args):
    """The name of the function, and its keyword arguments."""
    command = COMMANDS[args[0]]
    parameters = {parameter.keyword: parameter for parameter in command.parameters}
    positional_keywords = [name for name in ("model", "data", "formula") if name in parameters]
    positional_keywords = [name for name in positional_keywords if parameters[name].is_positional]
    arguments = {}
    words = iter(args[1:])
    for word in words:
        if not word.startswith("--"):
            arguments[positional_keywords.pop(0)] = word
            continue
        flag, separator, text = word[2:].partition("=")
        keyword = flag.replace("-", "_")
        keyword = keyword if keyword in parameters else ALIASES[keyword]
        annotation = parameters[keyword].annotation
        if annotation == "bool":
            arguments[keyword] = True
            continue
        value = parse_value(annotation, keyword, text if separator else next(words))
        if isinstance(value, dict):
            value = arguments.get(keyword, {}) | value
        elif isinstance(value, list):
            value = arguments.get(keyword, []) + value
        arguments[keyword] = value
    return command.name, arguments
