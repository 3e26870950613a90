import json

import yaml

from support import CHECKOUT
from support.playbooks import load_inventory, run_ansible

EXAMPLES = CHECKOUT / "inventory"


def source(folder, name, files, **options):
    for file, text in files.items():
        (folder / file).write_text(text)
    path = folder / f"{name}.machine_list.yml"
    path.write_text(json.dumps({"plugin": "hpcops.azure_rdma.machine_list", "path": list(files), **options}))
    return path


def test_each_format_gives_hosts_variables_and_groups(tmp_path):
    table = {"gpu.csv": "name,ip,rack,user,password,sshport\nn1,10.0.0.1,a,me,hunter2,2222\n", "cpu.txt": "n2:4\n"}
    own = "format: 1\nmachines:\n- {name: n3, address: 10.0.0.3, rdma: false, groups: [old], labels: {a: 1}, gpus: 8}\n"
    inventory = load_inventory(
        tmp_path,
        source(tmp_path, "a", table, keyed_groups=[{"key": "list_name", "separator": ""}], groups={"a": "rack == 'a'"}),
        source(tmp_path, "b", {"machines.yml": own}),
        source(tmp_path, "c", {"c.csv": "ip,password\n10.0.0.4,s3cret\n"}, import_passwords=True),
    )
    assert inventory["_meta"]["hostvars"] == {
        "n1": {
            "ansible_host": "10.0.0.1",
            "ansible_port": 2222,
            "ansible_user": "me",
            "azure_rdma_labels": {"rack": "a"},
        },
        "n2": {"azure_rdma_labels": {"slots": 4}},
        "n3": {"ansible_host": "10.0.0.3", "azure_rdma_enabled": False, "azure_rdma_labels": {"a": 1}},
        "10.0.0.4": {"ansible_host": "10.0.0.4", "ansible_password": "s3cret", "ansible_become_password": "s3cret"},
    }
    groups = {name: group["hosts"] for name, group in inventory.items() if "hosts" in group}
    assert groups == {
        "azure_rdma": ["n1", "n2", "n3", "10.0.0.4"],
        "gpu": ["n1"],
        "cpu": ["n2"],
        "a": ["n1"],
        "old": ["n3"],
    }


def test_azs_table_and_slurms_nodes(tmp_path):
    files = {
        "vms.txt": "VirtualMachine  PrivateIPAddresses\n--------------  --------\nhb1             10.2.0.4\n",
        "slurm.conf": "NodeName=DEFAULT Feature=hb,ib\nNodeName=a NodeAddr=10.2.0.5\nNodeName=b NodeHostname=vm-b\n",
    }
    inventory = load_inventory(tmp_path, source(tmp_path, "a", files, groups={"ib": "'ib' in features"}))
    hosts = {name: variables["ansible_host"] for name, variables in inventory["_meta"]["hostvars"].items()}
    assert hosts == {"hb1": "10.2.0.4", "a": "10.2.0.5", "b": "vm-b"}
    assert inventory["ib"]["hosts"] == ["a", "b"]


def test_a_label_is_never_a_template(tmp_path):
    path = source(tmp_path, "a", {"a.csv": "name,note\nn1,{{ 6 * 7 }}\n"})
    done = run_ansible(tmp_path, "ansible", "-i", path, "n1", "-m", "debug", "-a", "var=azure_rdma_labels.note")
    assert '"{{ 6 * 7 }}"' in done.stdout


def test_a_bad_list_names_its_file_and_cause_and_no_secret(tmp_path):
    path = source(tmp_path, "a", {"layout.yaml": "machine-list:\n- password: hunter2: x\n"})
    done = run_ansible(tmp_path, "ansible-inventory", "-i", path, "--list", "-vvv")
    assert done.returncode != 0
    assert "layout.yaml: line 2 is not valid YAML" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_the_static_example(tmp_path):
    hosts = load_inventory(tmp_path, EXAMPLES / "static")["_meta"]["hostvars"]
    assert (len(hosts), hosts["head"]["azure_rdma_has_adapter"]) == (5, False)


def test_the_openpai_example(tmp_path):
    inventory = load_inventory(tmp_path, EXAMPLES / "openpai/pai.machine_list.yml")
    assert inventory["workers"]["hosts"] == inventory["type_nd96"]["hosts"] == ["gpu01", "gpu02"]
    assert inventory["_meta"]["hostvars"]["head"]["azure_rdma_has_adapter"] is False


def test_the_azure_examples_expressions(tmp_path):
    """Azure's plugin needs a subscription. The built-in one evaluates the same expressions, on synthetic VMs."""
    example = yaml.safe_load((EXAMPLES / "azure_rm/cluster.azure_rm.yml").read_text())
    vm = {"vmss": {}, "tags": {}, "virtual_machine_size": "HB", "private_ipv4_addresses": ["10.0.0.4"], "name": "vm"}
    vms = {
        "head": vm | {"tags": {"cluster": "hpc", "role": "login"}},
        "node": vm | {"tags": {"cluster": "hpc"}, "vmss": {"name": "hb"}, "computer_name": "hb00000A"},
        "other": vm,
    }
    constructed = {
        "plugin": "ansible.builtin.constructed",
        "strict": True,
        "compose": example["hostvar_expressions"] | {"called": example["hostnames"][0]},
        "groups": example["conditional_groups"],
        "keyed_groups": example["keyed_groups"],
    }
    (tmp_path / "vms.yml").write_text(json.dumps({"all": {"hosts": vms}}))
    (tmp_path / "constructed.yml").write_text(json.dumps(constructed))
    inventory = load_inventory(tmp_path, "vms.yml", "constructed.yml")
    head, node, _ = inventory["_meta"]["hostvars"].values()
    assert inventory["azure_rdma"]["hosts"] == ["head", "node"]
    assert (head["azure_rdma_has_adapter"], node["azure_rdma_has_adapter"]) == (False, True)
    assert (node["called"], node["azure_rdma_labels"]) == ("hb00000a", {"scale_set": "hb", "role": "compute"})
