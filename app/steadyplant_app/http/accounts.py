"""Which account of this machine is at the other end of a connection. Only Linux tells.

The question is that of `ss -e`: one `inet_diag_req_v2` over netlink, as in sock_diag(7).
"""

import os
import socket
import struct
import sys
from functools import cache

Address = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _REQUEST, _LISTENING = 4, 20, 1, 10
_HEADER = struct.Struct("=IHHII")
_REPLY = struct.Struct("=4xH10xxB2x48x12xII")
"""The type of the message; then the state, uid and inode of the socket."""


def is_own_account(client: Address, server: Address) -> bool:
    """Whether the client's socket is open and belongs to the account that this process runs under."""
    if sys.platform != "linux":
        return False
    family = socket.AF_INET6 if ":" in server[0] else socket.AF_INET
    try:
        hosts = (socket.inet_pton(family, host) for host in (client[0], server[0]))
        request = struct.pack("=BB2xi", family, socket.IPPROTO_TCP, -1)
        request += struct.pack("!HH16s16s4xq", client[1], server[1], *hosts, -1)
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(
                _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _REQUEST, 0, 0) + request
            )
            kind, state, uid, inode = _REPLY.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
    except (OSError, struct.error):
        return False
    # A socket that its process has closed has no inode, and is reported as root's.
    return kind == _SOCK_DIAG_BY_FAMILY and state != _LISTENING and inode != 0 and uid == os.geteuid()


@cache
def accounts_are_told() -> bool:
    """Whether this system answers, tried on a connection of our own. Some sandboxes on Linux do not."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        return is_own_account(client.getsockname(), server.getsockname())
