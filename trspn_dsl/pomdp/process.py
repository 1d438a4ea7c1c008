"""All that the planner knows of a model. The classes are the ones that a generated module holds."""

from ..runtime.pomdp_kernels import Kernel, Transition
from ..runtime.pomdp_moves import Move
from ..runtime.pomdp_process import Branch, Process

__all__ = ["Branch", "Kernel", "Move", "Process", "Transition"]
