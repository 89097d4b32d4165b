"""Mistakes in how a model is put together."""

from __future__ import annotations

import ast
import difflib

from ..replay import Log, Param, Site
from ..replay.model import Member
from .arguments import parameters_of
from .finding import Finding, Fix, Severity, mark, marks
from .precedence import BY_STRUCTURE
from .rules import Failure, explains


def hiding(member: Member) -> Member | None:
    """The member, or the block above it, that only a list, tuple or dict holds."""
    return next((each for each in member.ancestry() if each.hidden), None)


def _stored_at(log: Log, member: Member) -> Site | None:
    """The statement that put a hidden member into its container."""
    assert member.hidden is not None and member.parent is not None
    sources, attribute = log.sources, member.hidden.attribute
    for site in member.site.outwards() if member.site else ():
        function = sources.enclosing(sources.expression(site), ast.FunctionDef)
        uses = (
            [n for n in ast.walk(function) if isinstance(n, ast.Attribute) and n.attr == attribute]
            if function
            else []
        )
        statements = list(filter(None, (sources.enclosing(each, ast.stmt) for each in uses)))
        if statements:
            around = [each for each in statements if each.lineno <= site.line <= (each.end_lineno or 0)]
            return sources.site_of((around or sorted(statements, key=lambda each: each.lineno))[0], site)
    return member.site


def hidden_finding(log: Log, member: Member, severity: Severity, consequence: str) -> Finding:
    hidden, parent, site = member.hidden, member.parent, _stored_at(log, member)
    assert hidden is not None and parent is not None
    kind = "parameter" if isinstance(member, Param) else "block"
    container = f"nn.{'Hybrid' * parent.is_a('HybridBlock')}Sequential()"
    if kind == "parameter":
        is_stray_comma = hidden.key == f"{hidden.attribute}[0]" and hidden.container == "tuple"
        fixes = [
            "remove the trailing comma"
            if is_stray_comma
            else "assign each parameter to an attribute of its own"
        ]
    else:
        fixes = [f"self.{hidden.attribute} = {container}, and add() the blocks to it"] * (
            hidden.container != "dict"
        )
        fixes.append("call self.register_child(block, name) for each")
    return Finding(
        "hidden-member",
        severity,
        f"{parent.path}.{hidden.attribute} is a plain {hidden.container}, so {consequence}",
        mark(site, f"hides the {kind} from {parent.cls}"),
        details=[f"A {kind} is only collected if it is assigned directly to an attribute, or registered."],
        fixes=[Fix(text, site) for text in fixes],
    )


@explains(rank=BY_STRUCTURE)
def arguments_do_not_bind(failure: Failure) -> Finding | None:
    """Python refused to call `hybrid_forward` with the block's parameters."""
    log, call = failure.log, failure.call
    if (
        call is None
        or failure.error.code
        or failure.error.classes[0] != "TypeError"
        or failure.site is not call.site
    ):
        return None
    block, method = call.block, log.sources.expression(call.block.method)
    method = log.sources.enclosing(method, ast.FunctionDef)
    if method is None or block.style != "hybrid_forward":
        return None
    names, params = parameters_of(method), [each for each in block.members if isinstance(each, Param)]
    if hidden := next((each for each in params if each.hidden and each.hidden.attribute in names), None):
        finding = hidden_finding(log, hidden, "error", "it is never passed to hybrid_forward")
        finding.related = marks((block.method, "expects it"))
        return finding
    missing = [
        each.key for each in params if not each.hidden and each.key not in names and not method.args.kwarg
    ]
    if names[:1] not in (["F"], ["f"], ["_"]) and not method.args.vararg:
        problem, names = "lacks the argument F", ["F", *names]
    elif missing:
        problem = f"lacks an argument for the parameter {', '.join(missing)}"
        # An argument after the first input that is no parameter's name may be one misspelt.
        strays = [name for name in names[2:] if name not in [each.key for each in params]]
        meant = {
            name
            for key in missing
            for name in strays
            if key.startswith(name) or difflib.get_close_matches(key, [name])
        }
        names = [name for name in names if name not in meant]
    else:
        return None
    return Finding(
        "hybrid-forward-signature",
        "error",
        f"{block.cls}.hybrid_forward {problem}",
        mark(block.method, problem),
        marks((call.site, "called here")),
        details=["It is called with F, then the inputs, and then each of the block's parameters by keyword."],
        fixes=[Fix(f"def hybrid_forward({', '.join(['self', *names, *missing])})", block.method)],
    )


@explains("duplicate-name")
def duplicate_name(failure: Failure) -> Finding | None:
    log, fields = failure.log, failure.error.fields
    if "params" not in fields:
        return None
    first, second = (log.params[each] for each in fields["params"])
    return Finding(
        "duplicate-name",
        "error",
        f"{first.path} and {second.path} are different parameters, both named {fields['name']}",
        mark(second.site, "takes the same name again"),
        marks((first.site, "takes it first"), (failure.site, "collected here")),
        fixes=[
            Fix("give one of them another prefix, or none", second.site),
            Fix(f"to share them, pass params={(first.parent or first).path}.collect_params()", second.site),
        ],
    )


@explains("shape-conflict")
def duplicate_symbol_name(failure: Failure) -> Finding | None:
    """Two symbolic layers of one name make weights of one name, which are bound to one array."""
    node = failure.node
    if node is None or not any(each.node.name == f"{node.name}_weight" for each in node.inputs):
        return None
    for graph in (each for each in failure.log.graphs.values() if each.purpose == "symbol"):
        twins = [each for each in graph.nodes.values() if each.name == f"{node.name}_weight"]
        if len(twins) > 1 and len(users := [use for each in twins for use in each.outputs[0].uses]) > 1:
            return Finding(
                "duplicate-name",
                "error",
                f"{len(twins)} layers are named {node.name}, and cannot all fit one {twins[0].name}",
                mark(users[-1].site, "takes the same name again"),
                marks((users[0].site, "takes it first"), (failure.site, "bound here")),
                fixes=[Fix("give each layer a name of its own, or none", users[-1].site)],
                symptom=node,
            )
    return None


@explains()
def endless_recursion(failure: Failure) -> Finding | None:
    if "RecursionError" not in failure.error.classes or failure.site is None:
        return None
    fix = Fix(
        "if this call leads back to itself, call the layer that you meant or add a case that ends it; "
        "if the nesting is meant, raise sys.setrecursionlimit",
        failure.site,
    )
    title = "the recursion on this line does not end before the stack is full"
    return Finding(
        "endless-recursion",
        "error",
        title,
        mark(failure.site, "called again and again"),
        details=[f"RecursionError: {failure.error.message}"],
        fixes=[fix],
    )
