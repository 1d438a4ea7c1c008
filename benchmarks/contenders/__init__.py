"""Each module has `tasks(workload)`: for each task that it can express, a call to time and a reader of its result.

The readers give, in order: the total log-likelihood; the first chain's posterior (rows, states); its best path
(rows,); and its start after one EM pass, followed in a model of one chain by its transitions.
"""

from collections.abc import Callable
from typing import Any

Tasks = dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]]
