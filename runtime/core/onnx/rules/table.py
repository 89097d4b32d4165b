"""The table of ONNX's rules."""

from ...export.rule_table import RuleTable

RULES = RuleTable("ONNX")
rule = RULES.rule
