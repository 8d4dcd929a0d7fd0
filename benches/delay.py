"""delay.py PORT INNER_PORT COMMAND…: runs a service on the inner port, and passes requests on to it 30 ms late."""

import contextlib
import socket
import subprocess
import sys
import threading
import time

DELAY = 0.030


def carry(source: socket.socket, sink: socket.socket, delay: float) -> None:
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def main() -> None:
    port, inner_port, *command = sys.argv[1:]
    with subprocess.Popen(command) as service, socket.create_server(("127.0.0.1", int(port))) as listener:
        while service.poll() is None:
            client = listener.accept()[0]
            try:
                inner = socket.create_connection(("127.0.0.1", int(inner_port)))
            except OSError:
                client.close()
                continue
            for way in ((client, inner, DELAY), (inner, client, 0.0)):
                threading.Thread(target=carry, args=way, daemon=True).start()


if __name__ == "__main__":
    main()
