"""Build the cluster model once, write the controller's copies, and say which nodes need it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._cluster.model import digest, dumps
from ..plugin_utils._action import Action
from ..plugin_utils._cluster import membership
from ..plugin_utils._cluster.build import build_cluster
from ..plugin_utils._cluster.results import write_results
from ..plugin_utils._host_ranges import fold


class ActionModule(Action):
    def work(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """While the result has an `inquiry`, the role observes those hosts and calls again with a higher `round`."""
        members, rounds = self.members, args.get("round", 0)
        first = None if rounds else membership.first_inquiry(members)
        if first and not all(member.selected and member.facts for member in members):
            return {"inquiry": first, "round": 1, "pending": True}
        stored = self.stored_cluster if rounds else None
        cluster = build_cluster(members, stored)
        model = dumps(cluster)
        stale = membership.stale_members(members, digest(model))
        inquiry = first or (membership.full_inquiry(members) if rounds == 1 else None)
        if inquiry and not membership.settled(members, digest(model)):
            return {"inquiry": inquiry, "round": rounds + 1, "pending": True}
        outside = [member.host for member in stale if not member.selected]
        for warning in membership.gaps(members, cluster):
            self._display.warning(warning)
        for line in membership.changes(stored, cluster):
            self._display.display(line)
        if outside:
            self._display.display(
                f"Refreshing the lists and trust, and nothing else, outside --limit: {fold(outside)}."
            )
        diff = write_results(cluster, members[0].settings, self.output_dir, check_mode=self._task.check_mode)
        return {
            "pending": bool(stale),
            "model": model if stale else "",
            "stale": {member.host: True for member in stale if member.selected},
            "outside": outside,
            # `changed` is kept for nodes: Ansible would book this against whichever host came first.
            **({"msg": f"Wrote {', '.join(diff)}"} if diff else {}),
        }
