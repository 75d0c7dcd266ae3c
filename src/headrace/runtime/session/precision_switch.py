"""Whether new sessions use mixed precision. The names are TensorFlow's, since programs set them."""

from __future__ import annotations

from typing import Any

__all__ = ["mixed_precision_graph_rewrite_is_enabled", "non_mixed_precision_session_created"]

mixed_precision_graph_rewrite_is_enabled = False
non_mixed_precision_session_created = False


def applied(config: Any) -> Any:
    """A session's `ConfigProto` or None, with the switch in it unless it has its own choice."""
    global non_mixed_precision_session_created
    if config is not None and config.graph_options.rewrite_options.auto_mixed_precision:
        return config
    if not mixed_precision_graph_rewrite_is_enabled:
        non_mixed_precision_session_created = True
        return config
    from headrace.formats import protos

    switched = protos.ConfigProto(graph_options={"rewrite_options": {"auto_mixed_precision": "ON"}})
    if config is not None:
        switched.MergeFrom(config)
    return switched
