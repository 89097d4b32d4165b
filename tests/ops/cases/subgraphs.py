"""Ops that hold graphs or users' code, which a table of attributes cannot describe."""

CASES = []
TESTED_ELSEWHERE = {
    "tests/control_flow/test_traced.py": "_cond _foreach _loop_slice _loop_state _while_loop",
    "tests/autograd/test_autograd.py": "Custom _function",
    "tests/formats/test_symbols.py": "_CachedOp _sg_mkldnn_conv _sg_mkldnn_fully_connected",
}
