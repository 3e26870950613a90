"""A stand-in DNS server on loopback, in the wire format of RFC 1035."""

import contextlib
import socket
import struct
import threading


@contextlib.contextmanager
def name_server(records):
    """Gives its port. `records` maps full names to addresses, and may change meanwhile. None is a server failure."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
        line.bind(("127.0.0.1", 0))
        server = threading.Thread(target=_serve, args=(line, records))
        server.start()
        try:
            yield line.getsockname()[1]
        finally:
            line.sendto(b"stop", line.getsockname())
            server.join()


def _serve(line, records):
    while (asked := line.recvfrom(512))[0] != b"stop":
        question, labels, at = asked[0], [], 12
        while question[at]:
            labels.append(question[at + 1 : at + 1 + question[at]].decode())
            at += question[at] + 1
        addresses = records.get(".".join(labels), [])
        code = 2 if addresses is None else 0 if addresses else 3
        answers = [b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 10, 4) + socket.inet_aton(one) for one in addresses or ()]
        header = question[:2] + struct.pack("!5H", 0x8180 | code, 1, len(answers), 0, 0)
        line.sendto(header + question[12:] + b"".join(answers), asked[1])
