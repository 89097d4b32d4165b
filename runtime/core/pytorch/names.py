"""Making safe Python identifiers. No name from a model reaches the source except through here."""

from __future__ import annotations

import builtins
import itertools
import keyword
import re
import unicodedata
from collections.abc import Container, Iterator

from .support import definitions

MAX_LENGTH = 48
# What `nn.Module` has, in any release that the source is for.
_MODULE_MEMBERS = """add_module apply bfloat16 buffers call_super_init children compile cpu cuda double
dump_patches eval extra_repr float forward get_buffer get_extra_state get_parameter get_submodule half ipu
load_state_dict modules mtia named_buffers named_children named_modules named_parameters parameters
requires_grad_ set_extra_state set_submodule share_memory state_dict to to_empty train training type xpu
zero_grad T_destination"""
_PRIVATE_MEMBERS = re.compile(
    r"register_\w*(hook|buffer|module|parameter)|_\w*(hooks?|state_dict|_impl|_called|_kwargs)"
    r"|_(parameters|buffers|modules|version|apply|get_name|named_members|non_persistent_buffers_set)"
)
# What generated code mentions, and the letters that linters take for digits.
_MENTIONED = """F Path ValueError abs bool ctx enumerate float int isinstance len list load load_model math
max min nn range reversed round self slice staticmethod sum super torch tuple zip l I O _"""


def identifier(text: str, fallback: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    name = re.sub(r"^_+", "_", re.sub(r"\W+", "_", plain))[-MAX_LENGTH:].rstrip("_")
    if not name or name.lstrip("_")[0].isdigit():
        name = "_".join(filter(None, [fallback, name.lstrip("_")]))
    return name + "_" * keyword.iskeyword(name)


def attribute(text: str, fallback: str = "layer") -> str:
    name = identifier(text, fallback)
    return name + "_" * bool(name in _MODULE_MEMBERS.split() or _PRIVATE_MEMBERS.fullmatch(name))


def variable(text: str, fallback: str = "x") -> str:
    """Classes start with a capital and variables do not, so they cannot meet."""
    name = identifier(text, fallback).lstrip("_")
    name = name.lower() if name[0].isupper() else name
    return name + "_" * (name in _MENTIONED.split() or name in definitions() or keyword.iskeyword(name))


def class_name(text: str, fallback: str = "Block") -> str:
    name = identifier(text, fallback).lstrip("_")
    name = name if name[0].isupper() else "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    is_taken = name in _MENTIONED.split() or name in definitions() or hasattr(builtins, name)
    return name + "Block" * (is_taken or keyword.iskeyword(name))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", name).lower()


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}{'_' * name[-1].isdigit()}{number}" for number in itertools.count(2))


def unused(name: str, taken: Container[str]) -> str:
    return next(each for each in numbered(name) if each not in taken)


def words_in(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


def plural(name: str) -> str:
    return variable(f"{name}_list" if name.endswith("s") else f"{name}s")


def singular(name: str) -> str:
    """ "" for what is no plural."""
    stem = re.fullmatch(r"(\w{2,}?(?<!s))((?<=ch|sh)es|(?<=x)es|s)", name)
    return variable(stem[1]) if stem and not hasattr(builtins, stem[1]) else ""
