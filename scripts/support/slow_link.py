"""A TCP relay on loopback that adds a round trip, as a distant cluster has."""

import contextlib
import queue
import socket
import threading
import time
from collections.abc import Callable


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def relay(source: socket.socket, sink: socket.socket, delay: float) -> None:
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                in_flight.put((time.monotonic() + delay, data))
        in_flight.put((0, b""))

    def send() -> None:
        with contextlib.suppress(OSError):
            for due, data in iter(in_flight.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    in_background(receive)
    in_background(send)


def start(port: int, round_trip: float) -> int:
    """Returns a port that leads to `port`."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)

    def serve() -> None:
        client, _ = listener.accept()
        in_background(serve)
        # TCP's own handshake.
        time.sleep(round_trip)
        server = socket.create_connection(("127.0.0.1", port))
        relay(client, server, round_trip / 2)
        relay(server, client, round_trip / 2)

    in_background(serve)
    return int(listener.getsockname()[1])
