"""The table of ONNX's rules."""

from ...export.rule_table import RuleTable
from ..translator import Made

RULES = RuleTable[Made]("ONNX")
rule = RULES.rule
