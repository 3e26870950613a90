"""Rules for limits.conf, each with the KiB that they leave a login. A lab test holds the real pam_limits to them.

The account is job (UID and GID 2000), which is also in the group hpc (GID 2100).
"""

RULES = [
    ("* - memlock 100", 100),
    ("* soft memlock 100\n* hard memlock 50", 50),
    ("* - memlock 100\n* - memlock 200", 200),
    ("job - memlock 100\n@hpc - memlock 200\n* - memlock 300", 100),
    ("@hpc - memlock 200\n* - memlock 300", 200),
    ("@hpc hard memlock 400\n* soft memlock 300", 300),
    ("* - memlock 100\nother - memlock 200\n@other - memlock 300", 100),
    ("1000: - memlock 200\n@hpc - memlock 300", 200),
    ("* - memlock 100\n1:1999 - memlock 200\n:2001 - memlock 300", 100),
    ("* - memlock 100\n@:2100 - memlock 200", 200),
    ("* - memlock 100\n@2100:2200 - memlock 200", 100),
    ("* - memlock 100\n*\tSOFT\tMemLock\t70 # why\n#* - memlock 1", 70),
    ("* - memlock 100\n* - memlock lots\n* - nofile 1024", 100),
    ("* - memlock 100\r\n* - memlock 200\r\n", 200),
]
