"""Synthetic facts of nodes that pass every readiness check."""

from plugins.module_utils._azure.vm import AzureVm
from plugins.module_utils._node.libraries import PROVIDERS, SONAMES
from plugins.module_utils._node.memlock import Limit
from support import node


def ready_node(name="n01", **changes):
    ready = {"libraries": (*SONAMES, *PROVIDERS.values()), "memlock": (Limit("login", "rdmajob"),)}
    return node(name, **ready | changes)


def azure_node(name="n01", **changes):
    return ready_node(name, **{"azure": AzureVm(), "size": "Standard_HB120rs_v3"} | changes)
