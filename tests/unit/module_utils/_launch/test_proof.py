"""Counters, settings and secrets. The sysfs trees are synthetic."""

import pytest

from plugins.module_utils._launch.counters import rise, sent_bytes
from plugins.module_utils._launch.secrets import masker
from plugins.module_utils._launch.transports import setting_findings
from plugins.module_utils._node.ports import Port
from support import infiniband_port

DEVICE = "sys/class/infiniband/mlx5_ib0"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


def test_infiniband_counts_words_and_ipoib_is_left_out(tmp_path):
    def reading(words, ipoib):
        files = {f"{DEVICE}/ports/1/counters/port_xmit_data": words}
        for name, port in (("ibP1", 0), ("ibP1.800b", 0), ("ibP2", 1)):
            net = f"{DEVICE}/device/net/{name}"
            files |= {f"{net}/dev_port": port, f"{net}/statistics/tx_bytes": ipoib}
        write(tmp_path, files)
        return sent_bytes(infiniband_port(), tmp_path)

    assert rise(reading(100, 0), reading(1100, 0)) == 4000
    assert rise(reading(100, 0), reading(1100, 1900)) == 200


def test_soft_roce_counts_packets_of_the_path_mtu(tmp_path):
    write(tmp_path, {"sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts": 10, "sys/class/net/eth1/mtu": 1500})
    assert sent_bytes(Port("rxe0", netdev="eth1"), tmp_path) == 10240


def test_no_counter_is_no_proof(tmp_path):
    assert rise(0, sent_bytes(infiniband_port(), tmp_path)) is None


@pytest.mark.parametrize(
    ("kind", "settings", "leaks"),
    [
        ("intel", {"FI_PROVIDER": "verbs;ofi_rxm"}, False),
        ("intel", {"FI_PROVIDER": "mlx", "UCX_TLS": "rc,dc,sm,self"}, False),
        ("intel", {"FI_PROVIDER": "mlx", "UCX_TLS": "^tcp"}, False),
        ("intel", {"FI_PROVIDER": "mlx"}, True),
        ("intel", {"FI_PROVIDER": "mlx", "UCX_TLS": "all"}, True),
        ("intel", {"FI_PROVIDER": "mlx", "UCX_TLS": "rc,TCP"}, True),
        ("intel", {"FI_PROVIDER": "mlx", "UCX_TLS": "^ud"}, True),
        ("intel", {"FI_PROVIDER": "verbs,tcp"}, True),
        ("intel", {"FI_PROVIDER": "verbs", "I_MPI_OFI_PROVIDER": "tcp"}, True),
        ("intel", {}, True),
        ("openmpi", {"OMPI_MCA_pml": "ucx", "OMPI_MCA_btl": "^tcp,openib", "UCX_TLS": "rc"}, False),
        ("openmpi", {"OMPI_MCA_pml": "ucx", "OMPI_MCA_btl": "self,tcp", "UCX_TLS": "rc"}, True),
        ("openmpi", {"OMPI_MCA_pml": "ucx", "OMPI_MCA_btl": "^tcp", "UCX_TLS": "tcp"}, True),
        ("openmpi", {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "^tcp", "UCX_TLS": "rc"}, True),
    ],
)
def test_settings_that_allow_tcp(kind, settings, leaks):
    assert [finding.code for finding in setting_findings("n1", kind, settings)] == ["transport-fallback"] * leaks


def test_secrets_are_masked_and_tuning_is_not():
    mask = masker([{"API_TOKEN": 'two "lines"\nhere too', "PIN": "7", "UCX_TLS": "rc,sm"}, {"I_MPI_KEY": "a.b+c"}])
    text = 'two \\"lines\\"\\nhere too | here too | PIN=7 | 7 | UCX_TLS=rc,sm | a.b+c'
    assert mask(text) == "******** | ******** | PIN=******** | 7 | UCX_TLS=rc,sm | ********"
    assert masker([])("as it was") == "as it was"
