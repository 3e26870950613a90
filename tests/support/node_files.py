"""Comparing a node's files before and after."""

import json
import shlex

# Logins and Ansible write these.
_PASSING = r"^/var/(log|cache|lib/sudo)/|/\.ansible(/|$)|/\.sudo_as_admin_successful$|/__pycache__(/|$)"
_LISTING = """
import hashlib, json, os, re, sys
found = {}
for top in sys.argv[2:]:
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            if not re.search(sys.argv[1], path):
                own = os.lstat(path)
                content = os.readlink(path) if os.path.islink(path) else ""
                if os.path.isfile(path) and not content:
                    # Reading all programs would take long.
                    is_small = path.startswith(("/etc", "/home"))
                    content = hashlib.sha256(open(path, "rb").read()).hexdigest() if is_small else own.st_mtime_ns
                found[path] = (own.st_mode, own.st_uid, own.st_gid, content)
print(json.dumps(found))
"""
EVERYWHERE = ("/etc", "/home", "/opt", "/root", "/tmp", "/usr", "/var", "/dev/shm")
# Where an account is written down.
ACCOUNT_TABLES = {
    f"/etc/{name}{copy}" for name in ("passwd", "shadow", "group", "gshadow", "subuid", "subgid") for copy in ("", "-")
}


def files_of(lab, host, folders=EVERYWHERE):
    return json.loads(lab.sh(host, shlex.join(["python3", "-Bc", _LISTING, _PASSING, *folders])).stdout)


def differing(before, after):
    return {path for path in {*before, *after} if before.get(path) != after.get(path)}
