"""OpenPAI's job files as jobs: one role that launches MPI beside roles that wait, or a single role."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._errors import Refusal
from .job import MAX_TEXT_BYTES, Job, Origin, count, flag, job_from, mapping, text
from .launcher_line import LauncherLine, is_tied, launches, only_waits, parse_launcher_line

RUNTIME_PLUGINS = "com.microsoft.pai.runtimeplugin"

_V1_SETTINGS = ("authFile", "dataDir", "outputDir", "codeDir", "gpuType", "virtualCluster", "retryCount")
_V2_SETTINGS = ("version", "contributor", "description", "jobRetryCount")
_REFERENCE = re.compile(r"<%([^%<>]*)%>")
_PAI_VARIABLE = re.compile(r"\$\{?(PAI_\w+)")
_ABOUT_TASKS = re.compile("CURRENT|CONTAINER|TASK|HOST|PORT|RESOURCE")


@dataclass(frozen=True)
class Role:
    name: str
    instances: int
    script: str
    image: str
    cpus: int
    memory_mb: int
    gpus: int


def job_from_v1(document: Mapping[str, Any]) -> Job:
    roles = [
        Role(
            name=text(role.get("name"), "a role's name"),
            instances=count(role.get("taskNumber", 1), "taskNumber", 1),
            script=text(role.get("command"), "a role's command"),
            image=text(document.get("image"), "image"),
            cpus=count(role.get("cpuNumber", 1), "cpuNumber"),
            memory_mb=count(role.get("memoryMB", 100), "memoryMB"),
            gpus=count(role.get("gpuNumber", 0), "gpuNumber"),
        )
        for role in (mapping(role, "each role") for role in _sequence(document.get("taskRoles"), "taskRoles"))
    ]
    env = dict(mapping(document.get("jobEnvs") or {}, "jobEnvs"))
    rdma = flag(env.pop("paiAzRDMA", False), "paiAzRDMA")
    settings = {key: document[key] for key in _V1_SETTINGS if key in document}
    return _job(document.get("jobName"), roles, rdma, env, Origin("openpai_v1", settings))


def job_from_v2(document: Mapping[str, Any]) -> Job:
    given = {name: mapping(role, name) for name, role in mapping(document.get("taskRoles"), "taskRoles").items()}
    roles = [_v2_role(name, role, document) for name, role in given.items()]
    options = [mapping(role.get("extraContainerOptions") or {}, "extraContainerOptions") for role in given.values()]
    rdma = any(flag(option.get("infiniband", False), "infiniband") for option in options)
    settings = {key: document[key] for key in _V2_SETTINGS if key in document}
    if cluster := mapping(document.get("defaults") or {}, "defaults").get("virtualCluster"):
        settings["defaults"] = {"virtualCluster": cluster}
    extras = mapping(document.get("extras") or {}, "extras")
    plugins = [mapping(plugin, "each plugin") for plugin in _sequence(extras.get(RUNTIME_PLUGINS, []), "the plugins")]
    # The roles are replaced, so whatever names one cannot stay.
    kept = [plugin for plugin in plugins if plugin.get("plugin") != "ssh" and "taskroles" not in plugin]
    lost = [str(plugin.get("plugin")) for plugin in plugins if plugin not in kept and plugin.get("plugin") != "ssh"]
    lost += [key for key in extras if key not in (RUNTIME_PLUGINS, "storages")]
    if extras := {
        key: value for key, value in {RUNTIME_PLUGINS: kept, "storages": extras.get("storages")}.items() if value
    }:
        settings["extras"] = extras
    notes = (f"Left out of extras: {', '.join(lost)}.",) if lost else ()
    return _job(document.get("name"), roles, rdma, {}, Origin("openpai", settings, notes=notes))


def _v2_role(name: str, role: Mapping[str, Any], document: Mapping[str, Any]) -> Role:
    prerequisites = [
        mapping(item, "each prerequisite") for item in _sequence(document.get("prerequisites"), "prerequisites")
    ]
    scope = {"$parameters": document.get("parameters")}
    for item in prerequisites:
        kind = "dockerImage" if item.get("type") == "dockerimage" else text(item.get("type"), "a prerequisite's type")
        if kind in role and item.get("name") == role[kind]:
            scope[f"${kind}"] = item
    image = scope.get("$dockerImage")
    if not image:
        raise Refusal(f"the dockerImage of {name} is not among the prerequisites.")
    holders = {"auth": image, "prerequisites": role, "deployments": document}
    if unfit := [key for key, holder in holders.items() if holder.get(key)]:
        raise Refusal(f"{name} uses {unfit[0]}, which a job cannot carry over. Take it out, and add it to the result.")
    resources = mapping(role.get("resourcePerInstance"), f"resourcePerInstance of {name}")
    script = "\n".join(text(step, "each command").strip() for step in _sequence(role.get("commands"), "commands"))
    return Role(
        name=name,
        instances=count(role.get("instances", 1), "instances", 1),
        script=_REFERENCE.sub(lambda reference: _referenced(reference[1].strip(), scope), script),
        image=text(image.get("uri"), "the image's uri"),
        cpus=count(resources.get("cpu", 1), "cpu"),
        memory_mb=count(resources.get("memoryMB"), "memoryMB"),
        gpus=count(resources.get("gpu", 0), "gpu"),
    )


def _referenced(path: str, scope: Mapping[str, Any]) -> str:
    if path.startswith("$secrets"):
        raise Refusal(f"its command uses {path}, and secrets are not copied. Give it to the job through env.")
    value: Any = scope
    for key in re.findall(r"[^].[]+", path):
        items = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(items, dict) or items.get(key) is None:
            raise Refusal(f"its command uses {path}, which the file does not define.")
        value = items[key]
    return text(value, path)


def _job(name: Any, roles: Sequence[Role], rdma: bool, env: Mapping[str, Any], origin: Origin) -> Job:
    if any(len(role.script) > MAX_TEXT_BYTES for role in roles):
        raise Refusal(f"a role's commands exceed {MAX_TEXT_BYTES:,} bytes. Put them in a script in the image.")
    working = [role for role in roles if not only_waits(role.script)]
    if len(working) != 1 or not (len(roles) == 1 or launches(working[0].script)):
        raise Refusal(
            "only two shapes of OpenPAI job can be read: one role that runs mpirun beside roles that only wait, "
            f"and a single role. Here {len(working)} of the {len(roles)} roles do work of their own."
        )
    leader = working[0]
    line = parse_launcher_line(leader.script) if launches(leader.script) else _single_role(leader)
    used, nodes, per_node = _shape(line, roles, leader)
    script = "\n".join(line.steps)
    job = job_from(
        {
            "name": name,
            # OpenPAI runs commands in bash, and ends them at the first that fails.
            "command": ["bash", "-ec", script],
            "nodes": nodes,
            "ranks_per_node": per_node,
            "rdma": rdma,
            "image": used[0].image,
            "env": {key: value for key, value in env.items() if not is_tied(key)},
            "mpi": line.mpi,
            "gpus": max(role.gpus for role in used),
            "cpus": max(1, *(role.cpus for role in used)),
            "memory_mb": max(1, *(role.memory_mb for role in used)),
        }
    )
    variables = sorted(set(_PAI_VARIABLE.findall(script)) - set(re.findall(r"(PAI_\w+)=", script)))
    if lost := list(filter(_ABOUT_TASKS.search, variables)):
        raise Refusal(f"its command reads {', '.join(lost)}. Use RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT.")
    notes = list(origin.notes)
    if dropped := [*line.dropped, *filter(is_tied, env)]:
        notes.append(f"Left out, as the launcher and the fabric are now set for each node: {', '.join(dropped)}.")
    return replace(job, origin=replace(origin, variables=tuple(variables), notes=tuple(notes)))


def _single_role(role: Role) -> LauncherLine:
    """Each instance becomes a rank, and finds its index and its first peer under OpenPAI's names."""
    known = {
        "PAI_CURRENT_TASK_ROLE_CURRENT_TASK_INDEX": "$RANK",
        "PAI_TASK_INDEX": "$RANK",
        "PAI_CURRENT_TASK_ROLE_NAME": shlex.quote(role.name),
        f"PAI_TASK_ROLE_TASK_COUNT_{role.name}": "$WORLD_SIZE",
        f"PAI_HOST_IP_{role.name}_0": "$MASTER_ADDR",
    }
    exports = [f"export {name}={value}" for name, value in known.items() if name.isidentifier()]
    return LauncherLine([*exports, role.script], total=role.instances, per_node=1)


def _shape(line: LauncherLine, roles: Sequence[Role], leader: Role) -> tuple[list[Role], int, int]:
    """The roles that hold ranks, the nodes, and the ranks on each."""
    by_name = {role.name: role for role in roles}
    if strangers := [host for host in line.hosts if host.rpartition("-")[0] not in by_name]:
        raise Refusal(f"mpirun names the host {strangers[0]}, which is no ROLE-INDEX of this job.")
    used = list({by_name[host.rpartition("-")[0]]: None for host in line.hosts}) or [leader]
    if not line.hosts and launches(leader.script):
        if sum(role.instances for role in roles) > 1:
            raise Refusal("mpirun names no hosts, so only one of the job's tasks would work. Add them with -host.")
        return used, 1, line.total or line.per_node or 1
    nodes = len(line.hosts) or leader.instances
    total = line.total or (line.per_node * nodes if line.per_node else sum(line.hosts.values()))
    per_node = line.per_node or total // nodes
    # Launchers fill a host's slots before they go on to the next.
    filled = line.per_node or set(line.hosts.values()) in ({1}, {per_node})
    if per_node * nodes != total or not filled or len({role.image for role in used}) > 1:
        raise Refusal(f"its {total} ranks and its images are not the same on each of its {nodes} hosts.")
    return used, nodes, per_node


def _sequence(value: Any, key: str) -> Sequence[Any]:
    if not isinstance(value, list):
        raise Refusal(f"{key} must be a list.")
    return value
