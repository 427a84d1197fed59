"""Unit tests run outside the test cluster, so none of them may ask this machine's name server."""

import socket

import pytest


@pytest.fixture(autouse=True, scope="module")
def no_name_server():
    """An address gives itself and localhost gives loopback. No other name or address is known."""
    real = socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        host = "127.0.0.1" if host == "localhost" else host
        return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    def gethostbyaddr(address):
        raise socket.herror(1, "Unknown host")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", getaddrinfo)
        patch.setattr(socket, "gethostbyaddr", gethostbyaddr)
        patch.setattr(socket, "gethostbyname", lambda host: getaddrinfo(host, None, socket.AF_INET)[0][4][0])
        yield
