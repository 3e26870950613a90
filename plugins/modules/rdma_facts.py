# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_facts
short_description: Observe a node's RDMA adapters, system and MPIs
description:
  - Reads everything that the collection decides from, in one call. It needs no vendor tool and changes nothing.
author: The hpcops.azure_rdma contributors (@hpcops)
options:
  job_users:
    description: Accounts to describe.
    type: list
    elements: str
    default: []
  mpi_root:
    description: A prefix to look for an MPI in, besides the usual ones.
    type: path
  imds_url:
    description: The metadata service. It is asked only where the DMI asset tag says Azure.
    type: str
    default: http://169.254.169.254
  with_model:
    description: Also return the node's copy of the cluster model.
    type: bool
    default: false
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
  diff_mode:
    description: Changes nothing, so there is no diff.
    support: none
"""

EXAMPLES = r"""
- name: Observe the node
  hpcops.azure_rdma.rdma_facts:

- name: List its InfiniBand ports
  ansible.builtin.debug:
    msg: "{{ ansible_facts.azure_rdma.ports | selectattr('link_layer', 'eq', 'InfiniBand') }}"
"""

RETURN = r"""
ansible_facts:
  description: Facts to add.
  returned: always
  type: dict
  contains:
    azure_rdma:
      description: The node.
      type: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._module import run_module
from ..module_utils._node.facts import observe

SPEC = {
    "job_users": {"type": "list", "elements": "str", "default": []},
    "mpi_root": {"type": "path"},
    "imds_url": {"type": "str", "default": "http://169.254.169.254"},
    "with_model": {"type": "bool", "default": False},
}


def gather(module: AnsibleModule) -> dict[str, Any]:
    return {"ansible_facts": {"azure_rdma": observe(**module.params)}}


if __name__ == "__main__":
    run_module(SPEC, gather)
