"""One member of a replicated map: `replica.py PORT DATA_DIR PEER_PORT...`.

The leader ships its whole map to a majority for every request, reads too. Other members answer 421.
REPLICA_BUG plants one of these:

early-ack     a write is acknowledged before it is replicated
tick-lease    the leader answers reads by a lease that it counts in its own ticks, which a pause stops
forgetful     nothing is read back from the disk
wedged        a member that has lost its leadership never serves again
brittle       a leader that cannot reach a majority exits
"""

import http.client
import json
import os
import queue
import random
import socketserver
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

BUG = os.environ.get("REPLICA_BUG", "")
PORT, DISK, PEERS = int(sys.argv[1]), Path(sys.argv[2]) / "state.json", [int(port) for port in sys.argv[3:]]
TICK, LEASE_TICKS, ELECTION = 0.02, 5, 0.25
Json = dict[str, Any]


def call(port: int, path: str, body: Json, answers: "queue.Queue[Json]") -> None:
    try:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=ELECTION)
        connection.request("POST", path, json.dumps(body))
        answers.put(json.load(connection.getresponse()))
    except (OSError, ValueError, http.client.HTTPException):
        answers.put({"ok": False, "term": 0})


class Replica:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.kept: Json = {"term": 0, "vote": None, "stamp": [0, 0], "map": {}}
        if DISK.exists() and BUG != "forgetful":
            self.kept = json.loads(DISK.read_text())
        self.leads, self.has_led, self.lease, self.heard, self.reset_at = False, False, 0, 0.0, time.monotonic()

    def save(self) -> None:
        DISK.with_suffix(".new").write_text(json.dumps(self.kept))
        DISK.with_suffix(".new").replace(DISK)

    def see(self, term: int) -> None:
        if term > self.kept["term"]:
            self.kept.update(term=term, vote=None)
            self.leads = False
            self.save()

    def has_majority(self, path: str, body: Json) -> bool:
        answers: "queue.Queue[Json]" = queue.Queue()
        for peer in PEERS:
            threading.Thread(target=call, args=(peer, path, body, answers), daemon=True).start()
        agreed = 1
        for _ in PEERS:
            answer = answers.get()
            with self.lock:
                self.see(answer["term"])
            agreed += answer["ok"]
            if 2 * agreed > len(PEERS) + 1:
                return True
        return False

    def on_vote(self, ask: Json) -> Json:
        with self.lock:
            # A member that still hears its leader does not help to depose it.
            if not self.leads and time.monotonic() - self.heard > ELECTION * 0.8:
                self.see(ask["term"])
            is_free = ask["term"] == self.kept["term"] and self.kept["vote"] in (None, ask["from"])
            grants = is_free and ask["stamp"] >= self.kept["stamp"] and time.monotonic() - self.heard > ELECTION * 0.8
            if grants:
                self.kept["vote"], self.reset_at = ask["from"], time.monotonic()
                self.save()
            return {"ok": grants, "term": self.kept["term"]}

    def on_copy(self, copy: Json) -> Json:
        with self.lock:
            self.see(copy["term"])
            is_current = copy["term"] == self.kept["term"]
            if is_current:
                self.heard = self.reset_at = time.monotonic()
                if copy["stamp"] > self.kept["stamp"]:
                    self.kept.update(stamp=copy["stamp"], map=copy["map"])
                    self.save()
            return {"ok": is_current, "term": self.kept["term"]}

    def replicate(self) -> bool:
        with self.lock:
            if not self.leads:
                return False
            copy = {key: self.kept[key] for key in ("term", "stamp", "map")}
        return self.has_majority("/copy", copy)

    def change(self, key: str, value: str | None) -> None:
        data = {**self.kept["map"], key: value}
        stamp = [self.kept["term"], self.kept["stamp"][1] + 1]
        self.kept.update(stamp=stamp, map={key: value for key, value in data.items() if value is not None})
        self.save()

    def campaign(self) -> None:
        with self.lock:
            self.see(self.kept["term"] + 1)
            self.kept["vote"], self.reset_at = PORT, time.monotonic()
            self.save()
            ask = {"term": self.kept["term"], "stamp": self.kept["stamp"], "from": PORT}
        has_won = self.has_majority("/vote", ask)
        with self.lock:
            if has_won and self.kept["term"] == ask["term"]:
                self.leads, self.has_led, self.lease = True, True, 0
                self.change("", None)

    def heartbeat(self) -> None:
        if self.replicate():
            self.lease, self.heard = LEASE_TICKS, time.monotonic()
        elif BUG == "brittle" and self.leads:
            print("lost the majority", flush=True)
            os._exit(3)

    def tick_for_ever(self) -> None:
        patience = ELECTION * random.uniform(1, 2)
        while True:
            time.sleep(TICK)
            self.lease -= 1
            if self.leads:
                self.reset_at = time.monotonic()
                threading.Thread(target=self.heartbeat, daemon=True).start()
            elif time.monotonic() - self.reset_at > patience:
                patience = ELECTION * random.uniform(1, 2)
                self.campaign()

    def is_ready(self) -> bool:
        is_wedged = BUG == "wedged" and self.has_led and not self.leads
        return time.monotonic() - self.heard < 4 * TICK and not is_wedged

    def serve(self, method: str, key: str, value: str | None) -> tuple[int, str | None]:
        with self.lock:
            if not self.leads:
                return 421, None
            found = self.kept["map"].get(key)
            if method != "GET":
                self.change(key, value)
            is_early = BUG == "early-ack" if method != "GET" else BUG == "tick-lease" and self.lease > 0
        if not is_early and not self.replicate():
            return 503, None
        return 404 if method == "GET" and found is None else 200, found


class Handler(BaseHTTPRequestHandler):
    def handle_any(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        answer: object
        if self.path in ("/vote", "/copy"):
            status, answer = 200, (replica.on_vote if self.path == "/vote" else replica.on_copy)(body)
        elif self.path == "/ready":
            status, answer = 200 if replica.is_ready() else 503, None
        else:
            status, answer = replica.serve(self.command, self.path, body)
        text = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_PUT = do_POST = do_DELETE = handle_any

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self) -> None:
        # The usual one looks up the host's name.
        socketserver.TCPServer.server_bind(self)

    def handle_error(self, request: object, client_address: object) -> None:
        pass


replica = Replica()
threading.Thread(target=replica.tick_for_ever, daemon=True).start()
Server(("127.0.0.1", PORT), Handler).serve_forever()
