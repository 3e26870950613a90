import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils._node.ports import PciAdapter, fabric_ports, read_pci_adapters, read_ports, tenant_key
from support import sample
from support.hardware import accelerated_networking, infiniband_adapter, pci_device, write_tree


def test_the_sysfs_sample(tmp_path):
    with sample("azure/sysfs/procfs_infiniband.tsv").open() as stream:
        files = {row["path"]: row["content"].replace("\\n", "\n") for row in csv.DictReader(stream, delimiter="\t")}
    ports = fabric_ports(read_ports(write_tree(tmp_path, files=files)), "infiniband")
    assert [(port.name, port.rate_gbps, port.firmware, port.active) for port in ports] == [
        ("hfi1_0:1", 100, "1.27.0", True),
        ("mlx4_0:1", 40, "2.31.5050", True),
        ("mlx4_0:2", 40, "2.31.5050", True),
        ("mlx5_0:1", 25, "14.28.2006", True),
    ]
    assert ports[3].counters["port_xmit_data"] == 2880761508848


def test_ethernet_adapters_belong_to_no_fabric_whatever_their_names(tmp_path):
    root = write_tree(tmp_path, accelerated_networking() | infiniband_adapter("mlx5_1", numa_node=4))
    ports = read_ports(root)
    assert {port.device: port.fabric for port in ports} == {"mana_0": None, "mlx5_0": None, "mlx5_1": "infiniband"}
    port = ports[-1]
    assert (port.guid, port.partition_key, port.netdev) == ("0x00155dfffd33ff0b", "0x800b", "ib0")
    assert (port.pci_address, port.numa_node, port.verbs_device) == ("0101:00:00.0", 4, "uverbs0")
    assert read_pci_adapters(root) == (PciAdapter("0101:00:00.0", "0x101c", "mlx5_core", 4),)


def test_a_renamed_adapter_gives_its_own_key_and_interface(tmp_path):
    adapter = infiniband_adapter("ibP257p0s0", netdev="ibP257s63109", pkeys__0="0x7fff", pkeys__1="0x8012")
    [port] = read_ports(write_tree(tmp_path, adapter), counters=False)
    assert (port.partition_key, port.netdev, port.counters) == ("0x8012", "ibP257s63109", {})


def test_a_key_further_down_the_table_is_found(tmp_path):
    [port] = read_ports(write_tree(tmp_path, infiniband_adapter(pkeys__0="0x0000", pkeys__5="0x8002")))
    assert port.partition_key == "0x8002"


def test_an_adapter_shows_before_it_has_a_driver(tmp_path):
    root = write_tree(tmp_path, pci_device("0101:00:00.0", numa_node=-1))
    assert (read_ports(root), read_pci_adapters(root)) == ((), (PciAdapter("0101:00:00.0", "0x101c"),))


@pytest.mark.parametrize(
    ("table", "key"),
    [
        (["0x800b", "0x7fff"], "0x800b"),
        (["0xffff", "0x800b"], "0x800b"),
        (["0xffff", "0x0000"], "0xffff"),
        (["0x7fff", "0x0000"], ""),
        (["0x8000", "N/A"], ""),
    ],
)
def test_the_tenant_key(table, key):
    assert tenant_key(table) == key


@given(content=st.binary(max_size=30) | st.sampled_from(["²".encode(), b"9" * 5000, b"N/A (no PMA)"]))
def test_garbage_in_every_file_is_survived(tmp_path_factory, content):
    files = {name: content if isinstance(item, str) else item for name, item in infiniband_adapter().items()}
    root = write_tree(tmp_path_factory.mktemp("garbage"), files | {"class/infiniband/mlx5_ib0/ports/x": ""})
    assert [port.name for port in read_ports(root)] == ["mlx5_ib0:1"]
