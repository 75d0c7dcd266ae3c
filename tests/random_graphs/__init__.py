"""Seeded random graphs, as the text of small programs that use the public API alone.

`generate(seed)` writes a program, `running` runs one under Headrace or TensorFlow, and `judging`
compares two such outcomes. `executors` has the ways in which Headrace can run one.
The rest of the package is Python 3.7, like TensorFlow 1.15.5.

To cover another op, add a `@rule` to one of the `*_rules` modules. A rule picks its inputs from
the `Writer` and adds a line. It need not always be valid: what the reference refuses is left out.
"""

from random_graphs import array_rules, control_rules, edge_rules, math_rules, nn_rules, state_rules
from random_graphs.writer import Writer

_FAMILIES = (array_rules, control_rules, edge_rules, math_rules, nn_rules, state_rules)


def generate(seed):
    writer = Writer(seed)
    for _ in range(writer.between(6, 14)):
        writer.step()
    for _ in range(writer.between(1, 3)):
        control_rules.gradient(writer)
    if writer.chance(0.4):
        state_rules.update(writer)
    return writer.program()
