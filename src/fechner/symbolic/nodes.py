"""What equations are made of."""

import numpy as np

NAMES = ("constant", "variable", "add", "sub", "mul", "div", "exp", "abs", "sin", "cos", "tan")
CONSTANT, VARIABLE, ADD, SUB, MUL, DIV, EXP, ABS, SIN, COS, TAN = range(len(NAMES))
"""Terminals, then binary operators, then unary ones: code compares kinds by this order."""

NODE = np.dtype([("kind", "i4"), ("left", "i4"), ("right", "i4"), ("value", "f4")])
"""A node of a graph, which is an array whose last node is the output.

An operator's ``left`` and ``right`` are the positions of earlier nodes, and equal if it is unary.
A variable is ``value`` times the column ``left``. A constant is ``value``.
"""

SCALING_NODES = 4
"""The nodes that a slope and an intercept add to an equation."""
