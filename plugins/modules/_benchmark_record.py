# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: _benchmark_record
short_description: Private. Keep validation's verdicts on a node, and remove what a run left there
description:
  - Writes C(status.json) only on nodes that the collection has set up.
author: The hpcops.azure_rdma contributors (@hpcops)
options:
  statuses:
    description: The status of each VM, by VM id.
    type: dict
    required: true
  tokens:
    description: The runs whose processes and folders are to go.
    type: list
    elements: str
    default: []
"""

import os
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._cluster.status import status_file
from ..module_utils._files import apply
from ..module_utils._launch.processes import remove_run
from ..module_utils._module import run_module
from ..module_utils._paths import CONFIG_DIR

SPEC = {
    "statuses": {"type": "dict", "required": True},
    "tokens": {"type": "list", "elements": "str", "default": [], "no_log": False},
}


def record(module: AnsibleModule) -> dict[str, Any]:
    for token in () if module.check_mode else module.params["tokens"]:
        remove_run(token)
    statuses = module.params["statuses"]
    files = [status_file(statuses)] if statuses and os.path.isdir(CONFIG_DIR) else []
    return {"diff": apply(files, check_mode=module.check_mode)}


if __name__ == "__main__":
    run_module(SPEC, record)
