"""Pictures and the HTML report. A `*_graph` can be saved as DOT, SVG or PNG; a `plot_*` is a matplotlib figure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .fit_plots import (
        plot_calibration,
        plot_emissions,
        plot_estimates,
        plot_learning_curve,
        plot_states_before,
    )
    from .model_plots import plot_network, plot_rspn, plot_table
    from .network_drawing import network_graph
    from .page import report_html, write_report
    from .plan_plots import plot_course, plot_rewards, plot_tests, plot_tornado, plot_tree
    from .rspn_drawing import rspn_graph
    from .timeline import plot_timeline
    from .tree_drawing import tree_graph

__all__ = [
    "network_graph",
    "plot_calibration",
    "plot_course",
    "plot_emissions",
    "plot_estimates",
    "plot_learning_curve",
    "plot_network",
    "plot_rewards",
    "plot_rspn",
    "plot_states_before",
    "plot_table",
    "plot_tests",
    "plot_timeline",
    "plot_tornado",
    "plot_tree",
    "report_html",
    "rspn_graph",
    "tree_graph",
    "write_report",
]

# In the order of what they cost to import, so that drawing a network loads neither the planner nor pandas.
_MODULES = (
    "network_drawing",
    "tree_drawing",
    "rspn_drawing",
    "model_plots",
    "page",
    "plan_plots",
    "timeline",
    "fit_plots",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f".{module}", __name__), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
