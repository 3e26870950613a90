"""Refuse a run in which machines would leave by mistake, before any part of it changes a node."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils._action import Action
from ..plugin_utils._cluster.departures import may_lose_members, refuse_unmeant_departures
from ..plugin_utils._cluster.membership import first_inquiry


class ActionModule(Action):
    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """If the result has an `inquiry`, the role observes those hosts and calls again with `asked`."""
        if args.get("asked"):
            refuse_unmeant_departures(self.members, self.stored_copies, self.inventory)
            return {}
        inquiry = first_inquiry(self.members) if may_lose_members(self.members) else None
        return {"inquiry": inquiry} if inquiry else {}
