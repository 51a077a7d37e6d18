"""The registry of rewrite rules."""

import nd4py as nd
from nd4py._compiler import simplify


def test_a_second_rule_for_an_op_leaves_the_first_in_force(monkeypatch):
    rules = {opdef: list(own) for opdef, own in simplify._RULES.items()}
    monkeypatch.setattr(simplify, "_RULES", rules)
    seen = []
    simplify._register_rule(nd.multiply)(lambda node, _out: seen.append(node))
    plan = nd.jit(lambda x: nd.exp(x * 1) * x).plan(nd.ones(3))
    assert (str(plan).count("multiply"), len(seen)) == (1, 1)
