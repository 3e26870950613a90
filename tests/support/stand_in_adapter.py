"""A synthetic InfiniBand adapter for light hosts. It shows in sysfs, and cannot be opened."""

import shlex
from pathlib import Path

from support.drivers import MODULES
from support.stand_in_packages import KERNEL

LIFT_LIMITS = "echo '* - memlock unlimited' >>/etc/security/limits.conf"


def write(lab, host, path, text):
    lab.sh(host, f"mkdir -p {Path(path).parent} && printf %s {shlex.quote(text)} >{path} && chmod 755 {path}")


def give_adapter(lab, host, index="modules.dep"):
    """An active InfiniBand port on the distribution's modules."""
    slot, device = "bus/pci/devices/0101:00:00.0", "class/infiniband/mlx5_0"
    port = {"link_layer": "InfiniBand", "state": "4: ACTIVE", "rate": "200 Gb/sec (4X HDR)", "pkeys/0": "0x800b"}
    files = {f"{slot}/vendor": "0x15b3", f"{slot}/class": "0x020700", f"{device}/device": Path(f"/sys/{slot}")}
    files |= {f"{device}/ports/1/{name}": text for name, text in port.items()}
    lab.fake_sysfs(host, files | {"class/infiniband_verbs/uverbs0/ibdev": "mlx5_0", "module/ib_core/refcnt": "1"})
    lab.sh(host, f"mkdir -p /lib/modules/{KERNEL} && touch /lib/modules/{KERNEL}/modules.dep")
    ending = ":" if index == "modules.dep" else ""
    write(lab, host, f"/lib/modules/{KERNEL}/{index}", "".join(f"kernel/{name}.ko{ending}\n" for name in MODULES))
